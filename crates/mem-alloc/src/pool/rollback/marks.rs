//! A bit for each slot.
#![forbid(unsafe_code)]

use alloc::collections::TryReserveError;
use alloc::vec::Vec;

use crate::pool::columns::WORD_BITS;

pub(super) struct Marks(Vec<u64>);

impl Marks {
    pub(super) fn new(slots: usize) -> Self {
        Self(alloc::vec![0; slots.div_ceil(WORD_BITS)])
    }

    /// Makes sure that the first `slots` have a bit.
    #[inline]
    pub(super) fn cover(&mut self, slots: usize) -> Result<(), TryReserveError> {
        if slots.div_ceil(WORD_BITS) > self.0.len() {
            self.try_reserve(slots)?;
            self.0.resize(slots.div_ceil(WORD_BITS), 0);
        }
        Ok(())
    }

    pub(super) fn try_reserve(&mut self, slots: usize) -> Result<(), TryReserveError> {
        self.0.try_reserve(slots.div_ceil(WORD_BITS).saturating_sub(self.0.len()))
    }

    /// Sets the bit of `slot` if it is clear, after calling `first`. Says whether it did.
    #[inline(always)]
    pub(super) fn set_after(&mut self, slot: usize, first: impl FnOnce()) -> bool {
        let (word, bit) = (&mut self.0[slot / WORD_BITS], 1 << (slot % WORD_BITS));
        let before = *word;
        if before & bit == 0 {
            first();
            *word = before | bit;
        }
        before & bit == 0
    }

    /// Clears the bits of `slots`, and perhaps others, in time that grows with the number of `slots`.
    pub(super) fn clear(&mut self, slots: impl ExactSizeIterator<Item = usize>) {
        if slots.len() >= self.0.len() {
            self.0.fill(0);
        } else {
            slots.for_each(|slot| self.0[slot / WORD_BITS] = 0);
        }
    }
}
