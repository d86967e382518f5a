//! Size bins, and a two-level bitmap that finds the next occupied one in O(1).
//!
//! Sizes are in whatever unit the caller counts. Each size below [`Bin::EXACT`] has a bin of its
//! own. Above that, each doubling is cut into 64 bins, so a bin's sizes differ by under 1/64.

#![forbid(unsafe_code)]

const LEVEL_BITS: u32 = u64::BITS.ilog2();
const BINS_PER_LEVEL: usize = 1 << LEVEL_BITS;

/// How many bins the sizes of this many bits have.
const fn bins_for(bits: u32) -> usize {
    (bits - LEVEL_BITS + 1) as usize * BINS_PER_LEVEL
}

/// A range of sizes. A later bin holds larger sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bin(usize);

impl Bin {
    /// The [`index`](Self::index) of every 32-bit size's bin is below this.
    pub const COUNT: usize = bins_for(u32::BITS);
    /// The same for 64-bit sizes.
    pub const WIDE_COUNT: usize = bins_for(u64::BITS);
    /// A size below this is alone in its bin.
    pub const EXACT: u32 = 2 << LEVEL_BITS;

    /// The bin that holds `size`.
    #[inline(always)]
    #[must_use]
    pub fn of(size: u32) -> Self {
        if size < Self::EXACT {
            return Self(size as usize);
        }
        let shift = size.ilog2() - LEVEL_BITS;
        Self(((shift << LEVEL_BITS) + (size >> shift)) as usize)
    }

    /// [`of`](Self::of) for a [`WideBinSet`]. It has no branch, for sizes that are often small
    /// and often not.
    #[inline(always)]
    #[must_use]
    pub fn of_wide(size: u64) -> Self {
        let shift = (size | 1 << LEVEL_BITS).ilog2() - LEVEL_BITS;
        Self((shift << LEVEL_BITS) as usize + (size >> shift) as usize)
    }

    /// The bin's number, from 0.
    #[inline(always)]
    #[must_use]
    pub fn index(self) -> usize {
        self.0
    }

    #[inline(always)]
    fn level_and_bit(self) -> (usize, usize) {
        (self.0 / BINS_PER_LEVEL, self.0 % BINS_PER_LEVEL)
    }
}

/// A set of bins: those that hold something. By default, it is for 32-bit sizes.
#[derive(Debug)]
pub struct BinSet<const LEVELS: usize = { Bin::COUNT / BINS_PER_LEVEL + 1 }> {
    /// Bit `i` is set if `levels[i]` is not zero.
    summary: u64,
    /// One level more than the bins need, so that the last bin has a successor.
    levels: [u64; LEVELS],
}

/// A set of the bins of 64-bit sizes.
pub type WideBinSet = BinSet<{ Bin::WIDE_COUNT / BINS_PER_LEVEL + 1 }>;

impl<const LEVELS: usize> BinSet<LEVELS> {
    /// The last bin's successor, which is never a member.
    const BEYOND: Bin = Bin((LEVELS - 1) * BINS_PER_LEVEL);

    /// No bin.
    pub const EMPTY: Self = Self { summary: 0, levels: [0; LEVELS] };

    /// Adds `bin`.
    #[inline(always)]
    pub fn insert(&mut self, bin: Bin) {
        let (level, bit) = bin.level_and_bit();
        self.levels[level] |= 1 << bit;
        self.summary |= 1 << level;
    }

    /// Removes `bin` if `emptied`, without a branch: no predictor can guess when a bin runs out.
    #[inline(always)]
    pub fn remove_if(&mut self, bin: Bin, emptied: bool) {
        let (level, bit) = bin.level_and_bit();
        self.levels[level] &= !(u64::from(emptied) << bit);
        self.summary &= !(u64::from(self.levels[level] == 0) << level);
    }

    /// Removes the bin with this [`index`](Bin::index), if there is such a bin, without a branch.
    #[inline(always)]
    pub fn remove_at(&mut self, index: usize) {
        self.remove_if(Bin(index.min(Self::BEYOND.0)), true);
    }

    /// The first member that is `bin` or later.
    #[inline(always)]
    #[must_use]
    pub fn first_from(&self, bin: Bin) -> Option<Bin> {
        let (level, bit) = bin.level_and_bit();
        let in_level = self.levels[level] >> bit;
        if in_level != 0 {
            return Some(Bin(bin.0 + in_level.trailing_zeros() as usize));
        }
        let later_levels = self.summary & (!1 << level);
        let level = later_levels.trailing_zeros() as usize;
        let bit = self.levels.get(level)?.trailing_zeros() as usize;
        Some(Bin(level * BINS_PER_LEVEL + bit))
    }

    /// The last member that is earlier than `bin`, or the last of all.
    #[inline]
    #[must_use]
    pub fn last_before(&self, bin: Option<Bin>) -> Option<Bin> {
        let (level, bit) = bin.unwrap_or(Self::BEYOND).level_and_bit();
        let (level, bits) = match self.levels[level] & !(!0 << bit) {
            0 => {
                let earlier = (self.summary & !(!0 << level)).checked_ilog2()? as usize;
                (earlier, self.levels[earlier])
            }
            bits => (level, bits),
        };
        Some(Bin(level * BINS_PER_LEVEL + bits.ilog2() as usize))
    }

    /// The first member that is later than `bin`.
    #[inline]
    #[must_use]
    pub fn first_after(&self, bin: Bin) -> Option<Bin> {
        self.first_from(Bin(bin.0 + 1))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// The least size of each bin, in order.
    fn least_sizes() -> impl Iterator<Item = u64> {
        core::iter::successors(Some(0u64), |&size| {
            size.checked_add(1 << (size / 64).checked_ilog2().unwrap_or(0))
        })
    }

    #[test]
    fn bins_cover_every_size_in_order_and_are_narrow() {
        for (index, size) in
            least_sizes().enumerate().skip(1).step_by(if cfg!(miri) { 61 } else { 1 })
        {
            let expected = [Bin(index - 1), Bin(index)];
            assert_eq!([size - 1, size].map(Bin::of_wide), expected);
            if let Ok(size) = u32::try_from(size) {
                assert_eq!([size - 1, size].map(Bin::of), expected);
            }
        }
        assert_eq!(Bin::of(u32::MAX).index(), Bin::COUNT - 1);
        assert_eq!(Bin::of_wide(u64::MAX).index(), Bin::WIDE_COUNT - 1);
    }

    #[test]
    fn a_set_finds_what_an_ordered_set_finds() {
        compare_with_model(<BinSet>::EMPTY, Bin::COUNT);
        compare_with_model(WideBinSet::EMPTY, Bin::WIDE_COUNT);
    }

    fn compare_with_model<const LEVELS: usize>(mut set: BinSet<LEVELS>, count: usize) {
        let mut model = BTreeSet::new();
        let scattered = |step: usize| Bin(step * 715 % count);
        for step in 0..if cfg!(miri) { 12 } else { 2 * count } {
            set.insert(scattered(step + 9));
            model.insert(scattered(step + 9));
            set.remove_if(scattered(step + 5), false);
            set.remove_at(count + step);
            set.remove_at(scattered(step).index());
            model.remove(&scattered(step));
            let from = Bin(step % count);
            let found = core::iter::successors(set.first_from(from), |&bin| set.first_after(bin));
            assert!(found.eq(model.range(from..).copied()));
            assert_eq!(set.last_before(Some(from)), model.range(..from).next_back().copied());
            assert_eq!(set.last_before(None), model.last().copied());
        }
    }
}
