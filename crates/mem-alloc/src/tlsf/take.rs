//! Where a block goes: into the tightest hole, or else onto the top. The invariants are those of
//! [`holes`](super::holes) and [`raw`](super::raw).

use super::granules::{GRANULE, Tag};
use super::holes::Hole;
use super::raw::{RawTlsf, bytes_in};
use super::recent::Recent;
use crate::debug_checks;

impl RawTlsf {
    #[inline(always)]
    pub(super) fn take_small(&mut self, size: u32) -> Option<u32> {
        // The caller has checked this. Saying so removes the arithmetic for wide bins.
        let size = size % Recent::SIZES;
        // SAFETY: a block has at least one granule (7), and the size was just bounded.
        unsafe { self.holes.take_exact(size) }.or_else(|| self.take_small_elsewhere(size))
    }

    /// For a request that no hole in an exact bin holds.
    #[inline(never)]
    fn take_small_elsewhere(&mut self, size: u32) -> Option<u32> {
        let Some((start, hole_size)) = self.holes.find_inexact() else {
            let start = self.take_from_top(size);
            let may_merge = start.is_none() && !self.recent.is_empty();
            return if may_merge { self.take_large_or_aligned(size, GRANULE) } else { start };
        };
        // SAFETY: the hole is recorded, and is larger than any size with an exact bin.
        unsafe { self.take_front(start, hole_size, size) };
        Some(start)
    }

    /// Waiting blocks may be all that splits a hole, so these requests merge before they grow.
    #[inline(never)]
    pub(super) fn take_large_or_aligned(&mut self, size: u32, align: usize) -> Option<u32> {
        loop {
            let start = match align {
                ..=GRANULE => self.take_from_hole(size),
                _ => self.take_aligned_from_hole(size, align),
            };
            if start.is_some() {
                return start;
            }
            match self.waiting_in_the_way_of(size) {
                Some(waiting) => self.merge_waiting_at(waiting),
                None => return self.take_aligned_from_top(size, align),
            };
        }
    }

    #[inline]
    fn take_aligned_from_top(&mut self, size: u32, align: usize) -> Option<u32> {
        let padding = u32::try_from(self.padding(self.top, align)).ok()?;
        let start = self.take_from_top(size.checked_add(padding)?)?;
        // SAFETY: the padding was just taken, and no hole lay below the top (5).
        Some(unsafe { self.skip(start, padding) })
    }

    #[inline(always)]
    fn take_from_hole(&mut self, size: u32) -> Option<u32> {
        let (start, hole_size) = self.holes.find(size)?;
        // SAFETY: `find` gave a recorded hole of at least `size`.
        unsafe { self.take_front(start, hole_size, size) };
        Some(start)
    }

    /// Takes the `size` granules that follow a block, if they are free.
    ///
    /// # Safety
    ///
    /// `end` is the end of a live block, and `size` is not 0.
    #[inline]
    pub(super) unsafe fn take_above(&mut self, end: u32, size: u32) -> Option<()> {
        // SAFETY: `end` is a boundary throughout, and its tag gives a recorded hole (3).
        unsafe {
            let mut above = self.holes.size_above(end).unwrap_or(0);
            while above < size && self.merge_waiting_at(end + above) {
                above = self.holes.size_above(end).unwrap_or(0);
            }
            if end == self.top {
                return self.take_from_top(size).map(drop);
            }
            (above >= size).then(|| self.take_front(end, above, size))
        }
    }

    /// Takes the first `size` granules of a hole.
    ///
    /// # Safety
    ///
    /// A recorded hole has this start and `hole_size`, and `0 < size <= hole_size`.
    #[inline(always)]
    unsafe fn take_front(&mut self, start: u32, hole_size: u32, size: u32) {
        // SAFETY: the caller's promise. The rest has blocks on both sides, as the hole had (3).
        unsafe {
            let hole = self.holes.remove(start, hole_size);
            if self.is_tiled(hole_size) {
                self.retake_front(start, size);
            }
            self.holes.granules.tag(start).write(Tag::NO_HOLE);
            if size == hole_size {
                self.holes.granules.tag(start + size).write(Tag::NO_HOLE);
            } else {
                self.holes.insert(Hole { start: start + size, size: hole_size - size, ..hole });
            }
        }
    }

    #[inline(never)]
    fn take_aligned_from_hole(&mut self, size: u32, align: usize) -> Option<u32> {
        let most_padding = u32::try_from((align - 1) / GRANULE).ok();
        // The tightest hole is often aligned already, having held such a block before.
        let (start, hole_size) = (self.holes.find(size))
            .filter(|&(start, found)| self.padding(start, align) <= (found - size) as usize)
            .or_else(|| self.holes.find(size.checked_add(most_padding?)?))?;
        let padding = self.padding(start, align) as u32;
        // SAFETY: either search gave a recorded hole with room for the padding, and no hole lay
        // below that one (3).
        unsafe {
            self.take_front(start, hole_size, padding + size);
            Some(self.skip(start, padding))
        }
    }

    /// Makes a hole of the first `padding` granules of a block, and gives the block's new start.
    ///
    /// # Safety
    ///
    /// The block is ours, is longer than that, and has no hole below it.
    unsafe fn skip(&mut self, start: u32, padding: u32) -> u32 {
        if padding != 0 {
            // SAFETY: the caller's promise.
            unsafe { self.add_hole(Hole::resident(start, padding), start..start + padding) };
        }
        start + padding
    }

    #[inline(always)]
    fn take_from_top(&mut self, size: u32) -> Option<u32> {
        let top = self.top.checked_add(size).filter(|&top| top <= self.end)?;
        if top > self.ready {
            self.make_ready(top)?;
        }
        // SAFETY: the byte is committed (6), and was above the top.
        unsafe { self.holes.granules.tag(top).write(Tag::NO_HOLE) };
        Some(core::mem::replace(&mut self.top, top))
    }

    /// `top` is at most `end`.
    #[cold]
    #[inline(never)]
    fn make_ready(&mut self, top: u32) -> Option<()> {
        if !self.extent.commit(bytes_in(top)) {
            return None;
        }
        self.raise_ready(top);
        debug_checks::hide_in(self.extent.span(), bytes_in(self.top)..bytes_in(self.ready));
        // SAFETY: the old top is below the new, so committed, and no hole touches it (5).
        unsafe { self.holes.granules.tag(self.top).write(Tag::NO_HOLE) };
        Some(())
    }

    /// The granules from `start` to the next address that is a multiple of `align`.
    pub(super) fn padding(&self, start: u32, align: usize) -> usize {
        let address = self.holes.granules.0.addr().get() + bytes_in(start);
        (address.wrapping_neg() & (align - 1)) / GRANULE
    }
}
