//! Making one move that a policy has chosen, within the budget.

use core::ops::Range;

use crate::blocks::Renumbered;
use crate::blocks::id::Owner;
use crate::blocks::record::{Hints, Index, Record, State};
use crate::blocks::{Blocks, MOST_PROBES, Place};
use crate::budget::Meter;
use crate::{BlockId, Move, PendingMove};

/// A step is meant for each frame, and this is 60 frames rounded up to a power of two. The planner
/// waits that long for what may never happen: a GPU finishes a copy in a few frames, and a second's
/// delay in compaction is not felt.
pub(super) const STEPS_PER_SECOND: u32 = 64;

/// What a search for a hole is charged, in records read: half of the most that it looks at.
pub(super) const READS_PER_SEARCH: u64 = MOST_PROBES as u64 / 2;

/// Whoever owns the bytes.
pub(crate) trait Mover {
    /// Whether every move goes to [`start`](Self::start) and none to [`carry`](Self::carry).
    const IN_TWO_PHASES: bool = false;
    /// Whether [`is_guarded`](Self::is_guarded) is ever true.
    const HAS_GUARDS: bool = false;

    /// Whether a live block is in use, so that it would refuse to move now. Only a hint.
    fn is_guarded(&self, _block: &Record) -> bool {
        false
    }

    /// Starts to load what carrying this block would need. It may be one that cannot move.
    fn prepare(&self, _block: &Record) {}

    /// How many bytes of pages would take a fault if these offsets were written.
    fn cold_bytes(&self, _offsets: Range<u64>) -> u64 {
        0
    }

    /// Copies `part` of a block, in offsets from its start. The parts of one move come in order,
    /// and with the last the block is at its new place. False refuses, and ends the move with the
    /// block at its old place.
    ///
    /// The two places may overlap if the first part is also the last. Among blocks that have guards,
    /// they also may in a *long slide*, which goes down. Only its first part may be refused, since
    /// from then on the block is whole in neither place.
    fn carry(&mut self, planned: Move, part: Range<u64>) -> bool;

    fn start(&mut self, _pending: PendingMove) {
        unreachable!("this mover carries its blocks at once");
    }

    /// Tells of a move that is done, once the records say so too.
    fn moved(&mut self, _done: Move) {}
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

    pub(super) fn has_long_slide(&self) -> bool {
        self.copy().is_some_and(Move::overlaps)
    }

    #[inline]
    pub(super) fn follow(&mut self, renumbered: Renumbered) {
        if let Some((pending, _)) = &mut self.copy {
            pending.follow(renumbered);
        }
    }

    /// Whether no move is pending and no range is held.
    pub(super) fn is_idle(&self, blocks: &Blocks) -> bool {
        self.pending == 0 && blocks.held().bytes == 0
    }

    /// Whether to wait one more step for the pending moves and the held ranges. A move may have
    /// been dropped, so after a while they count as pinned.
    pub(super) fn wait(&mut self, blocks: &Blocks) -> bool {
        let waits = !self.is_idle(blocks) && self.waited < STEPS_PER_SECOND;
        self.waited += u32::from(waits);
        waits
    }

    pub(super) fn note_progress(&mut self) {
        self.waited = 0;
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

/// Ends a move when it is dropped, so that a copy that panics leaves its block where it was.
struct Underway<'a> {
    blocks: &'a mut Blocks,
    transit: &'a mut Transit,
    pending: Option<PendingMove>,
    has_arrived: bool,
}

impl Drop for Underway<'_> {
    fn drop(&mut self) {
        if let Some(pending) = self.pending.take() {
            self.transit.end_move(self.blocks, pending, self.has_arrived);
        }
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
    /// Both places are taken for now, and other moves may follow in this step.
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
    /// Whether a block's old place is free as soon as it moves.
    #[inline]
    pub(super) fn may_overlap(&self) -> bool {
        !M::IN_TWO_PHASES && self.blocks.held().frames == 0
    }

    #[inline]
    pub(super) fn mobility(&self, block: &Record) -> Mobility {
        let whole = block.size <= self.meter.largest_move();
        match (whole, self.may_overlap()) {
            _ if block.pinned || block.state != State::Placed => Mobility::Fixed,
            (true, true) => Mobility::Free,
            (true, false) => Mobility::Apart,
            (false, _) if block.hints.contains(Hints::DIVISIBLE) => Mobility::Apart,
            (false, _) => Mobility::TooLarge,
        }
    }

    /// Called at each block of a walk that moves most of them, so that their moves need not wait for
    /// memory.
    #[inline]
    pub(super) fn look_ahead(&self, index: Index, next: impl Fn(&Record) -> Index) {
        self.mover.prepare(self.blocks.prepare_walk(index, next));
    }

    /// Moves a block to a place that suits its [`mobility`](Self::mobility).
    #[inline]
    pub(super) fn carry(&mut self, index: Index, place: Place) -> Outcome {
        let Record { offset, size, tag, .. } = self.blocks[index];
        let block = BlockId { owner: self.transit.owner, index, generation: tag };
        let planned = Move { block, from: offset, to: place.offset, size };
        let whole = size <= self.meter.largest_move();
        let cold = if whole { self.mover.cold_bytes(planned.to..planned.to + size) } else { 0 };
        if !self.meter.affords(if whole { size } else { 1 }, cold) {
            return Outcome::OutOfBudget;
        }
        if !(whole && self.may_overlap()) {
            return self.begin(planned, place);
        }
        self.blocks.prepare_move(index, place);
        if !self.mover.carry(planned, 0..size) {
            return Outcome::Refused;
        }
        self.blocks.relocate(index, place);
        self.transit.count_descent(&planned);
        self.spend(size, cold);
        self.mover.moved(planned);
        Outcome::Moved
    }

    fn begin(&mut self, planned: Move, place: Place) -> Outcome {
        assert!(self.transit.copy.is_none(), "a step ends once it has begun a long copy");
        // Each pending move has two records set aside, and a range that it has vacated keeps one.
        let records = 2 * (self.transit.pending + 1) + self.blocks.held().vacated;
        if records > 2 * self.transit.most_pending {
            return Outcome::OutOfBudget;
        }
        let Some(pending) = self.blocks.begin_move(planned, place) else { return Outcome::Refused };
        (self.transit.pending, self.transit.waited) = (self.transit.pending + 1, 0);
        if M::IN_TWO_PHASES {
            self.spend(planned.size, 0);
            self.mover.start(pending);
            return Outcome::Started;
        }
        if self.blocks.held().frames != 0 {
            // The move is made at once, but its old place is no hole yet.
            let mut underway = Underway {
                blocks: self.blocks,
                transit: self.transit,
                pending: Some(pending),
                has_arrived: false,
            };
            let carried = self.mover.carry(planned, 0..planned.size);
            underway.has_arrived = true;
            drop(underway);
            debug_assert!(carried, "only a heap's blocks refuse, and a heap holds no ranges");
            self.spend(planned.size, 0);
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
        let start = planned.to + *copied;
        let most = self.meter.bytes_left().min(planned.size - *copied);
        let len = self.meter.slice(most, self.mover.cold_bytes(start..start + most));
        let (part, cold) = (*copied..*copied + len, self.mover.cold_bytes(start..start + len));
        if len == 0 || !self.meter.affords(len, cold) {
            return false;
        }
        let carried = self.mover.carry(planned, part.clone());
        *copied = part.end;
        if carried {
            self.spend(len, cold);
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
    fn spend(&mut self, bytes: u64, cold: u64) {
        self.meter.spend(bytes, cold);
        self.transit.bytes_moved = self.transit.bytes_moved.saturating_add(bytes);
    }

    /// The lowest place for a block in its own hole and its own range, if that is lower.
    #[inline]
    pub(super) fn slide_down(&self, index: Index) -> Option<Place> {
        let block = &self.blocks[index];
        let distance = block.offset - self.blocks.floor(index);
        self.can_slide(block, distance)
            .then(|| Place { owner: index, offset: block.offset - distance })
    }

    /// The highest place for a block in its own range and the hole above it, if that is higher.
    #[inline]
    pub(super) fn slide_up(&self, index: Index) -> Option<Place> {
        let block = &self.blocks[index];
        let distance =
            self.blocks.highest_before(block.above, self.blocks.shape(index))? - block.offset;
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
