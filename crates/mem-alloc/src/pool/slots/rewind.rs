//! What a history reads from the slots, and how it puts that back. The invariants are the parent
//! module's. They hold again only once a history has put back everything that changed.

use super::{Slots, set_bit};

/// Where the parts of the slots and of the free stack end.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::pool) struct Bounds {
    pub(super) fresh: usize,
    pub(super) seen: usize,
    pub(super) retired: usize,
    pub(in crate::pool) free_len: usize,
}

impl Slots {
    pub(in crate::pool) fn bounds(&self) -> Bounds {
        let Self { fresh, seen, retired, free_len, .. } = *self;
        Bounds { fresh, seen, retired, free_len }
    }

    pub(super) fn set_bounds(&mut self, Bounds { fresh, seen, retired, free_len }: Bounds) {
        self.once_seen = self.once_seen.max(self.seen);
        (self.fresh, self.seen, self.retired, self.free_len) = (fresh, seen, retired, free_len);
        self.peak = self.peak.max(fresh - retired);
        // Any of the stack's entries may be another slot now (7).
        self.checked = if self.has_searched { free_len } else { 0 };
        self.searched =
            self.searched.min(self.reached().saturating_sub(fresh - free_len - retired));
        self.raise_alarm();
    }

    /// How many slots are free, with the spare.
    #[inline]
    pub(in crate::pool) fn free_count(&self) -> usize {
        self.free_len + usize::from(self.spare.key().is_some())
    }

    /// The free slots but for the spare. The last is used first.
    pub(in crate::pool) fn stacked(&self) -> &[u32] {
        // SAFETY: these entries are initialised (4), and change only through `&mut self`.
        unsafe { core::slice::from_raw_parts(self.free_stack().as_ptr(), self.free_len) }
    }

    /// Gives a slot the generation word that it had.
    ///
    /// # Safety
    ///
    /// The slot has been below `fresh` since the slots were last trimmed or cleared, and there is no
    /// spare.
    #[inline]
    pub(in crate::pool) unsafe fn rewind_slot(&mut self, index: usize, word: u32) {
        // SAFETY: such a slot is still committed (1), and its word of bits is initialised (3).
        unsafe {
            self.generations().add(index).write(word);
            set_bit(self.live_bits(), index, !word.is_multiple_of(2));
        }
    }

    /// Goes back to `bounds`, at which the free stack ended in the slots `taken`, last first.
    ///
    /// # Safety
    ///
    /// That is so, no slot is parked, and the stack's other entries are as they were then.
    pub(in crate::pool) unsafe fn rewind_bounds(&mut self, bounds: Bounds, taken: &[u32]) {
        for (at, &index) in (0..bounds.free_len).rev().zip(taken) {
            // SAFETY: the stack was once this long, and has room for every slot that was seen (1).
            unsafe { self.free_stack().add(at).write(index) };
        }
        self.set_bounds(bounds);
    }
}
