//! Why a trace was refused.

use std::{fmt, io};

use super::Limits;

/// What to do about a refusal of memory.
pub(crate) const MORE_MEMORY: &str =
    "raise this process's limit on memory (such as `ulimit -v`), or use a shorter trace";

/// A fault in a trace, and where it is.
#[derive(Debug)]
pub struct Error {
    /// The trace's name.
    pub file: String,
    /// Counted from 1. `None` for a fault of the whole file.
    pub line: Option<u64>,
    /// What is wrong.
    pub cause: Cause,
}

/// What is wrong with a trace. Text taken from it is cut short, and escaped when shown.
#[derive(Debug)]
#[non_exhaustive]
pub enum Cause {
    /// The file could not be opened or read.
    Io(io::Error),
    /// The gzip data ends early.
    CutOffGzip,
    /// The gzip data is damaged.
    CorruptGzip(io::Error),
    /// The file is in this other format.
    Unsupported(&'static str),
    /// A line holds this control byte.
    Binary(u8),
    /// There is no operation.
    Empty,
    /// A line starts with this, which is no operation or mark.
    UnknownOperation(String),
    /// A line lacks a field.
    MissingField {
        /// The field's name.
        field: &'static str,
        /// The form of the line.
        usage: &'static str,
    },
    /// A line has a field too many.
    ExtraField {
        /// The field.
        text: String,
        /// The form of the line.
        usage: &'static str,
    },
    /// The named field is not decimal digits.
    NotANumber(&'static str, String),
    /// The named field does not fit in 64 bits.
    Overflow(&'static str, String),
    /// This alignment is not a power of two, or is above [`Limits::ALIGN`].
    BadAlignment(u64),
    /// This ID is resized or freed while not live.
    DeadId(u64),
    /// This ID is allocated while live.
    LiveId(u64),
    /// There are more of the named things than this limit.
    OverLimit(&'static str, u64),
    /// The text outgrew its operations: see [`Limits::spare_text`].
    TooMuchText,
    /// The system refused the memory to hold the trace up to this line.
    OutOfMemory,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.cause),
            None => write!(f, "{}: {}", self.file, self.cause),
        }
    }
}

impl std::error::Error for Error {}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(error) => write!(f, "cannot read the trace: {error}"),
            Self::CutOffGzip => write!(f, "the gzip data is cut off"),
            Self::CorruptGzip(error) => write!(f, "the gzip data is corrupt: {error}"),
            Self::Unsupported(kind) => {
                write!(f, "this is {kind}; a trace is UTF-8 text, plain or gzipped")
            }
            Self::Binary(byte) => write!(
                f,
                "binary data (byte {byte:#04x}); a trace is text in UTF-8, or in UTF-16 that \
                 starts with a byte-order mark"
            ),
            Self::Empty => write!(f, "the trace is empty: it has no a, z, r or f line"),
            Self::UnknownOperation(text) => {
                write!(f, "unknown operation {text:?}: expected a, z, r, f, t, n or a # comment")
            }
            Self::MissingField { field, usage } => write!(f, "missing {field}: expected `{usage}`"),
            Self::ExtraField { text, usage } => {
                write!(f, "extra field {text:?}: expected `{usage}`")
            }
            Self::NotANumber(field, text) => {
                write!(f, "{field} {text:?} is not a number: use decimal digits only")
            }
            Self::Overflow(field, text) => {
                write!(f, "{field} {text} overflows: the largest number is {}", u64::MAX)
            }
            Self::BadAlignment(align) => {
                write!(f, "alignment {align} is not a power of two from 1 to {}", Limits::ALIGN)
            }
            Self::DeadId(id) => {
                write!(f, "ID {id} is not live: it was never allocated, or is already freed")
            }
            Self::LiveId(id) => write!(f, "ID {id} is already live: free it before reusing it"),
            Self::OverLimit(what, limit) => write!(f, "over the limit of {limit} {what}"),
            Self::OutOfMemory => write!(f, "out of memory for the trace so far; {MORE_MEMORY}"),
            Self::TooMuchText => {
                write!(
                    f,
                    "over the limit on text: too many comments, blanks or marks per operation"
                )
            }
        }
    }
}
