//! What the replay asks of an allocator. No layout that it passes has a size of zero.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::time::Duration;

use mem_defrag::Budget;

use super::setup::{Home, Setup};

/// An allocator under test. `None` means that it is out of memory.
///
/// # Safety
///
/// A returned block must be valid for its layout's size, and no one else's, until it is resized
/// or freed, or the heap is reset or dropped. Its address may change only when a frame ends.
/// The constants must tell the truth.
pub unsafe trait Heap: Sized {
    /// What names a block: a pointer, or a handle.
    type Block: Copy;
    /// Whether [`end_frame`](Self::end_frame) moves blocks.
    const MOVES: bool = false;
    /// If false, [`end_frame`](Self::end_frame) does nothing.
    const ENDS_FRAMES: bool = Self::MOVES;
    /// Whether the heap and its blocks may pass from thread to thread.
    const ANY_THREAD: bool = false;
    /// If false, blocks may overlap, and they must not be read.
    const KEEPS_CONTENTS: bool = true;
    /// False for a peer that this build lacks.
    const BUILT: bool = true;

    /// An allocator of fixed size takes `capacity` bytes; any other ignores it.
    fn start(capacity: usize) -> Option<Self>;

    /// As [`start`](Self::start), for a heap that follows the advice.
    fn start_with(capacity: usize, _setup: &Setup) -> Option<Self> {
        Self::start(capacity)
    }

    /// Says where the advice puts the block that the next call is about.
    ///
    /// # Safety
    ///
    /// From now on, every call about a block follows a call of this with that block's one home.
    #[inline(always)]
    unsafe fn aim(&mut self, _home: Home) {}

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

    /// The work of a frame's end, such as a step of defragmentation. Returns the bytes it copied.
    fn end_frame(&mut self, _budget: Budget) -> usize {
        0
    }

    /// Uses up to this much of the time between two frames. No block moves.
    fn idle(&mut self, _time: Duration) {}
}

/// An allocator for the blocks that die within their frame.
pub trait FrameHeap: Heap {
    /// If false, no block comes here.
    const USED: bool = true;

    /// Ends the frame, and with it every block.
    fn reset(&mut self);
}

/// The frame allocator of a contender that has none.
pub struct NoFrame<B = NonNull<u8>>(PhantomData<B>);

// SAFETY: it never returns a block.
unsafe impl<B: Copy> Heap for NoFrame<B> {
    type Block = B;
    const ANY_THREAD: bool = true;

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
