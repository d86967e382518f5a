//! The short ways to split and merge small holes, which have exact bins and no pages to give
//! back. The invariants are those of [`holes`](super::holes).

use super::granules::{NONE, Tag, Word};
use super::holes::Holes;
use crate::bins::Bin;

impl Holes {
    /// Takes `size` granules from the tightest hole in an exact bin, and gives their start.
    ///
    /// # Safety
    ///
    /// `0 < size < Bin::EXACT`.
    #[inline(always)]
    pub(super) unsafe fn take_exact(&mut self, size: u32) -> Option<u32> {
        let found = self.occupied.first_exact_from(size)?;
        let (granules, bin, rest) = (self.granules, exact_bin(found), (found - size) % Bin::EXACT);
        let start = self.heads[bin.index()];
        // SAFETY: an occupied bin's head is a hole of its size (2), too small to be large (4).
        // What is left of it is narrow, and has blocks on both sides (3).
        unsafe {
            let next = granules.word(start, Word::Next).read();
            self.heads[bin.index()] = next;
            self.occupied.remove_if(bin, next == NONE);
            granules.tag(start).write(Tag::NO_HOLE);
            granules.tag_hole(start + size, rest);
            if rest != 0 {
                self.link_narrow(start + size, rest);
            }
        }
        Some(start)
    }

    /// Makes one hole of a block and the holes beside it.
    ///
    /// # Safety
    ///
    /// The block is ours, and does not end at the top. `below` and `above` are the sizes of those
    /// holes, or 0 for none, and the three sizes add up to a narrow one.
    #[inline(always)]
    pub(super) unsafe fn merge_narrow(&mut self, start: u32, size: u32, below: u32, above: u32) {
        let merged = below + size + above;
        // SAFETY: the caller's promise. No hole touches the merged one (3).
        unsafe {
            if below != 0 {
                self.unlink_narrow(start - below, below);
            }
            if above != 0 {
                self.unlink_narrow(start + size, above);
            }
            self.granules.tag_hole(start - below, merged % Bin::EXACT);
            self.link_narrow(start - below, merged);
        }
    }

    /// # Safety
    ///
    /// A narrow hole that is on no list has this start and size.
    #[inline(always)]
    unsafe fn link_narrow(&mut self, start: u32, size: u32) {
        let bin = exact_bin(size);
        // SAFETY: the caller's promise and (2).
        unsafe { self.granules.link(&mut self.heads[bin.index()], start) };
        self.occupied.insert(bin);
    }

    /// # Safety
    ///
    /// A recorded narrow hole has this start and size.
    #[inline(always)]
    unsafe fn unlink_narrow(&mut self, start: u32, size: u32) {
        let bin = exact_bin(size);
        let head = &mut self.heads[bin.index()];
        // SAFETY: the hole is on its bin's list (2).
        unsafe { self.granules.unlink(head, start) };
        self.occupied.remove_if(bin, *head == NONE);
    }
}

/// The bin of a size that has an exact one. Saying so removes the arithmetic for the others.
#[inline(always)]
fn exact_bin(size: u32) -> Bin {
    Bin::of(size % Bin::EXACT)
}
