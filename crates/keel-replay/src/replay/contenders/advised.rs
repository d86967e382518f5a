//! A heap with the frame allocator and the pools that the advice asks for, and not a byte more.
//!
//! Invariants:
//! 1. A block is the ring's or a pool's if its home says so, and otherwise the heap's.
//! 2. `live[i]` counts the blocks in the ring's frame `i`, which starts at `starts[i]`. The ring
//!    flips to a frame only when that has none.
//! 3. The ring is handed back only blocks of its present frame, as safe code would have it.

use std::alloc::Layout;
use std::ptr::NonNull;

use mem_alloc::api::Allocator;
use mem_alloc::{BlockPool, FrameRing};
use mem_defrag::Budget;

use super::Shared;
use crate::replay::heap::Heap;
use crate::replay::setup::{Home, Setup};

pub(in crate::replay) struct Advised<H, const N: usize> {
    heap: H,
    ring: Shared<FrameRing<N>>,
    pools: [Option<BlockPool>; Setup::POOLS],
    /// That of the block which the next call is about.
    home: Home,
    ring_bytes: usize,
    starts: [usize; N],
    live: [usize; N],
    present: usize,
}

impl<H, const N: usize> Advised<H, N> {
    #[inline(always)]
    fn pool(&self) -> Option<&BlockPool> {
        self.pools[self.home.pool()?].as_ref()
    }

    /// Counts a block of the ring out, and says whether it is of the present frame.
    #[inline(always)]
    fn leave_ring(&mut self, block: NonNull<u8>) -> bool {
        let is_present = self.is_present(block);
        self.live[(self.present + usize::from(!is_present)) % N] -= 1;
        is_present
    }

    #[inline(always)]
    fn is_present(&self, block: NonNull<u8>) -> bool {
        const { assert!(N <= 2, "a block is of the present frame or of the other") };
        N == 1 || block.addr().get().wrapping_sub(self.starts[self.present % N]) < self.ring_bytes
    }

    #[inline(always)]
    fn enter_ring(&mut self, block: NonNull<u8>) -> NonNull<u8> {
        self.live[self.present % N] += 1;
        block
    }
}

// SAFETY: each block comes from an allocator that promises the same, and goes back to it (1).
// No flip ends a live block (2).
unsafe impl<H: Heap<Block = NonNull<u8>>, const N: usize> Heap for Advised<H, N> {
    type Block = NonNull<u8>;
    const ENDS_FRAMES: bool = true;

    fn start(capacity: usize) -> Option<Self> {
        Self::start_with(capacity, &Setup::default())
    }

    fn start_with(capacity: usize, setup: &Setup) -> Option<Self> {
        let ring_bytes = setup.ring_bytes[N - 1].try_into().ok()?;
        let mut ring = FrameRing::try_with_capacity(ring_bytes).ok()?;
        let starts = std::array::from_fn(|_| {
            let first = (&ring).allocate(Layout::new::<u8>()).map_or(0, |byte| byte.addr().get());
            ring.flip();
            first
        });
        let mut pools = [const { None }; Setup::POOLS];
        for (pool, size) in pools.iter_mut().zip(setup.pools).filter(|(_, size)| size.capacity > 0)
        {
            let layout =
                Layout::from_size_align(size.size.try_into().ok()?, size.align as usize).ok()?;
            *pool = Some(BlockPool::try_with_capacity(layout, size.capacity as usize).ok()?);
        }
        let (heap, ring) = (H::start(capacity)?, Shared(ring));
        Some(Self {
            heap,
            ring,
            pools,
            home: Home::HEAP,
            ring_bytes,
            starts,
            live: [0; N],
            present: 0,
        })
    }

    #[inline(always)]
    unsafe fn aim(&mut self, home: Home) {
        self.home = home;
    }

    #[inline(always)]
    fn address(&self, block: NonNull<u8>) -> NonNull<u8> {
        block
    }

    #[inline(always)]
    fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        if self.home.is_in_ring(N) {
            self.ring.allocate(layout).map(|block| self.enter_ring(block))
        } else if let Some(pool) = self.pool() {
            pool.allocate(layout).ok().map(NonNull::cast)
        } else {
            self.heap.allocate(layout)
        }
    }

    #[inline]
    fn allocate_zeroed(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        if self.home.is_in_ring(N) {
            self.ring.allocate_zeroed(layout).map(|block| self.enter_ring(block))
        } else if let Some(pool) = self.pool() {
            pool.allocate_zeroed(layout).ok().map(NonNull::cast)
        } else {
            self.heap.allocate_zeroed(layout)
        }
    }

    #[inline]
    unsafe fn resize(
        &mut self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        if !self.home.is_in_ring(N) {
            assert!(self.pool().is_none(), "the advice pools a block that is resized");
            // SAFETY: the caller's promise, and invariant 1.
            return unsafe { self.heap.resize(block, old, new) };
        }
        let resized = if self.is_present(block) {
            // SAFETY: the caller's promise, and invariants 1 and 3.
            unsafe { self.ring.resize(block, old, new) }?
        } else {
            let copy = self.ring.allocate(new)?;
            // SAFETY: both blocks are live (2), so they are apart, and both have these bytes.
            unsafe { copy.copy_from_nonoverlapping(block, old.size().min(new.size())) };
            copy
        };
        self.leave_ring(block);
        Some(self.enter_ring(resized))
    }

    #[inline(always)]
    unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise, and invariants 1 and 3.
        unsafe {
            if self.home.is_in_ring(N) {
                if self.leave_ring(block) {
                    self.ring.free(block, layout);
                }
            } else if let Some(pool) = self.pool() {
                pool.deallocate(block, layout);
            } else {
                self.heap.free(block, layout);
            }
        }
    }

    fn end_frame(&mut self, budget: Budget) -> usize {
        self.present = (self.present + 1) % N;
        assert_eq!(self.live[self.present], 0, "the advice keeps frame memory too long");
        self.ring.0.flip();
        self.heap.end_frame(budget)
    }
}
