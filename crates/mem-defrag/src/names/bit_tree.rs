//! A set of numbers that finds its least member by reading one word on each of five levels.
//!
//! The last level has a bit for each number. A bit on any other level says that the word of that
//! number on the next level is not zero. The levels lie end to end, so only the last one grows.

use mem_alloc::AllocError;
use mem_alloc::internal::{Column, Owner};

const BITS: usize = u64::BITS as usize;
/// Enough for 2^30 numbers.
const LEVELS: usize = 5;

#[derive(Debug)]
pub(super) struct BitTree {
    words: Column<u64>,
    /// Where each level begins, from the root down.
    starts: [usize; LEVELS],
    is_empty: bool,
}

impl BitTree {
    /// An empty set for the numbers below `capacity`, which is from 1 to 2^30.
    pub(super) fn try_new(capacity: usize) -> Result<Self, AllocError> {
        let mut len = 0;
        let starts = core::array::from_fn(|level| {
            let start = len;
            len += (level..LEVELS).fold(capacity, |bits, _| bits.div_ceil(BITS));
            start
        });
        Ok(Self { words: Column::try_new(len, Owner::MOVING_HEAPS)?, starts, is_empty: true })
    }

    /// Lets `number` and all below it be members. False if the OS refuses.
    #[must_use]
    pub(super) fn cover(&mut self, number: usize) -> bool {
        self.words.grow_zeroed(self.starts[LEVELS - 1] + number / BITS + 1)
    }

    pub(super) fn insert(&mut self, mut number: usize) {
        for start in self.starts.into_iter().rev() {
            self.words[start + number / BITS] |= 1 << (number % BITS);
            number /= BITS;
        }
        self.is_empty = false;
    }

    pub(super) fn remove(&mut self, mut number: usize) {
        self.is_empty = self.starts.into_iter().rev().all(|start| {
            let word = &mut self.words[start + number / BITS];
            *word &= !(1 << (number % BITS));
            number /= BITS;
            *word == 0
        });
    }

    pub(super) fn first(&self) -> Option<usize> {
        let descend = |at, start| at * BITS + u64::trailing_zeros(self.words[start + at]) as usize;
        (!self.is_empty).then(|| self.starts.into_iter().fold(0, descend))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use test_support::{Random, seed};

    use super::*;

    #[test]
    fn the_first_member_is_that_of_an_ordered_set() {
        const BITS: usize = if cfg!(miri) { 13 } else { 25 };
        let (mut tree, mut model) = (BitTree::try_new(1 << BITS).unwrap(), BTreeSet::new());
        let mut random = Random::new(seed(1));
        for _ in 0..if cfg!(miri) { 50 } else { 5000 } {
            if random.one_in(2) {
                let number = random.size(BITS);
                assert!(tree.cover(number));
                tree.insert(number);
                model.insert(number);
            } else if let Some(first) = model.pop_first() {
                tree.remove(first);
            }
            assert_eq!(tree.first(), model.first().copied());
        }
    }
}
