//! With the `nightly` feature, each of Keel's allocators is a `std::alloc::Allocator` and keeps
//! that trait's contract. Only what Rust 1.100 made stable is used here.

use std::alloc::{Allocator, Global, Layout, System};
use std::fmt::Display;

use engine_facade::collections::{Array, HashMap};
use engine_facade::mem_alloc::{Aligned, BlockPool, DoubleStack, FrameRing, Stack, SyncPool, Tlsf};
use engine_facade::{Level, Mem, Tag, Tagged};

/// No block below is larger than this, or aligned to more, unless it is meant to be refused.
const BLOCK: Layout = Layout::new::<[u64; 32]>();

fn check(allocator: impl Allocator) {
    let mut numbers = Vec::new_in(&allocator);
    (0..40u32).for_each(|number| numbers.push(number));
    numbers.truncate(10);
    assert_eq!(numbers.into_boxed_slice().iter().sum::<u32>(), 45);
    let shown: Box<dyn Display, _> = Box::new_in(7u64, &allocator);
    assert_eq!(shown.to_string(), "7");

    an_impossible_request_is_an_error_and_not_a_panic(&allocator);
    a_block_keeps_its_bytes_and_gains_zeroes(&allocator);
}

fn an_impossible_request_is_an_error_and_not_a_panic(allocator: &impl Allocator) {
    let mut bytes = Vec::new_in(allocator);
    bytes.extend([1u8, 2, 3]);
    assert!(bytes.try_reserve_exact(isize::MAX as usize - 3).is_err());
    assert_eq!(bytes, [1, 2, 3]);
    let half = 1 << (usize::BITS - 2);
    assert!(allocator.allocate(Layout::from_size_align(half, half).unwrap()).is_err());
}

/// From no bytes to some, to a stricter alignment, and back to none.
fn a_block_keeps_its_bytes_and_gains_zeroes(allocator: &impl Allocator) {
    let (empty, small) = (Layout::new::<()>(), Layout::new::<[u8; 3]>());
    let block = allocator.allocate(empty).unwrap();
    // SAFETY: each call gets the block that the one before gave, with the layout that it was given.
    unsafe {
        let block = allocator.grow(block.cast(), empty, small).unwrap();
        block.cast::<u8>().write_bytes(9, block.len());
        let block = allocator.grow_zeroed(block.cast(), small, BLOCK).unwrap();
        assert!(block.cast::<u64>().is_aligned() && block.len() >= BLOCK.size());
        let (kept, added) = block.as_ref().split_at(small.size());
        assert!(kept == [9; 3] && added.iter().all(|&byte| byte == 0));
        let block = allocator.shrink(block.cast(), BLOCK, empty).unwrap();
        allocator.deallocate(block.cast(), empty);
    }
}

#[test]
fn arenas() {
    let mut stack = Stack::new();
    check(&stack);
    stack.scope(|scope| check(&*scope));
    let mut double = DoubleStack::new();
    let (bottom, top) = double.split();
    check(&bottom);
    check(&top);
    let mut ring = FrameRing::<2>::new();
    check(&ring);
    check(&ring.lanes().lane());
}

#[test]
fn pools_and_tlsf() {
    check(&BlockPool::new(BLOCK));
    check(&SyncPool::new(BLOCK));
    check(&Tlsf::new());
}

#[test]
fn adapters_and_mem() {
    check(Aligned::new(&Stack::new(), 1));
    check(Tagged::new(Tag::new("std"), Global));
    check(Mem::new("std"));
    let mut level = Level::new();
    check(level.mem("std"));
    level.unload().unwrap();
}

#[test]
fn keels_containers_take_stds_allocators_and_give_stds_box() {
    let boxed: Box<[u8], System> = Array::from_elem_in(1, 3, System).into_boxed_slice();
    let mut map = HashMap::new_in(System);
    map.insert("ones", boxed);
    assert_eq!(*map["ones"], [1; 3]);
}
