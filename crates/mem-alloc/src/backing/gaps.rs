//! Giving back the free pages between an allocator's live blocks.
//!
//! The allocator *leaves* a free range to the page layer, which discards its whole [tiles](TILE) if
//! they stay free for a few seconds. It *retakes* any bytes that it is about to write or hand out.
//! Neither makes a system call or can be refused, and the bytes are usable all the while.
//!
//! Invariant:
//! 1. A tile that is left lies between [`kept`](Extent::kept) and the end of what is committed, and
//!    holds nothing. Whatever retires or decommits a part of the span retakes it first.

use core::ops::Range;

use super::extent::Extent;
use crate::pages::{TILE, Ticker};

/// A shorter hole keeps its pages. Blocks that come and go in such holes never meet the page layer.
const LEAST_HOLE: usize = 4 * TILE;
/// However few blocks of a pool are live, this many may be free without being a surplus.
const FEW_BLOCKS: usize = 32;

impl Extent {
    /// Whether enough is committed for any tile to be left.
    #[inline]
    pub(crate) fn has_tiles(&self) -> bool {
        self.committed() > self.kept()
    }

    /// How many free blocks a pool may have before it searches for their pages, when `live` are in use
    /// and it has `reached` so many bytes. Each may keep a tile or its own bytes, as a live one does.
    #[inline]
    pub(crate) fn allowance(&self, reached: usize, stride: usize, live: usize) -> usize {
        if !cfg!(page_layer) || reached.saturating_sub(self.kept()) <= Self::LARGEST_STEP {
            return usize::MAX;
        }
        live / 8 + (Self::LARGEST_STEP / stride).clamp(1, FEW_BLOCKS)
    }

    /// `range` widened to whole tiles, as far as the extent goes at its start.
    pub(crate) fn tiles_around(&self, range: Range<usize>) -> Range<usize> {
        let base = self.base().addr().get() % TILE;
        let start = range.start.saturating_sub((base + range.start) % TILE);
        start..(base + range.end).next_multiple_of(TILE) - base
    }

    /// Leaves the whole tiles in `range`, but for those that are kept or not committed. Says whether
    /// any is new, and so needs ticks.
    ///
    /// # Safety
    ///
    /// Nothing in `range` is live, and none of it is used again before it is [retaken](Self::retake).
    pub(crate) unsafe fn leave(&self, range: Range<usize>) -> bool {
        let range = range.start.max(self.kept())..range.end.min(self.committed());
        // SAFETY: the caller's promise, and the range is committed (1).
        range.len() >= TILE && unsafe { self.span().leave(range) }
    }

    /// [Leaves](Self::leave) what a hole has gained by joining with `freed`, in time that grows only
    /// with that. The hole's first tile stays, since it holds the record and serves the next block.
    ///
    /// # Safety
    ///
    /// As for `leave`, for all of `hole` but its first [`TILE`] bytes.
    #[inline]
    pub(crate) unsafe fn leave_in_hole(&self, hole: Range<usize>, freed: Range<usize>) -> bool {
        // Further off, the hole was long enough before, and has left its tiles already.
        const REACH: usize = LEAST_HOLE + TILE;
        let start = hole.start.saturating_add(TILE).max(freed.start.saturating_sub(REACH));
        let end = hole.end.min(freed.end.saturating_add(REACH));
        // SAFETY: the caller's promise.
        hole.len() >= LEAST_HOLE && unsafe { self.leave(start..end) }
    }

    /// Makes `range` safe to use again.
    #[inline]
    pub(crate) fn retake(&self, range: Range<usize>) {
        let range = range.start.max(self.kept())..range.end.min(self.len());
        if !range.is_empty() {
            self.span().retake(range);
        }
    }

    /// Brings in the pages below `end` that no earlier prefault has, though some of their blocks are live. A
    /// block that was freed need never have been written. Only Linux can do this without writing to them.
    pub(crate) fn populate_gaps(&self, end: usize) {
        let end = end.min(self.committed());
        self.span().populate(self.prefaulted().min(end)..end);
    }

    /// As [`trim`](Self::trim), and then discards the tiles that were left.
    ///
    /// # Safety
    ///
    /// As for `trim`.
    pub(crate) unsafe fn trim_with_tiles(&self, live: usize, max_bytes: usize) -> usize {
        // SAFETY: the caller's promise.
        let above = unsafe { self.trim(live, max_bytes) };
        above + self.span().flush_tiles(max_bytes - above)
    }

    /// Counts a tick of a call. If that [is due](Ticker::is_due), this does its [work](Ticker::work).
    /// It says whether ticks are still needed.
    #[inline]
    pub(crate) fn tend(
        &self,
        ticker: &Ticker,
        has_surplus: bool,
        mut search: impl FnMut() -> bool,
    ) -> bool {
        !ticker.is_due() || self.span().work(ticker, has_surplus, &mut search)
    }
}
