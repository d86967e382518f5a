//! What the replay asks of an allocator. No layout that it passes has a size of zero.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::ptr::NonNull;

use mem_defrag::Budget;

/// An allocator under test. `None` means that it is out of memory.
///
/// # Safety
///
/// A returned block must be valid for its layout's size, and no one else's, until it is resized
/// or freed, or the heap is reset or dropped. Its address may change only when a frame ends.
pub(super) unsafe trait Heap: Sized {
    /// What names a block: a pointer, or a handle.
    type Block: Copy;
    /// If false, [`end_frame`](Self::end_frame) does nothing.
    const MOVES: bool = false;

    /// An allocator of fixed size takes `capacity` bytes; any other ignores it.
    fn start(capacity: usize) -> Option<Self>;

    /// Where a live block is now.
    fn address(&self, block: Self::Block) -> NonNull<u8>;

    fn allocate(&mut self, layout: Layout) -> Option<Self::Block>;

    #[inline]
    fn allocate_zeroed(&mut self, layout: Layout) -> Option<Self::Block> {
        let block = self.allocate(layout)?;
        // SAFETY: the block is valid for its size, by the trait's contract.
        unsafe { self.address(block).write_bytes(0, layout.size()) };
        Some(block)
    }

    /// On failure the block stays as it was.
    ///
    /// # Safety
    ///
    /// `block` is live in this heap with layout `old`, and `new` has the same alignment.
    unsafe fn resize(
        &mut self,
        block: Self::Block,
        old: Layout,
        new: Layout,
    ) -> Option<Self::Block>;

    /// # Safety
    ///
    /// `block` is live in this heap with `layout`.
    unsafe fn free(&mut self, block: Self::Block, layout: Layout);

    /// One step of defragmentation. Returns the bytes that it copied.
    fn end_frame(&mut self, _budget: Budget) -> usize {
        0
    }
}

/// An allocator for the blocks that die within their frame.
pub(super) trait FrameHeap: Heap {
    /// If false, no block comes here.
    const USED: bool = true;

    /// Ends the frame, and with it every block.
    fn reset(&mut self);
}

/// The frame allocator of a contender that has none.
pub(super) struct NoFrame<B = NonNull<u8>>(PhantomData<B>);

// SAFETY: it never returns a block.
unsafe impl<B: Copy> Heap for NoFrame<B> {
    type Block = B;

    fn start(_: usize) -> Option<Self> {
        Some(Self(PhantomData))
    }

    fn address(&self, _: B) -> NonNull<u8> {
        unreachable!("it has no blocks")
    }

    fn allocate(&mut self, _: Layout) -> Option<Self::Block> {
        None
    }

    unsafe fn resize(&mut self, _: Self::Block, _: Layout, _: Layout) -> Option<Self::Block> {
        None
    }

    unsafe fn free(&mut self, _: Self::Block, _: Layout) {}
}

impl<B: Copy> FrameHeap for NoFrame<B> {
    const USED: bool = false;

    fn reset(&mut self) {}
}
