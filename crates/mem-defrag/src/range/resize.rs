//! Giving a block a new size.

use core::ops::Range;

use mem_alloc::AllocErrorKind;

use super::RangeAllocator;
use crate::blocks::Place;
use crate::blocks::record::{Index, State};
use crate::blocks::shape::Shape;
use crate::{BlockId, ResizeError};

impl RangeAllocator {
    /// Gives a heap's block a new size: in place if it fits there, and elsewhere if it is not pinned.
    /// The new range may overlap the old. `usable` is asked about the new range before anything
    /// changes. The block must not be the subject of a [`PendingMove`](crate::PendingMove).
    pub(crate) fn resize(
        &mut self,
        block: BlockId,
        size: u64,
        usable: impl FnOnce(Range<u64>) -> bool,
    ) -> Result<(), ResizeError> {
        let index = self.index_of(block)?;
        self.keep_in_place(index);
        let old = self.blocks[index];
        let mut place = None;
        if size != 0 {
            let found = self.find_or_cancel_copy(|this| this.place_for_resized(index, size));
            let found = found.ok_or_else(|| self.no_room(size - old.size, size, old.align()))?;
            if !usable(found.offset..found.offset + size) {
                return Err(self.error(AllocErrorKind::BackingRefused, size, old.align()).into());
            }
            place = Some(found);
        }

        if old.size != 0 {
            self.blocks.remove(index);
        }
        self.blocks[index].size = size;
        self.blocks[index].state = if size == 0 { State::Empty } else { State::Placed };
        if let Some(place) = place {
            self.blocks.insert(index, place);
        }
        self.demand.note(size, size.saturating_sub(old.size));
        self.peak = self.peak.max(self.blocks.used());
        Ok(())
    }

    /// Where the block can have `size` offsets, which is not 0, once it has left its place.
    fn place_for_resized(&self, index: Index, size: u64) -> Option<Place> {
        let block = &self.blocks[index];
        if block.size == 0 {
            return self.find(Shape::linear(size, block.align()));
        }
        let (owner, above) = (block.above, &self.blocks[block.above]);
        if size <= above.offset - block.offset {
            return Some(Place { owner, offset: block.offset });
        }
        if block.pinned {
            return None;
        }
        // If the hole that the block leaves is too small, `find` gives neither of its parts.
        let left = above.with_hole(above.offset - block.hole_start());
        let nearby = left.fit(size, block.align()).map(|offset| Place { owner, offset });
        nearby.or_else(|| self.find(Shape::linear(size, block.align())))
    }
}
