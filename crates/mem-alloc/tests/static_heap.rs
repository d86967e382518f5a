//! `StaticHeap`, as the program's allocator and on its own.

#[path = "global_heap/model.rs"]
mod model;

use std::alloc::{GlobalAlloc, Layout};

use mem_alloc::{StaticBuffer, StaticHeap};
use model::Block;

const BUDGET: usize = if cfg!(miri) { 1 << 20 } else { 64 << 20 };
const MOST_LOG: usize = if cfg!(miri) { 8 } else { 15 };

static BYTES: StaticBuffer<BUDGET> = StaticBuffer::new();
// Under Miri a `Box` that is freed while borrowed as an argument must not be written to.
#[cfg_attr(not(miri), global_allocator)]
static HEAP: StaticHeap = StaticHeap::new(&BYTES);

fn bytes(size: usize) -> Layout {
    Layout::array::<u8>(size).unwrap()
}

fn is_refused(heap: &StaticHeap, size: usize) -> bool {
    // SAFETY: no test asks for 0 bytes.
    unsafe { heap.alloc(bytes(size)) }.is_null()
}

#[test]
fn blocks_of_any_size_and_alignment_keep_their_bytes() {
    (0..3).for_each(|seed| model::churn(&HEAP, seed, 10_000, MOST_LOG, drop));
}

#[test]
fn a_block_aligned_to_256_keeps_its_contents_and_alignment() {
    model::grow_and_shrink_aligned_to_256(&HEAP, MOST_LOG);
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn threads_free_each_others_blocks() {
    model::churn_on_threads(&HEAP, MOST_LOG);
}

#[test]
#[cfg_attr(miri, ignore = "the heap is not the global allocator")]
fn a_vector_beyond_the_budget_is_an_error_and_loses_nothing() {
    let mut kept = vec![7u8; 100];
    for size in [BUDGET, isize::MAX as usize - 100] {
        assert!(kept.try_reserve_exact(size).is_err());
    }
    assert_eq!(kept, [7; 100]);
}

#[test]
fn the_budget_can_be_used_up_and_comes_back_whole() {
    static BYTES: StaticBuffer<10_000> = StaticBuffer::new();
    let heap = StaticHeap::new(&BYTES);
    let blocks = [1, 2, 3, 4].map(|fill| Block::new(&heap, bytes(2470), fill));
    assert!(is_refused(&heap, 100));
    assert_eq!(heap.stats().used, 4 * 2480);
    drop(blocks);
    assert_eq!(heap.stats().used, 0);
    assert!(is_refused(&heap, 10_000));
    drop(Block::new(&heap, bytes(9900), 5));
}

#[test]
fn a_buffer_too_small_for_a_block_refuses_it() {
    static EMPTY: StaticBuffer<0> = StaticBuffer::new();
    static TINY: StaticBuffer<20> = StaticBuffer::new();
    assert!(is_refused(&StaticHeap::new(&EMPTY), 1) && is_refused(&StaticHeap::new(&TINY), 1));
}

#[test]
fn of_two_heaps_on_one_buffer_only_the_first_to_be_used_has_room() {
    static BYTES: StaticBuffer<4096> = StaticBuffer::new();
    let (late, early) = (StaticHeap::new(&BYTES), StaticHeap::new(&BYTES));
    let _block = Block::new(&early, bytes(100), 1);
    assert!(is_refused(&late, 1));
    assert_eq!(late.stats().capacity, 0);
}

#[test]
fn a_block_outlives_a_move_of_its_heap() {
    static BYTES: StaticBuffer<4096> = StaticBuffer::new();
    let heap = StaticHeap::new(&BYTES);
    // SAFETY: the block is used within its size, and freed once, by the heap that it came from.
    unsafe {
        let block = heap.alloc(bytes(1));
        block.write(7);
        let moved = Box::new(heap);
        assert_eq!(block.read(), 7);
        moved.dealloc(block, bytes(1));
        assert_eq!(moved.stats().used, 0);
    }
}
