//! The growing end of an allocator that commits its pages from its start.
//!
//! ```text
//! start                 end                            limit
//! | the allocator's     | supplied, and so idle |      |
//! ```
//!
//! Spare time commits and touches the pages above `end`, and leaves them idle. So the allocator's next
//! commit gets them warm, and if none comes they go back as any idle pages do.
#![forbid(unsafe_code)]

use core::ops::Range;

use super::forecast::Forecast;
use super::step::Moment;
use super::touch::SAMPLE_STRIDE;

/// At most this share of what the allocator has committed is kept ahead. It commits up to a sixteenth
/// more than it uses, so together they are under a quarter.
const AHEAD_SHARE: usize = 6;
/// How many strides show whether the allocator's user writes its pages. Each has one sample if it was
/// supplied, and the user must have written at least half of those.
const STRIDES_TO_TELL: usize = 4;

/// All but the forecast is in addresses of whole pages.
pub(super) struct Front {
    pub(super) part: Range<usize>,
    end: usize,
    forecast: Forecast,
    /// Where the last commit began, if nobody has looked at the pages below it yet.
    unread: Option<usize>,
    is_dense: bool,
    grew_at: Moment,
}

impl Front {
    pub(super) fn new(part: Range<usize>) -> Self {
        let (end, forecast) = (part.start, Forecast::new());
        Self { part, end, forecast, unread: None, is_dense: false, grew_at: Moment(0) }
    }

    /// Notes that these pages of the reservation are in use, or are about to be.
    pub(super) fn pass(&mut self, pages: &Range<usize>) {
        if pages.start < self.part.end {
            self.end = self.end.max(pages.end.min(self.part.end));
        }
    }

    pub(super) fn note_growth(&mut self, pages: &Range<usize>, now: Moment) {
        self.forecast.note(pages.len());
        (self.unread, self.grew_at) = (Some(pages.start), now);
    }

    pub(super) fn has_stopped(&self, now: Moment) -> bool {
        Forecast::has_forgotten(self.grew_at, now)
    }

    /// Ends a burst of growth, and gives the pages that should be ready. `resident` says how many
    /// bytes of some committed pages are in memory.
    pub(super) fn wanted(
        &mut self,
        now: Moment,
        page: usize,
        resident: impl FnOnce(Range<usize>) -> Option<usize>,
    ) -> Range<usize> {
        let (bytes, len) = (self.forecast.wanted(now), STRIDES_TO_TELL * SAMPLE_STRIDE * page);
        if let Some(end) = self.unread.take_if(|_| bytes != 0) {
            let read = end.saturating_sub(len).max(self.part.start)..end;
            let least = read.len() - read.len() / (2 * SAMPLE_STRIDE * page) * page;
            self.is_dense = !read.is_empty() && resident(read) >= Some(least);
        }
        let most = if self.is_dense { (self.end - self.part.start) / AHEAD_SHARE } else { 0 };
        self.end..self.part.end.min(self.end.saturating_add(bytes.min(most) / page * page))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: usize = 4096;
    const MIB: usize = 1 << 20;

    #[test]
    fn pages_are_wanted_within_the_part_and_only_while_it_grows_densely() {
        for (missing, ahead) in [(0, 1), (2, 1), (STRIDES_TO_TELL, 0)] {
            let mut front = Front::new(10 * MIB..40 * MIB);
            let mut frame = |millis, mib: Range<usize>| {
                let pages = mib.start * MIB..mib.end * MIB;
                front.pass(&pages);
                if front.part.contains(&pages.start) {
                    front.note_growth(&pages, Moment(millis));
                }
                let resident = |pages: Range<usize>| Some(pages.len() - missing * PAGE);
                let wanted = front.wanted(Moment(millis), PAGE, resident);
                wanted.start / MIB..wanted.end / MIB
            };
            assert_eq!(frame(0, 10..21), 21..21);
            assert_eq!(frame(16, 21..22), 22..22 + 2 * ahead);
            assert_eq!(frame(32, 40..50), 22..22 + 2 * ahead);
            assert_eq!(frame(48, 22..39), 39..39 + ahead);
            assert_eq!(frame(60_000, 0..5), 39..39);
            assert!(front.has_stopped(Moment(60_000)) && !front.has_stopped(Moment(1000)));
        }
    }
}
