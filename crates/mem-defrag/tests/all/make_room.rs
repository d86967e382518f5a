//! A load that fits never fails.

use mem_alloc::AllocErrorKind;
use mem_defrag::{BlockId, RangeAllocator};

use crate::support::{Random, every_other_freed, for_seeds};

#[test]
fn no_load_is_refused_in_a_space_kept_nine_tenths_full() {
    const CAPACITY: u64 = if cfg!(miri) { 24 << 20 } else { 256 << 20 };
    for_seeds(3, |random| {
        let (mut ranges, mut blocks) = (RangeAllocator::with_capacity(CAPACITY, 1 << 14), vec![]);
        for _ in 0..if cfg!(miri) { 40 } else { 1000 } {
            let size = (1 + random.size(10) as u64) << 14;
            while ranges.defrag_stats().used + size > CAPACITY / 10 * 9 {
                ranges.free(blocks.swap_remove(random.below(blocks.len()))).unwrap();
            }
            ranges.make_room_with(size, 16, |_| ()).unwrap();
            blocks.push(ranges.alloc(size, 16));
        }
        assert!(ranges.defrag_stats().bytes_moved > 0);
    });
}

/// Random holes and pins, and each block's alignment and whether it is pinned.
fn scattered(
    random: &mut Random,
    align_bits: usize,
) -> (RangeAllocator, Vec<(BlockId, u64, bool)>) {
    let (mut ranges, mut blocks) = (RangeAllocator::with_capacity(6000, 6000), vec![]);
    for _ in 0..120 {
        let align = random.align(align_bits) as u64;
        let block = ranges.try_alloc(1 + random.size(9) as u64, align);
        blocks.extend(block.ok().map(|block| (block, align, random.one_in(12))));
    }
    blocks.retain(|&(block, ..)| !random.one_in(4) || ranges.free(block).is_err());
    blocks.iter().for_each(|&(block, _, pinned)| ranges.set_pinned(block, pinned).unwrap());
    blocks.sort_by_key(|&(block, ..)| ranges.get(block).unwrap().start);
    (ranges, blocks)
}

/// The largest request that sliding the blocks between two pins down makes room for.
fn largest_window(ranges: &RangeAllocator, blocks: &[(BlockId, u64, bool)], align: u64) -> u64 {
    let (mut end, mut largest) = (0u64, 0);
    for &(block, block_align, pinned) in blocks {
        let place = ranges.get(block).unwrap();
        largest = largest.max(place.start.saturating_sub(end.next_multiple_of(align)));
        let start = if pinned { place.start } else { end.next_multiple_of(block_align) };
        end = start + (place.end - place.start);
    }
    largest.max(6000u64.saturating_sub(end.next_multiple_of(align)))
}

#[test]
fn the_largest_window_between_pins_is_found() {
    for align_bits in [0, 6] {
        for_seeds(1500, |random| {
            let (mut ranges, blocks) = scattered(random, align_bits);
            let align = random.align(8) as u64;
            let size = largest_window(&ranges, &blocks, align);
            let is_pinned = |id| blocks.iter().any(|&(block, _, pinned)| pinned && block == id);
            ranges.make_room_with(size, align, |moved| assert!(!is_pinned(moved.block))).unwrap();
            ranges.alloc(size, align);
        });
    }
}

#[test]
fn small_request_moves_few_bytes() {
    let (mut ranges, _) = every_other_freed(200, 100);
    assert_eq!(ranges.make_room_with(100, 1, |_| ()).unwrap().bytes, 0);
    assert_eq!(ranges.make_room_with(200, 1, |_| ()).unwrap().bytes, 100);
}

#[test]
fn refusal_says_whether_bytes_are_missing_or_kept_apart() {
    let (mut ranges, blocks) = every_other_freed(10, 100);
    blocks.iter().for_each(|&block| ranges.set_pinned(block, true).unwrap());
    let mut cause =
        |size, align| ranges.make_room_with(size, align, |_| panic!()).unwrap_err().kind();
    assert_eq!([cause(501, 1), cause(u64::MAX, 1)], [AllocErrorKind::Full; 2]);
    assert_eq!(
        [cause(101, 1), cause(1, 0)],
        [AllocErrorKind::Fragmented, AllocErrorKind::BadAlignment]
    );
}

#[test]
fn request_finds_its_room_behind_many_holes_that_are_just_too_small() {
    let mut ranges = RangeAllocator::with_capacity(21 * 4098 + 1, 42);
    let sizes = std::iter::once(4098).chain([4097; 20]);
    let gaps: Vec<_> = sizes.map(|size| (ranges.alloc(size, 1), ranges.alloc(1, 1)).0).collect();
    gaps.into_iter().for_each(|gap| ranges.free(gap).unwrap());
    assert_eq!(ranges.make_room_with(4098, 1, |_| ()).unwrap().bytes, 0);
    ranges.alloc(4098, 1);
}
