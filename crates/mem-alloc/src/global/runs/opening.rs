//! Opening chunks as runs first reach them, as small pages or as a huge one. The invariants are the
//! parent module's.

use core::ops::Range;
use core::ptr::NonNull;
use std::time::Instant;

use super::{Reserved, Runs};
use crate::os::HUGE_PAGE;
use crate::pages::chunk::{Chunk, UNIT};
use crate::pages::huge::{self, Density, Writes};
use crate::pages::step::Moment;

pub(super) fn units_of_chunks(chunks: Range<usize>) -> Range<usize> {
    chunks.start * Chunk::UNITS..chunks.end * Chunk::UNITS
}

fn chunks_under(run: &Range<usize>) -> Range<usize> {
    run.start / Chunk::UNITS..run.end.div_ceil(Chunk::UNITS)
}

impl Runs {
    /// Gives the chunks under a block one kind of page. Linux keeps each kind in a mapping of its
    /// own, and cannot move a block that lies in several.
    pub(in super::super) fn rejoin(&mut self, block: NonNull<u8>, size: usize) {
        let Some((heap, run)) = self.run_of(block, size) else { return };
        let under = chunks_under(&run);
        if heap.reservation.chunks()[under.clone()].iter().any(|chunk| chunk.is_huge) {
            heap.set_huge(under, huge::are_allowed());
        }
    }

    /// Looks at the next chunk of small pages, and gives its start if they are so full that a huge
    /// page would cost no more memory. The caller merges them.
    pub(in super::super) fn take_full_chunk(&mut self) -> Option<NonNull<u8>> {
        /// How many chunks one look may pass over.
        const STRIDE: usize = 256;
        let heap = self.reserved.as_mut()?;
        let top = heap.holes.top().div_ceil(Chunk::UNITS);
        let mut unmerged = heap.growth.unmerged(top, heap.held * UNIT);
        let (chunks, end) = (heap.reservation.chunks(), unmerged.start + STRIDE);
        let found = unmerged.find(|&at| at == end || chunks[at].is_open && !chunks[at].is_huge);
        heap.growth.note_merged_to(unmerged.start);
        let index = found.filter(|&at| !chunks[at].is_huge && huge::are_allowed())?;
        (heap.density(index)? == Density::Full).then_some(())?;
        heap.set_huge(index..index + 1, true);
        Some(heap.reservation.pages(units_of_chunks(index..index + 1)).start())
    }

    /// Takes, as a block, the next huge page that a growing heap is likely to want. The caller
    /// touches it and frees it.
    pub(in super::super) fn take_ahead(&mut self, now: Moment) -> Option<NonNull<u8>> {
        let heap = self.reserved.as_mut()?;
        let top = heap.holes.top().div_ceil(Chunk::UNITS);
        let mut ahead = top..top + heap.growth.appetite(top, heap.held / Chunk::UNITS, now);
        let chunks = heap.reservation.chunks();
        let index = ahead.find(|&index| chunks.get(index).is_none_or(|chunk| !chunk.is_open))?;
        heap.observe();
        let (place, peak) = (heap.holes.above_top(units_of_chunks(index..index + 1)), heap.peak);
        (heap.growth.has_grant() && heap.take(&place, Writes::FromStart)).then_some(())?;
        heap.peak = peak;
        Some(heap.reservation.pages(place.run).start())
    }
}

impl Reserved {
    /// Sees to it that every chunk under a free run is open. False if the OS refuses.
    #[inline]
    pub(super) fn open(&mut self, run: &Range<usize>, writes: Writes) -> bool {
        self.reservation.chunks()[chunks_under(run)].iter().all(|chunk| chunk.is_open)
            || self.open_slowly(run, writes)
    }

    #[cold]
    fn open_slowly(&mut self, run: &Range<usize>, writes: Writes) -> bool {
        let under = chunks_under(run);
        if !self.reservation.commit_chunks(units_of_chunks(under.clone())) {
            return false;
        }
        self.observe_pace(under.end - 1);
        self.observe();
        // A block that is filled from its start reaches these only once it has proved to be in use.
        let interior = run.start.div_ceil(Chunk::UNITS) + 1..under.end - 1;
        let (held, is_allowed) = ((self.held + run.len()) * UNIT, huge::are_allowed());
        // Neighbours that change in the same way share a system call.
        let mut change = (under.start..under.start, false);
        for index in under {
            let chunk = &mut self.reservation.chunks()[index];
            if core::mem::replace(&mut chunk.is_open, true) {
                continue;
            }
            let was_huge = chunk.is_huge;
            let is_interior = writes == Writes::FromStart && interior.contains(&index);
            let is_huge = is_allowed && self.growth.wants_huge(index, is_interior, held);
            if is_huge != was_huge && (change.0.end, change.1) == (index, is_huge) {
                change.0.end += 1;
            } else if is_huge != was_huge {
                let (chunks, is_huge) =
                    core::mem::replace(&mut change, (index..index + 1, is_huge));
                self.set_huge(chunks, is_huge);
            }
        }
        self.set_huge(change.0, change.1);
        true
    }

    /// Shows the policy how fast a small heap has written its newest chunk, as `next` opens.
    fn observe_pace(&mut self, next: usize) {
        let is_small = self.growth.is_small(self.held * UNIT);
        let Some(newest) = self.newest.as_mut().filter(|newest| is_small && newest.0 != next)
        else {
            return;
        };
        let (index, opened_at) = core::mem::replace(newest, (next, Instant::now()));
        let written = self.reservation.resident_bytes(units_of_chunks(index..index + 1));
        // A chunk that a large block passed over has handed out too little to tell.
        let held = (self.reservation.chunks()[index].held_units() * UNIT).max(HUGE_PAGE / 4);
        self.growth.observe_pace(written.unwrap_or(0), held, opened_at.elapsed());
    }

    /// Shows the policy how much of its last probe has been written, if it wants to know.
    fn observe(&mut self) {
        let Some(index) = self.growth.take_probe().filter(|_| huge::are_allowed()) else { return };
        let density = self.density(index);
        self.growth.observe(density);
    }

    fn density(&mut self, index: usize) -> Option<Density> {
        let held = self.reservation.chunks()[index].held_units() * UNIT;
        Density::of(self.reservation.resident_bytes(units_of_chunks(index..index + 1))?, held)
    }

    pub(super) fn set_huge(&mut self, chunks: Range<usize>, is_huge: bool) {
        if !chunks.is_empty() {
            self.reservation.allow_huge_pages(units_of_chunks(chunks.clone()), is_huge);
            self.reservation.chunks()[chunks].iter_mut().for_each(|chunk| chunk.is_huge = is_huge);
        }
    }
}
