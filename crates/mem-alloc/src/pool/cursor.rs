//! A walk over the live slots, a word of the bitmap at a time.
//!
//! Invariants, for as long as the slots are unchanged but for releasing those already visited:
//! 1. `bits` holds the unvisited live slots of the word before `next_word`.
//! 2. `left` counts those and the set bits of `next_word..words`, which are all initialised.

use core::ptr::NonNull;

use super::columns::WORD_BITS;
use super::key::RawKey;

#[derive(Clone)]
pub(super) struct Cursor {
    bitmap: NonNull<u64>,
    generations: NonNull<u32>,
    bits: u64,
    next_word: usize,
    words: usize,
    left: usize,
}

// SAFETY: a cursor reads only numbers, and only in unsafe calls.
unsafe impl Send for Cursor {}
// SAFETY: as above.
unsafe impl Sync for Cursor {}

impl Cursor {
    #[inline]
    pub(super) fn new(
        bitmap: NonNull<u64>,
        generations: NonNull<u32>,
        words: usize,
        live: usize,
    ) -> Self {
        Self { bitmap, generations, bits: 0, next_word: 0, words, left: live }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.left
    }

    /// # Safety
    ///
    /// The slots still exist, and have not changed but for releasing those already visited.
    #[inline]
    pub(super) unsafe fn next(&mut self) -> Option<RawKey> {
        while self.bits == 0 {
            if self.next_word == self.words {
                return None;
            }
            // SAFETY: the word is below `words` (2).
            self.bits = unsafe { self.bitmap.add(self.next_word).read() };
            self.next_word += 1;
        }
        // SAFETY: `bits` is not 0.
        Some(unsafe { self.take_lowest() })
    }

    /// # Safety
    ///
    /// As for [`next`](Self::next), throughout the call.
    #[inline]
    pub(super) unsafe fn fold<A>(mut self, mut sum: A, mut add: impl FnMut(A, RawKey) -> A) -> A {
        loop {
            while self.bits != 0 {
                // SAFETY: `bits` is not 0.
                sum = add(sum, unsafe { self.take_lowest() });
            }
            if self.next_word == self.words {
                return sum;
            }
            // SAFETY: the word is below `words` (2).
            self.bits = unsafe { self.bitmap.add(self.next_word).read() };
            self.next_word += 1;
        }
    }

    /// # Safety
    ///
    /// As for [`next`](Self::next), and `bits` is not 0.
    #[inline]
    unsafe fn take_lowest(&mut self) -> RawKey {
        let index = (self.next_word - 1) * WORD_BITS + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        self.left -= 1;
        // SAFETY: the slot is live (1), so it has a generation, and its index fits a key.
        unsafe {
            core::hint::assert_unchecked(u32::try_from(index).is_ok());
            RawKey::new(index, self.generations.add(index).read())
        }
    }
}
