//! A walk over the live slots, a word of the bitmap at a time.
//!
//! Invariants, for as long as the slots are unchanged but for releasing those already visited:
//! 1. `bits` holds the unvisited live slots of the word before `next_word`.
//! 2. The words `next_word..words` are initialised. Their set bits, but for the spare's, are the
//!    other unvisited live slots.

use core::ops::Range;
use core::ptr::NonNull;

use super::columns::WORD_BITS;
use super::key::RawKey;
use super::set_bits::{self, SetBits};
use crate::address::Address;

/// A fold lists its slots ahead if there are this many, which repays fetching the tables,
const LEAST_LISTED: usize = 512;
/// and if each word has this many on average. In fuller words, a loop's end is too rare to matter.
const LISTED_PER_WORD: Range<usize> = 20..48;

#[derive(Clone)]
pub(super) struct Cursor {
    bitmap: Address<u64>,
    generations: Address<u32>,
    bits: u64,
    next_word: usize,
    words: usize,
    spare_word: usize,
    spare_bit: u64,
    left: usize,
}

impl Cursor {
    /// A cursor over the `live` slots among the first `slots`.
    #[inline]
    pub(super) fn new(
        bitmap: NonNull<u64>,
        generations: NonNull<u32>,
        slots: usize,
        spare: Option<usize>,
        live: usize,
    ) -> Self {
        // An empty pool costs nothing to walk, however large it once was.
        let words = if live == 0 { 0 } else { slots.div_ceil(WORD_BITS) };
        let (spare_word, spare_bit) =
            spare.map_or((0, 0), |index| (index / WORD_BITS, 1 << (index % WORD_BITS)));
        Self {
            bitmap: Address(bitmap),
            generations: Address(generations),
            bits: 0,
            next_word: 0,
            words,
            spare_word,
            spare_bit,
            left: live,
        }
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
        // SAFETY: the caller's promise, and the loop ends only with a bit set.
        unsafe {
            while self.bits == 0 {
                self.load_word()?;
            }
            Some(self.take_lowest())
        }
    }

    /// # Safety
    ///
    /// As for [`next`](Self::next), throughout the call.
    #[inline]
    pub(super) unsafe fn fold<A>(mut self, mut sum: A, mut add: impl FnMut(A, RawKey) -> A) -> A {
        let words_left = self.words - self.next_word;
        let is_worth_listing =
            self.left >= LEAST_LISTED && LISTED_PER_WORD.contains(&(self.left / words_left.max(1)));
        // SAFETY: the caller's promise, and a listed slot is live and not yet visited (2).
        unsafe {
            // A loop over one word's bits mispredicts its end, and ends often.
            if is_worth_listing && self.bits == 0 {
                let mut listed = SetBits::new();
                while self.next_word != self.words {
                    let first = self.next_word * WORD_BITS;
                    let words = [(); set_bits::WORDS].map(|()| self.load_word().unwrap_or(0));
                    for &offset in listed.of(&words.map(u64::to_le_bytes)) {
                        sum = add(sum, self.key(first + usize::from(offset)));
                    }
                }
                return sum;
            }
            self.fold_by_word(sum, add)
        }
    }

    /// [`fold`](Self::fold) without listing ahead.
    ///
    /// # Safety
    ///
    /// As for `fold`.
    #[inline]
    pub(super) unsafe fn fold_by_word<A>(
        mut self,
        mut sum: A,
        mut add: impl FnMut(A, RawKey) -> A,
    ) -> A {
        // SAFETY: the caller's promise, and a bit is taken only if there is one.
        unsafe {
            // Two nested loops, so that work per word is hoisted.
            loop {
                while self.bits != 0 {
                    sum = add(sum, self.take_lowest());
                }
                if self.load_word().is_none() {
                    return sum;
                }
            }
        }
    }

    /// # Safety
    ///
    /// As for [`next`](Self::next).
    #[inline]
    unsafe fn load_word(&mut self) -> Option<u64> {
        if self.next_word == self.words {
            return None;
        }
        let spare = if self.next_word == self.spare_word { self.spare_bit } else { 0 };
        // SAFETY: the word is below `words` (2).
        self.bits = unsafe { self.bitmap.add(self.next_word).read() } & !spare;
        self.next_word += 1;
        Some(self.bits)
    }

    /// # Safety
    ///
    /// As for [`next`](Self::next), and `bits` is not 0.
    #[inline]
    unsafe fn take_lowest(&mut self) -> RawKey {
        let index = (self.next_word - 1) * WORD_BITS + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        self.left -= 1;
        // SAFETY: the slot is live (1).
        unsafe { self.key(index) }
    }

    /// # Safety
    ///
    /// The slot is live.
    #[inline]
    unsafe fn key(&self, index: usize) -> RawKey {
        // SAFETY: a live slot has a generation, and its index fits a key.
        unsafe {
            core::hint::assert_unchecked(u32::try_from(index).is_ok());
            RawKey::new(index, self.generations.add(index).read())
        }
    }
}
