//! What a recording's threads share, and how it stops.

use std::cell::RefCell;
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};
use std::{process, thread};

use super::RecordError;
use crate::current::as_tools;
use crate::taps::Tap;

/// A longer sleep of a thread that waits for the writer counts as this long. The whole process may have
/// been stopped, as by a debugger, and the writer has then had no time either.
const LONGEST_SLEEP: Duration = Duration::from_millis(20);

/// A heap call wakes nobody, so a full buffer is looked for this often.
const LOOK_EVERY: Duration = Duration::from_millis(20);
const LEAST_BUFFER: usize = 4096;

/// How long a writer may take over one batch before it counts as stuck.
#[derive(Clone, Copy)]
pub(super) struct Patience {
    pub(super) at_finish: Duration,
    at_exit: Duration,
}

impl Patience {
    /// A pipe or a socket may never take another byte.
    pub(super) const WITH_ANY_WRITER: Self =
        Self { at_finish: Duration::from_secs(2), at_exit: Duration::from_millis(500) };
    /// A regular file is only slow, as it is for seconds on a busy disk.
    pub(super) const WITH_A_DISK: Self =
        Self { at_finish: Duration::from_secs(20), at_exit: Duration::from_secs(20) };
}

pub(super) struct Session {
    pub(super) patience: Patience,
    pub(super) tap: Arc<Tap>,
    /// What has been written.
    pub(super) operations: AtomicU64,
    pub(super) frames: AtomicU64,
    process: u32,
    /// Locked only as the tools, and never across a wait.
    ending: Mutex<Ending>,
    changed: Condvar,
}

#[derive(Default)]
struct Ending {
    /// The first one.
    error: Option<RecordError>,
    is_written: bool,
}

/// On wasm nothing forks, and asking panics.
fn process_id() -> u32 {
    if cfg!(target_family = "wasm") { 0 } else { process::id() }
}

impl Session {
    pub(super) fn new(buffer_bytes: usize, patience: Patience) -> io::Result<Self> {
        let tap = Tap::new(buffer_bytes.max(LEAST_BUFFER) / size_of::<u64>()).map_err(|_| {
            let why = format!("no memory for {buffer_bytes} bytes of buffer");
            io::Error::new(io::ErrorKind::OutOfMemory, why)
        })?;
        Ok(Self {
            patience,
            tap: Arc::new(tap),
            operations: AtomicU64::new(0),
            frames: AtomicU64::new(0),
            process: process_id(),
            ending: Mutex::default(),
            changed: Condvar::new(),
        })
    }

    #[inline]
    pub(super) fn is_stopped(&self) -> bool {
        self.tap.ring.is_closed()
    }

    pub(super) fn is_forked(&self) -> bool {
        self.process != process_id()
    }

    fn ending(&self) -> MutexGuard<'_, Ending> {
        self.ending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes no more calls. Those in the tap are still written.
    #[cold]
    pub(super) fn stop(&self, error: Option<RecordError>) {
        let mut ending = self.ending();
        let too_slow = RecordError::TooSlow { buffer: self.tap.ring.bytes() };
        let error = self.tap.ring.close().then_some(too_slow).or(error);
        if ending.error.is_none() {
            ending.error = error;
        }
        self.changed.notify_all();
    }

    pub(super) fn end_writing(&self, error: Option<RecordError>) {
        self.stop(error);
        self.ending().is_written = true;
        self.changed.notify_all();
    }

    pub(super) fn take_error(&self) -> Option<RecordError> {
        self.ending().error.take()
    }

    pub(super) fn wait_for_stop(&self) {
        while !self.is_stopped() {
            drop(
                self.changed.wait_timeout_while(self.ending(), LOOK_EVERY, |_| !self.is_stopped()),
            );
        }
        self.stop(None);
    }

    /// Waits until the trace is written or an error has ended it, and gives that error's message.
    pub(super) fn wait_for_outcome(&self) -> Option<String> {
        let is_open = |ending: &mut Ending| !ending.is_written && ending.error.is_none();
        let ending = self.changed.wait_while(self.ending(), is_open);
        ending.unwrap_or_else(PoisonError::into_inner).error.as_ref().map(RecordError::to_string)
    }

    /// False if the writer finished no batch for as long as `patience`.
    pub(super) fn wait_until(&self, patience: Duration, is_done: impl Fn() -> bool) -> bool {
        let (mut released, mut waited) = (self.tap.ring.released(), Duration::ZERO);
        while !is_done() {
            if released != self.tap.ring.released() {
                (released, waited) = (self.tap.ring.released(), Duration::ZERO);
            } else if waited > patience {
                return false;
            }
            let began = Instant::now();
            thread::sleep(Duration::from_micros(200));
            waited += began.elapsed().min(LONGEST_SLEEP);
        }
        true
    }

    /// Waits until the calls so far are written, unless the writer is stuck.
    pub(super) fn drain(&self) {
        if !self.is_forked() {
            let pushed = self.tap.ring.reserved();
            let is_done = || self.tap.ring.released() >= pushed || self.ending().is_written;
            self.wait_until(self.patience.at_exit, is_done);
        }
    }

    /// `process::exit` drops no recorder, but on most systems it drops its thread's locals.
    pub(super) fn drain_when_this_thread_ends(self: &Arc<Self>) {
        thread_local!(static STARTED: Started = const { Started(RefCell::new(Vec::new())) });
        let _ = STARTED.try_with(|started| {
            let mut sessions = started.0.borrow_mut();
            sessions.retain(|session| session.strong_count() != 0);
            sessions.push(Arc::downgrade(self));
        });
    }
}

/// The recordings that one thread started.
struct Started(RefCell<Vec<Weak<Session>>>);

impl Drop for Started {
    fn drop(&mut self) {
        let sessions = self.0.get_mut().iter().filter_map(Weak::upgrade);
        as_tools(|| {
            sessions.for_each(|session| session.drain());
        });
    }
}
