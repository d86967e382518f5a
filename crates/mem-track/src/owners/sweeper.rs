//! Gives back the pages of the tables' parts whose blocks have all been freed.
//!
//! The fast path notes nothing for this. But about one call in each 32 KiB that a tag grows or
//! shrinks by takes the slow path, and that *stamps* its part with the time. A part that has lost many
//! blocks is therefore stamped, even if they came while their tag did not grow, and one that a loop
//! fills and empties in each frame has a fresh stamp.
//!
//! Once in each period a *pass* begins over the parts with older stamps, a few in each frame. One
//! that is empty is discarded, and loses its stamp. For one that is not, the sweeper notes where it
//! found an entry, and starts there the next time. Stamps and notes lie in a table's first part.
//!
//! The invariants are the parent module's, and:
//!
//! 3. Every write of an entry that is not 0 goes through its region's `Sweeps`.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use super::{Contents, ENTRIES, IS_PAGED, Owners, PART, PARTS, Regions, locate, place};
use crate::base::arrays::Zeroes;

type Table = Zeroes<AtomicU8, ENTRIES>;

/// In frames, so about a second. A stamp is old after one to two periods.
const PERIOD: usize = 64;
/// A note is one byte, so it names a stretch of this many entries.
const STRETCH: usize = PART.div_ceil(1 << u8::BITS);

/// What one frame may spend, in entries read. That takes a few microseconds, and a single part may
/// go beyond it.
const FRAME_BUDGET: usize = 16 << 10;
/// What an empty part counts as. It takes tens of microseconds, but only after an unload. At four a
/// frame, the table for 1 GiB of the smallest blocks goes back in about four seconds.
const DISCARD_COST: usize = FRAME_BUDGET / 4;

/// Where the present pass is: at which reservation, and at which of its parts.
#[derive(Default)]
pub(crate) struct Sweeper(Option<(usize, usize)>);

/// It is never 0, which stands for no stamp.
fn stamp_at(frame: usize) -> u8 {
    (frame / PERIOD % usize::from(u8::MAX)) as u8 + 1
}

/// Whether every entry of `part` is 0. Otherwise it adds those that it has read to `spent`.
fn is_empty(table: Table, part: usize, spent: &mut usize) -> bool {
    let (note, stretches) = (table.at(PARTS + part), PART / STRETCH);
    let first = usize::from(note.load(Relaxed));
    let has_entry = |stretch: usize| {
        let start = part * PART + stretch % stretches * STRETCH;
        (start..start + STRETCH).fold(0, |all, index| all | table.at(index).load(Relaxed)) != 0
    };
    let Some(found) = (first..first + stretches).find(|&stretch| has_entry(stretch)) else {
        return true;
    };
    note.store((found % stretches) as u8, Relaxed);
    *spent += (found + 1 - first) * STRETCH;
    false
}

impl Owners {
    #[inline]
    pub(super) fn note_use(&self, table: Table, part: usize) {
        let stamp = stamp_at(self.frames.load(Relaxed));
        // A needless write would take the cache line from other threads.
        if IS_PAGED && table.at(part).load(Relaxed) != stamp {
            table.at(part).store(stamp, Relaxed);
        }
    }

    /// Stamps the part in which a block had its entry.
    pub(crate) fn note_free(&self, block: *mut u8, size: usize) {
        let (key, index) = place(block, size);
        let table = |regions: Regions| regions.at(locate(regions, key, false)?).table.get();
        if let Some(table) = self.regions().and_then(table) {
            self.note_use(table, index / PART);
        }
    }

    /// Does a bounded step of the pass, if one is under way. It waits for nothing. `prepare` is
    /// called before the sweeper's lock is taken.
    pub(crate) fn end_frame(&self, prepare: impl FnOnce()) {
        self.unframed_steps.store(0, Relaxed);
        self.count_frame(prepare);
    }

    /// For a loop that does upkeep and ends no frames, each step of that counts as one.
    pub(crate) fn tend(&self, prepare: impl FnOnce()) {
        match self.unframed_steps.load(Relaxed) {
            PERIOD.. => self.count_frame(prepare),
            steps => self.unframed_steps.store(steps + 1, Relaxed),
        }
    }

    fn count_frame(&self, prepare: impl FnOnce()) {
        let frame = self.frames.fetch_add(1, Relaxed).wrapping_add(1);
        if IS_PAGED && self.regions().is_some() {
            prepare();
            let Ok(mut sweeper) = self.sweeper.try_lock() else { return };
            let at = sweeper.0.or(frame.is_multiple_of(PERIOD).then_some((0, 1)));
            sweeper.0 = at.and_then(|at| self.step(at, frame));
        }
    }

    /// Says where the pass goes on, or `None` if it has ended.
    fn step(&self, (first, mut part): (usize, usize), frame: usize) -> Option<(usize, usize)> {
        let not_due = [0, stamp_at(frame), stamp_at(frame.wrapping_sub(PERIOD))];
        let mut spent = 0;
        for (index, reservation) in self.reservations.iter_from(first) {
            let Contents::Table(region) = reservation.contents else { continue };
            let table = self.regions()?.at(region).table.get()?;
            for part in std::mem::replace(&mut part, 1)..PARTS {
                if spent >= FRAME_BUDGET {
                    return Some((index, part));
                }
                spent += 1;
                if !not_due.contains(&table.at(part).load(Relaxed))
                    && is_empty(table, part, &mut spent)
                {
                    spent += DISCARD_COST;
                    self.discard(region, table, part);
                }
            }
        }
        None
    }

    /// Where the system cannot fence other threads, the part only loses its stamp.
    fn discard(&self, region: usize, table: Table, part: usize) {
        let discard = || {
            for (_, reservation) in self.reservations.iter_from(0) {
                let width = match reservation.contents {
                    Contents::Table(its) if its == region => size_of::<u8>(),
                    Contents::WideTable(its) if its == region => size_of::<u16>(),
                    _ => continue,
                };
                // SAFETY: entries are atomics, and a write that is lost here is made again (3).
                unsafe {
                    reservation.pages.discard(part * PART * width..(part + 1) * PART * width)
                };
            }
        };
        let Some(regions) = self.regions() else { return };
        table.at(part).store(0, Relaxed);
        let is_still_empty = || {
            let is_empty = is_empty(table, part, &mut 0);
            if !is_empty {
                self.note_use(table, part);
            }
            is_empty
        };
        regions.at(region).sweeps.sweep(part, is_still_empty, discard);
    }
}

#[cfg(all(test, target_os = "linux", target_pointer_width = "64", not(miri)))]
mod tests {
    use std::ptr;
    use std::sync::LazyLock;

    use super::super::{GRANULE, REGION};
    use super::*;
    use crate::tag::Slot;

    #[test]
    fn frees_stamp_a_part_that_was_filled_while_its_tag_did_not_grow() {
        use std::alloc::{GlobalAlloc, Layout};
        use std::sync::atomic::AtomicUsize;

        use super::super::owners;
        use crate::{Tag, Tracked};

        /// Hands out addresses that no real block has. `Tracked` never touches a block.
        struct Addresses(AtomicUsize);

        // SAFETY: only this test uses it, and never reads or writes a block.
        unsafe impl GlobalAlloc for Addresses {
            unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
                ptr::without_provenance_mut(self.0.fetch_add(layout.size(), Relaxed))
            }

            unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
        }

        let (heap, _scope) = (Tracked::new(Addresses(0.into())), Tag::new("remade").enter());
        let layout = Layout::new::<[u8; 48]>();
        let mut blocks = [ptr::null_mut::<u8>(); 2000];
        for part in 0..2 {
            heap.inner().0.store((1 << 47) + part * PART * GRANULE, Relaxed);
            // SAFETY: each block is freed once, with its layout.
            blocks.iter_mut().for_each(|block| unsafe {
                if !block.is_null() {
                    heap.dealloc(*block, layout);
                }
                *block = heap.alloc(layout);
            });
        }
        let (regions, (key, index)) =
            (owners().regions().unwrap(), place(blocks[0], layout.size()));
        let table = regions.at(locate(regions, key, false).unwrap()).table.get().unwrap();
        let stamp = table.at(index / PART);
        // Another test's frames would take the stamp off again.
        let _sweeper = owners().sweeper.lock();
        stamp.store(0, Relaxed);
        // SAFETY: as above.
        blocks.into_iter().for_each(|block| unsafe { heap.dealloc(block, layout) });
        assert_ne!(stamp.load(Relaxed), 0);
    }

    #[test]
    fn a_part_goes_once_it_is_empty_and_unused_and_its_neighbours_stay() {
        const WIDE: Slot = Slot(1000);
        static OWNERS: LazyLock<Owners> = LazyLock::new(Owners::new);
        let owners = &*OWNERS;
        let blocks =
            [0, 1, 2].map(|part| ptr::without_provenance_mut(REGION + (part * PART + 9) * GRANULE));
        let [freed, kept, busy] = blocks;
        let free = |block| owners.find(block, 1).unwrap().0.clear();
        blocks.into_iter().for_each(|block| owners.set(block, 1, WIDE).unwrap());
        free(freed);
        // A free leaves the wide entry as it was, so only a discard makes that 0.
        let wide = owners.wide.get().unwrap().at(1).get().unwrap();
        let are_discarded = || blocks.map(|block| wide.at(place(block, 1).1).load(Relaxed) == 0);
        for _ in 0..3 * PERIOD {
            owners.set(busy, 1, WIDE).unwrap();
            free(busy);
            owners.end_frame(|| ());
            assert!(!are_discarded()[2]);
        }
        // An emulator or a sandbox may have no fence for other threads.
        let can_sweep = mem_alloc::internal::Sweeps::default().sweep(1, || true, || ());
        assert_eq!(are_discarded(), [can_sweep, false, false]);
        assert_eq!(owners.find(kept, 1).unwrap().1, WIDE);

        free(kept);
        (0..3 * PERIOD).for_each(|_| owners.end_frame(|| ()));
        assert_eq!(are_discarded(), [can_sweep; 3]);

        // A loop that ends no frames gets the same from upkeep, once a period has shown that it ends none.
        owners.set(kept, 1, WIDE).unwrap();
        free(kept);
        assert!(!are_discarded()[1]);
        (0..4 * PERIOD).for_each(|_| owners.tend(|| ()));
        assert_eq!(are_discarded(), [can_sweep; 3]);
        owners.set(freed, 1, WIDE).unwrap();
        assert_eq!(owners.find(freed, 1).unwrap().1, WIDE);
    }
}
