//! Which slots are taken, and where a hash leads. Knows nothing of the entries.
//!
//! ```text
//! | tags: a Group each | Counters each | Passed each |
//! ```
//!
//! An entry goes in the first group with room, from its home on, and is counted in each group that
//! it passes. A lookup stops at the first group that no entry of its class has passed.
//!
//! Invariants:
//! 1. The three pointers each lead to `groups` initialised values, and `groups` is at least 1.
//! 2. The index alone uses that memory, unless it is [`Index::EMPTY`], which is never written.

use core::ptr::NonNull;
use core::slice;

use mem_alloc::api::Layout;

use super::group::{Group, Lanes, Tag, VACANT, WIDTH};
use super::overflow::{Counters, Passed};

/// Entries per group in a full map. With more, churn displaces enough entries to slow lookups.
const LOAD: usize = 9;

/// 2^64 divided by the golden ratio: spreads hashes that differ only in their low bits.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// An entry prefers the run of this many slots that holds its home, which a lookup prefetches.
const RUN: usize = 4;

/// Where a hash leads in one index.
#[derive(Clone, Copy)]
pub(super) struct Home {
    pub(super) slot: usize,
    tag: Tag,
}

impl Home {
    #[inline(always)]
    fn group(self) -> usize {
        self.slot / WIDTH
    }
}

pub(super) struct Index {
    tags: NonNull<Group>,
    passed: NonNull<Passed>,
    counters: NonNull<Counters>,
    groups: usize,
    mixer: u64,
}

// SAFETY: an index is plain numbers that it owns or never writes (2).
unsafe impl Send for Index {}
// SAFETY: as above, and it writes only through `&mut self`.
unsafe impl Sync for Index {}

impl Index {
    /// Finds nothing, and must not be asked to `occupy`.
    pub(super) const EMPTY: Self = Self {
        tags: NonNull::from_ref(&Group([VACANT; WIDTH])),
        passed: NonNull::from_ref(&Passed::NONE),
        counters: NonNull::from_ref(&Counters::NONE),
        groups: 1,
        mixer: 0,
    };

    pub(super) fn groups_for(capacity: usize) -> usize {
        capacity.div_ceil(LOAD)
    }

    pub(super) fn layout(groups: usize) -> Option<Layout> {
        let each = size_of::<Group>() + size_of::<Counters>() + size_of::<Passed>();
        Layout::from_size_align(groups.checked_mul(each)?, align_of::<Group>()).ok()
    }

    /// # Safety
    ///
    /// `groups` is not 0, and `start` is memory of its `layout` that the index may keep.
    pub(super) unsafe fn new(start: NonNull<u8>, groups: usize) -> Self {
        // Differs by size, or one map's order of iteration would crowd the front of a smaller one.
        let mixer = GOLDEN.wrapping_add(2 * groups as u64);
        // SAFETY: the arrays fill the layout, in order of falling alignment. `reset` gives (1).
        unsafe {
            let tags = start.cast::<Group>();
            let counters = tags.add(groups).cast::<Counters>();
            let passed = counters.add(groups).cast::<Passed>();
            let mut index = Self { tags, passed, counters, groups, mixer };
            index.reset();
            index
        }
    }

    /// Vacates every slot.
    ///
    /// # Safety
    ///
    /// This is not `EMPTY`.
    pub(super) unsafe fn reset(&mut self) {
        // SAFETY: the arrays are ours to write (2), and in each, zeroes stand for nothing stored.
        unsafe {
            self.tags.write_bytes(0, self.groups);
            self.counters.write_bytes(0, self.groups);
            self.passed.write_bytes(0, self.groups);
        }
    }

    #[inline(always)]
    pub(super) fn tags(&self) -> &[Group] {
        // SAFETY: (1).
        unsafe { slice::from_raw_parts(self.tags.as_ptr(), self.groups) }
    }

    #[inline(always)]
    fn passed(&self) -> &[Passed] {
        // SAFETY: (1).
        unsafe { slice::from_raw_parts(self.passed.as_ptr(), self.groups) }
    }

    /// # Safety
    ///
    /// This is not `EMPTY`.
    #[inline(always)]
    unsafe fn overflow_mut(&mut self) -> (&mut [Counters], &mut [Passed]) {
        // SAFETY: (1) and (2).
        unsafe {
            let counters = slice::from_raw_parts_mut(self.counters.as_ptr(), self.groups);
            (counters, slice::from_raw_parts_mut(self.passed.as_ptr(), self.groups))
        }
    }

    #[inline(always)]
    pub(super) fn home(&self, hash: u64) -> Home {
        let slots = (self.groups * WIDTH) as u128;
        let slot = (u128::from(hash.wrapping_mul(self.mixer)) * slots) >> u64::BITS;
        Home { slot: slot as usize, tag: hash as Tag | 1 << (Tag::BITS - 1) }
    }

    /// The first occupied slot on the hash's path that `is_it` accepts. `expect` is told where that
    /// probably is, ahead of the tags' arrival if the processor predicts a hit.
    #[inline(always)]
    pub(super) fn find(
        &self,
        hash: u64,
        expect: impl FnOnce(usize),
        mut is_it: impl FnMut(usize) -> bool,
    ) -> Option<usize> {
        let home = self.home(hash);
        let first = home.slot & !(WIDTH - 1);
        // SAFETY: a home is below the number of slots, so its group is there (1).
        let group = unsafe { self.tags.cast::<Tag>().add(first).cast::<Group>().as_ref() };
        let mut lanes = group.matching(home.tag);
        if let Some(lane) = lanes.next() {
            expect(home.slot);
            if is_it(first + lane) {
                return Some(first + lane);
            }
        // SAFETY: as above.
        } else if !unsafe { self.passed.add(home.group()).read() }.may_include(home.tag) {
            return None;
        }
        self.find_rest(home, lanes, is_it)
    }

    /// Out of line, so that `find` is small enough to go in its callers.
    #[cold]
    #[inline(never)]
    fn find_rest(
        &self,
        home: Home,
        mut lanes: Lanes,
        mut is_it: impl FnMut(usize) -> bool,
    ) -> Option<usize> {
        let mut group = home.group();
        loop {
            if let Some(lane) = lanes.find(|lane| is_it(group * WIDTH + lane)) {
                return Some(group * WIDTH + lane);
            }
            (group, lanes) = self.probe_after(group, home)?;
        }
    }

    /// The next group on the path and its matches. No path goes round twice.
    #[inline]
    fn probe_after(&self, group: usize, home: Home) -> Option<(usize, Lanes)> {
        let next = self.after(group);
        if !self.passed().get(group)?.may_include(home.tag) || next == home.group() {
            return None;
        }
        Some((next, self.tags().get(next)?.matching(home.tag)))
    }

    #[inline(always)]
    fn after(&self, group: usize) -> usize {
        if group + 1 == self.groups { 0 } else { group + 1 }
    }

    /// Takes a vacant slot for an entry with this hash.
    ///
    /// # Safety
    ///
    /// This is not `EMPTY`, and some slot is vacant.
    #[inline(always)]
    pub(super) unsafe fn occupy(&mut self, hash: u64) -> usize {
        let home = self.home(hash);
        // SAFETY: a home's group is there (1), and the rest is the caller's promise.
        unsafe {
            let vacant = self.tags().get_unchecked(home.group()).matching(VACANT);
            let slot = match vacant.first_from(home.slot % WIDTH / RUN * RUN) {
                Some(lane) => home.group() * WIDTH + lane,
                None => self.pass_full_groups(home),
            };
            self.set_tag(slot, home.tag);
            slot
        }
    }

    /// # Safety
    ///
    /// As for `occupy`.
    #[cold]
    unsafe fn pass_full_groups(&mut self, home: Home) -> usize {
        let mut group = home.group();
        loop {
            // SAFETY: the caller's promise.
            let (counters, passed) = unsafe { self.overflow_mut() };
            counters[group].add(home.tag, &mut passed[group]);
            group = self.after(group);
            if let Some(lane) = self.tags()[group].matching(VACANT).next() {
                return group * WIDTH + lane;
            }
        }
    }

    /// Takes the entry in `slot`, which has this hash, off the counts of the groups that it passed.
    ///
    /// # Safety
    ///
    /// `slot` is occupied.
    #[inline(always)]
    pub(super) unsafe fn uncount(&mut self, slot: usize, hash: u64) {
        let home = self.home(hash);
        if slot / WIDTH != home.group() {
            // SAFETY: the caller's promise.
            unsafe { self.uncount_displaced(slot, home) }
        }
    }

    /// # Safety
    ///
    /// `slot` is occupied.
    #[cold]
    unsafe fn uncount_displaced(&mut self, slot: usize, home: Home) {
        let mut group = home.group();
        while group != slot / WIDTH {
            // SAFETY: `EMPTY` has no occupied slot.
            let (counters, passed) = unsafe { self.overflow_mut() };
            counters[group].remove(home.tag, &mut passed[group]);
            group = self.after(group);
        }
    }

    /// # Safety
    ///
    /// This is not `EMPTY`, and `slot` is one of its slots.
    #[inline(always)]
    pub(super) unsafe fn set_tag(&mut self, slot: usize, tag: Tag) {
        // SAFETY: groups are arrays of tags with no padding, and are ours to write (2).
        unsafe { self.tags.cast::<Tag>().add(slot).write(tag) }
    }

    /// # Safety
    ///
    /// This is not `EMPTY`, and `source` has as many groups.
    pub(super) unsafe fn copy_overflow(&mut self, source: &Self) {
        // SAFETY: the arrays are equally long (1), and apart (2).
        unsafe {
            self.counters.copy_from_nonoverlapping(source.counters, self.groups);
            self.passed.copy_from_nonoverlapping(source.passed, self.groups);
        }
    }
}

/// A position in a walk over the occupied slots.
#[derive(Clone, Default)]
pub(super) struct Cursor {
    next_group: usize,
    lanes: Lanes,
    pub(super) left: usize,
}

impl Cursor {
    #[inline]
    pub(super) fn new(len: usize) -> Self {
        Self { left: len, ..Self::default() }
    }

    /// The next occupied slot, provided that none ahead was vacated since the last call.
    #[inline]
    pub(super) fn next(&mut self, tags: &[Group]) -> Option<usize> {
        self.left = self.left.checked_sub(1)?;
        loop {
            if let Some(lane) = self.lanes.next() {
                return Some((self.next_group - 1) * WIDTH + lane);
            }
            self.lanes = tags[self.next_group].occupied();
            self.next_group += 1;
        }
    }
}

#[cfg(test)]
#[path = "index_tests.rs"]
mod tests;
