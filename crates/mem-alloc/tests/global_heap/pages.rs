//! Which pages `realloc`, `alloc_zeroed` and trimming touch. Each test has a process to itself.

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use test_support::{alone, undisturbed};

use crate::resident::{page_size, residency};
use crate::{HEAP, MIB, block};

/// A huge page at each end of a block, and one to spare.
const ENDS: usize = 6 * MIB;

fn assert_zeroed(size: usize) {
    let bytes = black_box(vec![0u8; size]);
    assert!(bytes[0] == 0 && bytes[1..] == bytes[..size - 1]);
}

#[test]
fn realloc_grows_and_shrinks_in_place_and_the_lost_end_is_zeroed_for_its_next_owner() {
    alone(|| {
        let mut bytes = vec![1u8; 4 * MIB];
        let start = bytes.as_ptr();
        bytes.resize(12 * MIB, 2);
        assert_eq!(bytes.as_ptr(), start);
        bytes.truncate(MIB + 1);
        bytes.shrink_to_fit();
        assert_eq!(bytes.as_ptr(), start);
        assert_zeroed(16 * MIB);
        assert!(bytes == vec![1; MIB + 1]);
    });
}

/// A copy would make every page resident, though only the ends were ever written.
fn assert_grows_without_a_copy() {
    // No page size divides this.
    const LEN: usize = 32 * MIB + 5000;
    let (mut bytes, _fence) = (black_box(vec![0u8; LEN]), block(8 * MIB, 1));
    (bytes[0], bytes[LEN - 1]) = (1, 2);
    let start = bytes.as_ptr();
    // First out of the heap's reservation, then from a mapping of its own.
    for more in [LEN, 8 * LEN] {
        bytes.reserve_exact(more);
        assert_ne!(bytes.as_ptr(), start);
        assert!(residency(&bytes[..])() <= ENDS, "{} bytes were touched", residency(&bytes[..])());
        assert_eq!((bytes[0], bytes[LEN - 1]), (1, 2));
    }
    assert_zeroed(LEN);
}

#[test]
#[cfg_attr(any(feature = "debug-checks", tsan), ignore = "the checkers need blocks to be copied")]
fn realloc_remaps_a_block_that_cannot_grow_in_place() {
    alone(assert_grows_without_a_copy);
}

#[test]
#[cfg_attr(any(feature = "debug-checks", tsan), ignore = "the checkers need blocks to be copied")]
fn realloc_remaps_a_block_where_part_of_a_huge_page_was_once_trimmed() {
    alone(|| {
        let (first, kept) = (block(9 * MIB, 1), block(100_000, 1));
        drop(first);
        HEAP.trim(usize::MAX);
        drop(kept);
        assert_grows_without_a_copy();
    });
}

#[test]
#[cfg_attr(any(feature = "debug-checks", tsan), ignore = "the checkers need blocks to be copied")]
fn a_remapped_block_that_shrinks_leaves_its_tail_to_upkeep_and_can_grow_again() {
    undisturbed(|| {
        let (mut bytes, _fence) = (vec![7u8; 16 * MIB], block(8 * MIB, 1));
        bytes.resize(32 * MIB, 7);
        let tail = residency(&bytes[2 * MIB..]);
        bytes.truncate(MIB);
        bytes.shrink_to_fit();
        assert!(tail() >= 29 * MIB);
        bytes.resize(4 * MIB, 7);
        assert!(HEAP.trim(usize::MAX) >= 31 * MIB);
        assert!(bytes == vec![7; 4 * MIB]);
    });
}

#[test]
#[cfg_attr(any(feature = "debug-checks", tsan), ignore = "the checkers take faults of their own")]
fn a_loop_that_grows_large_blocks_keeps_their_pages() {
    undisturbed(|| {
        let mut kept = vec![7u8; 16 * MIB];
        let _fence = block(MIB, 1);
        let mut faults_of_a_frame = || {
            let before = mem_alloc::internal::page_faults().unwrap();
            let (mut bytes, _fence) = (vec![7u8; 16 * MIB], block(MIB, 1));
            bytes.resize(20 * MIB, 7);
            black_box(bytes);
            kept.resize(20 * MIB, 7);
            kept.truncate(MIB);
            kept.shrink_to_fit();
            mem_alloc::internal::page_faults().unwrap() - before
        };
        let faults = [(); 10].map(|()| faults_of_a_frame());
        assert_eq!(faults[8..], [0; 2], "{faults:?}");
    });
}

#[test]
#[cfg_attr(target_pointer_width = "32", ignore = "even the largest size may be granted")]
fn a_block_that_cannot_be_remapped_keeps_its_bytes() {
    alone(|| {
        let (mut bytes, _fence) = (vec![7u8; 16 * MIB], block(8 * MIB, 1));
        for _ in 0..2 {
            assert!(bytes.try_reserve_exact(isize::MAX as usize - 64 * MIB).is_err());
            assert!(bytes == vec![7; 16 * MIB]);
            bytes.reserve_exact(16 * MIB);
        }
    });
}

#[test]
fn threads_remap_while_others_trim_and_take_what_they_left() {
    alone(|| {
        let threads = [1, 2, 3].map(|extra| {
            thread::spawn(move || {
                for turn in 0..3 {
                    let (mut large, _fence) = (block(16 * MIB + 16 * turn, 1), block(MIB + 16, 1));
                    large.resize((17 + extra) * MIB);
                    HEAP.trim(3 * MIB);
                    large.resize(50_000);
                }
            })
        });
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
#[cfg_attr(feature = "debug-checks", ignore = "the feature has every zeroed block written")]
fn alloc_zeroed_touches_neither_fresh_pages_nor_trimmed_ones() {
    alone(|| {
        drop(block(MIB, 1));
        for _ in 0..2 {
            let mut bytes = black_box(vec![0u8; 32 * MIB]);
            assert!(residency(&bytes[..])() <= ENDS);
            assert!(bytes[0] == 0 && bytes[1..] == bytes[..32 * MIB - 1]);
            bytes.fill(1);
            drop(black_box(bytes));
            HEAP.trim(usize::MAX);
        }
    });
}

#[test]
#[cfg_attr(any(asan, tsan), ignore = "a sanitizer ignores `mlock`")]
fn a_locked_page_neither_ends_a_trim_nor_passes_for_zero() {
    alone(|| {
        let bytes = vec![1u8; 32 * MIB];
        // SAFETY: locking changes no contents.
        assert_eq!(unsafe { libc::mlock(bytes[MIB..].as_ptr().cast(), page_size()) }, 0);
        let resident = residency(&bytes[..]);
        drop(bytes);
        HEAP.trim(usize::MAX);
        assert!(resident() <= ENDS, "{} bytes stay", resident());
        assert_zeroed(32 * MIB);
    });
}

#[test]
fn one_trim_of_idle_pages_gives_back_sixteen_stretches_at_most() {
    const HOLE: usize = 128 << 10;
    alone(|| {
        let mut pairs = Vec::from_iter((0..100).map(|_| [(); 2].map(|()| Some(block(HOLE, 1)))));
        pairs.iter_mut().for_each(|pair| pair[0] = None);
        let (start, mut total) = (Instant::now(), 0);
        while total < 50 * HOLE {
            let given = HEAP.trim_idle(usize::MAX);
            // A hole may have merged with what was free before.
            assert!(given <= 18 * HOLE && start.elapsed() < Duration::from_secs(60), "{given}");
            total += given;
            thread::sleep(Duration::from_millis(2));
        }
    });
}
