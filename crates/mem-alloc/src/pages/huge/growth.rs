//! Which of a growing heap's new chunks become huge pages.
//!
//! Whether a program writes what it allocates shows only in small pages. So some chunks are left
//! small as *probes*. A probe that turns out dense earns a *grant* of huge chunks, and a second
//! in a row earns a larger one. A probe is looked at only after one more chunk has opened,
//! since the newest slabs and blocks have not been written yet.
//!
//! A small heap gets no huge page, unless it is in a *hurry*: it is written so fast that the faults of
//! its small pages take a large share of the time, as in a burst of loading.

use core::ops::Range;
use core::time::Duration;

use crate::os::HUGE_PAGE;
use crate::pages::step::Moment;

/// The heap's newest huge page may be all but unused. From this size on that is a small share.
const LEAST_HEAP: usize = 4 * HUGE_PAGE;
/// The first grant and the largest. A probe takes as long to fault in as eight huge pages, and a grant
/// is what is wasted if a program stops writing what it allocates.
const GRANTS: (usize, usize) = (16, 64);
/// Small pages fault in at 1 to 5 bytes a nanosecond, so at this many bytes a microsecond that takes
/// from a tenth to half of the time.
const HURRIED_RATE: u128 = 500;
/// And this many fifths of what was handed out must be written. A program touches a quarter to a third
/// at once just by opening a slab for each size, and by reserving room in its vectors.
const HURRIED_FIFTHS: usize = 2;
/// Spare time supplies up to this share of the heap ahead of its growth.
const AHEAD_SHARE: usize = 8;
/// A heap counts as growing for this many milliseconds after it last did.
const GROWS_FOR: u32 = 1000;

/// How a block is likely to be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Writes {
    /// From its start, as far as it is needed, like a vector.
    FromStart,
    /// Anywhere, and perhaps hardly at all, like a table of zeroes.
    Anywhere,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Density {
    Sparse,
    Dense,
    /// So dense that a huge page would cost no more.
    Full,
}

impl Density {
    /// Of a chunk that has handed out `held` bytes. `None` if that is too little to tell.
    pub(crate) fn of(resident: usize, held: usize) -> Option<Self> {
        match resident {
            _ if held < HUGE_PAGE / 2 => None,
            _ if resident >= HUGE_PAGE / 16 * 15 => Some(Self::Full),
            _ if resident >= held / 4 * 3 => Some(Self::Dense),
            _ => Some(Self::Sparse),
        }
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
    is_sparse: bool,
    was_hurried: bool,
    /// Every small chunk below this has been considered for merging.
    merged_to: usize,
    /// The heap's top at the last spare time, its largest recent rise, and when it last rose.
    top: Option<usize>,
    burst: usize,
    rose_at: Moment,
}

impl Growth {
    /// The chunk to look at, if it is time.
    pub(crate) fn take_probe(&mut self) -> Option<usize> {
        self.probe.take_if(|_| self.is_ripe)
    }

    /// Notes what a probe showed.
    pub(crate) fn observe(&mut self, density: Option<Density>) {
        if let Some(density) = density {
            self.is_sparse = density == Density::Sparse;
            self.streak =
                if self.is_sparse { 0 } else { (4 * self.streak).clamp(GRANTS.0, GRANTS.1) };
        }
        self.granted = self.streak;
    }

    /// Whether a heap that holds this many bytes gets no huge pages.
    pub(crate) fn is_small(&self, held: usize) -> bool {
        held < LEAST_HEAP && !self.was_hurried
    }

    /// Notes that a small heap has handed out `held` new bytes in this time, and written some.
    pub(crate) fn observe_pace(&mut self, written: usize, held: usize, time: Duration) {
        if written > held / 5 * HURRIED_FIFTHS && written as u128 >= time.as_micros() * HURRIED_RATE
        {
            (self.was_hurried, self.probe) = (true, None);
            self.observe(Some(Density::Dense));
        }
    }

    pub(crate) fn has_grant(&self) -> bool {
        self.granted != 0 || self.probe.is_some() && self.streak != 0
    }

    /// Decides for a new chunk, in a heap that is about to hold `held` bytes. An *interior* chunk
    /// lies deep in a block that is written from its start, so it wastes little unless such blocks
    /// have been seen to be sparse.
    pub(crate) fn wants_huge(&mut self, chunk: usize, is_interior: bool, held: usize) -> bool {
        if self.is_small(held) {
            (self.granted, self.streak) = (0, self.streak.min(1));
        } else if is_interior && !self.is_sparse {
            return true;
        } else if self.granted != 0 {
            self.granted -= 1;
            return true;
        }
        self.is_ripe = self.probe.is_some();
        self.probe.get_or_insert(chunk);
        self.merged_to = self.merged_to.min(chunk);
        // While a probe ripens, the last verdict stands.
        self.is_ripe && self.streak != 0 && !self.is_small(held)
    }

    /// The chunks that may have been left small and not yet considered for merging, in a heap that
    /// holds `held` bytes up to the chunk `top`. The newest are still being written.
    pub(crate) fn unmerged(&self, top: usize, held: usize) -> Range<usize> {
        self.merged_to..if held < LEAST_HEAP { 0 } else { top.saturating_sub(2) }
    }

    pub(crate) fn note_merged_to(&mut self, chunk: usize) {
        self.merged_to = chunk;
    }

    /// How many chunks to supply above `top`, in spare time: as many as the heap has lately grown
    /// by between two such times.
    pub(crate) fn appetite(&mut self, top: usize, held_chunks: usize, now: Moment) -> usize {
        match top.saturating_sub(self.top.replace(top).unwrap_or(top)) {
            0 if now.since(self.rose_at) >= GROWS_FOR => self.burst = 0,
            0 => {}
            rise => (self.burst, self.rose_at) = (self.burst.max(rise), now),
        }
        self.burst.min(held_chunks / AHEAD_SHARE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Opens these chunks one by one, and counts the huge ones.
    fn grow(growth: &mut Growth, chunks: Range<usize>, density: Density) -> usize {
        let open = |&chunk: &usize| {
            if growth.take_probe().is_some() {
                growth.observe(Some(density));
            }
            growth.wants_huge(chunk, false, chunk * HUGE_PAGE)
        };
        chunks.filter(open).count()
    }

    #[test]
    fn only_a_heap_that_is_large_and_dense_gets_huge_pages() {
        assert_eq!(grow(&mut Growth::default(), 0..500, Density::Sparse), 0);
        let mut growth = Growth::default();
        assert_eq!(grow(&mut growth, 0..LEAST_HEAP / HUGE_PAGE, Density::Full), 0);
        assert!(grow(&mut growth, 4..504, Density::Dense) >= 485);
        assert!(grow(&mut growth, 504..1000, Density::Sparse) <= GRANTS.1 + 1);
        assert!(!growth.wants_huge(1000, true, usize::MAX));
    }

    #[test]
    fn a_small_heap_gets_huge_pages_only_if_it_has_written_much_in_little_time() {
        for (kib, micros, huge) in [(512, 500, 3), (512, 5000, 0), (256, 1, 0)] {
            let mut growth = Growth::default();
            growth.observe_pace(kib << 10, 1 << 20, Duration::from_micros(micros));
            assert_eq!(grow(&mut growth, 1..4, Density::Dense), huge);
        }
    }

    #[test]
    fn spare_time_supplies_a_heap_only_while_it_grows() {
        let mut growth = Growth::default();
        let turns = [(80, 0), (80, 16), (83, 32), (84, 48), (84, 900), (84, 1100), (200, 1116)];
        let appetites = turns.map(|(top, millis)| growth.appetite(top, top, Moment(millis)));
        assert_eq!(appetites, [0, 0, 3, 3, 3, 0, 200 / AHEAD_SHARE]);
    }
}
