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

use super::forecast::Forecast;
use super::strict::Strict;
use crate::backing::{Extent, Span};
use crate::bump::Cursor;
use crate::pages::Return;
use crate::sync::{AtomicUsize, Ordering};
use crate::{AllocError, AllocErrorKind, Stats, debug_checks};

/// A chunk takes no more than this share of what is left, so no cursor starves the others.
const CHUNK_SHARE: usize = 16;
/// Large enough that claiming is rare, small enough that little is stranded in a cursor.
const LARGEST_CHUNK: usize = 64 << 10;
/// A task may want only a few bytes, so a lane starts small and doubles what it holds.
const FIRST_CHUNK: usize = 1 << 10;

#[derive(Debug)]
pub(super) struct Area {
    extent: Extent,
    claimed: AtomicUsize,
    /// The most that was seen in use. It orders nothing, so loom need not check it.
    peak: core::sync::atomic::AtomicUsize,
    forecast: Forecast,
    pub(super) strict: Strict,
}

impl Area {
    /// # Safety
    ///
    /// `span` is this area's alone for as long as the area is used.
    pub(super) unsafe fn new(span: Span) -> Self {
        Self {
            extent: Extent::new(span),
            claimed: AtomicUsize::new(0),
            peak: 0.into(),
            forecast: Forecast::new(),
            strict: Strict::default(),
        }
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

    fn largest_chunk(&self, claimed: usize) -> usize {
        ((self.extent.len() - claimed) / CHUNK_SHARE).min(LARGEST_CHUNK)
    }

    /// How much more a lane that has `used` so much is likely to use, from this request on.
    fn expected(&self, used: usize, layout: Layout) -> usize {
        let usual_chunk = self.largest_chunk(self.claimed()).min(used.max(FIRST_CHUNK));
        if layout.size().max(layout.align()) > usual_chunk {
            // If a forecast reached part of the way into so large a block, that part would be lost.
            if used > FIRST_CHUNK {
                self.forecast.stop_at(used);
            }
            return 0;
        }
        if used == 0 { 0 } else { self.forecast.bytes().saturating_sub(used) }
    }

    /// Claims room for `layout`, or a chunk if that is more. If nothing was claimed since the
    /// cursor's last chunk, that one is extended, so a lone cursor wastes nothing.
    ///
    /// A lane gives what it has `held` so far: the bytes of its blocks and its room.
    ///
    /// # Safety
    ///
    /// `cursor` is from [`cursor`](Self::cursor), since the last `clear`.
    pub(super) unsafe fn make_room(
        &self,
        cursor: &Cursor,
        layout: Layout,
        held: Option<usize>,
    ) -> Result<(), AllocErrorKind> {
        let (base, len) = (self.base(), self.extent.len());
        let mut claimed = self.claimed();
        let (most, expected) = held.map_or((LARGEST_CHUNK, 0), |held| {
            // A lane that passes the forecast is likely to end soon, so it starts small again.
            let growth = held.checked_sub(self.forecast.bytes()).unwrap_or(held);
            (growth.max(FIRST_CHUNK), self.expected(held.saturating_sub(cursor.room()), layout))
        });
        let mut has_offer = false;
        loop {
            let top = if base + claimed == cursor.limit() { cursor.top() } else { base + claimed };
            let needed = Cursor::end_of(top, layout).ok_or_else(|| self.strict.refuse(len))? - base;
            if needed > len {
                return Err(self.strict.refuse(len));
            }
            let (usual, foreseen) =
                (claimed + self.largest_chunk(claimed).min(most), top - base + expected);
            // A wrong forecast must not fill the frame, so it has only the first half to spend.
            let is_worth_it = usual < foreseen && foreseen <= len / 2;
            has_offer = is_worth_it && (has_offer || self.forecast.accept());
            let wanted = if has_offer { foreseen } else { usual };
            let end = needed.max(wanted).next_multiple_of(Span::ALIGN).min(len);
            if !self.extent.commit(end) {
                return Err(AllocErrorKind::BackingRefused);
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

    /// Ends the use of the area by a lane whose blocks and room come to `held` bytes.
    ///
    /// # Safety
    ///
    /// As for [`make_room`](Self::make_room).
    #[inline(never)]
    pub(super) unsafe fn close(&self, cursor: Cursor, held: usize) {
        let used = held.saturating_sub(cursor.room());
        if used > FIRST_CHUNK {
            self.forecast.note(used);
        }
        // Blocks that were freed would otherwise leave no trace in the frame's peak.
        if cursor.high() > cursor.top() {
            self.note_peak(cursor.high() - self.base());
        }
        // SAFETY: the caller's promise.
        unsafe { self.take_back(&cursor) }
    }

    /// What is left is what `cursor` could still have: its own room and all that is unclaimed.
    pub(super) fn error(
        &self,
        cursor: &Cursor,
        name: &'static str,
        cause: AllocErrorKind,
        size: usize,
        align: usize,
    ) -> AllocError {
        let capacity = self.extent.len();
        let left = capacity - self.used(cursor);
        let error = AllocError::new("frame allocator", cause, size, align);
        self.strict.explain(error.in_allocator(name, left, capacity))
    }

    /// What is claimed, less `cursor`'s room.
    fn used(&self, cursor: &Cursor) -> usize {
        self.claimed() - cursor.room()
    }

    /// The area's use as `cursor` sees it. The peak is remembered, so it never falls.
    pub(super) fn stats(&self, cursor: &Cursor) -> Stats {
        let used = self.used(cursor);
        Stats::new(used, self.peak(cursor), self.extent.held().max(used), self.extent.len())
    }

    pub(super) fn peak(&self, cursor: &Cursor) -> usize {
        self.note_peak(self.used(cursor).max(cursor.high() - self.base()))
    }

    /// Counts `bytes` toward the peak, and gives the peak.
    pub(super) fn note_peak(&self, bytes: usize) -> usize {
        let bytes = bytes.min(self.extent.len());
        self.peak.fetch_max(bytes, Ordering::Relaxed).max(bytes)
    }

    /// Ends the frame, whose blocks stay. What it has not used would count against a strict budget until
    /// the area's next turn, and the frames before that may need it.
    #[inline]
    pub(super) fn end(&mut self) {
        let needed = self.claimed().max(self.extent.prefaulted());
        let has_spare = self.extent.committed().saturating_sub(needed) > 2 * LARGEST_CHUNK;
        if has_spare && self.extent.span().has_strict_budget() {
            // SAFETY: nothing is live above what is claimed, `&mut self` keeps other threads out, and each
            // new claim commits first.
            unsafe { self.extent.retire(needed, Return::Certain) };
        }
    }

    /// Frees every chunk, and leaves the pages that only a spike needed.
    #[inline]
    pub(super) fn clear(&mut self) {
        if debug_checks::ENABLED {
            // SAFETY: the chunks are committed (1), and `&mut self` ends every use of them.
            unsafe { debug_checks::retire_in(self.extent.span(), 0..self.claimed()) };
        }
        let used = self.claimed().max(*self.peak.get_mut());
        if self.extent.is_unsettled(used) {
            // SAFETY: `&mut self` ends every use of the chunks, and each new claim commits first.
            unsafe { self.extent.settle(used, Return::Certain) };
        }
        self.claimed.store(0, Ordering::Relaxed);
        *self.peak.get_mut() = 0;
        self.forecast.begin_frame();
    }
}
