//! Giving back the free pages of slabs that a few live blocks keep, as the survivors of a level do.
//!
//! A *pass* walks a class's open slabs and counts the pages on which every block is free. If the last pass
//! found many, it *hollows* each slab whose count has stayed the same since then. Those pages stay usable,
//! so allocation need not know. A slab is hollowed again only once its count has changed.
//!
//! The invariants are the parent module's, and:
//! 5. A pass's `next` is `NONE`, or a slab on the `open` list.

use core::ops::Range;

use super::Slabs;
use crate::global::class::Shape;
use crate::global::reservation::SlabMap;
use crate::global::runs::Runs;
use crate::global::{NONE, UNIT};
use crate::lock::Lock;
use crate::{align_down, os};

/// A class is hollowed if it has so many bytes in free pages, and they are one part in `LEAST_SHARE` of it.
/// Fewer are not worth the huge pages that would be broken up.
const LEAST_BYTES: usize = 1 << 20;
const LEAST_SHARE: usize = 4;
/// How many slabs one turn looks at, if it hollows none. That takes some microseconds.
const SLABS_A_TURN: usize = 32;
/// The bit of a slab's `seen` that says it has been hollowed. The others count its free pages.
const HOLLOWED: u8 = 0x80;

pub(super) struct Pass {
    pub(super) next: u32,
    /// The round of upkeep in which it began.
    round: u32,
    /// The bytes of the free pages that it has met, and whether the pass before met enough.
    found: usize,
    may_hollow: bool,
}

impl Pass {
    pub(super) const NONE: Self = Self { next: NONE, round: 0, found: 0, may_hollow: false };
}

impl Slabs {
    /// Begins a pass if this `round` has had none, and says whether one is under way.
    pub(in crate::global) fn has_pass_in(&mut self, round: u32) -> bool {
        if self.pass.next == NONE && self.pass.round != round {
            self.begin_pass(round);
        }
        self.pass.next != NONE
    }

    /// Begins a pass now, in place of any that is under way.
    pub(in crate::global) fn restart_pass(&mut self) {
        self.begin_pass(self.pass.round);
    }

    fn begin_pass(&mut self, round: u32) {
        let bytes = self.units * UNIT;
        let next = if os::PAGED && bytes > LEAST_BYTES { self.open } else { NONE };
        let may_hollow = self.pass.found >= LEAST_BYTES.max(bytes / LEAST_SHARE);
        self.pass = Pass { next, round, found: 0, may_hollow };
    }

    /// Takes the pass one turn further, and says how many bytes that gave back. `None` if it is over.
    ///
    /// # Safety
    ///
    /// As for [`take`](Self::take).
    pub(in crate::global) unsafe fn hollow_some(
        &mut self,
        shape: Shape,
        runs: &Lock<Runs>,
    ) -> Option<usize> {
        let map = self.map.filter(|_| self.pass.next != NONE)?;
        for _ in 0..SLABS_A_TURN {
            let first = self.pass.next;
            if first == NONE {
                break;
            }
            // SAFETY: the slab is open (5), and so ours (1).
            let given = unsafe { self.visit(map, first, shape, runs) };
            if given != 0 {
                return Some(given);
            }
        }
        Some(0)
    }

    /// # Safety
    ///
    /// The slab is on the open list, and `shape` and `runs` are those of [`take`](Self::take).
    unsafe fn visit(&mut self, map: SlabMap, first: u32, shape: Shape, runs: &Lock<Runs>) -> usize {
        // SAFETY: an open slab is ours (1).
        let (slab, start) = unsafe { (map.slab(first).as_mut(), map.start_of(first)) };
        let (page, base) = (os::page_size(), start.addr().get());
        let end = align_down(base + slab.units() * UNIT, page).saturating_sub(base);
        let offsets = (base.next_multiple_of(page) - base..end).step_by(page);
        let is_free =
            |at: usize| slab.are_free(at / shape.size()..(at + page).div_ceil(shape.size()));
        let free = offsets.take(u32::BITS as usize).zip(0..);
        let free = free.fold(0u32, |bits, (at, nth)| bits | u32::from(is_free(at)) << nth);

        let count = free.count_ones() as u8;
        self.pass.next = slab.next;
        self.pass.found += usize::from(count) * page;
        if slab.seen & !HOLLOWED != count {
            slab.seen = count;
            return 0;
        } else if slab.seen & HOLLOWED != 0 || count == 0 || !self.pass.may_hollow {
            return 0;
        }
        let offset = |nth: u32| base.next_multiple_of(page) - base + nth as usize * page;
        let hollow = |runs: &mut Runs| {
            for pages in stretches(free) {
                // SAFETY: these are whole pages of the slab, on which every block is free. None can be
                // taken while we have the class's lock (1).
                unsafe { runs.discard_in_slab(start.add(offset(pages.start)), pages.len() * page) };
            }
        };
        // If another thread has the lock, the next pass tries again.
        runs.try_with(hollow).map_or(0, |()| {
            slab.seen |= HOLLOWED;
            usize::from(count) * page
        })
    }
}

/// The numbers of the set bits, in stretches.
fn stretches(mut bits: u32) -> impl Iterator<Item = Range<u32>> {
    core::iter::from_fn(move || {
        let start = (bits != 0).then(|| bits.trailing_zeros())?;
        let end = start + (bits >> start).trailing_ones();
        bits &= u32::MAX.unbounded_shl(end);
        Some(start..end)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stretches_have_each_set_bit_once_and_do_not_touch() {
        assert!(stretches(0b1101_1100).eq([2..5, 6..8]));
        assert!(stretches(u32::MAX).flatten().eq(0..32) && stretches(0).next().is_none());
    }
}
