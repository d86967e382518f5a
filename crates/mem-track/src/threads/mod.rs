//! One thread's state, which is the same in every copy of Keel. So a tag that the host has entered,
//! or a guard that it has begun, covers what a library allocates too.
#![deny(unsafe_code)]

mod guards;
#[allow(unsafe_code)]
mod records;
mod tallies;

use std::cell::{Cell, RefCell};
use std::ptr;

pub(crate) use guards::{Guards, Open};
pub(crate) use records::{Claim, Record, records};
pub(crate) use tallies::{Tallies, Tally};

use crate::owners::{LazyRegions, Regions};
use crate::sites::Sampler;
use crate::tag::Tag;

/// The tag that was entered last, and above it how many are entered. That count wraps. Both are in
/// one word, since each store makes a heap call slower.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entered(u64);

impl Entered {
    pub(crate) const NONE: Self = Self(Tag::UNTAGGED.0);
    const TAG: u64 = (1 << Tag::BITS) - 1;

    #[inline(always)]
    pub(crate) fn and(self, tag: Tag) -> Self {
        Self((self.0 | Self::TAG).wrapping_add(1) | tag.0)
    }

    #[inline(always)]
    pub(crate) fn is_deeper_than(self, other: Self) -> bool {
        (other.0 | Self::TAG).wrapping_sub(self.0).cast_signed() < 0
    }
}

/// The tallies come first, so that the fast path finds one with no offset.
#[repr(C)]
pub(crate) struct Thread {
    pub(crate) tallies: Tallies,
    /// The owners' tables, while this thread's heap calls need nothing but to be counted. So one
    /// load tells the fast path both whether it may run and where it writes.
    gate: LazyRegions,
    pub(crate) entered: Cell<Entered>,
    pub(crate) sampler: Sampler,
    /// No other thread has had this number.
    pub(crate) number: Cell<u64>,
    pub(crate) guards: RefCell<Guards>,
    /// Whether a no-allocation guard is in force.
    guarded: Cell<bool>,
    /// Whether the tracking tools are at work, whose own calls nothing watches.
    pub(crate) in_tools: Cell<bool>,
    /// Set by every heap call that takes the slow path.
    pub(crate) was_called: Cell<bool>,
    /// Whether this thread holds the shared locks for a `fork`.
    pub(crate) is_forking: Cell<bool>,
    /// Whether a `Tagged` is calling its inner allocator.
    pub(crate) in_tagged: Cell<bool>,
    /// See `with_scoped`.
    pub(crate) scoped: Cell<*const ()>,
}

impl Thread {
    fn new(index: usize) -> Self {
        Self {
            tallies: Tallies::new(index),
            gate: LazyRegions::new(),
            entered: Cell::new(Entered::NONE),
            sampler: Sampler::default(),
            number: Cell::new(0),
            guards: RefCell::default(),
            guarded: Cell::new(false),
            in_tools: Cell::new(false),
            was_called: Cell::new(false),
            is_forking: Cell::new(false),
            in_tagged: Cell::new(false),
            scoped: Cell::new(ptr::null()),
        }
    }

    /// Clears what an ended thread may have left: scopes and guards that it forgot to drop.
    fn begin(&self, number: u64) {
        self.tallies.set_retired(false);
        self.entered.set(Entered::NONE);
        self.number.set(number);
        self.sampler.begin(number);
        self.guards.take();
        self.set_guarded(false);
        self.in_tools.set(false);
        self.scoped.set(ptr::null());
    }

    #[inline(always)]
    pub(crate) fn tag(&self) -> Tag {
        Tag::in_word(self.entered.get().0)
    }

    /// The owners' tables, if a heap call needs nothing but to be counted.
    #[inline(always)]
    pub(crate) fn gate(&self) -> Option<Regions> {
        self.gate.get()
    }

    /// Lets this thread's next heap calls take the fast path.
    pub(crate) fn open_gate(&self, regions: Option<Regions>) {
        self.gate.set(regions);
    }

    pub(crate) fn close_gate(&self) {
        self.gate.set(None);
    }

    pub(crate) fn set_guarded(&self, guarded: bool) {
        self.guarded.set(guarded);
        if guarded {
            self.close_gate();
        }
    }

    pub(crate) fn is_guarded(&self) -> bool {
        self.guarded.get()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn depth_is_told_whatever_the_tags_are_and_where_its_count_wraps() {
        let tags = [Tag::UNTAGGED, Tag(Entered::TAG)];
        for depth in [0, u64::MAX / 2, u64::MAX].map(|word| word & !Entered::TAG) {
            for (first, second) in tags.into_iter().flat_map(|tag| tags.map(|other| (tag, other))) {
                let (outer, beside) = (Entered(depth | first.0), Entered(depth | second.0));
                let inner = outer.and(second);
                assert!(inner.is_deeper_than(outer) && Tag::in_word(inner.0) == second);
                assert!(!outer.is_deeper_than(inner) && !outer.is_deeper_than(beside));
            }
        }
    }
}
