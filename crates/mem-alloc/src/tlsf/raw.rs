//! A TLSF over a span: its state and its operations.
//!
//! ```text
//! 0   1                                top            ready             end
//! |   | block | hole | block | block   | committed    | only reserved   |
//! ```
//!
//! The free space above `top` is in no bin. It serves only what no hole can, so the pages in use
//! stay few and low.
//!
//! Invariants, beside those of [`holes`](super::holes):
//! 5. Blocks and holes tile `FIRST..top`, and no hole ends at `top`.
//! 6. `top <= end`. `0..ready` is committed. Either `top <= ready` and `top` is a tagged boundary,
//!    or `ready` is 0 and `top` is `FIRST`.
//! 7. A block's size is `granules_for` its layout's, and `used` is the sum over the live ones.
//!    The other blocks are ours, and each is in `recent` once.
//! 11. A tile that is left to the page layer lies above `ready`, or in the interior of a hole of at
//!     least `least_tiled` granules.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::granules::{GRANULE, Granules};
use super::holes::Holes;
use super::recent::Recent;
use crate::address::Address;
use crate::backing::{Extent, Span};
use crate::pages::Ticker;
use crate::{AllocErrorKind, Stats, debug_checks};

/// The first granule that a block can have.
pub(super) const FIRST: u32 = 1;
/// As many bytes as 32-bit positions reach.
pub(super) const MAX_BYTES: usize = (u32::MAX as usize).saturating_mul(GRANULE);

/// The granules of a block of `bytes`, its tag included.
#[inline(always)]
pub(super) fn granules_for(bytes: usize) -> usize {
    bytes / GRANULE + 1
}

pub(super) fn bytes_in(granules: u32) -> usize {
    granules as usize * GRANULE
}

/// The part of a [`Tlsf`](super::Tlsf) that does not depend on its backing's type.
///
/// Its owner must keep that backing. A block of no bytes takes a granule here.
pub(crate) struct RawTlsf {
    pub(super) top: u32,
    pub(super) ready: u32,
    pub(super) end: u32,
    /// `u32::MAX` until the extent has tiles to leave, and then the granules of one.
    pub(super) least_tiled: u32,
    /// A block of this size or more is freed by the slow path. It is [`Recent::SIZES`], or 0 while there
    /// are pages to give back.
    least_slow: u32,
    used: u32,
    peak: u32,
    ticker: Ticker,
    pub(super) recent: Recent,
    pub(super) holes: Holes,
    pub(super) extent: Extent,
}

impl RawTlsf {
    /// Touches no memory.
    ///
    /// # Safety
    ///
    /// The span stays valid, and nothing else uses it, for as long as the result is used.
    pub(crate) unsafe fn new(span: Span) -> Self {
        let skipped = span.base().addr().get().wrapping_neg() % GRANULE;
        #[allow(clippy::unnecessary_min_or_max, reason = "only 32-bit pointers have no limit")]
        let len = span.len().saturating_sub(skipped).min(MAX_BYTES);
        let span = span.part(if len == 0 { 0..0 } else { skipped..skipped + len });
        Self {
            top: FIRST,
            ready: 0,
            end: FIRST.max((len / GRANULE) as u32),
            least_tiled: u32::MAX,
            least_slow: Recent::SIZES,
            used: 0,
            peak: 0,
            ticker: Ticker::default(),
            recent: Recent::EMPTY,
            holes: Holes::new(Granules(Address(span.base())), span.page()),
            extent: Extent::for_table(span),
        }
    }

    #[inline(always)]
    pub(crate) fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        let size = u32::try_from(granules_for(layout.size())).ok()?;
        let start = if layout.align() > GRANULE || size >= Recent::SIZES {
            self.take_large_or_aligned(size, layout.align())?
        } else if let Some(start) = self.recent.take(size) {
            start
        } else {
            self.take_small(size)?
        };
        self.count(size);
        // SAFETY: the block lies below `top`, so in the span (6).
        Some(debug_checks::hand_out(unsafe { self.holes.granules.at(start) }, layout.size()))
    }

    /// # Safety
    ///
    /// `block` is a live block of this allocator, of `bytes`. It is not used again.
    #[inline(always)]
    pub(crate) unsafe fn deallocate(&mut self, block: NonNull<u8>, bytes: usize) {
        let (start, size) = (self.position(block), granules_for(bytes) as u32);
        // SAFETY: the block is now ours, and lies in the span (6).
        unsafe { debug_checks::retire(self.holes.granules.at(start), bytes) };
        self.used -= size;
        if self.used == 0 {
            return self.reset();
        }
        // SAFETY: the block is now ours, and `least_slow` is no more than the sizes that can wait.
        unsafe {
            if size >= self.least_slow {
                self.free_slowly(start, size);
            } else {
                self.free_small(start, size);
            }
        }
    }

    /// # Safety
    ///
    /// The block has just become ours.
    #[inline(never)]
    unsafe fn free_slowly(&mut self, start: u32, size: u32) {
        // SAFETY: the caller's promise.
        unsafe {
            if size >= Recent::SIZES {
                self.merge(start, size);
            } else {
                self.free_small(start, size);
            }
        }
        self.tick();
    }

    /// Has each free tick until the page layer is done with what was left to it.
    pub(super) fn tick_if(&mut self, has_left: bool) {
        self.least_slow = if has_left { 0 } else { self.least_slow };
    }

    #[inline(always)]
    pub(super) fn tick(&mut self) {
        if self.least_slow == 0 && !self.extent.tend(&self.ticker, false, || false) {
            self.least_slow = Recent::SIZES;
        }
    }

    /// # Safety
    ///
    /// The block has just become ours, and is small enough to wait.
    #[inline(always)]
    unsafe fn free_small(&mut self, start: u32, size: u32) {
        // SAFETY: the caller's promise. Saying so shortens the arithmetic.
        unsafe { core::hint::assert_unchecked(size < Recent::SIZES) };
        self.holes.granules.prefetch_tags(start, size);
        if let Some((start, size)) = self.recent.push(start, size) {
            // SAFETY: the block is ours, and has left `recent` (7).
            unsafe { self.merge_small(start, size) };
        }
    }

    /// Makes a block `new_bytes` long without moving it, if it shrinks or there is room above it.
    /// The pointer returned reaches all of it.
    ///
    /// # Safety
    ///
    /// `block` is a live block of this allocator, of `old_bytes`. On success it is one of `new_bytes`.
    #[inline]
    pub(crate) unsafe fn resize_in_place(
        &mut self,
        block: NonNull<u8>,
        old_bytes: usize,
        new_bytes: usize,
    ) -> Option<NonNull<u8>> {
        let (start, old) = (self.position(block), granules_for(old_bytes) as u32);
        let new = u32::try_from(granules_for(new_bytes)).ok()?;
        let end = start + old;
        // SAFETY: `end` is a boundary (5, 7). What is cut off is ours, and has a block below it.
        unsafe {
            // A shrink is told before a hole's record is written there, a growth once it succeeds.
            let kept = old_bytes.min(new_bytes);
            if debug_checks::ENABLED {
                debug_checks::resize(self.holes.granules.at(start), old_bytes, kept);
            }
            if new < old {
                self.used -= old - new;
                self.release(start + new, old - new, start + new);
            } else if new > old {
                self.take_above(end, new - old)?;
                self.count(new - old);
            }
            Some(debug_checks::resize(self.holes.granules.at(start), kept, new_bytes))
        }
    }

    /// Why `allocate` has just refused `layout`.
    pub(crate) fn cause_of_refusal(&self, layout: Layout) -> AllocErrorKind {
        let size = granules_for(layout.size());
        let at_top = size.saturating_add(self.padding(self.top, layout.align()));
        if at_top <= (self.end - self.top) as usize {
            AllocErrorKind::BackingRefused
        } else if size <= self.left() / GRANULE && self.used != 0 {
            AllocErrorKind::Fragmented
        } else {
            AllocErrorKind::Full
        }
    }

    /// The bytes in holes and above the top.
    pub(crate) fn left(&self) -> usize {
        bytes_in(self.end - FIRST - self.used)
    }

    pub(crate) fn stats(&self) -> Stats {
        let extent = &self.extent;
        Stats::new(bytes_in(self.used), bytes_in(self.peak), extent.held(), extent.len())
    }

    /// Only the address of a user's pointer is used: it may not reach the tags.
    #[inline(always)]
    pub(super) fn position(&self, block: NonNull<u8>) -> u32 {
        ((block.addr().get() - self.holes.granules.0.addr().get()) / GRANULE) as u32
    }

    #[inline(always)]
    fn count(&mut self, granules: u32) {
        self.used += granules;
        self.peak = self.peak.max(self.used);
    }
}
