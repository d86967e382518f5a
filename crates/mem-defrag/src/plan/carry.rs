//! Making one move that a policy has chosen, within the budget.

use core::ops::Range;

use crate::budget::Meter;
use crate::range::blocks::{Blocks, Place};
use crate::range::id::Owner;
use crate::range::record::{Hints, Index, Record, State};
use crate::{BlockId, Move, PendingMove};

/// Whoever owns the bytes.
pub(crate) trait Mover {
    /// Whether every move goes to [`start`](Self::start) and none to [`carry`](Self::carry).
    const IN_TWO_PHASES: bool = false;
    /// Whether [`is_guarded`](Self::is_guarded) is ever true.
    const HAS_GUARDS: bool = false;

    /// Whether a live block is in use, so that it would refuse to move now. Only a hint.
    fn is_guarded(&self, _index: Index) -> bool {
        false
    }

    /// Copies `part` of a block, in offsets from its start. The parts of one move come in order,
    /// and with the last the block is at its new place. Only if the first is also the last may
    /// the two places overlap. False refuses, and ends the move with the block at its old place.
    fn carry(&mut self, planned: Move, part: Range<u64>) -> bool;

    fn start(&mut self, _pending: PendingMove) {
        unreachable!("this mover carries its blocks at once");
    }

    /// Tells of a move that is done, once the records say so too.
    fn moved(&mut self, _done: Move) {}

    /// Says that compaction is leaving this hole behind, so it will probably stay empty. False
    /// ends the step, and asks to be told again in the next.
    fn hole_stays(&mut self, _hole: Range<u64>) -> bool {
        true
    }
}

pub(crate) struct AtOnce<F>(pub(crate) F);

impl<F: FnMut(Move)> Mover for AtOnce<F> {
    #[inline]
    fn carry(&mut self, planned: Move, part: Range<u64>) -> bool {
        debug_assert_eq!(part, 0..planned.size, "only a heap's blocks are divisible");
        self.0(planned);
        true
    }
}

pub(crate) struct InTwoPhases<F>(pub(crate) F);

impl<F: FnMut(PendingMove)> Mover for InTwoPhases<F> {
    const IN_TWO_PHASES: bool = true;

    fn carry(&mut self, _: Move, _: Range<u64>) -> bool {
        unreachable!("this mover only starts moves");
    }

    fn start(&mut self, pending: PendingMove) {
        self.0(pending);
    }
}

/// The moves that are under way between steps, and the totals of those that are done.
#[derive(Debug)]
pub(super) struct Transit {
    owner: Owner,
    /// A block that is being copied over several steps, and how far that has come.
    copy: Option<(PendingMove, u64)>,
    /// How many moves await their second phase, that one included.
    pending: usize,
    /// How many the table has records for.
    most_pending: usize,
    /// Steps spent waiting since one of them began or ended.
    waited: u32,
    pub(super) bytes_moved: u64,
    /// The sum of size times distance moved downward. Compaction makes progress if this grows.
    pub(super) descent: i128,
}

impl Transit {
    pub(super) fn new(owner: Owner, most_pending: usize) -> Self {
        Self { owner, copy: None, pending: 0, most_pending, waited: 0, bytes_moved: 0, descent: 0 }
    }

    #[inline]
    pub(super) fn copy(&self) -> Option<&Move> {
        self.copy.as_ref().map(|(pending, _)| &**pending)
    }

    pub(super) fn is_idle(&self) -> bool {
        self.pending == 0
    }

    /// Whether to wait one more step for the pending moves. One may have been dropped, so after
    /// a while they count as pinned.
    pub(super) fn wait(&mut self) -> bool {
        const PATIENCE: u32 = 64;
        let waits = !self.is_idle() && self.waited < PATIENCE;
        self.waited += u32::from(waits);
        waits
    }

    pub(super) fn cancel_copy(&mut self, blocks: &mut Blocks) {
        if let Some((pending, _)) = self.copy.take() {
            self.end_move(blocks, pending, false);
        }
    }

    pub(super) fn end_move(&mut self, blocks: &mut Blocks, pending: PendingMove, arrived: bool) {
        (self.pending, self.waited) = (self.pending - 1, 0);
        if arrived {
            self.count_descent(&pending);
        }
        blocks.end_move(pending, arrived);
    }

    #[inline]
    fn count_descent(&mut self, done: &Move) {
        let distance = i128::from(done.from) - i128::from(done.to);
        self.descent = self.descent.wrapping_add(distance.wrapping_mul(done.size.into()));
    }
}

/// How a block can move under this step's budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mobility {
    /// Anywhere, also onto part of itself.
    Free,
    /// Only into a hole that it does not overlap.
    Apart,
    /// Not within this budget.
    TooLarge,
    /// Not now: it is pinned or in transit.
    Fixed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    /// The block is at its new place.
    Moved,
    /// The new place is held for it, and other moves may follow in this step.
    Started,
    /// The new place is held for it, and its copy takes the rest of this step.
    Copying,
    /// Its owner is using it.
    Refused,
    /// The rest of the budget does not cover it.
    OutOfBudget,
}

/// All that a policy works with during one step.
pub(super) struct Carrier<'a, M> {
    pub(super) blocks: &'a mut Blocks,
    pub(super) transit: &'a mut Transit,
    pub(super) meter: &'a mut Meter,
    pub(super) mover: &'a mut M,
}

impl<M: Mover> Carrier<'_, M> {
    #[inline]
    pub(super) fn mobility(&self, block: &Record) -> Mobility {
        let whole = block.size <= self.meter.largest_move();
        match (whole, M::IN_TWO_PHASES) {
            _ if block.pinned || block.state != State::Placed => Mobility::Fixed,
            (true, false) => Mobility::Free,
            (true, true) => Mobility::Apart,
            (false, _) if block.hints.contains(Hints::DIVISIBLE) => Mobility::Apart,
            (false, _) => Mobility::TooLarge,
        }
    }

    /// Moves a block to a place that suits its [`mobility`](Self::mobility).
    #[inline]
    pub(super) fn carry(&mut self, index: Index, place: Place) -> Outcome {
        let Record { offset, size, generation, .. } = self.blocks[index];
        let block = BlockId { owner: self.transit.owner, index, generation };
        let planned = Move { block, from: offset, to: place.offset, size };
        let whole = size <= self.meter.largest_move();
        if !self.meter.affords(if whole { size } else { 1 }) {
            return Outcome::OutOfBudget;
        }
        if M::IN_TWO_PHASES || !whole {
            return self.begin(planned, place);
        }
        if !self.mover.carry(planned, 0..size) {
            return Outcome::Refused;
        }
        self.blocks.relocate(index, place);
        self.transit.count_descent(&planned);
        self.spend(size);
        self.mover.moved(planned);
        Outcome::Moved
    }

    fn begin(&mut self, planned: Move, place: Place) -> Outcome {
        if self.transit.pending == self.transit.most_pending {
            return Outcome::OutOfBudget;
        }
        let Some(pending) = self.blocks.begin_move(planned, place) else { return Outcome::Refused };
        (self.transit.pending, self.transit.waited) = (self.transit.pending + 1, 0);
        if M::IN_TWO_PHASES {
            self.spend(planned.size);
            self.mover.start(pending);
            return Outcome::Started;
        }
        self.transit.copy = Some((pending, 0));
        // The block is larger than the budget, so a copy that is over was refused.
        if self.resume_copy() { Outcome::Refused } else { Outcome::Copying }
    }

    /// Goes on with the copy that takes several steps. True if none is left under way.
    pub(super) fn resume_copy(&mut self) -> bool {
        let Some((pending, copied)) = &mut self.transit.copy else { return true };
        let planned = **pending;
        let part = *copied..*copied + self.meter.bytes_left().min(planned.size - *copied);
        if part.is_empty() || !self.meter.affords(part.end - part.start) {
            return false;
        }
        let carried = self.mover.carry(planned, part.clone());
        *copied = part.end;
        if carried {
            self.spend(part.end - part.start);
        }
        let over = !carried || part.end == planned.size;
        if over && let Some((pending, _)) = self.transit.copy.take() {
            self.transit.end_move(self.blocks, pending, carried);
            if carried {
                self.mover.moved(planned);
            }
        }
        over
    }

    #[inline]
    fn spend(&mut self, bytes: u64) {
        self.meter.spend(bytes);
        self.transit.bytes_moved = self.transit.bytes_moved.saturating_add(bytes);
    }

    /// The lowest place for a block in its own hole and its own range, if that is lower.
    #[inline]
    pub(super) fn slide_down(&self, index: Index) -> Option<Place> {
        let block = &self.blocks[index];
        let distance = block.hole & !(block.align() - 1);
        self.can_slide(block, distance)
            .then(|| Place { owner: index, offset: block.offset - distance })
    }

    /// The highest place for a block in its own range and the hole above it, if that is higher.
    #[inline]
    pub(super) fn slide_up(&self, index: Index) -> Option<Place> {
        let block = &self.blocks[index];
        let distance = self.blocks[block.above].hole & !(block.align() - 1);
        let place = Place { owner: block.above, offset: block.offset + distance };
        self.can_slide(block, distance).then_some(place)
    }

    #[inline]
    fn can_slide(&self, block: &Record, distance: u64) -> bool {
        match self.mobility(block) {
            Mobility::Free => distance > 0,
            Mobility::Apart => distance >= block.size,
            Mobility::TooLarge | Mobility::Fixed => false,
        }
    }
}

/// A block that a policy comes back to in a later step, unless it has been freed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bookmark {
    index: Index,
    generation: u32,
}

impl Bookmark {
    pub(super) fn new(blocks: &Blocks, index: Index) -> Self {
        Self { index, generation: blocks[index].generation }
    }

    pub(super) fn get(self, blocks: &Blocks) -> Option<Index> {
        let record = &blocks[self.index];
        let has_place = record.state == State::Placed || record.is_in_transit();
        (record.generation == self.generation && has_place).then_some(self.index)
    }
}
