//! Uses the global allocator and the scratches.

use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use engine_facade::OwnedTag;
use engine_facade::mem_alloc::{Scratch, scratch};

use crate::HEAP;

/// Uses every kind of memory that is kept for a thread, and says how often this load was called.
#[unsafe(no_mangle)]
extern "C" fn work() -> usize {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    black_box((vec![1u8; 4 << 20], Vec::from_iter((1..200).map(|len| vec![1u8; 16 * len]))));
    black_box(scratch().alloc([1u8; 1000]));
    CALLS.fetch_add(1, Relaxed) + 1
}

/// Leaves at least 480 KiB in this thread's cache: a full batch of each of five large classes.
#[unsafe(no_mangle)]
extern "C" fn fill_cache() {
    for len in [16, 20, 24, 28, 32].map(|kib| kib << 10) {
        black_box(Vec::from_iter((0..256).map(|_| Vec::<u8>::with_capacity(len))));
    }
}

/// Frees each block, and makes another. Some grow within their class, and some out of it.
#[unsafe(no_mangle)]
fn append_to_each(blocks: &mut [Vec<u8>], byte: u8) {
    for block in blocks {
        block.reserve_exact(1);
        block.push(byte);
        *block = block.clone();
    }
}

/// A value for a program that is not in Rust to keep.
#[unsafe(no_mangle)]
extern "C" fn make_names(count: usize) -> Box<Names> {
    Box::new(Names(Vec::from_iter((0..count).map(|number| number.to_string()))))
}

struct Names(Vec<String>);

#[unsafe(no_mangle)]
extern "C" fn sum_and_free_names(names: Box<Names>) -> usize {
    names.0.iter().map(|name| name.parse::<usize>().unwrap()).sum()
}

#[unsafe(no_mangle)]
extern "C" fn used_bytes() -> usize {
    HEAP.stats().used
}

#[unsafe(no_mangle)]
extern "C" fn committed_bytes() -> usize {
    HEAP.stats().committed
}

#[unsafe(no_mangle)]
fn swap_scratch(theirs: Scratch) -> Scratch {
    drop(theirs);
    scratch()
}

/// Takes each of the locks that are held across a `fork`.
#[unsafe(no_mangle)]
extern "C" fn take_every_lock() -> usize {
    black_box(OwnedTag::new("forking"));
    HEAP.stats().used
}

/// How much of this thread's first scratch is committed, after it has held `bytes`.
#[unsafe(no_mangle)]
extern "C" fn fill_scratch(bytes: usize) -> usize {
    let stack = scratch();
    stack.alloc_slice(&vec![1u8; bytes]);
    stack.stats().committed
}
