//! What only the records show.

use std::vec::Vec;

use proptest::collection::vec;
use proptest::prelude::*;

use super::RangeAllocator;
use crate::{BlockId, Budget, StaleError};

#[test]
fn record_is_retired_after_its_last_generation() {
    let mut ranges = RangeAllocator::with_capacity(64, 1);
    let first = ranges.alloc(8, 1);
    ranges.free(first).unwrap();
    ranges.blocks[first.index].tag = u32::MAX - 1;
    let last = ranges.alloc(8, 1);
    assert_eq!(last, BlockId { generation: u32::MAX - 1, ..first });
    ranges.free(last).unwrap();
    assert_ne!(ranges.alloc(8, 1).index, first.index);
    assert_eq!([ranges.free(first), ranges.free(last)], [Err(StaleError::Freed); 2]);
}

#[test]
#[cfg_attr(miri, ignore = "the table is too large")]
fn prefault_of_a_large_table_keeps_the_blocks_and_holes() {
    let mut ranges = RangeAllocator::with_capacity(100, 200_000);
    let [first, second] = [10, 20].map(|size| ranges.alloc(size, 1));
    ranges.free(first).unwrap();
    ranges.prefault_blocks(usize::MAX).unwrap();
    ranges.blocks.check();
    let third = ranges.alloc(5, 1);
    assert_eq!([first, second, third].map(|id| ranges.get(id)), [None, Some(10..30), Some(0..5)]);
}

proptest! {
    #![proptest_config(test_support::config(64))]

    #[test]
    fn invariants_hold_after_every_operation(
        script in vec((0..12, 0..300u64, 0..64usize), 0..if cfg!(miri) { 40 } else { 300 }),
        // With the larger unit, holes lie on both sides of what 32 bits hold.
        unit in prop_oneof![Just(1u64), Just(u64::from(u32::MAX) / 255)],
    ) {
        let mut ranges = RangeAllocator::with_capacity(1000 * unit, 64);
        let (mut blocks, mut pending) = (Vec::new(), Vec::<crate::PendingMove>::new());
        for (operation, size, choice) in script {
            let (at, size) = (choice % blocks.len().max(1), size * unit);
            let budget = Budget::bytes(size.try_into().unwrap_or(usize::MAX));
            match (operation, blocks.get(at).copied()) {
                (0 | 1, Some(_)) => ranges.free(blocks.swap_remove(at)).unwrap(),
                (2, Some(block)) if pending.iter().all(|started| started.block != block) => {
                    _ = ranges.resize(block, size, |_| choice % 5 != 0);
                }
                (3, _) => _ = ranges.defragment_with(budget, |_| ()),
                (4, _) => _ = ranges.begin_moves(budget, |started| pending.push(started)),
                (5, _) => pending.drain(..).for_each(|done| _ = ranges.confirm(done).unwrap()),
                (6, _) => _ = ranges.make_room_with(size, 1, |_| ()),
                (7, _) if choice % 4 == 0 => _ = ranges.shrink_to(10 * size),
                (7, _) => ranges.grow(10 * size),
                _ => blocks.extend(ranges.try_alloc(size, 1 << (choice % 6)).ok()),
            }
            // A check visits thousands of bins, which takes Miri seconds.
            if !cfg!(miri) {
                ranges.blocks.check();
            }
        }
        ranges.blocks.check();
    }
}
