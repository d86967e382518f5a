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
//! A large pool whose list stays long moves those blocks to a [`Shelf`], whose pages go back. They are
//! used again when the list is empty, before any fresh one.
//!
//! Invariants:
//! 1. `fresh` is a multiple of `stride`, and the bytes below it are committed.
//! 2. A block on the free list lies below `fresh` and has no other owner. Its first word is the
//!    free block after the next, and the pointer to it has the backing's provenance.
//! 3. The other blocks below `fresh` are on the shelf or live, and `before_alarm + alarm + 1` are live.
//! 4. Every block is aligned for, and can hold, both the layout given and a link.
//! 5. The bytes below `ready` are committed. It is 0 unless the shelf is empty.

use core::alloc::Layout;
use core::cell::{Cell, RefCell};
use core::ptr::NonNull;

use super::shelf::{BATCH, Shelf};
use crate::address::Address;
use crate::backing::{Extent, Span};
use crate::debug_checks::{self, Record, RedZone};
use crate::pages::Ticker;
use crate::{AllocErrorKind, Stats};

type Link = Option<Address<u8>>;

/// An alarm that sends every free by the slow path.
const TICKING: isize = isize::MAX;

pub(super) struct Blocks {
    /// The first two blocks of the free list.
    free: [Cell<Link>; 2],
    /// A free that leaves no more than `alarm` blocks live takes the slow path. This many come before it.
    before_alarm: Cell<isize>,
    alarm: Cell<isize>,
    fresh: Cell<usize>,
    ready: Cell<usize>,
    /// The highest `fresh` before the pool was last empty.
    earlier_peak: Cell<usize>,
    /// From one block to the next, the red zone included.
    stride: usize,
    red_zone: RedZone,
    shelf: RefCell<Shelf>,
    /// Whether the pool has outgrown what it keeps. If not, it has no alarm and no shelf.
    is_large: Cell<bool>,
    ticker: Ticker,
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
        let (free, alarm, fresh, ready, earlier_peak, shelf, is_large, ticker) = Default::default();
        Self {
            free,
            before_alarm: Cell::new(-1),
            alarm,
            fresh,
            ready,
            earlier_peak,
            stride,
            red_zone,
            shelf,
            is_large,
            ticker,
            extent,
        }
    }

    #[inline]
    pub(super) fn live(&self) -> usize {
        (self.before_alarm.get() + self.alarm.get() + 1) as usize
    }

    pub(super) fn capacity(&self) -> usize {
        self.extent.len() / self.stride
    }

    #[inline]
    pub(super) fn take(&self) -> Result<NonNull<u8>, AllocErrorKind> {
        let block = match self.pop() {
            Some(block) => block,
            None => {
                core::hint::cold_path();
                self.take_fresh()?
            }
        };
        self.before_alarm.set(self.before_alarm.get() + 1);
        Ok(block)
    }

    #[inline]
    fn pop(&self) -> Option<NonNull<u8>> {
        let [first, second] = &self.free;
        let Address(block) = first.get()?;
        // SAFETY: the block is free and ours, so its first word is a link (2).
        first.set(second.replace(unsafe { Record::<Link>::at(block.cast()).read() }));
        Some(block)
    }

    #[inline]
    fn take_fresh(&self) -> Result<NonNull<u8>, AllocErrorKind> {
        let start = self.fresh.get();
        let end = start.saturating_add(self.stride);
        if end > self.ready.get()
            && let Some(block) = self.unshelve_or_commit(end)?
        {
            return Ok(block);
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

    /// Takes a block from the shelf. If that is empty, it makes the bytes below `end` ready instead.
    #[cold]
    #[inline(never)]
    fn unshelve_or_commit(&self, end: usize) -> Result<Option<NonNull<u8>>, AllocErrorKind> {
        let shelved = self.shelf.borrow_mut().take(&self.extent, self.stride);
        if shelved.is_none() {
            if end > self.extent.len() {
                return Err(AllocErrorKind::Full);
            } else if !self.extent.commit(end) {
                return Err(AllocErrorKind::BackingRefused);
            }
            // No further, so that the alarm keeps up with the growth.
            let ahead = end.saturating_add(Extent::LARGEST_STEP).max(self.extent.kept());
            self.ready.set(ahead.min(self.extent.committed()));
        }
        self.is_large.set(self.is_large.get() || self.extent.has_tiles());
        self.watch(self.alarm.get() == TICKING);
        // SAFETY: a shelved block lies below `fresh` (3).
        Ok(shelved.map(|index| unsafe { self.extent.base().add(index * self.stride) }))
    }

    fn allowance(&self) -> usize {
        self.extent.allowance(self.fresh.get(), self.stride, self.live())
    }

    /// Sets the alarm for the next free, or else for the one that makes a surplus.
    fn watch(&self, is_ticking: bool) {
        let live = self.live();
        let alarm = match is_ticking {
            true => TICKING,
            false => live.saturating_sub(self.allowance()) as isize,
        };
        self.alarm.set(alarm);
        self.before_alarm.set(live as isize - alarm - 1);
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
        self.before_alarm.set(self.before_alarm.get() - 1);
        if self.before_alarm.get() < 0 {
            self.answer_alarm();
        }
    }

    #[cold]
    #[inline(never)]
    fn answer_alarm(&self) {
        if !self.is_large.get() {
            self.start_over();
        } else if self.live() == 0 {
            self.start_over_large();
        } else if self.alarm.get() != TICKING || self.ticker.is_due() {
            self.tend();
        }
    }

    #[inline(never)]
    fn tend(&self) {
        let listed = self.fresh.get() / self.stride - self.live() - self.shelf.borrow().len();
        let has_surplus = listed >= self.allowance();
        self.watch(self.extent.span().work(&self.ticker, has_surplus, &mut || self.shelve()));
    }

    /// Moves some blocks from the list to the shelf, and says whether there may be more.
    fn shelve(&self) -> bool {
        let (shelf, base) = (&mut *self.shelf.borrow_mut(), self.extent.base().addr().get());
        self.ready.set(0);
        self.free[0].get().is_some()
            && shelf.prepare(&self.extent, self.stride)
            && (0..BATCH).all(|_| {
                let index = self.pop().map(|block| (block.addr().get() - base) / self.stride);
                // SAFETY: the block has left the list, and so is ours (2).
                index.map(|index| unsafe { shelf.put(&self.extent, self.stride, index) }).is_some()
            })
    }

    /// A free list's order gets more random with use. An empty pool can drop it, and hand its
    /// blocks out in order of address again, which the CPU can prefetch.
    #[inline]
    fn start_over(&self) {
        self.earlier_peak.set(self.earlier_peak.get().max(self.fresh.take()));
        self.free.iter().for_each(|link| link.set(None));
    }

    #[inline(never)]
    fn start_over_large(&self) {
        self.start_over();
        self.shelf.borrow_mut().clear(&self.extent);
        self.ticker.end_surplus();
        // SAFETY: no block is live or on the free list, and the next line restores (5).
        let has_shed = unsafe { self.extent.shed() };
        self.ready.set(self.ready.get().min(self.extent.kept()));
        if has_shed || self.alarm.get() != 0 {
            self.watch(self.extent.tend(&self.ticker, false, || false));
        }
        self.is_large.set(self.alarm.get() != 0 || self.extent.has_tiles());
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
        // SAFETY: no block from `fresh` on is in use (2, 3), and the next line restores (5).
        let trimmed = unsafe { self.extent.trim_with_tiles(self.fresh.get(), max_bytes) };
        self.ready.set(0);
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
