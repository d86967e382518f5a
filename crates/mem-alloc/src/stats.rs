//! What every allocator reports about itself.

use core::fmt;

/// An allocator's use of its backing, in bytes.
///
/// `used <= peak <= capacity`, and `used <= committed <= capacity`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Taken by blocks now, with their padding and headers.
    pub used: usize,
    /// The most that `used` has been.
    pub peak: usize,
    /// Usable without asking the OS. Resident memory is at most about this.
    pub committed: usize,
    /// The most that `used` can be.
    pub capacity: usize,
}

impl Stats {
    /// For the other Keel crates. Not part of the API, since there may be more fields one day.
    #[doc(hidden)]
    #[must_use]
    pub const fn new(used: usize, peak: usize, committed: usize, capacity: usize) -> Self {
        Self { used, peak, committed, capacity }
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { used, peak, committed, capacity } = self;
        write!(f, "{used} bytes used, {peak} at peak, {committed} committed, of {capacity}")
    }
}
