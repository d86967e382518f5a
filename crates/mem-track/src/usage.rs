//! What a tag or a `Mem` holds.
#![forbid(unsafe_code)]

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// What a [`Tag`](crate::Tag) or a `Mem` holds, in bytes as they were asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Held now.
    pub live: usize,
    /// The most that `live` has been.
    pub peak: usize,
    /// How many times a block was allocated or resized.
    pub calls: usize,
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes live, {} at peak, {} calls", self.live, self.peak, self.calls)
    }
}

/// A [`Usage`] that any thread can add to.
#[derive(Debug, Default)]
pub struct Counters {
    live: AtomicUsize,
    peak: AtomicUsize,
    calls: AtomicUsize,
}

impl Counters {
    /// Counts a call by which a block went from one size to another.
    #[inline]
    pub fn resized(&self, old_size: usize, new_size: usize) {
        let change = new_size.wrapping_sub(old_size);
        let live = self.live.fetch_add(change, Relaxed).wrapping_add(change);
        if live > self.peak.load(Relaxed) {
            self.peak.fetch_max(live, Relaxed);
        }
        self.calls.fetch_add(1, Relaxed);
    }

    /// Counts a free.
    #[inline]
    pub fn freed(&self, size: usize) {
        self.live.fetch_sub(size, Relaxed);
    }

    /// The figures so far.
    pub fn usage(&self) -> Usage {
        let live = self.live.load(Relaxed);
        Usage { live, peak: self.peak.load(Relaxed).max(live), calls: self.calls.load(Relaxed) }
    }
}
