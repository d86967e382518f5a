//! Growing and shrinking the space of offsets.

use mem_alloc::internal::or_panic;
use mem_alloc::{AllocError, AllocErrorKind};

use super::RangeAllocator;

impl RangeAllocator {
    /// The allocator hands out the offsets `0..capacity()`.
    #[must_use]
    pub fn capacity(&self) -> u64 {
        self.blocks.capacity()
    }

    /// Adds offsets at the top, up to `new_capacity`, in O(1). If there are that many already, it
    /// does nothing. Every block and pending move keeps its offsets, and `max_blocks` is unchanged.
    ///
    /// ```
    /// let mut ranges = mem_defrag::RangeAllocator::with_capacity(100, 10);
    /// let first = ranges.alloc(80, 1);
    /// ranges.grow(200);
    /// let second = ranges.alloc(120, 1);
    /// assert_eq!([ranges.get(first), ranges.get(second)], [Some(0..80), Some(80..200)]);
    ///
    /// ranges.free(second)?;
    /// assert_eq!(ranges.shrink_to(0), 80);
    /// # Ok::<(), mem_defrag::StaleError>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If `new_capacity` is above `i64::MAX`.
    #[track_caller]
    pub fn grow(&mut self, new_capacity: u64) {
        or_panic(self.try_grow(new_capacity));
    }

    /// As [`grow`](Self::grow), but a refusal is an error.
    pub fn try_grow(&mut self, new_capacity: u64) -> Result<(), AllocError> {
        if i64::try_from(new_capacity).is_err() {
            return Err(self.error(AllocErrorKind::SizeOverflow, new_capacity, 1));
        }
        if new_capacity > self.capacity() {
            self.blocks.set_capacity(new_capacity);
        }
        Ok(())
    }

    /// Gives up free offsets at the top, down to `min_capacity`, in O(1), and returns the new
    /// capacity. That is never below the [`top`](crate::DefragStats::top), which counts the ranges of
    /// pending moves and those held for frames in flight. Steps bring the top down.
    pub fn shrink_to(&mut self, min_capacity: u64) -> u64 {
        let capacity = min_capacity.clamp(self.defrag_stats().top, self.capacity());
        self.blocks.set_capacity(capacity);
        capacity
    }
}
