//! Moves, and the two phases of one that takes time.
#![forbid(unsafe_code)]

use super::id::BlockId;
use super::record::{COPY, Hints, Index, State};
use super::shape::Shape;
use super::{Blocks, Place, Renumbered};

/// A block's change of place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Move {
    /// The block.
    pub block: BlockId,
    /// Its old offset.
    pub from: u64,
    /// Its new offset.
    pub to: u64,
    /// How many bytes to copy.
    pub size: u64,
}

impl Move {
    /// How much of the new range lies outside the old one.
    pub(crate) fn new_ground(&self) -> u64 {
        self.size.min(self.from.abs_diff(self.to))
    }

    pub(crate) fn overlaps(&self) -> bool {
        self.new_ground() < self.size
    }
}

/// A move whose copy takes time, as on a GPU. Its two ranges never overlap, and both are held
/// until it is [confirmed](crate::RangeAllocator::confirm) or
/// [cancelled](crate::RangeAllocator::cancel). Dropping it instead holds them for good, and
/// compaction works around them after a while.
#[derive(Debug, PartialEq, Eq)]
#[must_use = "both ranges are held until the move is confirmed or cancelled"]
pub struct PendingMove {
    planned: Move,
    reservation: Index,
}

impl PendingMove {
    /// Its block is not the one that was freed.
    pub(crate) fn follow(&mut self, renumbered: Renumbered) {
        let index = &mut self.planned.block.index;
        *index = renumbered.apply(*index).expect("a free cancels its block's copy");
    }
}

impl core::ops::Deref for PendingMove {
    type Target = Move;

    fn deref(&self) -> &Move {
        &self.planned
    }
}

/// What became of a block whose move was [confirmed](crate::RangeAllocator::confirm). With
/// [frames in flight](crate::RangeAllocator::set_frames_in_flight), a range is held before it is free.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "the block may not be at its new offset"]
pub enum MoveOutcome {
    /// It is at its new offset, and the old range is free.
    Moved,
    /// It was [written](crate::RangeAllocator::get_for_write) meanwhile, so it is still at its old
    /// offset, and the new range is free.
    Stayed,
    /// It was freed meanwhile, and both ranges are free.
    Freed,
}

impl Blocks {
    /// Holds `place`, a hole, for the block. `None` if there is no record for that. A move that is
    /// the only one under way has the record [`COPY`]. One that overlaps must go down.
    pub(crate) fn begin_move(&mut self, planned: Move, place: Place) -> Option<PendingMove> {
        let index = planned.block.index;
        let shape = Shape { size: planned.new_ground(), ..self.shape(index) };
        let reservation = if self[COPY].state == State::Spare {
            self.describe(COPY, shape.size, shape.align, State::Reserved);
            COPY
        } else {
            self.new_record(shape.size, shape.align, State::Reserved)?
        };
        self.set_shape(reservation, shape);
        self.insert(reservation, place);
        self.reserved += shape.size;
        self[index].state = State::Leaving;
        Some(PendingMove { planned, reservation })
    }

    /// Ends a move with the block at its new place or at its old one. If the block was freed
    /// meanwhile, both become holes.
    pub(crate) fn end_move(&mut self, pending: PendingMove, arrived: bool) {
        let index = pending.block.index;
        self.reserved -= self[pending.reservation].size;
        if self.held.frames != 0 {
            return self.end_move_and_hold(pending, arrived);
        }
        let owner = self.remove(pending.reservation);
        self.recycle_any(pending.reservation);
        if self[index].state == State::Abandoned {
            self.remove(index);
            self.recycle(index);
            return;
        }
        self[index].state = State::Placed;
        if arrived {
            self.relocate(index, Place { owner, offset: pending.to });
        } else {
            self[index].hints.insert(Hints::DECLINED);
        }
    }

    /// As [`end_move`](Self::end_move), but what would become a hole is held. That goes for the
    /// destination of a cancelled move too, which its copy may yet write.
    #[cold]
    fn end_move_and_hold(
        &mut self,
        PendingMove { planned, reservation }: PendingMove,
        arrived: bool,
    ) {
        let index = planned.block.index;
        if self[index].state == State::Abandoned {
            self.hold(index, State::Vacated);
        } else if arrived {
            // The two records trade places.
            let owner = self.remove(reservation);
            let above = self[index].above;
            self[index].state = State::Placed;
            self.relocate(index, Place { owner, offset: planned.to });
            let owner = if self[above].hole_start() <= planned.from { above } else { index };
            self.insert(reservation, Place { owner, offset: planned.from });
        } else {
            self[index].state = State::Placed;
            self[index].hints.insert(Hints::DECLINED);
        }
        self.hold(reservation, State::Vacated);
    }
}
