//! Buffers, parents and reservations.

use std::mem::MaybeUninit;

use mem_alloc::api::Global;
use mem_alloc::{AllocErrorKind, Buffer, FrameRing, Parent, Stack, Virtual};
use static_assertions::{assert_impl_all, assert_not_impl_any};

test_heap::install!();

assert_impl_all!(Stack<Buffer<'static>>: Send);
assert_impl_all!(FrameRing<2, Parent<Global>>: Send);
assert_not_impl_any!(Stack<Parent<&'static Stack>>: Send, Sync);
assert_not_impl_any!(FrameRing<2, Parent<&'static Stack>>: Send, Sync);

#[test]
fn buffer_at_any_address_loses_only_its_unaligned_start() {
    #[repr(align(8))]
    struct Aligned([MaybeUninit<u8>; 32]);
    let mut memory = Aligned([MaybeUninit::uninit(); 32]);
    for (start, len) in (0..8).flat_map(|start| (0..24).map(move |len| (start, len))) {
        let bytes = &mut memory.0[start..start + len];
        let end = bytes.as_ptr_range().end.addr();
        let stack = Stack::with_backing(Buffer::new(bytes));
        let capacity = len.saturating_sub((8 - start) % 8);
        assert_eq!(stack.stats().capacity, capacity);
        let all = stack.alloc_slice(&[1u8; 24][..capacity]);
        assert!(all.is_empty() || all.as_ptr_range().end.addr() == end);
        assert!(stack.try_alloc(0u8).is_err());
    }
}

#[test]
fn parent_gets_its_block_back() {
    let parent = Stack::with_capacity(4096);
    let child = Stack::with_backing(Parent::new(&parent, 1024));
    let grandchild = FrameRing::<2, _>::with_backing(Parent::new(&child, 512));
    assert_eq!(*grandchild.alloc(7u8), 7);
    assert_eq!((parent.stats().used, child.stats().used), (1024, 512));
    drop(grandchild);
    drop(child);
    assert_eq!(parent.stats().used, 0);
}

#[test]
fn parent_that_refuses_is_given_back() {
    let parent = Stack::with_capacity(64);
    for (bytes, cause) in
        [(65, AllocErrorKind::BackingRefused), (usize::MAX, AllocErrorKind::SizeOverflow)]
    {
        let error = Parent::try_new(&parent, bytes).unwrap_err();
        assert_eq!((error.kind(), error.size()), (cause, bytes));
        assert!(std::ptr::eq(error.into_value(), &parent));
    }
}

#[test]
fn capacity_that_overflows_is_an_error() {
    for bytes in [usize::MAX, usize::MAX - 4096, isize::MAX as usize] {
        assert_eq!(
            Stack::try_with_capacity(bytes).unwrap_err().kind(),
            AllocErrorKind::SizeOverflow
        );
    }
    for bytes in [usize::MAX, usize::MAX / 4 + 1] {
        let error = FrameRing::<4>::try_with_capacity(bytes).unwrap_err();
        assert_eq!(error.kind(), AllocErrorKind::SizeOverflow);
    }
}

#[test]
fn blocks_stay_in_place_when_their_arena_moves() {
    let stack = Stack::with_backing(Virtual::new(64));
    let first = (&raw const *stack.alloc(1u64)).addr();
    let moved = Box::new(stack);
    assert_eq!((&raw const *moved.alloc(2u64)).addr(), first + 8);
}
