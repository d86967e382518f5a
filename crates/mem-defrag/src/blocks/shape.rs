//! Where in a hole a block may lie: on a multiple of its alignment, and on no page that a block of
//! the other kind touches.
//!
//! It is enough to keep a block off the pages of its two neighbours. A neighbour of its own kind
//! already lies between it and any page of the other kind.
#![forbid(unsafe_code)]

use super::record::{END, Hints, Index};
use super::{Blocks, Place};

/// Which of two sorts of resource a range holds. Ranges of different kinds never share a
/// [page](crate::RangeAllocator::with_granularity). The names are Vulkan's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum RangeKind {
    /// A buffer, or an image with linear tiling. Calls that take no kind mean this one.
    #[default]
    Linear,
    /// An image with optimal tiling.
    Optimal,
}

/// What a block asks of its place.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub(crate) size: u64,
    /// Any number above 0.
    pub(crate) align: u64,
    pub(crate) kind: RangeKind,
}

impl Shape {
    #[inline(always)]
    pub(crate) fn linear(size: u64, align: u64) -> Self {
        Self { size, align, kind: RangeKind::Linear }
    }
}

/// How far `offset` is above a multiple of `align`. A division is slow, and seldom needed.
#[inline(always)]
fn excess(offset: u64, align: u64) -> u64 {
    if align.is_power_of_two() { offset & (align - 1) } else { offset % align }
}

/// `u64::MAX`, where no block can start, if the multiple is beyond that.
#[inline(always)]
fn round_up(offset: u64, align: u64) -> u64 {
    match excess(offset, align) {
        0 => offset,
        excess => offset.saturating_add(align - excess),
    }
}

impl Blocks {
    #[inline]
    pub(crate) fn shape(&self, index: Index) -> Shape {
        let record = &self[index];
        let has_stride = record.hints.contains(Hints::STRIDE);
        let align = if has_stride { self.table.note(index) } else { record.align() };
        Shape { size: record.size, align, kind: self.kind(index) }
    }

    #[inline]
    fn kind(&self, index: Index) -> RangeKind {
        if self[index].hints.contains(Hints::OPTIMAL) {
            RangeKind::Optimal
        } else {
            RangeKind::Linear
        }
    }

    /// Makes sure that a record can have this alignment. False if the OS refuses.
    #[must_use]
    pub(crate) fn allow_alignment(&mut self, align: u64) -> bool {
        align.is_power_of_two() || self.table.add_notes()
    }

    /// Gives a new record its kind, and an [allowed](Self::allow_alignment) alignment of any sort.
    pub(crate) fn set_shape(&mut self, index: Index, shape: Shape) {
        self[index].hints.set(Hints::OPTIMAL, shape.kind == RangeKind::Optimal);
        if !shape.align.is_power_of_two() {
            self[index].hints.insert(Hints::STRIDE);
            self.table.set_note(index, shape.align);
        }
    }

    /// Whether a power of two is all that the block's place depends on.
    #[inline]
    pub(crate) fn is_plain(&self, shape: Shape) -> bool {
        shape.align.is_power_of_two() && self.granularity == 1
    }

    /// The most bytes of a hole that such a block may be unable to use.
    #[inline]
    pub(crate) fn most_padding(&self, shape: Shape) -> u64 {
        (self.granularity - 1).saturating_mul(2).saturating_add(shape.align - 1)
    }

    /// The size of the pages that a block of this kind must not share with `neighbour`.
    #[inline]
    fn page_beside(&self, neighbour: Index, kind: RangeKind) -> u64 {
        let differs = self.granularity != 1 && neighbour != END && self.kind(neighbour) != kind;
        if differs { self.granularity } else { 1 }
    }

    /// The lowest offset for a block that follows `below`, if that ends at `end`.
    #[inline]
    pub(crate) fn lowest_after(&self, below: Index, end: u64, shape: Shape) -> u64 {
        round_up(round_up(end, self.page_beside(below, shape.kind)), shape.align)
    }

    /// The highest offset for a block that precedes `above`, if there is one.
    #[inline]
    pub(crate) fn highest_before(&self, above: Index, shape: Shape) -> Option<u64> {
        let end = self[above].offset;
        let start =
            (end - excess(end, self.page_beside(above, shape.kind))).checked_sub(shape.size)?;
        Some(start - excess(start, shape.align))
    }

    /// The lowest offset that a block could slide down to.
    #[inline]
    pub(crate) fn floor(&self, index: Index) -> u64 {
        self.lowest_after(self[index].below, self[index].hole_start(), self.shape(index))
    }

    /// The lowest place in the hole of `owner`, if that began at `start`.
    #[inline]
    pub(crate) fn place_from(&self, start: u64, owner: Index, shape: Shape) -> Option<Place> {
        let offset = self.lowest_after(self[owner].below, start, shape);
        (offset <= self.highest_before(owner, shape)?).then_some(Place { owner, offset })
    }

    /// The lowest place in the hole of `owner`.
    #[inline]
    pub(crate) fn place_in(&self, owner: Index, shape: Shape) -> Option<Place> {
        if self.is_plain(shape) {
            return Some(Place { owner, offset: self[owner].fit(shape.size, shape.align)? });
        }
        self.place_from(self[owner].hole_start(), owner, shape)
    }
}
