//! The holes of a TLSF: their records, which live inside them, and the lists that find them.
//!
//! Positions and sizes count *granules* from the base. The byte below a *boundary*, where two
//! blocks or holes meet, is its *tag*, and says which side is a hole and, if that is *narrow*,
//! its size. Only a wide hole needs the sizes in its record. A block has no record but its tag,
//! because whoever frees it gives its size.
//!
//! ```text
//! block | the user's bytes                                                        tag |
//! hole  | next prev size | next prev resident_end |      ...      |        size   tag |
//!         first granule    second, if it is large                   last (or first)
//! ```
//!
//! Invariants:
//! 1. Granule 0 is in no block or hole. It holds the first boundary's tag, stands for "none" in a
//!    link, and takes the writes meant for a missing neighbour. It is usable once a block exists.
//! 2. A hole is committed and is ours. It has the record above, and is on the list of its size's
//!    bin. `occupied` holds the bins whose list is not empty.
//! 3. No two holes touch, and every boundary's tag is true.
//! 4. A large hole has been trimmed from its `resident_end` up. If enough lies below that to hold
//!    a page, and only then, its second granule is on the `untrimmed` list.

use core::ops::Range;

use super::granules::{GRANULE, Granules, NONE, WIDE, Word};
use super::occupied::Occupied;
use crate::bins::Bin;

/// The granules at the start of a large hole that hold its record.
pub(super) const LARGE_RECORD: u32 = 2;

/// A free range of granules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Hole {
    pub(super) start: u32,
    pub(super) size: u32,
    /// Pages from here on were given back. It may lie outside the hole, on either side.
    pub(super) resident_end: u32,
}

impl Hole {
    /// A hole that was in use a moment ago.
    #[inline(always)]
    pub(super) fn resident(start: u32, size: u32) -> Self {
        Self { start, size, resident_end: u32::MAX }
    }

    #[inline(always)]
    pub(super) fn end(self) -> u32 {
        self.start + self.size
    }

    /// The granules that no record can be in.
    pub(super) fn interior(self) -> Range<u32> {
        self.start + LARGE_RECORD..self.end() - 1
    }
}

pub(super) struct Holes {
    pub(super) granules: Granules,
    /// The least size of a large hole: wherever it starts, its interior holds a whole page.
    large: u32,
    pub(super) untrimmed: u32,
    pub(super) occupied: Occupied,
    pub(super) heads: [u32; Bin::COUNT],
}

impl Holes {
    /// `page` is the page size, if pages can be given back.
    pub(super) fn new(granules: Granules, page: Option<usize>) -> Self {
        let two_pages = page.and_then(|page| u32::try_from(2 * page / GRANULE).ok());
        let large = two_pages.map_or(u32::MAX, |size| size.max(Bin::EXACT) + LARGE_RECORD);
        Self { granules, large, untrimmed: NONE, occupied: Occupied::EMPTY, heads: [NONE; _] }
    }

    /// Records `hole`, and tags both its ends.
    ///
    /// # Safety
    ///
    /// It is not empty, is committed and ours, and overlaps or touches no recorded hole.
    #[inline(always)]
    pub(super) unsafe fn insert(&mut self, hole: Hole) {
        let (granules, bin) = (self.granules, Bin::of(hole.size));
        // SAFETY: the caller's promise, and the tags at its ends are ours. This makes (2) to (4) true.
        unsafe {
            granules.link(&mut self.heads[bin.index()], hole.start);
            granules.word(hole.start, Word::Value).write(hole.size);
            granules.word(hole.end() - 1, Word::Value).write(hole.size);
            granules.tag_hole(hole.start, hole.size);
            if self.is_large(hole.size) {
                granules.word(hole.start + 1, Word::Value).write(hole.resident_end);
                if self.is_untrimmed(hole) {
                    granules.link(&mut self.untrimmed, hole.start + 1);
                }
            }
        }
        self.occupied.insert(bin);
    }

    /// Forgets the hole at `start`. Its tags are the caller's to put right.
    ///
    /// # Safety
    ///
    /// A recorded hole has this start and size.
    #[inline(always)]
    pub(super) unsafe fn remove(&mut self, start: u32, size: u32) -> Hole {
        let bin = Bin::of(size);
        let head = &mut self.heads[bin.index()];
        // SAFETY: the hole is on its bin's list (2), and on the other one when (4) says so.
        unsafe {
            self.granules.unlink(head, start);
            self.occupied.remove_if(bin, *head == NONE);
            let hole = self.read(start, size);
            if self.is_large(size) && self.is_untrimmed(hole) {
                self.granules.unlink(&mut self.untrimmed, start + 1);
            }
            hole
        }
    }

    /// Forgets every hole, in one step for each occupied bin.
    pub(super) fn clear(&mut self) {
        while let Some(bin) = self.occupied.first_from(Bin::of(0)) {
            self.heads[bin.index()] = NONE;
            self.occupied.remove_if(bin, true);
        }
        self.untrimmed = NONE;
    }

    /// The size of the hole that starts at `boundary`, if one does.
    ///
    /// # Safety
    ///
    /// `boundary` is one.
    #[inline(always)]
    pub(super) unsafe fn size_above(&self, boundary: u32) -> Option<u32> {
        // SAFETY: the tag is true (3), so a wide hole's record follows it (2).
        unsafe {
            match self.granules.tag(boundary).read().above() {
                0 => None,
                WIDE => Some(self.granules.word(boundary, Word::Value).read()),
                narrow => Some(narrow),
            }
        }
    }

    /// The size of the hole that ends at `boundary`, if one does.
    ///
    /// # Safety
    ///
    /// `boundary` is one.
    #[inline(always)]
    pub(super) unsafe fn size_below(&self, boundary: u32) -> Option<u32> {
        // SAFETY: the tag is true (3), so it may end a wide hole's record (2).
        unsafe {
            match self.granules.tag(boundary).read().below() {
                0 => None,
                WIDE => Some(self.granules.word(boundary - 1, Word::Value).read()),
                narrow => Some(narrow),
            }
        }
    }

    /// The start and size of a hole of at least `size`, from the first bin whose first hole is.
    #[inline(always)]
    pub(super) fn find(&self, size: u32) -> Option<(u32, u32)> {
        let bin = self.occupied.first_from(Bin::of(size))?;
        if bin < Bin::of(Bin::EXACT) {
            return Some((self.heads[bin.index()], bin.index() as u32));
        }
        let (start, found) = self.first_in(bin);
        if found >= size {
            return Some((start, found));
        }
        self.occupied.first_after(bin).map(|bin| self.first_in(bin))
    }

    /// The start and size of a hole from the first occupied bin that is not exact.
    #[inline(always)]
    pub(super) fn find_inexact(&self) -> Option<(u32, u32)> {
        self.occupied.first_from(Bin::of(Bin::EXACT)).map(|bin| self.first_in(bin))
    }

    /// The large hole that was recorded last, of those that still have a page to give back.
    pub(super) fn next_untrimmed(&self) -> Option<Hole> {
        let start = self.untrimmed.checked_sub(1)?;
        // SAFETY: the list holds the second granules of holes (4).
        Some(unsafe { self.read(start, self.granules.word(start, Word::Value).read()) })
    }

    /// Calls `update` with every hole that is too big for an exact bin, and takes the result as
    /// its `resident_end`. A smaller hole has a record on each page that it reaches.
    pub(super) fn update_resident_ends(&mut self, mut update: impl FnMut(Hole) -> u32) {
        let mut next_bin = self.occupied.first_from(Bin::of(Bin::EXACT));
        while let Some(bin) = next_bin {
            let mut start = self.heads[bin.index()];
            while start != NONE {
                // SAFETY: the list holds holes (2). Each goes back at its front, behind the walk.
                unsafe {
                    let next = self.granules.word(start, Word::Next).read();
                    let hole = self.read(start, self.granules.word(start, Word::Value).read());
                    let resident_end = update(hole);
                    self.remove(start, hole.size);
                    self.insert(Hole { resident_end, ..hole });
                    start = next;
                }
            }
            next_bin = self.occupied.first_after(bin);
        }
    }

    #[inline(always)]
    fn first_in(&self, occupied: Bin) -> (u32, u32) {
        let start = self.heads[occupied.index()];
        // SAFETY: an occupied bin's head is a hole (2).
        (start, unsafe { self.granules.word(start, Word::Value).read() })
    }

    /// # Safety
    ///
    /// A hole's record with this start and size is in place.
    #[inline(always)]
    pub(super) unsafe fn read(&self, start: u32, size: u32) -> Hole {
        if !self.is_large(size) {
            return Hole::resident(start, size);
        }
        // SAFETY: a large hole has this word (2).
        let resident_end = unsafe { self.granules.word(start + 1, Word::Value).read() };
        Hole { start, size, resident_end }
    }

    #[inline(always)]
    pub(super) fn is_large(&self, size: u32) -> bool {
        // The first test repeats one in `Bin::of`, so a small hole takes a single branch for both.
        size >= Bin::EXACT && size >= self.large
    }

    /// Whether a large hole belongs on the `untrimmed` list.
    #[inline(always)]
    pub(super) fn is_untrimmed(&self, hole: Hole) -> bool {
        hole.resident_end >= hole.start + self.large
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::address::Address;

    #[test]
    fn a_hole_is_large_exactly_if_its_interior_holds_a_page_wherever_it_starts() {
        for page in [4 << 10, 16 << 10, 64 << 10].into_iter().take(if cfg!(miri) { 1 } else { 3 }) {
            let large = Holes::new(Granules(Address::DANGLING), Some(page)).large;
            let page = (page / GRANULE) as u32;
            let always_holds_a_page = |size| {
                let mut interiors = (0..page).map(|start| Hole::resident(start, size).interior());
                interiors.all(|inside| inside.start.next_multiple_of(page) + page <= inside.end)
            };
            assert_eq!([large - 1, large].map(always_holds_a_page), [false, true]);
        }
    }
}
