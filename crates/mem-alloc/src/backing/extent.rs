//! A span that is committed from its start as it is used.
//!
//! ```text
//! 0            committed            len
//! | usable     | only reserved      |
//! ```
//!
//! Invariant:
//! 1. `0..committed` is usable by any thread that has read that value of `committed`.

use core::ptr::NonNull;

use super::Span;
use crate::sync::{AtomicUsize, Ordering};

/// Commit in steps that grow with use, so that growth makes few system calls.
const LEAST_STEP: usize = 64 << 10;
const LARGEST_STEP: usize = 4 << 20;

#[derive(Debug)]
pub(crate) struct Extent {
    span: Span,
    committed: AtomicUsize,
}

impl Extent {
    pub(crate) fn new(span: Span) -> Self {
        let committed = if span.page().is_some() { 0 } else { span.len() };
        Self { span, committed: AtomicUsize::new(committed) }
    }

    #[inline]
    pub(crate) fn span(&self) -> Span {
        self.span
    }

    #[inline]
    pub(crate) fn base(&self) -> NonNull<u8> {
        self.span.base()
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.span.len()
    }

    #[inline]
    pub(crate) fn committed(&self) -> usize {
        self.committed.load(Ordering::Acquire)
    }

    /// Makes at least `0..end` usable. False if that is beyond the span or the OS refuses.
    /// Threads may race: committing a page twice is harmless.
    #[must_use]
    pub(crate) fn commit(&self, end: usize) -> bool {
        let committed = self.committed();
        if end <= committed || end > self.len() {
            return end <= committed;
        }
        let ahead = committed + Self::step(committed);
        // Near the OS's limit the step ahead may be refused where the bare need is not.
        [end.max(ahead), end].into_iter().map(|end| self.page_end(end)).any(|end| {
            let granted = self.span.commit(committed..end);
            if granted {
                self.committed.fetch_max(end, Ordering::Release);
            }
            granted
        })
    }

    /// How far to commit ahead when `committed` bytes are not enough.
    pub(crate) fn step(committed: usize) -> usize {
        (committed / 2).clamp(LEAST_STEP, LARGEST_STEP)
    }

    /// Stops counting the pages above `end` as this extent's, without giving them back.
    pub(crate) fn disown_above(&mut self, end: usize) {
        self.committed.store(self.committed().min(end), Ordering::Relaxed);
    }

    /// Commits and touches `live..end`, cut to the span. False if the OS refuses.
    ///
    /// # Safety
    ///
    /// Nothing at or above `live` is live, and no other thread uses this extent.
    #[must_use]
    pub(crate) unsafe fn prefault(&self, live: usize, end: usize) -> bool {
        let end = end.min(self.len());
        let granted = self.commit(end);
        if granted && live < end {
            // SAFETY: the range was just committed (1), and is dead by the caller's promise.
            unsafe { self.span.touch(live..end) };
        }
        granted
    }

    /// Gives back up to `max_bytes` of the pages above `live`, highest first, and says how many.
    ///
    /// # Safety
    ///
    /// Nothing at or above `live` is live, no other thread uses this extent, and the caller
    /// reads `committed` again before it hands out more.
    pub(crate) unsafe fn trim(&self, live: usize, max_bytes: usize) -> usize {
        let committed = self.committed();
        let kept = self.page_end(live.max(committed.saturating_sub(max_bytes)));
        if self.span.page().is_none() || kept >= committed {
            return 0;
        }
        // SAFETY: `kept >= live`, so the range is dead; the store below restores (1).
        unsafe { self.span.decommit(kept..committed) };
        self.committed.store(kept, Ordering::Relaxed);
        committed - kept
    }

    /// `offset` rounded up to a page boundary, cut to the span.
    fn page_end(&self, offset: usize) -> usize {
        let base = self.base().addr().get();
        let address = base + offset.min(self.len());
        (address.next_multiple_of(self.span.page().unwrap_or(1)) - base).min(self.len())
    }
}

/// An allocator declares its backing last, so this runs while the span is still its own.
#[cfg(feature = "debug-checks")]
impl Drop for Extent {
    fn drop(&mut self) {
        crate::debug_checks::reveal(self.span, 0..self.committed());
    }
}
