//! Contenders that are used through `Allocator`.

use std::alloc::Layout;
use std::ptr::NonNull;

use mem_alloc::api::Allocator;
use mem_alloc::{FrameRing, Tlsf};

use crate::replay::heap::{FrameHeap, Heap};

/// Makes a [`Heap`] of an `Allocator`.
pub struct Shared<A>(pub(super) A);

/// What [`Shared`] needs to know.
pub trait SharedSource: Sized {
    /// As [`Heap::start`].
    fn start(capacity: usize) -> Option<Self>;

    /// The same allocator every time. It keeps its blocks outside itself.
    fn get(&self) -> impl Allocator;
}

/// A source that can end all its blocks at once.
pub trait FrameSource: SharedSource {
    /// As [`FrameHeap::reset`].
    fn reset(&mut self);
}

impl SharedSource for Tlsf {
    fn start(capacity: usize) -> Option<Self> {
        Self::try_with_capacity(capacity.min(Self::MAX_CAPACITY)).ok()
    }

    #[inline(always)]
    fn get(&self) -> impl Allocator {
        self
    }
}

impl<const N: usize> SharedSource for FrameRing<N> {
    fn start(capacity: usize) -> Option<Self> {
        Self::try_with_capacity(capacity).ok()
    }

    #[inline(always)]
    fn get(&self) -> impl Allocator {
        self
    }
}

impl FrameSource for FrameRing<1> {
    #[inline]
    fn reset(&mut self) {
        self.flip();
    }
}

impl<A: FrameSource> FrameHeap for Shared<A> {
    #[inline]
    fn reset(&mut self) {
        self.0.reset();
    }
}

// SAFETY: `Allocator` promises the same, and a source keeps its blocks outside itself.
unsafe impl<A: SharedSource> Heap for Shared<A> {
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
        self.0.get().allocate(layout).ok().map(NonNull::cast)
    }

    #[inline]
    fn allocate_zeroed(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        self.0.get().allocate_zeroed(layout).ok().map(NonNull::cast)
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
                self.0.get().grow(block, old, new)
            } else {
                self.0.get().shrink(block, old, new)
            }
        };
        resized.ok().map(NonNull::cast)
    }

    #[inline]
    unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.0.get().deallocate(block, layout) }
    }
}
