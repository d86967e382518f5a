//! The last few small blocks that were freed, before they are merged with their neighbours.
//!
//! Merging reads the tags at a block's ends, which are seldom in the cache. While a block waits
//! here those are fetched, and often a request for its size takes it back with no merge at all.

#![forbid(unsafe_code)]

use crate::bins::Bin;

/// A byte for each block, so that one subtraction searches them all.
type Sizes = u64;

const _: () = assert!(Recent::SIZES <= 1 << 7, "a size leaves the top bit of its byte clear");

/// How many blocks can wait. This bounds the merges of the worst operation.
pub(super) const SLOTS: usize = size_of::<Sizes>();

/// A queue of blocks. A block's *age* is its place in it: 0 when pushed, and one more at each push.
pub(super) struct Recent {
    /// A byte for each age, from the lowest, or 0 if that block has gone.
    sizes: Sizes,
    /// A ring, in which age counts up from `newest`.
    starts: [u32; SLOTS],
    newest: usize,
}

impl Recent {
    /// Only a block smaller than this can wait.
    pub(super) const SIZES: u32 = Bin::EXACT;
    pub(super) const EMPTY: Self = Self { sizes: 0, starts: [0; _], newest: 0 };

    /// Adds a block, and gives the one whose wait that ends.
    #[inline(always)]
    pub(super) fn push(&mut self, start: u32, size: u32) -> Option<(u32, u32)> {
        let (old_start, old_size) = self.aged(SLOTS - 1);
        self.newest = self.slot(SLOTS - 1);
        self.starts[self.newest] = start;
        self.sizes = self.sizes << u8::BITS | Sizes::from(size);
        (old_size != 0).then_some((old_start, old_size))
    }

    /// Takes the youngest block of `size`, which is not 0 and is below `SIZES`, and gives its start.
    #[inline(always)]
    pub(super) fn take(&mut self, size: u32) -> Option<u32> {
        const ONES: Sizes = Sizes::MAX / 0xFF;
        // Only a byte that matched borrows, and no byte below the first such one is disturbed.
        let matches = (self.sizes ^ (Sizes::from(size) * ONES)).wrapping_sub(ONES) & (ONES << 7);
        if matches == 0 {
            return None;
        }
        let age = matches.trailing_zeros() / u8::BITS;
        // The oldest block fills the gap, so that the push which ends no wait is always the next
        // one. A branch predictor can learn that.
        let (old_start, old_size) = self.aged(SLOTS - 1);
        self.sizes ^= Sizes::from(size ^ old_size) << (age * u8::BITS);
        self.sizes &= Sizes::MAX >> u8::BITS;
        Some(core::mem::replace(&mut self.starts[self.slot(age as usize)], old_start))
    }

    /// Takes the oldest block.
    #[inline]
    pub(super) fn take_oldest(&mut self) -> Option<(u32, u32)> {
        let age = self.sizes.checked_ilog2()? / u8::BITS;
        let (start, size) = self.aged(age as usize);
        self.sizes ^= Sizes::from(size) << (age * u8::BITS);
        Some((start, size))
    }

    /// The start and size of the block of age 0. The size is 0 if it has gone.
    #[inline(always)]
    pub(super) fn newest(&self) -> (u32, u32) {
        self.aged(0)
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.sizes = 0;
    }

    /// The blocks that are waiting now.
    #[inline]
    pub(super) fn blocks(&self) -> impl Iterator<Item = (u32, u32)> {
        (0..SLOTS).map(|age| self.aged(age)).filter(|&(_, size)| size != 0)
    }

    /// Whether a block that starts at `start` is waiting.
    #[inline]
    pub(super) fn holds(&self, start: u32) -> bool {
        self.blocks().any(|(waiting, _)| waiting == start)
    }

    /// The start and size of the block of this age. The size is 0 if it has gone.
    #[inline(always)]
    fn aged(&self, age: usize) -> (u32, u32) {
        (self.starts[self.slot(age)], u32::from((self.sizes >> (age as u32 * u8::BITS)) as u8))
    }

    #[inline(always)]
    fn slot(&self, age: usize) -> usize {
        (self.newest + age) % SLOTS
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn every_block_leaves_once_and_a_waiting_size_is_always_found() {
        // Neighbours, which a borrow between bytes would confuse, and both limits.
        const SIZES: [u32; 6] = [1, 2, 3, 64, Recent::SIZES - 2, Recent::SIZES - 1];
        let (mut recent, mut waiting) = (Recent::EMPTY, BTreeMap::new());
        let mut random = test_support::Random::new(test_support::seed(1));
        for start in 1..if cfg!(miri) { 25 } else { 5_000u32 } {
            let size = SIZES[random.below(SIZES.len())];
            let left = match random.below(16) {
                0 => recent.take_oldest(),
                1..7 => {
                    let taken = recent.take(size);
                    assert_eq!(taken.is_some(), waiting.values().any(|&other| other == size));
                    taken.map(|start| (start, size))
                }
                _ => {
                    waiting.insert(start, size);
                    recent.push(start, size)
                }
            };
            if let Some((start, size)) = left {
                assert_eq!(waiting.remove(&start), Some(size));
                assert!(!recent.holds(start));
            }
            assert_eq!(BTreeMap::from_iter(recent.blocks()), waiting);
        }
    }
}
