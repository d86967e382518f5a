//! How a freed block joins the free space around it. The invariants are those of
//! [`holes`](super::holes) and [`raw`](super::raw).

use core::ops::Range;

use super::granules::{GRANULE, Tag, WIDE};
use super::holes::Hole;
use super::raw::{FIRST, RawTlsf};
use super::recent::Recent;

impl RawTlsf {
    /// Merges every block that is waiting.
    #[inline(never)]
    pub(super) fn merge_recent(&mut self) {
        while let Some((start, size)) = self.recent.take_newest() {
            // SAFETY: the block is ours, and has left `recent` (7).
            unsafe { self.merge_small(start, size) };
        }
    }

    /// Merges the waiting block that starts at `start`. False if there is none.
    #[inline(never)]
    pub(super) fn merge_waiting_at(&mut self, start: u32) -> bool {
        let Some((start, size)) = self.recent.take_at(start) else { return false };
        // SAFETY: the block is ours, and has left `recent` (7).
        unsafe { self.merge_small(start, size) };
        true
    }

    /// The start of a waiting block that splits a free stretch of at least `size`, or one that reaches the
    /// top. To merge any other would not help a request for that size, and would only make it slow.
    pub(super) fn waiting_in_the_way_of(&self, size: u32) -> Option<u32> {
        let with_holes = |(start, len): (u32, u32)| {
            // SAFETY: a block's ends are boundaries (5).
            let [below, above] =
                unsafe { [self.holes.size_below(start), self.holes.size_above(start + len)] };
            start - below.unwrap_or(0)..start + len + above.unwrap_or(0)
        };
        let mut stretch = 0..0;
        let found = self.recent.by_position().find(|&block| {
            let free = with_holes(block);
            stretch = if free.start <= stretch.end { stretch.start..free.end } else { free };
            stretch.end - stretch.start >= size || stretch.end == self.top
        });
        found.map(|(start, _)| start)
    }

    /// Starts afresh once the last block is freed, so that blocks go where they would in a new
    /// allocator. Only waiting blocks keep holes apart now, so few bins are occupied.
    #[inline(never)]
    pub(super) fn reset(&mut self) {
        self.recent = Recent::EMPTY;
        self.holes.clear();
        self.top = FIRST;
        // SAFETY: a block existed, so granule 0 is usable (1). Nothing above it is live, and `ready`
        // follows what stays committed (6).
        unsafe {
            self.holes.granules.tag(FIRST).write(Tag::NO_HOLE);
            if self.least_tiled != u32::MAX {
                let has_shed = self.extent.shed();
                self.ready = self.ready.min((self.extent.committed() / GRANULE) as u32);
                self.tick_if(has_shed);
                self.leave_top(self.ready);
                self.tick();
            }
        }
    }

    /// As [`merge`](Self::merge), but quicker if the result is a narrow hole.
    ///
    /// # Safety
    ///
    /// The block is ours, and has just left `recent`.
    #[inline(always)]
    pub(super) unsafe fn merge_small(&mut self, start: u32, size: u32) {
        let (granules, end) = (self.holes.granules, start + size);
        // SAFETY: a block's ends are boundaries (5) with true tags (3). Both holes are narrow if
        // the sum is, so their tags hold their sizes.
        unsafe {
            let (below, above) =
                (granules.tag(start).read().below(), granules.tag(end).read().above());
            if below | above == 0 && size < WIDE && end != self.top {
                // Here no address depends on a tag, so the processor need not wait for one that is late.
                self.holes.merge_narrow(start, size, 0, 0);
            } else if below + size + above < WIDE && end != self.top {
                self.holes.merge_narrow(start, size, below, above);
            } else {
                self.merge(start, size);
            }
        }
    }

    /// Frees a block, and merges it with the free space on both sides.
    ///
    /// # Safety
    ///
    /// The block is ours, and is not in `recent`.
    #[inline(never)]
    pub(super) unsafe fn merge(&mut self, mut start: u32, mut size: u32) {
        let freed = start;
        // SAFETY: a block's ends are boundaries (5), and a tag gives a recorded hole (3).
        unsafe {
            if let Some(below) = self.holes.size_below(start) {
                start -= below;
                size += below;
                self.holes.remove(start, below);
            }
            self.release(start, size, freed);
        }
    }

    /// Frees a range, and merges it with the free space above it. It was a hole already up to `freed`.
    ///
    /// # Safety
    ///
    /// The range is ours, is not empty, ends at a boundary, and has no hole in or just below it.
    #[inline(always)]
    pub(super) unsafe fn release(&mut self, start: u32, size: u32, freed: u32) {
        let end = start + size;
        // SAFETY: the caller's promise. After the merge no hole touches the range (3).
        unsafe {
            if let Some(above) = self.holes.size_above(end) {
                let hole = self.holes.remove(end, above);
                let resident_end = hole.resident_end.max(end);
                self.add_hole(Hole { start, size: size + above, resident_end }, freed..end);
            } else if end == self.top {
                self.top = start;
                self.holes.granules.tag(start).write(Tag::NO_HOLE);
                // Only then can the top have passed the start of a tile.
                if start ^ end >= self.least_tiled {
                    self.leave_top(freed);
                }
            } else {
                self.add_hole(Hole::resident(start, size), freed..end);
            }
        }
    }

    /// Records a hole, of which the part `freed` is new.
    ///
    /// # Safety
    ///
    /// As for [`Holes::insert`](super::holes::Holes::insert).
    #[inline(always)]
    pub(super) unsafe fn add_hole(&mut self, hole: Hole, freed: Range<u32>) {
        // SAFETY: the caller's promise.
        unsafe {
            self.holes.insert(hole);
            if self.is_tiled(hole.size) {
                self.leave_in(hole.start..hole.end(), freed);
            }
        }
    }
}
