//! Upkeep inside the ordinary calls of an allocator that has pages to give back.
//!
//! Such an allocator sends its calls by a slow path, where they *tick*. Few ticks read the clock. One
//! that does may give idle pages back, or do a slice of the allocator's own *search* for free pages.
//! A search begins once the allocator has had a surplus of free blocks for a second, so a loop that
//! uses them again in each frame pays for none.
#![forbid(unsafe_code)]

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};
use std::time::Instant;

use super::layer::{has_stepped_since, now};
use super::pace::share_after;
use super::reservation::Pages;
use super::step::Moment;

/// The most ticks in a row that do not read the clock. At one for each frame, they take a second.
const MOST_SKIPPED: u8 = 63;
/// The milliseconds that a surplus must last, from its start or from the last search.
const PATIENCE: u32 = 1000;

/// Threads may share one. A race between them only moves a slice of work.
#[derive(Debug, Default)]
pub(crate) struct Ticker {
    /// How many ticks skip the clock after each reading, and how many are still to do so.
    skipped: AtomicU8,
    to_skip: AtomicU8,
    read_at: AtomicU32,
    /// Whether there has been a surplus ever since `worked_at`.
    has_waited: AtomicBool,
    is_searching: AtomicBool,
    worked_at: AtomicU32,
}

impl Ticker {
    /// Counts a tick, and says whether it should go on to [`work`](Self::work).
    #[inline]
    pub(crate) fn is_due(&self) -> bool {
        let to_skip = self.to_skip.load(Relaxed);
        self.to_skip.store(to_skip.wrapping_sub(1), Relaxed);
        // A burst leaves many to skip, and the calls that follow it may be frames apart.
        to_skip == 0 || has_stepped_since(Moment(self.read_at.load(Relaxed)))
    }

    /// Makes the next tick due, and says how many would have come before. The caller leaves those out.
    pub(crate) fn skip_ahead(&self) -> usize {
        self.to_skip.swap(0, Relaxed).into()
    }

    /// Does a slice of work if one is due, and says whether ticks are still needed. `search` goes on
    /// for some microseconds, and says whether there is more to do.
    pub(crate) fn work(
        &self,
        pages: Pages,
        has_surplus: bool,
        search: &mut dyn FnMut() -> bool,
    ) -> bool {
        let now = now();
        let is_hasty = self.read_at.swap(now.0, Relaxed) == now.0;
        let skipped =
            if is_hasty { (2 * self.skipped.load(Relaxed) + 1) & MOST_SKIPPED } else { 0 };
        self.skipped.store(skipped, Relaxed);
        self.to_skip.store(skipped, Relaxed);

        if !self.is_searching.load(Relaxed) {
            if !(self.has_waited.swap(has_surplus, Relaxed) && has_surplus) {
                self.worked_at.store(now.0, Relaxed);
            }
            if now.since(Moment(self.worked_at.load(Relaxed))) < PATIENCE {
                // A run of frees comes here many times in a millisecond, and a tick reads the clock again.
                let has_idle_pages = !(is_hasty && has_surplus) && pages.tick();
                return has_surplus || has_idle_pages;
            }
            self.is_searching.store(true, Relaxed);
        }
        if let Some(share) = share_after(now.since(Moment(self.worked_at.load(Relaxed)))) {
            self.worked_at.store(now.0, Relaxed);
            let deadline = Instant::now() + share;
            // What was found goes first, so a search that never ends holds nothing up.
            pages.tick();
            let mut has_more = search();
            while has_more && Instant::now() < deadline {
                has_more = search();
            }
            self.is_searching.store(has_more, Relaxed);
        }
        true
    }

    /// Goes on with a search that [`work`](Self::work) has begun, in time that someone has to spare. The
    /// next ticks then have no slice due.
    pub(crate) fn search_on(&self, search: impl FnOnce() -> bool) -> bool {
        if !self.is_searching.load(Relaxed) {
            return false;
        }
        let has_more = search();
        self.is_searching.store(has_more, Relaxed);
        self.worked_at.store(now().0, Relaxed);
        has_more
    }

    /// The allocator has no surplus at this moment, which may lie between two readings of the clock.
    #[inline]
    pub(crate) fn end_surplus(&self) {
        self.has_waited.store(false, Relaxed);
    }
}
