//! Clearing one hole of a given size, in the cheapest window. O(n).
//!
//! A window is a run of movable blocks with the holes around them. Each block in it either leaves
//! for a hole elsewhere, which adds its size to the room, or slides down. Leaving is far cheaper
//! but can only be estimated, as the holes elsewhere get used up. Sliding alone is certain.
//!
//! Where threads share the blocks, the clearing *pauses* after each slice of copying, so that they can
//! have the heap's lock. It then goes on where it was. If they have taken part of its hole, or freed or
//! written the block that it was at, that is a *setback*, and it chooses a window again.

use core::iter::successors;
use core::ops::Range;

use super::carry::{Carrier, Mobility, Mover, Outcome};
use super::widen::{Direction, out_of_the_way};
use crate::Budget;
use crate::blocks::record::{END, Hints, Index, Record, State};
use crate::blocks::shape::Shape;
use crate::blocks::{Blocks, Bookmark, Place, Renumbered};
use crate::budget::Meter;

/// How often to try a window whose blocks are expected to leave. Each try is a walk over all
/// blocks. Measured: the first try saves most of the copying, and beyond three the result is flat.
const HOPEFUL_TRIES: usize = 3;
/// How many blocks may come into use during the search before it gives up. Guards that are
/// there at the start are known, so each refusal takes a thread that wins a race. The number bounds
/// how often such threads can make the search start over.
const MOST_REFUSALS: usize = 16;
/// A clearing pauses once it has copied this many bytes, and copies no more at once. That takes some
/// tens of microseconds, and so about as long as it takes to wake a thread that waits.
pub(crate) const SLICE: usize = 256 << 10;
/// What a move costs besides its copy, in bytes: about the reading of its block's record and slot.
const BYTES_PER_MOVE: usize = 1 << 10;
/// After this many setbacks a clearing no longer pauses, so other threads cannot keep it from ending.
const MOST_SETBACKS: usize = 16;

/// What a clearing remembers across its pauses.
#[derive(Debug)]
pub(super) struct Clearing {
    hopeful_tries: usize,
    setbacks: usize,
    pause: Option<Pause>,
}

impl Clearing {
    pub(super) const NEW: Self = Self { hopeful_tries: HOPEFUL_TRIES, setbacks: 0, pause: None };

    pub(super) fn is_paused(&self) -> bool {
        self.pause.is_some()
    }

    #[inline]
    pub(super) fn follow(&mut self, renumbered: Renumbered) {
        if let Some(pause) = &mut self.pause {
            pause.block.follow(renumbered);
        }
    }

    fn pause_at(&mut self, blocks: &Blocks, index: Index, window: Option<&Range<u64>>) -> Stop {
        let (block, record) = (Bookmark::new(blocks, index), &blocks[index]);
        let (hole, is_copying) =
            (record.hole_start()..record.offset, record.state == State::Leaving);
        self.pause = Some(Pause { block, hole, window: window.cloned(), is_copying });
        Stop::Paused
    }
}

/// Where a sweep is to go on.
#[derive(Debug)]
struct Pause {
    /// The next block to move, and the hole that has been cleared below it.
    block: Bookmark,
    hole: Range<u64>,
    window: Option<Range<u64>>,
    /// Whether a part of that block has been copied.
    is_copying: bool,
}

/// Why a sweep has ended without its hole.
enum Stop {
    Paused,
    /// Its window has turned out too small.
    InVain,
    /// This block is in use.
    Refused(Index),
    /// Another thread has undone some of it.
    Disturbed,
}

/// The owner of a hole that holds the request. `None` if there can be none, or if the clearing has
/// paused. The next call then goes on with it, and must be for the same `shape`.
pub(super) fn clear(
    carrier: &mut Carrier<'_, impl Mover>,
    shape: Shape,
    clearing: &mut Clearing,
) -> Option<Index> {
    if let Some(pause) = clearing.pause.take() {
        match resume(carrier, pause, shape, clearing) {
            Ok(owner) => return Some(owner),
            Err(Stop::Paused) => return None,
            Err(Stop::InVain) if clearing.hopeful_tries > 0 => clearing.hopeful_tries -= 1,
            Err(_) => clearing.setbacks += 1,
        }
        assert!(!carrier.transit.has_long_slide(), "nothing disturbs a long slide");
        carrier.transit.cancel_copy(carrier.blocks);
    }
    if shape.size > carrier.blocks.free_bytes() {
        return None;
    }
    note_guards(carrier);
    // A block that refuses all the same is pinned for the length of the search.
    let mut in_use = [END; MOST_REFUSALS];
    let owner = search(carrier, shape, &mut in_use, clearing);
    for index in in_use.into_iter().filter(|&index| index != END) {
        carrier.blocks[index].pinned = false;
    }
    owner
}

fn resume(
    carrier: &mut Carrier<'_, impl Mover>,
    Pause { block, hole, window, is_copying }: Pause,
    shape: Shape,
    clearing: &mut Clearing,
) -> Result<Index, Stop> {
    let blocks = &*carrier.blocks;
    let is_intact =
        |&it: &Index| blocks[it].offset == hole.end && blocks[it].hole_start() <= hole.start;
    let mut index = block.get(blocks).filter(is_intact).ok_or(Stop::Disturbed)?;
    if carrier.transit.copy().is_some() {
        // Frees may have made the block's destination its neighbour.
        let above = Some(blocks[index].above).filter(|&it| blocks[it].state != State::Reserved);
        if !in_one_slice(carrier, |carrier| carrier.resume_copy()) {
            return Err(clearing.pause_at(carrier.blocks, index, window.as_ref()));
        }
        if carrier.blocks[index].offset == hole.end {
            return Err(Stop::Refused(index));
        }
        carrier.meter.step.moves += 1;
        index = above.unwrap_or(index);
    } else if is_copying {
        // The copy was cancelled, and begins again.
        clearing.setbacks += 1;
    }
    sweep(carrier, index, window.as_ref(), shape, clearing)
}

/// Does `work` as a step with a budget of one slice would, which copies a larger block in parts.
fn in_one_slice<M, R>(
    carrier: &mut Carrier<'_, M>,
    work: impl FnOnce(&mut Carrier<'_, M>) -> R,
) -> R {
    let Carrier { blocks, transit, meter, mover } = carrier;
    let slice = &mut Meter::new(Budget::bytes(SLICE), 0);
    let result = work(&mut Carrier { blocks, transit, meter: slice, mover });
    meter.step.bytes = meter.step.bytes.saturating_add(slice.step.bytes);
    result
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
    clearing: &mut Clearing,
) -> Option<Index> {
    let mut in_use = in_use.iter_mut();
    loop {
        let is_hopeful = clearing.hopeful_tries > 0;
        // The largest hole is often inside the window, and cannot take every block that fits it.
        let leaving = if is_hopeful { carrier.blocks.largest_hole() / 2 } else { 0 };
        let window = cheapest_window(carrier, shape.size, leaving);
        let window = window.filter(|found| !is_hopeful || may_hope_for(carrier, found.0, shape));
        let (first, window) = match window {
            Some(found) if is_hopeful || rehearse(carrier, found.0, shape).is_ok() => found,
            None if is_hopeful => {
                clearing.hopeful_tries = 0;
                continue;
            }
            // Padding spoils the estimate, so look for a window that surely holds the request.
            _ => first_sure_window(carrier, shape)?,
        };
        match sweep(carrier, first, is_hopeful.then_some(&window), shape, clearing) {
            Ok(owner) => return Some(owner),
            Err(Stop::Paused) => return None,
            Err(Stop::Refused(refused)) => {
                *in_use.next()? = refused;
                carrier.blocks[refused].pinned = true;
            }
            Err(Stop::InVain | Stop::Disturbed) => {
                clearing.hopeful_tries = clearing.hopeful_tries.checked_sub(1)?;
            }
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
/// `window` to leave, and slide otherwise.
fn sweep<M: Mover>(
    carrier: &mut Carrier<'_, M>,
    first: Index,
    window: Option<&Range<u64>>,
    shape: Shape,
    clearing: &mut Clearing,
) -> Result<Index, Stop> {
    // Only blocks that threads share have guards.
    let may_pause = M::HAS_GUARDS && clearing.setbacks < MOST_SETBACKS;
    let mut index = first;
    while carrier.blocks.place_in(index, shape).is_none() {
        let (block, done) = (carrier.blocks[index], carrier.meter.step);
        // Past its window, a sweep that hoped in vain is better planned again.
        if !is_movable(carrier, &block) || window.is_some_and(|window| block.offset >= window.end) {
            return Err(Stop::InVain);
        }
        if may_pause && done.bytes.saturating_add(done.moves * BYTES_PER_MOVE) >= SLICE {
            return Err(clearing.pause_at(carrier.blocks, index, window));
        }
        let place = match window {
            Some(window) => out_of_the_way(carrier, index, Direction::Up, window),
            None => carrier.slide_down(index),
        };
        let outcome = place.map(|place| match may_pause && goes_in_parts(&block, place) {
            true => in_one_slice(carrier, |carrier| carrier.carry(index, place)),
            false => carrier.carry(index, place),
        });
        match outcome {
            Some(Outcome::Refused) => return Err(Stop::Refused(index)),
            Some(Outcome::Copying) => return Err(clearing.pause_at(carrier.blocks, index, window)),
            _ => index = block.above,
        }
    }
    Ok(index)
}

/// A block that leaves is read at its old place between the parts, so it must be plain bytes. One
/// that slides onto itself is lent to no one until it has arrived.
fn goes_in_parts(block: &Record, place: Place) -> bool {
    let overlaps = block.offset.abs_diff(place.offset) < block.size;
    block.size > SLICE as u64 && (overlaps || block.hints.contains(Hints::DIVISIBLE))
}
