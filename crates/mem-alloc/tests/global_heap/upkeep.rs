//! Memory follows the live data, whatever drives upkeep. Each test has a process to itself.

use std::hint::black_box;
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use mem_alloc::api::{Allocator, Layout};
use mem_alloc::internal::{Owner, committed_by, upkeep_after_frame, with_clock_stopped};
use mem_alloc::{BlockPool, DoubleStack, FrameRing, Pool, Stack, Tlsf, Virtual, scratch};
use test_support::{Random, alone, alone_after, huge_page_advice, undisturbed};

use crate::resident::{page_size, residency};
use crate::steady::level;
use crate::{HEAP, MIB};

/// Runs frames until `is_done`. The deadline only ends a test that has failed.
pub(crate) fn play_until(mut is_done: impl FnMut() -> bool, mut frame: impl FnMut()) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < Duration::from_secs(60), "{}", HEAP.stats());
        frame();
        thread::sleep(Duration::from_millis(4));
    }
}

/// A frame that never leaves the thread's cache.
fn quiet_frame() {
    (0..8).for_each(|_| drop(black_box(Box::new(0u64))));
}

/// Takes a block without writing it.
fn take(stack: &Stack, len: usize) {
    black_box(stack.allocate(Layout::array::<u8>(len).unwrap()).unwrap());
}

#[test]
fn quiet_calls_alone_give_back_what_every_kind_of_owner_has_left() {
    const LEN: usize = 4 * MIB;
    alone(|| {
        let (mut stack, mut ring) = (Stack::new(), FrameRing::<2>::new());
        let ones = vec![1u8; LEN];
        let spikes = [
            residency(stack.alloc_slice(&ones)),
            residency(ring.alloc_slice(&ones)),
            residency(scratch().alloc_slice(&ones)),
        ];
        Stack::with_capacity(LEN).alloc_slice(&ones);
        DoubleStack::new().split().1.alloc_slice(&ones);
        let (mut pool, tlsf) = (Pool::new(), Tlsf::new());
        (0..LEN / 4096).for_each(|_| _ = pool.insert([1u8; 4096]));
        pool.clear();
        let page = Layout::new::<[u8; 4096]>();
        let blocks = BlockPool::new(page);
        drop(Vec::from_iter((0..LEN / 4096).map(|_| blocks.alloc_box([1u8; 4096]))));
        drop(Vec::from_iter((0..LEN / 4096).map(|_| tlsf.alloc_box([1u8; 4096]))));
        drop(ones);
        drop(black_box(level(LEN, 1000)));
        for _ in 0..4 {
            stack.reset();
            ring.flip();
        }
        let is_back = || committed_by(Owner::IDLE) == 0 && HEAP.stats().committed < MIB;
        play_until(is_back, quiet_frame);
        assert!(spikes.iter().all(|resident| resident() <= MIB / 4));
        assert!(committed_by(Owner::ALLOCATORS) + committed_by(Owner::SCRATCHES) <= 4 * MIB);
        let kept = [pool.stats(), blocks.stats(), tlsf.stats()].map(|stats| stats.committed);
        assert!(kept.iter().all(|&bytes| bytes <= MIB), "{kept:?}");
        assert_eq!(tlsf.alloc_box([7u8; 1 << 16])[5000] + blocks.alloc_box(1u8).pow(2), 8);
        assert!(stack.stats().committed <= MIB / 4);
    });
}

#[test]
fn spare_time_empties_the_caches_of_sleeping_threads() {
    const THREADS: usize = 12;
    static BARRIER: Barrier = Barrier::new(THREADS + 1);
    alone(|| {
        let work = || {
            (6..16).for_each(|log| drop(black_box(level(128 << 10, 1 << log))));
            (BARRIER.wait(), BARRIER.wait(), black_box(level(MIB, 1000)).len())
        };
        // Otherwise a slow thread's upkeep could find a quick one asleep already.
        let (threads, with_caches) = with_clock_stopped(|| {
            let threads = [(); THREADS].map(|()| thread::spawn(work));
            BARRIER.wait();
            (threads, HEAP.stats().used)
        });
        play_until(
            || HEAP.stats().used + 3 * MIB / 2 < with_caches,
            || HEAP.idle(Duration::from_millis(1)),
        );
        BARRIER.wait();
        threads.into_iter().for_each(|thread| assert_eq!(thread.join().unwrap().2, MIB / 1000));
    });
}

#[test]
fn a_dropped_allocator_leaves_its_pages_warm_for_the_next_and_a_trim_takes_them() {
    undisturbed(|| {
        let first = Stack::new();
        let start = first.alloc_slice(&vec![1u8; 8 * MIB]).as_ptr();
        let committed = first.stats().committed;
        assert_eq!([Owner::ALLOCATORS, Owner::IDLE].map(committed_by), [committed, 0]);
        drop(first);
        assert_eq!([Owner::ALLOCATORS, Owner::IDLE].map(committed_by), [0, committed]);

        // Its columns lie elsewhere, and what it does not use stays the layer's.
        let mut pool = Pool::new();
        let key = pool.insert(7u8);
        assert_eq!(&raw const pool[key], start);
        HEAP.trim(usize::MAX);
        assert_eq!((pool[key], committed_by(Owner::IDLE)), (7, 0));
        drop(pool);
        HEAP.trim(usize::MAX);
        assert_eq!([Owner::ALLOCATORS, Owner::IDLE].map(committed_by), [0, 0]);
    });
}

#[test]
#[cfg_attr(any(feature = "debug-checks", tsan), ignore = "the checkers touch every byte")]
fn dropping_faster_than_upkeep_follows_does_not_pile_pages_up() {
    alone(|| {
        for turn in 0..40 {
            let len = 32 * MIB + (turn << 16);
            take(&Stack::with_capacity(len), len);
            assert!(committed_by(Owner::IDLE) < 200 * MIB);
        }
    });
}

#[test]
#[cfg_attr(any(feature = "debug-checks", tsan), ignore = "the checkers need blocks to be copied")]
fn a_block_with_a_mapping_of_its_own_goes_back_in_steps() {
    alone(|| {
        let _fence = with_clock_stopped(|| {
            let (mut bytes, fence) =
                (black_box(vec![0u8; 16 * MIB]), black_box(vec![0u8; 8 * MIB]));
            bytes.reserve_exact(16 * MIB);
            // This takes the place of any step that is due, which could give the whole block back.
            HEAP.idle(Duration::from_millis(1));
            let before = committed_by(Owner::GLOBAL_HEAP);
            drop(black_box(bytes));
            assert!(committed_by(Owner::GLOBAL_HEAP) <= before - 32 * MIB);
            assert!(committed_by(Owner::IDLE) > 0 && HEAP.trim_idle(4 * MIB) <= 4 * MIB);
            fence
        });
        play_until(|| committed_by(Owner::IDLE) == 0, quiet_frame);
    });
}

#[test]
#[cfg_attr(feature = "debug-checks", ignore = "the feature has every zeroed block written")]
#[cfg_attr(tsan, ignore = "the sanitizer touches every byte")]
fn a_zeroed_table_that_is_hardly_used_stays_small_when_it_is_asked_for_again() {
    alone(|| {
        for (len, turns) in [(MIB, 3), (8 * MIB, 3), (40 * MIB, 12)] {
            // What was freed before would be in memory under the first table.
            HEAP.trim(usize::MAX);
            for _ in 0..turns {
                let mut table = black_box(vec![0u8; len]);
                let resident = residency(&table[..])();
                assert!(resident <= len / 8, "{resident} of {len}");
                for at in [0, 5000, len / 2, len - 1] {
                    assert_eq!(std::mem::replace(&mut black_box(&mut table)[at], 1), 0);
                }
            }
        }
    });
}

/// On a fast machine the test harness's own start counts as a burst of loading, which earns the heap
/// some huge pages. This uses those up, on blocks that are never written.
pub(crate) fn use_up_huge_pages_from_start_up() {
    drop(black_box(Vec::from_iter((0..48).map(|_| Vec::<u8>::with_capacity(MIB)))));
    HEAP.trim(usize::MAX);
}

/// An emulator, or a kernel without huge pages, ignores all advice on them. This then says so.
fn ignores_advice() -> bool {
    let ignores = huge_page_advice(black_box(vec![1u8]).as_ptr().addr()).is_none();
    if ignores {
        println!("not run: this system ignores advice on huge pages");
    }
    ignores
}

/// How many of 48 new blocks of a MiB lie where huge pages are allowed, if this much of each is written.
fn on_huge_pages(written: usize) -> usize {
    let buffer = |_| {
        let mut bytes = Vec::with_capacity(MIB);
        bytes.extend_from_slice(&vec![1u8; 4096].repeat(written / 4096));
        black_box(bytes)
    };
    let buffers = Vec::from_iter((0..48).map(buffer));
    buffers.iter().filter(|bytes| huge_page_advice(bytes.as_ptr().addr()) == Some(true)).count()
}

#[test]
#[cfg_attr(feature = "debug-checks", ignore = "the feature writes every freed byte")]
fn huge_pages_go_to_dense_growth_and_not_to_buffers_that_are_hardly_used() {
    alone(|| {
        if ignores_advice() {
            return;
        }
        use_up_huge_pages_from_start_up();
        assert_eq!(on_huge_pages(4096), 0);
        HEAP.trim(usize::MAX);
        assert!(on_huge_pages(MIB) >= 32);
        HEAP.trim(usize::MAX);
        mem_alloc::set_huge_pages(false);
        assert_eq!(on_huge_pages(MIB), 0);
    });
}

#[test]
fn the_environment_turns_huge_pages_off() {
    alone_after("export KEEL_HUGE_PAGES=0", || assert_eq!(on_huge_pages(MIB), 0));
}

fn lines_of_maps() -> usize {
    std::fs::read_to_string("/proc/self/maps").unwrap().lines().count()
}

#[test]
#[cfg(target_pointer_width = "64")]
#[cfg_attr(any(asan, tsan), ignore = "a sanitizer maps shadow memory for each")]
fn a_crowd_of_small_allocators_takes_no_mappings_of_its_own() {
    alone(|| {
        let used = |value| {
            let stack = Stack::with_capacity(MIB);
            stack.alloc(value);
            stack
        };
        let first = Vec::from_iter((0..1024).map(used));
        let (before, mut more) = (lines_of_maps(), Vec::from_iter((0..2000).map(used)));
        for stack in &mut more {
            stack.reset();
            assert_ne!(stack.trim(usize::MAX), 0);
            assert_eq!(*stack.alloc(7), 7);
        }
        assert!(lines_of_maps() < before + 100, "{before} became {}", lines_of_maps());
        drop(first);
    });
}

/// The KiB of writable mappings, which is what `ulimit -d` and strict overcommit charge.
fn charge() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmData:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

#[test]
#[cfg_attr(any(asan, tsan, feature = "debug-checks"), ignore = "the checkers write much memory")]
fn where_commits_are_charged_the_charge_goes_back_with_the_pages() {
    alone_after("ulimit -d 1048576", || {
        let before = charge();
        for _ in 0..3 {
            drop(black_box(Vec::<u8>::with_capacity(700 * MIB)));
            HEAP.trim(usize::MAX);
            let stack = Stack::with_backing(Virtual::new(700 * MIB));
            take(&stack, 700 * MIB);
            drop(stack);
        }
        HEAP.trim(usize::MAX);
        assert!(charge() < before + (32 << 10), "{before} KiB became {}", charge());
    });
}

#[test]
#[cfg_attr(any(feature = "debug-checks", tsan), ignore = "the checkers need blocks to be copied")]
fn blocks_with_mappings_of_their_own_do_not_pile_up_on_any_number_of_threads() {
    alone(|| {
        let churn = || {
            for _ in 0..20 {
                let [mut bytes, _fence] = [(); 2].map(|()| Vec::<u8>::with_capacity(16 * MIB));
                for len in [40 * MIB, 60 * MIB] {
                    black_box(&mut bytes).reserve_exact(len);
                }
                drop(bytes);
                assert!(committed_by(Owner::IDLE) < 400 * MIB);
            }
        };
        thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(churn)));
    });
}

#[test]
#[cfg_attr(any(feature = "debug-checks", tsan), ignore = "the checkers touch every byte")]
fn the_heap_grows_without_waiting_for_dropped_pages_to_go() {
    undisturbed(|| {
        take(&Stack::with_capacity(200 * MIB), 200 * MIB);
        black_box(Vec::<u8>::with_capacity(100 * MIB));
        assert_eq!(committed_by(Owner::IDLE), 200 * MIB);
    });
}

#[test]
#[cfg(target_pointer_width = "64")]
#[cfg_attr(any(asan, tsan, feature = "debug-checks"), ignore = "the checkers write much memory")]
fn idle_pages_under_a_refused_request_still_go_back() {
    alone_after("ulimit -d 524288", || {
        let mut stack = Stack::with_capacity(1024 * MIB);
        let resident = residency(stack.alloc_slice(&vec![1u8; 4 * MIB]));
        (0..2).for_each(|_| stack.reset());
        assert!((&stack).allocate(Layout::new::<[u8; 1000 * MIB]>()).is_err());
        HEAP.trim(usize::MAX);
        assert!(resident() <= MIB / 4);
    });
}

#[test]
fn huge_pages_stay_off_for_pages_that_are_used_again() {
    alone(|| {
        take(&Stack::with_capacity(8 * MIB), 1);
        mem_alloc::set_huge_pages(false);
        if ignores_advice() {
            return;
        }
        let mut stack = Stack::with_capacity(8 * MIB);
        for _ in 0..2 {
            let start = std::ptr::from_ref(stack.alloc(1u8)).addr();
            assert_eq!(huge_page_advice(start), Some(false));
            stack.reset();
            stack.trim(usize::MAX);
        }
    });
}

#[test]
fn a_double_stack_whose_ends_share_pages_is_dropped_safely_during_a_trim() {
    alone(|| {
        let churn = || {
            for _ in 0..if cfg!(any(asan, tsan)) { 500 } else { 20_000 } {
                let mut stack = DoubleStack::with_capacity(64 << 10);
                let (bottom, top) = stack.split();
                assert_eq!(*black_box(bottom.alloc(1u8)) + *black_box(top.alloc(2u8)), 3);
            }
        };
        thread::scope(|scope| {
            let churning = scope.spawn(churn);
            while !churning.is_finished() {
                HEAP.trim(usize::MAX);
            }
        });
    });
}

#[test]
fn a_spike_goes_back_from_a_stack_that_is_never_reset() {
    alone(|| {
        let ones = vec![1u8; 8 * MIB];
        let (mut scoped, mut marked) = (Stack::new(), Stack::new());
        let kept = [&scoped, &marked].map(|stack| residency(stack.alloc_slice(&ones[..MIB])));
        let marker = marked.marker();
        let spikes = [
            scoped.scope(|scope| residency(scope.alloc_slice(&ones))),
            residency(marked.alloc_slice(&ones)),
        ];
        marked.rewind(marker).unwrap();
        scoped.scope(|_| ());
        marked.rewind(marked.marker()).unwrap();
        HEAP.trim(usize::MAX);
        assert_eq!((spikes.map(|now| now()), kept.map(|now| now())), ([0; 2], [MIB; 2]));
    });
}

#[test]
fn a_spike_goes_back_from_the_top_of_a_stack_that_holds_more_than_that() {
    undisturbed(|| {
        let mut stack = Stack::new();
        take(&stack, 40 * MIB);
        let marker = stack.marker();
        take(&stack, 20 * MIB);
        stack.rewind(marker).unwrap();
        HEAP.trim(usize::MAX);
        assert!(stack.stats().committed <= 41 * MIB, "{}", stack.stats());
    });
}

#[test]
fn a_double_stack_gives_back_what_either_end_frees_unless_it_was_prefaulted() {
    const LEN: usize = 8 * MIB;
    alone(|| {
        let ones = vec![1u8; LEN];
        for prefaulted in [0, LEN] {
            let mut stack = DoubleStack::with_capacity(3 * LEN);
            stack.prefault(prefaulted, prefaulted).unwrap();
            let (mut bottom, mut top) = stack.split();
            let spikes = [
                residency(bottom.alloc_slice(&ones)),
                top.scope(|scope| residency(scope.alloc_slice(&ones))),
            ];
            bottom.reset();
            HEAP.trim(usize::MAX);
            assert_eq!(spikes.map(|now| now()), [prefaulted.max(2 * MIB); 2]);
        }
        HEAP.trim(usize::MAX);
        assert_eq!([Owner::ALLOCATORS, Owner::IDLE].map(committed_by), [0, 0]);
    });
}

#[test]
fn a_double_stack_keeps_its_blocks_while_the_ends_pass_pages_back_and_forth() {
    const CAPACITY: usize = 12 * MIB + 100;
    /// Writes a few pages of a new block, the first and the last among them.
    fn stamp(end: impl Allocator, len: usize, byte: u8, stamps: &mut Vec<(*mut u8, u8)>) {
        let Ok(block) = end.allocate(Layout::array::<u8>(len).unwrap()) else { return };
        for offset in (0..len).step_by(MIB / 2).chain([len - 1]) {
            let place = block.cast::<u8>().as_ptr().wrapping_add(offset);
            // SAFETY: the place lies in the new block.
            unsafe { place.write(byte) };
            stamps.push((place, byte));
        }
    }
    alone(|| {
        let (mut stack, mut random) = (DoubleStack::with_capacity(CAPACITY), Random::new(1));
        let (mut low, mut high) = (Vec::new(), Vec::new());
        for turn in 0..2000 {
            let ((mut bottom, mut top), len) = (stack.split(), 1 + random.below(CAPACITY));
            match random.below(7) {
                0 => stamp(&bottom, len, turn as u8 | 1, &mut low),
                1 => stamp(&top, len, turn as u8 | 1, &mut high),
                2 => {
                    bottom.reset();
                    low.clear();
                }
                3 => {
                    top.reset();
                    high.clear();
                }
                4 => top.scope(|scope| stamp(&*scope, len, 0, &mut Vec::new())),
                5 => _ = stack.trim(len),
                _ => _ = HEAP.trim(usize::MAX),
            }
            // SAFETY: an end's stamps are forgotten when it is reset, so these blocks are live.
            assert!(low.iter().chain(&high).all(|&(place, byte)| unsafe { place.read() } == byte));
        }
        drop(stack);
        HEAP.trim(usize::MAX);
        assert_eq!([Owner::ALLOCATORS, Owner::IDLE].map(committed_by), [0, 0]);
    });
}

#[test]
fn pages_among_the_few_small_blocks_that_survive_go_back_in_a_trim_and_serve_again() {
    alone(|| {
        for size in [4096, 48, 1500, 20_000] {
            let spike = |byte| Vec::from_iter((0..8 * MIB / size).map(|_| vec![byte; size]));
            let (mut blocks, mut nth) = (spike(1u8), 0..);
            let starts = blocks.iter().map(|block| block.as_ptr().addr());
            let (low, high) = (starts.clone().min().unwrap(), starts.max().unwrap());
            let resident = residency(std::ptr::slice_from_raw_parts(
                std::ptr::without_provenance(low),
                high - low,
            ));
            // Nearly every slab keeps a block.
            let one_in = ((16 << 10) / size).max(3);
            blocks.retain(|_| nth.next().unwrap() % one_in == 0);
            let enough = resident() - 2 * MIB;
            HEAP.trim(usize::MAX);
            assert!(resident() < enough || page_size() > 4096, "{size}");
            assert!(HEAP.trim(usize::MAX) < MIB / 4, "{size}");
            let again = spike(2);
            HEAP.trim(usize::MAX);
            assert!(blocks.iter().all(|block| *block == vec![1; size]));
            assert!(again.iter().all(|block| *block == vec![2; size]));
        }
    });
}

#[test]
#[cfg_attr(feature = "debug-checks", ignore = "the feature writes every freed byte")]
fn a_huge_page_that_a_trim_has_broken_up_is_made_again_once_it_has_filled() {
    alone(|| {
        if ignores_advice() {
            return;
        }
        // The first have slabs, and the others are runs.
        for size in [4096, 256 << 10] {
            let blocks = || (0..24 * MIB / size).map(|_| vec![1u8; size]);
            let (mut kept, mut nth) = (Vec::from_iter(blocks()), 0..);
            kept.retain(|_| nth.next().unwrap() % 4 == 0);
            let middle = kept[kept.len() / 2].as_ptr().addr();
            HEAP.trim(usize::MAX);
            // Upkeep looks at each chunk once, and finds these too sparse.
            (0..50).for_each(|_| upkeep_after_frame());
            assert_eq!(huge_page_advice(middle), Some(false), "{size}");
            kept.extend(blocks());
            play_until(|| huge_page_advice(middle) == Some(true), upkeep_after_frame);
        }
    });
}
