//! Which of a growing heap's new chunks become huge pages.
//!
//! Whether a program writes what it allocates shows only in small pages. So some chunks are left
//! small as *probes*. A probe that turns out dense earns a *grant* of huge chunks, and a second
//! in a row earns a larger one. A probe is looked at only after one more chunk has opened,
//! since the newest slabs and blocks have not been written yet.
//!
//! A small heap gets no huge page, unless it is in a *hurry*: it is written so fast that the faults of
//! its small pages take a large share of the time, as in a burst of loading.
//!
//! Such a burst need not wait for the next chunk. If it shows in the start of one that was left small,
//! that chunk has passed its *trial*, and is merged into a huge page at once.

use core::ops::Range;
use core::time::Duration;

use crate::os::HUGE_PAGE;

/// The heap's newest huge page may be all but unused. From this size on that is a small share.
const LEAST_HEAP: usize = 4 * HUGE_PAGE;
/// The first grant and the largest. A probe takes as long to fault in as eight huge pages, and a grant
/// is what is wasted if a program stops writing what it allocates.
const GRANTS: (usize, usize) = (16, 64);
/// Small pages fault in at 1 to 5 bytes a nanosecond, so at this many bytes a microsecond that takes
/// from a tenth to half of the time.
const HURRIED_RATE: u128 = 500;
/// And this percentage of what was handed out must be written. A program touches about 30 at once just
/// by opening a slab for each size and by reserving room in its vectors, and one that loads about 80.
const HURRIED_PERCENT: usize = 55;

/// How a block is likely to be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Writes {
    /// From its start, as far as it is needed, like a vector.
    FromStart,
    /// Anywhere, and perhaps hardly at all, like a table of zeroes.
    Anywhere,
}

/// Why a chunk opens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Opening {
    /// It lies deep in a block that is written from its start, so it wastes little unless such blocks
    /// have been seen to be sparse.
    Interior,
    /// Any other part of a slab or a block lies in it.
    Edge,
    /// As `Edge`, but growth may well end in it.
    Last,
    /// Spare time is about to supply it.
    Ahead,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Density {
    Sparse,
    Dense,
    /// So dense that a huge page would cost no more.
    Full,
}

impl Density {
    /// A chunk with this much in memory may be [`Full`](Self::Full).
    pub(crate) const FULL_BYTES: usize = HUGE_PAGE / 16 * 15;

    /// Of a chunk that has `resident` bytes in memory, where the program has `written` so many of
    /// the bytes that it was `given` untouched.
    pub(crate) fn of(resident: usize, written: usize, given: usize) -> Self {
        match written {
            _ if is_sparse(written, given) => Self::Sparse,
            _ if resident >= Self::FULL_BYTES => Self::Full,
            _ => Self::Dense,
        }
    }
}

fn is_sparse(written: usize, given: usize) -> bool {
    written < given / 4 * 3
}

/// How many of the new bytes that it was `given` the program has `written`, and in what time.
#[derive(Clone, Copy)]
pub(crate) struct Writing {
    pub(crate) written: usize,
    pub(crate) given: usize,
    pub(crate) time: Duration,
}

impl Writing {
    fn is_hurried(self) -> bool {
        self.written > self.given / 100 * HURRIED_PERCENT
            && self.written as u128 >= self.time.as_micros() * HURRIED_RATE
    }
}

#[derive(Default)]
pub(crate) struct Growth {
    /// The chunk that was left small to be looked at, and whether another has opened since.
    probe: Option<usize>,
    is_ripe: bool,
    /// The size of the last grant, and what is left of it.
    streak: usize,
    granted: usize,
    /// The chunks of an announced load that have yet to open. They are granted whatever a probe shows.
    announced: usize,
    /// What the last probe showed.
    verdict: Option<Density>,
    was_hurried: bool,
    /// Every small chunk below this has been considered for merging.
    merged_to: usize,
}

impl Growth {
    /// The chunk to look at, if it is time.
    pub(crate) fn ripe_probe(&self) -> Option<usize> {
        self.probe.filter(|_| self.is_ripe)
    }

    pub(crate) fn is_probe(&self, chunk: usize) -> bool {
        self.probe == Some(chunk)
    }

    /// Notes what the probe showed, if anything.
    pub(crate) fn observe(&mut self, density: Option<Density>) {
        if density.is_some() {
            self.verdict = density;
            self.streak =
                if self.is_dense() { (4 * self.streak).clamp(GRANTS.0, GRANTS.1) } else { 0 };
        }
        (self.probe, self.granted) = (None, self.streak);
    }

    /// Whether the program has been seen to write what it allocates.
    pub(crate) fn is_dense(&self) -> bool {
        self.verdict.is_some_and(|density| density != Density::Sparse)
    }

    /// Notes that the program says it will write this many new bytes, in place of what it said before.
    pub(crate) fn expect_load(&mut self, bytes: usize) {
        self.announced = if bytes >= LEAST_HEAP { bytes / HUGE_PAGE } else { 0 };
    }

    /// Whether a heap that holds this many bytes gets no huge pages.
    pub(crate) fn is_small(&self, held: usize) -> bool {
        held < LEAST_HEAP && !self.was_hurried
    }

    /// Notes how a small heap has been written of late.
    pub(crate) fn observe_pace(&mut self, writing: Writing) {
        if writing.is_hurried() {
            self.was_hurried = true;
            self.observe(Some(Density::Dense));
        }
    }

    /// Notes how the start of a small chunk has been written, in a heap that holds `held` bytes. Says
    /// whether the chunk should become a huge page.
    pub(crate) fn passes_trial(&mut self, chunk: usize, writing: Writing, held: usize) -> bool {
        if self.is_small(held) {
            self.observe_pace(writing);
            return self.was_hurried;
        }
        let passes = writing.is_hurried() && !is_sparse(writing.written, writing.given);
        if passes && self.is_probe(chunk) {
            self.observe(Some(Density::Dense));
        }
        passes
    }

    /// Decides for a new chunk, in a heap that is about to hold `held` bytes.
    pub(crate) fn wants_huge(&mut self, chunk: usize, opening: Opening, held: usize) -> bool {
        // A probe costs the frames little if it is supplied, so spare time makes one early.
        let probes_early = opening == Opening::Ahead
            && self.probe.is_none()
            && self.granted <= self.streak * 3 / 4;
        if self.announced != 0 {
            (self.announced, self.is_ripe) = (self.announced - 1, self.probe.is_some());
            return true;
        } else if self.is_small(held) {
            (self.granted, self.streak) = (0, self.streak.min(1));
        } else if opening == Opening::Interior && self.verdict != Some(Density::Sparse) {
            return true;
        } else if opening == Opening::Last {
            self.note_left_small(chunk);
            return false;
        } else if self.granted != 0 && !probes_early {
            (self.granted, self.is_ripe) = (self.granted - 1, self.probe.is_some());
            return true;
        }
        self.is_ripe = self.probe.is_some();
        self.probe.get_or_insert(chunk);
        self.note_left_small(chunk);
        // While a probe ripens, the last verdict stands.
        self.is_ripe && self.streak != 0 && !self.is_small(held)
    }

    /// The chunks that may have been left small and not yet considered for merging, in a heap that
    /// holds `held` bytes up to the chunk `top`. The newest are still being written.
    pub(crate) fn unmerged(&self, top: usize, held: usize) -> Range<usize> {
        let end = top.saturating_sub(2).min(self.probe.unwrap_or(usize::MAX));
        self.merged_to..if held < LEAST_HEAP { 0 } else { end }
    }

    pub(crate) fn note_merged_to(&mut self, chunk: usize) {
        self.merged_to = chunk;
    }

    pub(crate) fn note_left_small(&mut self, chunk: usize) {
        self.merged_to = self.merged_to.min(chunk);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Opens these chunks one by one, and counts the huge ones.
    fn grow(growth: &mut Growth, chunks: Range<usize>, density: Density) -> usize {
        let open = |&chunk: &usize| {
            if growth.ripe_probe().is_some() {
                growth.observe(Some(density));
            }
            growth.wants_huge(chunk, Opening::Edge, chunk * HUGE_PAGE)
        };
        chunks.filter(open).count()
    }

    fn of_a_mib(written_kib: usize, micros: u64) -> Writing {
        Writing { written: written_kib << 10, given: 1 << 20, time: Duration::from_micros(micros) }
    }

    #[test]
    fn only_a_heap_that_is_large_and_dense_gets_huge_pages() {
        assert_eq!(grow(&mut Growth::default(), 0..500, Density::Sparse), 0);
        let mut growth = Growth::default();
        assert_eq!(grow(&mut growth, 0..LEAST_HEAP / HUGE_PAGE, Density::Full), 0);
        assert!(grow(&mut growth, 4..504, Density::Dense) >= 485);
        assert!(grow(&mut growth, 504..1000, Density::Sparse) <= GRANTS.1 + 1);
        assert!(!growth.wants_huge(1000, Opening::Interior, usize::MAX));
    }

    #[test]
    fn spare_time_renews_a_grant_before_a_frame_could_use_it_up() {
        let mut growth = Growth::default();
        growth.observe(Some(Density::Dense));
        let probe = (10..99).find(|&chunk| !growth.wants_huge(chunk, Opening::Ahead, usize::MAX));
        assert_eq!(probe, Some(10 + GRANTS.0 / 4));
        assert_eq!(grow(&mut growth, 20..20 + GRANTS.1, Density::Dense), GRANTS.1);
    }

    #[test]
    fn a_small_heap_gets_huge_pages_only_if_it_has_written_much_in_little_time() {
        for (kib, micros, huge) in [(800, 800, 3), (800, 8000, 0), (512, 1, 0)] {
            let mut growth = Growth::default();
            growth.observe_pace(of_a_mib(kib, micros));
            assert_eq!(grow(&mut growth, 1..4, Density::Dense), huge);
        }
    }

    #[test]
    fn a_probe_that_starts_in_a_dense_burst_passes_its_trial_and_earns_its_grant_at_once() {
        for (kib, micros, passes) in [(800, 800, true), (800, 8000, false), (700, 1, false)] {
            let mut growth = Growth::default();
            assert!(!growth.wants_huge(9, Opening::Edge, LEAST_HEAP));
            assert_eq!(growth.passes_trial(9, of_a_mib(kib, micros), LEAST_HEAP), passes);
            assert_eq!(growth.wants_huge(10, Opening::Edge, LEAST_HEAP), passes);
        }
    }
}
