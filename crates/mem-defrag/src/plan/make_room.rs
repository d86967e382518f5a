//! Clearing one hole of a given size at once, in the cheapest window. O(n).
//!
//! A window is a run of movable blocks with the holes around them. Each block in it either leaves
//! for a hole elsewhere, which adds its size to the room, or slides down. Leaving is far cheaper
//! but can only be estimated, as the holes elsewhere get used up. Sliding alone is certain.

use core::iter::successors;
use core::ops::Range;

use super::carry::{Carrier, Mobility, Mover, Outcome};
use super::widen::{Direction, out_of_the_way};
use crate::blocks::record::{END, Hints, Index, Record, State};
use crate::blocks::shape::Shape;

/// How often to try a window whose blocks are expected to leave. Each try is a walk over all
/// blocks. Measured: the first try saves most of the copying, and beyond three the result is flat.
const HOPEFUL_TRIES: usize = 3;
/// How many blocks may come into use during the search before it gives up. Guards that are
/// there at the start are known, so each refusal takes a thread that wins a race. The number bounds
/// how often such threads can make the search start over.
const MOST_REFUSALS: usize = 16;

/// The owner of a hole that holds the request.
pub(super) fn clear(carrier: &mut Carrier<'_, impl Mover>, shape: Shape) -> Option<Index> {
    if shape.size > carrier.blocks.free_bytes() {
        return None;
    }
    note_guards(carrier);
    // A block that refuses all the same is pinned for the length of the search.
    let mut in_use = [END; MOST_REFUSALS];
    let owner = search(carrier, shape, &mut in_use);
    for index in in_use.into_iter().filter(|&index| index != END) {
        carrier.blocks[index].pinned = false;
    }
    owner
}

/// Finding each guard by a refusal would cost a search apiece, and moves that come to nothing.
fn note_guards<M: Mover>(carrier: &mut Carrier<'_, M>) {
    let mut index = carrier.blocks[END].above;
    while M::HAS_GUARDS && index != END {
        let block = &mut carrier.blocks[index];
        let guarded = block.state == State::Placed && carrier.mover.is_guarded(block);
        block.hints.set(Hints::GUARDED, guarded);
        index = block.above;
    }
}

fn search(
    carrier: &mut Carrier<'_, impl Mover>,
    shape: Shape,
    in_use: &mut [Index],
) -> Option<Index> {
    let mut in_use = in_use.iter_mut();
    let mut hopeful_tries = HOPEFUL_TRIES;
    loop {
        // The largest hole is often inside the window, and cannot take every block that fits it.
        let leaving = if hopeful_tries > 0 { carrier.blocks.largest_hole() / 2 } else { 0 };
        let window = cheapest_window(carrier, shape.size, leaving);
        let window =
            window.filter(|found| hopeful_tries == 0 || may_hope_for(carrier, found.0, shape));
        let (first, window) = match window {
            Some(found) if hopeful_tries > 0 || rehearse(carrier, found.0, shape).is_ok() => found,
            None if hopeful_tries > 0 => {
                hopeful_tries = 0;
                continue;
            }
            // Padding spoils the estimate, so look for a window that surely holds the request.
            _ => first_sure_window(carrier, shape)?,
        };
        match sweep(carrier, first, (hopeful_tries > 0).then_some(&window), shape) {
            Ok(owner) => return Some(owner),
            Err(Some(refused)) => {
                *in_use.next()? = refused;
                carrier.blocks[refused].pinned = true;
            }
            Err(None) => hopeful_tries = hopeful_tries.checked_sub(1)?,
        }
    }
}

/// Blocks that leave a window use up holes elsewhere, and may need more padding there. If that
/// comes to nothing, it must not have spoiled a place where sliding alone would have done.
fn may_hope_for(carrier: &Carrier<'_, impl Mover>, first: Index, shape: Shape) -> bool {
    room_in_any_order(carrier, first, shape) >= shape.size
        || first_sure_window(carrier, shape).is_none()
}

/// The room that sliding is sure to make between the immovable blocks on either side of `owner`'s
/// hole, however the blocks between them are ordered.
pub(super) fn room_in_any_order(
    carrier: &Carrier<'_, impl Mover>,
    owner: Index,
    request: Shape,
) -> u64 {
    let blocks = &*carrier.blocks;
    let run = |from: Index, next: fn(&Record) -> Index| {
        successors(Some(from), move |&index| Some(next(&blocks[index])))
            .take_while(|&index| is_movable(carrier, &blocks[index]))
    };
    // Each block, and the owner of the hole on its far side.
    let run = || {
        let below = run(blocks[owner].below, |block| block.below).map(|index| (index, index));
        below.chain(run(owner, |block| block.above).map(|index| (index, blocks[index].above)))
    };
    let shapes = || run().map(|(index, _)| blocks.shape(index)).chain([request]);
    let (mut free, mut edges) = (blocks[owner].hole, blocks[owner].hole_start());
    for (index, beyond) in run() {
        free += blocks[beyond].hole;
        edges |= blocks[index].hole_start() | blocks[index].size;
    }
    // Every block ends on a multiple of this, wherever it goes.
    let are_plain = shapes().all(|shape| blocks.is_plain(shape));
    let grain = if are_plain && edges != 0 { edges & edges.wrapping_neg() } else { 1 };
    shapes().fold(free, |room, shape| {
        room.saturating_sub(blocks.most_padding(shape).saturating_sub(grain - 1))
    })
}

fn is_movable(carrier: &Carrier<'_, impl Mover>, block: &Record) -> bool {
    carrier.mobility(block) == Mobility::Free && !block.hints.contains(Hints::GUARDED)
}

/// The first record and the span of the window with the fewest bytes in blocks, among those that
/// make `size` bytes of room if every block of up to `leaving` bytes leaves.
pub(super) fn cheapest_window(
    carrier: &mut Carrier<'_, impl Mover>,
    size: u64,
    leaving: u64,
) -> Option<(Index, Range<u64>)> {
    let blocks = &*carrier.blocks;
    let gain = |block: &Record| if block.size <= leaving { block.size } else { 0 };
    let (mut first, mut last) = (blocks[END].above, blocks[END].above);
    let (mut room, mut cost) = (blocks[first].hole, 0);
    let mut best = None;
    loop {
        while room >= size {
            if best.as_ref().is_none_or(|&(least, _, _)| cost < least) {
                best = Some((cost, first, blocks[first].hole_start()..blocks[last].offset));
            }
            if first == last {
                break;
            }
            let block = &blocks[first];
            (room, cost, first) = (room - block.hole - gain(block), cost - block.size, block.above);
        }
        if last == END {
            return best.map(|(_, first, window)| (first, window));
        }
        carrier.meter.step.visits += 1;
        let block = &blocks[last];
        last = block.above;
        if is_movable(carrier, block) {
            (room, cost) = (room + gain(block) + blocks[last].hole, cost + block.size);
        } else {
            (first, room, cost) = (last, blocks[last].hole, 0);
        }
    }
}

/// Follows a slide from `first` on without making it, up to a block that cannot move. Gives the
/// record whose hole would then hold the request, or else the one that stopped the slide.
fn rehearse(carrier: &Carrier<'_, impl Mover>, first: Index, shape: Shape) -> Result<Index, Index> {
    let (mut index, mut hole_start) = (first, carrier.blocks[first].hole_start());
    loop {
        let block = &carrier.blocks[index];
        if carrier.blocks.place_from(hole_start, index, shape).is_some() {
            return Ok(index);
        }
        if !is_movable(carrier, block) {
            return Err(index);
        }
        let slid =
            carrier.blocks.lowest_after(block.below, hole_start, carrier.blocks.shape(index));
        (index, hole_start) = (block.above, slid + block.size);
    }
}

fn first_sure_window(
    carrier: &Carrier<'_, impl Mover>,
    shape: Shape,
) -> Option<(Index, Range<u64>)> {
    let mut first = carrier.blocks[END].above;
    loop {
        match rehearse(carrier, first, shape) {
            Ok(_) => return Some((first, 0..0)),
            Err(END) => return None,
            Err(fixed) => first = carrier.blocks[fixed].above,
        }
    }
}

/// Grows the hole of `first` upward until it holds the request. Blocks leave if there is a
/// `window` to leave, and slide otherwise. The error names a block that refused, if one did.
fn sweep(
    carrier: &mut Carrier<'_, impl Mover>,
    first: Index,
    window: Option<&Range<u64>>,
    shape: Shape,
) -> Result<Index, Option<Index>> {
    let mut index = first;
    while carrier.blocks.place_in(index, shape).is_none() {
        let block = carrier.blocks[index];
        // Past its window, a sweep that hoped in vain is better planned again.
        if !is_movable(carrier, &block) || window.is_some_and(|window| block.offset >= window.end) {
            return Err(None);
        }
        let place = match window {
            Some(window) => out_of_the_way(carrier, index, Direction::Up, window),
            None => carrier.slide_down(index),
        };
        if place.is_some_and(|place| carrier.carry(index, place) == Outcome::Refused) {
            return Err(Some(index));
        }
        index = block.above;
    }
    Ok(index)
}
