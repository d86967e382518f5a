//! Touching a pool's pages and giving them back. The invariants are the parent module's.
//!
//! Trimming *parks* free slots from the bottom of the free stack, where the oldest are. A page
//! that only parked slots touch is discarded. Parked slots are reused last, on the slow path, so
//! the fast path pays nothing for any of this.

use core::ops::Range;

use super::{Columns, Slots, WORD_BITS, search, set_bit};
use crate::pages::blocks_for_trim;
use crate::{AllocError, AllocErrorKind, align_down};

impl Slots {
    pub(in crate::pool) fn prefault(&mut self, bytes: usize) -> Result<(), AllocError> {
        let Columns { value, capacity, .. } = self.columns;
        let bytes = self.red_zone.include(bytes, value.size());
        let slots = bytes.div_ceil(value.size().max(1)).min(capacity);
        self.forget_discarded_after_reset();
        while self.parked != 0 {
            let pages = self.unpark();
            if pages.start < bytes {
                // SAFETY: the pages are below `fresh` (1), and only free slots touch them (5).
                unsafe { self.columns.values.span().touch(pages) };
            }
        }
        let in_use = [self.fresh, self.fresh, self.fresh, self.seen, self.free_len];
        // SAFETY: these are the bounds of invariants 2 to 5.
        let granted = unsafe { self.columns.prefault(in_use, slots) };
        self.ready = self.columns.committed();
        if granted { Ok(()) } else { Err(self.error(AllocErrorKind::BackingRefused, slots)) }
    }

    pub(in crate::pool) fn trim(&mut self, max_bytes: usize) -> usize {
        // A reset changes which keys come next, so it must not depend on what pages there are.
        if self.len() == 0 {
            self.reset();
        }
        let size = self.columns.value.size();
        if size == 0 || self.columns.values.span().page().is_none() {
            return 0;
        }
        // SAFETY: no slot from `fresh` on is live, and the next line restores invariant 1.
        let above = unsafe { self.columns.values.trim(self.fresh * size, max_bytes) };
        self.ready = self.columns.committed();
        // Pages that were discarded before a reset are among those above, and count only once.
        let counted_before = if self.fresh == 0 { above.min(self.discarded) } else { 0 };
        self.discarded -= counted_before;
        let trimmed = above - counted_before + self.park(max_bytes - above);
        let kept = self.columns.values.held() - self.discarded;
        self.red_zone.exclude_trimmed(trimmed, kept, size)
    }

    /// As [`reset`](Self::reset), and a large pool leaves its values' pages to the page layer.
    pub(in crate::pool) fn clear(&mut self) {
        self.reset();
        // SAFETY: no slot is live, and the next line restores invariant 1.
        if unsafe { self.columns.values.shed() } {
            (self.ready, self.discarded) = (self.columns.committed(), 0);
            (self.has_searched, self.searched, self.plain_bits) = (false, 0, search::TICKING);
        }
    }

    /// The pages are about to be used from the start, and any of them may be one that was discarded.
    pub(super) fn forget_discarded_after_reset(&mut self) {
        if self.fresh == 0 {
            self.discarded = 0;
        }
    }

    /// Parks about `max_bytes` of slots, discards no more than that, and says how much.
    fn park(&mut self, max_bytes: usize) -> usize {
        self.push_spare();
        let span = self.columns.values.span();
        let Some(page) = span.page() else { return 0 };
        let slots = blocks_for_trim(max_bytes, self.columns.value.size());
        let most_parked = self.free_len.min(self.parked + slots);
        let mut given_back = 0;
        // Pages that follow each other share a system call.
        let mut run = 0..0;
        let discard = |pages: Range<usize>| {
            // They count as `discarded` from now on, so they must not also count as gone.
            span.retake(pages.clone());
            // SAFETY: the pages are below `fresh` (1), and only parked slots touch them (5, 6).
            unsafe { span.discard(pages) }
        };
        while max_bytes - given_back >= page {
            if self.owed.is_empty() {
                if self.parked == most_parked {
                    break;
                }
                // SAFETY: the entry is in the stack, so its slot is below `fresh` (4).
                unsafe {
                    let index = self.free_stack().add(self.parked).read() as usize;
                    set_bit(self.parked_bits(), index, true);
                    self.owed = self.pages_idle_with(index);
                }
                self.parked += 1;
            }
            let len = align_down(self.owed.len().min(max_bytes - given_back), page);
            let pages = self.owed.start..self.owed.start + len;
            self.owed.start = pages.end;
            given_back += pages.len();
            if pages.start == run.end {
                run.end = pages.end;
            } else if pages.end == run.start {
                run.start = pages.start;
            } else if !pages.is_empty() {
                discard(core::mem::replace(&mut run, pages));
            }
        }
        discard(run);
        self.checked = self.checked.max(self.parked);
        self.discarded += given_back;
        given_back
    }

    /// Unparks the slot that was parked last, and gives the pages that stop being idle.
    #[inline(never)]
    pub(super) fn unpark(&mut self) -> Range<usize> {
        self.parked = self.parked.checked_sub(1).expect("a slot is parked");
        // SAFETY: the entry is in the stack (5), so its slot is below `fresh` (4).
        let pages = unsafe {
            let index = self.free_stack().add(self.parked).read() as usize;
            set_bit(self.parked_bits(), index, false);
            self.pages_idle_with(index)
        };
        self.discarded -= pages.len() - core::mem::take(&mut self.owed).len();
        pages
    }

    /// The whole pages that slot `index` touches and that no other touches unless it is parked,
    /// as offsets in the values. It is `0..0` if there are none.
    fn pages_idle_with(&self, index: usize) -> Range<usize> {
        let (values, size) = (self.columns.values.span(), self.columns.value.size());
        let Some(page) = values.page() else { return 0..0 };
        let base = values.base().addr().get();
        let (start, end) = (base + index * size, base + (index + 1) * size);
        let (mut first, mut last) = (align_down(start, page), end.next_multiple_of(page));
        let only_parked = |page_start: usize| {
            let Some(offset) = page_start.checked_sub(base) else { return false };
            let slots = offset / size..(offset + page).div_ceil(size);
            self.are_parked(slots.start..index) && self.are_parked(index + 1..slots.end)
        };
        if !only_parked(first) {
            first += page;
        }
        if first < last && !only_parked(last - page) {
            last -= page;
        }
        if first < last { first - base..last - base } else { 0..0 }
    }

    fn are_parked(&self, mut slots: Range<usize>) -> bool {
        while !slots.is_empty() && slots.end <= self.fresh {
            // SAFETY: the slot is below `fresh`, so its word is initialised (5).
            let word = unsafe { self.parked_bits().add(slots.start / WORD_BITS).read() };
            match (word >> (slots.start % WORD_BITS)).trailing_ones() {
                0 => break,
                run => slots.start += run as usize,
            }
        }
        slots.is_empty()
    }
}
