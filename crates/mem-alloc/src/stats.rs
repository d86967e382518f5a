//! What every allocator reports about itself.

use core::fmt;

/// How much of its backing an allocator uses, in bytes. Every allocator's `stats()` gives one.
///
/// `used <= peak <= capacity`, and `used <= committed <= capacity`.
///
/// ```
/// let mut stack = mem_alloc::Stack::with_capacity(1024);
/// stack.alloc([0u8; 100]); // Padded to 104.
/// stack.reset();
/// stack.alloc(0u64);
/// let stats = stack.stats();
/// assert_eq!((stats.used, stats.peak, stats.capacity), (8, 104, 1024));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The bytes that blocks take now, with their padding and headers. A tag's `live` bytes in
    /// `mem-track` leave those out.
    pub used: usize,
    /// The most that `used` has been.
    pub peak: usize,
    /// The bytes that the allocator can use without asking the OS. Its resident memory is at most
    /// about this.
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
