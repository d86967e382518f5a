//! Full compaction, in passes.
//!
//! Sliding everything down would copy the whole heap for one low hole. So a pass first fills
//! holes with blocks from the top, and then slides what is left. A block that may not overlap
//! itself and has too small a hole below it steps aside, and comes back once the hole has grown.
//! Where moves take time, a step can slide only what the hole holds, so blocks also step aside to
//! widen a hole that has far to go. Passes repeat until they make no progress.

use super::carry::{Carrier, Mobility, Mover, Outcome, READS_PER_SEARCH, STEPS_PER_SECOND};
use crate::blocks::record::{END, Hints, Index, Record};
use crate::blocks::{Blocks, Bookmark, MOST_PROBES, Place, Renumbered};
use crate::budget::Meter;

/// Stepping aside is a loss at first, and is made good in the next pass. So one pass without
/// progress proves nothing, and two do.
const FRUITLESS_PASSES: u8 = 2;
/// The first pass stops filling once it has searched in vain for one part in this many of the work
/// that sliding every block would be. So trying to fill makes a compaction at most an eighth slower.
const FUTILE_SHARE: u64 = 8;
/// It may always make this many searches. They take as long as copying 512 KiB, which is too little
/// to be worth saving.
const LEAST_FUTILE_SEARCHES: u64 = 1024;
/// A hole is widened while sliding it to the top would take more than this many rounds of moves. It
/// at most doubles each time, so the blocks that step aside add at most an eighth to the copying.
const MOST_ROUNDS: u64 = 16;
/// Blocks that stay keep the top where it is, so there is little use in going past them. This many
/// searches cost half of the 256 reads that any step may make.
const MOST_MISSES_AT_THE_TOP: usize = 16;

/// Which holes a block from the top may fill.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fit {
    /// A pass slides the blocks that have found no tight one.
    Tight,
    /// Outside a pass nothing else would move them.
    Loose,
}

#[derive(Clone, Copy, Debug, Default)]
enum Phase {
    #[default]
    Over,
    /// Going down from the top. `None` is the last block.
    Filling(Option<Bookmark>),
    /// Going up from the blocks' lowest hole.
    Sliding,
}

struct OutOfBudget;

/// What a pass left behind.
#[derive(Clone, Copy, Debug, Default)]
struct Leftovers {
    holes: bool,
    in_use: bool,
    too_large: usize,
    /// The smallest block that stayed for being larger than the budget,
    over_budget: Option<u64>,
    /// and the smallest that stayed because it could not move onto part of itself.
    needs_overlap: Option<u64>,
}

impl Leftovers {
    fn note_stuck(&mut self, block: &Record, mobility: Mobility) {
        let least = match mobility {
            Mobility::TooLarge => &mut self.over_budget,
            Mobility::Apart => &mut self.needs_overlap,
            Mobility::Free | Mobility::Fixed => return,
        };
        *least = Some(block.size.min(least.unwrap_or(u64::MAX)));
    }

    /// Whether this step can move a block that an earlier one could not.
    fn are_in_reach<M: Mover>(&self, carrier: &Carrier<'_, M>) -> bool {
        let fits = |size| size <= carrier.meter.largest_move();
        let may_overlap = carrier.may_overlap() && self.needs_overlap.is_some_and(fits);
        self.holes && (self.over_budget.is_some_and(fits) || may_overlap)
    }
}

#[derive(Debug, Default)]
pub(super) struct Settling {
    phase: Phase,
    this_pass: Leftovers,
    last_pass: Leftovers,
    /// How many more searches this pass may make in vain.
    searches_left: u64,
    best_descent: i128,
    fruitless: u8,
    rested: u32,
    /// While the top is being lowered, the size of hole from which a search goes on if no tight one is low.
    loose_from: u64,
}

impl Settling {
    #[inline]
    pub(super) fn follow(&mut self, renumbered: Renumbered) {
        if let Phase::Filling(Some(next)) = &mut self.phase {
            next.follow(renumbered);
        }
    }

    pub(super) fn is_over(&self, carrier: &Carrier<'_, impl Mover>) -> bool {
        let nothing_left = matches!(self.phase, Phase::Over)
            && carrier.blocks.lowest_hole().is_none()
            && !self.last_pass.in_use
            && !self.last_pass.are_in_reach(carrier);
        carrier.transit.is_idle(carrier.blocks) && (nothing_left || is_compact(carrier.blocks))
    }

    pub(super) fn advance(&mut self, carrier: &mut Carrier<'_, impl Mover>) {
        if is_compact(carrier.blocks) {
            // Allocation may have filled the holes, and a pass would walk far to find that out.
            carrier.blocks.clear_lowest_hole();
            *self = Self::default();
        }
        if matches!(self.phase, Phase::Over) && self.has_cause_to_begin(carrier) {
            (self.best_descent, self.fruitless, self.rested) = (carrier.transit.descent, 0, 0);
            self.begin_pass(carrier.blocks);
            self.searches_left = futile_searches(carrier.blocks, carrier.meter);
        }
        while match self.phase {
            Phase::Over => false,
            Phase::Filling(next) => self.fill(carrier, next, Fit::Tight),
            Phase::Sliding => self.slide(carrier) && self.end_pass(carrier),
        } {}
        carrier.meter.step.too_large = self.last_pass.too_large.max(self.this_pass.too_large);
    }

    /// Fills holes from the top, outside any pass. True if that moved something or began to.
    pub(super) fn lower_top(&mut self, carrier: &mut Carrier<'_, impl Mover>) -> bool {
        let (phase, moves) = (self.phase, carrier.meter.step.moves);
        let searches_left = core::mem::replace(&mut self.searches_left, u64::MAX);
        self.fill(carrier, None, Fit::Loose);
        (self.phase, self.searches_left) = (phase, searches_left);
        carrier.meter.step.moves > moves || carrier.transit.copy().is_some()
    }

    fn has_cause_to_begin(&mut self, carrier: &Carrier<'_, impl Mover>) -> bool {
        self.rested = self.rested.saturating_add(1);
        let may_be_idle_now = self.rested >= STEPS_PER_SECOND || carrier.meter.is_unlimited();
        carrier.blocks.lowest_hole().is_some()
            || (self.last_pass.in_use && may_be_idle_now)
            || self.last_pass.are_in_reach(carrier)
    }

    fn begin_pass(&mut self, blocks: &mut Blocks) {
        if self.last_pass.holes {
            blocks.set_lowest_hole(blocks[END].above);
        }
        (self.phase, self.this_pass) = (Phase::Filling(None), Leftovers::default());
        self.searches_left = u64::MAX;
    }

    /// True if the step goes on.
    fn end_pass(&mut self, carrier: &mut Carrier<'_, impl Mover>) -> bool {
        if carrier.transit.wait(carrier.blocks) {
            return false;
        }
        carrier.blocks.clear_lowest_hole();
        self.last_pass = self.this_pass;
        let descent = carrier.transit.descent;
        self.fruitless = if descent > self.best_descent { 0 } else { self.fruitless + 1 };
        self.best_descent = self.best_descent.max(descent);
        self.phase = Phase::Over;
        if self.last_pass.holes && self.fruitless < FRUITLESS_PASSES {
            self.begin_pass(carrier.blocks);
        }
        true
    }

    /// Moves blocks from above the line of a compact heap into lower holes, until too many of
    /// them have found none. True when that is done.
    fn fill(
        &mut self,
        carrier: &mut Carrier<'_, impl Mover>,
        next: Option<Bookmark>,
        mut fit: Fit,
    ) -> bool {
        let mut misses = if fit == Fit::Loose { MOST_MISSES_AT_THE_TOP } else { usize::MAX };
        let last = carrier.blocks[END].below;
        let mut index = next.and_then(|next| next.get(carrier.blocks)).unwrap_or(last);
        loop {
            let (blocks, block) = (&*carrier.blocks, carrier.blocks[index]);
            let line = line(blocks);
            if index == END || block.end() <= line || misses == 0 || self.searches_left == 0 {
                self.phase = Phase::Sliding;
                return true;
            }
            self.phase = Phase::Filling(Some(Bookmark::new(blocks, index)));
            if !carrier.meter.visit() {
                return false;
            }
            carrier.look_ahead(index, |block| block.below);
            let mobility = carrier.mobility(&block);
            if mobility == Mobility::TooLarge {
                self.this_pass.note_stuck(&block, mobility);
            }
            let movable = matches!(mobility, Mobility::Free | Mobility::Apart)
                && !block.hints.contains(Hints::DECLINED);
            let mut place = None;
            if movable {
                let Ok(found) = self.find_low_hole(carrier, index, fit) else { return false };
                place = found;
            }
            match place.map(|place| carrier.carry(index, place)) {
                Some(Outcome::OutOfBudget) => return false,
                Some(Outcome::Copying) => {
                    self.phase = Phase::Filling(Some(Bookmark::new(carrier.blocks, block.below)));
                    return false;
                }
                Some(Outcome::Moved | Outcome::Started) => {}
                Some(Outcome::Refused) | None => {
                    misses -= 1;
                    // One search of all the bins in vain is enough for a step.
                    fit = if movable { Fit::Tight } else { fit };
                    self.searches_left = self.searches_left.saturating_sub(movable.into());
                }
            }
            index = block.below;
        }
    }

    /// A place for a block in a hole below the line, or a loose one for the top block in any.
    fn find_low_hole(
        &mut self,
        carrier: &mut Carrier<'_, impl Mover>,
        index: Index,
        fit: Fit,
    ) -> Result<Option<Place>, OutOfBudget> {
        let is_low = is_low_for(carrier.blocks, index);
        self.demote_high_holes(carrier, carrier.blocks[index].size)?;
        match carrier.blocks.find_where(carrier.blocks.shape(index), is_low) {
            None if fit == Fit::Loose => self.find_loose_hole(carrier, index),
            place => Ok(place),
        }
    }

    /// Once the low holes that are tight have been filled, their bins hold only high ones. This search
    /// goes round all the bins, and a later step goes on where it was.
    fn find_loose_hole(
        &mut self,
        carrier: &mut Carrier<'_, impl Mover>,
        index: Index,
    ) -> Result<Option<Place>, OutOfBudget> {
        let (block, shape) = (carrier.blocks[index], carrier.blocks.shape(index));
        let is_low = is_low_for(carrier.blocks, index);
        let mut has_begun_at_tight_ones = false;
        loop {
            let least = self.loose_from.max(block.size);
            has_begun_at_tight_ones |= least == block.size;
            self.demote_high_holes(carrier, least)?;
            let blocks = &*carrier.blocks;
            let mut low_holes = blocks.first_holes_from(least).filter(|&at| is_low(&blocks[at]));
            if let Some(place) = low_holes.find_map(|at| blocks.place_in(at, shape)) {
                self.loose_from = blocks[place.owner].hole;
                return Ok(Some(place));
            }
            let next = blocks.first_holes_from(least).nth(MOST_PROBES - 1);
            self.loose_from = next.map_or(0, |owner| blocks[owner].hole);
            if next.is_none() && has_begun_at_tight_ones {
                // The low holes add up to the blocks above them, so the last few never fit. Any hole
                // brings the top down.
                let largest = blocks.largest_holes().next().filter(|_| block.above == END);
                return Ok(largest.and_then(|at| blocks.place_in(at, shape)));
            }
            carrier.meter.visit().then_some(()).ok_or(OutOfBudget)?;
        }
    }

    /// Prepares a search for `size`, and pays for it. A hole above the line would have to be left again.
    /// Such holes go to the back of their bins, or a bounded search might see nothing else.
    fn demote_high_holes(
        &mut self,
        carrier: &mut Carrier<'_, impl Mover>,
        size: u64,
    ) -> Result<(), OutOfBudget> {
        let line = line(carrier.blocks);
        while self.searches_left > 0 && carrier.blocks.demote_high_hole(size, line) {
            carrier.meter.search(READS_PER_SEARCH - 1);
            self.searches_left -= 1;
            carrier.meter.visit().then_some(()).ok_or(OutOfBudget)?;
        }
        carrier.meter.search(READS_PER_SEARCH);
        Ok(())
    }

    /// Closes each hole in turn, lowest first. True when it has reached the top.
    fn slide(&mut self, carrier: &mut Carrier<'_, impl Mover>) -> bool {
        loop {
            let index = carrier.blocks.lowest_hole().unwrap_or(END);
            if index == END {
                return true;
            }
            if !carrier.meter.visit() {
                return false;
            }
            carrier.look_ahead(index, |block| block.above);
            let block = carrier.blocks[index];
            if block.is_in_transit() && carrier.transit.wait(carrier.blocks) {
                // The hole here is about to change.
                return false;
            }
            if carrier.blocks.floor(index) < block.offset {
                match close_hole(carrier, index) {
                    // The move has put the lowest hole where the pass goes on.
                    Some(Outcome::Moved) => continue,
                    Some(Outcome::Started) => {
                        // It takes another pass to bring back what stepped aside from below a pin.
                        let may_widen = self.fruitless == 0;
                        let aside = if may_widen { widening(carrier.blocks, &block) } else { 0 };
                        start_followers(carrier, carrier.blocks[block.above].below, aside);
                        return false;
                    }
                    Some(Outcome::Copying | Outcome::OutOfBudget) => return false,
                    Some(Outcome::Refused) => self.this_pass.in_use = true,
                    None => {
                        let mobility = carrier.mobility(&block);
                        self.this_pass.too_large += usize::from(mobility != Mobility::Fixed);
                        self.this_pass.note_stuck(&block, mobility);
                    }
                }
                self.this_pass.holes = true;
            }
            carrier.blocks[index].hints.remove(Hints::DECLINED);
            carrier.blocks.set_lowest_hole(carrier.blocks[index].above);
        }
    }
}

fn is_compact(blocks: &Blocks) -> bool {
    blocks.hole_bytes() == 0
}

/// A test of whether a hole lies below both this block and the line.
fn is_low_for(blocks: &Blocks, index: Index) -> impl Fn(&Record) -> bool + use<> {
    let (offset, line) = (blocks[index].offset, line(blocks));
    move |hole| hole.offset <= offset && hole.hole_start() < line
}

/// How many searches the first pass may make in vain.
fn futile_searches(blocks: &Blocks, meter: &Meter) -> u64 {
    let (used, holes) = (blocks.used(), blocks.hole_bytes());
    let [slide, fill_all] = [0, READS_PER_SEARCH].map(|it| meter.reads_to_move_all(used, it));
    // If the holes are spread evenly, their share of the heap is the share of the blocks that must
    // find one. For many small blocks, those searches alone can be more work than the whole slide.
    let may_gain = u128::from(fill_all) * u128::from(holes)
        < u128::from(slide) * (u128::from(used) + u128::from(holes));
    LEAST_FUTILE_SEARCHES.max(if may_gain { slide / FUTILE_SHARE / READS_PER_SEARCH } else { 0 })
}

/// `None` if the block cannot get out of the way.
fn close_hole(carrier: &mut Carrier<'_, impl Mover>, index: Index) -> Option<Outcome> {
    let block = carrier.blocks[index];
    let place = match carrier.mobility(&block) {
        Mobility::Fixed => return None,
        _ if block.hints.contains(Hints::DECLINED) => return Some(Outcome::Refused),
        Mobility::Free => carrier.slide_down(index),
        Mobility::Apart => carrier.slide_down(index).or_else(|| aside(carrier.blocks, index)),
        Mobility::TooLarge => None,
    };
    place.map(|place| carrier.carry(index, place))
}

/// Where the blocks would end if they were compact. A block that is moving has two ranges for now,
/// and counts once.
pub(super) fn line(blocks: &Blocks) -> u64 {
    blocks[END].offset - blocks.free_bytes_at_rest()
}

/// Any other hole, a lower one if possible.
fn aside(blocks: &Blocks, index: Index) -> Option<Place> {
    let (shape, offset) = (blocks.shape(index), blocks[index].offset);
    blocks.find_where(shape, |hole| hole.offset < offset).or_else(|| blocks.find(shape))
}

/// How many bytes should step aside in this step, to widen the hole below `block`. The top hole
/// stays the larger of the two, so that it keeps its room for a large request.
fn widening(blocks: &Blocks, block: &Record) -> u64 {
    let has_far_to_go = line(blocks).saturating_sub(block.offset) / MOST_ROUNDS > block.hole;
    if has_far_to_go { block.hole.min(blocks[END].hole.saturating_sub(block.hole) / 2) } else { 0 }
}

/// A block's range stays taken until its move is confirmed. So that the pass does not wait that
/// long for each block, those above it follow it into its hole for as long as they fit. Up to
/// `aside` bytes more go to the top. The `leader` is the record that has that range now.
fn start_followers(carrier: &mut Carrier<'_, impl Mover>, leader: Index, mut aside: u64) {
    let mut index = carrier.blocks[leader].above;
    while carrier.meter.visit() {
        let block = carrier.blocks[index];
        if carrier.mobility(&block) != Mobility::Apart || block.hints.contains(Hints::DECLINED) {
            return;
        }
        let shape = carrier.blocks.shape(index);
        let place = carrier.blocks.place_in(leader, shape).or_else(|| {
            aside = aside.checked_sub(block.size)?;
            carrier.blocks.place_in(END, shape)
        });
        if place.map(|place| carrier.carry(index, place)) != Some(Outcome::Started) {
            return;
        }
        index = block.above;
    }
}
