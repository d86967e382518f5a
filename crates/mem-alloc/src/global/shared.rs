//! What all threads share: each class's slabs, and the runs under them.
//!
//! Invariants:
//! 1. `classes[i]` is only ever used with class `i` and with `runs`.
//! 2. A class's lock may be held while the runs' is taken, never the other way round.
//! 3. A large block that the runs do not hold has a mapping of its own.

use core::alloc::Layout;
use core::ops::Range;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::class::Class;
use super::remaps::{REMAP_FROM, Remaps};
use super::runs::{HugePages, Runs, Slice, Sweep};
use super::slabs::{Slabs, Visitor};
use super::{Slot, mapping, zeroing};
use crate::lock::Lock;
use crate::pages::huge::{Cost, Writes};
use crate::pages::step::{Moment, Step};
use crate::{Stats, debug_checks, os, pages};

/// A step of upkeep closes the depots of this many classes, so a third of a second's frames close all.
const DEPOTS_A_STEP: usize = 4;

/// Two cache lines, since x86-64 fetches them in pairs.
#[repr(align(128))]
struct Padded<T>(T);

pub(super) struct Shared {
    classes: [Padded<Lock<Slabs>>; Class::WITH_SLABS],
    runs: Lock<Runs>,
    huge_cost: Cost,
    remaps: Remaps,
    /// How many classes have had their turn to close their depots.
    depot_turns: AtomicUsize,
    /// The blocks from `malloc` that have mappings of their own. No lock is taken under this one.
    #[cfg(has_malloc)]
    pub(super) mapped: Lock<super::mapped::Lengths>,
}

impl Shared {
    #[cfg(not(loom))]
    pub(super) const fn new(most_bytes: usize) -> Self {
        Self {
            classes: [const { Padded(Lock::new(Slabs::EMPTY)) }; Class::WITH_SLABS],
            runs: Lock::new(Runs::new(most_bytes)),
            huge_cost: Cost::new(),
            remaps: Remaps::new(),
            depot_turns: AtomicUsize::new(0),
            #[cfg(has_malloc)]
            mapped: Lock::new(super::mapped::Lengths::new()),
        }
    }

    #[cfg(loom)]
    pub(super) fn new(most_bytes: usize) -> Self {
        let classes = core::array::from_fn(|_| Padded(Lock::new(Slabs::EMPTY)));
        let runs = Lock::new(Runs::new(most_bytes));
        let (huge_cost, remaps) = (Cost::new(), Remaps::new());
        Self { classes, runs, huge_cost, remaps, depot_turns: AtomicUsize::new(0) }
    }

    fn slabs(&self, class: Class) -> &Lock<Slabs> {
        &self.classes[class.index()].0
    }

    pub(super) fn base(&self) -> Option<NonNull<u8>> {
        self.runs.with(|runs| runs.base())
    }

    /// The addresses of all blocks that have no mapping of their own.
    pub(super) fn addresses(&self) -> Range<usize> {
        self.runs.with(|runs| runs.addresses())
    }

    /// The heap's first byte, and the labels of the units that can be handed out so far.
    #[cfg(has_malloc)]
    pub(super) fn labels(&self) -> Option<(NonNull<u8>, NonNull<[super::label::Label]>)> {
        self.runs.with(|runs| runs.reservation().map(|it| (it.base(), it.labels())))
    }

    /// Fills `slots` from its end, and says how many stay empty: all, if there is no memory.
    #[inline]
    pub(super) fn take(&self, class: Class, slots: &mut [Slot], taker: Visitor) -> usize {
        // SAFETY: invariant 1.
        let take =
            |slabs: &mut Slabs| unsafe { slabs.take(slots, class.shape(), &self.runs, taker) };
        self.slabs(class).with(take)
    }

    /// `None` if there is no memory.
    pub(super) fn take_one(&self, class: Class) -> Slot {
        let mut one = [None];
        self.take(class, &mut one, 0);
        one[0]
    }

    /// # Safety
    ///
    /// Each slot holds a block of `class` from [`take`](Self::take), or for a run class a large block that
    /// the runs hold. It is not used again.
    pub(super) unsafe fn give(&self, class: Class, blocks: &[Slot]) {
        // SAFETY: the caller's promise and invariant 1.
        unsafe {
            if !class.has_slabs() {
                return self.runs.with(|runs| free_runs(runs, class, blocks));
            }
            let free = |slab, len| _ = self.runs.with(|runs| runs.free(slab, len));
            self.slabs(class).with(|slabs| slabs.give(blocks, class.shape(), free));
        }
    }

    /// As [`give`](Self::give), for blocks that a cache has no room for. They may wait in the depot.
    ///
    /// # Safety
    ///
    /// As for [`give`](Self::give).
    pub(super) unsafe fn spill(&self, class: Class, blocks: &[Slot], giver: Visitor) {
        if !class.has_slabs() {
            // SAFETY: the caller's promise.
            return unsafe { self.give(class, blocks) };
        }
        // SAFETY: the caller's promise and invariant 1.
        self.slabs(class).with(|slabs| unsafe {
            if !slabs.pass_on(blocks, class.shape(), &self.runs, giver) {
                let free = |slab, len| _ = self.runs.with(|runs| runs.free(slab, len));
                slabs.give(blocks, class.shape(), free);
            }
        });
    }

    /// Gives the next few classes their turn. It passes over one whose locks another thread has.
    pub(super) fn close_some_depots(&self) {
        let first = self.depot_turns.fetch_add(DEPOTS_A_STEP, Relaxed) % Class::WITH_SLABS;
        for class in Class::all_with_slabs().skip(first).take(DEPOTS_A_STEP) {
            self.slabs(class).try_with(|slabs| {
                if slabs.has_depot() {
                    // SAFETY: invariant 1.
                    self.runs.try_with(|runs| unsafe { slabs.close_depot(class.shape(), runs) });
                }
            });
        }
    }

    /// Gives back the free pages of the slabs that are in use, and says how many bytes that was.
    fn hollow_slabs(&self) -> usize {
        let mut given = 0;
        for class in Class::all_with_slabs() {
            self.slabs(class).with(Slabs::begin_hollowing);
            // SAFETY: invariant 1.
            let turn = |it: &mut Slabs| unsafe { it.hollow_next(class.shape(), &self.runs) };
            while let Some(bytes) = self.slabs(class).with(turn) {
                given += bytes;
                self.slabs(class).let_others_in();
                self.runs.let_others_in();
            }
        }
        given
    }

    fn close_all_depots(&self) {
        for class in Class::all_with_slabs() {
            self.slabs(class).with(|slabs| {
                if slabs.has_depot() {
                    // SAFETY: invariant 1.
                    self.runs.with(|runs| unsafe { slabs.close_depot(class.shape(), runs) });
                }
            });
        }
    }

    /// As [`give`](Self::give), but false, and nothing changes, if another thread has a lock.
    ///
    /// # Safety
    ///
    /// As for [`give`](Self::give), if this is true.
    pub(super) unsafe fn try_give(&self, class: Class, blocks: &[Slot]) -> bool {
        if !class.has_slabs() {
            // SAFETY: the caller's promise.
            return self.runs.try_with(|runs| unsafe { free_runs(runs, class, blocks) }).is_some();
        }
        // SAFETY: the caller's promise and invariant 1.
        let give = |slabs: &mut Slabs, runs: &mut Runs| unsafe {
            slabs.give(blocks, class.shape(), |slab, len| _ = runs.free(slab, len));
        };
        let given =
            self.slabs(class).try_with(|slabs| self.runs.try_with(|runs| give(slabs, runs)));
        given.flatten().is_some()
    }

    #[inline]
    pub(super) fn allocate_large(&self, layout: Layout, writes: Writes) -> Option<NonNull<u8>> {
        // Only a block that starts a page can be remapped, and a page may be several units.
        let layout = match layout.size() {
            ..REMAP_FROM => layout,
            _ => layout.align_to(os::page_size()).ok()?,
        };
        let block = (self.runs.with(|runs| runs.allocate_if_spare(layout, writes)))
            .or_else(|| self.allocate_when_crowded(layout))?;
        Some(debug_checks::hand_out(block, layout.size()))
    }

    /// A large block whose pointer has the provenance of the whole heap.
    pub(super) fn allocate_in_reservation(&self, layout: Layout) -> Option<NonNull<u8>> {
        let block = self.runs.with(|runs| runs.allocate(layout, Writes::FromStart))?;
        Some(debug_checks::hand_out(block, layout.size()))
    }

    #[cold]
    fn allocate_when_crowded(&self, layout: Layout) -> Option<NonNull<u8>> {
        mapping::map(layout).or_else(|| self.allocate_in_reservation(layout))
    }

    /// A large block, of zeroes or of any bytes.
    #[inline]
    pub(super) fn allocate_as_asked(&self, layout: Layout, is_zeroed: bool) -> Slot {
        match is_zeroed {
            true => self.allocate_large_zeroed(layout),
            false => self.allocate_large(layout, Writes::FromStart),
        }
    }

    pub(super) fn allocate_large_zeroed(&self, layout: Layout) -> Option<NonNull<u8>> {
        let (block, size) = (self.allocate_large(layout, Writes::Anywhere)?, layout.size());
        // SAFETY: the block is new. On an error it is from the runs, and has lost those pages.
        unsafe {
            let Err(lost) = zeroing::zero(&self.runs, block, size) else { return Some(block) };
            self.runs.with(|runs| runs.free_emptied(block, size, lost));
        }
        None
    }

    /// # Safety
    ///
    /// `block` is a live large block from here, has this layout, and is not used again.
    #[inline]
    pub(super) unsafe fn free_large(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise and invariant 3.
        unsafe {
            if debug_checks::ENABLED && self.runs.with(|runs| runs.holds(block)) {
                debug_checks::retire(block, layout.size());
            }
            if !self.runs.with(|runs| runs.free(block, layout.size())) {
                self.remaps.note_freed();
                mapping::unmap(block, layout);
            }
        }
    }

    /// Resizes without a copy, in place or by remapping.
    ///
    /// # Safety
    ///
    /// `block` is a live large block from here, of the layout `old`. On success the result
    /// replaces it, with `new` bytes, which is a valid size for a large block.
    pub(super) unsafe fn resize_large(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: usize,
    ) -> Option<NonNull<u8>> {
        // SAFETY: the caller's promise and invariant 3. The hooks run before another thread can
        // take what the block has lost.
        unsafe {
            let in_place = self.runs.with(|runs| {
                runs.holds(block).then(|| {
                    let block = runs.resize_in_place(block, old.size(), new)?;
                    Some(debug_checks::resize(block, old.size(), new))
                })
            });
            match in_place {
                Some(Some(block)) => Some(block),
                // The sanitizers do not follow pages that move.
                _ if debug_checks::ENABLED || cfg!(tsan) => None,
                None if new < REMAP_FROM
                    && self.remaps.should_move_back(old.size(), pages::now()) =>
                {
                    None
                }
                None => mapping::remap(block, old, new),
                Some(None) if old.size() < REMAP_FROM => None,
                Some(None) if self.remaps.should_copy(old.size(), pages::now()) => None,
                Some(None) => {
                    let start = self.base()?.with_addr(block.addr());
                    self.runs.with(|runs| runs.rejoin(block, old.size()));
                    let (moved, emptied) = mapping::adopt(start, old, new)?;
                    self.runs.with(|runs| runs.free_emptied(block, old.size(), 0..emptied));
                    Some(moved)
                }
            }
        }
    }

    /// The lock is free between two system calls, so no other thread waits for more than one.
    pub(super) fn trim(&self, max_bytes: usize) -> usize {
        self.close_all_depots();
        let (mut sweep, mut given) = (Sweep::default(), 0);
        while let Some(bytes) = self.runs.with(|runs| runs.trim_once(&mut sweep, max_bytes - given))
        {
            given += bytes;
            self.runs.let_others_in();
        }
        // Its walk is no work for a trim with a budget, which may come in each frame.
        given + if max_bytes == usize::MAX { self.hollow_slabs() } else { 0 }
    }

    /// Gives back pages that have long been idle, and says how many rounds of that have ended. It
    /// stops, with `None`, if another thread has the lock.
    pub(super) fn give_back(&self, step: &mut Step) -> Option<u32> {
        loop {
            if let (None, rounds) = self.runs.try_with(|runs| (runs.turn(step), runs.rounds()))? {
                return Some(rounds);
            }
        }
    }

    /// Makes one chunk that has filled with small pages a huge one, with no lock held meanwhile. That
    /// is a long copy, so unless the step has time for it, it is left to the kernel.
    pub(super) fn merge_one(&self, step: &Step) {
        if let Some(start) = self.runs.try_with(Runs::take_full_chunk).flatten()
            && self.huge_cost.fits_in(step)
        {
            // SAFETY: a chunk is whole pages of the reservation, which lasts as long as we do.
            let chunk = unsafe { os::PageRange::new(start, os::HUGE_PAGE) };
            self.huge_cost.measure(|| os::merge_into_huge_pages(chunk));
        }
    }

    pub(super) fn expect_load(&self, bytes: usize, now: Moment) {
        self.runs.with(|runs| runs.expect_load(bytes, now));
    }

    /// Brings in the pages that a growing heap will soon want. It stops if another thread wants the lock.
    pub(super) fn supply(&self, step: &mut Step) -> Option<()> {
        self.huge_cost.relax();
        let had_time = self.huge_cost.fits_in(step);
        let mut plan = self.runs.try_with(|runs| runs.plan(step.now))??;
        loop {
            step.turn()?;
            let huge = match self.huge_cost.fits_in(step) {
                true => HugePages::Now,
                false if had_time => HugePages::NextStep,
                false => HugePages::Never,
            };
            if let Slice::Huge(start) =
                self.runs.try_with(|runs| runs.supply(&mut plan, huge))??
            {
                // SAFETY: a chunk is whole pages of the reservation, which lasts as long as we do.
                let chunk = unsafe { os::PageRange::new(start, os::HUGE_PAGE) };
                self.huge_cost.measure(|| _ = os::populate(chunk));
            }
        }
    }

    /// Runs `work` while the runs' lock is held, and again while the class's is.
    #[cfg(all(test, any(unix, windows)))]
    pub(super) fn while_locked(&self, class: Class, work: &mut impl FnMut()) {
        self.runs.with(|_| work());
        self.slabs(class).with(|_| work());
    }

    pub(super) fn stats(&self) -> Stats {
        self.runs.with(|runs| runs.stats())
    }
}

/// # Safety
///
/// As for [`Shared::give`], with a run class.
unsafe fn free_runs(runs: &mut Runs, class: Class, blocks: &[Slot]) {
    for &block in blocks.iter().flatten() {
        // SAFETY: the caller's promise, and the class has the length of each block's run.
        unsafe { runs.free(block, class.shape().size()) };
    }
}

#[cfg(not(loom))]
impl crate::process::Freeze for Shared {
    fn freeze(&self) {
        Class::all_with_slabs().for_each(|class| self.slabs(class).acquire());
        self.runs.acquire();
        #[cfg(has_malloc)]
        self.mapped.acquire();
    }

    unsafe fn thaw(&self) {
        // SAFETY: the caller's promise.
        unsafe {
            #[cfg(has_malloc)]
            self.mapped.release();
            self.runs.release();
            Class::all_with_slabs().for_each(|class| self.slabs(class).release());
        }
    }
}

/// Each test has a heap of its own, which is never dropped: a sanitizer may have marked its runs.
#[cfg(all(test, any(unix, windows)))]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    fn layout(size: usize, align: usize) -> Layout {
        Layout::from_size_align(size, align).unwrap()
    }

    #[test]
    fn a_block_freed_in_a_full_slab_is_the_next_to_be_taken() {
        static SHARED: Shared = Shared::new(32 * MIB);
        let class = Class::of(64, 1).unwrap();
        let blocks = class.shape().blocks_in(class.shape().most_units());
        let (mut slab, mut next) = (std::vec![None; blocks], [None]);
        assert_eq!(SHARED.take(class, &mut slab, 0), 0);
        // SAFETY: the block was just taken.
        unsafe { SHARED.give(class, &slab[3..4]) };
        assert_eq!((SHARED.take(class, &mut next, 0), next[0]), (0, slab[3]));
    }

    #[test]
    fn only_a_batch_for_another_thread_waits_in_the_depot_and_only_until_upkeep_or_a_trim() {
        static SHARED: Shared = Shared::new(32 * MIB);
        let by_upkeep =
            || (0..Class::WITH_SLABS / DEPOTS_A_STEP).for_each(|_| SHARED.close_some_depots());
        let closers: [&dyn Fn(); 2] = [&by_upkeep, &|| _ = SHARED.trim(0)];
        for (size, close) in [(16, 0), (700, 1), (32 << 10, 0)] {
            let class = Class::of(size, 1).unwrap();
            let take = |taker| {
                let mut batch = std::vec![None; class.shape().batch()];
                batch.chunks_mut(1).for_each(|one| assert_eq!(SHARED.take(class, one, taker), 0));
                batch
            };
            // SAFETY: each batch was just taken.
            let spill = |batch: &[Slot], giver| unsafe { SHARED.spill(class, batch, giver) };

            spill(&take(1), 1);
            assert_eq!(SHARED.stats().used, 0);

            let batches = [1; 9].map(take);
            batches.iter().for_each(|batch| spill(batch, 2));
            let again = take(1);
            assert!(again.iter().eq(batches[3].iter().rev()));
            spill(&again, 1);
            assert_ne!(SHARED.stats().used, 0);
            closers[close]();
            assert_eq!(SHARED.stats().used, 0);
        }
    }

    #[test]
    fn a_block_that_the_reservation_cannot_spare_is_mapped_at_any_alignment() {
        static SHARED: Shared = Shared::new(2 * MIB);
        for align in [1, os::page_size(), 2 * os::page_size(), MIB, 4 * MIB, 16 * MIB] {
            let layout = layout(MIB + 1, align);
            let block = SHARED.allocate_large(layout, Writes::FromStart).unwrap();
            assert_eq!((block.addr().get() % align, SHARED.stats().used), (0, 0));
            // SAFETY: the block is live, and has this layout.
            unsafe {
                [0, MIB].into_iter().for_each(|offset| block.add(offset).write_volatile(1));
                SHARED.free_large(block, layout);
            }
        }
    }

    #[test]
    #[cfg(all(target_os = "linux", not(miri)))]
    fn realloc_remaps_only_a_block_that_is_large_enough_and_aligned_to_a_page_at_most() {
        static SHARED: Shared = Shared::new(12 * REMAP_FROM);
        let (page, checked) = (os::page_size(), debug_checks::ENABLED || cfg!(tsan));
        for (size, align, moves) in [
            (REMAP_FROM, page, !checked),
            (REMAP_FROM, 2 * page, false),
            (REMAP_FROM - page, page, false),
        ] {
            let (old, new) = (layout(size, align), layout(2 * size, align));
            let [block, _fence] =
                [old; 2].map(|old| SHARED.allocate_large(old, Writes::FromStart).unwrap());
            // SAFETY: the block is live with the old layout, and what replaces it with the new.
            let moved = unsafe {
                let moved = SHARED.resize_large(block, old, new.size());
                SHARED.free_large(moved.unwrap_or(block), if moved.is_some() { new } else { old });
                moved
            };
            assert_eq!(moved.is_some(), moves, "{old:?}");
        }
    }
}
