//! The last small blocks that were freed, before they are merged with their neighbours.
//!
//! Merging reads the tags at a block's ends, which are seldom in the cache. While a block waits
//! here those are fetched, so the merge that follows does not wait for memory.

#![forbid(unsafe_code)]

use crate::bins::Bin;

/// How many blocks can wait, and so the most merges that one call does.
///
/// Measured in a heap of 48 MiB on Zen 5: churn takes about half as long again with no slot as with two,
/// and up to a quarter less with four. Eight gain no more, and the worst call takes twice as long.
pub(super) const SLOTS: usize = 4;

/// The start and size of a block. A size of 0 stands for none.
type Block = (u32, u32);

/// A queue of blocks, newest first. Any empty slots come last.
pub(super) struct Recent([Block; SLOTS]);

impl Recent {
    /// Only a block smaller than this can wait.
    pub(super) const SIZES: u32 = Bin::EXACT;
    pub(super) const EMPTY: Self = Self([(0, 0); _]);

    /// Adds a block, and gives the one whose wait that ends.
    #[inline(always)]
    pub(super) fn push(&mut self, start: u32, size: u32) -> Option<Block> {
        let oldest =
            self.0.iter_mut().fold((start, size), |newer, slot| core::mem::replace(slot, newer));
        (oldest.1 != 0).then_some(oldest)
    }

    /// Takes a block of `size`, which is not 0, and gives its start.
    #[inline(always)]
    pub(super) fn take(&mut self, size: u32) -> Option<u32> {
        let age = self.0.iter().position(|block| block.1 == size)?;
        Some(self.remove(age).0)
    }

    #[inline]
    pub(super) fn take_newest(&mut self) -> Option<Block> {
        (!self.is_empty()).then(|| self.remove(0))
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.0[0].1 == 0
    }

    /// The blocks that are waiting now.
    #[inline]
    pub(super) fn blocks(&self) -> impl Iterator<Item = Block> {
        self.0.into_iter().filter(|&(_, size)| size != 0)
    }

    /// The same, lowest first. A request may get here for the first time in seconds, and then waits longer
    /// for its code than for its data. So this is a short loop, and no sort.
    #[inline]
    pub(super) fn by_position(&self) -> impl Iterator<Item = Block> {
        let mut from = 1;
        core::iter::from_fn(move || {
            // An empty slot starts at 0, so like those that have been given it wraps round to the end.
            let lowest = self.0.into_iter().min_by_key(|&(start, _)| start.wrapping_sub(from))?;
            if lowest.0 < from {
                return None;
            }
            from = lowest.0 + 1;
            Some(lowest)
        })
    }

    /// Takes the block that starts at `start`, if one is waiting.
    #[inline]
    pub(super) fn take_at(&mut self, start: u32) -> Option<Block> {
        let age = self.blocks().position(|block| block.0 == start)?;
        Some(self.remove(age))
    }

    #[inline(always)]
    fn remove(&mut self, age: usize) -> Block {
        self.0[age..].iter_mut().rfold((0, 0), |older, slot| core::mem::replace(slot, older))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn every_block_leaves_once_and_a_waiting_size_is_always_found() {
        const SIZES: [u32; 3] = [1, 64, Recent::SIZES - 1];
        let (mut recent, mut waiting) = (Recent::EMPTY, BTreeMap::new());
        let mut random = test_support::Random::new(test_support::seed(1));
        for start in 1..if cfg!(miri) { 25 } else { 5_000u32 } {
            let size = SIZES[random.below(SIZES.len())];
            let left = match random.below(16) {
                0 => recent.take_newest(),
                1 => recent.take_at(start.saturating_sub(3)),
                2..7 => {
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
                assert_eq!(recent.take_at(start), None);
            }
            assert!(recent.by_position().eq(waiting.clone()));
        }
    }
}
