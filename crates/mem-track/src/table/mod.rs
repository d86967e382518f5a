//! A slot for each tag, and what keeps a tag in its slot.
//!
//! A tag is *held* by each [`OwnedTag`](crate::OwnedTag), by each thread that has a tally for it,
//! and for a moment by whoever reads it. A tag that nothing holds and that has no live bytes is
//! *idle*. Only an idle tag can be *forgotten*, which frees its slot for another name. The slot's
//! generation then goes up, so the old [`Tag`] is not taken for the new one.
//!
//! Only the registry takes a lock, since the allocator holds and releases tags.
#![deny(unsafe_code)]

mod account;
mod error;
#[allow(unsafe_code)]
mod name;
#[allow(unsafe_code)]
mod registry;

use std::mem::ManuallyDrop;
use std::process::abort;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};

pub(crate) use account::Account;
pub use error::TagError;
use mem_alloc::internal::ProcessWide;
use name::{Name, NameCell};
pub(crate) use registry::Registry;

use crate::base::arrays::Atomics;
use crate::base::{Shelf, bits_of, process_wide};
use crate::tag::{Slot, Tag};

/// The tags that always exist, in the order of their slots.
const FIXED: [(Tag, &str); 2] = [(Tag::UNTAGGED, "(untagged)"), (Tag::TOOLS, "(tracking)")];
/// Slots are made in groups of as many as a word has bits.
const GROUP: usize = u64::BITS as usize;
const _: () = assert!(Groups::CAPACITY * GROUP <= 1 << Slot::BITS);

const LAST_GENERATION: u32 = (1 << Tag::GENERATION_BITS) - 1;

/// A group has this mark while one of its tags is marked as changed.
const CHANGED: usize = 0;
/// A group has this mark while one of its tags is marked as changed or is not idle.
const IN_USE: usize = 1;
type Groups = Shelf<Group, 2>;

impl Slot {
    fn bit(self) -> u64 {
        1 << (self.index() % GROUP)
    }

    /// The slots of `group` that have their bit in `bits`.
    fn each(group: usize, bits: u64) -> impl Iterator<Item = Self> {
        bits_of(bits).map(move |at| Self((group * GROUP + at) as u32))
    }
}

/// The one word that decides between holding a tag and forgetting it.
///
/// ```text
/// | releases 14 | generation 18 | count 32 |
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
    const RELEASE: u64 = Self::GENERATION << Tag::GENERATION_BITS;

    fn count(self) -> u32 {
        self.0 as u32
    }

    fn tag(self, slot: Slot) -> Tag {
        Tag::in_slot(slot, (self.0 / Self::GENERATION) as u32 & LAST_GENERATION)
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
    /// The tags that the next end of a frame must look at.
    changed: AtomicU64,
    /// The tags that were used in this epoch and in the one before, by the epoch's lowest bit.
    recent: [AtomicU64; 2],
}

pub(crate) struct Table {
    groups: Groups,
    fixed_names: [Name; FIXED.len()],
    /// How many slots have been made, with slot 0.
    len: AtomicUsize,
    epoch: AtomicUsize,
}

#[inline]
pub(crate) fn table() -> &'static Table {
    static TABLE: ProcessWide<Table> = process_wide(Table::new);
    TABLE.get()
}

impl Table {
    /// This can run inside the allocator, which must not unwind.
    fn new() -> Self {
        let table = Self {
            groups: Groups::new(),
            fixed_names: FIXED.map(|(_, name)| Name::new(name).unwrap_or_else(|| abort())),
            len: AtomicUsize::new(1),
            epoch: AtomicUsize::new(0),
        };
        for name in &table.fixed_names {
            let slot = table.grow().unwrap_or_else(|| abort());
            table.keep_for_good(table.fill(slot, |cell| cell.set(name, true)));
        }
        table
    }

    pub(crate) fn len(&self) -> usize {
        self.len.load(Acquire)
    }

    #[inline]
    fn find(&self, slot: Slot) -> Option<(&Group, &Entry)> {
        let group = self.groups.get(slot.index() / GROUP)?;
        Some((group, &group.entries[slot.index() % GROUP]))
    }

    /// The tag that is in `slot` at this moment.
    pub(crate) fn tag_in(&self, slot: Slot) -> Option<Tag> {
        let holds = self.find(slot)?.1.holds();
        (holds.count() != Holds::VACANT).then(|| holds.tag(slot))
    }

    /// Takes a group's mark off if `reasons` is 0. Whoever adds a reason sets the mark afterwards,
    /// so one of the two sees what the other has done.
    fn review_mark(&self, kind: usize, group: usize, reasons: impl Fn() -> u64) {
        if reasons() == 0 {
            self.groups.set_mark(kind, group, false);
            if reasons() != 0 {
                self.groups.set_mark(kind, group, true);
            }
        }
    }

    /// The tags that are not idle, and those that were not in the last frame.
    pub(crate) fn in_use(&self) -> impl Iterator<Item = Tag> {
        let slots = self.groups.marked(IN_USE).flat_map(|(index, group)| {
            let in_use = || !group.idle.load(SeqCst) | group.changed.load(SeqCst);
            self.review_mark(IN_USE, index, in_use);
            Slot::each(index, in_use())
        });
        slots.filter_map(|slot| self.tag_in(slot))
    }

    /// Call this after the change.
    #[inline]
    pub(crate) fn mark_changed(&self, slot: Slot) {
        let Some((group, _)) = self.find(slot) else { return };
        set_bit(&group.changed, slot);
        self.groups.set_mark(CHANGED, slot.index() / GROUP, true);
        self.groups.set_mark(IN_USE, slot.index() / GROUP, true);
    }

    /// Calls `visit` for each tag that is marked as changed. Each mark is taken off just before its
    /// call, so a panic in one loses no other.
    pub(crate) fn for_each_changed(&self, mut visit: impl FnMut(&Hold)) {
        for (index, Group { changed, .. }) in self.groups.marked(CHANGED) {
            for slot in Slot::each(index, changed.load(SeqCst)) {
                changed.fetch_and(!slot.bit(), SeqCst);
                Hold::of(slot).iter().for_each(&mut visit);
            }
            self.review_mark(CHANGED, index, || changed.load(SeqCst));
        }
    }

    /// Whether `tag` would be idle if the tallies that are open for it were closed. There are
    /// `tallies` of those, and they have counted `unsettled` bytes.
    pub(crate) fn is_only_tallied(&self, tag: Tag, tallies: usize, unsettled: i64) -> bool {
        self.find(tag.slot()).is_some_and(|(_, entry)| {
            let holds = entry.holds();
            holds.tag(tag.slot()) == tag
                && holds.count() as usize == Holds::UNHELD as usize + tallies
                && entry.account.settled.load(SeqCst).wrapping_add(unsettled) <= 0
        })
    }
}

/// But for `keep_for_good`, only the registry calls these, under its lock.
impl Table {
    /// A vacant slot that has never had a tag. `None` at the limit, or if there is no memory.
    fn grow(&self) -> Option<Slot> {
        let slot = Slot(self.len() as u32);
        self.groups.get_or_make(slot.index() / GROUP, Group::default)?;
        self.len.store(slot.index() + 1, Release);
        Some(slot)
    }

    /// Puts a new tag in a vacant slot, with one hold for [`Hold::existing`] to take over. Nothing
    /// can hold it until `name` has returned.
    fn fill(&self, slot: Slot, name: impl FnOnce(&NameCell)) -> Tag {
        let (_, entry) = self.find(slot).expect("the slot was made");
        name(&entry.name);
        entry.account.clear();
        self.groups.set_mark(IN_USE, slot.index() / GROUP, true);
        Holds(entry.holds.fetch_add(u64::from(Holds::UNHELD) + 1, SeqCst)).tag(slot)
    }

    /// The tag must be held.
    pub(crate) fn keep_for_good(&self, tag: Tag) {
        let (_, entry) = self.find(tag.slot()).expect("the slot was made");
        entry.holds.fetch_or(Holds::FOR_GOOD.into(), SeqCst);
    }

    /// Ends an epoch. Tags that were last used before it began are now stale.
    fn next_epoch(&self) {
        let next = self.epoch.load(Relaxed).wrapping_add(1);
        self.groups.iter_from(0).for_each(|(_, group)| group.recent[next % 2].store(0, Relaxed));
        self.epoch.store(next, Relaxed);
    }

    /// The idle tags from `first`'s group on, lowest first: all of them, or only the stale ones.
    fn idle_from(&self, first: usize, only_stale: bool) -> impl Iterator<Item = Slot> {
        self.groups.iter_from(first / GROUP).flat_map(move |(index, group)| {
            let recent = group.recent[0].load(Relaxed) | group.recent[1].load(Relaxed);
            Slot::each(index, group.idle.load(Relaxed) & !if only_stale { recent } else { 0 })
        })
    }

    /// How many of the program's tags are not idle.
    fn count_busy(&self) -> usize {
        let groups = self.groups.iter_from(0);
        let idle = groups.map(|(_, group)| group.idle.load(Relaxed).count_ones() as usize);
        (self.len() - 1 - FIXED.len()).saturating_sub(idle.sum())
    }

    /// Makes the slot vacant if its tag is idle, and gives the name that it had. A slot whose
    /// generations are used up keeps its last tag.
    fn forget(&self, slot: Slot) -> Option<&NameCell> {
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
        let (group, entry) = table().find(tag.slot())?;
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
        Self::new(table().tag_in(slot)?)
    }

    /// Stands for the hold that a tally has on `tag`, or that [`Table::fill`] left. Dropping what
    /// is inside ends that hold.
    #[inline]
    pub(crate) fn existing(tag: Tag) -> ManuallyDrop<Self> {
        let (group, entry) = table().find(tag.slot()).expect("the slot was made");
        ManuallyDrop::new(Self { tag, group, entry })
    }

    #[inline]
    pub(crate) fn tag(&self) -> &Tag {
        &self.tag
    }

    #[inline]
    pub(crate) fn account(&self) -> &'static Account {
        &self.entry.account
    }

    fn name_cell(&self) -> &NameCell {
        &self.entry.name
    }

    /// Has the tag remembered for an epoch or two from now. Reading a tag is no use of it, or a
    /// game that lists its tags in each frame would forget none.
    pub(crate) fn note_use(&self) {
        let epoch = table().epoch.load(Relaxed);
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
                false => {
                    idle.fetch_and(!slot.bit(), SeqCst);
                    table().groups.set_mark(IN_USE, slot.index() / GROUP, true);
                }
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
    use super::*;

    #[test]
    fn groups_whose_tags_have_all_gone_idle_are_passed_over() {
        let table = Table::new();
        let slots = Vec::from_iter((table.len()..5 * GROUP).map(|_| table.grow().unwrap()));
        for &slot in &slots {
            table.fill(slot, |_| ());
            set_bit(&table.find(slot).unwrap().0.idle, slot);
        }
        let marked = |kind| Vec::from_iter(table.groups.marked(kind).map(|(index, _)| index));
        assert!(table.in_use().eq(FIXED.map(|(tag, _)| tag)));
        assert_eq!([marked(CHANGED), marked(IN_USE)], [vec![], vec![0]]);

        table.mark_changed(slots[3 * GROUP]);
        assert_eq!([marked(CHANGED), marked(IN_USE)], [vec![3], vec![0, 3]]);
        assert_eq!(table.in_use().last().map(Tag::slot), Some(slots[3 * GROUP]));
        table.for_each_changed(|_| ());
        assert_eq!(table.in_use().count(), FIXED.len());
        assert_eq!([marked(CHANGED), marked(IN_USE)], [vec![], vec![0]]);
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
