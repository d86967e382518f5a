//! The names of blocks and of their allocators.

use core::num::NonZeroU32;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use super::record::Index;

/// Names one allocator. With a generation it fits in a word, which a lookup compares at once.
pub(crate) type Owner = NonZeroU32;

/// A name that no other call gives. `None` once they have run out.
pub(super) fn new_owner() -> Option<Owner> {
    // A plain counter orders nothing, so loom has nothing to check here.
    static LAST: AtomicU32 = AtomicU32::new(0);
    next_owner(&LAST)
}

fn next_owner(last: &AtomicU32) -> Option<Owner> {
    Owner::new(last.try_update(Relaxed, Relaxed, |last| last.checked_add(1)).ok()? + 1)
}

/// Names one block of a [`RangeAllocator`](crate::RangeAllocator), wherever it moves. Once the
/// block is freed the name is dead for ever, and no other allocator accepts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId {
    pub(crate) owner: Owner,
    pub(crate) index: Index,
    pub(crate) generation: u32,
}

static_assertions::assert_eq_size!(Option<BlockId>, [u32; 3]);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn owners_run_out_and_never_wrap() {
        let last = AtomicU32::new(u32::MAX - 1);
        assert_eq!([(); 3].map(|()| next_owner(&last)), [Some(Owner::MAX), None, None]);
    }
}
