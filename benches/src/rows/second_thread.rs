//! A worker that lasts from frame to frame and runs borrowed jobs, as a job system's does.
//!
//! Invariant:
//! 1. `job` is null, or points to a job that stays alive until the worker sets it to null.

use std::hint::spin_loop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::thread::{self, JoinHandle};

/// Long enough to stay awake between frames, short enough to leave the next contender both cores.
const SPINS: u32 = 4000;

type Job<'a> = &'a (dyn Fn() + Sync);

#[derive(Default)]
struct Mailbox {
    job: AtomicPtr<()>,
    /// Where the caller ran when it posted the job.
    callers_core: AtomicUsize,
    closed: AtomicBool,
}

pub(super) struct SecondThread {
    mailbox: Arc<Mailbox>,
    worker: JoinHandle<()>,
}

impl SecondThread {
    pub(super) fn start() -> Self {
        let mailbox = Arc::<Mailbox>::default();
        let theirs = Arc::clone(&mailbox);
        Self { mailbox, worker: thread::spawn(move || theirs.serve()) }
    }

    /// Runs `job` on this thread and on the worker at once. A panic in it aborts the process.
    pub(super) fn on_both(&mut self, job: Job<'_>) {
        self.mailbox.callers_core.store(cores::current(), Relaxed);
        self.mailbox.job.store(ptr::from_ref(&job).cast_mut().cast(), Release);
        self.worker.thread().unpark();
        run(job);
        wait_until(|| self.mailbox.job.load(Acquire).is_null(), thread::yield_now);
    }
}

impl Drop for SecondThread {
    fn drop(&mut self) {
        self.mailbox.closed.store(true, Relaxed);
        self.worker.thread().unpark();
    }
}

impl Mailbox {
    fn serve(&self) {
        let mut keep_off = cores::avoider();
        loop {
            let has_news = || !self.job.load(Relaxed).is_null() || self.closed.load(Relaxed);
            wait_until(has_news, thread::park);
            // SAFETY: invariant 1.
            let Some(&job) = (unsafe { self.job.load(Acquire).cast::<Job<'_>>().as_ref() }) else {
                return;
            };
            keep_off(self.callers_core.load(Relaxed));
            run(job);
            self.job.store(ptr::null_mut(), Release);
        }
    }
}

/// Unwinding would end the job's borrows while the other thread still runs it (1).
fn run(job: Job<'_>) {
    if catch_unwind(AssertUnwindSafe(job)).is_err() {
        std::process::abort();
    }
}

fn wait_until(done: impl Fn() -> bool, rest: fn()) {
    let mut spins = 0..SPINS;
    while !done() {
        if spins.next().is_some() { spin_loop() } else { rest() }
    }
}

/// In a virtual machine, Linux often wakes the worker on its caller's core and leaves it there for
/// a whole turn. The two then take turns to spin, and the row times that.
#[cfg(target_os = "linux")]
mod cores {
    pub(super) fn current() -> usize {
        // SAFETY: the call has no precondition.
        usize::try_from(unsafe { libc::sched_getcpu() }).unwrap_or(usize::MAX)
    }

    /// Lets this thread run on any of its cores but the given one. With no other, nothing changes.
    pub(super) fn avoider() -> impl FnMut(usize) {
        const BYTES: usize = size_of::<libc::cpu_set_t>();
        // SAFETY: all zeroes is the empty set, and the call writes at most its bytes.
        let allowed = unsafe {
            let mut allowed = std::mem::zeroed();
            libc::sched_getaffinity(0, BYTES, &raw mut allowed);
            allowed
        };
        let mut avoided = usize::MAX;
        move |core| {
            if std::mem::replace(&mut avoided, core) != core && core < BYTES * 8 {
                let mut others = allowed;
                // SAFETY: the core is within the set, and the call reads at most its bytes.
                unsafe {
                    libc::CPU_CLR(core, &mut others);
                    libc::sched_setaffinity(0, BYTES, &raw const others);
                }
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod cores {
    pub(super) fn current() -> usize {
        0
    }

    pub(super) fn avoider() -> impl FnMut(usize) {
        |_| ()
    }
}
