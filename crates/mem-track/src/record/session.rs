//! What a recording's threads share, and how it stops.

use std::cell::RefCell;
use std::io;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};
use std::{process, thread};

use super::RecordError;
use super::queue::Queue;
use crate::current::as_tools;

/// How long a thread's end waits for the writer to get through one batch.
const EXIT_PATIENCE: Duration = Duration::from_millis(500);

pub(super) struct Session {
    pub(super) queue: Queue,
    /// What has been written.
    pub(super) operations: AtomicU64,
    pub(super) frames: AtomicU64,
    process: u32,
    is_stopped: AtomicBool,
    /// Locked only as the tools, and never across a wait, so an observer may take it.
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
    pub(super) fn new(buffer_bytes: usize) -> io::Result<Self> {
        Ok(Self {
            queue: Queue::new(buffer_bytes)?,
            operations: AtomicU64::new(0),
            frames: AtomicU64::new(0),
            process: process_id(),
            is_stopped: AtomicBool::new(false),
            ending: Mutex::default(),
            changed: Condvar::new(),
        })
    }

    #[inline]
    pub(super) fn is_stopped(&self) -> bool {
        self.is_stopped.load(Acquire)
    }

    pub(super) fn is_forked(&self) -> bool {
        self.process != process_id()
    }

    fn ending(&self) -> MutexGuard<'_, Ending> {
        self.ending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes no more calls. Those in the queue are still written.
    #[cold]
    pub(super) fn stop(&self, error: Option<RecordError>) {
        let mut ending = self.ending();
        if ending.error.is_none() {
            ending.error = error;
        }
        self.is_stopped.store(true, Release);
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
        drop(self.changed.wait_while(self.ending(), |_| !self.is_stopped()));
    }

    /// Waits until the trace is written or an error has ended it, and gives that error's message.
    pub(super) fn wait_for_outcome(&self) -> Option<String> {
        let is_open = |ending: &mut Ending| !ending.is_written && ending.error.is_none();
        let ending = self.changed.wait_while(self.ending(), is_open);
        ending.unwrap_or_else(PoisonError::into_inner).error.as_ref().map(RecordError::to_string)
    }

    /// False if the writer finished no batch for as long as `patience`.
    pub(super) fn wait_until(&self, patience: Duration, is_done: impl Fn() -> bool) -> bool {
        let (mut released, mut since) = (self.queue.released(), Instant::now());
        while !is_done() {
            if released != self.queue.released() {
                (released, since) = (self.queue.released(), Instant::now());
            } else if since.elapsed() > patience {
                return false;
            }
            thread::sleep(Duration::from_micros(200));
        }
        true
    }

    /// Waits until the calls so far are written, unless the writer is stuck.
    pub(super) fn drain(&self) {
        if !self.is_forked() {
            let pushed = self.queue.pushed();
            let is_done = || self.queue.released() >= pushed || self.ending().is_written;
            self.wait_until(EXIT_PATIENCE, is_done);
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
