//! What the free lists record, outside the blocks: a thread that has lost a race may still read
//! the record of a block that its new owner is writing.
//!
//! ```text
//! | slots of ring 0 | slots of ring 1 | ... | link of block 1 | link of block 2 | ... |
//! ```
//!
//! Invariant:
//! 1. Once block `n` has been handed out, and until the next trim, the first `bytes_for(n)` bytes
//!    are committed. They are reached only atomically, and each word is written before it is read.

use super::place::LISTS;
use crate::backing::{Extent, Span};
use crate::sync::{AtomicU32, AtomicU64};

/// A ring has at most one slot for this many blocks. loom's pools are tiny.
const BLOCKS_PER_SLOT: usize = if cfg!(loom) { 2 } else { 4 };
/// A ring cycles through all its blocks, so a longer one would cycle them out of the cache.
const LONGEST_RING: usize = 2048;
const LINK_BYTES: usize = size_of::<u64>();
const RING_BYTES_PER_BLOCK: usize = LISTS * size_of::<u32>() / BLOCKS_PER_SLOT;
const MOST_RING_BYTES: usize = LISTS * size_of::<u32>() * LONGEST_RING;

pub(super) struct Ledger {
    /// A power of two, or 0.
    ring_len: usize,
    links_start: usize,
    extent: Extent,
    /// loom's atomics cannot be laid over plain memory.
    #[cfg(loom)]
    model: (std::vec::Vec<AtomicU32>, std::vec::Vec<AtomicU64>),
}

impl Ledger {
    /// The size of the ledger of `capacity` blocks, unless that overflows.
    pub(super) fn bytes(capacity: usize) -> Option<usize> {
        let rings = capacity.saturating_mul(RING_BYTES_PER_BLOCK).min(MOST_RING_BYTES);
        capacity.checked_mul(LINK_BYTES)?.checked_add(rings)
    }

    /// How many blocks of `stride` fit in `bytes` with their ledger.
    pub(super) fn capacity_in(bytes: usize, stride: usize) -> usize {
        let with_longest_rings = bytes.saturating_sub(MOST_RING_BYTES) / (stride + LINK_BYTES);
        with_longest_rings.max(bytes / (stride + LINK_BYTES + RING_BYTES_PER_BLOCK))
    }

    /// # Safety
    ///
    /// `span` has at least `bytes(capacity)`, for this ledger alone, and its backing outlives it.
    pub(super) unsafe fn new(span: Span, capacity: usize) -> Self {
        const { assert!(align_of::<core::sync::atomic::AtomicU64>() <= Span::ALIGN) };
        let most = (capacity / BLOCKS_PER_SLOT).min(LONGEST_RING);
        let ring_len = most.checked_ilog2().map_or(0, |bits| 1 << bits);
        // An odd slot would misalign the links.
        let ring_len = if (LISTS * ring_len).is_multiple_of(2) { ring_len } else { 0 };
        let links_start = LISTS * ring_len * size_of::<u32>();
        Self {
            ring_len,
            links_start,
            extent: Extent::new(span.part(0..links_start + capacity * LINK_BYTES)),
            #[cfg(loom)]
            model: (
                (0..LISTS * ring_len).map(|_| AtomicU32::new(0)).collect(),
                (0..capacity).map(|_| AtomicU64::new(0)).collect(),
            ),
        }
    }

    pub(super) fn extent(&self) -> &Extent {
        &self.extent
    }

    /// How much of the extent the first `blocks` blocks need.
    pub(super) fn bytes_for(&self, blocks: usize) -> usize {
        if blocks == 0 { 0 } else { self.links_start + blocks * LINK_BYTES }
    }

    #[inline]
    pub(super) fn ring_len(&self) -> usize {
        self.ring_len
    }

    /// The slot at `position`, which wraps, in the ring of `list`.
    ///
    /// # Safety
    ///
    /// `list < LISTS`, rings have slots, and a block was handed out before this call.
    #[inline]
    pub(super) unsafe fn slot(&self, list: usize, position: usize) -> &AtomicU32 {
        let index = list * self.ring_len + (position & (self.ring_len - 1));
        cfg_select! {
            loom => { &self.model.0[index] }
            _ => {
                // SAFETY: the slot is aligned, committed and only reached atomically (1).
                unsafe { AtomicU32::from_ptr(self.extent.base().cast().add(index).as_ptr()) }
            }
        }
    }

    /// # Safety
    ///
    /// `block` was handed out before this call.
    #[inline]
    pub(super) unsafe fn link(&self, block: u32) -> &AtomicU64 {
        let index = block as usize - 1;
        cfg_select! {
            loom => { &self.model.1[index] }
            _ => {
                // SAFETY: the link is aligned, committed and only reached atomically (1).
                unsafe {
                    let links = self.extent.base().add(self.links_start);
                    AtomicU64::from_ptr(links.cast().add(index).as_ptr())
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Virtual;
    use crate::backing::sealed::Sealed;

    #[test]
    fn a_backing_sized_for_a_capacity_holds_it_with_the_longest_rings_that_fit() {
        for (capacity, ring_len) in [(3, 0), (8, 2), (100, 16), (10_000, LONGEST_RING)] {
            let bytes = Ledger::bytes(capacity).unwrap();
            let fit = [0, 1].map(|less| Ledger::capacity_in(bytes + capacity * 24 - less, 24));
            assert_eq!(fit, [capacity, capacity - 1]);
            let backing = Virtual::new(bytes);
            // SAFETY: the span has that size, and outlives the ledger.
            assert_eq!(unsafe { Ledger::new(backing.span(), capacity) }.ring_len(), ring_len);
        }
    }
}
