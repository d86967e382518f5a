//! A slot for each tag, and what keeps a tag in its slot.
//!
//! A tag is *held* by each [`OwnedTag`](super::OwnedTag), by each thread that has a tally for it,
//! and for a moment by whoever reads it. A tag that nothing holds and that has no live bytes is
//! *idle*. Only an idle tag can be *forgotten*, which frees its slot for another name. The slot's
//! generation then goes up, so the old [`Tag`] is not taken for the new one.
//!
//! Nothing here takes a lock, since the allocator holds and releases tags.
#![forbid(unsafe_code)]

use std::alloc::System;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use mem_alloc::api::Box;

use super::Tag;
use super::name::NameCell;
use crate::track::arrays::Atomics;
use crate::track::lasting::{self, Link};
use crate::track::ledger::Account;
use crate::track::state;

/// A block's owner is stored in 16 bits.
pub(super) const SLOTS: usize = 1 << u16::BITS;
/// Slots are made in groups of as many as a word has bits.
const GROUP: usize = u64::BITS as usize;
const GROUPS: usize = SLOTS / GROUP;

/// A tally needs a tag's highest bit for itself.
const LAST_GENERATION: u16 = u16::MAX / 2;

/// Where a tag is in the table. Slot 0 never has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::track) struct Slot(pub(in crate::track) u16);

impl Slot {
    pub(in crate::track) const NONE: Self = Self(0);

    #[inline(always)]
    pub(in crate::track) fn index(self) -> usize {
        self.0.into()
    }

    fn bit(self) -> u64 {
        1 << (self.index() % GROUP)
    }

    /// The slots of `group` that have their bit in `bits`.
    fn each(group: usize, mut bits: u64) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
            bits &= bits - 1;
            Some(Self((group * GROUP + lowest) as u16))
        })
    }
}

/// The one word that decides between holding a tag and forgetting it.
///
/// ```text
/// | releases 16 | generation 16 | count 32 |
/// ```
///
/// The count is one more than the number of holds. The releases wrap, and serve only to make the
/// word differ after a hold has come and gone.
#[derive(Clone, Copy)]
struct Holds(u64);

impl Holds {
    const VACANT: u32 = 0;
    const UNHELD: u32 = 1;
    /// The count never leaves this value, so it cannot overflow either.
    const FOR_GOOD: u32 = u32::MAX;
    const GENERATION: u64 = 1 << 32;
    const RELEASE: u64 = 1 << 48;

    fn count(self) -> u32 {
        self.0 as u32
    }

    fn tag(self, slot: Slot) -> Tag {
        Tag::in_slot(slot, (self.0 / Self::GENERATION) as u16)
    }
}

#[derive(Default)]
struct Entry {
    holds: AtomicU64,
    name: NameCell,
    account: Account,
}

impl Entry {
    fn holds(&self) -> Holds {
        Holds(self.holds.load(SeqCst))
    }

    /// With no holds there are no tallies, so the account has the exact figure.
    fn is_idle(&self, holds: Holds) -> bool {
        holds.count() == Holds::UNHELD && self.account.is_empty()
    }
}

/// Each word has a bit for each entry.
#[derive(Default)]
struct Group {
    entries: Atomics<Entry, GROUP>,
    idle: AtomicU64,
    /// The tags that were used in this epoch and in the one before, by the epoch's lowest bit.
    recent: [AtomicU64; 2],
}

pub(in crate::track) struct Table {
    /// Owned, since threads that race to make the process's table drop all but one.
    first: Box<Group, System>,
    later: Atomics<Link<Group>, { GROUPS - 1 }>,
    /// A bit for each tag that the next end of a frame must look at.
    changed: Atomics<AtomicU64, GROUPS>,
    /// How many slots have been made, with slot 0.
    len: AtomicUsize,
    epoch: AtomicUsize,
}

impl Table {
    pub(in crate::track) fn new() -> Self {
        Self {
            first: Box::new_in(Group::default(), System),
            later: Atomics::default(),
            changed: Atomics::default(),
            len: AtomicUsize::new(1),
            epoch: AtomicUsize::new(0),
        }
    }

    pub(in crate::track) fn len(&self) -> usize {
        self.len.load(Acquire)
    }

    #[inline]
    fn group(&self, index: usize) -> Option<&Group> {
        match index {
            0 => Some(&self.first),
            1..GROUPS => self.later[index - 1].get(),
            _ => None,
        }
    }

    fn groups_from(&self, first: usize) -> impl Iterator<Item = (usize, &Group)> {
        (first..).map_while(|index| Some((index, self.group(index)?)))
    }

    #[inline]
    fn find(&self, slot: Slot) -> Option<(&Group, &Entry)> {
        let group = self.group(slot.index() / GROUP)?;
        Some((group, &group.entries[slot.index() % GROUP]))
    }

    /// The tag that is in `slot` at this moment.
    pub(in crate::track) fn tag_in(&self, slot: Slot) -> Option<Tag> {
        let holds = self.find(slot)?.1.holds();
        (holds.count() != Holds::VACANT).then(|| holds.tag(slot))
    }

    /// The tags that are not idle, and those that were not in the last frame.
    pub(super) fn in_use(&self) -> impl Iterator<Item = Tag> {
        let slots = self.groups_from(0).flat_map(|(index, group)| {
            Slot::each(index, !group.idle.load(Relaxed) | self.changed[index].load(Relaxed))
        });
        slots.filter_map(|slot| self.tag_in(slot))
    }

    /// Call this after the change.
    #[inline]
    pub(in crate::track) fn mark_changed(&self, slot: Slot) {
        set_bit(&self.changed[slot.index() / GROUP], slot);
    }

    /// Calls `visit` for each tag that is marked as changed. Each mark is taken off just before its
    /// call, so a panic in one loses no other.
    pub(in crate::track) fn for_each_changed(&self, mut visit: impl FnMut(&Hold)) {
        for index in 0..self.len().div_ceil(GROUP) {
            let word = &self.changed[index];
            for slot in Slot::each(index, word.load(Relaxed)) {
                word.fetch_and(!slot.bit(), SeqCst);
                Hold::of(slot).iter().for_each(&mut visit);
            }
        }
    }
}

/// But for `keep_for_good`, only the registry calls these, under its lock.
impl Table {
    /// A vacant slot that has never had a tag. `None` at the limit, or if there is no memory.
    pub(super) fn grow(&self) -> Option<Slot> {
        let slot = Slot(self.len().try_into().ok()?);
        if self.find(slot).is_none() {
            self.later[slot.index() / GROUP - 1].set(Some(lasting::leak(Group::default())?));
        }
        self.len.store(slot.index() + 1, Release);
        Some(slot)
    }

    /// Puts a new tag in a vacant slot, with one hold for [`Hold::existing`] to take over. Nothing
    /// can hold it until `name` has returned.
    pub(super) fn fill(&self, slot: Slot, name: impl FnOnce(&NameCell)) -> Tag {
        let (_, entry) = self.find(slot).expect("the slot was made");
        name(&entry.name);
        entry.account.clear();
        Holds(entry.holds.fetch_add(u64::from(Holds::UNHELD) + 1, SeqCst)).tag(slot)
    }

    /// The tag must be held.
    pub(super) fn keep_for_good(&self, tag: Tag) {
        let (_, entry) = self.find(tag.slot()).expect("the slot was made");
        entry.holds.fetch_or(Holds::FOR_GOOD.into(), SeqCst);
    }

    /// Ends an epoch. Tags that were last used before it began are now stale.
    pub(super) fn next_epoch(&self) {
        let next = self.epoch.load(Relaxed).wrapping_add(1);
        self.groups_from(0).for_each(|(_, group)| group.recent[next % 2].store(0, Relaxed));
        self.epoch.store(next, Relaxed);
    }

    /// The idle tags from `first`'s group on, lowest first: all of them, or only the stale ones.
    pub(super) fn idle_from(&self, first: usize, only_stale: bool) -> impl Iterator<Item = Slot> {
        self.groups_from(first / GROUP).flat_map(move |(index, group)| {
            let recent = group.recent[0].load(Relaxed) | group.recent[1].load(Relaxed);
            Slot::each(index, group.idle.load(Relaxed) & !if only_stale { recent } else { 0 })
        })
    }

    /// Makes the slot vacant if its tag is idle, and gives the name that it had. A slot whose
    /// generations are used up keeps its last tag.
    pub(super) fn forget(&self, slot: Slot) -> Option<&NameCell> {
        let (group, entry) = self.find(slot)?;
        let holds = entry.holds();
        if !entry.is_idle(holds) || holds.tag(slot) == Tag::in_slot(slot, LAST_GENERATION) {
            return None;
        }
        let vacant = holds.0 - u64::from(Holds::UNHELD) + Holds::GENERATION;
        entry.holds.compare_exchange(holds.0, vacant, SeqCst, Relaxed).ok()?;
        group.idle.fetch_and(!slot.bit(), SeqCst);
        Some(&entry.name)
    }
}

/// A needless write would take the cache line from other threads.
#[inline]
fn set_bit(word: &AtomicU64, slot: Slot) {
    if word.load(SeqCst) & slot.bit() == 0 {
        word.fetch_or(slot.bit(), SeqCst);
    }
}

/// Keeps a tag from being forgotten, so that its name and its account stay its own.
pub(crate) struct Hold {
    tag: Tag,
    group: &'static Group,
    entry: &'static Entry,
}

impl Hold {
    /// `None` if the tag has been forgotten.
    pub(crate) fn new(tag: Tag) -> Option<Self> {
        let (group, entry) = state::get().table.find(tag.slot())?;
        let mut holds = entry.holds();
        while holds.count() != Holds::VACANT && holds.tag(tag.slot()) == tag {
            if holds.count() == Holds::FOR_GOOD {
                return Some(Self { tag, group, entry });
            }
            match entry.holds.compare_exchange_weak(holds.0, holds.0 + 1, SeqCst, SeqCst) {
                Ok(_) => {
                    let hold = Self { tag, group, entry };
                    if holds.count() == Holds::UNHELD {
                        hold.update_idle_bit();
                    }
                    return Some(hold);
                }
                Err(now) => holds = Holds(now),
            }
        }
        None
    }

    /// What is allocated under a forgotten tag counts as untagged.
    pub(crate) fn or_untagged(tag: Tag) -> Self {
        Self::new(tag).or_else(|| Self::new(Tag::UNTAGGED)).expect("fixed tags are kept for good")
    }

    /// Holds whichever tag is in `slot`.
    fn of(slot: Slot) -> Option<Self> {
        Self::new(state::get().table.tag_in(slot)?)
    }

    /// Stands for the hold that a tally has on `tag`, or that [`Table::fill`] left. Dropping what
    /// is inside ends that hold.
    #[inline]
    pub(in crate::track) fn existing(tag: Tag) -> ManuallyDrop<Self> {
        let (group, entry) = state::get().table.find(tag.slot()).expect("the slot was made");
        ManuallyDrop::new(Self { tag, group, entry })
    }

    #[inline]
    pub(crate) fn tag(&self) -> &Tag {
        &self.tag
    }

    #[inline]
    pub(in crate::track) fn account(&self) -> &'static Account {
        &self.entry.account
    }

    pub(super) fn name_cell(&self) -> &NameCell {
        &self.entry.name
    }

    /// Has the tag remembered for an epoch or two from now. Reading a tag is no use of it, or a
    /// game that lists its tags in each frame would forget none.
    pub(in crate::track) fn note_use(&self) {
        let epoch = state::get().table.epoch.load(Relaxed);
        set_bit(&self.group.recent[epoch % 2], self.tag.slot());
    }

    /// Threads may race to write the bit, so each looks again whether it wrote the truth.
    fn update_idle_bit(&self) {
        let is_idle = || self.entry.is_idle(self.entry.holds());
        let (idle, slot) = (&self.group.idle, self.tag.slot());
        loop {
            let written = is_idle();
            match written {
                true => set_bit(idle, slot),
                false => drop(idle.fetch_and(!slot.bit(), SeqCst)),
            }
            if written == is_idle() {
                return;
            }
        }
    }
}

impl Clone for Hold {
    fn clone(&self) -> Self {
        Self::new(self.tag).expect("a held tag is not forgotten")
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let release = |word: u64| {
            (Holds(word).count() != Holds::FOR_GOOD)
                .then(|| (word - 1).wrapping_add(Holds::RELEASE))
        };
        let before = self.entry.holds.try_update(SeqCst, Relaxed, release);
        if before.is_ok_and(|word| Holds(word).count() == Holds::UNHELD + 1) {
            self.update_idle_bit();
        }
    }
}

#[cfg(test)]
mod tests {
    use collections::Array;
    use mem_alloc::api::Global;

    use super::*;
    use crate::{OwnedTag, Tagged, end_frame};

    #[test]
    fn a_frame_passes_over_a_tag_that_is_at_rest_and_a_report_over_an_idle_one() {
        let (owned, table) = (OwnedTag::new("at rest"), &state::get().table);
        let (tag, slot) = (*owned, owned.slot());
        let is_marked = || table.changed[slot.index() / GROUP].load(SeqCst) & slot.bit() != 0;
        // Other tests end frames too, and may be in the middle of one.
        let comes_to_rest = || (0..1000).any(|_| (end_frame(|_| ()), !is_marked()).1);
        let is_in_use = || Tag::in_use().any(|other| other == tag);

        let bytes = Array::from_elem_in(0u8, 5, Tagged::new(tag, Global));
        drop(owned);
        state::get().threads.release_tags();
        assert!(comes_to_rest() && is_in_use());
        drop(bytes);
        state::get().threads.release_tags();
        assert!((0..1000).any(|_| comes_to_rest() && !is_in_use()));
    }

    #[test]
    fn a_slot_is_not_used_again_once_its_generations_are_spent() {
        let table = Table::new();
        let slot = table.grow().unwrap();
        let holds = &table.find(slot).unwrap().1.holds;
        holds.store(u64::from(LAST_GENERATION - 1) * Holds::GENERATION, Relaxed);
        for generation in [LAST_GENERATION - 1, LAST_GENERATION] {
            assert_eq!(table.fill(slot, |_| ()), Tag::in_slot(slot, generation));
            assert!(table.forget(slot).is_none(), "it is held");
            holds.fetch_sub(1, Relaxed);
            assert_eq!(table.forget(slot).is_some(), generation != LAST_GENERATION);
        }
    }
}
