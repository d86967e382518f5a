//! Real threads that take turns in a given order, one running at a time.
//!
//! The others sleep, so a run needs one core however many threads it has, and does the same
//! things in the same order every time.

use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::{self, Thread};

/// In place of a thread's number, once no turn is left or one has failed.
const OVER: u32 = u32::MAX;

/// A run of steps on one thread. It starts where the turn before it ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Turn {
    /// Threads are numbered from 0, in the order of their first turns.
    pub(super) thread: u32,
    pub(super) end: usize,
}

/// Starts the threads, makes the state with `start`, and lends it to `play` for each turn, on that
/// turn's thread. Thread 0 is the caller's. The first error ends the run.
pub(super) fn run<S: Send>(
    turns: &[Turn],
    start: impl FnOnce() -> Result<S, String>,
    play: impl Fn(&mut S, Range<usize>) -> Result<(), String> + Sync,
) -> Result<S, String> {
    let count = turns.iter().map(|turn| turn.thread + 1).max().unwrap_or(1);
    let relay = Relay {
        turns,
        threads: (0..count).map(|_| OnceLock::new()).collect(),
        runner: AtomicU32::new(0),
        baton: Mutex::new(Baton { next: 0, state: Err(String::new()) }),
    };
    thread::scope(|scope| {
        let (relay, play) = (&relay, &play);
        let _finish = Finish(relay);
        relay.threads[0].get_or_init(thread::current);
        let spawn = |number: u32| -> io::Result<()> {
            let known = &relay.threads[number as usize];
            thread::Builder::new().spawn_scoped(scope, move || {
                let _finish = Finish(relay);
                known.get_or_init(thread::current);
                relay.serve(number, play);
            })?;
            // What a thread needs to start is no part of the run.
            known.wait();
            Ok(())
        };
        (1..count)
            .try_for_each(spawn)
            .map_err(|why| format!("cannot start {count} threads: {why}"))?;
        relay.baton.lock().expect("no turn has run").state = Ok(start()?);
        relay.serve(0, play);
        Ok::<_, String>(())
    })?;
    relay.baton.into_inner().unwrap_or_else(PoisonError::into_inner).state
}

struct Relay<'t, S> {
    turns: &'t [Turn],
    threads: Vec<OnceLock<Thread>>,
    /// The thread that may take the baton, so that none ever waits for its lock.
    runner: AtomicU32,
    baton: Mutex<Baton<S>>,
}

struct Baton<S> {
    /// The turn that comes next.
    next: usize,
    state: Result<S, String>,
}

impl<S> Relay<'_, S> {
    fn serve(&self, me: u32, play: impl Fn(&mut S, Range<usize>) -> Result<(), String>) {
        loop {
            match self.runner.load(Acquire) {
                OVER => return,
                runner if runner != me => thread::park(),
                _ => {
                    let Some(next) = self.take_turn(&play) else { return };
                    self.runner.store(next, Release);
                    self.threads[next as usize].wait().unpark();
                }
            }
        }
    }

    /// Returns the thread of the next turn, if the run goes on.
    fn take_turn(&self, play: impl Fn(&mut S, Range<usize>) -> Result<(), String>) -> Option<u32> {
        let baton = &mut *self.baton.lock().ok()?;
        let start = self.turns[..baton.next].last().map_or(0, |turn| turn.end);
        let steps = start..self.turns.get(baton.next)?.end;
        if let Err(why) = play(baton.state.as_mut().ok()?, steps) {
            baton.state = Err(why);
            return None;
        }
        baton.next += 1;
        Some(self.turns.get(baton.next)?.thread)
    }
}

/// The first thread to leave, by a panic too, sends the others home.
struct Finish<'r, S>(&'r Relay<'r, S>);

impl<S> Drop for Finish<'_, S> {
    fn drop(&mut self) {
        if self.0.runner.swap(OVER, Release) != OVER {
            self.0.threads.iter().filter_map(OnceLock::get).for_each(Thread::unpark);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn turns(threads: &[u32]) -> Vec<Turn> {
        threads.iter().zip(1..).map(|(&thread, turn)| Turn { thread, end: 2 * turn }).collect()
    }

    #[test]
    fn turns_run_in_order_and_each_number_is_one_thread_of_its_own() {
        let order = [0, 1, 0, 2, 1, 2, 0, 1];
        let note = |log: &mut Vec<_>, steps| {
            log.push((thread::current().id(), steps));
            Ok(())
        };
        let log = run(&turns(&order), || Ok(Vec::new()), note).unwrap();
        assert_eq!((log.len(), log[0].0), (order.len(), thread::current().id()));
        for (turn, (thread, steps)) in log.iter().enumerate() {
            assert_eq!(*steps, 2 * turn..2 * turn + 2);
            for (other, number) in log.iter().zip(order) {
                assert_eq!(other.0 == *thread, number == order[turn]);
            }
        }
    }

    #[test]
    fn the_first_error_ends_the_run() {
        let turns = turns(&[0, 1, 2, 0]);
        let fail = |_: &mut (), steps: Range<usize>| match steps.start {
            0 => Ok(()),
            start => Err(format!("at {start}")),
        };
        assert_eq!(run(&turns, || Ok(()), fail), Err("at 2".into()));
        assert_eq!(run(&turns, || Err("no start".into()), fail), Err("no start".into()));
    }

    #[test]
    #[should_panic = "a scoped thread panicked"]
    fn a_panic_leaves_no_thread_waiting() {
        let play = |_: &mut (), steps: Range<usize>| {
            assert_eq!(steps.start, 0);
            Ok(())
        };
        run(&turns(&[0, 1, 2, 0]), || Ok(()), play).ok();
    }
}
