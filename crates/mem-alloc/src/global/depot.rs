//! Blocks of one class on their way from a thread that frees them to one that allocates them.
//!
//! Back in their slabs, they would make each slab's record pass between the two cores, and slabs would
//! end on the one core only to begin again on the other. In a depot, only their addresses pass.
//!
//! Invariants:
//! 1. `slots` is a unit of the heap that only the depot uses.
//! 2. Its first `len` slots hold free blocks, which their slabs count as taken.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::runs::Runs;
use super::{Slot, UNIT};
use crate::address::Address;
use crate::debug_checks;
use crate::pages::huge::Writes;

const SLOTS: usize = UNIT / size_of::<Slot>();
const LAYOUT: Layout = Layout::new::<[Slot; SLOTS]>();

pub(super) struct Depot {
    slots: Address<Slot>,
    len: usize,
}

impl Depot {
    /// `None` if there is no memory.
    pub(super) fn open(runs: &mut Runs) -> Option<Self> {
        let unit = debug_checks::hand_out(runs.allocate(LAYOUT, Writes::FromStart)?, UNIT);
        Some(Self { slots: Address(unit.cast()), len: 0 })
    }

    /// It forgets its blocks.
    ///
    /// # Safety
    ///
    /// It was opened in these runs.
    pub(super) unsafe fn close(self, runs: &mut Runs) {
        let unit: NonNull<u8> = self.slots.cast();
        // SAFETY: the caller's promise and invariant 1.
        unsafe {
            debug_checks::retire(unit, UNIT);
            runs.free(unit, UNIT);
        }
    }

    pub(super) fn blocks(&self) -> &[Slot] {
        // SAFETY: invariant 2.
        unsafe { NonNull::slice_from_raw_parts(*self.slots, self.len).as_ref() }
    }

    /// False, and nothing changes, if it would then hold more than `most` blocks.
    #[inline]
    pub(super) fn put(&mut self, blocks: &[Slot], most: usize) -> bool {
        let has_room = self.len + blocks.len() <= most.min(SLOTS);
        if has_room {
            // SAFETY: the slots lie in the unit, so they are not the caller's (1).
            unsafe {
                let first = self.slots.add(self.len).as_ptr();
                first.copy_from_nonoverlapping(blocks.as_ptr(), blocks.len());
            }
            self.len += blocks.len();
        }
        has_room
    }

    /// Fills `slots` from its end with the newest blocks, and says how many stay empty.
    #[inline]
    pub(super) fn take(&mut self, slots: &mut [Slot]) -> usize {
        let count = self.len.min(slots.len());
        let (empty, left) = (slots.len() - count, self.len - count);
        slots[empty..].copy_from_slice(&self.blocks()[left..]);
        self.len = left;
        empty
    }
}
