//! What it takes to undo everything between one save and the next.
//!
//! Invariants, on which restoring relies:
//! 1. `slots` has each slot that has changed, once, with its generation word at the save.
//! 2. `values` has a value for each of those that was live, in the same order.
//! 3. The free stack at the save was its present first [`untaken`](Tick::untaken) entries, and then
//!    `taken` in reverse. "Present" means at the next save, if there has been one.
#![forbid(unsafe_code)]

use alloc::collections::TryReserveError;
use alloc::vec::Vec;

use super::marks::Marks;
use crate::pool::slots::Bounds;

/// A list keeps room for this many items however few it has had.
const LEAST_KEPT: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct OldSlot {
    pub(super) index: u32,
    pub(super) word: u32,
}

pub(super) struct Tick<T> {
    /// `None` before the first save.
    pub(super) number: Option<u64>,
    pub(super) bounds: Bounds,
    pub(super) slots: Vec<OldSlot>,
    pub(super) values: Vec<T>,
    pub(super) taken: Vec<u32>,
}

impl<T> Tick<T> {
    pub(super) fn new(bounds: Bounds) -> Self {
        Self { number: None, bounds, slots: Vec::new(), values: Vec::new(), taken: Vec::new() }
    }

    /// How many entries at the bottom of the free stack have stayed there since the save.
    #[inline]
    pub(super) fn untaken(&self) -> usize {
        self.bounds.free_len - self.taken.len()
    }

    pub(super) fn indices(&self) -> impl ExactSizeIterator<Item = usize> {
        self.slots.iter().map(|slot| slot.index as usize)
    }

    pub(super) fn lens(&self) -> [usize; 3] {
        [self.slots.len(), self.values.len(), self.taken.len()]
    }

    /// Becomes what it takes to undo both itself and the `next` tick, which must then be cleared. It
    /// drops no value. The `marks` are those of `next` before, and clear after.
    pub(super) fn absorb(&mut self, next: &mut Self, marks: &mut Marks) {
        // Nothing can fail once it has the room.
        self.slots.reserve(next.slots.len());
        self.values.reserve(next.values.len());
        self.taken.reserve(next.taken.len());

        let stacked_since = next.bounds.free_len - self.untaken();
        self.taken.extend(next.taken.iter().skip(stacked_since));
        if next.slots.is_empty() {
            return;
        }
        marks.clear(next.indices());
        self.indices().for_each(|slot| _ = marks.set_after(slot, || ()));
        let mut live = next.slots.iter().filter(|old| !old.word.is_multiple_of(2));
        let mut is_new =
            |old: &OldSlot| marks.set_after(old.index as usize, || self.slots.push(*old));
        self.values.extend(next.values.extract_if(.., |_| live.next().is_some_and(&mut is_new)));
        next.slots.iter().for_each(|old| _ = is_new(old));
        marks.clear(self.indices());
    }

    /// Forgets the changes. A destructor that panics still leaves it empty.
    pub(super) fn clear(&mut self) {
        self.slots.clear();
        self.taken.clear();
        self.values.clear();
    }

    /// Gives back room that is far beyond the [lengths](Self::lens) that are `expected`.
    pub(super) fn shrink(&mut self, expected: [usize; 3]) {
        fn shrink<T>(list: &mut Vec<T>, expected: usize) {
            let expected = expected.max(LEAST_KEPT);
            if list.capacity() / 4 > expected {
                // It is empty, so this spares the allocator a copy.
                *list = Vec::new();
                _ = list.try_reserve_exact(2 * expected);
            }
        }
        shrink(&mut self.slots, expected[0]);
        shrink(&mut self.values, expected[1]);
        shrink(&mut self.taken, expected[2]);
    }

    /// Makes room for so many `changes` in all.
    pub(super) fn try_reserve(&mut self, changes: usize) -> Result<(), TryReserveError> {
        let [slots, values, taken] = self.lens().map(|len| changes.saturating_sub(len));
        self.slots.try_reserve_exact(slots)?;
        self.values.try_reserve_exact(values)?;
        self.taken.try_reserve_exact(taken)
    }
}
