//! Opening chunks as runs first reach them, as small pages or as a huge one. The invariants are the
//! parent module's.

use core::ops::Range;
use core::ptr::NonNull;
use std::time::{Duration, Instant};

use super::{Reserved, Runs};
use crate::os;
use crate::pages::chunk::{Chunk, UNIT};
use crate::pages::huge::{self, Density, Opening, Reach, Writes, Writing};

/// A chunk that opens with small pages is on *trial* until it has handed out this many units.
const TRIAL: usize = Chunk::UNITS / 4;

/// What the OS says of a chunk, in bytes.
struct Reading {
    resident: usize,
    /// What was handed out without having been supplied, and how much of that is in memory.
    given: usize,
    written: usize,
}

impl Reading {
    fn over(self, time: Duration) -> Writing {
        // A chunk that a large block passed over has handed out too little to tell.
        Writing { written: self.written, given: self.given.max(TRIAL * UNIT), time }
    }
}

pub(super) fn units_of_chunks(chunks: Range<usize>) -> Range<usize> {
    chunks.start * Chunk::UNITS..chunks.end * Chunk::UNITS
}

pub(super) fn chunks_under(run: &Range<usize>) -> Range<usize> {
    run.start / Chunk::UNITS..run.end.div_ceil(Chunk::UNITS)
}

impl Runs {
    /// Gives the chunks under a block one kind of page. Linux keeps each kind in a mapping of its
    /// own, and cannot move a block that lies in several.
    pub(in super::super) fn rejoin(&mut self, block: NonNull<u8>, size: usize) {
        let Some((heap, run)) = self.run_of(block, size) else { return };
        let under = chunks_under(&run);
        if heap.reservation.chunks()[under.clone()].iter().any(|chunk| chunk.is_huge) {
            heap.set_huge(under, huge::are_allowed());
        }
    }

    /// Looks at the next chunk of small pages, and gives its start if they are so full that a huge
    /// page would cost no more memory. The caller merges them.
    pub(in super::super) fn take_full_chunk(&mut self) -> Option<NonNull<u8>> {
        /// How many chunks one look may pass over.
        const STRIDE: usize = 256;
        let heap = self.reserved.as_mut()?;
        let top = heap.holes.top().div_ceil(Chunk::UNITS);
        let mut unmerged = heap.growth.unmerged(top, heap.held * UNIT);
        let (chunks, end) = (heap.reservation.chunks(), unmerged.start + STRIDE);
        let found = unmerged.find(|&at| at == end || chunks[at].is_open && !chunks[at].is_huge);
        heap.growth.note_merged_to(unmerged.start);
        let index = found.filter(|&at| !chunks[at].is_huge && huge::are_allowed())?;
        (heap.density(index)? == Density::Full).then_some(())?;
        heap.set_huge(index..index + 1, true);
        Some(heap.reservation.pages(units_of_chunks(index..index + 1)).start())
    }

    /// A slab at this unit is using pages again that it had given back.
    pub(in super::super) fn note_refilled(&mut self, unit: usize) {
        self.reserved.iter_mut().for_each(|heap| heap.note_refilled(unit..unit + 1));
    }
}

impl Reserved {
    /// The pages of `run` are coming into memory. If that fills a chunk of small ones, as where a huge page
    /// was broken up when some of it went back, upkeep should look at that chunk again.
    pub(super) fn note_refilled(&mut self, run: Range<usize>) {
        let chunks = self.reservation.chunks();
        let is_filled = |it: &Chunk| !it.is_huge && it.held_units() * UNIT >= Density::FULL_BYTES;
        if let Some(index) = chunks_under(&run).find(|&at| is_filled(&chunks[at])) {
            self.growth.note_left_small(index);
        }
    }

    /// Sees to it that every chunk under a free run is open. False if the OS refuses.
    #[inline]
    pub(super) fn open(&mut self, run: &Range<usize>, writes: Writes) -> bool {
        self.reservation.chunks()[chunks_under(run)].iter().all(|chunk| chunk.is_open)
            || self.open_slowly(run, Some(writes))
    }

    /// Opens a chunk that no run has reached yet. If none does, a round closes it again.
    pub(super) fn open_ahead(&mut self, index: usize) -> bool {
        self.decay.list(index..=index);
        self.reservation.chunks()[index].is_open
            || self.open_slowly(&units_of_chunks(index..index + 1), None)
    }

    /// `writes` is `None` if the run is not about to be taken.
    #[cold]
    fn open_slowly(&mut self, run: &Range<usize>, writes: Option<Writes>) -> bool {
        let under = chunks_under(run);
        if !self.reservation.commit_chunks(units_of_chunks(under.clone())) {
            return false;
        }
        let is_ending = writes.is_some() && self.observe_pace(run);
        self.observe();
        // A block that is filled from its start reaches these only once it has proved to be in use.
        let last = under.end - 1;
        let interior = run.start.div_ceil(Chunk::UNITS) + 1..last;
        let (held, is_allowed) = ((self.held + run.len()) * UNIT, huge::are_allowed());
        // Neighbours that change in the same way share a system call.
        let mut change = (under.start..under.start, false);
        for index in under {
            let chunk = &mut self.reservation.chunks()[index];
            if core::mem::replace(&mut chunk.is_open, true) {
                continue;
            }
            let was_huge = chunk.is_huge;
            let opening = match writes {
                Some(Writes::FromStart) if interior.contains(&index) => Opening::Interior,
                Some(_) if is_ending && index == last => Opening::Last,
                Some(_) => Opening::Edge,
                None => Opening::Ahead,
            };
            // Without huge pages the probes are still needed, to know whether to supply small ones.
            let is_huge = self.growth.wants_huge(index, opening, held) && is_allowed;
            if is_huge != was_huge && (change.0.end, change.1) == (index, is_huge) {
                change.0.end += 1;
            } else if is_huge != was_huge {
                let (chunks, is_huge) =
                    core::mem::replace(&mut change, (index..index + 1, is_huge));
                self.set_huge(chunks, is_huge);
            }
        }
        self.set_huge(change.0, change.1);
        // The runs that fill the rest of a huge page take no fault for it, and so should take none for
        // its part of the tables.
        let rest = run.end..units_of_chunks(last..last + 1).end;
        if self.reservation.chunks()[last].is_huge && !rest.is_empty() {
            self.reservation.populate_tables(rest);
        }
        let trial_end = last * Chunk::UNITS + TRIAL;
        if is_allowed && run.end <= trial_end && !self.reservation.chunks()[last].is_huge {
            self.trial_end = trial_end;
        }
        true
    }

    /// Makes the newest chunk a huge page after all, if its first quarter was written in a burst. Merging
    /// that quarter takes about as long as the faults of one more, so it must spare at least two.
    #[cold]
    pub(super) fn end_trial(&mut self, run: &Range<usize>) {
        let trial_end = core::mem::replace(&mut self.trial_end, usize::MAX);
        let index = trial_end / Chunk::UNITS;
        if let Some((newest, opened_at)) = self.newest
            && newest == index
            && run.start < trial_end + TRIAL
            && huge::are_allowed()
            && self.rest.is_over(crate::pages::now())
            && let Some(reading) = self.read(index)
            && self.growth.passes_trial(index, reading.over(opened_at.elapsed()), self.held * UNIT)
        {
            self.set_huge(index..index + 1, true);
            let chunk = self.reservation.pages(units_of_chunks(index..index + 1));
            self.rest.measure(crate::pages::now, || os::merge_into_huge_pages(chunk));
        }
    }

    /// Shows the policy how long the newest chunk has lasted, as a run is about to open others. Says
    /// whether growth may well end in the last of those.
    fn observe_pace(&mut self, run: &Range<usize>) -> bool {
        let under = chunks_under(run);
        let last = under.end - 1;
        let Some(newest) = self.newest.as_mut().filter(|newest| newest.0 != last) else {
            return false;
        };
        let (index, opened_at) = core::mem::replace(newest, (last, Instant::now()));
        let after = newest.1 - opened_at;
        if self.growth.is_small(self.held * UNIT)
            && let Some(reading) = self.read(index)
        {
            self.growth.observe_pace(reading.over(after));
        }
        let chunks = self.reservation.chunks()[under].iter().filter(|it| !it.is_open).count();
        let tail = (run.end - last * Chunk::UNITS) * UNIT;
        self.ending.is_near(Reach { chunks, after, tail }, (self.held + run.len()) * UNIT)
    }

    /// Shows the policy how much of its last probe has been written, if it wants to know.
    pub(super) fn observe(&mut self) {
        let Some(index) = self.growth.ripe_probe() else { return };
        let chunk = &self.reservation.chunks()[index];
        // Spare time has opened the probe and the chunk after it, and the runs have yet to come.
        let is_early = chunk.held_units() > chunk.handed_out_units() + Chunk::UNITS / 8;
        if !is_early {
            let density = self.density(index);
            self.growth.observe(density);
        }
    }

    /// `None` if the chunk has handed out too little to tell.
    fn density(&mut self, index: usize) -> Option<Density> {
        (self.reservation.chunks()[index].handed_out_units() >= Chunk::UNITS / 2).then_some(())?;
        let Reading { resident, written, given } = self.read(index).filter(|it| it.given != 0)?;
        Some(Density::of(resident, written, given))
    }

    fn read(&mut self, index: usize) -> Option<Reading> {
        let resident = self.reservation.resident_bytes(units_of_chunks(index..index + 1))?;
        let chunk = &self.reservation.chunks()[index];
        let (held, supplied) = (chunk.held_units() * UNIT, chunk.supplied_units() * UNIT);
        Some(Reading {
            resident,
            written: resident.saturating_sub(supplied),
            given: held - supplied,
        })
    }

    pub(super) fn set_huge(&mut self, chunks: Range<usize>, is_huge: bool) {
        if !chunks.is_empty() {
            self.reservation.allow_huge_pages(units_of_chunks(chunks.clone()), is_huge);
            self.reservation.chunks()[chunks].iter_mut().for_each(|chunk| chunk.is_huge = is_huge);
        }
    }
}
