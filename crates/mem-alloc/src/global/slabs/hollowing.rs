//! *Hollowing* gives back the free pages of slabs that a few live blocks keep, as the survivors of a level do.
//!
//! Those pages stay usable, so allocation need not know. But spare time cannot supply them again, and the
//! frames that refill them take their faults. So only a trim hollows, and upkeep does not.
//!
//! The invariants are the parent module's, and:
//! 5. `next_to_hollow` is `NONE`, or a slab on the `open` list.

use core::ops::Range;

use super::Slabs;
use crate::global::class::Shape;
use crate::global::reservation::SlabMap;
use crate::global::runs::Runs;
use crate::global::{NONE, UNIT};
use crate::lock::Lock;
use crate::{align_down, os};

/// A smaller class has too little to give for the huge pages that it would break up.
const LEAST_BYTES: usize = 1 << 20;

impl Slabs {
    /// Begins a walk over the open slabs. Trims that race share one.
    pub(in crate::global) fn begin_hollowing(&mut self) {
        if os::PAGED && self.units * UNIT > LEAST_BYTES {
            self.next_to_hollow = self.open;
        }
    }

    /// Hollows the next slab, and says how many bytes that gave back. `None` if the walk is over.
    ///
    /// # Safety
    ///
    /// As for [`take`](Self::take).
    pub(in crate::global) unsafe fn hollow_next(
        &mut self,
        shape: Shape,
        runs: &Lock<Runs>,
    ) -> Option<usize> {
        let (map, first) = (self.map.filter(|_| self.next_to_hollow != NONE)?, self.next_to_hollow);
        // SAFETY: the slab is open (5), and so ours (1).
        let (slab, start) = unsafe { (map.slab(first).as_mut(), map.start_of(first)) };
        self.next_to_hollow = slab.next;

        let (page, base) = (os::page_size(), start.addr().get());
        let skipped = base.next_multiple_of(page) - base;
        let end = align_down(base + slab.units() * UNIT, page).saturating_sub(base);
        let is_free =
            |at: usize| slab.are_free(at / shape.size()..(at + page).div_ceil(shape.size()));
        let pages = (skipped..end).step_by(page).zip(0..u32::BITS);
        let free = pages.fold(0u32, |bits, (at, nth)| bits | u32::from(is_free(at)) << nth);
        let earlier = core::mem::replace(&mut slab.hollow_pages, free.count_ones() as u8);
        let new = usize::from(slab.hollow_pages - earlier);
        for pages in stretches(free).filter(|_| new != 0) {
            // SAFETY: these are whole pages of the slab, on which every block is free. None can be
            // taken while we have the class's lock (1).
            runs.with(|runs| unsafe {
                let start = start.add(skipped + pages.start as usize * page);
                runs.discard_in_slab(start, pages.len() * page);
            });
        }
        Some(new * page)
    }
}

/// Call this when blocks have been taken from a slab that is hollow.
///
/// # Safety
///
/// The slab is the caller's (1).
#[cold]
#[inline(never)]
pub(super) unsafe fn note_refilling(map: SlabMap, first: u32, runs: &Lock<Runs>) {
    // SAFETY: the caller's promise.
    unsafe { map.slab(first).as_mut().hollow_pages = 0 };
    runs.with(|runs| runs.note_refilled(first as usize));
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
