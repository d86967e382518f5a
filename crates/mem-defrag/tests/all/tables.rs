//! The bookkeeping shrinks with the live blocks, and stale names stay dead when it does.

use std::collections::HashSet;

use mem_defrag::{Budget, Heap, RangeAllocator, StaleError};

use crate::support::{Drops, Limits, Random, for_seeds};

const BLOCKS: usize = 40_000;
const STEP: Limits = Limits { bytes: 1 << 20, moves: usize::MAX };

/// Takes out all but the last block and two others, in a random order.
fn doomed<T>(blocks: &mut Vec<T>) -> Vec<T> {
    let (mut random, last) = (Random::new(test_support::seed(1)), blocks.pop());
    let doomed =
        (2..blocks.len()).map(|_| blocks.swap_remove(random.below(blocks.len()))).collect();
    blocks.extend(last);
    doomed
}

#[test]
fn heaps_tables_are_counted_and_shrink_around_a_few_survivors() {
    let mut heap = Heap::new();
    let mut blocks = Vec::from_iter((0..BLOCKS).map(|at| (heap.alloc(at), at)));
    let full = heap.defrag_stats().tables as usize;
    assert!(full >= BLOCKS * 76 && heap.stats().committed >= heap.stats().used + full - (64 << 10));
    heap.defragment(Budget::moves(0));
    let stale = doomed(&mut blocks);
    stale.iter().for_each(|&(block, _)| heap.free(block).unwrap());
    STEP.settle(|budget| heap.defragment(budget));
    assert!(heap.defrag_stats().tables as usize <= full / 10, "{}", heap.defrag_stats());
    for _ in 0..2 {
        assert!(blocks.iter().all(|&(block, value)| heap[block] == value));
        assert!(stale.iter().all(|&(block, _)| !heap.contains(block) && heap.pin(block).is_err()));
        blocks.extend((0..BLOCKS).map(|at| (heap.alloc(at), at)));
    }
}

#[test]
fn heap_keeps_20_bytes_for_a_dead_name_among_live_ones() {
    let mut heap = Heap::new();
    let blocks = Vec::from_iter((0..BLOCKS).map(|at| heap.alloc(at)));
    blocks.chunks(8).flat_map(|run| &run[1..]).for_each(|&block| heap.free(block).unwrap());
    assert!(heap.defragment(Budget::UNLIMITED).settled);
    assert!(heap.defrag_stats().tables as usize <= BLOCKS * 21 + BLOCKS / 8 * 56);
}

#[test]
#[cfg(feature = "std")]
fn shared_heaps_tables_shrink_around_a_few_survivors() {
    let heap = mem_defrag::SharedHeap::new();
    let mut blocks = Vec::from_iter((0..BLOCKS).map(|at| (heap.alloc(at), at)));
    let full = heap.defrag_stats().tables;
    heap.defragment(Budget::moves(0));
    drop(doomed(&mut blocks));
    let guard = blocks[2].0.read();
    assert!((0..150).any(|_| {
        STEP.check(|budget| heap.defragment(budget));
        heap.defrag_stats().tables <= full / 4
    }));
    assert_eq!(*guard, BLOCKS - 1);
    let again = Vec::from_iter((0..BLOCKS).map(|at| (heap.alloc(at), at)));
    assert!(blocks.iter().chain(&again).all(|(block, value)| *block.read() == *value));
}

#[test]
fn range_allocators_table_shrinks_around_a_few_survivors() {
    let mut ranges = RangeAllocator::with_capacity(1 << 20, 2 * BLOCKS);
    let mut blocks = Vec::from_iter((0..BLOCKS).map(|_| ranges.alloc(3, 1)));
    let full = ranges.defrag_stats().tables;
    ranges.defragment_with(Budget::moves(0), |_| ());
    let stale = doomed(&mut blocks);
    stale.iter().for_each(|&block| ranges.free(block).unwrap());
    (0..100).for_each(|_| _ = STEP.check(|budget| ranges.defragment_with(budget, |_| ())));
    assert!(ranges.defrag_stats().tables <= full / 3, "{}", ranges.defrag_stats());
    for _ in 0..2 {
        assert!(blocks.iter().all(|&block| ranges.get(block).unwrap().count() == 3));
        assert!(stale.iter().all(|&block| ranges.free(block) == Err(StaleError::Freed)));
        blocks.extend((3..BLOCKS).map(|_| ranges.alloc(3, 1)));
    }
}

#[test]
fn tables_shrink_without_any_step() {
    const BLOCKS: usize = 100_000;
    let (mut heap, mut ranges) = (Heap::new(), RangeAllocator::with_capacity(1 << 20, BLOCKS));
    let blocks = Vec::from_iter((0..BLOCKS).map(|_| (heap.alloc(()), ranges.alloc(0, 1))));
    for (handle, block) in blocks {
        heap.free(handle).and(ranges.free(block)).unwrap();
    }
    assert!(heap.defrag_stats().tables <= 5 << 19 && ranges.defrag_stats().tables <= 5 << 18);
}

/// Bursts of frees shelve names, and the steps between them give their entries back.
#[test]
fn names_are_never_repeated_and_do_not_depend_on_what_went_back() {
    let play = |seed, budget: Option<Budget>| {
        let (mut random, drops) = (Random::new(seed), Drops::default());
        let (mut heap, mut ranges) = (Heap::new(), RangeAllocator::with_capacity(1 << 20, 2000));
        let (mut live, mut names) = (Vec::new(), Vec::new());
        for _ in 0..12 {
            let goal = if random.one_in(2) { random.below(2000) } else { random.size(4) };
            while live.len() < goal {
                let (handle, block) =
                    (heap.alloc(drops.value()), ranges.alloc(random.size(5) as u64, 1));
                names.push([handle.block(), block].map(|name| format!("{name:?}")));
                live.push((handle, block));
            }
            while live.len() > goal {
                let (handle, block) = live.swap_remove(random.below(live.len()));
                heap.free(handle).and(ranges.free(block)).unwrap();
            }
            if let Some(budget) = budget {
                (0..3).for_each(|_| {
                    _ = (heap.defragment(budget), ranges.defragment_with(budget, |_| ()));
                });
            }
            assert!(live.iter().all(|&(handle, _)| heap[handle].is_from(&drops)));
        }
        drop(heap);
        assert_eq!(drops.count(), names.len());
        for side in 0..2 {
            assert_eq!(
                HashSet::<&String>::from_iter(names.iter().map(|pair| &pair[side])).len(),
                names.len()
            );
        }
        names
    };
    for_seeds(1, |random| {
        let seed = random.below(usize::MAX) as u64;
        let unstepped = play(seed, None);
        assert!(
            [Budget::bytes(4096), Budget::UNLIMITED]
                .iter()
                .all(|&it| play(seed, Some(it)) == unstepped)
        );
    });
}
