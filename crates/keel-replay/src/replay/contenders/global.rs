//! Contenders that are used through `GlobalAlloc`.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr::NonNull;
use std::time::Duration;

use crate::allocators::Named;
use crate::replay::heap::Heap;

/// Makes a [`Heap`] of a `GlobalAlloc`.
pub struct Global<G>(pub G);

/// What [`Global`] needs to know.
pub trait GlobalSource: Sized {
    /// As [`Heap::BUILT`].
    const BUILT: bool = true;
    /// As [`Heap::ANY_THREAD`].
    const ANY_THREAD: bool = false;

    /// As [`Heap::start`].
    fn start(capacity: usize) -> Option<Self>;

    /// The same allocator every time.
    fn get(&self) -> &impl GlobalAlloc;

    /// As [`Heap::idle`].
    fn idle(_time: Duration) {}
}

impl<A: Named> GlobalSource for A {
    const BUILT: bool = <A as Named>::BUILT;
    const ANY_THREAD: bool = true;

    fn start(_: usize) -> Option<Self> {
        <A as Named>::BUILT.then(A::default)
    }

    fn get(&self) -> &impl GlobalAlloc {
        A::ALLOCATOR
    }

    fn idle(time: Duration) {
        <A as Named>::idle(time);
    }
}

// SAFETY: `GlobalAlloc` promises the same of its blocks. Only a `Named` allocator, which is `Sync`,
// claims `ANY_THREAD`.
unsafe impl<G: GlobalSource> Heap for Global<G> {
    type Block = NonNull<u8>;
    const ANY_THREAD: bool = G::ANY_THREAD;
    const BUILT: bool = G::BUILT;

    #[inline(always)]
    fn address(&self, block: NonNull<u8>) -> NonNull<u8> {
        block
    }

    fn start(capacity: usize) -> Option<Self> {
        G::start(capacity).map(Self)
    }

    #[inline]
    fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: the replay passes no empty layout.
        NonNull::new(unsafe { self.0.get().alloc(layout) })
    }

    #[inline]
    fn allocate_zeroed(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: the replay passes no empty layout.
        NonNull::new(unsafe { self.0.get().alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn resize(
        &mut self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        // SAFETY: the caller's promise; `new` is valid with the old alignment, and not empty.
        NonNull::new(unsafe { self.0.get().realloc(block.as_ptr(), old, new.size()) })
    }

    #[inline]
    unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.0.get().dealloc(block.as_ptr(), layout) }
    }

    fn idle(&mut self, time: Duration) {
        G::idle(time);
    }
}
