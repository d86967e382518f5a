//! A backing's bytes, and the page operations on parts of them.
//!
//! Invariants:
//! 1. `base..base + len` lies in one backing, and `base` has the provenance of all of it.
//! 2. `base` is a multiple of [`Span::ALIGN`], `len <= isize::MAX`, and at least
//!    [`Span::HEADROOM`] addresses lie between the end and `LAST_ADDRESS`.
//! 3. If `pages` is set, the backing is that reservation, which outlasts every use of the span. If
//!    not, every byte is always usable.

use core::num::NonZeroUsize;
use core::ops::Range;
use core::ptr::NonNull;

use crate::debug_checks::{self, Record};
use crate::os::PageRange;
use crate::pages::{Need, Pages, Payer, Return, TILE, Ticker, huge};
use crate::{align_down, os};

/// A view of a backing's bytes. It owns nothing, and its ranges are offsets from its base.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    base: NonNull<u8>,
    len: usize,
    pages: Option<Pages>,
}

// SAFETY: a span is an address range (1). Every use of the bytes is unsafe or behind a raw pointer.
unsafe impl Send for Span {}
// SAFETY: as above.
unsafe impl Sync for Span {}

impl Span {
    /// The least alignment of a base.
    pub(crate) const ALIGN: usize = 8;
    /// A small size can be added to any address in a span without a check for overflow.
    pub(crate) const HEADROOM: usize = 4096;
    /// Whether every span lies in the lower half of the address space, as user memory does here.
    pub(crate) const ALWAYS_LOW: bool = cfg!(all(
        target_arch = "x86_64",
        target_pointer_width = "64",
        any(target_os = "linux", target_os = "macos", target_os = "windows")
    ));
    const LAST_ADDRESS: usize = if Self::ALWAYS_LOW { usize::MAX / 2 } else { usize::MAX };
    /// No system that we run on has smaller pages.
    const SMALLEST_PAGE: usize = 4096;

    /// Drops bytes at either end if invariant 2 needs it.
    ///
    /// # Safety
    ///
    /// Invariants 1 and 3 hold for the arguments, for as long as the span is used.
    pub(super) unsafe fn new(base: NonNull<u8>, len: usize, pages: Option<Pages>) -> Self {
        let skipped = base.addr().get().wrapping_neg() % Self::ALIGN;
        let len = len.min((Self::LAST_ADDRESS - Self::HEADROOM).saturating_sub(base.addr().get()));
        if skipped >= len {
            let base =
                NonNull::without_provenance(const { NonZeroUsize::new(Self::ALIGN).unwrap() });
            return Self { base, len: 0, pages: None };
        }
        // SAFETY: `skipped < len`, so the new base is in the backing (1).
        Self { base: unsafe { base.add(skipped) }, len: len - skipped, pages }
    }

    #[inline]
    pub(crate) fn base(self) -> NonNull<u8> {
        self.base
    }

    #[inline]
    pub(crate) fn len(self) -> usize {
        self.len
    }

    /// The page size, if the bytes must be committed before use and can be given back.
    pub(crate) fn page(self) -> Option<usize> {
        self.pages.map(|_| os::page_size())
    }

    /// A part of this span, which must start at a multiple of [`Span::ALIGN`].
    pub(crate) fn part(self, range: Range<usize>) -> Self {
        assert!(range.start.is_multiple_of(Self::ALIGN));
        Self { base: self.start_of(&range), len: range.len(), pages: self.pages }
    }

    /// This span from its first multiple of `align`, a power of two. Empty if it has none.
    pub(crate) fn aligned_to(self, align: usize) -> Self {
        let padding = self.base.addr().get().wrapping_neg() % align;
        self.part(if padding <= self.len { padding..self.len } else { 0..0 })
    }

    /// Makes `range` usable, keeping whatever is in it. False if the OS refuses.
    #[must_use]
    pub(crate) fn commit(self, range: Range<usize>) -> bool {
        self.whole(range, pages_around).is_none_or(|(owner, pages)| owner.commit(pages))
    }

    /// As [`commit`](Self::commit), for a user that grows by `bytes` with it. They are charged to
    /// the span's payer, whose budget may refuse too.
    #[must_use]
    pub(crate) fn commit_paid(self, range: Range<usize>, bytes: usize, need: Need) -> bool {
        let is_paid = self.pages.is_none_or(|pages| pages.charge(bytes, need));
        let granted = is_paid && self.commit(range);
        self.refund(if is_paid && !granted { bytes } else { 0 });
        granted
    }

    /// Whether its payer's budget can refuse a commit.
    pub(crate) fn has_strict_budget(self) -> bool {
        self.pages.is_some_and(|pages| !pages.charge(0, Need::Optional))
    }

    /// Gives back the charge for bytes that another thread committed first.
    pub(crate) fn refund(self, bytes: usize) {
        self.pages.inspect(|pages| pages.refund(bytes));
    }

    pub(crate) fn payer(self) -> Payer {
        self.pages.map_or(Payer::NOBODY, Pages::payer)
    }

    /// Refunds all that the backing's pages were charged, and charges no more.
    pub(crate) fn waive(self) {
        self.pages.inspect(|pages| pages.waive());
    }

    /// Gives back the whole pages in `range`, which need a commit before their next use.
    ///
    /// # Safety
    ///
    /// Nothing in `range` is live.
    pub(crate) unsafe fn decommit(self, range: Range<usize>) {
        self.retake(range.clone());
        debug_checks::reveal(self, range.clone());
        if let Some((owner, pages)) = self.whole(range, pages_within) {
            // SAFETY: the caller's promise.
            owner.decommit(unsafe { pages.dead() });
        }
    }

    /// Leaves the whole pages in `range` to the page layer. They need a commit before their next use.
    /// If their user is being dropped, `range` also leaves the ledger.
    ///
    /// # Safety
    ///
    /// `range` is committed and nothing in it is live.
    #[inline(never)]
    pub(crate) unsafe fn retire(self, range: Range<usize>, comes_back: Return) {
        self.retake(range.clone());
        debug_checks::reveal(self, range.clone());
        if comes_back == Return::Never {
            self.count(range.len(), 0);
        }
        if let Some((owner, pages)) = self.whole(range, pages_within) {
            // SAFETY: the caller's promise.
            owner.retire(unsafe { pages.dead() }, comes_back);
        }
    }

    /// Lets upkeep discard the whole tiles in `range`, and says whether any is new.
    ///
    /// # Safety
    ///
    /// `range` is committed and dead. It stays so until it is [retaken](Self::retake), retired or
    /// decommitted, which happens before the backing goes.
    pub(crate) unsafe fn leave(self, range: Range<usize>) -> bool {
        let tiles = self.whole(range, |addresses, page| pages_within(addresses, page.max(TILE)));
        let tiles = tiles.filter(|_| os::page_size() <= TILE);
        // SAFETY: the caller's promise.
        tiles.is_some_and(|(owner, tiles)| owner.leave(unsafe { tiles.dead() }))
    }

    /// Ends the [leaving](Self::leave) of the tiles that `range` touches, and says whether any was left.
    pub(crate) fn retake(self, range: Range<usize>) -> bool {
        let start = self.start_of(&range).addr().get();
        !range.is_empty() && self.pages.is_some_and(|it| it.retake(start..start + range.len()))
    }

    /// Retakes and touches the tiles that are left in the first `bytes`.
    pub(crate) fn restore(self, bytes: usize) {
        let (first, end) = (self.base.addr().get().wrapping_neg() % TILE, bytes.min(self.len));
        for start in (first..end).step_by(TILE) {
            if self.retake(start..start + 1) {
                // SAFETY: a tile that was left is committed and dead.
                unsafe { self.touch(start..start + TILE) };
            }
        }
    }

    /// How many bytes of the backing's tiles have been discarded, and not retaken since.
    pub(crate) fn gone(self) -> usize {
        self.pages.map_or(0, Pages::gone)
    }

    /// Discards, now, up to `max_bytes` of the tiles that were left, and says how many.
    pub(crate) fn flush_tiles(self, max_bytes: usize) -> usize {
        self.pages.map_or(0, |pages| pages.flush_tiles(max_bytes))
    }

    /// As [`Ticker::work`].
    #[inline(never)]
    pub(crate) fn work(
        self,
        ticker: &Ticker,
        has_surplus: bool,
        search: &mut dyn FnMut() -> bool,
    ) -> bool {
        self.pages.is_some_and(|pages| ticker.work(pages, has_surplus, search))
    }

    /// Says that the span's user has just committed `grown`, so that spare time can supply the pages
    /// that come next.
    ///
    /// # Safety
    ///
    /// Until the span is [withdrawn](Self::withdraw), its bytes from the offset that `claimed` gives
    /// are dead until they are committed. That offset ends a page or the span. A commit that `claimed`
    /// misses must see all that this thread did before it was called.
    pub(crate) unsafe fn announce(self, grown: Range<usize>, claimed: impl FnOnce() -> usize) {
        if let Some((owner, part)) = self.whole(0..self.len, pages_within)
            && let Some(grown) = self.pages_in(grown)
        {
            // SAFETY: the caller's promise.
            unsafe {
                owner.announce(part, grown.addresses(), || self.base.addr().get() + claimed());
            }
        }
    }

    /// Ends what [`announce`](Self::announce) began.
    pub(crate) fn withdraw(self) {
        if let Some((owner, part)) = self.whole(0..self.len, pages_within) {
            owner.withdraw(part);
        }
    }

    /// The whole pages in `range`, if there are any.
    pub(crate) fn pages_in(&self, range: Range<usize>) -> Option<PageRange<'_>> {
        Some(self.whole(range, pages_within)?.1)
    }

    /// How many bytes of `range` are idle with the page layer.
    pub(crate) fn idle_in(self, range: Range<usize>) -> usize {
        self.whole(range, pages_within).map_or(0, |(owner, pages)| owner.idle_in(pages))
    }

    /// Gives back, now, up to `max_bytes` of the idle pages in `range`, and says how many.
    pub(crate) fn flush(self, range: Range<usize>, max_bytes: usize) -> usize {
        self.whole(range, pages_within).map_or(0, |(owner, pages)| owner.flush(pages, max_bytes))
    }

    /// Does a step of upkeep if one is due, and says whether the backing may have idle pages.
    pub(crate) fn tick(self) -> bool {
        self.pages.is_some_and(Pages::tick)
    }

    /// Notes in the ledger that what a user of this span has committed went from `old` to `new`.
    pub(crate) fn count(self, old: usize, new: usize) {
        self.pages.inspect(|pages| pages.count(old, new));
    }

    /// Gives back the whole pages in `range`, which stay usable but lose their contents.
    /// Returns how many bytes that is.
    ///
    /// # Safety
    ///
    /// `range` is committed and nothing in it is live.
    pub(crate) unsafe fn discard(self, range: Range<usize>) -> usize {
        let Some(pages) = self.pages_in(range) else { return 0 };
        // SAFETY: the caller's promise.
        os::discard(unsafe { pages.dead() });
        pages.len()
    }

    /// Brings in the pages around `range`, where the OS can do so without writing to them.
    pub(crate) fn populate(self, range: Range<usize>) {
        if let Some((_, pages)) = self.whole(range, pages_around) {
            os::populate(pages);
        }
    }

    /// The part that should become a huge page, if this span is a table that is about to commit
    /// `grown`. That range ends inside the part. `is_warm` says whether the table has idle pages there.
    pub(crate) fn huge_part(
        self,
        pace: &huge::TablePace,
        grown: Range<usize>,
        is_warm: impl Fn() -> bool,
    ) -> Option<Range<usize>> {
        cfg_select! {
            page_layer => {
                let base = self.base.addr().get();
                let offsets = |pages: Range<usize>| pages.start - base..pages.end - base;
                // A loop takes back its own pages in each frame, and must not ask the system about them.
                let may_ask = || huge::are_allowed() && !is_warm();
                let resident = |pages| {
                    os::resident_bytes(self.pages_in(offsets(pages)).filter(|_| may_ask())?)
                };
                let (table, grown) = (base..base + self.len, base + grown.start..base + grown.end);
                pace.chunk_to_make_huge(table, grown, crate::pages::now, resident).map(offsets)
            }
            _ => {
                let _ = (pace, grown, is_warm);
                None
            }
        }
    }

    /// Makes a committed [`huge_part`](Self::huge_part) one page if the OS can, and keeps what is in
    /// it. A part that `is_in_use` has small pages already, which are merged.
    pub(crate) fn make_huge(self, pace: &huge::TablePace, part: Range<usize>, is_in_use: bool) {
        let first = self.pages_in(part.start..part.start + os::page_size());
        match self.pages_in(part).zip(first) {
            #[cfg(page_layer)]
            Some((pages, first)) => huge::while_touching(pages, || {
                pace.rest.measure(crate::pages::now, || match is_in_use {
                    true => os::merge_into_huge_pages(pages),
                    false => _ = os::populate(first),
                });
            }),
            _ => _ = (pace, is_in_use),
        }
    }

    /// Writes to each page of `range`, so that its next use takes no page fault. A long fault
    /// does no harm here, so this is where huge pages are asked for.
    ///
    /// # Safety
    ///
    /// `range` is committed and nothing in it is live.
    pub(crate) unsafe fn touch(self, range: Range<usize>) {
        let start = self.start_of(&range);
        let step = self.page().unwrap_or(Self::SMALLEST_PAGE);
        let offsets = (0..range.len()).step_by(step).chain(range.len().checked_sub(1));
        // SAFETY: each byte is in `range`, so it is in the backing (1), usable and dead.
        let write =
            |offset| unsafe { Record::at(start.add(offset)).access(|at| at.write_volatile(0)) };
        let touch = || offsets.for_each(write);
        match self.pages_in(range) {
            Some(pages) => huge::while_touching(pages, touch),
            None => touch(),
        }
    }

    fn start_of(self, range: &Range<usize>) -> NonNull<u8> {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: the offset was just checked to be in the span (1).
        unsafe { self.base.add(range.start) }
    }

    /// The reservation, and `range` rounded to pages, unless that is no page at all.
    fn whole(
        &self,
        range: Range<usize>,
        round: fn(Range<usize>, usize) -> Range<usize>,
    ) -> Option<(Pages, PageRange<'_>)> {
        let start = self.start_of(&range);
        let page = self.page().filter(|_| !range.is_empty())?;
        let pages = round(start.addr().get()..start.addr().get() + range.len(), page);
        let first = NonZeroUsize::new(pages.start).filter(|_| !pages.is_empty())?;
        // SAFETY: a reservation is whole pages (3), so the pages around a part of it are in it.
        Some((self.pages?, unsafe { PageRange::new(start.with_addr(first), pages.len()) }))
    }
}

impl From<Span> for NonNull<[u8]> {
    #[inline(always)]
    fn from(span: Span) -> Self {
        Self::slice_from_raw_parts(span.base, span.len)
    }
}

fn pages_around(addresses: Range<usize>, page: usize) -> Range<usize> {
    align_down(addresses.start, page)..addresses.end.next_multiple_of(page)
}

fn pages_within(addresses: Range<usize>, page: usize) -> Range<usize> {
    addresses.start.next_multiple_of(page)..align_down(addresses.end, page)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_stops_short_of_the_last_address() {
        let start = NonZeroUsize::new(Span::LAST_ADDRESS - 3 * Span::HEADROOM + 1).unwrap();
        // SAFETY: the span's bytes are never used.
        let span =
            unsafe { Span::new(NonNull::without_provenance(start), 3 * Span::HEADROOM, None) };
        assert_eq!(start.get() + span.len(), Span::LAST_ADDRESS - Span::HEADROOM);
    }

    #[test]
    fn commit_stays_in_the_reservation_and_decommit_rounds_inward_at_any_page_size() {
        for page in [4 << 10, 16 << 10, 64 << 10] {
            let reservation = 5 * page..9 * page;
            let edges = || [0, 1, page - 1, page, page + 1, 3 * page, 4 * page - 1, 4 * page];
            for (start, end) in edges().into_iter().flat_map(|a| edges().map(|b| (a, b))) {
                let asked = reservation.start + start..reservation.start + end;
                if asked.is_empty() {
                    continue;
                }
                let around = pages_around(asked.clone(), page);
                assert!(reservation.start <= around.start && around.start <= asked.start);
                assert!(asked.end <= around.end && around.end <= reservation.end);
                assert_eq!((around.start % page, around.end % page), (0, 0));

                let whole = |first: &usize| asked.start <= *first && first + page <= asked.end;
                let expected = reservation.clone().step_by(page).filter(whole);
                assert!(pages_within(asked.clone(), page).step_by(page).eq(expected));
            }
        }
    }
}
