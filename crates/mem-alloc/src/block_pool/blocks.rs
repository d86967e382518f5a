//! Equal blocks on a free list. Allocate and free are O(1).
//!
//! ```text
//! 0                fresh              capacity * stride
//! | used and freed | never handed out |
//! ```
//!
//! Each free block links to the one after the next. So the list is two chains that take turns, and a
//! run of allocations waits for two blocks' loads at once. The block freed last is still used first.
//!
//! Invariants:
//! 1. `fresh` is a multiple of `stride`, and the bytes below it are committed.
//! 2. A block on the free list lies below `fresh` and has no other owner. Its first word is the
//!    free block after the next, and the pointer to it has the backing's provenance.
//! 3. `live` counts the other blocks below `fresh`.
//! 4. Every block is aligned for, and can hold, both the layout given and a link.

use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::NonNull;

use crate::address::Address;
use crate::backing::{Extent, Span};
use crate::debug_checks::{self, Record, RedZone};
use crate::{AllocErrorKind, Stats};

type Link = Option<Address<u8>>;

pub(super) struct Blocks {
    /// The first two blocks of the free list.
    free: [Cell<Link>; 2],
    live: Cell<usize>,
    fresh: Cell<usize>,
    /// The highest `fresh` before the pool was last empty.
    earlier_peak: Cell<usize>,
    /// From one block to the next, the red zone included.
    stride: usize,
    red_zone: RedZone,
    extent: Extent,
}

impl Blocks {
    /// The red zone for blocks in a backing that is sized to suit.
    pub(super) fn red_zone(block: Layout) -> RedZone {
        RedZone::after(stride(block), block.align())
    }

    /// The size of a backing that holds `count` blocks wherever it starts, unless that overflows.
    pub(super) fn backing_bytes(block: Layout, count: usize) -> Option<usize> {
        let stride = stride(block) + Self::red_zone(block).bytes();
        stride.checked_mul(count)?.checked_add(block.align().saturating_sub(Span::ALIGN))
    }

    /// As many blocks as fit in `span`, up to `most`.
    ///
    /// # Safety
    ///
    /// `span` is for these blocks alone, and its backing outlives them.
    pub(super) unsafe fn new(span: Span, block: Layout, red_zone: RedZone, most: usize) -> Self {
        const { assert!(align_of::<Link>() <= Span::ALIGN) };
        let (span, stride) = (span.aligned_to(block.align()), stride(block) + red_zone.bytes());
        let extent = Extent::new(span.part(0..(span.len() / stride).min(most) * stride));
        let (free, live, fresh, earlier_peak) = Default::default();
        Self { free, live, fresh, earlier_peak, stride, red_zone, extent }
    }

    #[inline]
    pub(super) fn live(&self) -> usize {
        self.live.get()
    }

    pub(super) fn capacity(&self) -> usize {
        self.extent.len() / self.stride
    }

    #[inline]
    pub(super) fn take(&self) -> Result<NonNull<u8>, AllocErrorKind> {
        let [first, second] = &self.free;
        let block = match first.get() {
            Some(Address(block)) => {
                // SAFETY: the block is free and ours, so its first word is a link (2).
                first.set(second.replace(unsafe { Record::<Link>::at(block.cast()).read() }));
                block
            }
            None => {
                core::hint::cold_path();
                self.take_fresh()?
            }
        };
        self.live.set(self.live.get() + 1);
        Ok(block)
    }

    #[inline]
    fn take_fresh(&self) -> Result<NonNull<u8>, AllocErrorKind> {
        let start = self.fresh.get();
        let end = start.saturating_add(self.stride);
        if end > self.extent.committed() {
            self.commit(end)?;
        }
        self.fresh.set(end);
        if debug_checks::ENABLED {
            // The next block too, which an overrun reaches first where there is no red zone.
            let ahead = end.saturating_add(self.stride).min(self.extent.committed());
            debug_checks::hide_in(self.extent.span(), start..ahead);
        }
        // SAFETY: `start` is below the extent's length (1).
        Ok(unsafe { self.extent.base().add(start) })
    }

    #[cold]
    fn commit(&self, end: usize) -> Result<(), AllocErrorKind> {
        match end <= self.extent.len() {
            false => Err(AllocErrorKind::Full),
            true => self.extent.commit(end).then_some(()).ok_or(AllocErrorKind::BackingRefused),
        }
    }

    /// # Safety
    ///
    /// `block` is the address of a live block, which its owner gives up.
    #[inline]
    pub(super) unsafe fn give_back(&self, block: NonNull<u8>) {
        let (block, [first, second]) = (self.whole(block), &self.free);
        let third = second.replace(first.replace(Some(Address(block))));
        // SAFETY: the block is ours again, and can hold a link (4).
        unsafe {
            debug_checks::retire(block, self.stride);
            Record::<Link>::at(block.cast()).write(third);
        }
        self.live.set(self.live.get() - 1);
        if self.live() == 0 {
            self.start_over();
        }
    }

    /// A free list's order gets more random with use. An empty pool can drop it, and hand its
    /// blocks out in order of address again, which the CPU can prefetch.
    #[cold]
    fn start_over(&self) {
        self.earlier_peak.set(self.earlier_peak.get().max(self.fresh.take()));
        self.free.iter().for_each(|link| link.set(None));
        // SAFETY: no block is live or on the free list, and `take_fresh` checks the commit.
        unsafe { self.extent.shed() };
    }

    /// A pointer that its owner hands back may cover only part of the block. This covers it all.
    #[inline]
    pub(super) fn whole(&self, block: NonNull<u8>) -> NonNull<u8> {
        self.extent.base().with_addr(block.addr())
    }

    /// False if the OS refuses.
    #[must_use]
    pub(super) fn prefault(&mut self, bytes: usize) -> bool {
        let bytes = self.red_zone.include(bytes, self.stride);
        // SAFETY: no block from `fresh` on is in use (2, 3).
        unsafe { self.extent.prefault(self.fresh.get(), bytes) }
    }

    pub(super) fn trim(&mut self, max_bytes: usize) -> usize {
        // SAFETY: no block from `fresh` on is in use (2, 3), and `take_fresh` checks the commit.
        let trimmed = unsafe { self.extent.trim(self.fresh.get(), max_bytes) };
        self.red_zone.exclude_trimmed(trimmed, self.extent.held(), self.stride)
    }

    pub(super) fn stats(&self) -> Stats {
        // `fresh` rises only when every block below it is live.
        let peak = self.earlier_peak.get().max(self.fresh.get());
        let [used, peak, committed, capacity] =
            [self.live() * self.stride, peak, self.extent.held(), self.extent.len()]
                .map(|bytes| self.red_zone.exclude(bytes, self.stride));
        Stats::new(used, peak, committed, capacity)
    }
}

/// Cannot wrap: a layout's size, rounded up to its alignment, is at most `isize::MAX`.
pub(crate) fn stride(block: Layout) -> usize {
    block.size().max(size_of::<Link>()).next_multiple_of(block.align().max(align_of::<Link>()))
}
