//! One tag's figures, as far as the threads have settled them.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, AtomicUsize};

use crate::budget::Limit;
use crate::usage::Usage;

/// Sums have 64 bits, since a tag can hold more than half of a 32-bit address space. The alignment
/// keeps two tags' counters out of one cache line.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Account {
    pub(crate) settled: AtomicI64,
    /// Of the frames that have ended, and of this one as far as it is settled.
    pub(crate) peak: AtomicI64,
    pub(crate) frame_peak: AtomicI64,
    /// Those that are in no thread's tally.
    pub(crate) calls: AtomicUsize,
    budget: AtomicU64,
    pub(crate) frame_refusals: AtomicUsize,
    pub(crate) has_refused: AtomicBool,
    broke_budget: AtomicBool,
    pub(crate) calls_before_frame: AtomicUsize,
    /// Live, peak and calls.
    last_frame: [AtomicUsize; 3],
    /// How many of this tag's tallies have begun to close, and how many are done.
    pub(crate) closes_begun: AtomicUsize,
    pub(crate) closes_done: AtomicUsize,
}

impl Account {
    /// Makes the account as new, for the next tag in its slot.
    pub(crate) fn clear(&self) {
        for sum in [&self.settled, &self.peak, &self.frame_peak] {
            sum.store(0, Relaxed);
        }
        for count in [&self.calls, &self.frame_refusals, &self.calls_before_frame] {
            count.store(0, Relaxed);
        }
        self.set_budget(None);
        self.set_last_frame(Usage::default(), false);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.settled.load(SeqCst) <= 0
    }

    pub(crate) fn note_peak(&self, live: i64) {
        if live > self.frame_peak.load(Relaxed) {
            self.frame_peak.fetch_max(live, Relaxed);
        }
    }

    pub(crate) fn budget(&self) -> Option<Limit> {
        Limit::unpack(self.budget.load(SeqCst))
    }

    pub(crate) fn set_budget(&self, budget: Option<Limit>) {
        self.budget.store(budget.map_or(0, Limit::pack), SeqCst);
        self.has_refused.store(false, Relaxed);
    }

    pub(crate) fn last_frame(&self) -> Usage {
        let [live, peak, calls] = self.last_frame.each_ref().map(|figure| figure.load(Relaxed));
        Usage { live, peak, calls }
    }

    pub(crate) fn broke_budget(&self) -> bool {
        self.broke_budget.load(Relaxed)
    }

    pub(crate) fn set_last_frame(&self, Usage { live, peak, calls }: Usage, broke_budget: bool) {
        for (place, figure) in self.last_frame.iter().zip([live, peak, calls]) {
            place.store(figure, Relaxed);
        }
        self.broke_budget.store(broke_budget, Relaxed);
    }
}
