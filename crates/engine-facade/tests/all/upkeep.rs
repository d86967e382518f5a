//! The frame's own upkeep, beside a thread that uses the heap.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use engine_facade::Engine;
use engine_facade::mem_defrag::{SharedHeap, Step};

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
