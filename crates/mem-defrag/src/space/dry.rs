//! A heap's decisions without its bytes, so that a benchmark can try many capacities quickly.
#![forbid(unsafe_code)]

use core::alloc::Layout;
use core::ops::Range;

use super::grains;
use super::pages::Pages;
use crate::budget::Meter;
use crate::plan::Mover;
use crate::{BlockId, Budget, Move, RangeAllocator, Step};

/// Places and moves blocks as a [`Heap`](crate::Heap) does. It is not part of the stable API.
#[derive(Debug)]
pub struct DryHeap {
    /// For freeing and for statistics.
    pub ranges: RangeAllocator,
    pages: Pages,
}

impl DryHeap {
    /// `None` if the OS refuses the records.
    #[must_use]
    pub fn new(bytes: usize, max_blocks: usize) -> Option<Self> {
        let ranges = RangeAllocator::try_with_capacity(grains(bytes), max_blocks).ok()?;
        Some(Self { ranges, pages: Pages::default() })
    }

    /// A `divisible` block may be copied over several steps, as one of plain bytes may.
    pub fn allocate(&mut self, layout: Layout, divisible: bool) -> Option<BlockId> {
        let block = self.ranges.try_alloc(grains(layout.size()), layout.align() as u64).ok()?;
        if divisible {
            self.ranges.mark_divisible(block.index);
        }
        Some(block)
    }

    /// False if there is no room.
    pub fn resize(&mut self, block: BlockId, size: usize) -> bool {
        self.ranges.resize(block, grains(size), |_| true).is_ok()
    }

    /// One step.
    pub fn defragment(&mut self, budget: Budget) -> Step {
        let mut meter = Meter::new(budget);
        self.pages.begin_step(&meter);
        self.ranges.step(&mut meter, &mut NoBytes(&mut self.pages))
    }
}

struct NoBytes<'a>(&'a mut Pages);

impl Mover for NoBytes<'_> {
    fn carry(&mut self, _: Move, _: Range<u64>) -> bool {
        true
    }

    /// Giving a hole's pages back can end a step, so it is counted here too.
    fn hole_stays(&mut self, hole: Range<u64>) -> bool {
        self.0.next_discard(hole.start as usize..hole.end as usize).1
    }
}
