//! Memory comes back.

use std::thread;
use std::time::{Duration, Instant};

use mem_alloc::{GlobalHeap, Virtual};
use mem_defrag::{Budget, Handle, Heap};
use test_support::{Random, alone, undisturbed};

use crate::support::{Limits, address, pattern};

const MIB: usize = 1 << 20;
const CAPACITY: usize = 32 * MIB;
/// No multiple of a page, so that blocks share pages with holes.
const BLOCK: usize = 50_000;

/// The bytes of the heap at `start` that are in memory, where the OS tells.
fn resident(start: usize) -> Option<usize> {
    cfg_select! {
        target_os = "linux" => {{
            let mut pages = vec![0u8; CAPACITY / 4096];
            // SAFETY: the call writes one byte for each page, and no page is smaller than that.
            let (failed, page) = unsafe {
                let start = std::ptr::without_provenance_mut(start);
                (libc::mincore(start, CAPACITY, pages.as_mut_ptr()), libc::sysconf(libc::_SC_PAGESIZE))
            };
            assert_eq!(failed, 0);
            Some(pages.into_iter().filter(|state| state & 1 != 0).count() * page as usize)
        }}
        _ => {{
            eprintln!("resident memory at {start:#x} was not checked on this system");
            None
        }}
    }
}

/// A heap that was full, its first address, and the one block in 16 that is left.
fn sparse() -> (Heap, usize, Vec<Handle<[u8]>>) {
    let mut heap = Heap::with_capacity(CAPACITY);
    let mut blocks: Vec<_> = (0..656).map(|_| heap.alloc_slice(&pattern(1, BLOCK))).collect();
    let start = address(&heap, blocks[0]);
    assert!(resident(start).is_none_or(|bytes| bytes > 30 * MIB));
    let mut kept = (1..=16).cycle().map(|at| at == 16);
    blocks.retain(|&block| kept.next().unwrap() || heap.free(block).is_err());
    (heap, start, blocks)
}

fn settle_and_check(heap: &mut Heap, start: usize, blocks: &[Handle<[u8]>], slack: usize) {
    Limits::bytes(40_000).settle(|budget| heap.defragment(budget));
    // A fast fill ends on a huge page, whose unused rest the heap leaves to upkeep.
    let began = Instant::now();
    while let Some(bytes) = resident(start).filter(|&bytes| bytes > heap.stats().used + slack) {
        assert!(began.elapsed() < Duration::from_secs(60), "{bytes}");
        GlobalHeap::new().idle(Duration::from_millis(1));
        thread::sleep(Duration::from_millis(10));
    }
    assert!(blocks.iter().all(|&block| heap[block] == pattern(1, BLOCK)));
}

#[test]
fn memory_falls_to_about_the_live_bytes() {
    alone(|| {
        let (mut heap, start, blocks) = sparse();
        settle_and_check(&mut heap, start, &blocks, MIB / 4);
        assert!(!Virtual::IS_PAGED || heap.stats().committed <= heap.stats().used + MIB / 4);
    });
}

#[test]
fn memory_below_a_pinned_top_block_comes_back_and_can_be_used_again() {
    alone(|| {
        let (mut heap, start, blocks) = sparse();
        heap.pin(*blocks.last().unwrap()).unwrap();
        settle_and_check(&mut heap, start, &blocks, MIB / 2);
        let again = heap.alloc_bytes(20 * MIB, 16);
        assert!(heap[again] == vec![0; 20 * MIB]);
    });
}

#[test]
fn pages_between_pinned_blocks_come_back_and_their_edges_stay() {
    alone(|| {
        let (mut heap, start, blocks) = sparse();
        blocks.iter().for_each(|&block| heap.pin(block).unwrap());
        settle_and_check(&mut heap, start, &blocks, blocks.len() * (128 << 10));
    });
}

/// The block on top is larger than the budget and is written in every frame, so it never moves.
#[test]
#[cfg(feature = "std")]
fn pages_below_a_busy_block_come_back_while_blocks_are_allocated_in_every_frame() {
    undisturbed(|| {
        for is_borrowed in [false, true] {
            let heap = mem_defrag::SharedHeap::with_capacity(CAPACITY);
            heap.defragment(Budget::bytes(MIB));
            let assets = Vec::from_iter((0..100).map(|_| heap.alloc_bytes(MIB / 4, 16)));
            let start = assets[0].read().as_ptr().addr();
            let mut busy = heap.alloc_bytes(if is_borrowed { 16 } else { 2 * MIB }, 16);
            drop(assets);
            let frame = || _ = (drop(heap.alloc(0u64)), heap.defragment(Budget::bytes(MIB)));
            for _ in 0..120 {
                let mut guard = busy.write();
                guard[0] += 1;
                let _held = is_borrowed.then_some(guard);
                frame();
            }
            assert!(resident(start).is_none_or(|bytes| bytes <= 5 * MIB));
            assert!(!Virtual::IS_PAGED || heap.stats().committed <= 8 * MIB);
            assert_eq!(busy.read()[0], 120);
        }
    });
}

#[test]
fn holes_of_a_few_pages_come_back_while_blocks_are_allocated_in_every_frame() {
    undisturbed(|| {
        let mut heap = Heap::with_capacity(CAPACITY);
        let pairs =
            Vec::from_iter((0..200).map(|at| (heap.alloc_bytes(40_000, 16), heap.alloc(at))));
        for &(gap, pinned) in &pairs {
            heap.free(gap).and(heap.pin(pinned)).unwrap();
        }
        let before = heap.stats().committed;
        for _ in 0..100 {
            let passing = heap.alloc(0u8);
            heap.free(passing).unwrap();
            heap.defragment(Budget::bytes(MIB));
        }
        assert!(!Virtual::IS_PAGED || before - heap.stats().committed >= 200 * (32 << 10));
        assert!(pairs.iter().map(|&(_, pinned)| heap[pinned]).eq(0..200));
    });
}

#[test]
fn heap_that_gets_no_steps_gives_back_its_top_and_its_huge_holes() {
    undisturbed(|| {
        let mut heap = Heap::with_capacity(CAPACITY);
        let blocks = Vec::from_iter((0..600).map(|_| heap.alloc_slice(&pattern(1, BLOCK))));
        let (start, kept) = (address(&heap, blocks[0]), blocks[300]);
        blocks.iter().filter(|&&block| block != kept).for_each(|&block| heap.free(block).unwrap());
        assert!(!Virtual::IS_PAGED || heap.stats().committed <= 6 * MIB, "{}", heap.stats());
        // If the process has upkeep, the top waits for that.
        let has_upkeep = mem_alloc::internal::Driver::is_any();
        assert!(has_upkeep || resident(start).is_none_or(|bytes| bytes <= 4 * MIB));
        assert_eq!(heap[kept], pattern(1, BLOCK));
    });
}

#[test]
fn heap_that_gets_no_steps_waits_by_its_live_blocks_and_not_by_those_of_a_spike() {
    undisturbed(|| {
        for has_stepped in [false, true] {
            let mut heap = Heap::with_capacity(CAPACITY);
            for is_first in [true, false] {
                let blocks = Vec::from_iter((0..30_000).map(|_| heap.alloc([1u8; 512])));
                if is_first {
                    heap.alloc(1u8);
                } else if has_stepped {
                    heap.defragment(Budget::moves(0));
                }
                blocks.into_iter().for_each(|block| heap.free(block).unwrap());
            }
            for _ in 0..5000 {
                let block = heap.alloc(1u8);
                heap.free(block).unwrap();
            }
            assert!(!Virtual::IS_PAGED || heap.stats().committed < 4 * MIB, "{}", heap.stats());
        }
    });
}

#[test]
fn heap_that_gets_no_steps_learns_a_loop_with_thousands_of_temporaries() {
    undisturbed(|| {
        for (blocks, size) in [(1, 6 * MIB), (3000, 2048)] {
            let mut heap = Heap::with_capacity(CAPACITY);
            let mut least_committed_in_a_frame = || {
                let loaded = Vec::from_iter((0..blocks).map(|_| heap.alloc_bytes(size, 16)));
                loaded.into_iter().for_each(|block| heap.free(block).unwrap());
                for _ in 0..8000 {
                    let temporary = heap.alloc(1u8);
                    heap.free(temporary).unwrap();
                }
                heap.stats().committed
            };
            (0..6).for_each(|_| _ = least_committed_in_a_frame());
            assert!((0..6).all(|_| least_committed_in_a_frame() >= blocks * size));
        }
    });
}

#[test]
fn upkeep_takes_the_huge_holes_of_a_heap_that_gets_no_more_calls() {
    undisturbed(|| {
        for size in [2048, 28 * MIB] {
            let mut heap = Heap::with_capacity(CAPACITY);
            let first = heap.alloc_bytes(16, 16);
            let start = address(&heap, first);
            // The second time, the frees give back no page by themselves.
            for byte in [1, 2] {
                let mut blocks =
                    Vec::from_iter((0..28 * MIB / size).map(|_| heap.alloc_bytes(size, 16)));
                blocks.iter().for_each(|&block| heap[block].fill(byte));
                let top = heap.alloc_slice(&pattern(1, 99));
                // No large hole comes about before the last few frees.
                let mut random = Random::new(1);
                blocks.sort_by_cached_key(|_| random.below(usize::MAX));
                blocks.into_iter().for_each(|block| heap.free(block).unwrap());
                GlobalHeap::new().trim(usize::MAX);
                assert!(!Virtual::IS_PAGED || heap.stats().committed < 6 * MIB, "{}", heap.stats());
                assert!(resident(start).is_none_or(|bytes| bytes < 6 * MIB));
                assert_eq!(heap[top], pattern(1, 99));
            }
        }
    });
}

#[test]
fn upkeep_takes_each_of_several_huge_holes_that_grow_in_turn() {
    undisturbed(|| {
        let mut heap = Heap::with_capacity(4 * CAPACITY);
        let lists = [(); 2].map(|()| {
            let blocks = Vec::from_iter((0..800).map(|_| heap.alloc_bytes(64 << 10, 16)));
            (blocks, heap.alloc(0u8))
        });
        // While a heap gets steps, its frees give back no page by themselves.
        heap.defragment(Budget::moves(0));
        (0..800).for_each(|at| lists.iter().for_each(|(list, _)| heap.free(list[at]).unwrap()));
        GlobalHeap::new().trim(usize::MAX);
        assert!(!Virtual::IS_PAGED || heap.stats().committed < 4 * MIB, "{}", heap.stats());
    });
}

#[test]
fn blocks_that_fill_a_hole_which_was_left_to_upkeep_keep_their_bytes() {
    undisturbed(|| {
        let mut heap = Heap::with_capacity(CAPACITY);
        let spike = heap.alloc_bytes(24 * MIB, 16);
        let moved = heap.alloc_slice(&pattern(1, 2 * MIB));
        heap.free(spike).unwrap();
        let (new, grown) = (heap.alloc_slice(&pattern(2, 3 * MIB)), heap.alloc_slice(&[3u8]));
        heap.resize(grown, 3 * MIB, 3);
        heap.defragment(Budget::UNLIMITED);
        GlobalHeap::new().trim(usize::MAX);
        heap.prefault(CAPACITY).unwrap();
        assert!(heap[moved] == pattern(1, 2 * MIB) && heap[new] == pattern(2, 3 * MIB));
        assert!(heap[grown] == vec![3; 3 * MIB]);
    });
}

#[test]
fn value_can_be_taken_from_pages_that_its_free_gives_back() {
    let mut heap = Heap::with_capacity(CAPACITY);
    let (below, value) = (heap.alloc_bytes(8 * MIB, 16), heap.alloc([7u8; 40_000]));
    // The free of the value is then the one that brings the bytes freed to a MiB.
    heap.free(below).unwrap();
    let passing = heap.alloc_bytes(MIB - 16, 16);
    heap.free(passing).unwrap();
    assert_eq!(heap.take(value), Ok([7; 40_000]));
}

#[test]
#[cfg(target_os = "linux")]
fn loop_that_frees_and_allocates_the_same_memory_takes_no_page_faults() {
    undisturbed(|| {
        for (steps, is_below_a_pin) in [(true, true), (true, false), (false, true), (false, false)]
        {
            let (mut heap, mut blocks) = (Heap::with_capacity(CAPACITY), Vec::new());
            let gap = heap.alloc_bytes(5 * MIB, 16);
            if is_below_a_pin {
                let pinned = heap.alloc(0u8);
                heap.pin(pinned).unwrap();
            }
            heap.free(gap).unwrap();
            let mut frame = || {
                blocks.extend((0..60).map(|_| heap.alloc_bytes(20_000, 16)));
                blocks.drain(..).for_each(|block| heap.free(block).unwrap());
                _ = steps.then(|| heap.defragment(Budget::bytes(MIB)));
            };
            (0..70).for_each(|_| frame());
            let Some(before) = page_faults() else { return };
            (0..70).for_each(|_| frame());
            assert!(page_faults().unwrap() - before < 8, "{steps} {is_below_a_pin}");
        }
    });
}

/// Those of this thread so far.
#[cfg(target_os = "linux")]
fn page_faults() -> Option<libc::c_long> {
    if option_env!("RUSTFLAGS").is_some_and(|flags| flags.contains("sanitizer")) {
        eprintln!("not checked: a sanitizer takes page faults of its own");
        return None;
    }
    // SAFETY: all zeroes are a valid `rusage`, and the call writes only that.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        assert_eq!(libc::getrusage(libc::RUSAGE_THREAD, &raw mut usage), 0);
        Some(usage.ru_minflt)
    }
}

#[test]
fn pages_go_back_in_slices() {
    undisturbed(|| {
        let mut heap = Heap::with_capacity(CAPACITY);
        heap.defragment(Budget::bytes(MIB));
        let spike = heap.alloc_bytes(CAPACITY, 16);
        heap.free(spike).unwrap();
        Limits::bytes(MIB / 4).settle(|budget| {
            let (before, step) = (heap.stats().committed, heap.defragment(budget));
            // A run is widened at each end by the largest page of any system.
            let given = before - heap.stats().committed;
            assert!(given <= MIB + (128 << 10), "{given}");
            step
        });
        assert!(!Virtual::IS_PAGED || heap.stats().committed == 0);
    });
}

#[test]
fn prefaulted_pages_stay_until_a_trim() {
    undisturbed(|| {
        let mut heap = Heap::with_capacity(MIB);
        let text = heap.alloc_str("kept");
        heap.prefault(0).unwrap();
        heap.prefault(usize::MAX).unwrap();
        heap.prefault_blocks(usize::MAX).unwrap();
        // A later call that asks for less takes nothing away.
        heap.prefault_blocks(1).unwrap();
        assert!(heap.defragment(Budget::UNLIMITED).settled);
        assert_eq!(heap.stats().committed, MIB);
        assert_eq!((heap.trim(usize::MAX) > 0, &heap[text]), (Virtual::IS_PAGED, "kept"));
    });
}

#[test]
#[cfg(all(target_os = "linux", feature = "std"))]
fn prefault_brings_back_the_pages_of_a_hole() {
    undisturbed(|| {
        let mut heap = Heap::with_capacity(8 * MIB);
        let (level, kept) = (heap.alloc_bytes(6 * MIB, 16), heap.alloc(7u8));
        heap.pin(kept).unwrap();
        heap.free(level).unwrap();
        assert!(heap.defragment(Budget::UNLIMITED).settled && heap.stats().committed < MIB);
        heap.prefault(usize::MAX).unwrap();
        assert_eq!(heap.stats().committed, 8 * MIB);
        let Some(before) = page_faults() else { return };
        let level = heap.alloc_bytes(6 * MIB, 16);
        heap[level].fill(1);
        let taken = page_faults().unwrap() - before;
        assert!(taken < 50, "{taken} page faults");
        assert_eq!(heap[kept], 7);
    });
}

#[test]
fn steps_give_back_the_separate_regions_holes_too() {
    undisturbed(|| {
        let mut heap = Heap::with_capacity(MIB);
        heap.add_separate_region(Virtual::new(4 * MIB));
        let (gap, kept) = (heap.alloc_immovable_bytes(2 * MIB, 16), heap.alloc_immovable(7u8));
        heap.free(gap).unwrap();
        Limits::bytes(MIB).settle(|budget| heap.defragment(budget));
        assert!(!Virtual::IS_PAGED || heap.separate_stats().unwrap().committed < 3 * MIB / 2);
        assert_eq!(heap[kept], 7);
    });
}

#[test]
fn one_limit_covers_a_trim_of_both_regions() {
    undisturbed(|| {
        let mut heap = Heap::with_capacity(MIB);
        heap.add_separate_region(Virtual::new(MIB));
        for block in [heap.alloc_bytes(MIB, 16), heap.alloc_immovable_bytes(MIB, 16)] {
            heap.free(block).unwrap();
        }
        let expected = [3 * MIB / 2, MIB / 2].map(|bytes| bytes * usize::from(Virtual::IS_PAGED));
        assert_eq!([(); 2].map(|()| heap.trim(3 * MIB / 2)), expected);
    });
}

#[test]
#[cfg(feature = "std")]
fn step_that_is_out_of_time_gives_no_pages_back() {
    undisturbed(|| {
        let mut heap = Heap::with_capacity(MIB);
        let spike = heap.alloc_bytes(MIB, 16);
        heap.free(spike).unwrap();
        (0..100).for_each(|_| _ = heap.defragment(Budget::time(std::time::Duration::ZERO)));
        assert_eq!(heap.stats().committed, MIB);
    });
}

#[test]
#[cfg(all(target_os = "linux", feature = "std"))]
fn prefaulted_blocks_and_their_bookkeeping_take_no_page_faults() {
    undisturbed(|| {
        const BLOCKS: usize = 15_000;
        // With 32-bit pointers a heap keeps track of one block for each 256 bytes.
        let bytes = BLOCKS * 256;
        let (mut heap, shared) =
            (Heap::with_capacity(bytes), mem_defrag::SharedHeap::with_capacity(bytes));
        heap.prefault(MIB).unwrap();
        heap.prefault_blocks(BLOCKS).unwrap();
        shared.prefault(MIB).unwrap();
        shared.prefault_blocks(BLOCKS).unwrap();
        let mut boxes: Vec<_> = (0..BLOCKS).map(|_| None).collect();
        let mut fill = |place: &mut Option<_>| {
            let handle = heap.alloc(1u8);
            heap.pin(handle).unwrap();
            *place = Some(shared.alloc(1u8));
        };
        // The first turn brings the code in, and the vector is written before the count begins.
        fill(&mut std::hint::black_box(&mut boxes)[0]);
        boxes[1..].iter_mut().for_each(|place| *std::hint::black_box(place) = None);
        let Some(before) = page_faults() else { return };
        boxes[1..].iter_mut().for_each(fill);
        let taken = page_faults().unwrap() - before;
        assert!(taken < 32, "{taken} page faults");
    });
}
