//! The calls that move blocks. The planner chooses which.

use core::ops::Range;

use mem_alloc::{AllocError, AllocErrorKind};

use super::RangeAllocator;
use crate::blocks::record::{Hints, Index, State};
use crate::blocks::shape::Shape;
use crate::budget::Meter;
use crate::idle::Activity;
use crate::plan::{AtOnce, InTwoPhases, Mover};
use crate::{BlockId, Budget, Move, MoveOutcome, PendingMove, Step};

impl RangeAllocator {
    /// One step of compaction. `copy` is called for each move, in order, and must do it at once.
    /// A move's two ranges may overlap, as with `copy_within`, unless there are
    /// [frames in flight](Self::set_frames_in_flight).
    ///
    /// Call it once a frame. While blocks are being allocated, only moves that pay are made, and
    /// a step may do nothing. Once allocation has paused for long enough, steps go on until nothing can move lower.
    pub fn defragment_with(&mut self, budget: Budget, copy: impl FnMut(Move)) -> Step {
        self.step(budget, &mut AtOnce(copy))
    }

    /// One step of compaction, for copies that take time. `start` is given each move, and should
    /// start its copy. The block stays at its old offset until the move is confirmed. To write
    /// it meanwhile, use [`get_for_write`](Self::get_for_write). Up to 4096 moves are pending at
    /// once, and no more than `max_blocks`.
    ///
    /// A block that no hole holds cannot move this way, and counts as [too large](Step::too_large).
    /// With twice the largest block free at the top, no pins, and no block that is written during
    /// each of its moves, compaction always finishes.
    ///
    /// ```
    /// use mem_defrag::{Budget, MoveOutcome, RangeAllocator};
    ///
    /// let mut ranges = RangeAllocator::with_capacity(300, 10);
    /// let [old, mesh] = [100, 100].map(|size| ranges.alloc(size, 4));
    /// ranges.free(old)?;
    ///
    /// let mut copying = Vec::new();
    /// ranges.begin_moves(Budget::bytes(100), |pending| copying.push(pending));
    /// // Record a GPU copy for each. Until it is done, the mesh is drawn from its old range.
    /// assert_eq!(ranges.get(mesh), Some(100..200));
    ///
    /// for pending in copying {
    ///     assert_eq!(ranges.confirm(pending).unwrap(), MoveOutcome::Moved);
    /// }
    /// assert_eq!(ranges.get(mesh), Some(0..100));
    /// # Ok::<(), mem_defrag::StaleError>(())
    /// ```
    pub fn begin_moves(&mut self, budget: Budget, start: impl FnMut(PendingMove)) -> Step {
        self.step(budget, &mut InTwoPhases(start))
    }

    /// The block's range, for a caller who is about to write to it. If the block has a
    /// [`PendingMove`], that copy may miss the write. So confirming the move will leave the block
    /// where it was written, and it moves again later.
    ///
    /// This protects the write only from moves that have already begun. Finish the write before the
    /// next step, or order it ahead of that step's copies. If you already read from the move's new
    /// range, go back to this one before you confirm.
    #[must_use]
    pub fn get_for_write(&mut self, block: BlockId) -> Option<Range<u64>> {
        let index = self.index_of(block).ok()?;
        let record = &mut self.blocks[index];
        record.hints.set(Hints::WRITTEN, record.state == State::Leaving);
        self.get(block)
    }

    /// Says that a move's copy is done, and that its old range is read by nothing but the
    /// [frames in flight](Self::set_frames_in_flight), if there are any. The outcome tells
    /// whether the block is now at its new offset: it may have been [written](Self::get_for_write)
    /// or freed meanwhile. Another allocator's move is given back.
    pub fn confirm(&mut self, pending: PendingMove) -> Result<MoveOutcome, PendingMove> {
        self.end_move(pending, true)
    }

    /// Leaves the block at its old offset. The others still compact, and this one is tried again
    /// later. Another allocator's move is given back.
    pub fn cancel(&mut self, pending: PendingMove) -> Result<(), PendingMove> {
        self.end_move(pending, false).map(drop)
    }

    fn end_move(&mut self, pending: PendingMove, copied: bool) -> Result<MoveOutcome, PendingMove> {
        if pending.block.owner != self.id {
            return Err(pending);
        }
        let record = &mut self.blocks[pending.block.index];
        let arrived = copied && !record.hints.contains(Hints::WRITTEN);
        record.hints.remove(Hints::WRITTEN);
        let outcome = match record.state {
            State::Abandoned => MoveOutcome::Freed,
            _ if arrived => MoveOutcome::Moved,
            _ => MoveOutcome::Stayed,
        };
        self.planner.end_move(&mut self.blocks, pending, arrived);
        Ok(outcome)
    }

    /// Clears a hole for `size` offsets at `align` now, in time that grows with the number of
    /// blocks and the bytes that move. It has no budget, so it suits a loading thread or screen. It
    /// looks for the way that moves the fewest bytes. `copy` is as for
    /// [`defragment_with`](Self::defragment_with).
    ///
    /// With a [granularity](Self::with_granularity), the room is for a linear range. Room that is
    /// aligned to a page and a whole number of pages long suits either kind.
    ///
    /// It fails if too few bytes are free, or pinned blocks and alignment keep them apart.
    pub fn make_room_with(
        &mut self,
        size: u64,
        align: u64,
        copy: impl FnMut(Move),
    ) -> Result<Step, AllocError> {
        self.clear_room(size, align, &mut AtOnce(copy))
    }

    pub(crate) fn clear_room(
        &mut self,
        size: u64,
        align: u64,
        mover: &mut impl Mover,
    ) -> Result<Step, AllocError> {
        if align == 0 {
            return Err(self.error(AllocErrorKind::BadAlignment, size, align));
        }
        let shape = Shape::linear(size, align);
        if !self.is_clearing() && (size == 0 || self.find_at_any_cost(shape).is_ok()) {
            return Ok(Step::default());
        }
        let step = self.planner.make_room(&mut self.blocks, shape, mover);
        step.ok_or_else(|| self.no_room(size, size, align))
    }

    /// As [`Planner::is_clearing`](crate::plan::Planner::is_clearing).
    pub(crate) fn is_clearing(&self) -> bool {
        self.planner.is_clearing()
    }

    fn step(&mut self, budget: Budget, mover: &mut impl Mover) -> Step {
        let meter = &mut Meter::new(budget, self.len);
        let step = self.plan(meter, mover);
        meter.begin_pages();
        self.blocks.shrink_table(meter, Activity::Busy);
        step
    }

    /// As [`Planner::being_filled`](crate::plan::Planner::being_filled).
    pub(crate) fn being_filled(&self) -> u64 {
        self.planner.being_filled(&self.blocks)
    }

    /// The moves of one step.
    pub(crate) fn plan(&mut self, meter: &mut Meter, mover: &mut impl Mover) -> Step {
        self.planner.step(&mut self.blocks, core::mem::take(&mut self.demand), meter, mover)
    }

    /// Whether any block is being copied over several steps.
    #[inline(always)]
    pub(crate) fn has_copy(&self) -> bool {
        self.planner.reserved_for_copy() != 0
    }

    /// Whether this block is in a [long slide](Mover::carry).
    #[cfg(feature = "std")]
    pub(crate) fn is_sliding(&self, index: Index) -> bool {
        self.planner.is_copying(index) && self.planner.has_long_slide()
    }

    /// Cancels the copy of this block that is spread over several steps, if there is one.
    #[inline]
    pub(crate) fn keep_in_place(&mut self, index: Index) {
        if self.planner.is_copying(index) {
            self.planner.cancel_copy(&mut self.blocks);
        }
    }
}
