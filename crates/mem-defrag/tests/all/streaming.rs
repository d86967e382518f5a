//! Steps keep a fixed capacity usable while blocks come and go in every frame.

use mem_defrag::RangeAllocator;
use mem_defrag::internal::DryHeap;

use crate::support::{Limits, Random, for_seeds};

/// Loads a block in each frame into a space kept nine tenths full. Gives how many were refused.
fn refusals(mut random: Random, limits: Limits) -> usize {
    const CAPACITY: u64 = 16 << 20;
    let (mut ranges, mut blocks) = (RangeAllocator::with_capacity(CAPACITY, 1 << 12), vec![]);
    let (mut refused, mut loaded) = (0, 0);
    for _ in 0..1500 {
        let size = (1 + random.size(7) as u64) << 12;
        while ranges.defrag_stats().used + size > CAPACITY / 10 * 9 {
            ranges.free(blocks.swap_remove(random.below(blocks.len()))).unwrap();
        }
        match ranges.try_alloc(size, 16) {
            Ok(block) => blocks.push(block),
            Err(_) => refused += 1,
        }
        loaded += size;
        limits.check(|budget| ranges.defragment_with(budget, |_| ()));
    }
    assert!(ranges.defrag_stats().bytes_moved <= loaded + CAPACITY);
    refused
}

#[test]
#[cfg_attr(miri, ignore = "takes thousands of frames")]
fn steps_prevent_most_refusals_without_copying_the_heap_over_and_over() {
    for_seeds(2, |random| {
        let seed = random.below(usize::MAX) as u64;
        let [without, with] =
            [0, 8].map(|moves| refusals(Random::new(seed), Limits { bytes: 1 << 20, moves }));
        assert!(with * 10 < without, "{with} refusals with steps, {without} without");
    });
}

/// A step's work can run out at any point, also just as a copy over several steps begins.
#[test]
#[cfg_attr(miri, ignore = "takes thousands of frames")]
fn large_blocks_stream_through_pages_that_went_back() {
    for_seeds(3, |random| {
        let (mut heap, mut blocks, mut live) = (DryHeap::new(1 << 30, 1000).unwrap(), vec![], 0);
        for frame in 0..4000 {
            let size = 16 + random.size(18) * 16;
            if random.one_in(if frame % 1000 < 300 { 1 } else { 8 }) {
                let layout = std::alloc::Layout::from_size_align(size, 16).unwrap();
                blocks.push((heap.allocate(layout, true).unwrap(), size as u64));
                live += size as u64;
            }
            if let Some(at) = random.pick(&blocks).filter(|_| random.one_in(3)) {
                let (block, size) = blocks.swap_remove(at);
                heap.free(block);
                live -= size;
            }
            Limits::bytes(256 << 10).check(|budget| heap.defragment(budget));
            assert_eq!(heap.ranges().defrag_stats().used, live);
        }
    });
}
