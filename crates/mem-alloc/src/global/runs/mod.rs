//! Runs of whole units, for slabs and large blocks, from one reservation.
//!
//! Invariants:
//! 1. `holes` and the chunks' bitmaps agree on which units are in use.
//! 2. A free unit that is not dirty is zero once it is committed.
//! 3. A chunk that is not open has no unit that is held.

mod opening;
mod supply;
#[cfg(all(test, any(unix, windows)))]
mod tests;
mod trim;

use core::alloc::Layout;
use core::ops::Range;
use core::ptr::NonNull;
use std::time::Instant;

use super::appetite::Appetite;
use super::holes::{Holes, Place};
use super::reservation::{Reservation, SlabMap};
use super::units_of;
use crate::Stats;
use crate::pages::chunk::{self, Change, Chunk, UNIT};
use crate::pages::decay::Decay;
use crate::pages::huge::{Ending, Growth, Rest, Writes};
pub(super) use supply::{HugePages, Slice};
pub(super) use trim::Sweep;

const ROOMY: usize = 256 << 20;

struct Reserved {
    reservation: Reservation,
    /// Counts of units, in the words of [`chunk`].
    used: usize,
    peak: usize,
    held: usize,
    ahead: usize,
    appetite: Appetite,
    holes: Holes,
    decay: Decay,
    growth: Growth,
    ending: Ending,
    /// The chunk that a run opened last and when, in a heap that may hurry.
    newest: Option<(usize, Instant)>,
    /// The unit at which that chunk's trial ends, or `usize::MAX` if it has none.
    trial_end: usize,
    /// No chunk is merged at the end of its trial while this lasts.
    rest: Rest,
}

/// Reserves on first use.
pub(super) struct Runs {
    most_bytes: usize,
    reserved: Option<Reserved>,
}

impl Runs {
    pub(super) const fn new(most_bytes: usize) -> Self {
        Self { most_bytes, reserved: None }
    }

    #[inline]
    fn reserved(&mut self) -> Option<&mut Reserved> {
        if self.reserved.is_none() {
            self.reserve();
        }
        self.reserved.as_mut()
    }

    #[cold]
    fn reserve(&mut self) {
        let Some(reservation) = Reservation::new(self.most_bytes) else { return };
        // A heap with room to spare starts in the last quarter of its first chunk, so that it learns sooner
        // whether it is in a hurry.
        let is_roomy = reservation.capacity() >= ROOMY / UNIT;
        let first = if is_roomy { Chunk::UNITS / 4 * 3 } else { 0 };
        let holes = Holes::new(reservation.base().addr().get() / UNIT, first);
        let newest = is_roomy.then(|| (0, Instant::now()));
        self.reserved = Some(Reserved {
            reservation,
            used: 0,
            peak: 0,
            held: 0,
            ahead: 0,
            appetite: Appetite::new(),
            holes,
            decay: Decay::new(),
            growth: Growth::default(),
            ending: Ending::default(),
            newest,
            trial_end: usize::MAX,
            rest: Rest::default(),
        });
    }

    /// The heap and the units of a block, if it came from here.
    #[inline]
    fn run_of(&mut self, block: NonNull<u8>, size: usize) -> Option<(&mut Reserved, Range<usize>)> {
        let heap = self.reserved.as_mut()?;
        let first = block.addr().get().wrapping_sub(heap.reservation.base().addr().get()) / UNIT;
        (first < heap.reservation.capacity()).then(|| (heap, first..first + units_of(size)))
    }

    /// A pointer with the provenance of every block.
    pub(super) fn base(&self) -> Option<NonNull<u8>> {
        Some(self.reserved.as_ref()?.reservation.base())
    }

    pub(super) fn addresses(&self) -> Range<usize> {
        self.reserved.as_ref().map_or(0..0, |heap| {
            let start = heap.reservation.base().addr().get();
            start..start + heap.reservation.capacity() * UNIT
        })
    }

    #[cfg(has_malloc)]
    pub(super) fn reservation(&self) -> Option<&Reservation> {
        Some(&self.reserved.as_ref()?.reservation)
    }

    /// Whether a block came from here.
    pub(super) fn holds(&mut self, block: NonNull<u8>) -> bool {
        self.run_of(block, 0).is_some()
    }

    pub(super) fn allocate_slab(&mut self, units: usize) -> Option<(SlabMap, u32)> {
        let heap = self.reserved()?;
        let first = heap.allocate(units, 1, Writes::FromStart)?;
        Some((heap.reservation.slab_map(), first as u32))
    }

    /// As [`allocate`](Self::allocate), unless that takes room which slabs may need.
    #[inline]
    pub(super) fn allocate_if_spare(
        &mut self,
        layout: Layout,
        writes: Writes,
    ) -> Option<NonNull<u8>> {
        self.reserved()?
            .can_spare(units_of(layout.size()))
            .then(|| self.allocate(layout, writes))?
    }

    #[inline]
    pub(super) fn allocate(&mut self, layout: Layout, writes: Writes) -> Option<NonNull<u8>> {
        let heap = self.reserved()?;
        let first = heap.allocate(units_of(layout.size()), units_of(layout.align()), writes)?;
        // SAFETY: the run lies in the reservation.
        Some(unsafe { heap.reservation.base().add(first * UNIT) })
    }

    /// The first bytes of a new block, from offset `from` on, that may not be zero. They lie in one
    /// chunk, whose `zeroings` come with them.
    pub(super) fn first_dirty(
        &mut self,
        block: NonNull<u8>,
        size: usize,
        from: usize,
    ) -> Option<(Range<usize>, u8)> {
        let (heap, run) = self.run_of(block, size)?;
        let chunks = heap.reservation.chunks();
        let dirty = chunk::first_dirty(chunks, run.start + from / UNIT..run.end)?;
        let bytes = (dirty.start - run.start) * UNIT..size.min((dirty.end - run.start) * UNIT);
        Some((bytes, chunks[dirty.start / Chunk::UNITS].zeroings))
    }

    /// Sets the `zeroings` of the chunk that holds a byte of a live block.
    pub(super) fn set_zeroings(&mut self, byte: NonNull<u8>, zeroings: u8) {
        if let Some((heap, run)) = self.run_of(byte, 0) {
            heap.reservation.chunks()[run.start / Chunk::UNITS].zeroings = zeroings;
        }
    }

    /// False, and nothing changes, if the block did not come from here.
    ///
    /// # Safety
    ///
    /// `block` is a live block of `size` bytes. It is not used again.
    #[inline]
    pub(super) unsafe fn free(&mut self, block: NonNull<u8>, size: usize) -> bool {
        self.run_of(block, size).map(|(heap, run)| heap.free(run)).is_some()
    }

    /// # Safety
    ///
    /// As for [`free`](Self::free), and the OS has taken the pages of its `emptied` bytes.
    pub(super) unsafe fn free_emptied(
        &mut self,
        block: NonNull<u8>,
        size: usize,
        emptied: Range<usize>,
    ) {
        if let Some((heap, run)) = self.run_of(block, size) {
            heap.free(run.clone());
            let emptied = run.start + emptied.start / UNIT..run.start + emptied.end / UNIT;
            heap.mark_clean(emptied);
        }
    }

    /// # Safety
    ///
    /// `block` is a live block of `old` bytes. On success it is one of `new` bytes.
    pub(super) unsafe fn resize_in_place(
        &mut self,
        block: NonNull<u8>,
        old: usize,
        new: usize,
    ) -> Option<NonNull<u8>> {
        let (heap, run) = self.run_of(block, old)?;
        let end = run.start + units_of(new);
        if end < run.end {
            heap.free(end..run.end);
        } else if end > run.end {
            let place = heap.holes.find_at(heap.reservation.tables().0, run.end, end - run.end)?;
            (heap.can_spare(place.run.len()) && heap.take(&place, Writes::FromStart))
                .then_some(())?;
        }
        Some(heap.reservation.base().with_addr(block.addr()))
    }

    pub(super) fn stats(&self) -> Stats {
        self.reserved.as_ref().map_or_else(Stats::default, |heap| {
            let capacity = heap.reservation.capacity();
            Stats::new(heap.used * UNIT, heap.peak * UNIT, heap.held * UNIT, capacity * UNIT)
        })
    }
}

impl Reserved {
    /// Slabs can live nowhere else, so large blocks leave them half.
    #[inline]
    fn can_spare(&self, units: usize) -> bool {
        self.used + units <= self.reservation.capacity() / 2
    }

    #[inline]
    fn allocate(&mut self, units: usize, align: usize, writes: Writes) -> Option<usize> {
        let place = self.holes.find(self.reservation.tables().0, units, align)?;
        self.take(&place, writes).then_some(place.run.start)
    }

    #[inline]
    fn take(&mut self, place: &Place, writes: Writes) -> bool {
        let run = &place.run;
        if run.end > self.trial_end {
            self.end_trial(run);
        }
        if !(self.reservation.reach(run.end)
            && self.reservation.commit_run(run)
            && self.open(run, writes))
        {
            return false;
        }
        let (edges, chunks) = self.reservation.tables();
        self.holes.take(edges, place);
        let change = chunk::mark_used(chunks, run.clone());
        if change != Change::default() {
            self.note_growth(run, change);
        }
        self.used += run.len();
        self.peak = self.peak.max(self.used);
        true
    }

    #[inline(never)]
    fn note_growth(&mut self, run: &Range<usize>, change: Change) {
        self.note_refilled(run.clone());
        self.appetite.note(run.len(), change.held + change.ahead);
        self.ahead -= change.ahead;
        self.set_held(self.held + change.held);
    }

    /// Notes that the OS has taken the pages of free units, and says how many of those were held.
    fn mark_clean(&mut self, run: Range<usize>) -> usize {
        let change = chunk::mark_clean(self.reservation.chunks(), run);
        self.ahead -= change.ahead;
        self.set_held(self.held - change.held);
        change.held
    }

    fn set_held(&mut self, units: usize) {
        self.reservation.count(core::mem::replace(&mut self.held, units), units);
    }

    #[inline]
    fn free(&mut self, run: Range<usize>) {
        let (edges, chunks) = self.reservation.tables();
        self.used -= run.len();
        self.decay.list(run.start / Chunk::UNITS..=(run.end - 1) / Chunk::UNITS);
        chunk::mark_free(chunks, run.clone());
        self.holes.give(edges, run);
    }
}
