//! Exact counts of heap calls, for the guards. They wrap, so only differences have a meaning.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Counts {
    /// Allocations, resizes and frees.
    pub(crate) calls: [usize; 3],
    /// What the first two asked for.
    pub(crate) bytes: usize,
}

impl Counts {
    pub(crate) const FREE: Self = Self { calls: [0, 0, 1], bytes: 0 };

    pub(crate) fn allocation(bytes: usize) -> Self {
        Self { calls: [1, 0, 0], bytes }
    }

    pub(crate) fn resize(bytes: usize) -> Self {
        Self { calls: [0, 1, 0], bytes }
    }

    pub(crate) fn all_calls(&self) -> usize {
        self.requests() + self.calls[2]
    }

    /// The calls that asked for memory.
    pub(crate) fn requests(&self) -> usize {
        self.calls[0] + self.calls[1]
    }

    pub(crate) fn add(&mut self, other: Self) {
        *self = self.zip(other, usize::wrapping_add);
    }

    pub(crate) fn since(self, earlier: Self) -> Self {
        self.zip(earlier, usize::wrapping_sub)
    }

    fn zip(self, other: Self, join: fn(usize, usize) -> usize) -> Self {
        let calls = [0, 1, 2].map(|kind| join(self.calls[kind], other.calls[kind]));
        Self { calls, bytes: join(self.bytes, other.bytes) }
    }
}

/// [`Counts`] that any thread adds to.
#[derive(Default)]
pub(crate) struct SharedCounts {
    calls: [AtomicUsize; 3],
    bytes: AtomicUsize,
}

impl SharedCounts {
    pub(crate) fn add(&self, counts: Counts) {
        let sums = self.calls.iter().zip(counts.calls).chain([(&self.bytes, counts.bytes)]);
        sums.filter(|&(_, more)| more != 0)
            .for_each(|(sum, more)| _ = sum.fetch_add(more, Relaxed));
    }

    pub(crate) fn get(&self) -> Counts {
        let calls = self.calls.each_ref().map(|sum| sum.load(Relaxed));
        Counts { calls, bytes: self.bytes.load(Relaxed) }
    }
}
