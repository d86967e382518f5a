//! A TLSF over a span: where blocks go, and how holes are split and merged.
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
//! 7. A block's size is `granules_for` its layout's, and `used` is the sum of those.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::holes::{GRANULE, Granules, Hole, Holes, Tag};
use crate::backing::{Extent, Span};
use crate::{Cause, Stats};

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
    end: u32,
    used: u32,
    peak: u32,
    pub(super) holes: Holes,
    pub(super) extent: Extent,
}

// SAFETY: the pointer is the span's base, and the records behind it are ours alone (2).
unsafe impl Send for RawTlsf {}

impl RawTlsf {
    /// Touches no memory.
    ///
    /// # Safety
    ///
    /// The span stays valid, and nothing else uses it, for as long as the result is used.
    pub(crate) unsafe fn new(span: Span) -> Self {
        let skipped = span.base().addr().get().wrapping_neg() % GRANULE;
        let len = span.len().saturating_sub(skipped).min(MAX_BYTES);
        let span = span.part(if len == 0 { 0..0 } else { skipped..skipped + len });
        Self {
            top: FIRST,
            ready: 0,
            end: FIRST.max((len / GRANULE) as u32),
            used: 0,
            peak: 0,
            holes: Holes::new(Granules(span.base()), span.page()),
            extent: Extent::new(span),
        }
    }

    #[inline(always)]
    pub(crate) fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        let size = u32::try_from(granules_for(layout.size())).ok()?;
        let start = if layout.align() > GRANULE {
            self.take_aligned(size, layout.align())?
        } else if let Some((start, hole_size)) = self.holes.find(size) {
            // SAFETY: `find` gave a recorded hole of at least `size`.
            unsafe { self.take_front(start, hole_size, size) };
            start
        } else {
            let start = self.top;
            self.raise_top(size)?;
            start
        };
        self.count(size);
        // SAFETY: the block lies below `top`, so in the span (6).
        Some(unsafe { self.holes.granules.at(start) })
    }

    /// # Safety
    ///
    /// `block` is a live block of this allocator, of `bytes`. It is not used again.
    #[inline(always)]
    pub(crate) unsafe fn deallocate(&mut self, block: NonNull<u8>, bytes: usize) {
        let (mut start, mut size) = (self.position(block), granules_for(bytes) as u32);
        self.used -= size;
        // SAFETY: a block's ends are boundaries (5, 7), and its granules are now ours.
        unsafe {
            if let Some(below) = self.holes.size_below(start) {
                start -= below;
                size += below;
                self.holes.remove(start, below);
            }
            self.release(start, size);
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
            if new < old {
                self.used -= old - new;
                self.release(start + new, old - new);
            } else if new > old {
                let more = new - old;
                if end == self.top {
                    self.raise_top(more)?;
                } else {
                    let above = self.holes.size_above(end).filter(|&above| above >= more)?;
                    self.take_front(end, above, more);
                }
                self.count(more);
            }
            Some(self.holes.granules.at(start))
        }
    }

    /// Why `allocate` has just refused `layout`.
    pub(crate) fn cause_of_refusal(&self, layout: Layout) -> Cause {
        let size = granules_for(layout.size());
        let at_top = size.saturating_add(self.padding(self.top, layout.align()));
        if at_top <= (self.end - self.top) as usize {
            Cause::BackingRefused
        } else if size <= self.left() / GRANULE && self.used != 0 {
            Cause::Fragmented
        } else {
            Cause::Full
        }
    }

    /// The bytes in holes and above the top.
    pub(crate) fn left(&self) -> usize {
        bytes_in(self.end - FIRST - self.used)
    }

    pub(crate) fn stats(&self) -> Stats {
        let extent = &self.extent;
        Stats::new(bytes_in(self.used), bytes_in(self.peak), extent.committed(), extent.len())
    }

    /// Only the address of a user's pointer is used: it may not reach the tags.
    #[inline(always)]
    pub(super) fn position(&self, block: NonNull<u8>) -> u32 {
        ((block.addr().get() - self.holes.granules.0.addr().get()) / GRANULE) as u32
    }

    /// The granules from `start` to the next address that is a multiple of `align`.
    fn padding(&self, start: u32, align: usize) -> usize {
        let address = self.holes.granules.0.addr().get() + bytes_in(start);
        (address.wrapping_neg() & (align - 1)) / GRANULE
    }

    #[inline(always)]
    fn count(&mut self, granules: u32) {
        self.used += granules;
        self.peak = self.peak.max(self.used);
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
            self.holes.granules.tag(start).write(Tag::Neither);
            if size == hole_size {
                self.holes.granules.tag(start + size).write(Tag::Neither);
            } else {
                self.holes.insert(Hole { start: start + size, size: hole_size - size, ..hole });
            }
        }
    }

    #[inline(never)]
    fn take_aligned(&mut self, size: u32, align: usize) -> Option<u32> {
        let most_padding = u32::try_from(align / GRANULE - 1).ok();
        // The tightest hole is often aligned already, having held such a block before.
        let hole = (self.holes.find(size))
            .filter(|&(start, found)| self.padding(start, align) <= (found - size) as usize)
            .or_else(|| self.holes.find(size.checked_add(most_padding?)?));
        let start = hole.map_or(self.top, |(start, _)| start);
        let padding = u32::try_from(self.padding(start, align)).ok()?;
        let padded = size.checked_add(padding)?;
        match hole {
            // SAFETY: either search gave a recorded hole with room for the padding.
            Some((_, hole_size)) => unsafe { self.take_front(start, hole_size, padded) },
            None => self.raise_top(padded)?,
        }
        if padding != 0 {
            // SAFETY: the padding was just taken. No hole lay below it (3, 5), and a block is above.
            unsafe { self.holes.insert(Hole::resident(start, padding)) };
        }
        Some(start + padding)
    }

    /// Takes `size` granules from above the top.
    #[inline(always)]
    fn raise_top(&mut self, size: u32) -> Option<()> {
        let top = self.top.checked_add(size)?;
        if top > self.ready {
            self.make_ready(top)?;
        }
        self.top = top;
        // SAFETY: the byte is committed (6), and was above the top.
        unsafe { self.holes.granules.tag(top).write(Tag::Neither) };
        Some(())
    }

    #[cold]
    #[inline(never)]
    fn make_ready(&mut self, top: u32) -> Option<()> {
        if top > self.end || !self.extent.commit(bytes_in(top)) {
            return None;
        }
        self.ready = (self.extent.committed() / GRANULE) as u32;
        // SAFETY: the old top is below the new, so committed, and no hole touches it (5).
        unsafe { self.holes.granules.tag(self.top).write(Tag::Neither) };
        Some(())
    }

    /// Frees a range, and merges it with the free space above it.
    ///
    /// # Safety
    ///
    /// The range is ours, is not empty, ends at a boundary, and has no hole in or just below it.
    #[inline(always)]
    unsafe fn release(&mut self, start: u32, size: u32) {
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
