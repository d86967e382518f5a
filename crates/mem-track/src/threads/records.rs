//! Every thread's state, in *records* that pass from a thread that has ended to a later one.
//!
//! Invariants:
//! 1. A thread uses a record's `thread` only while it has a [`Claim`] on it, but for the tallies and
//!    the gate, which are `Sync`. Whoever holds a vacant seat has its claim, but leaves the record
//!    alone while the shortcut's claim stands.
//! 2. A first claim is made only on a record that has none, and a second only by the same thread.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU64, fence};

use mem_alloc::internal::ProcessWide;

use super::Thread;
use super::tallies::{Tallies, Tally};
use crate::base::{Shelf, process_wide};
use crate::tag::Slot;

/// The mark of a record that may have an open tally.
const COUNTING: usize = 0;

/// The two ways in which a thread can hold its record, which `current` describes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Claim {
    Seat = 1,
    Shortcut = 2,
}

#[repr(C)]
pub(crate) struct Record {
    pub(crate) thread: Thread,
    claims: AtomicU8,
}

// SAFETY: one thread at a time uses what is not `Sync` (1, 2), and the claims order their turns.
unsafe impl Sync for Record {}
// SAFETY: nothing in it is tied to the thread that wrote it.
unsafe impl Send for Record {}

impl Record {
    /// For the thread that has the other claim.
    pub(crate) fn add_claim(&self, claim: Claim) {
        self.claims.fetch_or(claim as u8, Relaxed);
    }

    /// Gives a claim up. `close` first gets the tallies, unless the shortcut still counts in them.
    pub(crate) fn release(&self, claim: Claim, close: impl FnOnce(&Tallies)) {
        if claim == Claim::Shortcut || self.claims.load(Acquire) == Claim::Seat as u8 {
            close(&self.thread.tallies);
            self.thread.tallies.set_retired(true);
        }
        self.claims.fetch_and(!(claim as u8), Release);
    }
}

pub(crate) struct Records {
    /// About as many as the most threads that have been alive at once.
    all: Shelf<Record, 1>,
    next_number: AtomicU64,
    frames: AtomicU64,
}

#[inline]
pub(crate) fn records() -> &'static Records {
    static RECORDS: ProcessWide<Records> = process_wide(Records::new);
    RECORDS.get()
}

impl Records {
    fn new() -> Self {
        Self { all: Shelf::new(), next_number: AtomicU64::new(0), frames: AtomicU64::new(0) }
    }

    /// Notes that a frame has ended, and says how many have.
    pub(crate) fn count_frame(&self) -> u64 {
        self.frames.fetch_add(1, Relaxed) + 1
    }

    /// The first record that is free, which is made if there is none. `None` if there is no memory.
    #[cold]
    pub(crate) fn claim(&self, claim: Claim) -> Option<&Record> {
        let make = |index| Record { thread: Thread::new(index), claims: AtomicU8::new(0) };
        let record =
            (0..).map_while(|at| self.all.get_or_make(at, || make(at))).find(|record| {
                record.claims.load(Relaxed) == 0
                    && record.claims.compare_exchange(0, claim as u8, Acquire, Relaxed).is_ok()
            })?;
        record.thread.begin(self.next_number.fetch_add(1, Relaxed));
        Some(record)
    }

    /// Say so before the first tally opens, and after the last has closed.
    pub(crate) fn set_counting(&self, tallies: &Tallies, is_counting: bool) {
        self.all.set_mark(COUNTING, tallies.record, is_counting);
    }

    /// The tallies of each thread that may have an open one. Those of ended threads are passed over.
    pub(crate) fn counting(&self) -> impl Iterator<Item = &Tallies> {
        self.all.marked(COUNTING).map(|(_, record)| &record.thread.tallies)
    }

    /// The tallies that are open for the tag in `slot`, on all threads.
    pub(crate) fn open_for(&self, slot: Slot) -> impl Iterator<Item = &Tally> {
        let tallies = self.counting().map(move |tallies| tallies.of(slot));
        tallies.filter(move |tally| tally.is_open_for(slot))
    }

    /// Sends every thread's next heap call down the slow path. Call it once an observer is on.
    pub(crate) fn close_gates(&self) {
        fence(SeqCst);
        self.all.iter_from(0).for_each(|(_, record)| record.thread.gate.set(None));
    }
}

#[cfg(test)]
mod tests {
    use std::ptr;

    use super::*;
    use crate::tag::Tag;

    #[test]
    fn a_record_passes_on_only_once_both_claims_are_gone_and_then_starts_afresh() {
        let records = Records::new();
        for [first, last] in [[Claim::Seat, Claim::Shortcut], [Claim::Shortcut, Claim::Seat]] {
            let record = records.claim(Claim::Seat).unwrap();
            record.add_claim(Claim::Shortcut);
            let number = record.thread.number.get();
            record.thread.entered.set(record.thread.entered.get().and(Tag::TOOLS));
            record.release(first, |_| ());
            assert!(!ptr::eq(records.claim(Claim::Seat).unwrap(), record));
            record.release(last, |_| ());
            assert!(ptr::eq(records.claim(Claim::Seat).unwrap(), record));
            assert!(record.thread.tag() == Tag::UNTAGGED && record.thread.number.get() != number);
            assert!(!record.thread.tallies.is_retired());
        }
    }
}
