//! Keel's relocating heap, as a contender.

use std::alloc::Layout;
use std::ptr::NonNull;

use mem_defrag::{Budget, Handle};

use crate::replay::heap::Heap;

// SAFETY: a block moves only when it is resized or a frame ends. A block is written only straight
// after it is allocated or resized, when no copy of it is under way.
unsafe impl Heap for mem_defrag::Heap {
    type Block = Handle<[u8]>;
    const MOVES: bool = true;

    fn start(capacity: usize) -> Option<Self> {
        Self::try_with_capacity(capacity).ok()
    }

    #[inline]
    fn address(&self, block: Self::Block) -> NonNull<u8> {
        Self::address(self, block).expect("the block is live").cast()
    }

    #[inline]
    fn allocate(&mut self, layout: Layout) -> Option<Self::Block> {
        self.try_alloc_bytes(layout.size(), layout.align()).ok()
    }

    #[inline]
    fn allocate_zeroed(&mut self, layout: Layout) -> Option<Self::Block> {
        self.allocate(layout)
    }

    #[inline]
    unsafe fn resize(&mut self, block: Self::Block, _: Layout, new: Layout) -> Option<Self::Block> {
        self.try_resize(block, new.size(), 0).ok().map(|()| block)
    }

    #[inline]
    unsafe fn free(&mut self, block: Self::Block, _: Layout) {
        Self::free(self, block).expect("the block is live");
    }

    #[inline]
    fn end_frame(&mut self, budget: Budget) -> usize {
        self.defragment(budget).bytes
    }
}
