//! Touching a TLSF's free pages, and giving them back. The invariants are those of
//! [`holes`](super::holes) and [`raw`](super::raw).

use core::ops::Range;

use super::granules::GRANULE;
use super::holes::{Hole, LARGE_RECORD};
use super::raw::{FIRST, RawTlsf, bytes_in};
use crate::align_down;
use crate::backing::Extent;
use crate::pages::TILE;

/// The most bytes that are made ready above the top. It is as far as a commit ever runs ahead, so
/// steady growth leaves no tile.
const AHEAD: usize = 2 * Extent::LARGEST_STEP;

impl RawTlsf {
    /// Whether a hole of this size may have tiles that are left (11).
    #[inline(always)]
    pub(super) fn is_tiled(&self, size: u32) -> bool {
        size >= self.least_tiled
    }

    /// Leaves the tiles that a hole has gained with the granules `freed`.
    ///
    /// # Safety
    ///
    /// The hole is recorded, and [is tiled](Self::is_tiled).
    #[cold]
    #[inline(never)]
    pub(super) unsafe fn leave_in(&mut self, hole: Range<u32>, freed: Range<u32>) {
        let [hole, freed] =
            [hole.start..hole.end - 1, freed].map(|it| bytes_in(it.start)..bytes_in(it.end));
        // SAFETY: no record lies in that part (2), and whatever takes from the hole retakes it (11).
        let has_left = unsafe { self.extent.leave_in_hole(hole, freed) };
        self.tick_if(has_left);
    }

    /// Retakes the first `size` granules of a hole, and the record of its rest.
    #[cold]
    #[inline(never)]
    pub(super) fn retake_front(&self, start: u32, size: u32) {
        self.extent.retake(bytes_in(start)..bytes_in(start + size) + bytes_in(LARGE_RECORD));
    }

    /// Restores (11) after the top has fallen over holes that ended by `holes_end`, and leaves what
    /// lies far above it.
    #[cold]
    #[inline(never)]
    pub(super) fn leave_top(&mut self, holes_end: u32) {
        let (top, ready) = (bytes_in(self.top), bytes_in(self.ready));
        let wanted = top.saturating_add(AHEAD / 2).max(self.extent.kept());
        if ready.saturating_sub(wanted) > AHEAD {
            self.ready = (wanted / GRANULE) as u32;
            // SAFETY: nothing above the top is live (5), and `raise_ready` retakes it (11).
            let has_left = unsafe { self.extent.leave(wanted..ready.saturating_add(AHEAD)) };
            self.tick_if(has_left);
        }
        self.extent.retake(top..bytes_in(holes_end.min(self.ready)));
    }

    /// Moves `ready` up to `top`, which is committed, and somewhat beyond.
    pub(super) fn raise_ready(&mut self, top: u32) {
        let wanted = bytes_in(top).saturating_add(AHEAD).max(self.extent.kept());
        let ready = (wanted.min(self.extent.committed()) / GRANULE) as u32;
        self.extent.retake(bytes_in(self.ready)..bytes_in(ready));
        self.ready = ready;
        if self.extent.has_tiles() {
            self.least_tiled = (TILE / GRANULE) as u32;
        }
    }

    /// Commits the first `bytes`, and touches those that are free. False if the OS refuses.
    #[must_use]
    pub(crate) fn prefault(&mut self, bytes: usize) -> bool {
        self.merge_recent();
        let span = self.extent.span();
        let touch = |hole: Hole| {
            let interior = hole.interior();
            let range = bytes_in(interior.start)..bytes_in(interior.end).min(bytes);
            if range.is_empty() {
                return hole.resident_end;
            }
            let touched_end = range.end.div_ceil(GRANULE) as u32 + 1;
            // SAFETY: a hole is committed, and its interior holds nothing (2).
            unsafe { span.touch(range) };
            hole.resident_end.max(touched_end)
        };
        self.holes.update_resident_ends(touch);
        // SAFETY: nothing above the top is live (5), and `&mut self` keeps other threads out.
        unsafe { self.extent.prefault(bytes_in(self.top), bytes) }
    }

    /// Gives back up to `max_bytes` of free pages, first from above the top, and says how many.
    pub(crate) fn trim(&mut self, max_bytes: usize) -> usize {
        self.merge_recent();
        let span = self.extent.span();
        let Some(page) = span.page() else { return 0 };
        // With no block even the first tag can go: `make_ready` writes it again.
        let live = if self.top == FIRST { 0 } else { bytes_in(self.top) };
        // SAFETY: nothing above the top is live (5), and the next line restores (6).
        let mut given = unsafe { self.extent.trim(live, max_bytes) };
        self.ready = self.ready.min((self.extent.committed() / GRANULE) as u32);

        // Each turn gives back a page or more (4), so the budget bounds the turns.
        while max_bytes - given >= page
            && let Some(hole) = self.holes.next_untrimmed()
        {
            let (base, interior) = (span.base().addr().get(), hole.interior());
            let end = align_down(base + bytes_in(interior.end.min(hole.resident_end)), page) - base;
            let budget = align_down(max_bytes - given, page);
            let start = end.saturating_sub(budget).max(bytes_in(interior.start));
            // SAFETY: the range is in a hole's interior (2), and the same hole is recorded again.
            unsafe {
                given += span.discard(start..end);
                self.holes.remove(hole.start, hole.size);
                self.holes.insert(Hole { resident_end: (start / GRANULE) as u32, ..hole });
            }
        }
        given
    }
}
