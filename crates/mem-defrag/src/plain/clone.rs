//! Exact copies of a plain heap.

use mem_alloc::AllocError;
use mem_alloc::internal::or_panic;

use super::{PlainHeap, empty_heap};
use crate::heap::Stored;

impl<T: Stored + Copy> PlainHeap<T> {
    /// As [`clone`](Self::clone), and at its cost, but a refusal is an error.
    pub fn try_clone(&self) -> Result<Self, AllocError> {
        let (heap, blocks) = (empty_heap::<T>(self.capacity)?, self.blocks.try_clone()?);
        let mut copy = Self { heap, blocks, capacity: self.capacity };
        copy.copy_blocks_of(self).map(|()| copy)
    }

    /// Fills the empty heap, when the names are already the same as those of `source`. A refusal leaves
    /// only the blocks that were copied.
    fn copy_blocks_of(&mut self, source: &Self) -> Result<(), AllocError> {
        let mut outcome = Ok(());
        self.blocks.retain(|_, block| {
            outcome = outcome.and_then(|()| {
                self.heap.try_alloc_slice(&source.heap[*block]).map(|copy| *block = copy)
            });
            outcome.is_ok()
        });
        outcome
    }
}

/// Takes time in proportion to the blocks and their bytes. The copy's blocks have no holes between them.
///
/// `clone_from` allocates nothing if the two heaps have the same capacity.
impl<T: Stored + Copy> Clone for PlainHeap<T> {
    #[track_caller]
    fn clone(&self) -> Self {
        or_panic(self.try_clone())
    }

    #[track_caller]
    fn clone_from(&mut self, source: &Self) {
        if self.capacity != source.capacity {
            *self = source.clone();
            return;
        }
        self.blocks.retain(|_, &mut block| self.heap.free(block).is_err());
        self.blocks.clone_from(&source.blocks);
        or_panic(self.copy_blocks_of(source));
    }
}
