//! A fixed ring of words, with any number of producers and one consumer. None waits for another.
//! The package `models` checks this file in loom.
//!
//! Invariants:
//! 1. A producer reserves its entry's words with one exchange. So the entries have one order, in
//!    which an entry comes after any that happened before it.
//! 2. An entry's first word is not 0, and is written last. The consumer makes every word 0 again
//!    before it releases it.
//! 3. Once an entry has been refused, all later ones are.

use std::collections::TryReserveError;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::atomic::AtomicU64;

const CLOSED: u64 = 1 << 63;
const OVERFLOWED: u64 = 1 << 62;

pub(crate) struct Ring {
    words: Vec<AtomicU64>,
    /// Both count words since the start. The first has the two flags too.
    reserved: Apart,
    released: Apart,
}

/// Shares no pair of cache lines with what other threads write.
#[repr(align(128))]
struct Apart(AtomicU64);

impl Ring {
    pub(crate) fn new(len: usize) -> Result<Self, TryReserveError> {
        let mut words = Vec::new();
        words.try_reserve_exact(len)?;
        words.resize_with(len, AtomicU64::default);
        Ok(Self { words, reserved: Apart(AtomicU64::new(0)), released: Apart(AtomicU64::new(0)) })
    }

    pub(crate) fn bytes(&self) -> usize {
        self.words.len() * size_of::<u64>()
    }

    fn word(&self, count: u64) -> &AtomicU64 {
        &self.words[(count % self.words.len() as u64) as usize]
    }

    /// Adds an entry, unless the ring is closed or full. Says whether it is more than half full then.
    #[inline]
    pub(crate) fn push(&self, entry: &[u64]) -> bool {
        let (capacity, mut start) = (self.words.len() as u64, self.reserved.0.load(Relaxed));
        let taken = loop {
            if start & CLOSED != 0 {
                return false;
            }
            let end = start + entry.len() as u64;
            // If `start` is out of date, the exchange fails.
            let taken = end.saturating_sub(self.released());
            let next = if taken <= capacity { end } else { start | CLOSED | OVERFLOWED };
            match self.reserved.0.compare_exchange_weak(start, next, Relaxed, Relaxed) {
                Ok(_) if taken <= capacity => break taken,
                Ok(_) => return false,
                Err(newer) => start = newer,
            }
        };
        for (at, &value) in entry.iter().enumerate().rev() {
            self.word(start + at as u64).store(value, Release);
        }
        taken > capacity / 2
    }

    /// The word at the consumer's `count`, which it moves on. `None` if no entry is there yet.
    #[inline]
    pub(crate) fn pop_first(&self, count: &mut u64) -> Option<u64> {
        (self.word(*count).load(Acquire) != 0).then(|| self.pop_next(count))
    }

    /// A further word of the same entry.
    #[inline]
    pub(crate) fn pop_next(&self, count: &mut u64) -> u64 {
        let word = self.word(*count);
        let value = word.load(Relaxed);
        word.store(0, Relaxed);
        *count += 1;
        value
    }

    /// Lets producers use the words that have been popped.
    pub(crate) fn release(&self, count: u64) {
        self.released.0.store(count, Release);
    }

    pub(crate) fn reserved(&self) -> u64 {
        self.reserved.0.load(Acquire) % OVERFLOWED
    }

    #[inline]
    pub(crate) fn released(&self) -> u64 {
        self.released.0.load(Acquire)
    }

    /// Takes no more entries. Says whether it had closed itself, since one did not fit.
    pub(crate) fn close(&self) -> bool {
        self.reserved.0.fetch_or(CLOSED, Release) & OVERFLOWED != 0
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.reserved.0.load(Acquire) & CLOSED != 0
    }
}
