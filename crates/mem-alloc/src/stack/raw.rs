//! A stack without its backing's type.
//!
//! ```text
//! base       top         limit = committed        capacity
//! | blocks   | room      | only reserved          |
//! ```
//!
//! Invariants:
//! 1. The whole extent is the cursor's, and its limit is never above what is committed.
//! 2. The top falls only when the last block is freed, or in `rewind`.

use core::alloc::Layout;

use crate::backing::{Extent, Span};
use crate::bump::{Arena, Cursor};
use crate::{AllocError, Cause, Stats};

#[derive(Debug)]
pub(super) struct RawStack {
    cursor: Cursor,
    extent: Extent,
    pub(super) name: &'static str,
}

impl RawStack {
    /// # Safety
    ///
    /// `span` is this stack's alone for as long as the stack is used.
    pub(super) unsafe fn new(span: Span) -> Self {
        let stack = Self { cursor: Cursor::new(span), extent: Extent::new(span), name: "" };
        stack.follow_commit();
        stack
    }

    #[inline]
    pub(super) fn base(&self) -> usize {
        self.extent.base().addr().get()
    }

    #[inline]
    pub(super) fn top(&self) -> usize {
        self.cursor.top()
    }

    /// Frees everything from `top` on, if the top is still above it.
    ///
    /// # Safety
    ///
    /// `top` is the base or an earlier top, and no borrow reaches a block above it.
    #[inline]
    pub(super) unsafe fn rewind(&self, top: usize) {
        // SAFETY: the extent is the cursor's (1), and the rest is the caller's promise.
        unsafe { self.cursor.lower_to(top.min(self.top())) }
    }

    pub(super) fn stats(&self) -> Stats {
        let offset = |address: usize| (address - self.base()).min(self.extent.len());
        let (used, peak) = (offset(self.top()), offset(self.cursor.high()));
        Stats::new(used, peak, self.extent.committed(), self.extent.len())
    }

    pub(super) fn prefault(&mut self, bytes: usize) -> Result<(), AllocError> {
        // SAFETY: nothing is live above the top, and `&mut` keeps other threads out.
        let granted = unsafe { self.extent.prefault(self.stats().used, bytes) };
        self.follow_commit();
        if granted { Ok(()) } else { Err(self.error(Cause::BackingRefused, bytes, 1)) }
    }

    pub(super) fn trim(&mut self, max_bytes: usize) -> usize {
        // SAFETY: nothing is live above the top, and the limit follows at once.
        let given_back = unsafe { self.extent.trim(self.stats().used, max_bytes) };
        self.follow_commit();
        given_back
    }

    fn follow_commit(&self) {
        // SAFETY: all that is committed above the top is the cursor's (1).
        unsafe { self.cursor.set_limit(self.base() + self.extent.committed()) }
    }
}

// SAFETY: by invariant 2 and the contract of `rewind`.
unsafe impl Arena for RawStack {
    #[inline(always)]
    fn cursor(&self) -> &Cursor {
        &self.cursor
    }

    fn make_room(&self, layout: Layout) -> Result<(), Cause> {
        let end = Cursor::end_of(self.top(), layout).ok_or(Cause::Full)? - self.base();
        if end > self.extent.len() {
            return Err(Cause::Full);
        }
        let granted = self.extent.commit(end);
        self.follow_commit();
        if granted { Ok(()) } else { Err(Cause::BackingRefused) }
    }

    fn error(&self, cause: Cause, size: usize, align: usize) -> AllocError {
        let Stats { used, capacity, .. } = self.stats();
        AllocError::new("stack", cause, size, align).in_allocator(
            self.name,
            capacity - used,
            capacity,
        )
    }
}
