//! What threads share of the samples, with no lock. The package `models` checks this file in loom.
//!
//! Invariants:
//! 1. A block's free is counted after its allocation, and a reader takes the frees first. So it never
//!    sees more freed than allocated.
//! 2. Only the thread that has made a place `BUSY` writes its words, and only the owner of a block
//!    removes its key.
//! 3. A sample's first word is unique, and is written before the others and its key after them. So a
//!    reader that finds the same one before the key and after the others has the words of one sample.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::atomic::{AtomicU64, fence};

/// A number of blocks, and their bytes.
pub(crate) type Amount = [u64; 2];

/// What one stack has allocated and freed.
#[derive(Default)]
pub(crate) struct Counters {
    allocated: [AtomicU64; 2],
    freed: [AtomicU64; 2],
}

impl Counters {
    pub(crate) fn allocate(&self, amount: Amount) {
        self.allocated.iter().zip(amount).for_each(|(sum, more)| _ = sum.fetch_add(more, Relaxed));
    }

    pub(crate) fn free(&self, amount: Amount) {
        self.freed.iter().zip(amount).for_each(|(sum, more)| _ = sum.fetch_add(more, Release));
    }

    /// All that was allocated, and what of it is live (1).
    pub(crate) fn read(&self) -> (Amount, Amount) {
        let freed = self.freed.each_ref().map(|sum| sum.load(Acquire));
        let all = self.allocated.each_ref().map(|sum| sum.load(Relaxed));
        (all, [0, 1].map(|at| all[at].wrapping_sub(freed[at])))
    }
}

const EMPTY: u64 = 0;
const BUSY: u64 = 1;

/// `PLACES` samples of `WORDS` words, each under a key that is above 1.
pub(crate) struct Bucket<const PLACES: usize, const WORDS: usize> {
    keys: [AtomicU64; PLACES],
    words: [[AtomicU64; WORDS]; PLACES],
}

impl<const PLACES: usize, const WORDS: usize> Bucket<PLACES, WORDS> {
    pub(crate) fn new() -> Self {
        let zero = |_| AtomicU64::new(EMPTY);
        Self {
            keys: std::array::from_fn(zero),
            words: std::array::from_fn(|_| std::array::from_fn(zero)),
        }
    }

    /// False if the bucket is full.
    pub(crate) fn insert(&self, key: u64, words: [u64; WORDS]) -> bool {
        let claim = |place: &AtomicU64| {
            place.load(Relaxed) == EMPTY
                && place.compare_exchange(EMPTY, BUSY, Acquire, Relaxed).is_ok()
        };
        let Some(at) = self.keys.iter().position(claim) else { return false };
        self.words[at].iter().zip(words).for_each(|(word, value)| word.store(value, Release));
        self.keys[at].store(key, Release);
        true
    }

    pub(crate) fn remove(&self, key: u64) -> Option<[u64; WORDS]> {
        let at = self.keys.iter().position(|place| place.load(Acquire) == key)?;
        let words = self.words[at].each_ref().map(|word| word.load(Relaxed));
        self.keys[at].store(EMPTY, Release);
        Some(words)
    }

    /// The samples, but for any that come or go meanwhile.
    pub(crate) fn iter(&self) -> impl Iterator<Item = [u64; WORDS]> {
        self.keys.iter().zip(&self.words).filter_map(|(key, words)| {
            let first = words[0].load(Acquire);
            (key.load(Acquire) > BUSY).then_some(())?;
            let seen = words.each_ref().map(|word| word.load(Relaxed));
            fence(Acquire);
            (seen[0] == first && words[0].load(Relaxed) == first).then_some(seen)
        })
    }
}
