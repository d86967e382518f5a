//! The indices that blocks are named by, and which parts of a table no name is using.
//!
//! A name is an index and a generation. Its owner keeps the last few that were freed, and uses them
//! again first. Any more are *shelved* here, where a group of 64 indices costs 16 bytes: a bit for
//! each, and one generation that is higher than that of any stale name among them. So the entries
//! of a group that is wholly shelved hold nothing of value, and their pages can go back to the OS.
//! The lowest shelved index is used first, which lets the high groups drain.
//!
//! Which name comes next depends on the calls of `take` and `shelve` alone.
//!
//! Invariants, on which the heaps' unsafe code relies:
//! 1. An index is given out again only after it was shelved, and never with a lower generation
//!    than it was shelved with.
//! 2. [`Entries`] is told to give up only indices that are shelved or were never given out.
#![forbid(unsafe_code)]

mod bit_tree;

use core::ops::Range;

use bit_tree::BitTree;
use mem_alloc::AllocError;
use mem_alloc::internal::{Column, Owner};

use crate::budget::Meter;
use crate::idle::{Activity, Freed, Sweep, Sweeper};

/// The entries in one unit of a table's [`Sweeper`].
pub(crate) const GROUP: usize = u64::BITS as usize;
/// The groups in 16 KiB of a column of `u32`, the narrowest. It is a [`Sweeper`]'s margin.
pub(crate) const GROUPS_PER_PAGE: usize = 64;
/// How many freed names an owner keeps before it shelves them all. Each may keep its group's pages.
pub(crate) const MOST_SPARE: usize = 256;
/// An entry that has gone back to the OS reads as zeroes, so no name has the generation 0.
pub(crate) const FIRST_GENERATION: u32 = 1;
/// The indices below this name no block.
pub(crate) const FIRST_INDEX: u32 = 2;
/// The most groups that are looked at in one go.
const STRIDE: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Name {
    pub(crate) index: u32,
    pub(crate) generation: u32,
}

/// The columns that have an entry for each index.
pub(crate) trait Entries {
    /// Makes sure that there are `len` entries. False if the OS refuses.
    #[must_use]
    fn cover(&mut self, len: usize) -> bool;

    /// These entries are not in use, and may become zeroes.
    fn discard(&mut self, indices: Range<usize>);

    /// The entries from `len` on are not in use, and will be covered again first.
    fn truncate(&mut self, len: usize);
}

#[derive(Clone, Copy, Debug)]
struct Group {
    shelved: u64,
    generation: u32,
}

#[derive(Debug)]
pub(crate) struct Names {
    /// Empty while there are too few names for any to be shelved, which saves a small table a page.
    groups: Column<Group>,
    with_shelved: BitTree,
    /// The first index that was never given out.
    fresh: u32,
    capacity: usize,
    sweeper: Sweeper,
    /// The group at which the present round goes on.
    next_group: usize,
    group_bytes: usize,
    /// The bytes of the groups that have become wholly shelved since the last report of frees.
    emptied: usize,
}

impl Names {
    /// For the indices below `capacity`, whose entries take `entry_bytes` each.
    pub(crate) fn try_new(capacity: usize, entry_bytes: usize) -> Result<Self, AllocError> {
        let (groups, group_bytes) = (capacity.div_ceil(GROUP), GROUP * entry_bytes);
        Ok(Self {
            groups: Column::try_new(groups, Owner::MOVING_HEAPS)?,
            with_shelved: BitTree::try_new(groups)?,
            fresh: FIRST_INDEX,
            capacity,
            sweeper: Sweeper::try_new(groups, group_bytes, GROUPS_PER_PAGE)?,
            next_group: 0,
            group_bytes,
            emptied: 0,
        })
    }

    /// A name that has an entry. `None` if they are all taken or the OS refuses.
    pub(crate) fn take(&mut self, entries: &mut impl Entries) -> Option<Name> {
        let lowest = self.with_shelved.first();
        let name = lowest.map_or(Name { index: self.fresh, generation: FIRST_GENERATION }, |at| {
            let Group { shelved, generation } = self.groups[at];
            Name { index: (at * GROUP) as u32 + shelved.trailing_zeros(), generation }
        });
        let (index, at) = (name.index as usize, name.index as usize / GROUP);
        if !(index < self.capacity
            && (index < MOST_SPARE || self.cover_group(at))
            && entries.cover(index + 1)
            && self.sweeper.touch(at..at + 1))
        {
            return None;
        }
        if lowest.is_none() {
            self.fresh += 1;
        } else {
            let shelved = &mut self.groups[at].shelved;
            *shelved &= *shelved - 1;
            if *shelved == 0 {
                self.with_shelved.remove(at);
            }
        }
        Some(name)
    }

    /// Takes back an index, with the generation that it is to have next. False, and the name is
    /// still the caller's, if the OS refuses.
    #[must_use]
    pub(crate) fn shelve(&mut self, Name { index, generation }: Name) -> bool {
        let at = index as usize / GROUP;
        if !self.cover_group(at) {
            return false;
        }
        let group = &mut self.groups[at];
        if group.shelved == 0 {
            self.with_shelved.insert(at);
        }
        group.shelved |= 1 << (index as usize % GROUP);
        group.generation = group.generation.max(generation);
        if group.shelved == u64::MAX {
            self.emptied = self.emptied.saturating_add(self.group_bytes);
            self.sweeper.note_change();
        }
        true
    }

    #[inline]
    fn cover_group(&mut self, at: usize) -> bool {
        let none = |_| Group { shelved: 0, generation: FIRST_GENERATION };
        at < self.groups.len() || (self.with_shelved.cover(at) && self.groups.grow_to(at + 1, none))
    }

    /// Keeps the pages of the first `len` entries from now on.
    pub(crate) fn keep_at_least(&mut self, len: usize) {
        self.sweeper.keep_at_least(len.min(self.capacity).div_ceil(GROUP));
    }

    /// Lets go of what was kept. No round meets the entries that were never used, so they go now.
    pub(crate) fn keep_nothing(&mut self, entries: &mut impl Entries) {
        if self.sweeper.keep_nothing() {
            entries.truncate(self.sweeper.end() * GROUP);
        }
    }

    /// About how much memory the entries and the groups take.
    pub(crate) fn bytes(&self) -> usize {
        self.sweeper.warm_bytes() + size_of_val(&*self.groups)
    }

    pub(crate) fn sweeper(&self) -> &Sweeper {
        &self.sweeper
    }

    /// As [`Sweeper::step`].
    pub(crate) fn step(
        &mut self,
        meter: &mut Meter,
        activity: Activity,
        entries: &mut impl Entries,
    ) {
        let walk = |sweep: &mut Sweep<'_>| walk(&self.groups, &mut self.next_group, sweep, entries);
        if self.sweeper.step(meter, activity, walk) {
            entries.truncate(self.sweeper.end() * GROUP);
        }
    }

    /// As [`Sweeper::after_frees`].
    pub(crate) fn after_frees(
        &mut self,
        blocks: usize,
        live_blocks: usize,
        entries: &mut impl Entries,
    ) {
        let freed = Freed { blocks, bytes: core::mem::take(&mut self.emptied), live_blocks };
        let walk = |sweep: &mut Sweep<'_>| walk(&self.groups, &mut self.next_group, sweep, entries);
        if self.sweeper.after_frees(freed, walk) {
            entries.truncate(self.sweeper.end() * GROUP);
        }
    }
}

/// Sweeps each run of wholly shelved groups, from the `next` on.
fn walk(
    groups: &[Group],
    next: &mut usize,
    sweep: &mut Sweep<'_>,
    entries: &mut impl Entries,
) -> bool {
    let is_unused = |group: &Group| group.shelved == u64::MAX;
    while *next < groups.len() {
        let stride = &groups[*next..groups.len().min((*next + 1).next_multiple_of(STRIDE))];
        let unused = is_unused(&stride[0]);
        let run =
            *next..*next + stride.iter().take_while(|group| is_unused(group) == unused).count();
        let give_back = |run: Range<usize>| entries.discard(run.start * GROUP..run.end * GROUP);
        if !sweep.meter.may_go_on() || (unused && !sweep.span(run.clone(), give_back)) {
            return false;
        }
        sweep.meter.charge((run.len() * size_of::<Group>()) as u64);
        *next = run.end;
    }
    *next = 0;
    true
}
