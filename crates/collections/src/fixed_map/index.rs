//! Which slots are taken, and where a hash leads. Knows nothing of the entries.
//!
//! ```text
//! | tags: a Group each | Counters each | Passed each |
//! ```
//!
//! An entry takes the first vacant slot of the window that starts at its home. If there is none,
//! other entries hop within their own windows to make one. If that fails too, the entry
//! goes in the first later window with room, and is counted in each that it passes. A lookup stops
//! at the first window that no entry has passed.
//!
//! Invariants:
//! 1. The three pointers each lead to `groups` initialised values, and `groups` is at least 1.
//! 2. The index alone uses that memory, unless it is [empty](Index::empty), which is never written.
//! 3. `starts` counts the slots at which a whole window starts.
//! 4. `mixer` is 0 in the empty index, and odd in any other.

use core::ptr::NonNull;
use core::slice;

use mem_alloc::api::Layout;
use mem_alloc::internal::{Address, Zeroes, lasting_zeroes, prefetch};

use super::group::{Group, Pattern, REACH, Tag, VACANT, WIDTH, Window};
use super::hop::vacate_lane;
use super::overflow::{Counters, Passed};
use super::walk::GOLDEN;

/// Entries per group in a full map. With more, churn displaces enough entries to slow lookups.
const LOAD: usize = 9;

/// Where a hash leads in one index.
#[derive(Clone, Copy)]
pub(super) struct Home {
    /// The start of its first window.
    pub(super) slot: usize,
    pattern: Pattern,
}

pub(super) struct Index {
    tags: Address<Group>,
    passed: Address<Passed>,
    counters: Address<Counters>,
    groups: usize,
    starts: usize,
    mixer: u64,
}

impl Index {
    /// Finds nothing, and must not be asked to `occupy`.
    pub(super) fn empty() -> Self {
        const {
            assert!(size_of::<Group>() <= size_of::<Zeroes>() && VACANT == 0);
            assert!(size_of::<Counters>() <= size_of::<Zeroes>());
            assert!(align_of::<Counters>() <= align_of::<Zeroes>());
        }
        // In each of the three arrays, zeroes stand for nothing stored.
        let zeroes = NonNull::from_ref(lasting_zeroes());
        let (tags, passed, counters) =
            (Address(zeroes.cast()), Address(zeroes.cast()), Address(zeroes.cast()));
        Self { tags, passed, counters, groups: 1, starts: WIDTH - REACH + 1, mixer: 0 }
    }

    pub(super) fn groups_for(capacity: usize) -> usize {
        capacity.div_ceil(LOAD)
    }

    pub(super) fn layout(groups: usize) -> Option<Layout> {
        let each = size_of::<Group>() + size_of::<Counters>() + size_of::<Passed>();
        Layout::from_size_align(groups.checked_mul(each)?, align_of::<Counters>()).ok()
    }

    /// # Safety
    ///
    /// `groups` is not 0, and `start` is memory of its `layout` that the index may keep.
    pub(super) unsafe fn new(start: NonNull<u8>, groups: usize) -> Self {
        // Spreads hashes that differ only in their low bits. It differs by size, so that keys which
        // are close in one map are not close in a smaller one.
        let mixer = GOLDEN.wrapping_add(2 * groups as u64);
        let starts = groups * WIDTH - REACH + 1;
        // SAFETY: the arrays fill the layout, and each keeps the next aligned. `reset` gives (1).
        unsafe {
            let tags = Address(start.cast::<Group>());
            let counters = Address(tags.add(groups).cast::<Counters>());
            let passed = Address(counters.add(groups).cast::<Passed>());
            let mut index = Self { tags, passed, counters, groups, starts, mixer };
            index.reset();
            index
        }
    }

    #[inline(always)]
    fn assert_writable(&self) {
        assert!(self.mixer != 0, "the empty index is never written");
    }

    /// Vacates every slot. Panics if this is the empty index.
    pub(super) fn reset(&mut self) {
        self.assert_writable();
        // SAFETY: the arrays are ours to write (2, 4), and in each, zeroes stand for nothing stored.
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

    /// The three arrays, for the slow paths. Panics if this is the empty index.
    #[inline(always)]
    fn arrays_mut(&mut self) -> (&mut [Tag], &mut [Counters], &mut [Passed]) {
        self.assert_writable();
        // SAFETY: they are ours to write (1, 2, 4), and groups are arrays of tags with no padding.
        unsafe {
            (
                slice::from_raw_parts_mut(self.tags.cast().as_ptr(), self.groups * WIDTH),
                slice::from_raw_parts_mut(self.counters.as_ptr(), self.groups),
                slice::from_raw_parts_mut(self.passed.as_ptr(), self.groups),
            )
        }
    }

    #[inline(always)]
    pub(super) fn home(&self, hash: u64) -> Home {
        let scaled = u128::from(hash.wrapping_mul(self.mixer)) * self.starts as u128;
        // The fraction is what the slot does not already tell of the hash.
        Home { slot: (scaled >> u64::BITS) as usize, pattern: Pattern(scaled as u64) }
    }

    /// # Safety
    ///
    /// `start` is below `starts`, as a home's slot and the result of `after` are.
    #[inline(always)]
    unsafe fn window(&self, start: usize) -> &Window {
        // SAFETY: groups are arrays of tags with no padding, and the window is among them (1, 3).
        unsafe { self.tags.cast::<Tag>().add(start).cast().as_ref() }
    }

    /// [`window`](Self::window) for the slow paths.
    #[inline(always)]
    fn checked_window(&self, start: usize) -> &Window {
        assert!(start < self.starts);
        // SAFETY: that was just checked.
        unsafe { self.window(start) }
    }

    /// The first occupied slot on the hash's path that `is_it` accepts. `expect` is told where that
    /// probably is, ahead of the tags' arrival if the processor predicts a hit. That is only a hint,
    /// and may be no slot at all.
    #[inline(always)]
    pub(super) fn find(
        &self,
        hash: u64,
        expect: impl Fn(usize),
        mut is_it: impl FnMut(usize) -> bool,
    ) -> Option<usize> {
        let home = self.home(hash);
        // SAFETY: this is a home's slot.
        if let Some(lane) = unsafe { self.window(home.slot) }.first_match(home.pattern) {
            expect(home.slot);
            if is_it(home.slot + lane) {
                return Some(home.slot + lane);
            }
        // SAFETY: a home is below the number of slots, so its group is there (1).
        } else if !unsafe { self.passed.add(home.slot / WIDTH).read() }.may_include(home.slot) {
            return None;
        }
        self.find_on_path(home, expect, is_it)
    }

    /// Out of line, so that `find` is small enough to go in its callers.
    #[cold]
    #[inline(never)]
    fn find_on_path(
        &self,
        home: Home,
        expect: impl Fn(usize),
        mut is_it: impl FnMut(usize) -> bool,
    ) -> Option<usize> {
        self.expect_near(home.slot, expect);
        self.path(home).find_map(|start| {
            let lanes = self.checked_window(start).matches(home.pattern);
            lanes.map(|lane| start + lane).find(|&slot| is_it(slot))
        })
    }

    /// Starts to load the counters of a window and the entries around it, which a slow path would
    /// otherwise wait for one by one. Four entries of 16 bytes share a line of the cache.
    #[inline(always)]
    fn expect_near(&self, start: usize, expect: impl Fn(usize)) {
        prefetch(self.counters.as_ptr().wrapping_add(start / WIDTH));
        (0..6).for_each(|line| expect((start + 4 * line).wrapping_sub(4)));
    }

    /// The starts of the windows that may hold an entry from `home`. No path goes round twice.
    #[inline]
    fn path(&self, home: Home) -> impl Iterator<Item = usize> {
        let next = |&start: &usize| {
            self.passed().get(start / WIDTH)?.may_include(start).then(|| self.after(start))
        };
        core::iter::successors(Some(home.slot), next).take(self.starts / REACH + 2)
    }

    /// The start of the next window. The last one may overlap the one before.
    #[inline(always)]
    fn after(&self, start: usize) -> usize {
        let last = self.starts - 1;
        if start == last { 0 } else { last.min(start + REACH) }
    }

    /// Takes a vacant slot for an entry with this hash. `expect` is as for [`find`](Self::find).
    /// `hop` is to move an entry from the first slot that it is given to the second, and must not
    /// panic.
    ///
    /// # Safety
    ///
    /// This is not the empty index, and some slot is vacant.
    #[inline(always)]
    pub(super) unsafe fn occupy(
        &mut self,
        hash: u64,
        expect: impl Fn(usize),
        hop: impl FnMut(usize, usize),
    ) -> usize {
        let home = self.home(hash);
        expect(home.slot);
        // SAFETY: this is a home's slot, and the rest is the caller's promise.
        unsafe {
            let (start, lane) = match self.window(home.slot).first_vacant() {
                Some(lane) => (home.slot, lane),
                None => self.make_room(home.slot, expect, hop),
            };
            self.set_tag(start + lane, home.pattern.tag(lane));
            start + lane
        }
    }

    /// The start of a window for an entry whose home window is full, and a vacant lane of it.
    #[cold]
    fn make_room(
        &mut self,
        home: usize,
        expect: impl Fn(usize),
        hop: impl FnMut(usize, usize),
    ) -> (usize, usize) {
        self.expect_near(home, expect);
        match vacate_lane(self.arrays_mut().0, home, hop) {
            Some(lane) => (home, lane),
            None => self.pass_full_windows(home),
        }
    }

    /// The start of the first later window that has a vacant lane, and that lane. There must be one.
    fn pass_full_windows(&mut self, mut start: usize) -> (usize, usize) {
        loop {
            let (_, counters, passed) = self.arrays_mut();
            counters[start / WIDTH].add(start, &mut passed[start / WIDTH]);
            start = self.after(start);
            if let Some(lane) = self.checked_window(start).first_vacant() {
                return (start, lane);
            }
        }
    }

    /// Takes the entry in `slot`, which has this hash, off the counts of the windows that it passed.
    #[inline(always)]
    pub(super) fn uncount(&mut self, slot: usize, hash: u64) {
        let start = self.home(hash).slot;
        if slot.wrapping_sub(start) >= REACH {
            self.uncount_displaced(slot, start);
        }
    }

    #[cold]
    fn uncount_displaced(&mut self, slot: usize, mut start: usize) {
        while slot.wrapping_sub(start) >= REACH {
            let (_, counters, passed) = self.arrays_mut();
            counters[start / WIDTH].remove(start, &mut passed[start / WIDTH]);
            start = self.after(start);
        }
    }

    /// # Safety
    ///
    /// This is not the empty index, and `slot` is one of its slots.
    #[inline(always)]
    pub(super) unsafe fn set_tag(&mut self, slot: usize, tag: Tag) {
        // SAFETY: groups are arrays of tags with no padding, and are ours to write (2).
        unsafe { self.tags.cast::<Tag>().add(slot).write(tag) }
    }

    /// Panics if this is the empty index, or `source` has another number of groups.
    pub(super) fn copy_overflow(&mut self, source: &Self) {
        self.assert_writable();
        assert!(self.groups == source.groups);
        // SAFETY: the arrays are equally long (1), apart and ours to write (2, 4).
        unsafe {
            self.counters.copy_from_nonoverlapping(source.counters.0, self.groups);
            self.passed.copy_from_nonoverlapping(source.passed.0, self.groups);
        }
    }
}

#[cfg(feature = "serde")]
impl Index {
    /// The starts of the windows that an entry from `home` has passed if it lies in `slot`, which
    /// is one of the index's.
    pub(super) fn passed_between(&self, home: usize, slot: usize) -> impl Iterator<Item = usize> {
        core::iter::successors(Some(home), |&start| Some(self.after(start)))
            .take_while(move |&start| slot.wrapping_sub(start) >= REACH)
    }

    /// Takes this very slot for an entry with this hash, or says that it is taken. Panics if there
    /// is no such slot, or this is the empty index.
    pub(super) fn occupy_at(&mut self, slot: usize, hash: u64) -> bool {
        if self.arrays_mut().0[slot] != VACANT {
            return false;
        }
        let Home { slot: mut start, pattern } = self.home(hash);
        while slot.wrapping_sub(start) >= REACH {
            let (_, counters, passed) = self.arrays_mut();
            counters[start / WIDTH].add(start, &mut passed[start / WIDTH]);
            start = self.after(start);
        }
        self.arrays_mut().0[slot] = pattern.tag(slot - start);
        true
    }
}

#[cfg(test)]
#[path = "index_tests.rs"]
mod tests;
