//! A backing as raw bytes. The invariants are the parent module's.

use core::fmt;
use core::ops::Range;
use core::ptr::NonNull;

use super::Backing;
use super::extent::Extent;
use super::virtual_memory::Virtual;
use crate::pages::{Driver, Payer, Return};

/// A backing's raw bytes and pages, for the other crates' heaps and containers.
///
/// The bytes below [`committed`](Self::committed) may be used through [`as_ptr`](Self::as_ptr).
/// They start uninitialised, and never move.
pub struct Region<B: Backing = Virtual> {
    extent: Extent,
    _backing: B,
}

impl<B: Backing> Region<B> {
    /// Takes over `backing`.
    #[must_use]
    pub fn new(backing: B) -> Self {
        Self { extent: Extent::new(backing.span()), _backing: backing }
    }

    /// As [`new`](Self::new), for bytes that are read at random. They get huge pages while they
    /// grow fast and are written throughout.
    #[must_use]
    pub fn for_table(backing: B) -> Self {
        Self { extent: Extent::for_table(backing.span()), _backing: backing }
    }

    /// Whether a [table](Self::for_table) has been given a huge page since the last call. Its unused
    /// part is in memory until it is [retired](Self::retire).
    #[inline]
    pub fn take_surplus(&mut self) -> bool {
        self.extent.take_surplus()
    }

    /// The first byte, aligned to at least 8. It has the provenance of all of them.
    #[inline]
    #[must_use]
    pub fn as_ptr(&self) -> NonNull<u8> {
        self.extent.base()
    }

    /// Has nobody pay for these pages any more, since the blocks in them are counted one by one.
    /// Says who paid until now.
    pub fn stop_charging(&mut self) -> Payer {
        self.span().waive();
        self.span().payer()
    }

    pub(super) fn span(&self) -> super::Span {
        self.extent.span()
    }

    /// How many bytes there are.
    #[inline]
    #[must_use]
    pub fn capacity(&self) -> usize {
        self.extent.len()
    }

    /// How many bytes, from the first, are usable.
    #[inline]
    #[must_use]
    pub fn committed(&self) -> usize {
        self.extent.committed()
    }

    /// The bytes that are committed, or that were [retired](Self::retire) and are still in memory.
    #[must_use]
    pub fn held(&self) -> usize {
        self.extent.held()
    }

    /// Makes at least the first `bytes` usable, and some more to spare the next system call.
    /// False if that is beyond the capacity or the OS refuses.
    #[inline]
    #[must_use]
    pub fn commit(&self, bytes: usize) -> bool {
        bytes <= self.committed() || self.extent.commit(bytes)
    }

    /// Commits the first `bytes`, cut to the capacity, and touches the pages of those from `live`
    /// on. False if the OS refuses.
    ///
    /// # Safety
    ///
    /// Nothing from `live` on is in use.
    #[must_use]
    pub unsafe fn prefault(&mut self, live: usize, bytes: usize) -> bool {
        // SAFETY: the caller's promise, and `&mut` keeps other threads from committing.
        unsafe { self.extent.prefault(live, bytes) }
    }

    /// Brings the pages of `range` into memory, by writing to them.
    ///
    /// # Safety
    ///
    /// `range` is committed, and nothing in it is in use.
    pub unsafe fn touch(&mut self, range: Range<usize>) {
        // SAFETY: the caller's promise.
        unsafe { self.extent.span().touch(range) }
    }

    /// Leaves the pages from `live` on to the page layer, in O(1). They are no longer committed, but
    /// a commit that comes soon gets them back with no system call. Otherwise they go to the OS
    /// within seconds, or at once if nothing in the process does upkeep.
    ///
    /// # Safety
    ///
    /// Nothing from `live` on is in use.
    pub unsafe fn retire(&mut self, live: usize) {
        // SAFETY: the caller's promise, and every use follows a commit.
        unsafe { self.extent.retire(live, Return::Unknown) };
        self.extent.tick();
    }

    /// Whether [`settle`](Self::settle) has anything to do.
    #[inline(always)]
    #[must_use]
    pub fn is_unsettled(&self, live: usize) -> bool {
        self.extent.is_unsettled(live)
    }

    /// [Retires](Self::retire) pages as an arena's reset does: only if far more are committed than
    /// `live`, and never those that were prefaulted or [kept](Self::keep).
    ///
    /// # Safety
    ///
    /// Nothing from `live` on is in use.
    pub unsafe fn settle(&mut self, live: usize) {
        // SAFETY: the caller's promise, and every use follows a commit.
        unsafe { self.extent.settle(live, Return::Unknown) }
    }

    /// Spares the first `bytes` from [`settle`](Self::settle), until a shrink or a trim takes them.
    #[inline]
    pub fn keep(&mut self, bytes: usize) {
        self.extent.keep(bytes);
    }

    /// Gives up the pages from `live` on for an owner that may never call again. If anything does
    /// upkeep they are [retired](Self::retire), and otherwise they go to the OS now.
    ///
    /// # Safety
    ///
    /// Nothing from `live` on is in use.
    pub unsafe fn shrink(&mut self, live: usize) {
        self.extent.keep_at_most(live);
        // SAFETY: the caller's promise.
        unsafe {
            if Driver::is_any() { self.retire(live) } else { _ = self.trim(live, usize::MAX) }
        }
    }

    /// Decommits up to `max_bytes` from `live` on, retired pages included, highest first, and says how many.
    ///
    /// # Safety
    ///
    /// Nothing from `live` on is in use.
    pub unsafe fn trim(&mut self, live: usize, max_bytes: usize) -> usize {
        // SAFETY: the caller's promise, and `&mut` keeps other threads from committing.
        unsafe { self.extent.trim(live, max_bytes) }
    }

    /// Lets upkeep give back the pages in `range` if they stay unused for some seconds. It takes time that
    /// grows with the range, a microsecond for some GiB. True if any is new, and so needs [ticks](Self::tick).
    ///
    /// # Safety
    ///
    /// Nothing in `range` is in use, and no part of it is used again before it is [retaken](Self::retake).
    pub unsafe fn leave(&self, range: Range<usize>) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.extent.leave(range) }
    }

    /// Makes `range` safe to use again, if it was [left](Self::leave).
    #[inline]
    pub fn retake(&self, range: Range<usize>) {
        self.extent.retake(range);
    }

    /// Does a step of upkeep if one is due and no loop does it. False once no pages wait.
    #[must_use]
    pub fn tick(&self) -> bool {
        self.span().tick()
    }

    /// Gives back the whole committed pages in `range`, and says how many bytes that is. They
    /// stay usable, and become uninitialised.
    ///
    /// # Safety
    ///
    /// Nothing in `range` is in use.
    pub unsafe fn discard(&self, range: Range<usize>) -> usize {
        let end = range.end.min(self.committed());
        // SAFETY: the range is cut to what is committed, and is dead by the caller's promise.
        unsafe { self.extent.span().discard(range.start.min(end)..end) }
    }
}

impl<B: Backing> fmt::Debug for Region<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Region")
            .field("committed", &self.committed())
            .field("capacity", &self.capacity())
            .finish()
    }
}
