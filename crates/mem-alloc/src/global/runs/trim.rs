//! Giving free pages back to the OS. The invariants are the parent module's.

use core::ops::Range;
use core::ptr::NonNull;

use super::opening::{chunks_under, units_of_chunks};
use super::{Reserved, Runs};
use crate::os;
use crate::pages::chunk::{Age, Chunk, UNIT, units_per_page};
use crate::pages::step::Step;

/// A huge page spares the TLB, so it is not broken up for fewer idle units than this, unless they are
/// all that it holds. Nor is it while growth is about to use any of it.
const WORTH_A_SPLIT: usize = Chunk::UNITS / 8;

/// How far a trim has come. It only moves on, so it ends however fast other threads free.
#[derive(Default)]
pub(in super::super) struct Sweep {
    chunk: usize,
    stretches: usize,
}

impl Runs {
    /// Looks at one chunk, gives back at most one stretch of free pages and `max_bytes`, and says
    /// how many bytes that held. `None` at the end of the heap or of the budget.
    pub(in super::super) fn trim_once(
        &mut self,
        sweep: &mut Sweep,
        max_bytes: usize,
    ) -> Option<usize> {
        let heap = self.reserved.as_mut().filter(|_| max_bytes >= os::page_size())?;
        let chunks = heap.reservation.chunks();
        let index = heap.decay.first_listed(sweep.chunk, chunks.len())?;
        let stretches = if index == sweep.chunk { sweep.stretches + 1 } else { 1 };
        *sweep = match stretches {
            ..Chunk::UNITS => Sweep { chunk: index, stretches },
            _ => Sweep { chunk: index + 1, stretches: 0 },
        };
        let Some(spare) = chunks[index].first_spare(Age::Any, units_per_page()) else {
            heap.unlist(index);
            return Some(0);
        };
        Some(heap.give_back(index, spare, max_bytes))
    }

    /// Takes the round one turn further. `None` if the round or the step is over.
    pub(in super::super) fn turn(&mut self, step: &mut Step) -> Option<()> {
        let heap = self.reserved.as_mut()?;
        heap.forget_past_load(step.now);
        let chunks = heap.reservation.chunks();
        let index = heap.decay.due(step.now, chunks.len())?;
        let (chunk, page, max_bytes) = (&mut chunks[index], units_per_page(), step.turn()?);
        let enough = WORTH_A_SPLIT.min(chunk.held_units());
        let worth_it =
            !chunk.is_huge || !chunk.is_wanted() && chunk.spare_units(Age::Idle, page) >= enough;
        match chunk.first_spare(Age::Idle, page).filter(|_| worth_it) {
            Some(spare) => step.note_given(heap.give_back(index, spare, max_bytes)),
            None => {
                chunk.age();
                if chunk.first_spare(Age::Any, page).is_none() {
                    heap.unlist(index);
                }
                heap.decay.pass();
            }
        }
        Some(())
    }

    /// Gives back pages that stay part of their slab, and usable.
    ///
    /// # Safety
    ///
    /// They are whole pages of a slab, at least one, and no block on them is in use.
    pub(in super::super) unsafe fn discard_in_slab(&mut self, start: NonNull<u8>, len: usize) {
        let Some((heap, run)) = self.run_of(start, len) else { return };
        for index in chunks_under(&run) {
            heap.break_up(index);
            heap.reservation.chunks()[index].zeroings = 0;
        }
        // SAFETY: the caller's promise.
        os::discard(unsafe { heap.reservation.pages(run).dead() });
    }

    /// How many rounds have ended. There is about one a second.
    pub(in super::super) fn rounds(&self) -> u32 {
        self.reserved.as_ref().map_or(0, |heap| heap.decay.rounds())
    }
}

impl Reserved {
    /// Leaves a chunk that has no spare page. Spare time may have opened it and then supplied nothing.
    fn unlist(&mut self, index: usize) {
        let chunk = &self.reservation.chunks()[index];
        if chunk.is_open && chunk.held_units() == 0 {
            // SAFETY: no unit of it is in use (1).
            unsafe { self.reservation.close(index, self.holes.bottom()) };
        }
        self.decay.unlist(index);
    }

    /// Call this before part of a chunk goes back. The kernel would merge what is left into a new huge
    /// page, holes and all.
    fn break_up(&mut self, index: usize) {
        if self.reservation.chunks()[index].is_huge {
            self.set_huge(index..index + 1, false);
        }
    }

    /// Gives back the start of `spare`, a stretch within a chunk, and says how many bytes it held.
    /// `max_bytes` is at least a page. If the OS keeps the pages, as it does when they are locked,
    /// the chunk is left until its next free.
    fn give_back(&mut self, index: usize, spare: Range<usize>, max_bytes: usize) -> usize {
        let most = max_bytes / os::page_size() * units_per_page();
        let spare = spare.start..spare.start + spare.len().min(most);
        let (whole, chunk) = (units_of_chunks(index..index + 1), &self.reservation.chunks()[index]);
        let closes = chunk.holds_only(spare.clone());
        if !closes {
            self.break_up(index);
        }
        // A huge page also holds units that were never used, so a chunk that closes goes whole.
        let run = if closes { whole } else { whole.start + spare.start..whole.start + spare.end };
        // SAFETY: these are whole pages, and no unit of them is in use (1).
        let is_gone = unsafe {
            if closes {
                self.reservation.close(index, self.holes.bottom())
            } else {
                self.reservation.purge(run.clone())
            }
        };
        if !is_gone {
            self.decay.unlist(index);
            return 0;
        }
        self.reservation.chunks()[index].zeroings = 0;
        self.mark_clean(run) * UNIT
    }
}
