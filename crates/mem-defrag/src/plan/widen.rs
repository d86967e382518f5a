//! Widening one large hole, by moving its neighbours out of the way.
//!
//! A request fails when no single hole holds it, so what counts is large holes. The planner
//! looks a bounded way up and down from the few largest, and picks the run of neighbours whose
//! removal most raises the sum of the holes' [`value`]s, per byte moved.

use core::ops::Range;

use super::carry::{Carrier, Mobility, Mover, Outcome, READS_PER_SEARCH};
use super::pace::{Pace, is_tight};
use crate::blocks::record::{END, Index, Record};
use crate::blocks::{Bookmark, Place, Renumbered};

/// How many of the largest holes to consider, besides the top one. Measured: with one, more loads
/// are refused, and beyond four the result is flat.
const ANCHORS: usize = 6;
/// How many blocks to look past, each way. It bounds the time of a choice. Measured: flat.
const REACH: usize = 128;
/// Nothing moves while the free bytes outside the largest hole are less than `1 / TOLERATED_SHARE` of
/// both the free and the used bytes. Measured: a larger number copies more and refuses no less.
const TOLERATED_SHARE: u64 = 32;
/// A run of blocks is moved only if `cost <= MOST_COST_PER_GAIN * gain`. The cost is the bytes copied.
/// The gain is the rise in the holes' [`value`], divided by `1.5 * sqrt(free bytes)`, which is what one
/// more byte adds to a hole of all the free bytes. Measured: the result is flat around this number.
const MOST_COST_PER_GAIN: u64 = 48;
/// A block that takes more steps than this to copy would hold two places for too long. Nothing
/// else can move meanwhile. Measured: flat.
const MOST_STEPS_PER_BLOCK: u64 = 8;
/// A move costs about as much as copying this many bytes more: the four records that it changes,
/// at a cache line each.
const MOVE_OVERHEAD: u64 = 4 * 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    Up,
    Down,
}

/// A run of blocks to get out of a hole's way, nearest first.
#[derive(Clone, Debug)]
pub(super) struct Job {
    next: Bookmark,
    left: usize,
    direction: Direction,
    /// The hole that the run is to leave. No block is sent to another hole in there.
    window: Range<u64>,
}

pub(super) fn advance(job: &mut Option<Job>, pace: &Pace, carrier: &mut Carrier<'_, impl Mover>) {
    if pace.has_just_allocated() {
        // The holes that the job counted on may be gone.
        *job = None;
    }
    loop {
        if job.is_none() {
            *job = choose(pace, carrier);
        }
        let Some(current) = job else { return };
        match current.advance(carrier) {
            Some(Outcome::Moved | Outcome::Started) if current.left > 0 => {}
            Some(Outcome::Moved | Outcome::Started) => *job = None,
            Some(Outcome::Copying) if current.left == 0 => return *job = None,
            Some(Outcome::Copying | Outcome::OutOfBudget) => return,
            Some(Outcome::Refused) | None => return *job = None,
        }
    }
}

impl Job {
    #[inline]
    pub(super) fn follow(&mut self, renumbered: Renumbered) {
        self.next.follow(renumbered);
    }

    /// Moves the next block. `None` if the heap has changed so that the job cannot go on.
    fn advance(&mut self, carrier: &mut Carrier<'_, impl Mover>) -> Option<Outcome> {
        if !carrier.meter.visit() {
            return Some(Outcome::OutOfBudget);
        }
        let index = self.next.get(carrier.blocks)?;
        let block = carrier.blocks[index];
        let place = out_of_the_way(carrier, index, self.direction, &self.window)?;
        let outcome = carrier.carry(index, place);
        carrier.meter.search(READS_PER_SEARCH);
        if outcome != Outcome::OutOfBudget {
            let next = if self.direction == Direction::Up { block.above } else { block.below };
            (self.next, self.left) = (Bookmark::new(carrier.blocks, next), self.left - 1);
        }
        Some(outcome)
    }
}

/// A place outside `window`, which adds the block's size to the hole. Failing that, the far side
/// of the hole, which only lets the hole pass.
pub(super) fn out_of_the_way(
    carrier: &Carrier<'_, impl Mover>,
    index: Index,
    direction: Direction,
    window: &Range<u64>,
) -> Option<Place> {
    let (blocks, block) = (&*carrier.blocks, &carrier.blocks[index]);
    if !matches!(carrier.mobility(block), Mobility::Free | Mobility::Apart) {
        return None;
    }
    let outside = |hole: &Record| {
        (hole.offset < window.start || hole.hole_start() > window.end)
            && hole.offset != block.offset
            && hole.hole_start() != block.end()
    };
    let top_is_small = blocks[END].hole < window.end - window.start && outside(&blocks[END]);
    let shape = blocks.shape(index);
    blocks
        .find_where(shape, outside)
        .or_else(|| blocks.place_in(END, shape).filter(|_| top_is_small))
        .or_else(|| match direction {
            Direction::Up => carrier.slide_down(index),
            Direction::Down => {
                carrier.slide_up(index).filter(|_| block.above != END || is_tight(blocks))
            }
        })
}

/// What a hole is worth: its size to the power 1.5, so that one hole is worth more than two of half
/// its size. The square would spend too much on the largest hole alone. Beyond `ample`, the curve
/// goes on in a straight line. Its slope is `1.5 * sqrt(size)`.
fn value(hole: u64, ample: u64) -> f64 {
    let curved = hole.min(ample);
    (curved as f64 + 1.5 * (hole - curved) as f64) * curved.isqrt() as f64
}

fn choose(pace: &Pace, carrier: &mut Carrier<'_, impl Mover>) -> Option<Job> {
    let blocks = &*carrier.blocks;
    let free = blocks.free_bytes();
    let scattered = free - blocks.largest_hole();
    let may_gain =
        !pace.has_room_to_spare(blocks) && scattered > free.min(blocks.used()) / TOLERATED_SHARE;
    if !(pace.is_at_risk(blocks) || (may_gain && pace.has_credit())) {
        return None;
    }
    // Worth is an estimate, so under a vast budget two jobs could undo each other without end.
    if carrier.meter.step.bytes as u64 > blocks.used() || carrier.meter.has_looked_too_long() {
        return None;
    }
    let mut largest = blocks.largest_holes();
    let anchors: [_; ANCHORS + 1] = core::array::from_fn(|rank| match rank {
        0 => Some((END, blocks[END].hole)),
        _ => largest.next().map(|owner| (owner, blocks[owner].hole)),
    });
    drop(largest);
    let anchors = || anchors.into_iter().flatten();
    // Half of the visits are left for the moves.
    let reach = (carrier.meter.visits_left() / (4 * (ANCHORS + 1))).min(REACH);
    let least = 1.5 * free.isqrt() as f64 / MOST_COST_PER_GAIN as f64;
    let (mut best, ample) = ((least, None), pace.ample_hole(blocks));
    for (anchor, size) in anchors() {
        // Filling a larger hole to widen a smaller one would be a loss.
        let others = anchors().filter(|&(other, hole)| other != anchor && hole <= size);
        let room = others.map(|(_, hole)| hole).max().unwrap_or(0);
        for direction in [Direction::Up, Direction::Down] {
            find_better_run(carrier, &mut best, anchor, direction, room, reach, ample);
        }
    }
    best.1
}

/// Looks at the runs of up to `reach` blocks beside a hole, expecting those of up to `room` bytes
/// to leave. Updates the best worth so far, and its job.
fn find_better_run(
    carrier: &mut Carrier<'_, impl Mover>,
    best: &mut (f64, Option<Job>),
    anchor: Index,
    direction: Direction,
    room: u64,
    reach: usize,
    ample: u64,
) {
    let value = |hole| value(hole, ample);
    let (owner, up) = (carrier.blocks[anchor], direction == Direction::Up);
    let first = if up { anchor } else { owner.below };
    let may_slide = up || anchor != END || is_tight(carrier.blocks);
    let largest = carrier.meter.largest_move().saturating_mul(MOST_STEPS_PER_BLOCK);
    let (mut index, mut window) = (first, owner.hole_start()..owner.offset);
    let (mut hole, mut cost, mut before) = (owner.hole, 0, value(owner.hole));
    for left in 1..=reach {
        if !carrier.meter.visit() {
            return;
        }
        let (blocks, block) = (&*carrier.blocks, &carrier.blocks[index]);
        let leaves = block.size <= room;
        let gets_out = match carrier.mobility(block) {
            Mobility::Free => leaves || may_slide,
            Mobility::Apart => {
                block.size <= largest && (leaves || (may_slide && block.size <= hole))
            }
            Mobility::TooLarge | Mobility::Fixed => false,
        };
        if !gets_out {
            return;
        }
        let beyond = if up { &blocks[block.above] } else { block };
        window = window.start.min(beyond.hole_start())..window.end.max(beyond.offset);
        hole += beyond.hole + if leaves { block.size } else { 0 };
        before += value(beyond.hole);
        cost += block.size + MOVE_OVERHEAD;
        let worth = (value(hole) - before) / cost as f64;
        if worth > best.0 {
            let next = Bookmark::new(blocks, first);
            *best = (worth, Some(Job { next, left, direction, window: window.clone() }));
        }
        index = if up { block.above } else { block.below };
    }
}
