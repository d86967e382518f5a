//! What a GPU's buffers ask of a `RangeAllocator`: growth, strides, granularity and frames in flight.

use std::collections::BTreeMap;
use std::ops::Range;

use mem_alloc::AllocErrorKind;
use mem_defrag::{BlockId, Budget, Move, MoveOutcome, PendingMove, RangeAllocator, RangeKind};

use crate::support::{Limits, Random, every_other_freed, for_seeds};

#[derive(Clone, Debug)]
struct Block {
    range: Range<u64>,
    align: u64,
    kind: RangeKind,
}

/// What the ranges are used for, kept from the allocator's answers alone.
#[derive(Default)]
struct Gpu {
    page: u64,
    frames_in_flight: u32,
    frame: u32,
    blocks: BTreeMap<BlockId, Block>,
    /// Each move with its source and its destination.
    pending: Vec<(PendingMove, [Block; 2])>,
    /// Each range that was given up, and the first frame that may use it again.
    given_up: Vec<(Block, u32)>,
}

impl Gpu {
    /// Panics unless `new` keeps clear of everything but the block that it may `replace`.
    fn check_place(&self, new: &Block, replace: Option<BlockId>) {
        assert!(new.range.start.is_multiple_of(new.align), "{new:?}");
        let live = self.blocks.iter().filter(|&(&id, _)| Some(id) != replace).map(|(_, it)| it);
        let moving = self.pending.iter().flat_map(|(_, both)| both);
        for other in live.chain(moving).chain(self.given_up.iter().map(|(block, _)| block)) {
            let unit = if other.kind == new.kind { 1 } else { self.page };
            let [a, b] = [new, other].map(|it| it.range.start / unit..it.range.end.div_ceil(unit));
            assert!(a.end <= b.start || b.end <= a.start, "{new:?} meets {other:?}");
        }
    }

    fn give_up(&mut self, block: Block) {
        if self.frames_in_flight != 0 {
            self.given_up.push((block, self.frame + self.frames_in_flight));
        }
    }

    fn ends_of(&self, planned: &Move) -> [Block; 2] {
        let old = self.blocks[&planned.block].clone();
        assert_eq!(old.range, planned.from..planned.from + planned.size);
        [old.clone(), Block { range: planned.to..planned.to + planned.size, ..old }]
    }

    fn copy_at_once(&mut self, planned: Move) {
        let [old, new] = self.ends_of(&planned);
        self.give_up(old);
        self.check_place(&new, Some(planned.block));
        self.blocks.insert(planned.block, new);
    }

    fn start(&mut self, pending: PendingMove) {
        let ends = self.ends_of(&pending);
        self.check_place(&ends[1], None);
        self.pending.push((pending, ends));
    }

    fn end_moves(&mut self, ranges: &mut RangeAllocator, mut cancels: impl FnMut() -> bool) {
        for (pending, [old, new]) in std::mem::take(&mut self.pending) {
            let id = pending.block;
            if cancels() {
                ranges.cancel(pending).unwrap();
            } else if ranges.confirm(pending).unwrap() == MoveOutcome::Moved {
                self.blocks.insert(id, new);
                self.give_up(old);
                continue;
            }
            self.give_up(new);
            if !self.blocks.contains_key(&id) {
                self.give_up(old);
            }
        }
    }

    fn free(&mut self, ranges: &mut RangeAllocator, id: BlockId) {
        ranges.free(id).unwrap();
        assert!(ranges.get(id).is_none() && ranges.free(id).is_err());
        let block = self.blocks.remove(&id).unwrap();
        if self.pending.iter().all(|(pending, _)| pending.block != id) {
            self.give_up(block);
        }
    }

    fn next_frame(&mut self, ranges: &mut RangeAllocator) {
        ranges.next_frame();
        self.frame += 1;
        self.given_up.retain(|&(_, free_from)| free_from > self.frame);
        let held = self.given_up.iter().map(|(block, _)| block.range.end - block.range.start);
        let stats = ranges.defrag_stats();
        assert_eq!((stats.held, stats.blocks), (held.sum(), self.blocks.len()));
        assert!(self.blocks.iter().all(|(&id, it)| ranges.get(id) == Some(it.range.clone())));
    }

    fn allocate(&mut self, ranges: &mut RangeAllocator, random: &mut Random) {
        let (size, align) =
            (1 + random.size(8) as u64, [1, 4, 12, 20, 24, 64, 97][random.below(7)]);
        let kind = [RangeKind::Linear, RangeKind::Optimal][random.below(2)];
        let has_room = kind == RangeKind::Linear
            && ranges.make_room_with(size, align, |planned| self.copy_at_once(planned)).is_ok();
        match ranges.try_alloc_as(kind, size, align) {
            Ok(id) => {
                let block = Block { range: ranges.get(id).unwrap(), align, kind };
                assert!(block.range.end <= ranges.capacity());
                self.check_place(&block, None);
                self.blocks.insert(id, block);
            }
            Err(error) => assert!(!has_room || error.kind() == AllocErrorKind::TooManyBlocks),
        }
    }
}

#[test]
fn strides_pages_and_frames_in_flight_are_respected_through_moves_and_growth() {
    for_seeds(36, |random| {
        let (page, frames_in_flight) = ([1, 64, 100][random.below(3)], random.below(3) as u32);
        let ranges = &mut RangeAllocator::with_capacity(50, 40).with_granularity(page);
        ranges.set_frames_in_flight(frames_in_flight);
        let mut gpu = Gpu { page, frames_in_flight, ..Gpu::default() };
        for _ in 0..if cfg!(miri) { 40 } else { 400 } {
            let limits = Limits::any(random);
            match random.below(16) {
                0..3 if !gpu.blocks.is_empty() => {
                    let id = *gpu.blocks.keys().nth(random.below(gpu.blocks.len())).unwrap();
                    gpu.free(ranges, id);
                }
                3 => _ = limits.check(|it| ranges.defragment_with(it, |at| gpu.copy_at_once(at))),
                4 => _ = limits.check(|it| ranges.begin_moves(it, |pending| gpu.start(pending))),
                5 => gpu.end_moves(ranges, || random.one_in(4)),
                6 => ranges.grow(random.below(3000) as u64),
                7 if random.one_in(4) => assert_eq!(ranges.shrink_to(0), ranges.defrag_stats().top),
                7..10 => gpu.next_frame(ranges),
                _ => gpu.allocate(ranges, random),
            }
        }

        // With room to step aside, every block comes to rest as low as its rules allow.
        ranges.grow(ranges.capacity() + 5000);
        gpu.end_moves(ranges, || false);
        Limits::bytes(4096).settle(|budget| {
            gpu.next_frame(ranges);
            ranges.defragment_with(budget, |planned| gpu.copy_at_once(planned))
        });
        let mut blocks = Vec::from_iter(gpu.blocks.values());
        blocks.sort_by_key(|block| block.range.start);
        for [below, above] in blocks.array_windows() {
            let unit = if below.kind == above.kind { 1 } else { page };
            let lowest = below.range.end.next_multiple_of(unit).next_multiple_of(above.align);
            assert_eq!(above.range.start, lowest, "{below:?} {above:?}");
        }
    });
}

#[test]
fn any_alignment_above_zero_works_and_an_impossible_one_is_an_error() {
    let mut ranges = RangeAllocator::with_capacity(i64::MAX as u64, 8);
    for (align, offset) in [(u64::MAX, 0), (12, 12), ((1 << 62) + 1, (1 << 62) + 1)] {
        let block = ranges.alloc(5, align);
        assert_eq!(ranges.get(block), Some(offset..offset + 5));
    }
    let refusals = [u64::MAX, 0].map(|align| ranges.try_alloc(5, align).unwrap_err().kind());
    assert_eq!(refusals, [AllocErrorKind::Fragmented, AllocErrorKind::BadAlignment]);

    let mut ranges = RangeAllocator::with_capacity(100, 8).with_granularity(u64::MAX);
    ranges.alloc(1, 1);
    assert!(
        ranges.try_alloc_as(RangeKind::Optimal, 1, 1).is_err() && ranges.try_alloc(1, 3).is_ok()
    );
}

#[test]
fn capacity_grows_from_nothing_to_the_limit_and_shrinks_only_to_the_top() {
    let mut ranges = RangeAllocator::with_capacity(0, 8);
    ranges.grow(i64::MAX as u64);
    let [huge, small] = [1 << 62, 10].map(|size| ranges.alloc(size, 1));
    ranges.free(huge).unwrap();
    assert_eq!(ranges.try_grow(1 << 63).unwrap_err().kind(), AllocErrorKind::SizeOverflow);
    ranges.grow(5);
    assert_eq!(
        [ranges.shrink_to(u64::MAX), ranges.shrink_to(0)],
        [i64::MAX as u64, (1 << 62) + 10]
    );
    assert!(ranges.defragment_with(Budget::UNLIMITED, drop).settled);
    assert_eq!([ranges.shrink_to(20), ranges.shrink_to(0)], [20, 10]);
    assert_eq!(ranges.get(small), Some(0..10));
    assert_eq!(ranges.try_alloc(1, 1).unwrap_err().kind(), AllocErrorKind::Full);
}

#[test]
fn growth_lets_a_block_step_aside_that_had_no_room_to() {
    let mut ranges = RangeAllocator::with_capacity(11, 8);
    let [gap, block] = [1, 10].map(|size| ranges.alloc(size, 1));
    ranges.free(gap).unwrap();
    for (capacity, offset) in [(11, 1), (21, 0)] {
        ranges.grow(capacity);
        Limits::bytes(100).settle(|budget| {
            let mut moves = Vec::new();
            let step = ranges.begin_moves(budget, |pending| moves.push(pending));
            moves.into_iter().for_each(|pending| _ = ranges.confirm(pending).unwrap());
            step
        });
        assert_eq!(ranges.get(block).unwrap().start, offset);
    }
}

#[test]
fn with_no_frames_in_flight_what_was_held_is_free_and_room_can_be_made() {
    let (mut ranges, blocks) = every_other_freed(6, 10);
    ranges.set_frames_in_flight(3);
    ranges.free(blocks[2]).unwrap();
    assert!(ranges.make_room_with(20, 1, |_| panic!("what it cleared would be held")).is_err());
    assert_eq!(ranges.shrink_to(60), 60);
    ranges.set_frames_in_flight(0);
    assert_eq!(ranges.defrag_stats().held, 0);
    assert!(ranges.make_room_with(40, 1, drop).is_ok() && ranges.try_alloc(40, 1).is_ok());
}

#[test]
#[cfg_attr(not(panic = "unwind"), ignore = "catches a panic")]
fn a_copy_that_panics_with_frames_in_flight_loses_no_range() {
    let (mut ranges, _) = every_other_freed(6, 10);
    ranges.set_frames_in_flight(1);
    let step = || ranges.defragment_with(Budget::bytes(100), |_| panic!("the copy failed"));
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(step)).is_err());
    ranges.set_frames_in_flight(0);
    Limits::bytes(100).settle(|budget| ranges.defragment_with(budget, drop));
    assert_eq!(ranges.defrag_stats().top, 30);
}
