//! The names of blocks and of their allocators.
#![forbid(unsafe_code)]

use core::cmp::Ordering;
use core::fmt;
use core::hash::{Hash, Hasher};
use core::num::NonZeroU32;
use core::sync::atomic::Ordering::Relaxed;

use mem_alloc::{AllocError, AllocErrorKind};

use super::record::Index;
use crate::names::{FIRST_GENERATION, Name};

/// Names one allocator. With an index it fits in a word, which a lookup checks at once.
pub(crate) type Owner = NonZeroU32;

/// A name that no other call gives, for an allocator of `size` offsets. Once the names have run
/// out, the counter stays where it is: a name given twice would let a handle into another heap.
pub(crate) fn new_owner(size: u64) -> Result<Owner, AllocError> {
    const KIND: &str = "the process's count of heaps and range allocators, 2^32 - 1 in all,";
    // All copies of Keel in the process share this counter.
    let last = mem_alloc::internal::heap_count();
    #[cfg(test)]
    let last = tests::COUNTER.get().unwrap_or(last);
    match last.try_update(Relaxed, Relaxed, |last| last.checked_add(1)) {
        Ok(before) => Ok(Owner::MIN.saturating_add(before)),
        Err(_) => Err(AllocError::new(
            KIND,
            AllocErrorKind::Full,
            size.try_into().unwrap_or(usize::MAX),
            1,
        )),
    }
}

/// Names one block of a [`RangeAllocator`](crate::RangeAllocator), wherever it moves. Once the
/// block is freed the name is dead for ever, and no other allocator accepts it.
///
/// It hashes, prints and is ordered by what the calls on its allocator decide, so alike in every
/// run. Names of two allocators are never equal, and in a tie the older allocator's is the lesser.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct BlockId {
    pub(crate) owner: Owner,
    pub(crate) index: Index,
    pub(crate) generation: u32,
}

static_assertions::assert_eq_size!(Option<BlockId>, [u32; 3]);

impl BlockId {
    #[inline]
    pub(crate) fn name(self) -> Name {
        Name { index: self.index, generation: self.generation }
    }

    /// How many generations came before this one, which is what a name shows and hashes.
    #[inline]
    pub(crate) fn version(self) -> u32 {
        self.generation.wrapping_sub(FIRST_GENERATION)
    }
}

/// A name's owner, index and generation, for a program in another language to hold.
#[inline]
#[must_use]
pub fn numbers_of_block(block: BlockId) -> [u32; 3] {
    [block.owner.get(), block.index, block.generation]
}

/// Undoes [`numbers_of_block`]. No name has the owner 0 or the generation 0. A lookup relies on
/// the latter, since a freed block's entry reads as zeroes.
#[inline]
#[must_use]
pub fn block_from_numbers([owner, index, generation]: [u32; 3]) -> Option<BlockId> {
    (generation != 0).then_some(BlockId { owner: Owner::new(owner)?, index, generation })
}

impl Ord for BlockId {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |id: &Self| (id.index, id.generation, id.owner);
        rank(self).cmp(&rank(other))
    }
}

impl PartialOrd for BlockId {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for BlockId {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.version()) << u32::BITS | u64::from(self.index));
    }
}

impl fmt::Debug for BlockId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BlockId({}v{})", self.index, self.version())
    }
}

#[cfg(test)]
mod tests {
    use core::cell::Cell;
    use core::sync::atomic::AtomicU32;
    use std::string::ToString;

    use mem_alloc::Virtual;

    use super::*;
    use crate::{Heap, RangeAllocator};

    std::thread_local! {
        /// Stands in for the process's counter, which the other tests still need.
        pub(super) static COUNTER: Cell<Option<&'static AtomicU32>> = const { Cell::new(None) };
    }

    #[test]
    fn numbers_with_a_zero_for_owner_or_generation_name_no_block() {
        let block = Heap::with_capacity(64).alloc(7u8).block();
        let [owner, index, generation] = numbers_of_block(block);
        let numbers = [[owner, index, generation], [0, index, generation], [owner, index, 0]];
        assert_eq!(numbers.map(block_from_numbers), [Some(block), None, None]);
    }

    #[test]
    fn once_the_names_run_out_every_constructor_refuses_and_the_counter_never_wraps() {
        static LAST: AtomicU32 = AtomicU32::new(u32::MAX - 1);
        COUNTER.set(Some(&LAST));
        let mut heap = Heap::with_capacity(64);
        let handle = heap.alloc(7u8);
        let refusals = [
            RangeAllocator::try_with_capacity(64, 1).err(),
            Heap::try_with_capacity(64).err(),
            Heap::try_with_backing(Virtual::new(64), 1).err(),
            heap.try_add_separate_region(Virtual::new(64)).err(),
            #[cfg(all(feature = "std", not(loom)))]
            crate::SharedHeap::try_with_capacity(64).err(),
        ];
        COUNTER.set(None);
        for refusal in refusals.map(Option::unwrap) {
            assert_eq!(refusal.kind(), AllocErrorKind::Full);
            assert!(refusal.to_string().contains("2^32 - 1 in all, is full"), "{refusal}");
        }
        assert_eq!((LAST.load(Relaxed), handle.block().owner), (u32::MAX, Owner::MAX));
        assert_eq!((heap.separate_stats(), heap.take(handle)), (None, Ok(7)));
    }
}
