//! The allocator of each test program that calls [`install!`](crate::install).
//!
//! Under `cargo test --workspace` it is `GlobalHeap`. Under `cargo test -p`, as the sanitizers run
//! it, it is the system's allocator, since that is the one they watch. Either way its calls are
//! counted.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;

#[cfg(feature = "global-heap")]
const HEAP: mem_alloc::GlobalHeap = mem_alloc::GlobalHeap::new();
#[cfg(not(feature = "global-heap"))]
const HEAP: std::alloc::System = std::alloc::System;

thread_local!(static CALLS: Cell<usize> = const { Cell::new(0) });

/// How often this thread has allocated, resized or freed.
#[must_use]
pub fn heap_calls() -> usize {
    CALLS.get()
}

/// What [`install!`](crate::install) installs.
#[derive(Debug)]
pub struct Counting;

fn counted() -> impl GlobalAlloc {
    CALLS.set(CALLS.get() + 1);
    HEAP
}

// SAFETY: every call goes to the one allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { counted().alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { counted().alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { counted().realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { counted().dealloc(block, layout) }
    }
}

/// Panics unless the program's allocations come from `GlobalHeap`.
#[cfg(feature = "global-heap")]
pub fn assert_on_global_heap() {
    let bytes = std::hint::black_box(Vec::<u8>::with_capacity(64 << 10));
    assert!(HEAP.stats().used >= bytes.capacity());
}

/// Installs the allocator, and adds a test that it is `GlobalHeap`.
#[cfg(feature = "global-heap")]
#[macro_export]
macro_rules! install {
    () => {
        #[global_allocator]
        static TEST_HEAP: $crate::heap::Counting = $crate::heap::Counting;

        #[test]
        #[cfg_attr(any(miri, target_family = "wasm"), ignore = "gets the system's allocator")]
        fn these_tests_run_on_the_global_heap() {
            $crate::heap::assert_on_global_heap();
        }
    };
}

/// Installs the allocator.
#[cfg(not(feature = "global-heap"))]
#[macro_export]
macro_rules! install {
    () => {
        #[global_allocator]
        static TEST_HEAP: $crate::heap::Counting = $crate::heap::Counting;
    };
}
