//! Tracks how much of a span is committed. An allocator asks for more as it grows, and *retires*
//! the pages that it no longer needs: they become idle, and the page layer gives them back to the
//! OS unless they are committed again soon.
//!
//! ```text
//! 0            committed          lent_end            len
//! | usable     | idle, or gone    | only reserved     |
//! ```
//!
//! Invariants:
//! 1. `0..committed` is usable by any thread that has read that value of `committed`.
//! 2. No byte from `claimed` on is used before it is committed, and a commit first raises `claimed`.
//!    So the page layer may supply those pages in spare time, until the span is withdrawn.

use core::ptr::NonNull;
// Loom has no page layer, and without one these hand over no data. So they stay core's.
use core::sync::atomic::{AtomicBool, AtomicUsize as Unordered};

use super::span::Span;
use crate::pages::{Need, Return, huge::TablePace};
use crate::sync::{AtomicUsize, Ordering};

/// The least that a commit runs ahead of the blocks. Its system call takes about as long as one page
/// fault, so larger steps would save little, and small ones tell spare time how fast an allocator grows.
const LEAST_STEP: usize = 64 << 10;
/// A smaller allocator has too few pages for supplying them to matter.
const LEAST_TO_SUPPLY: usize = 256 << 10;
/// What an arena keeps through a reset however little it has used.
const ARENAS_SLACK: usize = 256 << 10;
/// What another allocator keeps when it becomes empty, which a small one may do in every call.
const EMPTY_KEEPS: usize = 1 << 20;

#[derive(Debug)]
pub(crate) struct Extent {
    span: Span,
    committed: AtomicUsize,
    /// The most that any commit has asked for, or `usize::MAX` if another user shares the span.
    claimed: Unordered,
    /// The end of what was left to the page layer, or 0 once all of that is gone.
    lent_end: Unordered,
    /// The end of what was touched up front, which a reset keeps.
    floor: Unordered,
    /// It has one if it is read at random, and so gains from huge pages.
    table: Option<TablePace>,
    /// Whether a huge page has brought in bytes that its user has not asked for.
    has_surplus: AtomicBool,
}

impl Extent {
    /// The most that a commit runs ahead of the blocks.
    pub(crate) const LARGEST_STEP: usize = 1 << 20;

    pub(crate) fn new(span: Span) -> Self {
        let committed = if span.page().is_some() { 0 } else { span.len() };
        Self {
            span,
            committed: AtomicUsize::new(committed),
            claimed: committed.into(),
            lent_end: 0.into(),
            floor: committed.into(),
            table: None,
            has_surplus: false.into(),
        }
    }

    /// An extent that is read at random. It gets huge pages while it grows fast and densely.
    pub(crate) fn for_table(span: Span) -> Self {
        let mut extent = Self::new(span);
        extent.table = Some(TablePace::default());
        extent
    }

    /// An extent whose span is also committed from its far end, by another user.
    pub(crate) fn in_shared(span: Span) -> Self {
        let extent = Self::new(span);
        extent.claimed.store(usize::MAX, Ordering::Relaxed);
        extent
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

    #[inline(always)]
    fn lent_end(&self) -> usize {
        self.lent_end.load(Ordering::Relaxed)
    }

    /// The bytes that are committed, or that this extent has left idle and could have back warm. Tiles
    /// that have been discarded do not count.
    pub(crate) fn held(&self) -> usize {
        let committed = self.committed();
        let idle = self.span.idle_in(committed..self.lent_end().max(committed));
        committed.saturating_sub(self.span.gone()) + idle
    }

    /// Makes at least `0..end` usable. False if that is beyond the span, or if the OS or the
    /// payer's budget refuses.
    /// Threads may race: committing a page twice is harmless.
    #[must_use]
    pub(crate) fn commit(&self, end: usize) -> bool {
        let committed = self.committed();
        if end <= committed || end > self.len() {
            return end <= committed;
        }
        let requests = Self::requests(committed, end);
        let ahead = self.page_end(requests[0].0);
        let is_warm = || committed < self.lent_end() && self.span.idle_in(committed..ahead) != 0;
        let pace = self.table.as_ref();
        let huge = pace.and_then(|pace| self.span.huge_part(pace, committed..ahead, is_warm));
        // A last page that is only partly this extent's never becomes idle, so once it has been
        // committed it stays so. Asking for it again would cost a system call.
        let lacking_end = match self.span.page() {
            Some(page) if self.lent_end() == self.len() => {
                let partial = (self.base().addr().get() + self.len()) % page;
                self.len().saturating_sub(partial).max(committed)
            }
            _ => self.len(),
        };
        let with_huge = huge.map(|part| (part.end, Need::Optional, Some(part)));
        let plain = requests.map(|(end, need)| (end, need, None));
        with_huge.into_iter().chain(plain).any(|(end, need, huge)| {
            let end = self.page_end(end);
            // Each access is an exchange, so of two that race the later sees what came before the other.
            let claim = || self.claimed.fetch_max(end, Ordering::AcqRel).max(end);
            let is_shared = claim() == usize::MAX;
            let granted =
                self.span.commit_paid(committed..end.min(lacking_end), end - committed, need);
            if granted {
                let old = self.committed.fetch_max(end, Ordering::Release);
                self.span.refund(old.clamp(committed, end) - committed);
                self.span.count(old, old.max(end));
                if let (Some(pace), Some(part)) = (pace, huge) {
                    self.span.make_huge(pace, part.clone(), part.start < committed);
                    self.has_surplus.store(true, Ordering::Relaxed);
                }
                if !is_shared && end >= LEAST_TO_SUPPLY {
                    // SAFETY: invariant 2, and whatever lowers `claimed` or drops it withdraws the span.
                    unsafe { self.span.announce(old.min(end)..end, claim) };
                }
            }
            granted
        })
    }

    /// Whether a commit has made a huge page since the last call. All of that is in memory.
    #[inline]
    pub(crate) fn take_surplus(&mut self) -> bool {
        core::mem::take(self.has_surplus.get_mut())
    }

    /// What to ask for, in turn, when `committed` bytes must become `needed`. Near a limit a step ahead
    /// may be refused where the bare need is not. Under a strict budget the step is short, since what one
    /// table of an allocator takes ahead, the next may lack.
    pub(crate) fn requests(committed: usize, needed: usize) -> [(usize, Need); 3] {
        let step = (committed / 16).clamp(LEAST_STEP, Self::LARGEST_STEP);
        let short_step = (committed / 128).min(LEAST_STEP);
        [
            (needed.max(committed + step), Need::Optional),
            (needed.saturating_add(short_step), Need::Ample),
            (needed, Need::Bare),
        ]
    }

    /// Stops counting the pages above `end` as this extent's, without giving them back. It is for a
    /// [shared](Self::in_shared) span, whose two users are on one thread.
    pub(crate) fn disown_above(&self, end: usize) {
        self.lower_to(self.committed().min(end));
    }

    /// Notes that the other user of a [shared](Self::in_shared) span has left idle pages below `end`,
    /// so that [`held`](Self::held), [`tick`](Self::tick) and [`trim`](Self::trim) cover those too.
    pub(crate) fn note_idle_below(&self, end: usize) {
        self.lent_end.fetch_max(end, Ordering::Relaxed);
    }

    /// How many bytes, from the start, were prefaulted and must stay in memory.
    #[inline]
    pub(crate) fn prefaulted(&self) -> usize {
        self.floor.load(Ordering::Relaxed)
    }

    /// How many bytes, from the start, stay in memory while the allocator lasts, but for a trim.
    #[inline]
    pub(crate) fn kept(&self) -> usize {
        self.prefaulted().max(EMPTY_KEEPS)
    }

    /// Nothing from `end` on is live, and no other thread uses this extent.
    fn lower_to(&self, end: usize) {
        if self.withdraw() {
            self.claimed.store(end, Ordering::Relaxed);
        }
        self.span.count(self.committed(), end);
        self.committed.store(end, Ordering::Relaxed);
    }

    /// Has the page layer supply no more, and says whether the span is this extent's alone.
    fn withdraw(&self) -> bool {
        let claimed = self.claimed.load(Ordering::Relaxed);
        if (LEAST_TO_SUPPLY..usize::MAX).contains(&claimed) {
            self.span.withdraw();
        }
        claimed != usize::MAX
    }

    /// Leaves the pages above `live` to the page layer, in O(1).
    ///
    /// # Safety
    ///
    /// As for [`trim`](Self::trim).
    pub(crate) unsafe fn retire(&self, live: usize, comes_back: Return) {
        let (kept, committed) = (self.page_end(live), self.committed());
        if self.span.page().is_some() && kept < committed {
            // SAFETY: the range is committed (1) and dead; lowering `committed` restores (1).
            unsafe { self.span.retire(kept..committed, comes_back) };
            self.lower_to(kept);
            self.lent_end.fetch_max(committed, Ordering::Relaxed);
        }
    }

    /// Does a step of upkeep if one is due and this extent may still have idle pages.
    #[inline]
    pub(crate) fn tick(&self) {
        if self.lent_end() != 0 && !self.span.tick() {
            self.lent_end.store(0, Ordering::Relaxed);
        }
    }

    /// Leaves most pages of a large allocator that has just become empty, and says whether it did.
    /// It makes no system call.
    ///
    /// # Safety
    ///
    /// As for [`trim`](Self::trim), and nothing is live beyond the first page.
    #[inline]
    pub(crate) unsafe fn shed(&self) -> bool {
        let kept = self.kept();
        let has_surplus = self.committed() / 2 > kept;
        if has_surplus {
            // SAFETY: the caller's promise.
            unsafe { self.retire(kept, Return::Certain) };
        }
        has_surplus
    }

    /// Whether an arena that has `used` this much since its last reset should [`settle`](Self::settle).
    #[inline(always)]
    pub(crate) fn is_unsettled(&self, used: usize) -> bool {
        self.is_far_beyond(used) || self.lent_end() != 0
    }

    /// Whether it would leave any pages then.
    #[inline(always)]
    pub(crate) fn is_far_beyond(&self, used: usize) -> bool {
        self.committed() > self.worth_keeping(used)
    }

    /// Twice the use covers how far commits run ahead of it, so a steady arena leaves nothing.
    #[inline(always)]
    fn worth_keeping(&self, used: usize) -> usize {
        used.max(self.floor.load(Ordering::Relaxed)).saturating_mul(2).saturating_add(ARENAS_SLACK)
    }

    /// Leaves what an arena is unlikely to need after its reset.
    ///
    /// # Safety
    ///
    /// As for [`retire`](Self::retire), and nothing at or above `used` is live.
    #[cold]
    pub(crate) unsafe fn settle(&mut self, used: usize, comes_back: Return) {
        if self.is_far_beyond(used) {
            // SAFETY: the caller's promise.
            unsafe { self.retire_unneeded(used, comes_back) };
        }
        self.tick();
    }

    /// [Retires](Self::retire) all but what an arena that has `used` so much always keeps.
    ///
    /// # Safety
    ///
    /// As for [`settle`](Self::settle).
    pub(crate) unsafe fn retire_unneeded(&self, used: usize, comes_back: Return) {
        // SAFETY: the caller's promise.
        unsafe { self.retire(used.max(self.prefaulted()).max(ARENAS_SLACK / 2), comes_back) };
    }

    /// Notes that the first `bytes` were touched up front, so that no reset takes their pages.
    pub(crate) fn keep(&self, bytes: usize) {
        self.floor.fetch_max(bytes, Ordering::Relaxed);
    }

    /// Lets a reset take the pages above `bytes` again, whatever was [kept](Self::keep).
    pub(crate) fn keep_at_most(&self, bytes: usize) {
        self.floor.fetch_min(bytes, Ordering::Relaxed);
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
        self.keep(if granted { end } else { 0 });
        self.span.restore(if granted { end } else { 0 });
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
        // What goes must not be supplied again. What has been is the layer's, and is left to upkeep.
        self.withdraw();
        let idle = self.span.flush(committed..self.lent_end().max(committed), max_bytes);
        let kept = self.page_end(live.max(committed.saturating_sub(max_bytes - idle)));
        if self.span.page().is_none() || kept >= committed {
            return idle;
        }
        // SAFETY: `kept >= live`, so the range is dead; lowering `committed` restores (1).
        unsafe { self.span.decommit(kept..committed) };
        self.lower_to(kept);
        self.keep_at_most(kept);
        idle + (committed - kept)
    }

    /// `offset` rounded up to a page boundary, cut to the span.
    fn page_end(&self, offset: usize) -> usize {
        let base = self.base().addr().get();
        let address = base + offset.min(self.len());
        (address.next_multiple_of(self.span.page().unwrap_or(1)) - base).min(self.len())
    }
}

/// An allocator declares its backing last, so this runs while the span is still its own.
impl Drop for Extent {
    #[inline]
    fn drop(&mut self) {
        self.withdraw();
        // SAFETY: this much is committed (1), and the allocator that used it is gone.
        unsafe { self.span.retire(0..self.committed(), Return::Never) }
    }
}
