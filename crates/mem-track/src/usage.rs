//! What a tag or a `Mem` holds.
#![forbid(unsafe_code)]

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// What a [`Tag`](crate::Tag) or a `Mem` holds, in bytes.
///
/// A block counts as the size that it was asked for with. A pool, a stack or another allocator that was made
/// under a tag counts there as the pages that it has committed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Held now.
    pub used: usize,
    /// The most that `used` has been.
    pub peak: usize,
    /// How many times a block was allocated or resized.
    pub calls: usize,
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes used, {} at peak, {} calls", self.used, self.peak, self.calls)
    }
}

/// A [`Usage`] that any thread can add to.
#[derive(Debug, Default)]
pub struct Counters {
    used: AtomicUsize,
    peak: AtomicUsize,
    calls: AtomicUsize,
}

impl Counters {
    /// Counts a call by which a block went from one size to another.
    #[inline]
    pub fn resized(&self, old_size: usize, new_size: usize) {
        let change = new_size.wrapping_sub(old_size);
        let used = self.used.fetch_add(change, Relaxed).wrapping_add(change);
        if used > self.peak.load(Relaxed) {
            self.peak.fetch_max(used, Relaxed);
        }
        self.calls.fetch_add(1, Relaxed);
    }

    /// Counts a free.
    #[inline]
    pub fn freed(&self, size: usize) {
        self.used.fetch_sub(size, Relaxed);
    }

    /// The figures so far.
    pub fn usage(&self) -> Usage {
        let used = self.used.load(Relaxed);
        Usage { used, peak: self.peak.load(Relaxed).max(used), calls: self.calls.load(Relaxed) }
    }
}
