//! How a freed block joins the free space around it. The invariants are those of
//! [`holes`](super::holes) and [`raw`](super::raw).

use super::granules::Tag;
use super::holes::Hole;
use super::raw::{FIRST, RawTlsf};

impl RawTlsf {
    /// Merges every block that is waiting.
    #[inline]
    pub(super) fn merge_recent(&mut self) {
        if !self.recent.is_empty() {
            // Fetching the far ends of the holes first lets their cache misses overlap.
            for (start, size) in self.recent.blocks() {
                // SAFETY: a block's ends are boundaries (5).
                let (below, above) =
                    unsafe { (self.holes.size_below(start), self.holes.size_above(start + size)) };
                self.holes.granules.prefetch_boundary(start - below.unwrap_or(0));
                self.holes.granules.prefetch_boundary(start + size + above.unwrap_or(0));
            }
            for (start, size) in self.recent.drain() {
                // SAFETY: the block is ours, and has left `recent` (7).
                unsafe { self.merge(start, size) };
            }
        }
    }

    /// Starts afresh once the last block is freed, so that blocks go where they would in a new
    /// allocator. Only waiting blocks keep holes apart now, so few bins are occupied.
    #[inline(never)]
    pub(super) fn reset(&mut self) {
        self.recent.clear();
        self.holes.clear();
        self.top = FIRST;
        // SAFETY: a block existed, so granule 0 is usable (1).
        unsafe { self.holes.granules.tag(FIRST).write(Tag::Neither) };
    }

    /// Frees a block, and merges it with the free space on both sides.
    ///
    /// # Safety
    ///
    /// The block is ours, and is not in `recent`.
    #[inline(never)]
    pub(super) unsafe fn merge(&mut self, mut start: u32, mut size: u32) {
        // SAFETY: a block's ends are boundaries (5), and a tag gives a recorded hole (3).
        unsafe {
            if let Some(below) = self.holes.size_below(start) {
                start -= below;
                size += below;
                self.holes.remove(start, below);
            }
            self.release(start, size);
        }
    }

    /// Frees a range, and merges it with the free space above it.
    ///
    /// # Safety
    ///
    /// The range is ours, is not empty, ends at a boundary, and has no hole in or just below it.
    #[inline(always)]
    pub(super) unsafe fn release(&mut self, start: u32, size: u32) {
        let end = start + size;
        // SAFETY: the caller's promise. After the merge no hole touches the range (3).
        unsafe {
            if let Some(above) = self.holes.size_above(end) {
                let hole = self.holes.remove(end, above);
                let resident_end = hole.resident_end.max(end);
                self.holes.insert(Hole { start, size: size + above, resident_end });
            } else if end == self.top {
                self.top = start;
                self.holes.granules.tag(start).write(Tag::Neither);
            } else {
                self.holes.insert(Hole::resident(start, size));
            }
        }
    }
}
