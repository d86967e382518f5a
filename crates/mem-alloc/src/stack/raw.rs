//! The state of a stack, without the type of its backing: two cursors that move towards each other,
//! and the pages that each has committed. A plain stack is a double one whose top is never used. A
//! cursor's *room* is what it may hand out without coming back here.
//!
//! ```text
//! base     up.top     up.limit     down.limit     down.edge     end
//! | blocks | room     | no one's   | room         | blocks      |
//! |--- extent.committed ---|    |--------- top_committed -------|
//! ```
//!
//! Invariants:
//! 1. The cursors' blocks and rooms are disjoint, and each lies in its own committed part.
//!    The committed parts may overlap, and then the whole span is committed.
//! 2. A cursor goes back only when its last block is freed, or in a rewind.

use core::alloc::Layout;
use core::cell::Cell;
use core::ops::Range;

use super::habit::Habit;
use crate::backing::{Extent, Span};
use crate::bump::{Cursor, DownCursor};
use crate::pages::Return;
use crate::{AllocError, AllocErrorKind, Stats, align_down, debug_checks};

/// Each end of a double stack keeps this much of the gap committed. It is twice the most that a
/// commit runs ahead of the blocks, so an end that only grows never loses pages to the other's reset.
const END_KEEPS: usize = 2 * Extent::LARGEST_STEP;

/// So many bytes are worth leaving however many more lie below them.
const LARGE_SPIKE: usize = 16 << 20;

#[derive(Debug)]
pub(super) struct RawStack {
    pub(super) up: Cursor,
    pub(super) down: DownCursor,
    /// The greatest `up.top - down.edge` before the present one.
    closest: Cell<isize>,
    extent: Extent,
    /// The offset from which the span is committed to its end.
    top_committed: Cell<usize>,
    /// How many bytes at the top were prefaulted, and must stay in memory.
    top_prefaulted: usize,
    habit: Habit,
    two_ended: bool,
    pub(super) name: &'static str,
}

impl RawStack {
    /// # Safety
    ///
    /// `span` is this stack's alone for as long as the stack is used.
    pub(super) unsafe fn new(span: Span, two_ended: bool) -> Self {
        Self {
            up: Cursor::new(span),
            down: DownCursor::new(span),
            closest: Cell::new(isize::MIN),
            extent: if two_ended { Extent::in_shared(span) } else { Extent::new(span) },
            top_committed: Cell::new(if span.page().is_some() { span.len() } else { 0 }),
            top_prefaulted: 0,
            habit: Habit::NEW,
            two_ended,
            name: "",
        }
    }

    #[inline]
    pub(super) fn extent(&self) -> &Extent {
        &self.extent
    }

    /// Where the bottom's first block goes.
    #[inline]
    pub(super) fn base(&self) -> usize {
        self.extent.base().addr().get()
    }

    /// Where the top's first block ends.
    #[inline]
    pub(super) fn roof(&self) -> usize {
        self.base() + align_down(self.capacity(), Span::ALIGN)
    }

    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.extent.len()
    }

    /// The offset at which the bottom's blocks end.
    fn gap_start(&self) -> usize {
        (self.up.top() - self.base()).min(self.capacity())
    }

    /// The offset at which the top's blocks start. With none, the bottom may use a last short grain.
    fn gap_end(&self) -> usize {
        let edge = self.down.edge();
        if edge == self.roof() { self.capacity() } else { edge - self.base() }
    }

    /// Call before a cursor goes back.
    #[inline(always)]
    pub(super) fn note_peak(&self) {
        let now = self.up.top().wrapping_sub(self.down.edge()).cast_signed();
        self.closest.set(self.closest.get().max(now));
    }

    /// Tells the debug checks that a rewind frees these addresses.
    ///
    /// # Safety
    ///
    /// They are among one cursor's blocks, and are dead.
    #[inline(always)]
    pub(super) unsafe fn retire(&self, addresses: Range<usize>) {
        let offsets = addresses.start - self.base()..addresses.end - self.base();
        // SAFETY: the caller's promise, and blocks are committed (1).
        unsafe { debug_checks::retire_in(self.extent.span(), offsets) }
    }

    pub(super) fn make_room_below(&self, layout: Layout) -> Result<(), AllocErrorKind> {
        let end = Cursor::end_of(self.up.top(), layout).ok_or(AllocErrorKind::Full)? - self.base();
        if end > self.gap_end() {
            return Err(AllocErrorKind::Full);
        }
        if !self.insist(|| self.extent.commit(end)) {
            return Err(AllocErrorKind::BackingRefused);
        }
        self.share_gap(end.next_multiple_of(Span::ALIGN).min(self.gap_end()), self.gap_end());
        Ok(())
    }

    pub(super) fn make_room_above(&self, layout: Layout) -> Result<(), AllocErrorKind> {
        let start = DownCursor::start_of(self.down.edge(), layout);
        let start = start.filter(|&start| start >= self.up.top()).ok_or(AllocErrorKind::Full)?
            - self.base();
        if !self.insist(|| self.commit_top(start)) {
            return Err(AllocErrorKind::BackingRefused);
        }
        self.share_gap(self.gap_start(), start);
        Ok(())
    }

    /// Tries `commit` once more if it is refused, since the other end's free pages may be what fills a budget.
    fn insist(&self, commit: impl Fn() -> bool) -> bool {
        let is_granted = commit();
        if is_granted || !self.two_ended {
            return is_granted;
        }
        self.leave_gap_but_for(0);
        commit()
    }

    /// Gives each end half of `start..end`, a part of the gap, and what lies on its side of that.
    /// Halving means that ends which keep pushing at each other come here only O(log n) times.
    fn share_gap(&self, start: usize, end: usize) {
        let half = align_down((end - start) / 2, Span::ALIGN);
        let border = if self.two_ended { start + half } else { end };
        // SAFETY: the border lies in the gap, so the rooms are disjoint; each is committed (1).
        unsafe {
            self.up.set_limit(self.base() + border.min(self.extent.committed()));
            self.down.set_limit(self.base() + border.max(self.top_committed.get()));
        }
        if debug_checks::ENABLED {
            let span = self.extent.span();
            debug_checks::hide_in(span, self.gap_start()..self.up.limit() - self.base());
            debug_checks::hide_in(span, self.down.limit() - self.base()..self.gap_end());
        }
    }

    /// Commits the span from `start` to its end.
    #[must_use]
    fn commit_top(&self, start: usize) -> bool {
        let committed = self.top_committed.get();
        let requests = Extent::requests(self.capacity() - committed, self.capacity() - start);
        start >= committed
            || requests.into_iter().any(|(len, need)| {
                let start = self.page_start(self.capacity().saturating_sub(len));
                let span = self.extent.span();
                let granted = span.commit_paid(start..committed, committed - start, need);
                if granted {
                    self.set_top_committed(start);
                }
                granted
            })
    }

    fn set_top_committed(&self, start: usize) {
        let old = self.top_committed.replace(start);
        self.extent.span().count(self.capacity() - old, self.capacity() - start);
    }

    /// Call this when a stack with one end has gone back from a depth of `used` bytes. If far more
    /// than that is committed, an earlier spike took it, and it is left to the page layer. So are those
    /// bytes themselves, unless they are few or a [`Habit`].
    ///
    /// # Safety
    ///
    /// No block is live beyond the first `used` bytes.
    #[inline(always)]
    pub(super) unsafe fn settle(&mut self, used: usize, comes_back: Return) {
        let may_be_spike = comes_back == Return::Certain
            && !self.habit.covers(self.extent.committed())
            && self.has_much_above_top();
        if may_be_spike || self.extent.is_unsettled(used) {
            // SAFETY: the caller's promise.
            unsafe { self.settle_slowly(used, may_be_spike, comes_back) };
        }
    }

    #[inline(always)]
    fn has_much_above_top(&self) -> bool {
        let (top, extent) = (self.gap_start(), &self.extent);
        extent.is_far_beyond(top)
            || extent.committed().saturating_sub(top.max(extent.prefaulted())) > LARGE_SPIKE
    }

    /// # Safety
    ///
    /// As for [`settle`](Self::settle).
    #[cold]
    unsafe fn settle_slowly(&mut self, used: usize, may_be_spike: bool, comes_back: Return) {
        // SAFETY: the caller's promise. No block lies above the top either, and the limits follow below.
        unsafe {
            if may_be_spike && self.habit.is_spike(self.extent.committed()) {
                self.extent.retire_unneeded(self.gap_start(), comes_back);
            }
            self.extent.settle(used, comes_back);
        }
        self.habit.lower_to(self.extent.committed());
        self.share_gap(self.gap_start(), self.gap_end());
    }

    /// For a stack with one end whose top falls block by block. It leaves what lies far above that to the
    /// page layer, however much lies below.
    #[inline]
    pub(super) fn leave_top(&mut self) {
        let kept = self.gap_start().saturating_add(Extent::LARGEST_STEP).max(self.extent.kept());
        if self.extent.committed().saturating_sub(kept) > END_KEEPS {
            core::hint::cold_path();
            // SAFETY: no block lies above the top, and the limits follow on the next line.
            unsafe { self.extent.retire(kept, Return::Certain) };
            self.share_gap(self.gap_start(), self.gap_end());
        }
    }

    /// Call this when an end of a double stack has gone back. It leaves the middle of the gap to the
    /// page layer at once, since the next reset may be a whole level away. An end that grows again
    /// soon gets those pages back with no system call.
    #[inline]
    pub(super) fn leave_gap(&self) {
        self.leave_gap_but_for(END_KEEPS);
    }

    /// Each end keeps so many bytes of the gap.
    #[inline]
    fn leave_gap_but_for(&self, kept: usize) {
        let low = self.gap_start().max(self.extent.prefaulted()).saturating_add(kept);
        let high = self.gap_end().min(self.capacity() - self.top_prefaulted);
        let middle = low..self.page_start(high.saturating_sub(kept));
        if !middle.is_empty()
            && (self.extent.committed() > low || self.top_committed.get() < middle.end)
        {
            // SAFETY: the range lies in the gap. A span that is not paged counts as prefaulted
            // whole, so its range is empty.
            unsafe { self.leave(middle) };
        }
        self.extent.tick();
    }

    /// # Safety
    ///
    /// The span is paged, and `middle` is a part of the gap that is not empty and ends on a page.
    #[cold]
    unsafe fn leave(&self, middle: Range<usize>) {
        let (bottom, top) = (self.extent.committed(), self.top_committed.get());
        if bottom > top {
            // Both ends count some pages as theirs, and a page may be left only once. This border
            // gives each page one owner, and takes none that an end's blocks lie on.
            self.set_top_committed(middle.start.clamp(top, bottom));
            self.extent.disown_above(self.top_committed.get());
        }
        // SAFETY: the bottom's blocks end below `middle`, its committed part now holds none of the
        // top's, and the limits follow below.
        unsafe { self.extent.retire(middle.start, Return::Certain) };
        let top = self.top_committed.get();
        if top < middle.end {
            // SAFETY: the range is committed by the top alone (1), and lies in the gap.
            unsafe { self.extent.span().retire(top..middle.end, Return::Certain) };
            self.extent.note_idle_below(middle.end);
            self.set_top_committed(middle.end);
        }
        self.share_gap(self.gap_start(), self.gap_end());
    }

    /// A paged span starts on a page.
    fn page_start(&self, offset: usize) -> usize {
        align_down(offset, self.extent.span().page().unwrap_or(1))
    }

    pub(super) fn stats(&self) -> Stats {
        self.note_peak();
        let used = self.gap_start() + (self.roof() - self.down.edge());
        let peak = (self.roof() - self.base()).wrapping_add_signed(self.closest.get());
        let committed = self.extent.held() + (self.capacity() - self.top_committed.get());
        Stats::new(used, peak.min(self.capacity()), committed.min(self.capacity()), self.capacity())
    }

    pub(super) fn error(
        &self,
        at_top: bool,
        cause: AllocErrorKind,
        size: usize,
        align: usize,
    ) -> AllocError {
        let kind = if self.two_ended { "double stack" } else { "stack" };
        let ends = [self.gap_start(), self.roof() - self.down.edge()];
        let end = if at_top { self.down.edge() - self.base() } else { self.gap_end() };
        AllocError::new(kind, cause, size, align)
            .in_allocator(self.name, end.saturating_sub(self.gap_start()), self.capacity())
            .with_ends(self.two_ended.then_some(ends))
    }

    /// Commits and touches the first `bottom` and the last `top` bytes.
    pub(super) fn prefault(&mut self, bottom: usize, top: usize) -> Result<(), AllocError> {
        let (start, end) = (self.gap_start(), self.gap_end());
        let (low, high) = (bottom.min(self.capacity()), self.capacity().saturating_sub(top));
        if !(self.extent.commit(low) && self.commit_top(high)) {
            return Err(self.error(
                false,
                AllocErrorKind::BackingRefused,
                bottom.saturating_add(top),
                1,
            ));
        }
        self.extent.keep(low);
        self.top_prefaulted = self.top_prefaulted.max(self.capacity() - high);
        let low = low.clamp(start, end);
        for range in [start..low, high.clamp(low, end)..end] {
            // SAFETY: the range lies in the gap, so it is dead, and it was just committed.
            unsafe { self.extent.span().touch(range) };
        }
        self.share_gap(start, end);
        Ok(())
    }

    pub(super) fn trim(&mut self, max_bytes: usize) -> usize {
        if self.extent.span().page().is_none() {
            return 0;
        }
        let (start, end) = (self.gap_start(), self.gap_end());
        if self.extent.committed() > self.top_committed.get() {
            // All is committed (1), so any border in the gap parts the two.
            self.set_top_committed(self.top_committed.get().clamp(start, end));
            self.extent.disown_above(self.top_committed.get());
        }
        // SAFETY: the extent now ends within the gap, which is dead, and the limits follow below.
        let below = unsafe { self.extent.trim(start, max_bytes) };

        let committed = self.top_committed.get();
        let wanted = committed.saturating_add(max_bytes - below).min(end);
        let kept = if wanted == self.capacity() { wanted } else { self.page_start(wanted) };
        let kept = kept.max(committed);
        // SAFETY: `committed..kept` lies in the gap and above the extent.
        unsafe { self.extent.span().decommit(committed..kept) };
        self.set_top_committed(kept);
        self.top_prefaulted = self.top_prefaulted.min(self.capacity() - kept);

        self.share_gap(start, end);
        below + (kept - committed)
    }
}

/// The extent does the same for the bottom.
impl Drop for RawStack {
    fn drop(&mut self) {
        // A page may be left only once: another thread can give it back as soon as it is idle.
        self.extent.disown_above(self.top_committed.get());
        // SAFETY: this much is committed (1), and every block is gone with the stack.
        unsafe {
            self.extent.span().retire(self.top_committed.get()..self.capacity(), Return::Never);
        }
    }
}
