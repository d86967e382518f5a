//! What each thread has counted and not yet settled.
//!
//! A thread has a fixed number of tallies, however many tags there are. A tag can use only the one
//! that its slot's low bits pick, and takes that over from any other tag, as in a processor's
//! cache. A tally is *open* while it belongs to a tag, and it holds that tag meanwhile.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU32, AtomicUsize};

use crate::track::arrays::Atomics;
use crate::track::owners::LazyRegions;
use crate::track::state;
use crate::track::tags::{Slot, Tag};

/// One byte of a slot picks the tally, which takes no instruction of its own.
const TALLIES: usize = 1 << u8::BITS;

/// Set in a tally's tag while its next call must ask the budget. No [`Tag`] has this bit.
const DISARMED: u32 = 1 << 31;

/// One thread's count for one tag. Only that thread adds to it, so it needs no locked instruction.
#[derive(Default)]
#[repr(align(32))]
pub(super) struct Tally {
    /// The change in live bytes since it was last settled.
    pub(super) change: AtomicIsize,
    /// The most that `change` has been since then, in this frame.
    pub(super) high: AtomicIsize,
    /// Since it was opened.
    pub(super) calls: AtomicUsize,
    /// The tag that it is open for, or 0.
    tag: AtomicU32,
    /// The change is settled before it gets this far from 0.
    slack: AtomicU32,
}

impl Tally {
    /// Its slot is that of no one if the tally is closed.
    #[inline(always)]
    pub(super) fn tag(&self) -> Tag {
        Tag(self.tag.load(Acquire) & !DISARMED)
    }

    #[inline(always)]
    pub(super) fn is_open_for(&self, slot: Slot) -> bool {
        self.tag().slot() == slot
    }

    /// Whether `tag` may count here without asking its budget.
    #[inline(always)]
    pub(super) fn is_armed_for(&self, tag: Tag) -> bool {
        self.tag.load(Relaxed) == tag.0
    }

    pub(super) fn has_slack(&self) -> bool {
        self.slack.load(Relaxed) != 0
    }

    /// Opens the tally for `tag`, or closes it. It is then disarmed.
    pub(super) fn set_tag(&self, tag: Option<Tag>) {
        self.slack.store(0, Relaxed);
        self.tag.store(tag.map_or(0, |tag| tag.0) | DISARMED, Release);
    }

    pub(super) fn arm(&self, slack: u32) {
        self.slack.store(slack, Relaxed);
        self.tag.fetch_and(!DISARMED, SeqCst);
    }

    /// Sends the tally's next allocation down the slow path. Any thread may do this, at any time.
    pub(super) fn disarm(&self) {
        self.tag.fetch_or(DISARMED, SeqCst);
        self.slack.store(0, Relaxed);
    }

    #[inline(always)]
    pub(super) fn count_calls(&self, calls: usize) {
        self.calls.store(self.calls.load(Relaxed).wrapping_add(calls), Relaxed);
    }

    /// Counts a block that went from `old` to `new` bytes, unless that uses up the slack.
    #[inline(always)]
    pub(super) fn try_count(&self, old: usize, new: usize) -> bool {
        if new < old { self.try_subtract(old - new) } else { self.try_add(new - old) }
    }

    /// Sizes fit an `isize`, and the other figures are small, so nothing here overflows.
    #[inline(always)]
    fn try_add(&self, bytes: usize) -> bool {
        let change = self.change.load(Relaxed);
        let fits = (bytes as isize) < self.slack.load(Relaxed) as isize - change;
        if fits {
            let change = change + bytes as isize;
            self.change.store(change, Relaxed);
            if change > self.high.load(Relaxed) {
                self.high.store(change, Relaxed);
            }
        }
        fits
    }

    /// As [`try_count`](Self::try_count), for a free.
    #[inline(always)]
    pub(super) fn try_subtract(&self, bytes: usize) -> bool {
        let change = self.change.load(Relaxed);
        let fits = (bytes as isize) < self.slack.load(Relaxed) as isize + change;
        if fits {
            self.change.store(change - bytes as isize, Relaxed);
        }
        fits
    }
}

/// The part of a thread's state that other threads read.
#[repr(C, align(128))]
pub(in crate::track) struct Tallies {
    tallies: Atomics<Tally, TALLIES>,
    /// The owners' tables, while this thread's heap calls need nothing but to be counted. So one
    /// load tells the fast path both whether it may run and where it writes.
    pub(in crate::track) gate: LazyRegions,
    /// False if no tally is open.
    pub(super) is_in_use: AtomicBool,
    /// Each tally's calls when a frame last ended.
    calls_seen: Atomics<AtomicUsize, TALLIES>,
}

impl Tallies {
    pub(in crate::track) fn new() -> Self {
        Self {
            tallies: Atomics::default(),
            gate: LazyRegions::new(),
            is_in_use: AtomicBool::new(false),
            calls_seen: Atomics::default(),
        }
    }

    /// The one tally that the tag in `slot` can use.
    #[inline(always)]
    pub(super) fn of(&self, slot: Slot) -> &Tally {
        &self.tallies[slot.index() % TALLIES]
    }

    /// The tallies that can be open.
    pub(super) fn iter(&self) -> impl Iterator<Item = &Tally> {
        let slots = if self.is_in_use.load(Relaxed) { state::get().table.len() } else { 0 };
        (0..slots.min(TALLIES)).map(|index| &self.tallies[index])
    }

    /// The slots whose tallies have counted since the last call of this. A call shows in `calls`,
    /// and a free leaves `change` below `high`, which the end of a frame makes equal.
    pub(super) fn take_changed(&self) -> impl Iterator<Item = Slot> {
        self.iter().enumerate().filter_map(|(index, tally)| {
            let (calls, seen) = (tally.calls.load(Relaxed), &self.calls_seen[index]);
            let is_changed = calls != seen.load(Relaxed)
                || tally.high.load(Relaxed) != tally.change.load(Relaxed);
            is_changed.then(|| {
                seen.store(calls, Relaxed);
                tally.tag().slot()
            })
        })
    }
}

/// The tallies that are open for the tag in `slot`, on all threads.
pub(super) fn open_for(slot: Slot) -> impl Iterator<Item = &'static Tally> {
    let tallies = state::get().threads.tallies().map(move |tallies| tallies.of(slot));
    tallies.filter(move |tally| tally.is_open_for(slot))
}
