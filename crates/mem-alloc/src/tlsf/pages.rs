//! Touching a TLSF's free pages, and giving them back. The invariants are those of
//! [`holes`](super::holes) and [`raw`](super::raw).

use super::granules::GRANULE;
use super::holes::Hole;
use super::raw::{FIRST, RawTlsf, bytes_in};
use crate::align_down;

impl RawTlsf {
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
