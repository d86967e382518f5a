//! With no allocation going on, steps end in a compact heap.

use std::collections::VecDeque;

use mem_defrag::{Budget, Handle, Heap, MoveOutcome, RangeAllocator};

use crate::support::{Limits, address, assert_compact, every_other_freed, for_seeds, pattern};

#[test]
fn every_other_block_freed_compacts_and_then_stops() {
    let (mut ranges, _) = every_other_freed(200, 48);
    Limits::bytes(100).settle(|budget| ranges.defragment_with(budget, |_| ()));
    assert_eq!(ranges.defrag_stats().bytes_moved, 50 * 48, "only the upper half has to move");
    assert_eq!(ranges.defragment_with(Budget::UNLIMITED, |_| ()).moves, 0);
    assert_compact(&mut ranges);
}

#[test]
fn hole_among_blocks_that_filled_the_lowest_hole_is_closed() {
    let mut ranges = RangeAllocator::with_capacity(110, 10);
    let [first, _] = [60, 50].map(|size| ranges.alloc(size, 1));
    ranges.free(first).unwrap();
    let [_, second, _] = [10, 5, 20].map(|size| ranges.alloc(size, 1));
    ranges.free(second).unwrap();
    Limits::bytes(64).settle(|budget| ranges.defragment_with(budget, |_| ()));
    assert_compact(&mut ranges);
}

#[test]
fn blocks_larger_than_the_budget_move_in_time_and_so_do_the_small_ones_behind() {
    for_seeds(60, |random| {
        let mut heap = Heap::with_capacity(41 << 12);
        let mut blocks: Vec<_> = (0..80)
            .map(|at| pattern(at, if at < 30 { 600 + random.below(3400) } else { random.size(8) }))
            .map(|bytes| (heap.alloc_slice(&bytes), bytes))
            .collect();
        blocks.retain(|&(handle, _)| !random.one_in(4) || heap.free(handle).is_err());
        Limits::bytes(512).settle(|budget| heap.defragment(budget));
        heap.alloc_bytes(heap.defrag_stats().free as usize, 16);
        assert!(blocks.iter().all(|(handle, bytes)| heap[*handle] == *bytes));
    });
}

#[test]
fn two_phase_moves_confirmed_frames_later_end_compact_given_room_to_step_aside() {
    for_seeds(100, |random| {
        let sizes: Vec<_> = (0..100).map(|_| 1 + random.size(10) as u64).collect();
        let top = [0, 1024, 2048, 2048][random.below(4)];
        let mut ranges = RangeAllocator::with_capacity(sizes.iter().sum::<u64>() + top, 100);
        let blocks: Vec<_> = sizes.iter().map(|&size| ranges.alloc(size, 1)).collect();
        ranges.free(blocks[0]).unwrap();
        let share = 2 + random.below(30);
        for &block in blocks[1..].iter().filter(|_| random.one_in(share)) {
            ranges.free(block).unwrap();
        }
        let mut frames = VecDeque::from([vec![], vec![], vec![]]);
        let step = Limits::bytes(2048).settle(|budget| {
            let (done, mut started) = (frames.pop_front().unwrap(), vec![]);
            done.into_iter().for_each(|pending| _ = ranges.confirm(pending).unwrap());
            let step = ranges.begin_moves(budget, |pending| started.push(pending));
            frames.push_back(started);
            step
        });
        if top < 2048 && step.too_large > 0 {
            Limits::bytes(2048).settle(|budget| ranges.defragment_with(budget, |_| ()));
        }
        assert_compact(&mut ranges);
    });
}

#[test]
fn the_rest_compact_when_one_blocks_moves_are_cancelled_or_dropped() {
    for (stubborn, dropped) in [(0, false), (19, false), (0, true), (19, true)] {
        let mut ranges = RangeAllocator::with_capacity(1000, 21);
        let first = ranges.alloc(10, 1);
        let blocks = [(); 20].map(|()| ranges.alloc(20, 1));
        ranges.free(first).unwrap();
        [3, 8, 12].into_iter().for_each(|at| ranges.free(blocks[at]).unwrap());
        let home = ranges.get(blocks[stubborn]);
        for _ in 0..if cfg!(miri) { 60 } else { 600 } {
            let mut started = vec![];
            ranges.begin_moves(Budget::moves(2), |pending| started.push(pending));
            for pending in started {
                match pending.block == blocks[stubborn] {
                    false => _ = ranges.confirm(pending).unwrap(),
                    true if dropped => drop(pending),
                    true => ranges.cancel(pending).unwrap(),
                }
            }
        }
        assert_eq!(ranges.get(blocks[stubborn]), home);
        let mut places: Vec<_> = blocks.iter().filter_map(|&block| ranges.get(block)).collect();
        places.sort_by_key(|place| place.start);
        // A dropped move also holds a destination, which parts the blocks once more.
        let gaps = places.windows(2).filter(|pair| pair[0].end != pair[1].start).count();
        assert!(gaps <= 1 + usize::from(dropped), "{places:?}");
        assert!(stubborn == 0 || places[0].start == 0, "{places:?}");
    }
}

/// `count` blocks of `size` above a hole of `hole`, with as much room again at the top.
fn blocks_above_a_hole(hole: u64, count: u64, size: u64) -> RangeAllocator {
    let mut ranges = RangeAllocator::with_capacity(2 * (hole + count * size), 10_000);
    let lowest = ranges.alloc(hole, 1);
    (0..count).for_each(|_| _ = ranges.alloc(size, 1));
    ranges.free(lowest).unwrap();
    ranges
}

/// Compacts with no limit, by moves that take a frame. Gives the steps and the bytes that it took.
fn settle_by_slow_moves(mut ranges: RangeAllocator, in_two_phases: bool) -> (usize, u64) {
    ranges.set_frames_in_flight(if in_two_phases { 0 } else { 1 });
    let mut steps = 0;
    Limits::bytes(usize::MAX).settle(|budget| {
        steps += 1;
        ranges.next_frame();
        if !in_two_phases {
            return ranges.defragment_with(budget, drop);
        }
        let mut moves = Vec::new();
        let step = ranges.begin_moves(budget, |pending| moves.push(pending));
        moves.into_iter().for_each(|pending| _ = ranges.confirm(pending).unwrap());
        step
    });
    assert_compact(&mut ranges);
    (steps, ranges.defrag_stats().bytes_moved)
}

#[test]
fn moves_that_take_time_fill_a_hole_from_the_top_and_slide_nothing() {
    for in_two_phases in [true, false] {
        assert_eq!(settle_by_slow_moves(blocks_above_a_hole(10, 100, 1), in_two_phases), (2, 10));
    }
}

#[test]
#[cfg_attr(miri, ignore = "slow, and all safe code")]
fn small_hole_that_nothing_fills_passes_many_blocks_in_few_steps() {
    for (hole, in_two_phases) in [(1, true), (3, true), (1, false), (3, false)] {
        let (steps, bytes) =
            settle_by_slow_moves(blocks_above_a_hole(hole, 2000, 2), in_two_phases);
        assert!(steps < 40 && bytes <= 4000 + 4000 / 8, "{steps} steps, {bytes} bytes");
    }
}

#[test]
#[cfg_attr(miri, ignore = "slow, and all safe code")]
fn moves_that_are_cancelled_written_or_freed_do_not_slow_the_rest() {
    // With 5,000, more moves are wanted than can be pending at once.
    for count in [500, 5000] {
        let (mut ranges, mut moves) = (blocks_above_a_hole(count, count, 1), Vec::new());
        ranges.begin_moves(Budget::UNLIMITED, |pending| moves.push(pending));
        assert!(ranges.get_for_write(moves[1].block).is_some());
        ranges.free(moves[2].block).unwrap();
        ranges.cancel(moves.remove(0)).unwrap();
        moves.into_iter().for_each(|pending| _ = ranges.confirm(pending).unwrap());
        let (steps, _) = settle_by_slow_moves(ranges, true);
        assert!(steps < 30, "{steps} steps");
    }
}

#[test]
fn counters_return_to_where_they_began() {
    let mut heap = Heap::with_capacity(1 << 16);
    let counters = |heap: &Heap| {
        let stats = heap.defrag_stats();
        (stats.blocks, stats.used, stats.free, stats.largest_hole, stats.top, heap.stats().used)
    };
    let before = counters(&heap);
    for round in 0..if cfg!(miri) { 3 } else { 100 } {
        let blocks: Vec<_> = (0..30).map(|at| heap.alloc_bytes(at * 50, 16)).collect();
        for &block in blocks.iter().step_by(2).chain(blocks.iter().skip(1).step_by(2)) {
            heap.free(block).unwrap();
            heap.defragment(Budget::bytes(100 + round * 10));
        }
        assert_eq!(counters(&heap), before);
    }
}

/// A heap that has copied a part of `pattern(0, 1024)` into the hole of that size below it.
fn halfway_through_a_copy() -> (Heap, Handle<[u8]>) {
    let mut heap = Heap::with_capacity(2048);
    let [first, block] = [1, 0].map(|seed| heap.alloc_slice(&pattern(seed, 1024)));
    heap.free(first).unwrap();
    let old = address(&heap, block);
    assert!((0..100).any(|_| heap.defragment(Budget::bytes(400)).bytes == 400));
    assert_eq!((address(&heap, block), &heap[block]), (old, &pattern(0, 1024)[..]));
    (heap, block)
}

#[test]
fn write_during_a_copy_is_kept() {
    let (mut heap, block) = halfway_through_a_copy();
    heap[block].fill(5);
    Limits::bytes(400).settle(|budget| heap.defragment(budget));
    assert_eq!((heap.defrag_stats().top, &heap[block]), (1024, &[5; 1024][..]));
}

#[test]
fn writes_to_another_block_do_not_hold_up_a_copy() {
    let mut heap = Heap::with_capacity(4096);
    let [other, first, _] = [16, 1024, 1024].map(|len| heap.alloc_bytes(len, 16));
    heap.free(first).unwrap();
    Limits::bytes(400).settle(|budget| {
        heap[other][0] = 1;
        heap.defragment(budget)
    });
    assert_eq!((heap.defrag_stats().top, heap.defrag_stats().bytes_moved), (1040, 1024));
}

#[test]
fn pin_during_a_copy_keeps_the_block_in_place() {
    let (mut heap, block) = halfway_through_a_copy();
    let old = address(&heap, block);
    heap.pin(block).unwrap();
    Limits::bytes(400).settle(|budget| heap.defragment(budget));
    assert_eq!(address(&heap, block), old);
}

#[test]
fn copy_gives_its_destination_up_to_a_free_a_resize_or_a_request() {
    let (mut heap, block) = halfway_through_a_copy();
    heap.free(block).unwrap();
    assert_eq!(heap.defrag_stats().largest_hole, 2048);

    let (mut heap, block) = halfway_through_a_copy();
    heap.resize(block, 2048, 3);
    assert_eq!(heap[block], [pattern(0, 1024), vec![3; 1024]].concat());

    let (mut heap, block) = halfway_through_a_copy();
    let new = heap.alloc_bytes(1024, 16);
    heap.defragment(Budget::UNLIMITED);
    assert_eq!((&heap[new], &heap[block]), (&[0; 1024][..], &pattern(0, 1024)[..]));
}

#[test]
fn split_block_compacts_under_a_budget_of_one_chunk() {
    let mut heap = Heap::with_capacity(8192);
    let first = heap.alloc(0u8);
    heap.alloc_split(4096, 64, 16);
    heap.free(first).unwrap();
    Limits::bytes(64).settle(|budget| heap.defragment(budget));
    assert_eq!(heap.defrag_stats().top, heap.defrag_stats().used);
}

#[test]
fn a_block_written_during_its_move_stays_where_it_was_written_and_moves_later() {
    let mut ranges = RangeAllocator::with_capacity(100, 4);
    let [first, block] = [(); 2].map(|()| ranges.alloc(10, 1));
    ranges.free(first).unwrap();
    let next_move = |ranges: &mut RangeAllocator| {
        let mut started = None;
        for _ in 0..100 {
            ranges.begin_moves(Budget::moves(1), |pending| started = Some(pending));
            if let Some(pending) = started {
                return pending;
            }
        }
        panic!("the block never moved");
    };

    let pending = next_move(&mut ranges);
    assert_eq!(ranges.get_for_write(block), Some(10..20));
    assert_eq!(ranges.defrag_stats().used, 20, "the copy may still be writing its destination");
    assert_eq!(ranges.confirm(pending), Ok(MoveOutcome::Stayed));
    assert_eq!((ranges.get(block), ranges.defrag_stats().used), (Some(10..20), 10));

    // A write with no move pending spoils no later one.
    assert_eq!(ranges.get_for_write(block), Some(10..20));
    let pending = next_move(&mut ranges);
    assert_eq!(ranges.confirm(pending), Ok(MoveOutcome::Moved));
    assert_eq!((ranges.get(block), ranges.get_for_write(first)), (Some(0..10), None));
}

#[test]
#[cfg_attr(miri, ignore = "takes thousands of blocks")]
fn top_of_a_spread_out_heap_comes_down_while_each_frame_allocates() {
    for (sizes, budget) in [(256..257, 1 << 20), (64..1024, 1 << 20), (256..257, 16 << 10)] {
        let mut ranges = RangeAllocator::with_capacity(1 << 30, 1 << 16);
        let mut random = test_support::Random::new(1);
        let mut size = || sizes.start + random.below(sizes.len());
        let blocks = Vec::from_iter((0..30_000).map(|_| ranges.alloc(size() as u64, 16)));
        let freed = blocks.into_iter().filter(|_| !random.one_in(10));
        freed.for_each(|block| ranges.free(block).unwrap());
        let has_come_down = (0..5000).any(|_| {
            let passing = ranges.alloc(8, 8);
            ranges.free(passing).unwrap();
            ranges.defragment_with(Budget::bytes(budget), |_| {});
            ranges.defrag_stats().top <= ranges.defrag_stats().used * 3 / 2
        });
        assert!(has_come_down, "{sizes:?} {budget}: {:?}", ranges.defrag_stats());
    }
}
