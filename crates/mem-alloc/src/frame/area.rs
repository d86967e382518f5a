//! The memory of one frame. Cursors claim it in chunks, so that several can share it.
//!
//! ```text
//! 0                       claimed                 len
//! | chunk | chunk | chunk | unclaimed             |
//! ```
//!
//! Invariants:
//! 1. Each byte below `claimed` is committed and belongs to exactly one cursor.
//! 2. `claimed` is a multiple of a grain, or is `len`.
//! 3. `claimed` falls only when the owner of the highest chunk gives back its unused end, or
//!    through `&mut self`.

use core::alloc::Layout;

use crate::backing::{Extent, Span};
use crate::bump::Cursor;
use crate::sync::{AtomicUsize, Ordering};
use crate::{AllocError, Cause, Stats, debug_checks};

/// A chunk takes no more than this share of what is left, so no cursor starves the others.
const CHUNK_SHARE: usize = 16;

#[derive(Debug)]
pub(super) struct Area {
    extent: Extent,
    claimed: AtomicUsize,
    /// The most that was seen in use. It orders nothing, so loom need not check it.
    peak: core::sync::atomic::AtomicUsize,
}

impl Area {
    /// Large enough that claiming is rare, small enough that little is stranded in a cursor.
    pub(super) const LARGEST_CHUNK: usize = 64 << 10;

    /// # Safety
    ///
    /// `span` is this area's alone for as long as the area is used.
    pub(super) unsafe fn new(span: Span) -> Self {
        Self { extent: Extent::new(span), claimed: AtomicUsize::new(0), peak: 0.into() }
    }

    #[inline]
    pub(super) fn extent(&self) -> &Extent {
        &self.extent
    }

    /// A cursor with no room yet. It must not be used after the next [`clear`](Self::clear).
    #[inline]
    pub(super) fn cursor(&self) -> Cursor {
        Cursor::new(self.extent.span())
    }

    #[inline]
    pub(super) fn base(&self) -> usize {
        self.extent.base().addr().get()
    }

    #[inline]
    pub(super) fn claimed(&self) -> usize {
        self.claimed.load(Ordering::Relaxed)
    }

    /// Claims room for `layout`, or `chunk` bytes if that is more. If nothing was claimed since
    /// the cursor's last chunk, that one is extended, so a lone cursor wastes nothing.
    ///
    /// # Safety
    ///
    /// `cursor` is from [`cursor`](Self::cursor), since the last `clear`.
    pub(super) unsafe fn make_room(
        &self,
        cursor: &Cursor,
        layout: Layout,
        chunk: usize,
    ) -> Result<(), Cause> {
        let (base, len) = (self.base(), self.extent.len());
        let mut claimed = self.claimed();
        loop {
            let top = if base + claimed == cursor.limit() { cursor.top() } else { base + claimed };
            let needed = Cursor::end_of(top, layout).ok_or(Cause::Full)? - base;
            if needed > len {
                return Err(Cause::Full);
            }
            let chunk = ((len - claimed) / CHUNK_SHARE).min(chunk);
            let end = needed.max(claimed + chunk).next_multiple_of(Span::ALIGN).min(len);
            if !self.extent.commit(end) {
                return Err(Cause::BackingRefused);
            }
            // Acquire: another cursor may have written these bytes and given them back.
            match self.claimed.compare_exchange(claimed, end, Ordering::Acquire, Ordering::Relaxed)
            {
                Ok(_) => {
                    // SAFETY: the exchange made `claimed..end` ours (1), and it follows the
                    // cursor's own room or starts at a grain (2), or is empty.
                    unsafe { cursor.move_to(top.next_multiple_of(Span::ALIGN), base + end) };
                    debug_checks::hide_in(self.extent.span(), claimed..end);
                    return Ok(());
                }
                Err(now) => claimed = now,
            }
        }
    }

    /// Takes back the cursor's room, if nothing was claimed after it.
    ///
    /// # Safety
    ///
    /// As for [`make_room`](Self::make_room).
    #[inline]
    pub(super) unsafe fn take_back(&self, cursor: &Cursor) {
        let (top, limit) = (cursor.top() - self.base(), cursor.limit() - self.base());
        // Release: blocks in the room may have been written and freed, and the next owner's
        // writes must come after those.
        if top < limit
            && self
                .claimed
                .compare_exchange(limit, top, Ordering::Release, Ordering::Relaxed)
                .is_ok()
        {
            // SAFETY: an empty room holds no byte.
            unsafe { cursor.set_limit(cursor.top()) };
        }
    }

    /// What is left is what `cursor` could still have: its own room and all that is unclaimed.
    pub(super) fn error(
        &self,
        cursor: &Cursor,
        name: &'static str,
        cause: Cause,
        size: usize,
        align: usize,
    ) -> AllocError {
        let capacity = self.extent.len();
        let left = capacity - self.used(cursor);
        AllocError::new("frame allocator", cause, size, align).in_allocator(name, left, capacity)
    }

    /// What is claimed, less `cursor`'s room.
    fn used(&self, cursor: &Cursor) -> usize {
        self.claimed() - cursor.limit().saturating_sub(cursor.top())
    }

    /// The area's use as `cursor` sees it. The peak is remembered, so it never falls.
    pub(super) fn stats(&self, cursor: &Cursor) -> Stats {
        let used = self.used(cursor);
        let peak = self.note_peak(used.max(cursor.high() - self.base()));
        Stats::new(used, peak, self.extent.committed().max(used), self.extent.len())
    }

    /// Counts `bytes` toward the peak, and gives the peak.
    pub(super) fn note_peak(&self, bytes: usize) -> usize {
        let bytes = bytes.min(self.extent.len());
        self.peak.fetch_max(bytes, Ordering::Relaxed).max(bytes)
    }

    /// Frees every chunk.
    #[inline]
    pub(super) fn clear(&mut self) {
        if debug_checks::ENABLED {
            // SAFETY: the chunks are committed (1), and `&mut self` ends every use of them.
            unsafe { debug_checks::retire_in(self.extent.span(), 0..self.claimed()) };
        }
        self.claimed.store(0, Ordering::Relaxed);
        *self.peak.get_mut() = 0;
    }
}
