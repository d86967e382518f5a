//! The slots as the numbers of a save. The invariants are the parent module's.

use super::{Bounds, Slots, WORD_BITS, generation, set_bit};
use crate::pool::key::RawKey;
use crate::pool::outline::Outline;

impl Slots {
    /// Each slot's count, as in an [`Outline`].
    pub(in crate::pool) fn counts(&self) -> impl Iterator<Item = u32> {
        (0..self.seen).map(|index| {
            // SAFETY: a generation below `seen` is initialised (2).
            let word = unsafe { self.generations().add(index).read() };
            let is_current = index < self.fresh;
            generation::count(if is_current {
                word
            } else {
                generation::vacated(word, index, self.salt)
            })
        })
    }

    /// The free slots. The last is used first.
    pub(in crate::pool) fn free_slots(&self) -> impl Iterator<Item = u32> {
        self.stacked()
            .iter()
            .copied()
            .chain(self.spare.key().map(RawKey::index).map(|index| index as u32))
    }

    /// Makes the slots as `outline` says.
    ///
    /// # Safety
    ///
    /// The slots are new, those of the outline are [prepared](Self::prepare), and the caller fills
    /// the live ones.
    pub(in crate::pool) unsafe fn set_outline(&mut self, outline: &Outline<'_>) {
        let (counts, free) = (outline.counts(), outline.free());
        // SAFETY: the slots are committed (1). An outline has been checked for invariants 3 and 4.
        unsafe {
            self.live_bits().write_bytes(0, counts.len().div_ceil(WORD_BITS));
            self.parked_bits().write_bytes(0, counts.len().div_ceil(WORD_BITS));
            for (index, &count) in counts.iter().enumerate() {
                let word = Outline::word(count, index, self.salt);
                self.generations().add(index).write(word);
                set_bit(self.live_bits(), index, !word.is_multiple_of(2));
            }
            self.free_stack().as_ptr().copy_from_nonoverlapping(free.as_ptr(), free.len());
        }
        let (fresh, retired) = (outline.fresh(), outline.retired());
        self.set_bounds(Bounds { fresh, seen: counts.len(), retired, free_len: free.len() });
    }
}
