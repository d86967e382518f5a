//! No hitch: what a step costs does not depend on what is stored.

use mem_defrag::{Budget, Heap, RangeAllocator, Step};

use crate::support::{Limits, every_other_freed};

#[test]
#[cfg_attr(miri, ignore = "a million blocks")]
fn planning_has_the_same_bound_with_a_thousand_blocks_and_a_million() {
    let limits = Limits { bytes: 64 << 10, moves: 8 };
    for count in [1000, 1_000_000] {
        let (mut ranges, blocks) = every_other_freed(count, 64);
        // Pinned blocks cost visits and no moves, so only the bound on visits ends a step.
        blocks.iter().skip(100).for_each(|&block| ranges.set_pinned(block, true).unwrap());
        let mut most = 0;
        for frame in 0..200 {
            if frame > 100 {
                ranges.alloc(1, 1);
            }
            most = most.max(limits.check(|budget| ranges.defragment_with(budget, |_| ())).visits);
        }
        assert_eq!(most, 256);
    }
}

#[test]
fn step_with_nothing_to_do_visits_nothing() {
    for pinned in [false, true] {
        let (mut ranges, blocks) = every_other_freed(100, 64);
        ranges.set_pinned(blocks[40], pinned).unwrap();
        ranges.set_pinned(blocks[49], pinned).unwrap();
        Limits::bytes(256).settle(|budget| ranges.defragment_with(budget, |_| ()));
        for bytes in 200..if cfg!(miri) { 210 } else { 400 } {
            let step = ranges.defragment_with(Budget::bytes(bytes), |_| ());
            assert_eq!((step.visits, step.moves, step.settled), (0, 0, true));
        }
    }
}

#[test]
fn hole_that_an_allocation_filled_costs_no_visits() {
    let mut ranges = RangeAllocator::with_capacity(100, 100);
    let blocks = [(); 100].map(|()| ranges.alloc(1, 1));
    ranges.free(blocks[0]).unwrap();
    ranges.alloc(1, 1);
    assert!((0..100).all(|_| ranges.defragment_with(Budget::bytes(8), |_| ()).visits == 0));
}

#[test]
fn budget_of_nothing_moves_nothing_and_loses_nothing() {
    let mut heap = Heap::with_capacity(1024);
    let [first, kept] = [1u8, 2].map(|byte| heap.alloc_slice(&[byte; 64]));
    heap.free(first).unwrap();
    let budgets = [
        Budget::bytes(0),
        Budget::moves(0),
        #[cfg(feature = "std")]
        Budget::time(std::time::Duration::ZERO),
    ];
    for budget in budgets.repeat(70) {
        assert!(matches!(heap.defragment(budget), Step { moves: 0, bytes: 0, settled: false, .. }));
    }
    Limits::bytes(1).settle(|budget| heap.defragment(budget));
    assert_eq!((heap.defrag_stats().top, &heap[kept]), (64, &[2; 64][..]));
}

#[test]
fn value_larger_than_the_budget_stays_and_is_counted_until_the_budget_grows() {
    let mut heap = Heap::with_capacity(4096);
    let (first, _) = (heap.alloc(0u8), heap.alloc([7u8; 1024]));
    heap.free(first).unwrap();
    let step = Limits::bytes(1023).settle(|budget| heap.defragment(budget));
    assert_eq!((step.too_large, heap.defrag_stats().bytes_moved), (1, 0));
    let step = Limits::bytes(1024).settle(|budget| heap.defragment(budget));
    assert_eq!((step.too_large, heap.defrag_stats().top), (0, 1024));
}

#[test]
#[cfg_attr(miri, ignore = "tens of thousands of blocks")]
fn step_over_small_blocks_is_limited_by_its_work_long_before_its_bytes() {
    const BLOCKS: usize = 66_000;
    let check = |step: &mut dyn FnMut(Budget) -> Step| {
        for bytes in [1 << 16, 1 << 18, 1 << 20, 1 << 22] {
            let step = Limits::bytes(bytes).check(&mut *step);
            let most = (bytes / 512).max(256);
            assert!((1..=most).contains(&step.moves) && step.visits <= 3 * most, "{step:?}");
        }
    };
    // Freed from the top down, so that the low holes are found first.
    let mut ranges = RangeAllocator::with_capacity(1 << 30, BLOCKS);
    let blocks = Vec::from_iter((0..BLOCKS).map(|_| ranges.alloc(16, 1)));
    blocks.iter().step_by(2).rev().for_each(|&block| ranges.free(block).unwrap());
    check(&mut |budget| ranges.defragment_with(budget, |_| ()));

    let mut heap = Heap::new();
    let blocks = Vec::from_iter((0..BLOCKS).map(|_| heap.alloc(0u8)));
    blocks.iter().step_by(2).rev().for_each(|&block| heap.free(block).unwrap());
    check(&mut |budget| heap.defragment(budget));
}

#[test]
#[cfg_attr(miri, ignore = "takes megabytes")]
fn moves_into_pages_that_went_back_count_their_faults() {
    const MIB: usize = 1 << 20;
    for (size, is_cold) in [(MIB / 16, false), (MIB / 16, true), (2 * MIB, false), (2 * MIB, true)]
    {
        let mut heap = Heap::with_capacity(4 * MIB);
        let gap = heap.alloc_bytes(2 * MIB, 16);
        let blocks = Vec::from_iter((0..2 * MIB / size).map(|_| heap.alloc_bytes(size, 16)));
        heap.free(gap).unwrap();
        if is_cold {
            blocks.iter().for_each(|&block| heap.pin(block).unwrap());
            heap.defragment(Budget::UNLIMITED);
            blocks.iter().for_each(|&block| _ = heap.unpin(block).unwrap());
        }
        let bytes = heap.defragment(Budget::bytes(MIB)).bytes;
        assert!(
            if is_cold { (MIB / 4..MIB / 2).contains(&bytes) } else { bytes == MIB },
            "{bytes}"
        );
        Limits::bytes(MIB).settle(|budget| heap.defragment(budget));
        assert_eq!(heap.defrag_stats().top, 2 * MIB as u64);
    }
}
