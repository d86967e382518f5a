//! One tag's figures, as far as the threads have settled them.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, AtomicUsize};

use crate::{Limit, Usage};

/// Sums have 64 bits, since a tag can hold more than half of a 32-bit address space. The alignment
/// keeps two tags' counters out of one cache line.
#[derive(Default)]
#[repr(align(64))]
pub(in crate::track) struct Account {
    pub(super) settled: AtomicI64,
    /// Of the frames that have ended, and of this one as far as it is settled.
    pub(super) peak: AtomicI64,
    pub(super) frame_peak: AtomicI64,
    /// Those that are in no thread's tally.
    pub(super) calls: AtomicUsize,
    budget: AtomicU64,
    pub(super) frame_refusals: AtomicUsize,
    pub(super) has_refused: AtomicBool,
    broke_budget: AtomicBool,
    pub(super) calls_before_frame: AtomicUsize,
    /// Live, peak and calls.
    last_frame: [AtomicUsize; 3],
    /// How many of this tag's tallies have begun to close, and how many are done.
    pub(super) closes_begun: AtomicUsize,
    pub(super) closes_done: AtomicUsize,
}

impl Account {
    /// Makes the account as new, for the next tag in its slot.
    pub(in crate::track) fn clear(&self) {
        for sum in [&self.settled, &self.peak, &self.frame_peak] {
            sum.store(0, Relaxed);
        }
        for count in [&self.calls, &self.frame_refusals, &self.calls_before_frame] {
            count.store(0, Relaxed);
        }
        self.set_budget(None);
        self.set_last_frame(Usage::default(), false);
    }

    pub(in crate::track) fn is_empty(&self) -> bool {
        self.settled.load(SeqCst) <= 0
    }

    pub(super) fn note_peak(&self, live: i64) {
        if live > self.frame_peak.load(Relaxed) {
            self.frame_peak.fetch_max(live, Relaxed);
        }
    }

    pub(in crate::track) fn budget(&self) -> Option<Limit> {
        Limit::unpack(self.budget.load(SeqCst))
    }

    pub(super) fn set_budget(&self, budget: Option<Limit>) {
        self.budget.store(budget.map_or(0, Limit::pack), SeqCst);
        self.has_refused.store(false, Relaxed);
    }

    pub(in crate::track) fn last_frame(&self) -> Usage {
        let [live, peak, calls] = self.last_frame.each_ref().map(|figure| figure.load(Relaxed));
        Usage { live, peak, calls }
    }

    pub(in crate::track) fn broke_budget(&self) -> bool {
        self.broke_budget.load(Relaxed)
    }

    pub(super) fn set_last_frame(&self, Usage { live, peak, calls }: Usage, broke_budget: bool) {
        for (place, figure) in self.last_frame.iter().zip([live, peak, calls]) {
            place.store(figure, Relaxed);
        }
        self.broke_budget.store(broke_budget, Relaxed);
    }
}
