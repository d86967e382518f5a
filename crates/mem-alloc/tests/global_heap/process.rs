//! The edges of a process's life: before `main`, `fork`, and a limit on address space.

use std::hint::black_box;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::Duration;

use test_support::{alone, alone_after};

use crate::{HEAP, MIB, block, model};

static BYTES_BEFORE_MAIN: AtomicUsize = AtomicUsize::new(0);
static IN_FORK_HANDLERS: OnceLock<fn()> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn fork_handler() {
        if let Some(work) = IN_FORK_HANDLERS.get() {
            work();
        }
    }

    extern "C" fn before_main() {
        // Handlers that are older than the heap's run while it holds its locks.
        // SAFETY: the handler is a safe function.
        unsafe { libc::pthread_atfork(Some(fork_handler), Some(fork_handler), Some(fork_handler)) };
        let _blocks = [block(24, 8), block(MIB, 8)];
        BYTES_BEFORE_MAIN.store(HEAP.stats().used, Relaxed);
    }
    before_main
};

#[test]
fn the_heap_works_before_main() {
    assert!(BYTES_BEFORE_MAIN.load(Relaxed) > MIB);
}

fn fork_and_allocate() {
    assert!(test_support::passes_in_fork(|| {
        drop([16, 5000, 16 << 10, 100_000].map(|size| block(size, 1)));
        HEAP.trim(usize::MAX);
    }));
}

#[test]
fn a_child_allocates_though_other_threads_were_inside_the_heap() {
    static STOP: AtomicBool = AtomicBool::new(false);
    alone(|| {
        let threads = [16 << 10, 40_000].map(|size| {
            thread::spawn(move || {
                while !STOP.load(Relaxed) {
                    black_box([(); 16].map(|()| Vec::<u8>::with_capacity(size)));
                }
            })
        });
        (0..40).for_each(|_| fork_and_allocate());
        STOP.store(true, Relaxed);
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn other_fork_handlers_may_allocate() {
    alone(|| {
        IN_FORK_HANDLERS.set(|| drop(block(100_000, 1))).unwrap();
        fork_and_allocate();
        fork_and_allocate();
    });
}

#[test]
fn no_other_thread_enters_the_heap_during_a_fork_even_after_a_handler_has() {
    static ASKED: AtomicBool = AtomicBool::new(false);
    static ENTERED: AtomicBool = AtomicBool::new(false);
    static ENTERED_EARLY: AtomicBool = AtomicBool::new(false);
    fn invite() {
        drop(block(100_000, 1));
        if !ASKED.swap(true, SeqCst) {
            // Too short a wait could only miss a fault.
            thread::sleep(Duration::from_millis(50));
            ENTERED_EARLY.store(ENTERED.load(SeqCst), SeqCst);
        }
    }

    alone(|| {
        let other = thread::spawn(|| {
            while !ASKED.load(SeqCst) {
                model::pause();
            }
            black_box(HEAP.stats());
            ENTERED.store(true, SeqCst);
        });
        IN_FORK_HANDLERS.set(invite).unwrap();
        fork_and_allocate();
        other.join().unwrap();
        assert!(!ENTERED_EARLY.load(SeqCst));
    });
}

#[test]
fn a_fork_handler_can_wait_for_a_thread_that_needs_the_heap() {
    static ASKED: AtomicBool = AtomicBool::new(false);
    static ENTERED: AtomicBool = AtomicBool::new(false);
    fn wait_for(flag: &AtomicBool) {
        while !flag.load(SeqCst) {
            model::pause();
        }
    }

    alone(|| {
        let other = thread::spawn(|| {
            wait_for(&ASKED);
            black_box(HEAP.stats());
            ENTERED.store(true, SeqCst);
        });
        let ask_and_wait = || {
            ASKED.store(true, SeqCst);
            mem_alloc::internal::without_heaps_locks(|| wait_for(&ENTERED));
        };
        IN_FORK_HANDLERS.set(ask_and_wait).unwrap();
        fork_and_allocate();
        assert!(other.join().is_ok() && ENTERED.load(SeqCst));
    });
}

/// glibc would reserve a quarter of this for each further arena.
const LIMIT: &str = "export MALLOC_ARENA_MAX=1 && ulimit -v 262144";

#[test]
#[cfg_attr(any(asan, tsan), ignore = "a sanitizer cannot start under a limit on address space")]
fn under_a_limit_a_block_with_a_mapping_of_its_own_has_any_alignment() {
    alone_after(LIMIT, || {
        let capacity = HEAP.stats().capacity;
        assert!((MIB..=128 * MIB).contains(&capacity));
        model::churn(&HEAP, 5, 2000, 18, drop);
        // Together these pass the limit, so each must have been unmapped.
        for align in [1, 4096, 128 << 10, 8 * MIB, 32 * MIB] {
            let mut large = block(align.min(MIB), align);
            large.resize(capacity / 4 * 3);
            large.resize(100_000);
        }
    });
}

#[test]
#[cfg_attr(any(asan, tsan), ignore = "a sanitizer cannot start under a limit on address space")]
fn under_a_limit_large_blocks_leave_room_for_small_ones_and_running_out_is_an_error() {
    fn take(blocks: &mut Vec<Vec<u8>>, size: usize) -> bool {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size).map(|()| blocks.push(bytes)).is_ok()
    }

    alone_after(LIMIT, || {
        let (capacity, mut blocks) = (HEAP.stats().capacity, Vec::with_capacity(50_000));
        for _ in 0..2 {
            assert!((0..capacity / MIB).all(|_| take(&mut blocks, MIB)));
            assert!((0..capacity / 4 / 4096).all(|_| take(&mut blocks, 4096)));
            while take(&mut blocks, MIB) {}
            while take(&mut blocks, 4096) {}
            blocks.clear();
        }
    });
}

#[test]
#[cfg(target_pointer_width = "64")]
#[cfg_attr(any(asan, tsan), ignore = "a sanitizer cannot start under a limit on address space")]
fn a_limit_that_the_whole_reservation_would_just_fit_leaves_the_program_half() {
    const GIB: usize = 1 << 30;
    alone_after(&format!("ulimit -v {}", 66 * GIB / 1024), || {
        assert!((24 * GIB..=33 * GIB).contains(&HEAP.stats().capacity), "{}", HEAP.stats());
        assert!(mem_alloc::Virtual::try_new(30 * GIB).is_ok());
    });
}
