//! Buffers, parents and reservations.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::mem::MaybeUninit;

use mem_alloc::api::{Allocator, Global, Layout};
use mem_alloc::internal::Region;
use mem_alloc::{
    Aligned, AllocErrorKind, Buffer, DoubleStack, End, FrameRing, Parent, Side, Stack,
    StaticBuffer, StaticHeap, Tlsf, Virtual,
};
use static_assertions::{assert_impl_all, assert_not_impl_any};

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

#[test]
fn a_range_of_sizes_whose_least_is_refused_is_an_error() {
    let least = isize::MAX as usize + 1;
    assert_eq!(Virtual::try_between(least, usize::MAX).unwrap_err().size(), least);
}

#[test]
fn a_commit_beyond_the_backing_is_refused() {
    let region = Region::new(Virtual::new(1000));
    assert_eq!([1001, 1000, 1001].map(|bytes| region.commit(bytes)), [false, true, false]);
}

#[test]
#[cfg_attr(any(miri, not(any(unix, windows))), ignore = "needs virtual memory")]
fn commits_are_few_and_never_far_ahead_of_use_at_either_end() {
    fn fill(end: &End<'_, impl Side>) {
        let commits = BTreeSet::from_iter((0..512).map(|_| {
            end.allocate(Layout::new::<[u8; 16 << 10]>()).unwrap();
            let stats = end.stats();
            assert!(stats.committed <= stats.used / 16 * 17 + (128 << 10), "{stats}");
            stats.committed
        }));
        assert!(commits.len() < 64, "{commits:?}");
    }
    fill(&DoubleStack::new().split().0);
    fill(&DoubleStack::new().split().1);
}

#[test]
fn debug_output_names_the_type_whatever_the_backing() {
    static BYTES: StaticBuffer<64> = StaticBuffer::new();
    fn check(value: &dyn Debug, start: &str) {
        assert!(format!("{value:?}").starts_with(start), "{value:?}");
    }

    let parent = || Parent::new(Global, 256);
    let (mut stack, ring) = (Stack::with_backing(parent()), FrameRing::<1>::with_capacity(64));
    let mut double = DoubleStack::with_backing(parent()).named("level");
    check(&parent(), "Parent { bytes: 256");
    check(&Region::new(parent()), "Region {");
    check(&Aligned::new(Global, 8), "Aligned {");
    check(&Tlsf::with_backing(parent()), "Tlsf {");
    check(&BYTES, "StaticBuffer<64>");
    check(&StaticHeap::new(&BYTES), "StaticHeap {");
    check(&stack, "Stack {");
    stack.scope(|scope| check(scope, "Scope {"));
    check(&double, "DoubleStack { name: \"level\"");
    check(&double.split().1, "End { name: \"level\"");
    check(&ring.keep(1u8), "FrameRef {");
    check(&ring.lanes(), "Lanes {");
    check(&ring.lanes().lane(), "Lane {");
    assert_eq!(format!("{0} {0:?}", stack.alloc_box("a")), "a \"a\"");
}
