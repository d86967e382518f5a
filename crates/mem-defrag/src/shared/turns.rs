//! Whose turn it is, among the threads that wait for one block.
//!
//! Readers and writers take turns. A writer that has to wait closes a gate to new readers, and gets
//! the block when the present ones have left. The readers that gathered at the gate then all go
//! before the next writer. Writers that wait go in the order of their tickets.
//!
//! A reader that holds the writer up may itself be waiting for a thread at the gate. So the gate
//! never stops a thread that [holds](super::held) a read guard on the block already, and a writer
//! that has waited for long opens it now and then. Turns thus add no deadlock to a program.
//!
//! This decides only when a thread tries for the block. [`Access`] alone keeps uses apart and orders
//! them, so safety rests on nothing here.
//!
//! ```text
//! waiting: | readers of round 1 | readers of round 0 | ROUND | CLOSED |
//! ```
//!
//! A round ends when a writer that has waited gets the block. A reader that waits is counted in the
//! round in which it came. Once that has ended, the reader is overdue, and no writer goes before it.
#![forbid(unsafe_code)]

use mem_alloc::internal::Backoff;

use super::access::{Access, BusyError, Rivals, wait_for};
use super::held;
use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{AtomicU16, AtomicU32};

const CLOSED: u32 = 1;
/// Whether the present round's number is odd. Only two rounds can have readers at once.
const ROUND: u32 = 1 << 1;
/// A count of this width holds 32,767 threads that wait for one block.
const COUNT_BITS: u32 = 15;

/// How many [pauses](Backoff) a writer waits before it first opens the gate. That is 20 to 80 ms, so
/// guards that last for a frame leave in time. A model cannot afford so many.
const PATIENCE: u32 = if cfg!(loom) { 8 } else { 2048 };

/// One reader in the count of the round that is present in `word`.
fn one_reader(word: u32) -> u32 {
    ROUND << 1 << if word & ROUND == 0 { 0 } else { COUNT_BITS }
}

fn has_overdue_readers(word: u32) -> bool {
    !(word / one_reader(word ^ ROUND)).is_multiple_of(1 << COUNT_BITS)
}

/// Whether a writer that has made so many `pauses` has the gate open. It opens each time that the
/// wait has doubled, for a quarter of the wait so far. The closed spells grow, so one of them
/// outlasts any guard that is ever dropped.
fn gives_way(pauses: u32) -> bool {
    pauses >= PATIENCE && pauses - (1 << pauses.ilog2()) < 1 << (pauses.ilog2() - 2)
}

#[derive(Default)]
pub(super) struct Turns {
    waiting: AtomicU32,
    next_ticket: AtomicU16,
    /// The ticket of the writer that is next, which alone changes `CLOSED` and `ROUND`.
    serving: AtomicU16,
}

impl Turns {
    /// Becomes a reader, unless that needs waiting or a writer is to go first.
    #[inline]
    pub(super) fn try_read(&self, access: &Access) -> Result<(), BusyError> {
        if self.waiting.load(Relaxed) & CLOSED != 0 && !held::includes(access) {
            return Err(BusyError::Writing);
        }
        access.begin_read(Rivals::Possible)
    }

    /// Becomes the writer, unless that needs waiting or another thread is to go first.
    #[inline]
    pub(super) fn try_write(&self, access: &Access) -> Result<(), BusyError> {
        match self.waiting.load(Relaxed) & !ROUND {
            0 => access.begin_write(Rivals::Possible),
            word if word & CLOSED != 0 => Err(BusyError::Writing),
            _ => Err(BusyError::Reading),
        }
    }

    /// Becomes a reader, after one waiting writer at most.
    ///
    /// # Panics
    ///
    /// If the block has too many readers.
    #[cold]
    #[inline(never)]
    #[track_caller]
    pub(super) fn wait_to_read(&self, access: &Access) {
        /// Takes the reader off its count, also in a panic.
        struct Counted<'a>(&'a AtomicU32, u32);

        impl Drop for Counted<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(self.1, Relaxed);
            }
        }

        let join = |word: u32| word.wrapping_add(one_reader(word));
        let (Ok(arrival) | Err(arrival)) =
            self.waiting.try_update(Relaxed, Relaxed, |word| Some(join(word)));
        let _counted = Counted(&self.waiting, one_reader(arrival));
        wait_for(|| {
            let word = self.waiting.load(Relaxed);
            let is_overdue = (word ^ arrival) & ROUND != 0;
            if word & CLOSED == 0 || is_overdue {
                access.begin_read(Rivals::Possible)
            } else {
                Err(BusyError::Writing)
            }
        });
    }

    /// Becomes the writer, after the writers that were waiting already.
    #[cold]
    #[inline(never)]
    pub(super) fn wait_to_write(&self, access: &Access) {
        let ticket = self.next_ticket.fetch_add(1, Relaxed);
        let is_next = || self.serving.load(Acquire) == ticket;
        wait_for(|| is_next().then_some(()).ok_or(BusyError::Writing));

        let (mut gate, mut pauses, mut backoff) = (0, 0u32, Backoff::new());
        loop {
            let wanted = if gives_way(pauses) { 0 } else { CLOSED };
            let word = if gate == wanted {
                self.waiting.load(Relaxed)
            } else {
                self.waiting.fetch_xor(CLOSED, Relaxed)
            };
            gate = wanted;
            if !has_overdue_readers(word) && access.begin_write(Rivals::Possible).is_ok() {
                break;
            }
            backoff.wait();
            pauses = pauses.wrapping_add(1);
        }
        self.waiting.fetch_xor(gate | ROUND, Relaxed);
        self.serving.fetch_add(1, Release);
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::sync::Mutex;
    use std::thread::{scope, yield_now};
    use std::vec::Vec;

    use super::*;

    #[test]
    fn gate_opens_each_time_that_the_wait_has_doubled() {
        let changes = (1..10_000).filter(|&pauses| gives_way(pauses) != gives_way(pauses - 1));
        assert!(changes.eq([2048, 2560, 4096, 5120, 8192]));
        assert!(!gives_way(0) && !gives_way(u32::MAX));
    }

    #[test]
    #[cfg_attr(target_family = "wasm", ignore = "needs threads")]
    fn writer_threads_go_in_order_and_readers_wait_for_one_of_them_at_most() {
        let (turns, access, log) = (&Turns::default(), &Access::default(), &Mutex::new(Vec::new()));
        let until = |is_so: &dyn Fn() -> bool| {
            while !is_so() {
                yield_now();
            }
        };
        let readers = || turns.waiting.load(Relaxed) / one_reader(0);
        let write = move |name| {
            turns.wait_to_write(access);
            if name == "first" {
                // The readers come during this turn, so they are overdue once the next has begun.
                until(&|| readers() == 2 << COUNT_BITS && turns.next_ticket.load(Relaxed) == 4);
            }
            log.lock().unwrap().push(name);
            access.end_write();
        };
        scope(|threads| {
            for (ticket, name) in (1..).zip(["first", "second", "third", "fourth"]) {
                threads.spawn(move || write(name));
                until(&|| turns.next_ticket.load(Relaxed) == ticket);
            }
            until(&|| turns.serving.load(Relaxed) == 1);
            for _ in 0..2 {
                threads.spawn(move || {
                    turns.wait_to_read(access);
                    log.lock().unwrap().push("reader");
                    access.end_read();
                });
            }
        });
        let log = log.lock().unwrap();
        let writers = log.iter().filter(|&&name| name != "reader");
        assert!(writers.eq(&["first", "second", "third", "fourth"]), "{log:?}");
        assert_eq!(log[4..], ["third", "fourth"]);
        assert_eq!(turns.waiting.load(Relaxed) & !ROUND, 0);
    }
}
