//! The statistics and budgets that several allocators share, in C's layout.

use std::time::Duration;

use mem_alloc::Stats;
use mem_defrag::{Budget, DefragStats, Step};

/// An allocator's use of its memory, in bytes.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct keel_stats {
    /// Taken by blocks now, with their padding.
    pub used: usize,
    /// The most that `used` has been.
    pub peak: usize,
    /// Usable without asking the OS.
    pub committed: usize,
    /// The most that `used` can be.
    pub capacity: usize,
}

impl From<Stats> for keel_stats {
    fn from(Stats { used, peak, committed, capacity, .. }: Stats) -> Self {
        Self { used, peak, committed, capacity }
    }
}

/// How full and how fragmented a heap or a range allocator is.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct keel_defrag_stats {
    /// How many blocks there are.
    pub blocks: u64,
    /// The bytes in blocks, with those held for moves and for frames in flight.
    pub used: u64,
    /// The bytes in holes.
    pub free: u64,
    /// The largest hole, or one that is within 2% of it.
    pub largest_hole: u64,
    /// Where the last block ends.
    pub top: u64,
    /// The bytes that all steps so far have copied.
    pub bytes_moved: u64,
}

impl From<DefragStats> for keel_defrag_stats {
    fn from(stats: DefragStats) -> Self {
        let DefragStats { blocks, used, free, largest_hole, top, bytes_moved, .. } = stats;
        Self { blocks: blocks as u64, used, free, largest_hole, top, bytes_moved }
    }
}

/// The most that one step of defragmenting may do. A field that is 0 sets no limit, but a step whose
/// budget is all zeroes moves nothing. To compact everything at once, allow `SIZE_MAX` bytes.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct keel_budget {
    /// Bytes copied. This also limits the step's other work.
    pub bytes: usize,
    /// Blocks moved.
    pub moves: usize,
    /// No move starts after this long.
    pub nanoseconds: u64,
}

impl From<keel_budget> for Budget {
    fn from(keel_budget { bytes, moves, nanoseconds }: keel_budget) -> Self {
        let or_unlimited = |limit| if limit == 0 { usize::MAX } else { limit };
        let budget = Self::bytes(or_unlimited(bytes)).and_moves(or_unlimited(moves));
        match (bytes, moves, nanoseconds) {
            // A caller who passes on the time that a frame has left must not get a step with no end.
            (0, 0, 0) => Self::bytes(0).and_moves(0),
            (.., 0) => budget,
            _ => budget.and_time(Duration::from_nanos(nanoseconds)),
        }
    }
}

/// What one step of defragmenting did.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct keel_step {
    /// The moves made.
    pub moves: usize,
    /// The bytes copied.
    pub bytes: usize,
    /// The blocks that stay in place because they cannot move within this budget.
    pub too_large: usize,
    /// Whether the blocks are as compact as they can be.
    pub settled: bool,
}

impl From<Step> for keel_step {
    fn from(Step { moves, bytes, too_large, settled, .. }: Step) -> Self {
        Self { moves, bytes, too_large, settled }
    }
}
