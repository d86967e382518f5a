//! `SharedHeap`, where guards, pins, copies and `make_room` meet.

use std::time::Duration;

use mem_alloc::AllocErrorKind;
use mem_defrag::{Budget, HeapBox, SharedHeap};

const LEN: usize = 1024;
const SLICE: Budget = Budget::bytes(LEN / 4);

/// A heap with room for two blocks, of which the upper is partly copied over the lower.
fn copy_under_way() -> (SharedHeap, HeapBox<[u8]>) {
    let heap = SharedHeap::with_capacity(2 * LEN);
    let [_, block] = [0, 1].map(|byte| heap.alloc_slice(&[byte; LEN]));
    assert_eq!(heap.defragment(SLICE).bytes, LEN / 4);
    (heap, block)
}

/// A heap of these blocks, with a hole of 16 bytes on both sides of each. Each holds its number.
fn between_holes(sizes: &[usize]) -> (SharedHeap, Vec<HeapBox<[u8]>>) {
    let bytes = sizes.iter().map(|size| size + 16).sum::<usize>() + 16;
    let heap = SharedHeap::with_backing(mem_alloc::Virtual::new(bytes), bytes / 16);
    let pairs: Vec<_> = (0..)
        .zip(sizes)
        .map(|(number, &size)| (heap.alloc(0u8), heap.alloc_slice(&vec![number; size])))
        .collect();
    (heap, pairs.into_iter().map(|(_, block)| block).collect())
}

#[test]
fn make_room_works_around_any_number_of_guards() {
    // Each small block is a cheaper window than the large one, which alone has no guard.
    let (heap, mut blocks) = between_holes(&[[16; 40].as_slice(), &[64]].concat());
    let (read, written) = blocks[..40].split_at_mut(20);
    let readers: Vec<_> = read.iter().map(HeapBox::read).collect();
    let writers: Vec<_> = written.iter_mut().map(HeapBox::write).collect();
    assert_eq!(heap.make_room(32, 16).unwrap().bytes, 64);
    assert_eq!(heap.make_room(48, 16).unwrap_err().kind(), AllocErrorKind::Fragmented);
    drop((readers, writers));
    heap.make_room(42 * 16, 16).unwrap();
    for (number, block) in (0..).zip(&blocks) {
        assert!(block.read().iter().all(|&byte| byte == number));
    }
}

#[test]
fn make_room_treats_guards_exactly_as_pins() {
    for seed in 1..if cfg!(miri) { 2 } else { 200usize } {
        let sizes: Vec<_> = (0..24).map(|at| 16 + (at * at * seed + at) % 7 * 16).collect();
        let [guarded, pinned] = [true, false].map(|by_guard| {
            let (heap, blocks) = between_holes(&sizes);
            let held = blocks.iter().skip(seed % 5).step_by(2 + seed % 7);
            let _guards: Vec<_> = held
                .map(|block| by_guard.then(|| block.read()).ok_or_else(|| block.pin()))
                .collect();
            (
                heap.make_room(32 + seed % 9 * 16, 16).ok().map(|step| step.bytes),
                heap.defrag_stats().bytes_moved,
            )
        });
        assert_eq!(guarded, pinned, "seed {seed}");
    }
}

#[test]
fn make_room_leaves_pins_as_it_found_them() {
    let (heap, blocks) = between_holes(&[16; 2]);
    let pinned_at = blocks[0].pin();
    let readers = (blocks[0].read(), blocks[1].read());
    assert!(heap.make_room(32, 16).is_err());
    drop(readers);
    assert_eq!(heap.defragment(Budget::UNLIMITED).moves, 1);
    assert_eq!(blocks[0].read().as_ptr(), pinned_at.as_ptr().cast());
}

#[test]
fn block_in_a_reused_slot_does_not_inherit_a_copy() {
    let (heap, block) = copy_under_way();
    drop(block);
    let blocks = [2u8, 3].map(|byte| heap.alloc_slice(&[byte; LEN]));
    assert!((0..8).all(|_| heap.defragment(SLICE).bytes == 0));
    assert!(*blocks[0].read() == [2; LEN] && *blocks[1].read() == [3; LEN]);
}

#[test]
fn allocation_takes_the_destination_of_a_copy() {
    let (heap, block) = copy_under_way();
    let rival = heap.alloc_slice(&[2u8; LEN]);
    assert!((0..8).all(|_| heap.defragment(SLICE).bytes == 0));
    assert!(*block.read() == [1; LEN] && *rival.read() == [2; LEN]);
}

#[test]
fn trim_and_prefault_spare_the_destination_of_a_copy() {
    const LARGE: usize = if cfg!(miri) { LEN } else { 1 << 18 };
    let heap = SharedHeap::with_capacity(3 * LARGE);
    // The hole is too small to slide into, so the block steps aside to the top.
    let [_, block] = [16, LARGE].map(|len| heap.alloc_slice(&vec![1u8; len]));
    assert!((0..200).any(|_| {
        heap.trim(usize::MAX);
        heap.prefault(usize::MAX).unwrap();
        heap.defragment(Budget::bytes(LARGE / 4)).settled
    }));
    assert_eq!(heap.defrag_stats().top, LARGE as u64);
    assert!(*block.read() == vec![1; LARGE]);
}

/// A panic under the lock would make every later call panic, the pointers' drops included.
#[test]
fn extreme_arguments_leave_the_heap_usable() {
    let (heap, blocks) = between_holes(&[16; 4]);
    for align in (0..usize::BITS).step_by(if cfg!(miri) { 9 } else { 1 }).map(|log| 1 << log) {
        for size in [usize::MAX / 2 - 15, usize::MAX / 2, usize::MAX] {
            assert!(heap.make_room(size, align).is_err());
        }
        for size in [0, 48] {
            if let Ok(block) = heap.making_room().try_alloc_bytes(size, align) {
                assert!(block.read().as_ptr().addr().is_multiple_of(align));
            }
        }
    }
    heap.prefault(usize::MAX).unwrap();
    heap.prefault_blocks(usize::MAX).unwrap();
    let times = [Duration::ZERO, Duration::MAX].map(Budget::time);
    let counts = [0, usize::MAX].into_iter().flat_map(|n| [Budget::bytes(n), Budget::moves(n)]);
    counts.chain(times).for_each(|budget| _ = heap.defragment(budget));
    assert_eq!(*blocks[3].read(), [3; 16]);
}
