//! What the replay asks of an allocator. No layout that it passes has a size of zero.

use std::alloc::Layout;
use std::ptr::NonNull;

/// An allocator under test. `None` means that it is out of memory.
///
/// # Safety
///
/// A returned block must be valid for its layout's size, and no one else's, until it is resized
/// or freed, or the heap is reset or dropped.
pub(super) unsafe trait Heap: Sized {
    /// An allocator of fixed size takes `capacity` bytes; any other ignores it.
    fn start(capacity: usize) -> Option<Self>;

    fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>>;

    #[inline]
    fn allocate_zeroed(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: the block is valid for its size, by the trait's contract.
        self.allocate(layout).inspect(|block| unsafe { block.write_bytes(0, layout.size()) })
    }

    /// On failure the block stays as it was.
    ///
    /// # Safety
    ///
    /// `block` is live in this heap with layout `old`, and `new` has the same alignment.
    unsafe fn resize(
        &mut self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>>;

    /// # Safety
    ///
    /// `block` is live in this heap with `layout`.
    unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout);
}

/// An allocator for the blocks that die within their frame.
pub(super) trait FrameHeap: Heap {
    /// If false, no block comes here.
    const USED: bool = true;

    /// Ends the frame, and with it every block.
    fn reset(&mut self);
}

/// The frame allocator of a contender that has none.
pub(super) struct NoFrame;

// SAFETY: it never returns a block.
unsafe impl Heap for NoFrame {
    fn start(_: usize) -> Option<Self> {
        Some(Self)
    }

    fn allocate(&mut self, _: Layout) -> Option<NonNull<u8>> {
        None
    }

    unsafe fn resize(&mut self, _: NonNull<u8>, _: Layout, _: Layout) -> Option<NonNull<u8>> {
        None
    }

    unsafe fn free(&mut self, _: NonNull<u8>, _: Layout) {}
}

impl FrameHeap for NoFrame {
    const USED: bool = false;

    fn reset(&mut self) {}
}
