//! No allocator at all, which leaves the time of the player itself.

use std::alloc::Layout;
use std::hint::black_box;
use std::ptr::NonNull;

use mem_alloc::Stack;
use mem_alloc::api::Allocator;

use crate::replay::heap::Heap;

/// Answers every request with the same bytes, and neither aligns, zeroes nor copies.
pub(super) struct Nothing {
    bytes: NonNull<[u8]>,
    _stack: Stack,
}

// SAFETY: the bytes last as long as the stack, which is `Send`. `KEEPS_CONTENTS` waives the rest.
unsafe impl Heap for Nothing {
    type Block = NonNull<u8>;
    const ANY_THREAD: bool = true;
    const KEEPS_CONTENTS: bool = false;

    fn start(capacity: usize) -> Option<Self> {
        let mut stack = Stack::try_with_capacity(capacity).ok()?;
        // By default no block is larger than this, so none takes a page fault.
        stack.prefault(capacity / 2).ok()?;
        let bytes = (&stack).allocate(Layout::array::<u8>(capacity).ok()?).ok()?;
        Some(Self { bytes, _stack: stack })
    }

    #[inline(always)]
    fn address(&self, block: NonNull<u8>) -> NonNull<u8> {
        block
    }

    #[inline]
    fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        (layout.size() <= self.bytes.len()).then_some(self.bytes.cast())
    }

    #[inline]
    fn allocate_zeroed(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        self.allocate(layout)
    }

    #[inline]
    unsafe fn resize(&mut self, _: NonNull<u8>, _: Layout, new: Layout) -> Option<NonNull<u8>> {
        self.allocate(new)
    }

    /// The player must still fetch what a real free needs.
    #[inline]
    unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout) {
        black_box(block.addr().get() ^ layout.size());
    }
}
