//! Spare time brings in the pages that growth is about to want. Each test has a process to itself.

use std::hint::black_box;
use std::thread;
use std::time::Duration;

use mem_alloc::api::{Allocator, Layout};
use mem_alloc::internal::{Owner, committed_by};
use mem_alloc::{DoubleStack, FrameRing, Pool, Stack, Tlsf};
use test_support::{alone, undisturbed};

use crate::resident::{page_size, residency};
use crate::upkeep::{play_until, use_up_huge_pages_from_start_up};
use crate::{HEAP, MIB};

/// So long that no work is left undone, however busy the machine is.
const AMPLE: Duration = Duration::from_secs(60);

fn ahead() -> usize {
    HEAP.stats().committed - HEAP.stats().used
}

/// How many bytes of a block are in memory before anything has been written to it.
fn resident_in(start: *const u8, len: usize) -> usize {
    residency(std::ptr::slice_from_raw_parts(start, len))()
}

/// Allocates a block, writes its start, and gives it with the bytes that were in memory before that.
fn load(len: usize, written: usize) -> (Vec<u8>, usize) {
    let mut block = black_box(Vec::with_capacity(len));
    let resident = resident_in(block.as_ptr(), len);
    block.resize(written, 7);
    (block, resident)
}

#[test]
#[cfg_attr(any(feature = "debug-checks", tsan), ignore = "the checkers touch every byte")]
fn a_heap_that_grows_on_any_thread_finds_its_pages_ready_and_gives_back_the_rest() {
    alone(|| {
        let mut blocks = Vec::with_capacity(64);
        for frame in 0..48 {
            let (block, resident) = thread::spawn(|| load(MIB, MIB)).join().unwrap();
            // A probe's samples are left out, and so is a frame after a pause that ended the forecast.
            blocks.push((block, frame < 16 || resident >= MIB / 8 * 7));
            HEAP.idle(AMPLE);
            assert!(ahead() <= HEAP.stats().used / 4 + 2 * MIB, "{}", HEAP.stats());
        }
        assert!(blocks.iter().filter(|(_, was_ready)| !was_ready).count() <= 2);
        play_until(|| ahead() < MIB, || HEAP.idle(AMPLE));
        assert!(blocks.iter().all(|(block, _)| block[0] == 7 && block[MIB - 1] == 7));
    });
}

#[test]
#[cfg_attr(any(feature = "debug-checks", tsan), ignore = "the checkers touch every byte")]
fn a_heap_that_has_only_loaded_gets_nothing() {
    undisturbed(|| {
        let _level = Vec::from_iter((0..24).map(|_| load(MIB, MIB)));
        let committed = HEAP.stats().committed;
        (0..3).for_each(|_| HEAP.idle(AMPLE));
        assert!(HEAP.stats().committed <= committed);
    });
}

#[test]
#[cfg_attr(any(feature = "debug-checks", tsan), ignore = "the checkers touch every byte")]
fn blocks_that_are_hardly_used_stay_out_of_memory() {
    alone(|| {
        use_up_huge_pages_from_start_up();
        let frame = |_| (load(MIB, 100).0, HEAP.idle(AMPLE)).0;
        let blocks = Vec::from_iter((0..100).map(frame));
        assert!(blocks.iter().map(|it| resident_in(it.as_ptr(), MIB)).sum::<usize>() < 10 * MIB);
    });
}

#[test]
#[cfg_attr(any(feature = "debug-checks", tsan), ignore = "the checkers touch every byte")]
fn a_load_that_is_announced_finds_zeroed_pages_in_memory_unless_it_is_called_off() {
    alone(|| {
        // A plan has a limit on its places, and on a busy machine an announcement may lapse.
        let frame = || (HEAP.expect_load(24 * MIB), HEAP.idle(AMPLE)).1;
        play_until(|| ahead() >= 20 * MIB, frame);
        let table = black_box(vec![0u8; 8 * MIB]);
        assert!(resident_in(table.as_ptr(), table.len()) >= 7 * MIB);
        assert!(table.iter().step_by(1021).all(|&byte| byte == 0));

        HEAP.expect_load(0);
        HEAP.trim(usize::MAX);
        HEAP.idle(AMPLE);
        assert!(ahead() < 3 * MIB, "{}", HEAP.stats());
    });
}

/// Takes half a MiB in each of 24 frames, and says what share of the last eight was in memory at once.
fn share_found_ready(written: usize, mut take: impl FnMut(Layout) -> *mut u8) -> f64 {
    const LEN: usize = MIB / 2;
    let frame = |_| {
        let start = take(Layout::array::<u8>(LEN).unwrap());
        let resident = resident_in(start, LEN);
        // SAFETY: the block is new, and has at least this size.
        unsafe { start.write_bytes(7, written.min(LEN)) };
        HEAP.idle(AMPLE);
        resident
    };
    Vec::from_iter((0..24).map(frame))[16..].iter().sum::<usize>() as f64 / (8 * LEN) as f64
}

fn block_of(allocator: impl Allocator) -> impl FnMut(Layout) -> *mut u8 {
    move |layout| allocator.allocate(layout).unwrap().cast().as_ptr()
}

#[test]
#[cfg_attr(any(feature = "debug-checks", tsan), ignore = "the checkers touch every byte")]
fn other_allocators_find_their_pages_ready_if_they_write_them() {
    alone(|| {
        // Some systems give huge pages unasked, and under those no allocator is sparse.
        mem_alloc::set_huge_pages(false);
        // The first growth that spare time hears of is the one after it has begun.
        HEAP.idle(AMPLE);
        let (stack, ring, tlsf, sparse) =
            (Stack::new(), FrameRing::<1>::new(), Tlsf::new(), Stack::new());
        assert!(share_found_ready(MIB, block_of(&stack)) > 0.6);
        assert!(share_found_ready(MIB, block_of(&ring)) > 0.6);
        assert!(share_found_ready(MIB, block_of(&tlsf)) > 0.6);
        assert!(share_found_ready(page_size(), block_of(&sparse)) < 0.2);

        let mut pool = Pool::new();
        let frame = |_| {
            let last = (0..64).map(|_| pool.insert([7u8; 4096])).last().unwrap();
            HEAP.idle(AMPLE);
            resident_in(pool[last].as_ptr().wrapping_add(4096), MIB / 4)
        };
        assert!(Vec::from_iter((0..24).map(frame))[16..].iter().sum::<usize>() > MIB);
        assert!(committed_by(Owner::IDLE) <= committed_by(Owner::ALLOCATORS) / 4);
        play_until(|| committed_by(Owner::IDLE) == 0, || HEAP.idle(AMPLE));
        assert!(pool.values().all(|page| page[0] == 7 && page[4095] == 7));
    });
}

#[test]
fn supplying_and_trimming_never_touch_the_pages_that_another_thread_is_using() {
    alone(|| {
        let grow = || {
            for turn in 0..if cfg!(any(asan, tsan)) { 2 } else { 12 } {
                let (mut stack, mut double) = (Stack::new(), DoubleStack::with_capacity(4 * MIB));
                let ((bottom, top), ones) = (double.split(), [1u8; 20_000]);
                for _ in 0..2 {
                    let fill = |_| [&*stack.alloc_slice(&ones), &*stack.alloc_slice(&ones)];
                    let mut blocks = Vec::from_iter((0..100).flat_map(fill));
                    for _ in 0..50 {
                        blocks.extend([&*bottom.alloc_slice(&ones), &*top.alloc_slice(&ones)]);
                    }
                    assert!(blocks.iter().all(|block| **block == ones));
                    stack.reset();
                    if turn % 2 == 0 { _ = stack.trim(usize::MAX) } else { stack.reset() }
                }
            }
        };
        thread::scope(|scope| {
            let growing = scope.spawn(grow);
            while !growing.is_finished() {
                (0..100).for_each(|_| HEAP.idle(Duration::from_millis(2)));
                HEAP.trim(usize::MAX);
            }
        });
    });
}
