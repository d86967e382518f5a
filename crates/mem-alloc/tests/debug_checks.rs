//! What `debug-checks` does that a program can see without a fault. `cargo xtask ci debug-checks`
//! shows that faults are reported. These are a program of their own so that it builds no other test.
#![cfg(feature = "debug-checks")]

use std::alloc::Layout;
use std::mem::MaybeUninit;

use mem_alloc::api::{self, Global};
use mem_alloc::{BlockPool, Buffer, DoubleStack, FrameRing, Parent, Pool, Stack, SyncPool, Tlsf};

test_support::install!();

type Value = [u8; 64];
const VALUE: Value = [7; 64];
const FREED: u8 = 0xDD;

fn address(value: &Value) -> usize {
    value.as_ptr().addr()
}

/// `free_one` makes and frees a value, and gives its address. Every byte of the buffer is read
/// afterwards, so a sanitizer reports any that is still hidden.
#[track_caller]
fn assert_filled(free_one: impl FnOnce(Buffer<'_>) -> usize) {
    let mut buffer = vec![MaybeUninit::new(0u8); 2045];
    let offset = free_one(Buffer::new(&mut buffer)) - buffer.as_ptr().addr();
    // SAFETY: the buffer began initialised, and nothing written to it has padding.
    let bytes = Vec::from_iter(buffer.iter().map(|byte| unsafe { byte.assume_init() }));
    // A link may follow the fill.
    assert_eq!(bytes[offset + 16..offset + 48], [FREED; 32]);
}

#[test]
fn arenas_fill_what_they_free_and_hand_the_buffer_back() {
    assert_filled(|buffer| Stack::with_backing(buffer).scope(|scope| address(scope.alloc(VALUE))));
    assert_filled(|buffer| {
        let stack = Stack::with_backing(buffer);
        let not_last = api::Box::new_in(VALUE, &stack);
        stack.alloc(0u8);
        address(&not_last)
    });
    assert_filled(|buffer| {
        DoubleStack::with_backing(buffer).split().1.scope(|top| address(top.alloc(VALUE)))
    });
    assert_filled(|buffer| {
        let mut ring = FrameRing::<1, _>::with_backing(buffer);
        let freed = address(ring.lanes().lane().alloc(VALUE));
        ring.flip();
        freed
    });
}

#[test]
fn a_resize_or_a_rewind_fills_only_what_it_frees() {
    assert_filled(|buffer| {
        let stack = Stack::with_backing(buffer);
        let mut bytes = allocator_api2::vec![in &stack; 7u8; 72];
        let neighbour = stack.alloc(VALUE);
        bytes.truncate(8);
        bytes.shrink_to_fit();
        assert_eq!((&bytes[..], *neighbour), (&VALUE[..8], VALUE));
        bytes.leak().as_ptr().addr()
    });
    assert_filled(|buffer| {
        let tlsf = Tlsf::with_backing(buffer);
        let mut bytes = allocator_api2::vec![in &tlsf; 7u8; 200];
        let neighbour = tlsf.alloc_box(VALUE);
        bytes.truncate(100);
        bytes.shrink_to_fit();
        bytes.reserve_exact(10);
        assert_eq!((&bytes[..], *neighbour), (&[7; 100][..], VALUE));
        bytes.leak().as_ptr().addr() + 128
    });
    assert_filled(|buffer| {
        let mut stack = DoubleStack::with_backing(buffer);
        let (mut bottom, mut top) = stack.split();
        let kept = [bottom.keep(VALUE), top.keep(VALUE)];
        let mut slid = allocator_api2::vec![in &top; 7u8; 16];
        slid.reserve_exact(16);
        assert_eq!(slid.leak(), [7; 16]);
        bottom.scope(|scope| address(scope.alloc(VALUE)));
        let freed = top.scope(|scope| address(scope.alloc(VALUE)));
        assert_eq!(kept.map(|kept| stack.get(kept)), [Some(&VALUE); 2]);
        freed
    });
}

#[test]
fn pools_and_tlsf_fill_what_they_free_and_hand_the_buffer_back() {
    let removals: [fn(&mut Pool<Value, Buffer<'_>>); 3] =
        [|pool| pool.clear(), |pool| pool.retain(|_, _| false), |pool| pool.drain().for_each(drop)];
    for remove in removals {
        assert_filled(|buffer| {
            let mut pool = Pool::with_backing(buffer);
            let key = pool.insert(VALUE);
            let freed = address(&pool[key]);
            remove(&mut pool);
            freed
        });
    }
    assert_filled(|buffer| {
        address(&BlockPool::with_backing(Layout::new::<Value>(), buffer).alloc_box(VALUE))
    });
    assert_filled(|buffer| address(&Tlsf::with_backing(buffer).alloc_box(VALUE)));
}

#[test]
fn red_zones_come_on_top_of_a_capacity_and_stay_out_of_the_statistics() {
    for capacity in [1, 2, 100] {
        let blocks = BlockPool::with_capacity(Layout::new::<Value>(), capacity);
        let boxes = Vec::from_iter(std::iter::from_fn(|| blocks.try_alloc_box(VALUE).ok()));
        let mut pool = Pool::with_capacity(capacity);
        while pool.try_insert(VALUE).is_ok() {}
        assert_eq!(pool.try_insert(VALUE).unwrap_err().size(), size_of::<Value>());
        let shared = SyncPool::with_capacity(Layout::new::<Value>(), capacity);
        let shares = Vec::from_iter(std::iter::from_fn(|| shared.try_alloc_box(VALUE).ok()));

        let in_blocks = Vec::from_iter(boxes.iter().map(|value| address(value)));
        let in_pool = Vec::from_iter(pool.values().map(address));
        let in_shared = Vec::from_iter(shares.iter().map(|value| address(value)));
        for (addresses, stats) in
            [(in_blocks, blocks.stats()), (in_pool, pool.stats()), (in_shared, shared.stats())]
        {
            assert_eq!(addresses.len(), capacity);
            assert!(addresses.windows(2).all(|pair| pair[1] - pair[0] >= size_of::<Value>() + 16));
            assert_eq!([stats.used, stats.capacity], [capacity * size_of::<Value>(); 2]);
        }
    }
}

#[test]
fn a_parent_reuses_the_block_of_a_child_that_was_dropped_or_forgotten() {
    let mut outer = Stack::with_backing(Parent::new(Global, 4096));
    for forget in [false, true] {
        let middle = Tlsf::with_backing(Parent::new(&outer, 4096));
        let mut inner = Pool::with_backing(Parent::new(&middle, 1024));
        let key = inner.insert(VALUE);
        assert_eq!(inner.remove(key), Some(VALUE));
        drop(inner);
        assert_eq!(*middle.alloc_box([VALUE; 32]), [VALUE; 32]);
        if forget {
            std::mem::forget(middle);
        } else {
            drop(middle);
        }
        outer.reset();
        assert_eq!(*outer.alloc([VALUE; 64]), [VALUE; 64]);
        outer.reset();
    }
}

#[cfg(asan)]
fn poisoned(address: usize) -> bool {
    unsafe extern "C" {
        fn __asan_address_is_poisoned(address: usize) -> std::ffi::c_int;
    }
    // SAFETY: it reads only the sanitizer's own memory.
    unsafe { __asan_address_is_poisoned(address) != 0 }
}

#[cfg(asan)]
#[test]
fn the_byte_after_each_new_block_is_poisoned_and_the_block_is_not() {
    let shared = SyncPool::with_capacity(Layout::new::<Value>(), 4);
    let (mut pool, mut boxes) = (Pool::with_capacity(4), Vec::new());
    let mut blocks = Vec::new();
    for _ in 0..4 {
        let key = pool.insert(VALUE);
        boxes.push(shared.alloc_box(VALUE));
        blocks.extend([address(&pool[key]), address(boxes.last().unwrap())]);
    }
    for block in blocks {
        assert_eq!([0, 63, 64].map(|offset| poisoned(block + offset)), [false, false, true]);
    }
}

#[cfg(asan)]
#[test]
fn prefault_keeps_freed_bytes_poisoned_and_trim_does_not() {
    let mut stack = DoubleStack::with_capacity(1 << 20);
    let (mut bottom, mut top) = stack.split();
    let freed = [bottom.scope(|s| address(s.alloc(VALUE))), top.scope(|s| address(s.alloc(VALUE)))];
    stack.prefault(usize::MAX, 0).unwrap();
    assert_eq!(freed.map(poisoned), [true; 2]);
    stack.trim(usize::MAX);
    assert_eq!(freed.map(poisoned), [false; 2]);
}
