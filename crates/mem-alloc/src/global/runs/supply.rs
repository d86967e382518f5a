//! Bringing into memory, in spare time, the free units that the next runs are likely to take. The
//! invariants are the parent module's.
//!
//! A run goes into the smallest hole that fits it, and failing that above the top. So a *plan* walks
//! the holes from the smallest, and then the top, until it has found what the appetite wants. Other
//! threads may allocate meanwhile, so each slice of the plan looks at its units again.

use core::ops::Range;
use core::ptr::NonNull;

use super::opening::units_of_chunks;
use super::{Reserved, Runs};
use crate::global::slab::Slab;
use crate::os;
use crate::pages::chunk::{self, Chunk, UNIT, units_per_page};
use crate::pages::step::Moment;
use crate::pages::touch::{SAMPLE_STRIDE, touch};

/// A plan looks at no more holes than this, which takes some 20 µs.
const MOST_HOLES: usize = 512;
/// And it lists no more places. The next plan goes on where it had no room.
const MOST_PLACES: usize = 64;

/// Five seconds of spare time supply hardly more than this.
const MOST_LOAD: usize = 2 << 30;

/// The free units to bring into memory, in the order in which they will be wanted.
pub(in super::super) struct Plan {
    places: [Range<usize>; MOST_PLACES],
    left: Range<usize>,
    /// No more units than this may be ahead, wherever earlier plans have left them.
    most_ahead: usize,
}

/// When there is time to make a huge page.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in super::super) enum HugePages {
    Now,
    NextStep,
    /// The steps are too short, so small pages are supplied in its place.
    Never,
}

pub(in super::super) enum Slice {
    Done,
    /// A huge page that counts as supplied. The caller faults it in, with no lock held.
    Huge(NonNull<u8>),
}

impl Plan {
    fn add(&mut self, place: Range<usize>) {
        if let Some(slot) = self.places.get_mut(self.left.end) {
            (*slot, self.left.end) = (place, self.left.end + 1);
        }
    }
}

impl Runs {
    /// Has the next plans make ready for this many new bytes.
    pub(in super::super) fn expect_load(&mut self, bytes: usize, now: Moment) {
        let Some(heap) = self.reserved() else { return };
        let mut bytes = bytes.min(MOST_LOAD).min(heap.reservation.capacity() / 2 * UNIT);
        // A mistaken figure must not fill the machine.
        while !os::could_fit(bytes.saturating_mul(4)) {
            bytes /= 2;
        }
        heap.appetite.expect_load(bytes / UNIT, now);
        heap.growth.expect_load(bytes);
    }

    /// Ends a burst of growth, and spares what is wanted from the present round of giving back.
    /// `None` if all of that is in memory.
    pub(in super::super) fn plan(&mut self, now: Moment) -> Option<Plan> {
        let heap = self.reserved.as_mut()?;
        heap.observe();
        let wanted = heap.appetite.wanted(heap.used, heap.growth.is_dense(), now);
        (wanted != 0).then(|| heap.plan(wanted)).filter(|plan| !plan.left.is_empty())
    }

    /// Does the next slice of a plan, if there is one and it can be done now.
    pub(in super::super) fn supply(&mut self, plan: &mut Plan, huge: HugePages) -> Option<Slice> {
        let heap = self.reserved.as_mut()?;
        let place = plan.places[plan.left.clone()].first_mut()?;
        let room = plan.most_ahead.checked_sub(heap.ahead)?;
        let Some(lacking) = chunk::first_lacking(heap.reservation.chunks(), place.clone()) else {
            plan.left.start += 1;
            return Some(Slice::Done);
        };
        let index = lacking.start / Chunk::UNITS;
        let whole = units_of_chunks(index..index + 1);
        let is_new = heap.reservation.chunks()[index].held_units() == 0;
        // In a large heap a new chunk is a huge page or a probe, and half of either is of no use.
        let has_room = !is_new || room >= Chunk::UNITS || heap.growth.is_small(heap.held * UNIT);
        (has_room && heap.open_ahead(index)).then_some(())?;
        let is_huge = heap.reservation.chunks()[index].is_huge;
        if is_huge && (huge != HugePages::Never || !is_new) {
            // If the chunk is in use, its huge page is in memory already.
            (!is_new || huge == HugePages::Now).then_some(())?;
            place.start = whole.end.min(place.end);
            heap.note_supplied(whole.clone(), is_new);
            let page = heap.reservation.pages(whole).start();
            return Some(if is_new { Slice::Huge(page) } else { Slice::Done });
        } else if is_huge {
            heap.set_huge(index..index + 1, false);
            heap.growth.note_left_small(index);
        }
        let (page, stride) = (units_per_page(), SAMPLE_STRIDE * units_per_page());
        let start = lacking.start.next_multiple_of(page);
        place.start = (start + 1).next_multiple_of(stride).min(lacking.end);
        let sample = usize::from(heap.growth.is_probe(index) && start.is_multiple_of(stride));
        let slice = start + sample * page..place.start / page * page;
        if !slice.is_empty() {
            (slice.len() <= room && heap.reservation.commit_run(&slice)).then_some(())?;
            // SAFETY: these are whole pages of an open chunk, and none of their units is in use (1).
            touch(unsafe { heap.reservation.pages(slice.clone()).dead() });
            heap.note_supplied(slice, is_new);
        }
        Some(Slice::Done)
    }
}

impl Reserved {
    /// A load that has come, or is overdue, earns no more huge pages.
    pub(super) fn forget_past_load(&mut self, now: Moment) {
        if self.appetite.load(now) == 0 {
            self.growth.expect_load(0);
        }
    }

    fn plan(&mut self, wanted: usize) -> Plan {
        let places = [const { 0..0 }; MOST_PLACES];
        // A huge page is supplied whole, so it may reach beyond what is wanted.
        let most_ahead = wanted.max((wanted + Chunk::UNITS).min(self.used / 4));
        let mut plan = Plan { places, left: 0..0, most_ahead };
        let mut claim = |chunks: &mut [Chunk], free: Range<usize>, wanted: usize| {
            let claim = chunk::claim(chunks, free.clone(), wanted);
            if claim.lacks_any {
                plan.add(free.start..claim.end);
            }
            claim.found
        };

        let mut wants = self.appetite.share_out(wanted);
        let (edges, chunks) = self.reservation.tables();
        let mut hole = None;
        for _ in 0..MOST_HOLES {
            let Some(least) = wants.least_hole() else { break };
            hole = self.holes.next_hole(edges, hole, least.max(Slab::LEAST_UNITS));
            let Some(hole) = hole.clone() else { break };
            wants.offer(hole.len(), |wanted| claim(chunks, hole, wanted));
        }
        // Units that were freed lately may lie above the top, and count for nothing.
        let (top, most) = (self.holes.top(), self.reservation.capacity() / 2);
        let end = most.min(top + (self.held - self.used) + wants.left());
        if wants.left() != 0 && top < end && self.reservation.reach(end) {
            claim(self.reservation.chunks(), top..end, wants.left());
        }
        plan
    }

    /// `run` lies in one chunk. If that `is_new`, its part of the tables is brought in too.
    fn note_supplied(&mut self, run: Range<usize>, is_new: bool) {
        let index = run.start / Chunk::UNITS;
        if is_new {
            self.reservation.populate_tables(units_of_chunks(index..index + 1));
        }
        let units = chunk::mark_supplied(self.reservation.chunks(), run);
        self.ahead += units;
        self.set_held(self.held + units);
    }
}
