//! Contenders that are used through `GlobalAlloc`.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::NonNull;

use mem_alloc::GlobalHeap;
use mimalloc::MiMalloc;

use crate::replay::heap::Heap;

/// Makes a [`Heap`] of a `GlobalAlloc`.
pub(in crate::replay) struct Global<G>(pub(super) G);

/// What [`Global`] needs to know.
pub(in crate::replay) trait GlobalSource: Sized {
    /// As [`Heap::start`].
    fn start(capacity: usize) -> Option<Self>;

    /// The same allocator every time.
    fn get(&self) -> &impl GlobalAlloc;
}

/// For an allocator whose every value is the same one.
macro_rules! stateless {
    ($($allocator:ty = $value:expr),*) => {$(
        impl GlobalSource for $allocator {
            fn start(_: usize) -> Option<Self> {
                Some($value)
            }

            fn get(&self) -> &impl GlobalAlloc {
                self
            }
        }
    )*};
}

stateless!(GlobalHeap = GlobalHeap::new(), MiMalloc = MiMalloc, System = System);

// SAFETY: `GlobalAlloc` promises the same of its blocks.
unsafe impl<G: GlobalSource> Heap for Global<G> {
    type Block = NonNull<u8>;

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
}
