//! Why a recording did not start, or stopped early.

use std::{fmt, io};

use crate::NotTracked;

/// Why a [`Recorder`](crate::Recorder) did not start, or stopped early.
#[non_exhaustive]
pub enum RecordError {
    /// The global allocator is not a [`Tracked`](crate::Tracked).
    NotTracked(NotTracked),
    /// The writer failed, as on a full disk, or the OS refused a file, a thread or the buffer.
    Io(io::Error),
    /// The writer fell a whole buffer behind the program.
    #[non_exhaustive]
    TooSlow {
        /// The buffer's size in bytes.
        buffer: usize,
    },
    /// [`finish`](crate::Recorder::finish) gave up waiting for the writer.
    Stalled,
    /// The writer panicked.
    WriterPanicked,
    /// One more line would have broken a limit of the trace format.
    #[non_exhaustive]
    Limit {
        /// What there was too much of.
        what: &'static str,
        /// How much of it a trace may have.
        most: u64,
    },
    /// This is a forked child of the process that records.
    Forked,
}

impl fmt::Display for RecordError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotTracked(error) => error.fmt(f),
            Self::Io(error) => write!(f, "the trace cannot be written: {error}"),
            Self::TooSlow { buffer } => {
                write!(f, "the writer is too slow: its buffer of {buffer} bytes is full")
            }
            Self::Stalled => f.write_str("the writer has stalled, with calls still to write"),
            Self::WriterPanicked => f.write_str("the writer panicked"),
            Self::Limit { what, most } => write!(f, "a trace may have at most {most} {what}"),
            Self::Forked => f.write_str("the recording belongs to the parent process"),
        }
    }
}

mem_alloc::internal::debug_as_display!(RecordError);

impl std::error::Error for RecordError {}

impl From<NotTracked> for RecordError {
    fn from(error: NotTracked) -> Self {
        Self::NotTracked(error)
    }
}

impl From<io::Error> for RecordError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}
