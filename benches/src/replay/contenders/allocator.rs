//! Contenders that are used through `Allocator`.

use std::alloc::Layout;
use std::ptr::NonNull;

use bumpalo::Bump;
use mem_alloc::api::Allocator;
use mem_alloc::{FrameRing, Tlsf};

use crate::replay::heap::{FrameHeap, Heap};

/// Makes a [`Heap`] of a type whose shared reference is an `Allocator`.
pub(super) struct Shared<A>(A);

/// What [`Shared`] needs to know.
pub(super) trait SharedSource: Sized {
    /// As [`Heap::start`].
    fn start(capacity: usize) -> Option<Self>;
}

impl SharedSource for Tlsf {
    fn start(capacity: usize) -> Option<Self> {
        Self::try_with_capacity(capacity.min(Self::MAX_CAPACITY)).ok()
    }
}

impl SharedSource for FrameRing<1> {
    fn start(capacity: usize) -> Option<Self> {
        Self::try_with_capacity(capacity).ok()
    }
}

impl FrameHeap for Shared<FrameRing<1>> {
    #[inline]
    fn reset(&mut self) {
        self.0.flip();
    }
}

impl SharedSource for Bump {
    fn start(capacity: usize) -> Option<Self> {
        Self::try_with_capacity(capacity).ok()
    }
}

impl FrameHeap for Shared<Bump> {
    #[inline]
    fn reset(&mut self) {
        self.0.reset();
    }
}

// SAFETY: `Allocator` promises the same, and each of these keeps its blocks outside itself.
unsafe impl<A: SharedSource> Heap for Shared<A>
where
    for<'a> &'a A: Allocator,
{
    type Block = NonNull<u8>;

    #[inline(always)]
    fn address(&self, block: NonNull<u8>) -> NonNull<u8> {
        block
    }

    fn start(capacity: usize) -> Option<Self> {
        A::start(capacity).map(Self)
    }

    #[inline]
    fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        (&self.0).allocate(layout).ok().map(NonNull::cast)
    }

    #[inline]
    fn allocate_zeroed(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        (&self.0).allocate_zeroed(layout).ok().map(NonNull::cast)
    }

    #[inline]
    unsafe fn resize(
        &mut self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        // SAFETY: the caller's promise, and the sizes are in the order that each call needs.
        let resized = unsafe {
            if new.size() >= old.size() {
                (&self.0).grow(block, old, new)
            } else {
                (&self.0).shrink(block, old, new)
            }
        };
        resized.ok().map(NonNull::cast)
    }

    #[inline]
    unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { (&self.0).deallocate(block, layout) }
    }
}
