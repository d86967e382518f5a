//! How full and how fragmented a heap or a range allocator is.

use core::fmt;

/// How full and how fragmented a heap or a range allocator is. Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DefragStats {
    /// How many blocks there are.
    pub blocks: usize,
    /// The bytes that blocks take. Both ranges of a [`PendingMove`](crate::PendingMove) count.
    pub used: u64,
    /// The part of `used` that was given up, and is held for
    /// [frames in flight](crate::RangeAllocator::set_frames_in_flight).
    pub held: u64,
    /// The most that `used` has been.
    pub peak: u64,
    /// The bytes in holes. `used + free` is the capacity.
    pub free: u64,
    /// The largest hole, or one that is within 2% of it.
    pub largest_hole: u64,
    /// Where the last block ends. When the blocks are compact, this is `used` and their padding.
    pub top: u64,
    /// The bytes that all steps so far have copied.
    pub bytes_moved: u64,
    /// The memory that the bookkeeping takes, which is apart from the capacity. It leaves out some
    /// tens of KiB that are always there, and what was touched up front and has not been used.
    pub tables: u64,
}

impl DefragStats {
    /// The share of the free bytes that is outside the largest hole, from 0 to 1.
    #[must_use]
    pub fn fragmentation(&self) -> f64 {
        (self.free - self.largest_hole) as f64 / self.free.max(1) as f64
    }
}

impl fmt::Display for DefragStats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { blocks, used, free, bytes_moved, tables, .. } = self;
        let percent = self.fragmentation() * 100.0;
        write!(
            f,
            "{used} bytes in {blocks} blocks, {free} free ({percent:.0}% fragmented), {bytes_moved} moved, {tables} in tables"
        )
    }
}
