//! Bad input gets a clear error and changes nothing, and odd input works.

use std::mem::MaybeUninit;

use mem_alloc::{AllocErrorKind, Buffer};
use mem_defrag::{Budget, Heap, MoveOutcome, RangeAllocator, ResizeError, SplitError, StaleError};

use crate::support::{address, every_other_freed};

#[test]
fn stale_and_foreign_handles_are_refused_by_every_call() {
    let [mut heap, mut other] = [(); 2].map(|()| Heap::with_capacity(256));
    let (stale, foreign) = (heap.alloc_slice(&[1u8]), other.alloc_slice(&[2u8]));
    heap.free(stale).unwrap();
    let successor = heap.alloc_str("new");
    drop(other);
    for (handle, error) in [(stale, StaleError::Freed), (foreign, StaleError::Foreign)] {
        assert!(heap.get(handle).is_none() && heap.get_mut(handle).is_none());
        assert_eq!([heap.free(handle), heap.pin(handle)], [Err(error); 2]);
        assert_eq!(heap.unpin(handle), Err(error));
        assert_eq!(heap.try_resize(handle, 9, 0), Err(ResizeError::Stale(error)));
    }
    assert_eq!(&heap[successor], "new");
}

#[test]
fn split_block_refuses_bad_ranges_and_a_second_free() {
    let mut heap = Heap::with_capacity(1024);
    let split = heap.alloc_split(100, 32, 1);
    for offset in [99, usize::MAX] {
        let error = SplitError::OutOfBounds { offset, len: 2, split_len: 100 };
        assert_eq!(heap.write_split(split, offset, &[1, 1]), Err(error));
    }
    assert!(heap.chunks(split).unwrap().flatten().eq(&[0; 100]));
    assert_eq!(heap.chunk_mut(split, 4), None);
    assert_eq!([(); 2].map(|()| heap.free_split(split)), [Ok(()), Err(StaleError::Freed)]);
    assert_eq!(heap.read_split(split, 0, &mut []), Err(StaleError::Freed.into()));
}

#[test]
fn range_freed_twice_is_an_error_and_is_handed_out_once() {
    let mut ranges = RangeAllocator::with_capacity(10, 5);
    let block = ranges.alloc(10, 1);
    ranges.free(block).unwrap();
    ranges.alloc(10, 1);
    assert_eq!((ranges.free(block), ranges.get(block)), (Err(StaleError::Freed), None));
    assert_eq!(ranges.try_alloc(1, 1).unwrap_err().kind(), AllocErrorKind::Full);
}

#[test]
fn foreign_move_is_given_back() {
    let [(mut ranges, blocks), (mut other, _)] = [(); 2].map(|()| every_other_freed(2, 8));
    let mut started = None;
    ranges.begin_moves(Budget::UNLIMITED, |pending| started = Some(pending));
    let pending = other.confirm(started.unwrap()).unwrap_err();
    assert_eq!(ranges.confirm(other.cancel(pending).unwrap_err()), Ok(MoveOutcome::Moved));
    assert_eq!((ranges.get(blocks[0]), other.get(blocks[0])), (Some(0..8), None));
}

#[test]
fn refusal_tells_full_from_fragmented_and_gives_the_value_back() {
    let mut heap = Heap::with_capacity(64).named("assets");
    let blocks = [0u8; 4].map(|byte| heap.alloc(byte));
    [0, 2].into_iter().for_each(|at| heap.free(blocks[at]).unwrap());
    let (fragmented, full) = (heap.try_alloc([1u8; 32]), heap.try_alloc([2u8; 33]));
    let (fragmented, full) = (fragmented.unwrap_err(), full.unwrap_err());
    assert_eq!(
        (fragmented.kind(), full.kind()),
        (AllocErrorKind::Fragmented, AllocErrorKind::Full)
    );
    assert_eq!((full.name(), full.size(), full.left()), ("assets", 33, 32));
    assert_eq!((fragmented.into_value(), full.into_value()), ([1; 32], [2; 33]));
    assert!(heap.try_alloc_iter(0..9u32).unwrap_err().into_value().eq(0..9));
    assert_eq!(heap.try_alloc_immovable(5).unwrap_err().into_value(), 5);
    assert_eq!(heap.defrag_stats().bytes_moved, 0);
}

#[test]
fn room_for_two_records_holds_exactly_two_whatever_is_pending() {
    let mut ranges = RangeAllocator::with_capacity(1000, 2);
    let mut pending = vec![];
    for _ in 0..5 {
        let [first, second] = [(); 2].map(|()| ranges.alloc(8, 1));
        assert_eq!(ranges.try_alloc(8, 1).unwrap_err().kind(), AllocErrorKind::TooManyBlocks);
        ranges.free(first).unwrap();
        ranges.begin_moves(Budget::UNLIMITED, |started| pending.push(started));
        ranges.free(second).unwrap();
    }
    assert!(!pending.is_empty());
    pending.into_iter().for_each(|started| _ = ranges.confirm(started).unwrap());
    assert_eq!(ranges.defrag_stats().largest_hole, 1000);
}

#[test]
fn sizes_that_overflow_are_errors() {
    let mut heap = Heap::with_capacity(64);
    let words = heap.alloc_slice(&[7u64]);
    for len in [usize::MAX, usize::MAX - 15, usize::MAX / 2, usize::MAX / 2 - 15, usize::MAX / 8] {
        assert!(heap.try_alloc_bytes(len, 1).is_err() && heap.make_room(len, 16).is_err());
        assert!(
            heap.try_alloc_split(len, 1, 1).is_err() && heap.try_resize(words, len, 0).is_err()
        );
        assert!(heap.try_alloc_iter(std::iter::repeat_n(0u64, len)).is_err());
    }
    assert!(Heap::try_with_capacity(usize::MAX).is_err());
    assert_eq!(heap.try_alloc_bytes(1, 0).unwrap_err().kind(), AllocErrorKind::BadAlignment);
    assert_eq!((&heap[words], heap.stats().used), (&[7][..], 16));
}

#[test]
fn the_largest_range_allocator_works_to_its_last_offset() {
    assert!(RangeAllocator::try_with_capacity(1 << 63, 1).is_err());
    let mut ranges = RangeAllocator::with_capacity(u64::MAX / 2, 4);
    let [first, _] = [(); 2].map(|()| ranges.alloc(1 << 61, 1 << 61));
    assert!(ranges.try_alloc(u64::MAX, 1 << 63).is_err());
    assert!(ranges.try_alloc(1, 1 << 63).is_err());
    ranges.free(first).unwrap();
    assert!(ranges.defragment_with(Budget::UNLIMITED, |_| ()).settled);
    crate::support::assert_compact(&mut ranges);
}

#[test]
fn capacity_is_exact() {
    let mut heap = Heap::with_capacity(5008);
    assert_eq!(heap.try_alloc_bytes(5009, 1).unwrap_err().kind(), AllocErrorKind::Full);
    heap.alloc_bytes(5008, 1);
}

#[test]
fn alignment_above_a_page_survives_moves_and_resizes() {
    const ALIGN: usize = if cfg!(miri) { 1 << 13 } else { 1 << 17 };
    let mut heap = Heap::with_capacity(5 * ALIGN);
    let [first, block, empty] = [1, 1024, 0].map(|len| heap.alloc_bytes(len, ALIGN));
    heap.free(first).unwrap();
    assert_eq!(heap.defragment(Budget::UNLIMITED).moves, 1);
    for len in [0, 1, ALIGN + 1, 3] {
        for handle in [block, empty] {
            heap.resize(handle, len, 1);
            assert!(address(&heap, handle).is_multiple_of(ALIGN));
        }
    }
}

#[test]
fn heap_of_no_bytes_holds_only_empty_blocks() {
    fn check(mut heap: Heap<impl mem_alloc::Backing>) {
        let (unit, aligned) = (heap.alloc(()), heap.alloc_bytes(0, 1 << 30));
        assert_eq!(heap.try_alloc(0u8).unwrap_err().kind(), AllocErrorKind::Full);
        assert!(heap.defragment(Budget::bytes(1)).settled && heap.make_room(1, 1).is_err());
        heap.prefault(usize::MAX).unwrap();
        assert_eq!((heap.trim(usize::MAX), heap.take(unit)), (0, Ok(())));
        assert!(address(&heap, aligned).is_multiple_of(1 << 30));
    }
    check(Heap::with_capacity(0));
    let mut bytes = [MaybeUninit::uninit(); 32];
    for (start, len) in (0..16)
        .step_by(if cfg!(miri) { 15 } else { 1 })
        .flat_map(|start| [0, 1, 15].map(|len| (start, len)))
    {
        check(Heap::with_backing(Buffer::new(&mut bytes[start..][..len]), 3));
    }
}

#[test]
fn handle_from_a_heap_with_more_blocks_is_refused() {
    let [mut heap, mut other] = [(); 2].map(|()| Heap::with_capacity(1024));
    let foreign = [(); 20].map(|()| other.alloc(1u8));
    for _ in 0..3 {
        assert!(foreign.iter().all(|&handle| heap.get(handle).is_none()));
        heap.alloc(2u8);
    }
}

#[test]
fn slices_too_long_or_too_aligned_for_a_slot_are_read_whole() {
    let mut heap = Heap::with_capacity(256);
    for align in [1 << 30, 1 << (usize::BITS * 3 / 4), 1 << (usize::BITS - 1)] {
        let empty = heap.alloc_bytes(0, align);
        assert!(heap[empty].is_empty() && address(&heap, empty).is_multiple_of(align));
        heap.free(empty).unwrap();
    }
    for len in [u32::MAX as usize - 1, u32::MAX as usize, usize::MAX] {
        // SAFETY: elements of no bytes need no memory.
        let units = heap.alloc_slice(unsafe { std::slice::from_raw_parts(&(), len) });
        assert_eq!(heap[units].len(), len);
        heap.resize(units, 3, ());
        assert_eq!((heap[units].len(), heap.free(units)), (3, Ok(())));
    }
}

#[test]
fn a_block_inherits_no_pin_from_the_one_freed_before_it() {
    let mut heap = Heap::with_capacity(256);
    let first = heap.alloc(1u8);
    (0..2).for_each(|_| heap.pin(first).unwrap());
    heap.free(first).unwrap();
    let second = heap.alloc(2u8);
    assert_eq!(heap.unpin(second), Ok(false));
}

#[test]
fn holes_above_4_gib_are_told_apart_by_size() {
    for unit in [1u64 << 32, 1 << 45, 1 << 55] {
        let mut ranges = RangeAllocator::with_capacity(120 * unit + 21, 42);
        let sizes = std::iter::once(100 * unit).chain([unit; 20]);
        let gaps: Vec<_> =
            sizes.map(|size| (ranges.alloc(size, 1), ranges.alloc(1, 1)).0).collect();
        gaps.into_iter().for_each(|gap| ranges.free(gap).unwrap());
        let block = ranges.try_alloc(2 * unit, 1).unwrap();
        assert_eq!(ranges.get(block), Some(0..2 * unit));
        assert_eq!(ranges.defrag_stats().largest_hole, 98 * unit);
        assert_eq!(ranges.largest_holes(&mut vec![0..0; 2])[0], 2 * unit..100 * unit);
    }
}
