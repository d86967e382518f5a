//! What all threads share: each class's slabs, and the pages under them.
//!
//! Invariants:
//! 1. `classes[i]` is only ever used with class `i` and with `pages`.
//! 2. A class's lock may be held while the pages' is taken, never the other way round.
//! 3. A large block that the pages do not hold has a mapping of its own.

use core::alloc::Layout;
use core::ptr::NonNull;
use std::time::Instant;

use super::class::Class;
use super::clear::clear;
use super::pages::{Pages, Sweep};
use super::slabs::Slabs;
use super::{Slot, mapping};
use crate::lock::Lock;
use crate::{Stats, debug_checks, os};

/// A block this large that cannot grow in place is remapped. A smaller one is copied, in about a
/// millisecond at most, and its pages stay with the heap.
const REMAP_FROM: usize = 16 << 20;

/// Two cache lines, since x86-64 fetches them in pairs.
#[repr(align(128))]
struct Padded<T>(T);

pub(super) struct Shared {
    classes: [Padded<Lock<Slabs>>; Class::COUNT],
    pages: Lock<Pages>,
}

impl Shared {
    #[cfg(not(loom))]
    pub(super) const fn new(most_bytes: usize) -> Self {
        Self {
            classes: [const { Padded(Lock::new(Slabs::EMPTY)) }; Class::COUNT],
            pages: Lock::new(Pages::new(most_bytes)),
        }
    }

    #[cfg(loom)]
    pub(super) fn new(most_bytes: usize) -> Self {
        let classes = core::array::from_fn(|_| Padded(Lock::new(Slabs::EMPTY)));
        Self { classes, pages: Lock::new(Pages::new(most_bytes)) }
    }

    fn slabs(&self, class: Class) -> &Lock<Slabs> {
        &self.classes[class.index()].0
    }

    pub(super) fn base(&self) -> Option<NonNull<u8>> {
        self.pages.with(|pages| pages.base())
    }

    /// Fills `slots` from its end, and says how many stay empty: all, if there is no memory.
    #[inline]
    pub(super) fn take(&self, class: Class, slots: &mut [Slot]) -> usize {
        // SAFETY: invariant 1.
        self.slabs(class).with(|slabs| unsafe { slabs.take(slots, class.shape(), &self.pages) })
    }

    /// # Safety
    ///
    /// Each slot holds a block of `class` from [`take`](Self::take), which is not used again.
    pub(super) unsafe fn give(&self, class: Class, blocks: &[Slot]) {
        // SAFETY: the caller's promise and invariant 1.
        unsafe {
            let free = |slab, len| _ = self.pages.with(|pages| pages.free(slab, len));
            self.slabs(class).with(|slabs| slabs.give(blocks, class.shape(), free));
        }
    }

    /// As [`give`](Self::give), but false, and nothing changes, if another thread has a lock.
    ///
    /// # Safety
    ///
    /// As for [`give`](Self::give), if this is true.
    pub(super) unsafe fn try_give(&self, class: Class, blocks: &[Slot]) -> bool {
        // SAFETY: the caller's promise and invariant 1.
        let give = |slabs: &mut Slabs, pages: &mut Pages| unsafe {
            slabs.give(blocks, class.shape(), |slab, len| _ = pages.free(slab, len));
        };
        let given =
            self.slabs(class).try_with(|slabs| self.pages.try_with(|pages| give(slabs, pages)));
        given.flatten().is_some()
    }

    #[inline]
    pub(super) fn allocate_large(&self, layout: Layout) -> Option<NonNull<u8>> {
        // Only a block that starts a page can be remapped, and a page may be several units.
        let layout = match layout.size() {
            ..REMAP_FROM => layout,
            _ => layout.align_to(os::page_size()).ok()?,
        };
        let block = (self.pages.with(|pages| pages.allocate_if_spare(layout)))
            .or_else(|| self.allocate_when_crowded(layout))?;
        Some(debug_checks::hand_out(block, layout.size()))
    }

    /// A large block whose pointer has the provenance of the whole heap.
    pub(super) fn allocate_in_reservation(&self, layout: Layout) -> Option<NonNull<u8>> {
        let block = self.pages.with(|pages| pages.allocate(layout))?;
        Some(debug_checks::hand_out(block, layout.size()))
    }

    #[cold]
    fn allocate_when_crowded(&self, layout: Layout) -> Option<NonNull<u8>> {
        mapping::map(layout).or_else(|| self.allocate_in_reservation(layout))
    }

    /// Writes only to the pages that have been used before.
    pub(super) fn allocate_large_zeroed(&self, layout: Layout) -> Option<NonNull<u8>> {
        let (block, size) = (self.allocate_large(layout)?, layout.size());
        let next_dirty = |from| match debug_checks::ENABLED {
            true => Some(from..size),
            false => self.pages.with(|pages| pages.first_dirty(block, size, from)),
        };
        let mut done = 0;
        while done < size
            && let Some(dirty) = next_dirty(done)
        {
            // SAFETY: the range lies in the block, which is new.
            unsafe { clear(block.add(dirty.start), dirty.len()) };
            done = dirty.end;
        }
        Some(block)
    }

    /// # Safety
    ///
    /// `block` is a live large block from here, has this layout, and is not used again.
    #[inline]
    pub(super) unsafe fn free_large(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise and invariant 3.
        unsafe {
            if debug_checks::ENABLED && self.pages.with(|pages| pages.holds(block)) {
                debug_checks::retire(block, layout.size());
            }
            if !self.pages.with(|pages| pages.free(block, layout.size())) {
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
            let in_place = self.pages.with(|pages| {
                pages.holds(block).then(|| {
                    let block = pages.resize_in_place(block, old.size(), new)?;
                    Some(debug_checks::resize(block, old.size(), new))
                })
            });
            match in_place {
                Some(Some(block)) => Some(block),
                // The sanitizers do not follow pages that move.
                _ if debug_checks::ENABLED || cfg!(tsan) => None,
                None => mapping::remap(block, old, new),
                Some(None) if old.size() < REMAP_FROM => None,
                Some(None) => {
                    let start = self.base()?.with_addr(block.addr());
                    self.pages.with(|pages| pages.rejoin(block, old.size()));
                    let (moved, emptied) = mapping::adopt(start, old, new)?;
                    self.pages.with(|pages| pages.free_emptied(block, old.size(), emptied));
                    Some(moved)
                }
            }
        }
    }

    /// The lock is free between two system calls, so no other thread waits for more than one.
    pub(super) fn trim(&self, max_bytes: usize) -> usize {
        let (mut sweep, mut given) = (Sweep::default(), 0);
        while let Some(bytes) =
            self.pages.with(|pages| pages.trim_once(&mut sweep, max_bytes - given))
        {
            given += bytes;
        }
        given
    }

    /// Says how many bytes were given back, and how many rounds have ended. `None` if another
    /// thread has the lock.
    pub(super) fn try_trim_idle(&self, max_bytes: usize) -> Option<(usize, u32)> {
        let now = Instant::now();
        self.pages.try_with(|pages| (pages.trim_idle(max_bytes, now), pages.rounds()))
    }

    pub(super) fn stats(&self) -> Stats {
        self.pages.with(|pages| pages.stats())
    }

    /// Takes every lock, so that a `fork` copies no change that is half made.
    #[cfg(all(unix, not(miri), not(loom)))]
    pub(super) fn freeze(&self) {
        Class::all().for_each(|class| self.slabs(class).acquire());
        self.pages.acquire();
    }

    /// # Safety
    ///
    /// This thread has called [`freeze`](Self::freeze), here or in the parent process.
    #[cfg(all(unix, not(miri), not(loom)))]
    pub(super) unsafe fn thaw(&self) {
        // SAFETY: the caller's promise.
        unsafe {
            self.pages.release();
            Class::all().for_each(|class| self.slabs(class).release());
        }
    }
}

/// Each test has a heap of its own, which is never dropped: a sanitizer may have marked its pages.
#[cfg(all(test, any(unix, windows)))]
mod tests {
    use core::time::Duration;

    use super::super::cache::Cache;
    use super::*;

    const MIB: usize = 1 << 20;

    fn layout(size: usize, align: usize) -> Layout {
        Layout::from_size_align(size, align).unwrap()
    }

    /// An open cache that holds blocks of the class.
    fn warm_cache(shared: &Shared) -> (Cache, Class) {
        let (cache, class) = (Cache::new(), Class::of(64, 1).unwrap());
        cache.open(shared, || true);
        // SAFETY: the cache is new, so the bin is empty, and the block is not used again.
        assert!(unsafe { cache.push(class, cache.refill(shared, class).unwrap()) });
        (cache, class)
    }

    #[test]
    fn a_block_freed_in_a_full_slab_is_the_next_to_be_taken() {
        static SHARED: Shared = Shared::new(32 * MIB);
        let class = Class::of(64, 1).unwrap();
        let (mut slab, mut next) = (std::vec![None; class.shape().blocks()], [None]);
        assert_eq!(SHARED.take(class, &mut slab), 0);
        // SAFETY: the block was just taken.
        unsafe { SHARED.give(class, &slab[3..4]) };
        assert_eq!((SHARED.take(class, &mut next), next[0]), (0, slab[3]));
    }

    #[test]
    fn a_cache_that_is_closed_or_abandoned_neither_gives_nor_takes_a_block() {
        static SHARED: Shared = Shared::new(32 * MIB);
        for closes in [true, false] {
            let (cache, class) = warm_cache(&SHARED);
            // SAFETY: the cache has only this heap, and each block is live until it is given up.
            unsafe {
                if closes {
                    cache.close(&SHARED);
                } else {
                    cache.abandon();
                }
                assert_eq!(SHARED.stats().used == 0, closes);
                cache.open(&SHARED, || true);
                assert_eq!(cache.pop(class), None);
                let block = cache.refill(&SHARED, class).unwrap();
                assert_eq!(cache.widen(block).is_some(), closes);
                assert!(!cache.push(class, block));
                cache.spill(&SHARED, class, block);
            }
        }
    }

    #[test]
    fn trims_give_back_idle_pages_and_after_a_round_empty_the_cache() {
        static SHARED: Shared = Shared::new(32 * MIB);
        let ((cache, class), now) = (warm_cache(&SHARED), Instant::now());
        let large = layout(MIB, 64 << 10);
        // SAFETY: the cache has only this heap, and the block has this layout.
        unsafe {
            SHARED.free_large(SHARED.allocate_large(large).unwrap(), large);
            // The first call starts the clock, and the round of the second ages the block.
            for ago in [4, 2].map(Duration::from_secs) {
                SHARED.pages.with(|pages| pages.trim_idle(0, now.checked_sub(ago).unwrap()));
            }
            assert_eq!(cache.trim_idle(&SHARED, MIB / 2), MIB / 2);
            let before = SHARED.stats().committed;
            (0..2 * Class::COUNT).for_each(|_| _ = cache.trim_idle(&SHARED, MIB / 4));
            assert!(SHARED.stats().committed <= before - MIB / 2);
        }
        assert_eq!(cache.pop(class), None);
    }

    #[test]
    fn an_idle_trim_waits_for_no_lock_and_does_its_work_later() {
        static SHARED: Shared = Shared::new(32 * MIB);
        let (cache, class) = warm_cache(&SHARED);
        let used = SHARED.stats().used;
        // SAFETY: the cache has only this heap.
        let trim = || unsafe { (cache.trim_idle(&SHARED, MIB), cache.try_flush(&SHARED)).0 };
        // The locks do not know their holder, so a call that waited here would never return.
        assert_eq!(SHARED.pages.with(|_| trim()) + SHARED.slabs(class).with(|_| trim()), 0);
        assert_eq!(SHARED.stats().used, used);
        trim();
        assert_eq!(SHARED.stats().used, used - class.shape().units() * super::super::UNIT);
    }

    #[test]
    fn a_block_that_the_reservation_cannot_spare_is_mapped_at_any_alignment() {
        static SHARED: Shared = Shared::new(2 * MIB);
        for align in [1, os::page_size(), 2 * os::page_size(), MIB, 4 * MIB, 16 * MIB] {
            let layout = layout(MIB + 1, align);
            let block = SHARED.allocate_large(layout).unwrap();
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
            let [block, _fence] = [old; 2].map(|old| SHARED.allocate_large(old).unwrap());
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
