//! The slabs of one size class.
//!
//! Invariants:
//! 1. A slab is one run, and holds blocks of one class. Its entries in the
//!    [`SlabMap`] are reached only under that class's lock.
//! 2. A slab is on the `open` list exactly while some of its blocks are free. One whose blocks
//!    are all free goes back to the runs.
//! 3. `map` is set from the first slab on.
//! 4. The depot is a run too, and its blocks are from these slabs.

mod hollowing;

use core::ptr::NonNull;

use super::class::{Class, Shape};
use super::depot::Depot;
use super::reservation::SlabMap;
use super::runs::Runs;
use super::{NONE, Slot, UNIT};
use crate::lock::Lock;

/// A depot holds this many batches. That evens out two threads that run at the same mean pace.
const DEPOT_BATCHES: usize = 4;

/// A number that tells one thread's cache from another's.
pub(super) type Visitor = usize;

pub(super) struct Slabs {
    open: u32,
    /// The length of all its slabs together.
    units: usize,
    map: Option<SlabMap>,
    depot: Option<Depot>,
    last_taker: Visitor,
    next_to_hollow: u32,
}

impl Slabs {
    pub(super) const EMPTY: Self =
        Self { open: NONE, units: 0, map: None, depot: None, last_taker: 0, next_to_hollow: NONE };

    /// Fills `slots` from its end, and says how many stay empty. It opens a new slab only for
    /// the first block, so all stay empty only if there is no memory.
    ///
    /// # Safety
    ///
    /// `shape` and `runs` are the same in every call on these slabs.
    #[inline]
    pub(super) unsafe fn take(
        &mut self,
        slots: &mut [Slot],
        shape: Shape,
        runs: &Lock<Runs>,
        taker: Visitor,
    ) -> usize {
        self.last_taker = taker;
        if let Some(depot) = self.depot.as_mut().filter(|depot| !depot.blocks().is_empty()) {
            return depot.take(slots);
        }
        if self.open == NONE {
            self.open_new(shape, slots.len(), runs);
        }
        let mut empty = slots.len();
        let Some(map) = self.map else { return empty };
        while empty != 0 && self.open != NONE {
            let first = self.open;
            // SAFETY: an open slab is ours (1), and each of its blocks lies within it.
            unsafe {
                let (slab, start) = (map.slab(first).as_mut(), map.start_of(first));
                let left = empty.saturating_sub(slab.free_count());
                slab.take(&mut slots[left..empty], |block| Some(start.add(block * shape.size())));
                empty = left;
                let (is_full, was_hollow) = (slab.free_count() == 0, slab.hollow_pages != 0);
                if is_full {
                    self.unlink(map, first);
                }
                if was_hollow {
                    hollowing::note_refilling(map, first, runs);
                }
            }
        }
        empty
    }

    /// Puts each block back in its slab. A slab that this empties is passed to `free`, by its start
    /// and length, and can then serve any size.
    ///
    /// # Safety
    ///
    /// As for [`take`](Self::take), from which the blocks came. They are not used again.
    #[inline]
    pub(super) unsafe fn give(
        &mut self,
        blocks: &[Slot],
        shape: Shape,
        mut free: impl FnMut(NonNull<u8>, usize),
    ) {
        let Some(map) = self.map else { return };
        for block in blocks {
            // SAFETY: the block lies in a slab of this class (1), whose list is as invariant 2 says.
            unsafe {
                let (first, offset) = map.locate(block.unwrap_unchecked());
                let slab = map.slab(first).as_mut();
                slab.give(shape.block_at(offset));
                let (was_full, is_all_free) = (slab.free_count() == 1, slab.is_all_free());
                if was_full {
                    self.link(map, first);
                }
                if is_all_free {
                    self.release(map, first, &mut free);
                }
            }
        }
    }

    /// Keeps a full batch in the depot, if another thread is likely to ask for it next. False, and
    /// nothing changes, if not.
    ///
    /// # Safety
    ///
    /// As for [`give`](Self::give), if this is true.
    #[inline]
    pub(super) unsafe fn pass_on(
        &mut self,
        blocks: &[Slot],
        shape: Shape,
        runs: &Lock<Runs>,
        giver: Visitor,
    ) -> bool {
        if giver == self.last_taker || blocks.len() < shape.batch() {
            return false;
        } else if self.depot.is_none() {
            self.depot = runs.with(Depot::open);
        }
        self.depot.as_mut().is_some_and(|depot| depot.put(blocks, DEPOT_BATCHES * shape.batch()))
    }

    pub(super) fn has_depot(&self) -> bool {
        self.depot.is_some()
    }

    /// Puts the depot's blocks back in their slabs, and its unit in the runs.
    ///
    /// # Safety
    ///
    /// As for [`take`](Self::take).
    pub(super) unsafe fn close_depot(&mut self, shape: Shape, runs: &mut Runs) {
        let Some(depot) = self.depot.take() else { return };
        // SAFETY: the caller's promise and invariant 4.
        unsafe {
            self.give(depot.blocks(), shape, |slab, len| _ = runs.free(slab, len));
            depot.close(runs);
        }
    }

    #[inline(never)]
    fn open_new(&mut self, shape: Shape, wanted: usize, runs: &Lock<Runs>) {
        let units = shape.next_units(self.units, wanted);
        let Some((map, first)) = runs.with(|runs| runs.allocate_slab(units)) else { return };
        (self.map, self.units) = (Some(map), self.units + units);
        // SAFETY: the run is new, so its entries are ours (1), and it is on no list.
        unsafe {
            map.mark(first, units, Class::of(shape.size(), 1));
            map.slab(first).as_mut().start(units, shape.blocks_in(units));
            self.link(map, first);
        }
    }

    /// # Safety
    ///
    /// The slab is on the open list, and none of its blocks is in use.
    #[inline(never)]
    unsafe fn release(&mut self, map: SlabMap, first: u32, free: impl FnOnce(NonNull<u8>, usize)) {
        // SAFETY: the caller's promise; the slab is one of these runs (1).
        unsafe {
            let units = map.slab(first).as_ref().units();
            self.units -= units;
            self.unlink(map, first);
            map.mark(first, units, None);
            free(map.start_of(first), units * UNIT);
        }
    }

    /// # Safety
    ///
    /// The slab is ours and is not on the open list.
    #[inline]
    unsafe fn link(&mut self, map: SlabMap, first: u32) {
        let next = core::mem::replace(&mut self.open, first);
        // SAFETY: both slabs are ours (1).
        unsafe {
            let slab = map.slab(first).as_mut();
            (slab.previous, slab.next) = (NONE, next);
            if next != NONE {
                map.slab(next).as_mut().previous = first;
            }
        }
    }

    /// # Safety
    ///
    /// The slab is on the open list.
    #[inline]
    unsafe fn unlink(&mut self, map: SlabMap, first: u32) {
        // SAFETY: it and its neighbours are ours (1).
        unsafe {
            let (previous, next) =
                (map.slab(first).as_ref().previous, map.slab(first).as_ref().next);
            if self.next_to_hollow == first {
                self.next_to_hollow = next;
            }
            match previous {
                NONE => self.open = next,
                _ => map.slab(previous).as_mut().next = next,
            }
            if next != NONE {
                map.slab(next).as_mut().previous = previous;
            }
        }
    }
}
