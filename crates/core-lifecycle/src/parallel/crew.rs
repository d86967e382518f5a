//! The worker threads of a parallel start. The thread that finishes a start also hands out the
//! starts that were waiting for it. A worker takes the first of those itself, so a chain of needs
//! never waits for a thread to wake.
//!
//! Invariants:
//! 1. No user code runs, and no thread is made or woken, under the lock.
//! 2. While a parallel start is left, there is a worker: one ends only if enough others are idle.

use alloc::vec::Vec;
use std::sync::{Mutex, MutexGuard, TryLockError};
use std::thread::{self, Scope, ScopedJoinHandle, Thread};

use super::dispatch::Dispatcher;
use super::job::Job;
use crate::lend::Loan;

/// Runs the parallel starts on up to `max_workers` threads, and the others through `run_here`.
/// `None` means that not even one thread could be had, and nothing was tried.
pub(super) fn run<'p>(
    dispatcher: &mut Dispatcher<'p>,
    max_workers: usize,
    run_here: impl FnMut(&mut Job<'p>),
) -> Option<()> {
    let vacancies = max_workers.checked_sub(1)?;
    let (workers, idle) = Default::default();
    let board =
        Mutex::new(Board { dispatcher, workers, idle, summoned: 1, vacancies, caller: None });
    thread::scope(|scope| {
        let mut caller = Member { scope, board: &board, hired: Hired::default() };
        caller.hire()?;
        caller.serve_calling_thread(run_here).join();
        Some(())
    })
}

/// What the threads share.
struct Board<'d, 'p> {
    dispatcher: &'d mut Dispatcher<'p>,
    /// Kept until all are joined: ThreadSanitizer cannot see what orders a handle's last drop.
    workers: Vec<Thread>,
    /// Positions in `workers`.
    idle: Vec<usize>,
    /// Workers that were made or woken, and have not yet looked for a start.
    summoned: usize,
    /// How many more workers may be made.
    vacancies: usize,
    /// The calling thread, while it sleeps.
    caller: Option<Thread>,
}

impl Board<'_, '_> {
    /// The threads to wake and the number to make, so that every ready start has one.
    fn summon(&mut self) -> (Vec<Thread>, usize) {
        let wanted = self.dispatcher.ready_for_workers().saturating_sub(self.summoned);
        // Those with nothing left to wait for end now, and not on the clock after the last start.
        let kept = self.idle.len().saturating_sub(wanted).min(self.dispatcher.left_for_workers());
        let mut woken = Vec::from_iter(self.idle.drain(kept..).map(|it| self.workers[it].clone()));
        let made = wanted.saturating_sub(woken.len()).min(self.vacancies);
        self.vacancies -= made;
        self.summoned += woken.len() + made;
        woken.extend(self.caller.take_if(|_| !self.dispatcher.caller_must_wait()));
        (woken, made)
    }
}

/// The workers that a thread made. Each ends by giving up its own.
#[derive(Default)]
struct Hired<'scope>(Vec<ScopedJoinHandle<'scope, Self>>);

impl Hired<'_> {
    /// Unlike the end of a scope, this also waits for the threads' thread-local destructors.
    fn join(mut self) {
        while let Some(worker) = self.0.pop() {
            let hired = worker.join().unwrap_or_else(|payload| std::panic::resume_unwind(payload));
            self.0.extend(hired.0);
        }
    }
}

/// One thread's part: the calling thread's or a worker's.
struct Member<'scope, 'env, 'd, 'p> {
    scope: &'scope Scope<'scope, 'env>,
    board: &'scope Mutex<Board<'d, 'p>>,
    hired: Hired<'scope>,
}

impl<'scope, 'd, 'p> Member<'scope, '_, 'd, 'p> {
    fn serve_calling_thread(mut self, mut run: impl FnMut(&mut Job<'p>)) -> Hired<'scope> {
        let mut board = self.lock();
        loop {
            if let Some(mut job) = board.dispatcher.take_for_caller() {
                self.unlock(board);
                run(&mut job);
                board = self.lock();
                board.dispatcher.finish(job);
            } else if board.dispatcher.caller_must_wait() {
                board.caller = Some(thread::current());
                board = self.sleep(board, |board| board.caller.is_some());
            } else {
                self.unlock(board);
                return self.hired;
            }
        }
    }

    fn work(mut self) -> Hired<'scope> {
        let mut board = self.lock();
        let this = board.workers.len();
        board.workers.push(thread::current());
        board.summoned -= 1;
        loop {
            if let Some((mut job, start)) = board.dispatcher.take_for_worker() {
                self.unlock(board);
                job.made = job.run([const { Loan::Absent }; _], start);
                board = self.lock();
                board.dispatcher.finish(job);
            } else if board.idle.len() < board.dispatcher.left_for_workers() {
                board.idle.push(this);
                board = self.sleep(board, |board| board.idle.contains(&this));
                board.summoned -= 1;
            } else {
                self.unlock(board);
                return self.hired;
            }
        }
    }

    /// ThreadSanitizer sees `try_lock`. Unless std is rebuilt, it sees neither a contended `lock`
    /// nor a `Condvar`, and would report false races in every program that starts in parallel.
    fn lock(&self) -> MutexGuard<'scope, Board<'d, 'p>> {
        loop {
            match self.board.try_lock() {
                Err(TryLockError::WouldBlock) => drop(self.board.lock()),
                board => return board.expect("nothing panics under the lock (1)"),
            }
        }
    }

    /// Also gets a thread for each start that is ready.
    fn unlock(&mut self, mut board: MutexGuard<'scope, Board<'d, 'p>>) {
        let (woken, made) = board.summon();
        drop(board);
        woken.iter().for_each(Thread::unpark);
        let refused = (0..made).filter(|_| self.hire().is_none()).count();
        if refused != 0 {
            // The OS has no thread to spare, so those starts wait for a worker that exists (2).
            let mut board = self.lock();
            board.summoned -= refused;
            board.vacancies = 0;
            self.unlock(board);
        }
    }

    fn sleep(
        &mut self,
        mut board: MutexGuard<'scope, Board<'d, 'p>>,
        is_asleep: impl Fn(&Board<'d, 'p>) -> bool,
    ) -> MutexGuard<'scope, Board<'d, 'p>> {
        while is_asleep(&board) {
            self.unlock(board);
            thread::park();
            board = self.lock();
        }
        board
    }

    fn hire(&mut self) -> Option<()> {
        let worker = Self { hired: Hired::default(), ..*self };
        let thread = thread::Builder::new().name("start worker".into());
        self.hired.0.push(thread.spawn_scoped(self.scope, move || worker.work()).ok()?);
        Some(())
    }
}
