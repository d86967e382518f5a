//! Equal blocks that threads share. Blocks are numbered from 1.
//!
//! ```text
//! 0                fresh              capacity
//! | used and freed | never handed out | ledger |
//! ```
//!
//! Invariants:
//! 1. The blocks `1..=fresh` and their part of the ledger are committed. Each block is on a list or
//!    the shelf, or has one owner.
//! 2. `fresh` falls only through `&mut self`.
//! 3. Every block is aligned for, and can hold, the layout given.
//! 4. Blocks move between the lists and the shelf only under its lock. `shelved` counts each from before
//!    it leaves a list until it has an owner or is on a list again.

mod shelving;

use core::alloc::Layout;
use core::panic::AssertUnwindSafe;
use core::ptr::NonNull;

use super::ledger::Ledger;
use super::lists::Lists;
use super::ring::Refusal;
use crate::backing::{Extent, Span};
use crate::block_pool::shelf::Shelf;
use crate::block_pool::{ExactDivisor, stride};
use crate::debug_checks::{self, RedZone};
use crate::lock::Lock;
use crate::prefetch::prefetch_for_write;
use crate::sync::{AtomicUsize, Ordering};
use crate::{AllocErrorKind, Stats};

pub(super) struct Blocks {
    lists: Lists,
    fresh: AtomicUsize,
    /// The highest `fresh` before the pool last started over.
    earlier_peak: usize,
    capacity: usize,
    /// From one block to the next, the red zone included.
    stride: usize,
    red_zone: RedZone,
    by_stride: ExactDivisor,
    /// No code of the user's runs under its lock.
    shelf: AssertUnwindSafe<Lock<Shelf>>,
    /// Loom has no page layer, and without one this is always 0. So it stays core's.
    shelved: core::sync::atomic::AtomicUsize,
    extent: Extent,
}

impl Blocks {
    const MOST: usize = u32::MAX as usize;

    /// The red zone for blocks in a backing that is sized to suit.
    pub(super) fn red_zone(block: Layout) -> RedZone {
        RedZone::after(Self::stride(block), block.align())
    }

    /// The size of a backing that holds `count` blocks wherever it starts, unless that overflows.
    pub(super) fn backing_bytes(block: Layout, count: usize) -> Option<usize> {
        u32::try_from(count).ok()?;
        let stride = Self::stride(block) + Self::red_zone(block).bytes();
        let bytes = stride.checked_mul(count)?.checked_add(Ledger::bytes(count)?)?;
        bytes.checked_add(block.align().saturating_sub(Span::ALIGN))
    }

    /// As many blocks as fit in `span` with their ledger, up to `most`.
    ///
    /// # Safety
    ///
    /// `span` is for these blocks alone, and its backing outlives them.
    pub(super) unsafe fn new(span: Span, block: Layout, red_zone: RedZone, most: usize) -> Self {
        let (span, stride) =
            (span.aligned_to(block.align()), Self::stride(block) + red_zone.bytes());
        #[allow(clippy::unnecessary_min_or_max, reason = "only 32-bit pointers have no limit")]
        let capacity = Ledger::capacity_in(span.len(), stride).min(most).min(Self::MOST);
        let end = capacity * stride;
        // SAFETY: the caller's promise, and the blocks stop at `end`.
        let ledger = unsafe { Ledger::new(span.part(end..span.len()), capacity) };
        Self {
            lists: Lists::new(ledger, capacity as u32),
            fresh: AtomicUsize::new(0),
            earlier_peak: 0,
            capacity,
            stride,
            red_zone,
            by_stride: ExactDivisor::new(stride),
            shelf: AssertUnwindSafe(Lock::new(Shelf::default())),
            shelved: 0.into(),
            extent: Extent::new(span.part(0..end)),
        }
    }

    /// The rounding aligns the ledger, where pointers are narrower than its links.
    fn stride(block: Layout) -> usize {
        stride(block).next_multiple_of(Span::ALIGN)
    }

    pub(super) fn live(&self) -> usize {
        self.unshelved().saturating_sub(self.lists.len())
    }

    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    #[inline]
    pub(super) fn take(&self) -> Result<NonNull<u8>, AllocErrorKind> {
        let block = match self.lists.pop_nearby() {
            Some(block) => block,
            None => self.search()?,
        };
        // SAFETY: the block is one of `1..=fresh`, so it is in the extent (1).
        Ok(unsafe { self.extent.base().add((block as usize - 1) * self.stride) })
    }

    /// Goes round again only if another thread freed a block meanwhile, so it is lock-free while the
    /// shelf is empty.
    #[cold]
    fn search(&self) -> Result<u32, AllocErrorKind> {
        loop {
            let seen = match self.lists.pop_anywhere() {
                Ok(block) => return Ok(block),
                Err(seen) => seen,
            };
            if let Some(block) = self.unshelve() {
                return Ok(block);
            }
            let fresh = self.take_fresh();
            if fresh.is_ok() || self.lists.stayed_empty(seen) {
                return fresh;
            }
        }
    }

    fn take_fresh(&self) -> Result<u32, AllocErrorKind> {
        let ledger = self.lists.ledger();
        loop {
            // Acquire, and Release below: a thread that finds the last block gone must also see
            // the frees that came before it went, or it could refuse while a block is free.
            let fresh = self.fresh.load(Ordering::Acquire);
            if fresh == self.capacity {
                return Err(AllocErrorKind::Full);
            }
            let block = fresh + 1;
            if !(self.extent.commit(block * self.stride)
                && ledger.extent().commit(ledger.bytes_for(block)))
            {
                return Err(AllocErrorKind::BackingRefused);
            }
            if self
                .fresh
                .compare_exchange(fresh, block, Ordering::Release, Ordering::Relaxed)
                .is_ok()
            {
                debug_checks::hide_in(self.extent.span(), fresh * self.stride..block * self.stride);
                self.watch_growth(block);
                return Ok(block as u32);
            }
        }
    }

    /// # Safety
    ///
    /// `block` is the address of a live block, which its owner gives up.
    #[inline]
    pub(super) unsafe fn give_back(&self, block: NonNull<u8>) {
        let index = self.by_stride.divide(block.addr().get() - self.extent.base().addr().get());
        // A freed block is often in another core's cache, and this thread is the likeliest to write it
        // next. The atomic exchange after that write would wait out the miss.
        prefetch_for_write(block.as_ptr());
        // SAFETY: the block is committed (1), and is ours until the push.
        unsafe {
            debug_checks::retire(self.whole(block), self.stride);
            if let Err(refusal) = self.lists.push_nearby(index as u32 + 1) {
                self.give_back_slowly(index as u32 + 1, refusal);
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Lists::push_anywhere`].
    #[cold]
    #[inline(never)]
    unsafe fn give_back_slowly(&self, block: u32, refusal: Refusal) {
        // SAFETY: the caller's promise.
        unsafe { self.lists.push_anywhere(block, refusal) };
        self.tend();
    }

    /// A pointer that its owner hands back may cover only part of the block. This covers it all.
    #[inline]
    pub(super) fn whole(&self, block: NonNull<u8>) -> NonNull<u8> {
        self.extent.base().with_addr(block.addr())
    }

    /// False if the OS refuses.
    #[must_use]
    pub(super) fn prefault(&mut self, bytes: usize) -> bool {
        let fresh = self.start_over_if_empty();
        let bytes = self.red_zone.include(bytes, self.stride);
        let blocks = bytes.div_ceil(self.stride).min(self.capacity);
        self.extent.populate_gaps(blocks.min(fresh) * self.stride);
        self.extents(fresh).into_iter().zip(self.extents(blocks)).all(
            |((extent, live), (_, end))| {
                // SAFETY: only the first `fresh` blocks use either extent (1), and we have `&mut
                // self`.
                unsafe { extent.prefault(live, end) }
            },
        )
    }

    /// Makes every block fresh again if none is live, and gives `fresh`.
    fn start_over_if_empty(&mut self) -> usize {
        if self.live() == 0 {
            self.earlier_peak = self.earlier_peak.max(self.fresh.swap(0, Ordering::Relaxed));
            self.lists.clear(self.capacity as u32);
            self.shelf.with(|shelf| shelf.clear(&self.extent));
            self.shelved = 0.into();
        }
        self.fresh.load(Ordering::Relaxed)
    }

    pub(super) fn trim(&mut self, max_bytes: usize) -> usize {
        let fresh = self.start_over_if_empty();
        self.search_for_trim(max_bytes);
        let [(blocks, live_blocks), (ledger, live_ledger)] = self.extents(fresh);
        // SAFETY: as in `prefault`, and `take_fresh` checks the commit.
        unsafe {
            let trimmed = blocks.trim_with_tiles(live_blocks, max_bytes);
            self.red_zone.exclude_trimmed(trimmed, self.committed(), self.stride)
                + ledger.trim(live_ledger, max_bytes - trimmed)
        }
    }

    pub(super) fn stats(&self) -> Stats {
        let used = self.live() * self.stride;
        // `fresh` rises only when every list has been found empty.
        let peak = self.earlier_peak.max(self.fresh.load(Ordering::Relaxed)) * self.stride;
        let [used, peak, committed, capacity] = [used, peak, self.committed(), self.extent.len()]
            .map(|bytes| self.red_zone.exclude(bytes, self.stride));
        // A racing reader may see `fresh` rise before it sees the commit.
        Stats::new(used, peak, committed.max(used), capacity)
    }

    fn committed(&self) -> usize {
        self.extent.committed().saturating_sub(self.extent.span().gone())
    }

    /// Each extent, with how much of it the first `blocks` blocks need.
    fn extents(&self, blocks: usize) -> [(&Extent, usize); 2] {
        let ledger = self.lists.ledger();
        [(&self.extent, blocks * self.stride), (ledger.extent(), ledger.bytes_for(blocks))]
    }
}
