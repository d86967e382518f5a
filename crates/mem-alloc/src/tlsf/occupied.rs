//! The bins that hold a hole.

#![forbid(unsafe_code)]

use crate::bins::{Bin, BinSet};

/// A set of bins. The exact ones, which change most, are kept apart and have no summary to update.
pub(super) struct Occupied {
    exact: [u64; 2],
    others: BinSet,
}

const _: () = assert!(Bin::EXACT == 2 * u64::BITS);

impl Occupied {
    pub(super) const EMPTY: Self = Self { exact: [0; _], others: BinSet::EMPTY };

    #[inline(always)]
    pub(super) fn insert(&mut self, bin: Bin) {
        match self.exact.get_mut(bin.index() / 64) {
            Some(word) => *word |= 1 << (bin.index() % 64),
            None => self.others.insert(bin),
        }
    }

    #[inline(always)]
    pub(super) fn remove_if(&mut self, bin: Bin, emptied: bool) {
        match self.exact.get_mut(bin.index() / 64) {
            Some(word) => *word &= !(u64::from(emptied) << (bin.index() % 64)),
            None => self.others.remove_if(bin, emptied),
        }
    }

    /// The size of the first exact member from `size` on. `size` is below [`Bin::EXACT`].
    #[inline(always)]
    pub(super) fn first_exact_from(&self, size: u32) -> Option<u32> {
        let in_word = self.exact[size as usize / 64] >> (size % 64);
        if in_word != 0 {
            return Some((size + in_word.trailing_zeros()) % Bin::EXACT);
        }
        (size < 64 && self.exact[1] != 0).then(|| 64 + self.exact[1].trailing_zeros())
    }

    /// The first member that is `bin` or later.
    #[inline(always)]
    pub(super) fn first_from(&self, bin: Bin) -> Option<Bin> {
        if bin < Bin::of(Bin::EXACT)
            && let Some(size) = self.first_exact_from(bin.index() as u32)
        {
            return Some(Bin::of(size));
        }
        self.others.first_from(bin)
    }

    /// The first member that is later than `bin`.
    #[inline]
    pub(super) fn first_after(&self, bin: Bin) -> Option<Bin> {
        if bin < Bin::of(Bin::EXACT) {
            return self.first_from(Bin::of(bin.index() as u32 + 1));
        }
        self.others.first_after(bin)
    }
}
