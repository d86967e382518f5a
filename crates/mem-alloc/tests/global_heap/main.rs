//! `GlobalHeap` as the program's allocator.

#[cfg(all(windows, not(miri)))]
mod exit;
#[cfg(all(target_os = "linux", not(miri)))]
mod memory;
mod model;
#[cfg(all(target_os = "linux", not(miri)))]
mod pages;
#[cfg(all(target_os = "linux", not(miri)))]
mod process;
#[cfg(all(target_os = "linux", not(miri)))]
mod resident;
#[cfg(all(any(unix, windows), not(miri)))]
mod steady;
#[cfg(all(target_os = "linux", not(miri)))]
mod supply;
#[cfg(all(target_os = "linux", not(miri)))]
mod upkeep;

use std::alloc::{GlobalAlloc, Layout};

use mem_alloc::GlobalHeap;
use model::Block;

#[cfg(all(any(unix, windows), not(miri)))]
const MIB: usize = 1 << 20;

// Under Miri the heap runs its own code only if it is called by name.
#[cfg_attr(not(miri), global_allocator)]
static HEAP: GlobalHeap = GlobalHeap::new();

fn block(size: usize, align: usize) -> Block<'static, GlobalHeap> {
    Block::new(&HEAP, Layout::from_size_align(size, align).unwrap(), (size / 16) as u8)
}

#[test]
fn blocks_of_any_size_and_alignment_keep_their_bytes_through_trims() {
    for (seed, most_log) in [(1, 6), (2, 11), (3, 15), (4, if cfg!(miri) { 16 } else { 20 })] {
        let mut frees = 0usize;
        model::churn(&HEAP, seed, 10_000, most_log, |_| {
            frees += 1;
            if frees.is_multiple_of(if cfg!(miri) { 8 } else { 200 }) {
                assert!(HEAP.trim(frees << 10) <= frees << 10);
            }
        });
    }
}

#[test]
fn every_class_fills_several_slabs_without_overlap() {
    let sizes = (16..1024).step_by(16).chain((1024..=33 << 10).step_by(256));
    for size in sizes.skip(if cfg!(miri) { 62 } else { 0 }).step_by(if cfg!(miri) { 64 } else { 1 })
    {
        drop(Vec::from_iter((0..(200 << 10) / size).map(|turn| block(size - turn % 16, 1))));
    }
}

#[test]
fn many_small_blocks_can_be_freed_just_after_a_trim() {
    for size in [16, 64, 1000] {
        let count = if cfg!(miri) { 4 } else { 1000 };
        let blocks = Vec::from_iter((0..count).map(|_| block(size, 1)));
        HEAP.trim(0);
        // Each checks its bytes as it goes.
        drop(blocks);
    }
}

#[test]
fn realloc_crosses_every_boundary_both_ways() {
    let sizes = [1, 16, 17, 1024, 1025, 1280, 1281, 32 << 10, (32 << 10) + 1, 65_536, 1 << 17];
    let aligns = [1, 16, 32, 2048, 4096, 8192, 32 << 10, 4 << 20];
    for align in aligns.into_iter().step_by(if cfg!(miri) { 5 } else { 1 }) {
        let pairs = sizes.into_iter().flat_map(|from| sizes.map(|to| (from, to)));
        for (from, to) in pairs.step_by(if cfg!(miri) { 7 } else { 1 }) {
            let (mut resized, _neighbour) = (block(from, align), block(from, align));
            resized.resize(to);
        }
    }
}

#[test]
#[cfg(any(unix, windows))]
fn realloc_within_a_class_keeps_the_block_in_place() {
    let [old, new] = [1025, 1280].map(|size| Layout::array::<u8>(size).unwrap());
    // SAFETY: the sizes are not 0, and the block is live until it is freed with its last layout.
    unsafe {
        let start = std::hint::black_box(HEAP.alloc(old));
        start.write_bytes(7, old.size());
        let grown = HEAP.realloc(start, old, new.size());
        assert!(HEAP.stats().used >= new.size());
        assert_eq!((grown, std::slice::from_raw_parts(grown, old.size())), (start, &[7; 1025][..]));
        HEAP.dealloc(grown, new);
    }
}

#[test]
fn a_block_aligned_to_256_keeps_its_contents_and_alignment() {
    model::grow_and_shrink_aligned_to_256(&HEAP, 17);
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn threads_free_each_others_blocks() {
    model::churn_on_threads(&HEAP, 16);
}

#[test]
#[cfg_attr(target_pointer_width = "32", ignore = "even the largest size may be granted")]
#[cfg_attr(miri, ignore = "the heap is not the global allocator")]
fn an_impossible_request_is_an_error_and_loses_nothing() {
    for len in [1, 100_000] {
        let mut bytes = vec![7u8; len];
        for size in [isize::MAX as usize, isize::MAX as usize - 4096] {
            assert!(bytes.try_reserve_exact(size - len).is_err());
            assert!(std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(size).is_err());
        }
        assert_eq!(bytes, vec![7; len]);
    }
}

#[test]
#[cfg_attr(miri, ignore = "Miri ends the program when it runs out of memory")]
#[cfg_attr(any(feature = "debug-checks", tsan), ignore = "the checkers touch every byte")]
fn every_size_and_alignment_up_to_the_largest_gives_a_usable_block_or_null() {
    let powers = || (0..usize::BITS).map(|log| 1usize << log);
    let sizes = powers().skip(20).flat_map(|size| [size - 1, size + 1]).chain([1]);
    let layouts = sizes.flat_map(|size| powers().map(move |at| Layout::from_size_align(size, at)));
    for layout in layouts.flatten() {
        // SAFETY: the size is not 0, and a block that is not null has that size.
        unsafe {
            let start = std::hint::black_box(HEAP.alloc(layout));
            assert!(start.addr().is_multiple_of(layout.align()), "{layout:?}");
            assert!(!start.is_null() || layout.pad_to_align().size() > 64 << 20, "{layout:?}");
            if !start.is_null() {
                if layout.size() == 1 || layout.align() == 1 {
                    start.add(layout.size() - 1).write_volatile(1);
                }
                HEAP.dealloc(start, layout);
            }
        }
    }
}
