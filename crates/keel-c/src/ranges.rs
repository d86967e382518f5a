//! The allocator of offsets, and the moves whose copies take time.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ops::Range;

use mem_alloc::{Key, Pool};
use mem_defrag::internal::{block_from_numbers, numbers_of_block};
use mem_defrag::{BlockId, Move, MoveOutcome, PendingMove, RangeAllocator, RangeKind, StaleError};

use crate::error::keel_status::{self, *};
use crate::error::{Outcome, fail, null, optional_result, result, status};
use crate::figures::{keel_budget, keel_defrag_stats, keel_step};
use crate::slot::{Body, Kind, keel_id};
use crate::text::keel_name;

/// Hands out offsets in a GPU buffer or a file, which it never touches, and plans the moves that keep
/// them compact.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct keel_ranges {
    id: keel_id,
}

/// Names a range, wherever it moves. Once the range is freed it is dead for ever.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct keel_range {
    owner: u32,
    index: u32,
    generation: u32,
}

/// Where a range is.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct keel_span {
    /// Its first offset.
    pub offset: u64,
    /// How many offsets it has.
    pub size: u64,
}

/// A copy for the caller to make.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct keel_range_move {
    /// The range.
    pub range: keel_range,
    /// Its old offset.
    pub from: u64,
    /// Its new offset.
    pub to: u64,
    /// How many bytes to copy.
    pub size: u64,
    /// Private to Keel.
    ticket: u64,
}

/// Makes or starts a copy. It must return, with no exception or `longjmp`, and cannot call its allocator.
pub type keel_range_move_fn = Option<extern "C" fn(user: *mut c_void, planned: &keel_range_move)>;

/// What became of a range whose move was confirmed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub enum keel_move_outcome {
    /// It was written meanwhile, so it is still at its old offset.
    #[default]
    KEEL_STAYED = 0,
    /// It is at its new offset.
    KEEL_MOVED = 1,
    /// It was freed meanwhile.
    KEEL_FREED = 2,
}

impl keel_range {
    fn new(block: BlockId) -> Self {
        let [owner, index, generation] = numbers_of_block(block);
        Self { owner, index, generation }
    }

    fn open(self) -> Outcome<BlockId> {
        block_from_numbers([self.owner, self.index, self.generation]).ok_or_else(|| null("range"))
    }
}

impl keel_range_move {
    fn new(Move { block, from, to, size, .. }: Move, ticket: u64) -> Self {
        Self { range: keel_range::new(block), from, to, size, ticket }
    }
}

/// A range allocator has no more moves pending than this.
const MOST_PENDING: usize = 4096;
const OURS: &str = "the move came from this allocator";

struct Ranges {
    offsets: RangeAllocator,
    /// That of its ranges, once it has given one out.
    owner: u32,
    /// C can copy a move, so it holds only a key to one of these. Made by the first such step.
    pending: Option<Pool<PendingMove>>,
}

impl Body for Ranges {
    const KIND: Kind = Kind::Ranges;
    const NOUN: &str = "range allocator";
}

impl Ranges {
    fn named(&mut self, block: BlockId) -> keel_range {
        let range = keel_range::new(block);
        self.owner = range.owner;
        range
    }

    fn span(&self, range: keel_range, found: Option<Range<u64>>) -> Outcome<keel_span> {
        let why = if range.owner == self.owner { StaleError::Freed } else { StaleError::Foreign };
        let Range { start, end } = found.ok_or(why)?;
        Ok(keel_span { offset: start, size: end - start })
    }

    fn take_pending(&mut self, planned: keel_range_move) -> Outcome<PendingMove> {
        planned.range.open()?;
        if planned.range.owner != self.owner {
            return Err(fail(KEEL_ERROR_FOREIGN, "the move belongs to another allocator"));
        }
        let mut take = || self.pending.as_mut()?.remove(Key::from_bits(planned.ticket)?);
        take().ok_or_else(|| fail(KEEL_ERROR_STALE, "the move is not pending"))
    }
}

/// It has all its memory from the start, since a step that has planned a move cannot take it back.
fn table_of_moves() -> Outcome<Pool<PendingMove>> {
    // A slot retires after 2^31 moves, so there are some to spare.
    let mut moves = Pool::try_with_capacity(MOST_PENDING + 64)?;
    moves.prefault(usize::MAX)?;
    Ok(moves)
}

fn copier(copy: keel_range_move_fn, user: *mut c_void) -> Outcome<impl FnMut(Move)> {
    let copy = copy.ok_or_else(|| null("function that copies"))?;
    Ok(move |planned| copy(user, &keel_range_move::new(planned, 0)))
}

/// Makes an allocator of the offsets below `capacity`, for up to `max_ranges` at once. For Vulkan,
/// `granularity` is `bufferImageGranularity`, and otherwise 0. `name` is for messages, and may be null.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ranges_create(
    name: keel_name,
    capacity: u64,
    max_ranges: usize,
    granularity: u64,
    ranges: Option<&mut MaybeUninit<keel_ranges>>,
) -> keel_status {
    let make = || {
        let offsets = RangeAllocator::try_with_capacity(capacity, max_ranges)?;
        Ok(Ranges {
            offsets: offsets.with_granularity(granularity.max(1)),
            owner: 0,
            pending: None,
        })
    };
    result(ranges, || Ok(keel_ranges { id: keel_id::create(name, make)?[0] }))
}

/// Frees the allocator, with its ranges and its pending moves.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ranges_destroy(ranges: keel_ranges) -> keel_status {
    status(|| ranges.id.destroy(|_: &mut Ranges| Ok(())))
}

/// Takes `size` offsets, of which the first is a multiple of `align`. That is any number above 0, such
/// as a vertex's stride, and holds wherever the range moves.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ranges_alloc(
    ranges: keel_ranges,
    size: u64,
    align: u64,
    range: Option<&mut MaybeUninit<keel_range>>,
) -> keel_status {
    result(range, || {
        ranges.id.change(|ranges: &mut Ranges| {
            let block = ranges.offsets.try_alloc(size, align)?;
            Ok(ranges.named(block))
        })
    })
}

/// As `keel_ranges_alloc`, for an image with optimal tiling, which shares no page of the granularity
/// with the other kind.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ranges_alloc_optimal(
    ranges: keel_ranges,
    size: u64,
    align: u64,
    range: Option<&mut MaybeUninit<keel_range>>,
) -> keel_status {
    result(range, || {
        ranges.id.change(|ranges: &mut Ranges| {
            let block = ranges.offsets.try_alloc_as(RangeKind::Optimal, size, align)?;
            Ok(ranges.named(block))
        })
    })
}

/// Frees a range. Its offsets are held until its pending move has ended, and for the frames in flight.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ranges_free(ranges: keel_ranges, range: keel_range) -> keel_status {
    status(|| ranges.id.change(|ranges: &mut Ranges| Ok(ranges.offsets.free(range.open()?)?)))
}

/// Where the range is now. This only reads the allocator.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ranges_get(
    ranges: keel_ranges,
    range: keel_range,
    span: Option<&mut MaybeUninit<keel_span>>,
) -> keel_status {
    result(span, || {
        ranges.id.read(|ranges: &Ranges| ranges.span(range, ranges.offsets.get(range.open()?)))
    })
}

/// As `keel_ranges_get`, for a caller who will write the range. If a move of it is pending, that copy
/// may miss the write, so confirming the move leaves the range where it is.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ranges_get_for_write(
    ranges: keel_ranges,
    range: keel_range,
    span: Option<&mut MaybeUninit<keel_span>>,
) -> keel_status {
    result(span, || {
        ranges.id.change(|ranges: &mut Ranges| {
            let found = ranges.offsets.get_for_write(range.open()?);
            ranges.span(range, found)
        })
    })
}

/// Sets whether the range must stay where it is. A move of it that is pending is still the caller's.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ranges_set_pinned(
    ranges: keel_ranges,
    range: keel_range,
    pinned: bool,
) -> keel_status {
    status(|| {
        ranges
            .id
            .change(|ranges: &mut Ranges| Ok(ranges.offsets.set_pinned(range.open()?, pinned)?))
    })
}

/// Adds offsets at the top, up to `capacity`. If there are that many already, it does nothing.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ranges_grow(ranges: keel_ranges, capacity: u64) -> keel_status {
    status(|| ranges.id.change(|ranges: &mut Ranges| Ok(ranges.offsets.try_grow(capacity)?)))
}

/// Gives up free offsets at the top, down to `min_capacity`, and says what the capacity is then.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ranges_shrink(
    ranges: keel_ranges,
    min_capacity: u64,
    capacity: Option<&mut MaybeUninit<u64>>,
) -> keel_status {
    result(capacity, || {
        ranges.id.change(|ranges: &mut Ranges| Ok(ranges.offsets.shrink_to(min_capacity)))
    })
}

/// Takes time that grows with the ranges that a lower number releases. From now on, offsets that are
/// given up stay unused until the `frames`th call of `keel_ranges_next_frame`. The default is 0.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ranges_set_frames_in_flight(
    ranges: keel_ranges,
    frames: u32,
) -> keel_status {
    status(|| {
        ranges
            .id
            .change(|ranges: &mut Ranges| Ok(ranges.offsets.try_set_frames_in_flight(frames)?))
    })
}

/// Takes time that grows with the ranges that one earlier frame gave up, and frees them. Call it as
/// each frame begins, once the GPU has finished the oldest frame in flight.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ranges_next_frame(ranges: keel_ranges) -> keel_status {
    status(|| {
        ranges.id.change(|ranges: &mut Ranges| {
            ranges.offsets.next_frame();
            Ok(())
        })
    })
}

/// One step of compaction. `copy` must make each move at once and in order, as `memmove` does, since
/// its two ranges may overlap unless there are frames in flight. `step` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ranges_defragment(
    ranges: keel_ranges,
    budget: keel_budget,
    copy: keel_range_move_fn,
    user: *mut c_void,
    step: Option<&mut MaybeUninit<keel_step>>,
) -> keel_status {
    optional_result(step, || {
        ranges.id.change(|ranges: &mut Ranges| {
            Ok(ranges.offsets.defragment_with(budget.into(), copier(copy, user)?).into())
        })
    })
}

/// One step of compaction, for copies that take time. `start` should keep each move and start its copy,
/// whose two ranges never overlap. The range stays at its old offset until the move is confirmed. Up
/// to 4096 moves are pending at once. `step` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ranges_begin_moves(
    ranges: keel_ranges,
    budget: keel_budget,
    start: keel_range_move_fn,
    user: *mut c_void,
    step: Option<&mut MaybeUninit<keel_step>>,
) -> keel_status {
    optional_result(step, || {
        ranges.id.change(|Ranges { offsets, pending, .. }| {
            let start = start.ok_or_else(|| null("function that starts a copy"))?;
            let pending = match pending {
                Some(pending) => pending,
                None => pending.insert(table_of_moves()?),
            };
            let step = offsets.begin_moves(budget.into(), |planned| {
                let (copy, key) = (*planned, pending.insert(planned));
                start(user, &keel_range_move::new(copy, key.to_bits()));
            });
            Ok(step.into())
        })
    })
}

/// Says that a pending move's copy is done. `outcome` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ranges_confirm(
    ranges: keel_ranges,
    pending: keel_range_move,
    outcome: Option<&mut MaybeUninit<keel_move_outcome>>,
) -> keel_status {
    optional_result(outcome, || {
        ranges.id.change(|ranges: &mut Ranges| {
            let pending = ranges.take_pending(pending)?;
            Ok(match ranges.offsets.confirm(pending).expect(OURS) {
                MoveOutcome::Stayed => keel_move_outcome::KEEL_STAYED,
                MoveOutcome::Moved => keel_move_outcome::KEEL_MOVED,
                MoveOutcome::Freed => keel_move_outcome::KEEL_FREED,
            })
        })
    })
}

/// Ends a pending move with its range at the old offset. The others still compact.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ranges_cancel(ranges: keel_ranges, pending: keel_range_move) -> keel_status {
    status(|| {
        ranges.id.change(|ranges: &mut Ranges| {
            let pending = ranges.take_pending(pending)?;
            ranges.offsets.cancel(pending).expect(OURS);
            Ok(())
        })
    })
}

/// Takes time that grows with the number of ranges and the bytes that move, so it suits a loading
/// screen. It has `copy` move ranges, as `keel_ranges_defragment` does, until a request for `size`
/// offsets at `align` succeeds. With frames in flight it moves nothing.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ranges_make_room(
    ranges: keel_ranges,
    size: u64,
    align: u64,
    copy: keel_range_move_fn,
    user: *mut c_void,
) -> keel_status {
    status(|| {
        ranges.id.change(|ranges: &mut Ranges| {
            Ok(ranges.offsets.make_room_with(size, align, copier(copy, user)?).map(drop)?)
        })
    })
}

/// How full and how fragmented the offsets are. This only reads the allocator.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ranges_defrag_stats(
    ranges: keel_ranges,
    stats: Option<&mut MaybeUninit<keel_defrag_stats>>,
) -> keel_status {
    result(stats, || ranges.id.read(|ranges: &Ranges| Ok(ranges.offsets.defrag_stats().into())))
}
