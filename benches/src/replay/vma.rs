//! Vulkan Memory Allocator's virtual block, which hands out offsets and needs no GPU.
//!
//! Invariant:
//! 1. The block is empty when it is destroyed, as VMA requires.

use std::alloc::Layout;

use keel_replay::replay::fit::Fit;
use vk_mem::{
    VirtualAllocation, VirtualAllocationCreateFlags as Strategy, VirtualAllocationCreateInfo,
    VirtualBlock, VirtualBlockCreateInfo,
};

pub(crate) struct Vma {
    block: VirtualBlock,
    strategy: Strategy,
}

/// A [`VirtualAllocation`] that can be copied, as the other contenders' names can.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Allocation(std::mem::MaybeUninit<*mut ()>);

impl Vma {
    pub(crate) fn fastest(size: u64) -> Self {
        Self::new(size, Strategy::VMA_VIRTUAL_ALLOCATION_CREATE_STRATEGY_MIN_TIME_BIT)
    }

    pub(crate) fn tightest(size: u64) -> Self {
        Self::new(size, Strategy::VMA_VIRTUAL_ALLOCATION_CREATE_STRATEGY_MIN_MEMORY_BIT)
    }

    fn new(size: u64, strategy: Strategy) -> Self {
        let block = VirtualBlock::new(VirtualBlockCreateInfo { size, ..Default::default() });
        Self { block: block.expect("the machine has the memory"), strategy }
    }

    /// Gives the offset too.
    #[inline(always)]
    pub(crate) fn allocate(&mut self, size: u64, alignment: u64) -> Option<(Allocation, u64)> {
        let (size, flags) = (size.max(1), self.strategy);
        let request = VirtualAllocationCreateInfo { size, alignment, user_data: 0, flags };
        // SAFETY: the size is not 0, and the block is borrowed exclusively.
        let (allocation, offset) = unsafe { self.block.allocate(request) }.ok()?;
        // SAFETY: the sizes are equal, and any bytes are a valid `MaybeUninit`.
        Some((unsafe { std::mem::transmute::<VirtualAllocation, Allocation>(allocation) }, offset))
    }

    /// # Safety
    ///
    /// `allocation` is live in this block.
    #[inline(always)]
    pub(crate) unsafe fn free(&mut self, allocation: Allocation) {
        // SAFETY: these are the bytes that `allocate` was given, and the caller's promise.
        unsafe {
            self.block.free(&mut std::mem::transmute::<Allocation, VirtualAllocation>(allocation));
        }
    }
}

impl Drop for Vma {
    fn drop(&mut self) {
        // SAFETY: no allocation is used after this (1).
        unsafe { self.block.clear() }
    }
}

impl Fit for Vma {
    type Block = Allocation;

    fn place(&mut self, layout: Layout) -> Option<Allocation> {
        Some(self.allocate(layout.size() as u64, layout.align() as u64)?.0)
    }

    unsafe fn release(&mut self, block: Allocation, _: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.free(block) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_freed_range_is_used_again_and_a_block_may_be_dropped_with_live_ones() {
        for mut vma in [Vma::fastest(1024), Vma::tightest(1024)] {
            let [(first, offset), _] = [(); 2].map(|()| vma.allocate(512, 16).unwrap());
            assert!(vma.allocate(1, 1).is_none());
            // SAFETY: it is live in this block.
            unsafe { vma.free(first) };
            assert_eq!(vma.allocate(512, 16).unwrap().1, offset);
        }
    }
}
