//! The peers that manage a range of memory which they are given.
//!
//! Invariants:
//! 1. An arena's bytes are used only by the allocator beside it, which is dropped first.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr::NonNull;

use talc::{TalcCell, source::Manual};

use super::global::GlobalSource;
use crate::replay::heap::Heap;

/// Untouched memory from the system, so that a peer pays only for the pages it uses, as Keel does.
struct Arena(Vec<u8>);

impl Arena {
    fn new(capacity: usize) -> Option<Self> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(capacity).ok().map(|()| Self(bytes))
    }

    fn range(&mut self) -> NonNull<[u8]> {
        let start = NonNull::new(self.0.as_mut_ptr()).expect("a vector's pointer is not null");
        NonNull::slice_from_raw_parts(start, self.0.capacity())
    }
}

/// talc without a lock, as its docs advise for one thread.
pub(super) struct Talc {
    heap: TalcCell<Manual>,
    _arena: Arena,
}

impl GlobalSource for Talc {
    fn start(capacity: usize) -> Option<Self> {
        let (heap, mut arena) = (TalcCell::new(Manual), Arena::new(capacity)?);
        let range = arena.range();
        // SAFETY: invariant 1.
        unsafe { heap.claim(range.cast().as_ptr(), range.len()) }?;
        Some(Self { heap, _arena: arena })
    }

    fn get(&self) -> &impl GlobalAlloc {
        &self.heap
    }
}

/// rlsf with 32 bins to each power of two, and enough powers for the largest trace.
pub(super) struct Rlsf {
    heap: rlsf::Tlsf<'static, u32, u32, RLSF_POWERS, 32>,
    _arena: Arena,
}

const RLSF_POWERS: usize = if usize::BITS < 64 { 27 } else { 32 };

// SAFETY: rlsf hands out disjoint parts of the arena, which lives as long as it does (1).
unsafe impl Heap for Rlsf {
    fn start(capacity: usize) -> Option<Self> {
        let (mut heap, mut arena) = (rlsf::Tlsf::new(), Arena::new(capacity)?);
        // SAFETY: invariant 1.
        unsafe { heap.insert_free_block_ptr(arena.range()) }?;
        Some(Self { heap, _arena: arena })
    }

    #[inline]
    fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        self.heap.allocate(layout)
    }

    #[inline]
    unsafe fn resize(&mut self, block: NonNull<u8>, _: Layout, new: Layout) -> Option<NonNull<u8>> {
        // SAFETY: the caller's promise.
        unsafe { self.heap.reallocate(block, new) }
    }

    #[inline]
    unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.heap.deallocate(block, layout.align()) }
    }
}
