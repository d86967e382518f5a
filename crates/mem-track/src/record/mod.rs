//! The recorder, which writes a running program's heap calls as a trace.
//!
//! ```text
//! heap call --> Tap --> writing thread: Intake --> Text --> the user's writer
//!                ^
//!                plugged in and out by the watching thread, which also prints the message
//! ```
//!
//! A heap call only adds to the tap, so nothing that the writer does can hold it up. Whatever
//! stops the recording, the trace is a prefix of what happened.
#![deny(unsafe_code)]

mod error;
mod file;
mod intake;
pub mod limits;
mod session;
#[allow(unsafe_code)]
mod spawn;
mod text;
mod watching;
mod writing;

use std::fmt;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Barrier};
use std::thread::{self, JoinHandle};

pub use error::RecordError;
use session::{Patience, Session};
use writing::Close;

use crate::NotTracked;
use crate::current::as_tools;

/// Miri would take many minutes to clear the full size.
const DEFAULT_BUFFER: usize = if cfg!(miri) { 16 << 10 } else { 24 << 20 };

/// Writes every heap call, thread and [frame](crate::end_frame) as a trace, until it is finished
/// or dropped. It needs a [`Tracked`](crate::Tracked) as the global allocator.
///
/// A thread of its own does the writing, and no heap call waits for it. If the writer fails or
/// falls a whole buffer behind, the recording stops with one line on standard error. The program
/// runs on, and what was written is a valid trace.
///
/// ```
/// use mem_alloc::GlobalHeap;
/// use mem_track::{Recorder, Tag, Tracked};
///
/// #[global_allocator]
/// static HEAP: Tracked<GlobalHeap> = Tracked::new(GlobalHeap::new());
///
/// let recorder = Recorder::new(Vec::new())?;
/// Tag::new("audio").scope(|| drop(std::hint::black_box(vec![1u8; 100])));
/// let recording = recorder.finish();
/// recording.result?;
/// let trace = recording.writer.unwrap();
/// assert_eq!(trace, b"# keel recording, version 1\n# tag audio\na 0 100 1\nf 0\n");
/// # Ok::<(), mem_track::RecordError>(())
/// ```
///
/// Blocks from before its start appear only if they are resized. A recording with no heap call is not a
/// trace, and the reader says so. A trace has the first 256 bytes of every tag's name, and its reader
/// tells the first 4,096 names apart.
///
/// Heap calls go into a buffer that is emptied every 5 ms, and they yield their core while that is more
/// than half full. Its 24 MiB hold two million calls. The other memory is 64 KiB or so of text, an entry
/// for each live block and thread, the names of the tags in use, and a word for each block at the peak.
///
/// | If | Then |
/// |---|---|
/// | The writer fails or panics, the buffer fills, or the trace reaches one of its limits | The recording stops with one line on standard error. The program runs on, and the trace so far is valid. |
/// | In `finish` or drop, the writer takes more than two seconds over 64 KiB | They give up with [`RecordError::Stalled`]. |
/// | The program is killed | The trace replays up to its last whole line. The buffer is lost: about 5 ms of calls, if the disk keeps up. |
/// | It calls `process::exit` | On the thread that started the recording, the buffer is written first, where `exit` drops thread locals, as glibc's does. A stuck writer gets half a second. Otherwise it is as if killed. |
/// | `create` was given a regular file | A busy disk gets 20 seconds, in `finish` and at exit alike. |
/// | It forks | The child is not recorded. |
/// | Two recorders run at once | Each gets every call. `create` refuses a file that another is writing. |
#[must_use = "dropping it ends the recording"]
pub struct Recorder<W = File> {
    session: Arc<Session>,
    /// `None` once it has finished.
    threads: Option<Threads<W>>,
}

struct Threads<W> {
    writing: JoinHandle<Option<W>>,
    watching: JoinHandle<()>,
}

/// What became of a recording.
#[derive(Debug)]
#[non_exhaustive]
#[must_use = "the recording may have stopped early"]
pub struct Recording<W = File> {
    /// Why the trace ends early, if it does.
    pub result: Result<(), RecordError>,
    /// The heap calls that the writer is known to have taken.
    pub operations: u64,
    /// The same for the ends of frames.
    pub frames: u64,
    /// The writer. It is missing if it panicked or is still stuck, and in a forked child.
    pub writer: Option<W>,
}

impl Recorder {
    /// Records to a file, as [`new`](Self::new) does and in the time that it takes.
    ///
    /// The file is created or emptied. One that is being recorded to is refused.
    pub fn create(path: impl AsRef<Path>) -> Result<Self, RecordError> {
        NotTracked::check()?;
        let file = file::open(path.as_ref())?;
        let is_on_disk = file.metadata().is_ok_and(|it| it.is_file());
        let patience = if is_on_disk { Patience::WITH_A_DISK } else { Patience::WITH_ANY_WRITER };
        Self::start(file, DEFAULT_BUFFER, patience, file::close)
    }
}

impl<W: Write + Send + 'static> Recorder<W> {
    /// Records to `writer`, through a buffer of 24 MiB, which takes milliseconds to set up.
    ///
    /// The writer needs no buffer of its own. It may allocate, and that is not recorded.
    pub fn new(writer: W) -> Result<Self, RecordError> {
        Self::with_buffer(DEFAULT_BUFFER, writer)
    }

    /// As [`new`](Self::new), with a buffer of `bytes`, which it touches in time that grows with them.
    ///
    /// The buffer has at least 4 KiB. A free takes 8 bytes, an allocation 16, a resize 24, and a tag's
    /// first call its name.
    pub fn with_buffer(bytes: usize, writer: W) -> Result<Self, RecordError> {
        NotTracked::check()?;
        Self::start(writer, bytes, Patience::WITH_ANY_WRITER, |_, _| {})
    }

    fn start(
        writer: W,
        bytes: usize,
        patience: Patience,
        close: Close<W>,
    ) -> Result<Self, RecordError> {
        as_tools(|| {
            let session = Arc::new(Session::new(bytes, patience)?);
            // The writing thread is up before anything is observed, so its start is not recorded.
            let writing = spawn(&session, "keel-record", move |session, started| {
                started.wait();
                writing::run(session, writer, close)
            })?;
            let watching =
                spawn(&session, "keel-watch", watching::run).inspect_err(|_| session.stop(None))?;
            // That takes a destructor, which would keep a library loaded.
            if mem_alloc::internal::is_in_executable() {
                session.drain_when_this_thread_ends();
            }
            Ok(Self { session, threads: Some(Threads { writing, watching }) })
        })
    }
}

/// Starts a thread of the tools, and returns when that waits at the barrier.
fn spawn<R: Send + 'static>(
    session: &Arc<Session>,
    name: &str,
    work: impl FnOnce(&Arc<Session>, &Barrier) -> R + Send + 'static,
) -> Result<JoinHandle<R>, RecordError> {
    let started = Arc::new(Barrier::new(2));
    let theirs = (Arc::clone(session), Arc::clone(&started));
    let builder = thread::Builder::new().name(name.into());
    let thread = spawn::spawn(builder, move || as_tools(|| work(&theirs.0, &theirs.1)))?;
    started.wait();
    Ok(thread)
}

impl<W> Recorder<W> {
    /// False once the recording has stopped early. [`finish`](Self::finish) says why.
    #[must_use]
    pub fn is_recording(&self) -> bool {
        !self.session.is_stopped() && !self.session.is_forked()
    }

    /// Waits until the calls so far are written, unless the writer is stuck.
    pub(crate) fn flush(&self) {
        self.session.drain();
    }

    /// Ends the recording, in time that grows with what is left to write and with the live blocks.
    ///
    /// It gives up on a writer that takes more than two seconds over 64 KiB, or 20 seconds for a regular
    /// file from [`create`](Self::create). Dropping the recorder does the same.
    pub fn finish(mut self) -> Recording<W> {
        self.end().expect("a recorder finishes once")
    }

    fn end(&mut self) -> Option<Recording<W>> {
        let (threads, session) = (self.threads.take()?, &self.session);
        let (result, writer) = if session.is_forked() {
            // These threads exist only in the parent.
            std::mem::forget(threads);
            (Err(RecordError::Forked), None)
        } else {
            as_tools(|| threads.join(session))
        };
        let (operations, frames) = (session.operations.load(Relaxed), session.frames.load(Relaxed));
        Some(Recording { result, operations, frames, writer })
    }
}

impl<W> Threads<W> {
    fn join(self, session: &Session) -> (Result<(), RecordError>, Option<W>) {
        session.stop(None);
        self.writing.thread().unpark();
        let writer =
            if session.wait_until(session.patience.at_finish, || self.writing.is_finished()) {
                self.writing.join().ok().flatten()
            } else {
                session.stop(Some(RecordError::Stalled));
                None
            };
        // Standard error can be stuck too.
        if session.wait_until(Patience::WITH_ANY_WRITER.at_finish, || self.watching.is_finished()) {
            let _ = self.watching.join();
        }
        (session.take_error().map_or(Ok(()), Err), writer)
    }
}

impl<W> Drop for Recorder<W> {
    fn drop(&mut self) {
        drop(self.end());
    }
}

impl<W> fmt::Debug for Recorder<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder")
            .field("is_recording", &self.is_recording())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_a_tracked_allocator_nothing_starts_and_no_file_is_opened() {
        assert!(matches!(Recorder::new(Vec::new()), Err(RecordError::NotTracked(_))));
        assert!(matches!(Recorder::create("no/such/folder"), Err(RecordError::NotTracked(_))));
    }
}
