//! Pointers to the tags and records in a TLSF's memory. The layout and the invariants are those
//! of [`holes`](super::holes).

use core::hint::select_unpredictable;
use core::ptr::NonNull;

use crate::address::Address;
use crate::debug_checks::Record;
use crate::prefetch::prefetch;

/// The unit of positions and sizes, and the alignment that costs nothing.
pub(super) const GRANULE: usize = 16;
/// The end of a list.
pub(super) const NONE: u32 = 0;

/// The least size of a hole whose tags cannot hold its size. A smaller hole is *narrow*.
pub(super) const WIDE: u32 = i8::MAX as u32;

/// The size of the hole at a boundary, up to [`WIDE`]: positive above it, negative below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tag(i8);

impl Tag {
    pub(super) const NO_HOLE: Self = Self(0);

    /// The tags at the start and the end of a hole. With a `size` of 0, both say there is none.
    #[inline(always)]
    pub(super) fn around(size: u32) -> (Self, Self) {
        let size = size.min(WIDE) as i8;
        (Self(size), Self(-size))
    }

    /// The size of the hole that starts here, up to [`WIDE`], or 0.
    #[inline(always)]
    pub(super) fn above(self) -> u32 {
        i32::from(self.0).max(0) as u32
    }

    /// The size of the hole that ends here, up to [`WIDE`], or 0.
    #[inline(always)]
    pub(super) fn below(self) -> u32 {
        (-i32::from(self.0)).max(0) as u32
    }
}

/// The words of a granule in a record.
#[derive(Clone, Copy)]
pub(super) enum Word {
    Next,
    /// Means nothing in a list's first node, so taking that node need not touch the second.
    Prev,
    /// A size, or in a large hole's second granule its `resident_end`.
    Value,
}

/// A pointer to granule 0, with the provenance of all the granules.
#[derive(Clone, Copy)]
pub(super) struct Granules(pub(super) Address<u8>);

impl Granules {
    /// # Safety
    ///
    /// The granule is in the span.
    #[inline(always)]
    pub(super) unsafe fn at(self, granule: u32) -> NonNull<u8> {
        // SAFETY: the caller's promise puts the granule in the span.
        unsafe { self.0.add(granule as usize * GRANULE) }
    }

    /// # Safety
    ///
    /// The granule is in the span.
    #[inline(always)]
    pub(super) unsafe fn word(self, granule: u32, word: Word) -> Record<u32> {
        // SAFETY: every word lies within its granule.
        Record::at(unsafe { self.at(granule).cast::<u32>().add(word as usize) })
    }

    /// # Safety
    ///
    /// The boundary is above granule 0, and no higher than the span's end.
    #[inline(always)]
    pub(super) unsafe fn tag(self, boundary: u32) -> Record<Tag> {
        // SAFETY: granule 0 lies below every boundary (1).
        Record::at(unsafe { self.at(boundary).sub(1).cast() })
    }

    /// Tags both ends of a hole, or with a `size` of 0, a boundary that has none.
    ///
    /// # Safety
    ///
    /// As for [`tag`](Self::tag), at both ends.
    #[inline(always)]
    pub(super) unsafe fn tag_hole(self, start: u32, size: u32) {
        let (first, last) = Tag::around(size);
        // SAFETY: the caller's promise.
        unsafe {
            self.tag(start).write(first);
            self.tag(start + size).write(last);
        }
    }

    /// Starts to fetch the tags at both ends of a range, where stable Rust can ask for that.
    #[inline(always)]
    pub(super) fn prefetch_tags(self, start: u32, size: u32) {
        let first = self.0.as_ptr().wrapping_add(start as usize * GRANULE).wrapping_sub(1);
        prefetch(first);
        prefetch(first.wrapping_add(size as usize * GRANULE));
    }

    /// Puts `node` first on the list that starts at `head`.
    ///
    /// # Safety
    ///
    /// `node` and the list's nodes are granules of holes, and `node` is on no list.
    #[inline(always)]
    pub(super) unsafe fn link(self, head: &mut u32, node: u32) {
        // SAFETY: the old head is a node, or granule 0 (1).
        unsafe {
            self.word(node, Word::Next).write(*head);
            self.word(node, Word::Prev).write(NONE);
            self.word(*head, Word::Prev).write(node);
        }
        *head = node;
    }

    /// Takes `node` off the list that starts at `head`.
    ///
    /// # Safety
    ///
    /// `node` is on that list.
    #[inline(always)]
    pub(super) unsafe fn unlink(self, head: &mut u32, node: u32) {
        // SAFETY: each neighbour is a node, or granule 0 (1).
        unsafe {
            let next = self.word(node, Word::Next).read();
            let prev =
                select_unpredictable(*head == node, NONE, self.word(node, Word::Prev).read());
            self.word(prev, Word::Next).write(next);
            self.word(next, Word::Prev).write(prev);
            *head = select_unpredictable(prev == NONE, next, *head);
        }
    }
}
