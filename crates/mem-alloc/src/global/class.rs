//! Size classes: steps of 16 bytes up to 1 KiB, then four to each doubling up to 32 KiB.
//!
//! Those have slabs. After them come the *run classes*, one for each length of a large block up to
//! 128 KiB. Their blocks are plain runs, and the class only names the bin in which a thread may keep them.
#![forbid(unsafe_code)]

use core::alloc::Layout;
use core::ops::Range;

use super::slab::Slab;
use super::{UNIT, units_of};

pub(super) const STEP: usize = 16;
const FINE_LIMIT: usize = 1 << 10;
const FINE_CLASSES: usize = FINE_LIMIT / STEP;
const STEPS_LOG: u32 = 2;
const LIMIT: usize = 32 << 10;
const SLAB_CLASSES: usize = FINE_CLASSES + (((LIMIT / FINE_LIMIT).ilog2() as usize) << STEPS_LOG);
/// The units of the run classes. Writing a longer block takes so long that a lock is nothing beside it.
/// Each bin lengthens a loom model, and they all work alike.
const RUN_UNITS: Range<usize> = LIMIT / UNIT + 1..if cfg!(loom) { 10 } else { 33 };
/// The most that moves between a thread and the slabs at a time, within `BATCH_BLOCKS`.
const BATCH_BYTES: usize = 16 << 10;
const BATCH_BLOCKS: (usize, usize) = (4, 64);
/// A full-grown slab aims at this many blocks, within `SLAB_UNITS`.
const SLAB_BLOCKS: usize = 32;
const SLAB_UNITS: (usize, usize) = (4, 8);
/// A new slab aims at this share of the units that its class has already.
const SLAB_SHARE: usize = 4;

/// A size of block. Every block of a class is aligned for each request that maps to it, if
/// blocks lie end to end from the start of a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Class(usize);

/// The figures of one class.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// The size, in steps.
    steps: u16,
    batch: u8,
    units: u8,
    /// `2^32 / size`, rounded up.
    reciprocal: u32,
}

static SHAPES: [Shape; Class::COUNT] = {
    let mut shapes = [Shape::new(STEP); Class::COUNT];
    let mut index = 1;
    while index < Class::COUNT {
        shapes[index] = Shape::new(Class(index).size());
        index += 1;
    }
    shapes
};

impl Class {
    pub(super) const COUNT: usize = SLAB_CLASSES + RUN_UNITS.end - RUN_UNITS.start;
    /// These come first.
    pub(super) const WITH_SLABS: usize = SLAB_CLASSES;

    /// A class with slabs, or `None` if the request is large. `size` is not 0.
    #[inline(always)]
    pub(super) fn of(size: usize, align: usize) -> Option<Self> {
        // The last byte of the size rounded up to the alignment.
        let last = size.wrapping_sub(1) | (align - 1);
        if last < FINE_LIMIT {
            return Some(Self(last / STEP));
        }
        core::hint::cold_path();
        if last >= LIMIT || align > UNIT {
            return None;
        }
        let doublings = (last.ilog2() - FINE_LIMIT.ilog2()) as usize;
        let step = (last >> (last.ilog2() - STEPS_LOG)) & ((1 << STEPS_LOG) - 1);
        Some(Self((FINE_CLASSES + (doublings << STEPS_LOG) + step).min(SLAB_CLASSES - 1)))
    }

    /// The run class of a large request, if it has one.
    #[inline]
    pub(super) fn of_run(layout: Layout) -> Option<Self> {
        let units = units_of(layout.size());
        (RUN_UNITS.contains(&units) && layout.align() <= UNIT)
            .then(|| Self(SLAB_CLASSES + units - RUN_UNITS.start))
    }

    #[inline]
    pub(super) const fn has_slabs(self) -> bool {
        self.0 < SLAB_CLASSES
    }

    pub(super) fn all_with_slabs() -> impl Iterator<Item = Self> + Clone {
        (0..SLAB_CLASSES).map(Self)
    }

    pub(super) fn all() -> impl Iterator<Item = Self> + Clone {
        (0..Self::COUNT).map(Self)
    }

    pub(super) const fn nth(index: usize) -> Option<Self> {
        if index < Self::COUNT { Some(Self(index)) } else { None }
    }

    #[inline(always)]
    pub(super) fn index(self) -> usize {
        self.0
    }

    #[inline]
    pub(super) const fn shape(self) -> Shape {
        SHAPES[self.0]
    }

    /// A layout that serves every request of this class.
    pub(super) fn layout(self) -> Layout {
        let align = UNIT.min(1 << self.size().trailing_zeros());
        Layout::from_size_align(self.size(), align).expect("a class is small")
    }

    const fn size(self) -> usize {
        if self.0 < FINE_CLASSES {
            return (self.0 + 1) * STEP;
        } else if !self.has_slabs() {
            return (self.0 - SLAB_CLASSES + RUN_UNITS.start) * UNIT;
        }
        let coarse = self.0 - FINE_CLASSES;
        let floor = FINE_LIMIT << (coarse >> STEPS_LOG);
        floor + (floor >> STEPS_LOG) * (coarse % (1 << STEPS_LOG) + 1)
    }
}

const fn within(value: usize, (least, most): (usize, usize)) -> usize {
    if value < least {
        least
    } else if value > most {
        most
    } else {
        value
    }
}

impl Shape {
    const fn new(size: usize) -> Self {
        let mut units = within(units_of(SLAB_BLOCKS * size), SLAB_UNITS);
        if units * UNIT / size > Slab::MOST_BLOCKS {
            units = Slab::MOST_BLOCKS * size / UNIT;
        }
        // Lengthen the slab until its tail wastes under a 64th of it.
        while units * UNIT % size > units * UNIT / 64 {
            units += 1;
        }
        assert!(units * UNIT / size <= Slab::MOST_BLOCKS);
        Self {
            steps: (size / STEP) as u16,
            batch: if size > LIMIT { 1 } else { within(BATCH_BYTES / size, BATCH_BLOCKS) as u8 },
            units: units as u8,
            reciprocal: (1u64 << 32).div_ceil(size as u64) as u32,
        }
    }

    pub(super) const fn size(self) -> usize {
        self.steps as usize * STEP
    }

    /// How many blocks make the largest batch. A thread keeps up to two batches.
    pub(super) const fn batch(self) -> usize {
        self.batch as usize
    }

    /// The length of a full-grown slab.
    pub(super) const fn most_units(self) -> usize {
        self.units as usize
    }

    /// The length of the next slab of a class that has `held` units, and is asked for `wanted` blocks.
    ///
    /// A program uses most classes for a few blocks only, and in a huge page the rest of each slab
    /// is resident too. So a class's slabs start short, and grow with it.
    pub(super) fn next_units(self, held: usize, wanted: usize) -> usize {
        let least = units_of(wanted * self.size()).max(held / SLAB_SHARE).max(Slab::LEAST_UNITS);
        let has_short_tail =
            |&units: &usize| self.blocks_in(units) * self.size() >= units * UNIT / 8 * 7;
        (least..self.most_units()).find(has_short_tail).unwrap_or(self.most_units())
    }

    /// The blocks in a slab of this length.
    pub(super) const fn blocks_in(self, units: usize) -> usize {
        self.block_at(units * UNIT)
    }

    /// The number of the block that starts `offset` bytes into its slab.
    #[inline(always)]
    pub(super) const fn block_at(self, offset: usize) -> usize {
        ((offset as u64 * self.reciprocal as u64) >> 32) as usize
    }

    pub(super) const fn reciprocal(self) -> u32 {
        self.reciprocal
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_request_gets_the_smallest_class_that_holds_and_aligns_it() {
        for align in (0..16).map(|log| 1 << log) {
            for size in (1..=LIMIT + 1).step_by(if cfg!(miri) { 4093 } else { 3 }) {
                let fits = |class: &Class| {
                    class.size() >= size && class.size().is_multiple_of(align) && align <= UNIT
                };
                assert_eq!(
                    Class::of(size, align),
                    Class::all_with_slabs().find(fits),
                    "{size} at {align}"
                );
            }
        }
    }

    #[test]
    fn a_run_class_is_as_long_as_the_runs_of_its_requests() {
        for size in (1..40).flat_map(|units| [units * UNIT, units * UNIT + 1]) {
            let class = |align| Class::of_run(Layout::from_size_align(size, align).unwrap());
            let length = (LIMIT < size && size <= 128 << 10).then_some(units_of(size) * UNIT);
            assert_eq!(class(UNIT).map(|class| class.shape().size()), length);
            assert!(!class(1).is_some_and(Class::has_slabs) && class(2 * UNIT).is_none());
        }
    }

    #[test]
    fn every_block_of_every_slab_is_found_from_its_offset() {
        for (class, shape) in Class::all_with_slabs().map(|class| (class, class.shape())) {
            assert_eq!(shape.size(), class.size());
            let blocks = shape.blocks_in(shape.most_units());
            assert!((0..blocks).all(|block| shape.block_at(block * shape.size()) == block));
        }
    }

    #[test]
    fn a_class_starts_with_a_short_slab_and_every_later_one_is_nearly_filled_by_its_blocks() {
        let first_slabs =
            Class::all_with_slabs().map(|class| class.shape().next_units(0, 1) * UNIT);
        assert!(first_slabs.sum::<usize>() < 1 << 20);
        for shape in Class::all_with_slabs().map(Class::shape) {
            assert_eq!(shape.next_units(1000, 1), shape.most_units());
            let held = (0..80).step_by(if cfg!(miri) { 40 } else { 1 });
            for (held, wanted) in held.flat_map(|held| [(held, 1), (held, shape.batch())]) {
                let units = shape.next_units(held, wanted);
                assert!((Slab::LEAST_UNITS..=shape.most_units()).contains(&units));
                assert_eq!(shape.blocks_in(units), units * UNIT / shape.size());
                assert!(units * UNIT % shape.size() <= units * UNIT / 8);
            }
        }
    }
}
