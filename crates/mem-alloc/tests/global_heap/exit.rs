//! Windows ends the other threads wherever they are, and then drops the last one's thread locals.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::hint::black_box;
use std::time::Duration;
use std::{process, thread};

use mem_alloc::{StaticBuffer, StaticHeap, Stats};
use test_support::alone;

use crate::{HEAP, block};

/// Exits amid threads that hold a lock nearly all the time. A destructor then calls `last`.
fn exit_amid(locking: fn() -> Stats, last: impl FnOnce() + 'static) {
    struct Last(Cell<Option<Box<dyn FnOnce()>>>);

    impl Drop for Last {
        fn drop(&mut self) {
            self.0.take().unwrap()();
        }
    }

    thread_local!(static LAST: Last = const { Last(Cell::new(None)) });
    LAST.with(|slot| slot.0.set(Some(Box::new(last))));
    for _ in 0..4 {
        thread::spawn(move || {
            loop {
                black_box(locking());
            }
        });
    }
    thread::sleep(Duration::from_millis(20));
    // The harness will not get to say so, and the exit status tells the rest.
    println!("so far 1 passed");
    process::exit(0);
}

/// Whether a thread ends with the lock held is chance, so there are several tries.
fn each_alone(test: fn()) {
    (0..5).for_each(|_| alone(test));
}

#[test]
fn the_process_exits_while_other_threads_use_the_heap() {
    each_alone(|| exit_amid(|| HEAP.stats(), || ()));
}

#[test]
fn a_destructor_uses_the_heap_as_the_process_exits() {
    each_alone(|| {
        let sizes = [1, 3000, 100_000];
        let old = sizes.map(|size| block(size, 8));
        let last = move || {
            for mut resized in old.into_iter().chain(sizes.map(|size| block(size, 2048))) {
                sizes.into_iter().rev().for_each(|size| resized.resize(size + 1));
            }
            assert!(black_box(vec![0u8; 100_000]).iter().all(|&byte| byte == 0));
            black_box((HEAP.trim(usize::MAX), HEAP.trim_idle(usize::MAX), HEAP.stats()));
        };
        exit_amid(|| HEAP.stats(), last);
    });
}

#[test]
fn a_destructor_frees_to_a_static_heap_as_the_process_exits() {
    static BYTES: StaticBuffer<4096> = StaticBuffer::new();
    static FIXED: StaticHeap = StaticHeap::new(&BYTES);
    each_alone(|| {
        let layout = Layout::new::<u64>();
        // SAFETY: the size is not 0.
        let start = unsafe { FIXED.alloc(layout) };
        assert!(!start.is_null());
        // SAFETY: the block is live, and has this layout.
        exit_amid(|| FIXED.stats(), move || unsafe { FIXED.dealloc(start, layout) });
    });
}
