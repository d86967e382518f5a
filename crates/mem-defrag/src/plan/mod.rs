//! The planner: which blocks move in one step. It computes with numbers, and a [`Mover`] copies.
//!
//! While blocks are being allocated, most holes are soon filled again, so closing them all would be
//! wasted. A heap with room to spare then moves nothing. Any other has its large holes widened
//! ([`widen`]), with the credit that allocation has earned ([`pace`]). When allocation pauses, the
//! planner compacts everything ([`settle`]). Before that, a heap that is spread out has its top
//! blocks moved down.
//!
//! `docs/defragmenting.md` explains this policy, and has the measurements behind its constants.
//!
//! Invariants, on which the heaps' unsafe code relies:
//! 1. A mover is asked to carry only a block that is not pinned, and only into a range that holds
//!    no other block. The records change if, and only if, it has carried the last part.
//! 2. A [long slide](Mover::carry) is cancelled only if its block is freed or emptied. The heap must
//!    neither pin that block nor give it another size meanwhile.

#![forbid(unsafe_code)]

mod carry;
mod make_room;
mod pace;
mod settle;
// Miri has nothing to find in safe code.
#[cfg(all(test, not(miri)))]
mod tests;
mod widen;

pub(crate) use carry::{AtOnce, InTwoPhases, Mover};
use carry::{Carrier, Transit};
use make_room::Clearing;
#[cfg(all(test, feature = "std", not(loom), not(miri)))]
pub(crate) use make_room::SLICE;
pub(crate) use pace::Demand;
use pace::Pace;
use settle::Settling;
use widen::Job;

use crate::blocks::id::Owner;
use crate::blocks::record::Index;
use crate::blocks::shape::Shape;
use crate::blocks::{Blocks, Renumbered};
use crate::budget::Meter;
use crate::{Budget, Move, PendingMove, Step};

#[derive(Debug)]
pub(crate) struct Planner {
    transit: Transit,
    pace: Pace,
    job: Option<Job>,
    settling: Settling,
    /// The hole that `make_room` cleared last. A bounded search could miss it.
    cleared: Option<Index>,
    clearing: Clearing,
    /// Whether the last step was part of a full compaction, moved something and did not finish.
    is_compacting: bool,
}

impl Planner {
    pub(crate) fn new(owner: Owner, most_pending: usize) -> Self {
        Self {
            transit: Transit::new(owner, most_pending),
            pace: Pace::default(),
            job: None,
            settling: Settling::default(),
            cleared: None,
            clearing: Clearing::NEW,
            is_compacting: false,
        }
    }

    pub(crate) fn step(
        &mut self,
        blocks: &mut Blocks,
        demand: Demand,
        meter: &mut Meter,
        mover: &mut impl Mover,
    ) -> Step {
        let moved_before = self.transit.bytes_moved;
        let paused = self.pace.begin_step(blocks, demand) || meter.is_unlimited();
        let mut carrier = Carrier { blocks, transit: &mut self.transit, meter, mover };
        if carrier.resume_copy() {
            if paused {
                self.job = None;
                self.settling.advance(&mut carrier);
            } else if !(self.pace.is_spread_out(carrier.blocks)
                && self.settling.lower_top(&mut carrier))
            {
                widen::advance(&mut self.job, &self.pace, &mut carrier);
            }
        }
        carrier.meter.step.settled = self.settling.is_over(&carrier);
        self.is_compacting = paused && carrier.meter.step.moves != 0 && !carrier.meter.step.settled;
        if !paused {
            self.pace.pay(blocks, self.transit.bytes_moved - moved_before);
        }
        meter.step
    }

    /// `None` if no window of movable blocks has enough room. While it [`is_clearing`](Self::is_clearing)
    /// afterwards, the caller must call it again for the same `shape`.
    pub(crate) fn make_room(
        &mut self,
        blocks: &mut Blocks,
        shape: Shape,
        mover: &mut impl Mover,
    ) -> Option<Step> {
        self.job = None;
        let meter = &mut Meter::new(Budget::UNLIMITED, 0);
        let mut carrier = Carrier { blocks, transit: &mut self.transit, meter, mover };
        self.cleared = make_room::clear(&mut carrier, shape, &mut self.clearing);
        if !self.is_clearing() {
            self.clearing = Clearing::NEW;
            self.cleared?;
        }
        Some(meter.step)
    }

    /// Whether [`make_room`](Self::make_room) has paused, as it does only among blocks that threads share.
    pub(crate) fn is_clearing(&self) -> bool {
        self.clearing.is_paused()
    }

    /// The offset below which the holes are about to be filled, or else 0.
    pub(crate) fn being_filled(&self, blocks: &Blocks) -> u64 {
        if self.is_compacting { settle::line(blocks) } else { 0 }
    }

    /// Corrects every index that is kept from one step to the next.
    #[inline]
    pub(crate) fn follow(&mut self, renumbered: Renumbered) {
        self.transit.follow(renumbered);
        self.settling.follow(renumbered);
        self.clearing.follow(renumbered);
        if let Some(job) = &mut self.job {
            job.follow(renumbered);
        }
        self.cleared = self.cleared.and_then(|owner| renumbered.apply(owner));
    }

    pub(crate) fn cleared(&self) -> Option<Index> {
        self.cleared
    }

    pub(crate) fn end_move(&mut self, blocks: &mut Blocks, pending: PendingMove, arrived: bool) {
        self.transit.end_move(blocks, pending, arrived);
    }

    /// A range that was held has become free.
    pub(crate) fn note_release(&mut self) {
        self.transit.note_progress();
    }

    /// Whether this block is being copied over several steps.
    #[inline]
    pub(crate) fn is_copying(&self, index: Index) -> bool {
        self.transit.copy().is_some_and(|copy| copy.block.index == index)
    }

    /// The size of the destination of that copy.
    #[inline]
    pub(crate) fn reserved_for_copy(&self) -> u64 {
        self.transit.copy().map_or(0, Move::new_ground)
    }

    /// Whether that copy is a [long slide](Mover::carry).
    pub(crate) fn has_long_slide(&self) -> bool {
        self.transit.has_long_slide()
    }

    #[cold]
    pub(crate) fn cancel_copy(&mut self, blocks: &mut Blocks) {
        self.transit.cancel_copy(blocks);
    }

    pub(crate) fn bytes_moved(&self) -> u64 {
        self.transit.bytes_moved
    }
}
