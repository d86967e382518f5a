//! A heap's decisions without its bytes, so that a benchmark can try many capacities quickly.
#![forbid(unsafe_code)]

use core::alloc::Layout;
use core::ops::Range;

use super::pages::Ground;
use super::plot::{Plot, Porter, grains};
use crate::blocks::record::Index;
use crate::names::Entries;
use crate::{BlockId, Budget, RangeAllocator, Step};

/// Places and moves blocks as a [`Heap`](crate::Heap) does. It is not part of the stable API.
///
/// It does not check its blocks: each must be live, and its own.
#[derive(Debug)]
pub struct DryHeap(Plot);

impl DryHeap {
    /// `None` if the OS refuses the records.
    #[must_use]
    pub fn new(bytes: usize, max_blocks: usize) -> Option<Self> {
        let size = isize::try_from(bytes).is_ok().then(|| grains(bytes))?;
        Plot::try_new("heap", 0, 0..size, max_blocks, 0).ok().map(Self)
    }

    /// For statistics.
    #[must_use]
    pub fn ranges(&self) -> &RangeAllocator {
        &self.0.ranges
    }

    /// A `divisible` block may be copied over several steps, as one of plain bytes may.
    pub fn allocate(&mut self, layout: Layout, divisible: bool) -> Option<BlockId> {
        self.0.allocate(grains(layout.size()), layout.align() as u64, divisible, &mut NoBytes).ok()
    }

    /// Frees a block.
    pub fn free(&mut self, block: BlockId) {
        self.0.free(block.name());
        self.0.tidy(&mut NoBytes);
    }

    /// False if there is no room.
    pub fn resize(&mut self, block: BlockId, size: usize) -> bool {
        let resized = self.0.resize(block.index, grains(size), &mut NoBytes);
        resized.map(|()| self.0.tidy(&mut NoBytes)).is_ok()
    }

    /// One step.
    pub fn defragment(&mut self, budget: Budget) -> Step {
        self.0.step(&mut self.0.meter(budget), &mut NoBytes)
    }
}

struct NoBytes;

impl Ground for NoBytes {
    fn commit(&mut self, _: usize) -> bool {
        true
    }

    fn give_back(&mut self, _: Range<usize>, _: bool) {}

    fn retire(&mut self, _: usize) {}

    fn decommit(&mut self, _: usize) -> bool {
        true
    }
}

impl Entries for NoBytes {
    fn cover(&mut self, _: usize) -> bool {
        true
    }

    fn discard(&mut self, _: Range<usize>) {}

    fn truncate(&mut self, _: usize) {}
}

impl Porter for NoBytes {
    fn carry(&mut self, _: Index, _: usize, _: usize, _: usize, _: Range<usize>) -> bool {
        true
    }
}
