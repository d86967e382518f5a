//! What is known about one block.

use mem_alloc::internal::Zeroable;

/// A record's place in the table.
pub(crate) type Index = u32;

/// Twice an index is one too, for a handle's sake.
pub(crate) const MOST_RECORDS: usize = Index::MAX as usize / 2;

/// The record that follows the last block and precedes the first. Its hole is the top hole.
/// In the list of spare records it stands for "none".
pub(crate) const END: Index = 0;

/// The record that holds the destination of a copy over several steps, and never names a block. If
/// a copy took a spare record, the names of new blocks would depend on whether one was under way,
/// and so on the budget, the clock and the heap's address.
pub(crate) const COPY: Index = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum State {
    /// Describes no block.
    Spare,
    /// A block of no bytes, which is in no list.
    Empty,
    /// A block in its place.
    Placed,
    /// The source of a move under way.
    Leaving,
    /// The source of a move under way, which its owner has freed.
    Abandoned,
    /// The destination of a move under way.
    Reserved,
    /// A freed block's range, which is held for the frames in flight.
    Freed,
    /// A range that a move has given up, which is held likewise.
    Vacated,
}

/// A block, and the hole just below it. A hole needs no record of its own, so freeing a block
/// merges holes by adding two numbers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Record {
    pub(crate) offset: u64,
    pub(crate) size: u64,
    /// The size of the hole that ends at `offset`.
    pub(crate) hole: u64,
    /// The hole of `above`, or `u32::MAX` if it is that large. With this copy, a free only writes
    /// its neighbours' records, and need not wait for them to reach the cache.
    pub(crate) hole_above: u32,
    /// The neighbours by offset. `above` also links the spare records.
    pub(crate) below: Index,
    pub(crate) above: Index,
    /// A range allocator's record has its generation here, which goes up when the block is freed. A
    /// heap's has the index of the block's name.
    pub(crate) tag: u32,
    pub(super) align_log: u8,
    pub(crate) state: State,
    pub(crate) pinned: bool,
    pub(crate) hints: Hints,
    /// Its hole was sent to the back of its bin, and has not changed since. It is no hint, as
    /// clearing a bit would be a read.
    pub(super) demoted: bool,
}

static_assertions::const_assert!(size_of::<Record>() <= 48);

// SAFETY: each field is a number, or is one byte for which zero is valid.
unsafe impl Zeroable for Record {}

bitflags::bitflags! {
    /// What the planner should know about a block.
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Hints: u8 {
        /// It is plain bytes, which may be copied over several steps.
        const DIVISIBLE = 1;
        /// Its last move was cancelled, so the next pass leaves it alone.
        const DECLINED = 2;
        /// Its heap has an extra entry for it. The planner ignores this.
        const HAS_EXTRA = 4;
        /// It had a guard when the latest `make_room` began. Steps ignore this.
        const GUARDED = 8;
        /// It was written after its pending move began, so that copy is out of date.
        const WRITTEN = 16;
        /// Its alignment is no power of two, and is the record's note in the table.
        const STRIDE = 32;
        /// Its kind is `RangeKind::Optimal`.
        const OPTIMAL = 64;
    }
}

impl Record {
    pub(super) const SPARE: Self = Self {
        offset: 0,
        size: 0,
        hole: 0,
        hole_above: 0,
        below: END,
        above: END,
        tag: 0,
        align_log: 0,
        state: State::Spare,
        pinned: false,
        hints: Hints::empty(),
        demoted: false,
    };

    /// The largest power of two that divides the alignment. For a heap's block, that is all of it.
    #[inline(always)]
    pub(crate) fn align(&self) -> u64 {
        1 << self.align_log
    }

    #[inline(always)]
    pub(crate) fn end(&self) -> u64 {
        self.offset + self.size
    }

    #[inline(always)]
    pub(crate) fn hole_start(&self) -> u64 {
        self.offset - self.hole
    }

    #[inline(always)]
    pub(super) fn set_below(&mut self, below: Index, hole: u64) {
        (self.below, self.hole, self.demoted) = (below, hole, false);
    }

    #[inline(always)]
    pub(super) fn set_above(&mut self, above: Index, hole: u64) {
        (self.above, self.hole_above) = (above, hole.try_into().unwrap_or(u32::MAX));
    }

    pub(crate) fn with_hole(self, hole: u64) -> Self {
        Self { hole, ..self }
    }

    /// The lowest offset in this record's hole for a block that asks only for a power of two.
    #[inline(always)]
    pub(crate) fn fit(&self, size: u64, align: u64) -> Option<u64> {
        let padding = self.hole_start().wrapping_neg() & (align - 1);
        (self.hole.checked_sub(padding)? >= size).then(|| self.hole_start() + padding)
    }

    /// Whether it is in the list of blocks.
    #[inline]
    pub(crate) fn has_place(&self) -> bool {
        !matches!(self.state, State::Spare | State::Empty)
    }

    /// Whether a move to or from this place is under way, or the place is about to be free.
    #[inline]
    pub(crate) fn is_in_transit(&self) -> bool {
        self.has_place() && self.state != State::Placed
    }
}
