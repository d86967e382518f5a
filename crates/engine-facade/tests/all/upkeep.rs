//! The frame's own upkeep.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use engine_facade::mem_alloc::api::Box;
use engine_facade::mem_defrag::{SharedHeap, Step};
use engine_facade::{Engine, Level};

#[test]
fn frame_skips_its_step_while_another_thread_has_the_heap_and_makes_it_later() {
    /// Far more than it takes to meet the lock held, even if the two threads share a core.
    const MOST_FRAMES: usize = 2_000_000;
    let heap = SharedHeap::with_capacity(1 << 12);
    let mut engine = Engine::builder().heap(heap.clone()).start().unwrap();
    let is_over = AtomicBool::new(false);
    let has_skipped = std::thread::scope(|threads| {
        threads.spawn(|| {
            while !is_over.load(Relaxed) {
                _ = heap.make_room(16, 16);
            }
        });
        // A step that is made in an empty heap says that the heap is settled.
        let has_skipped = (0..MOST_FRAMES).any(|_| {
            engine.run_frame();
            engine.last_defrag_step() == Step::default()
        });
        is_over.store(true, Relaxed);
        has_skipped
    });
    assert!(has_skipped);

    engine.run_frame();
    assert!(engine.last_defrag_step().settled);
    let [_, _kept] = [(); 2].map(|()| heap.alloc_bytes(64, 16));
    engine.run_frame();
    assert_eq!(engine.last_defrag_step().moves, 1);
}

#[test]
#[cfg_attr(any(miri, target_family = "wasm"), ignore = "needs megabytes of pages that can go back")]
fn levels_that_get_no_more_calls_give_back_the_pages_among_their_small_blocks() {
    const SPIKE: usize = 8 << 20;
    /// Some hundred times as many as it takes.
    const MOST_FRAMES: usize = 500_000;
    for has_spare_time in [false, true] {
        let builder = Engine::builder();
        let builder = if has_spare_time { builder.frame_rate(4000.0) } else { builder };
        let levels = [(); 2].map(|()| Level::with_capacity(2 * SPIKE));
        let tops = levels.each_ref().map(|level| {
            let mem = level.mem("Debris");
            let blocks = (0..SPIKE / 1024).map(|_| Box::new_in([1u8; 1024], mem.clone()));
            let _spike = Vec::from_iter(blocks);
            Box::new_in([7u8; 1024], mem)
        });
        let mut engine = builder.start().unwrap();
        let has_shrunk = (0..MOST_FRAMES).any(|_| {
            engine.run_frame();
            engine.wait_for_next_frame();
            levels.iter().all(|level| level.stats().committed < SPIKE / 2)
        });
        assert!(has_shrunk, "{levels:?}");
        assert!(tops.iter().all(|top| **top == [7; 1024]));
    }
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(miri, ignore = "Miri cannot fork")]
fn a_child_uses_a_level_that_another_threads_engine_was_searching() {
    test_support::alone(|| {
        let (level, is_over) = (Level::with_capacity(16 << 20), AtomicBool::new(false));
        let mem = level.mem("Debris");
        let spike = Vec::from_iter((0..4096).map(|_| Box::new_in([1u8; 1024], mem.clone())));
        let _top = Box::new_in(0u8, mem.clone());
        drop(spike);
        let all_passed = std::thread::scope(|threads| {
            threads.spawn(|| {
                let mut engine = Engine::builder().start().unwrap();
                while !is_over.load(Relaxed) {
                    engine.run_frame();
                }
            });
            let use_level = || drop(Box::new_in(0u8, mem.clone()));
            let all_passed = (0..200).all(|_| test_support::passes_in_fork(use_level));
            is_over.store(true, Relaxed);
            all_passed
        });
        assert!(all_passed);
    });
}
