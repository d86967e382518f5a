//! The last few small blocks that were freed, before they are merged with their neighbours.
//!
//! Merging reads the tags at a block's ends, which are seldom in the cache. While a block waits
//! here those are fetched, and often a request for its size takes it back with no merge at all.

#![forbid(unsafe_code)]

use crate::bins::Bin;

/// How many blocks can wait. This bounds the merges of the worst operation.
pub(super) const SLOTS: usize = 16;

/// A ring of blocks as starts and sizes, where a size of 0 is an empty slot.
pub(super) struct Recent {
    starts: [u32; SLOTS],
    sizes: [u8; SLOTS],
    /// For each slot, the one that had its size before it. A hint: it may have been reused.
    older: [u8; SLOTS],
    /// For each size, the slot that had it last. Also a hint.
    newest: [u8; Self::SIZES as usize],
    oldest: usize,
}

impl Recent {
    /// Only a block smaller than this can wait.
    pub(super) const SIZES: u32 = Bin::EXACT;
    pub(super) const EMPTY: Self =
        Self { starts: [0; _], sizes: [0; _], older: [0; _], newest: [0; _], oldest: 0 };

    /// Adds a block, and gives the one whose wait that ends.
    #[inline(always)]
    pub(super) fn push(&mut self, start: u32, size: u32) -> Option<(u32, u32)> {
        let slot = self.oldest % SLOTS;
        let evicted = self.get(slot);
        self.starts[slot] = start;
        self.sizes[slot] = size as u8;
        self.older[slot] = core::mem::replace(&mut self.newest[size as usize], slot as u8);
        self.oldest = slot + 1;
        evicted
    }

    /// Takes the newest block of `size`, which is not 0, and gives its start.
    #[inline(always)]
    pub(super) fn take(&mut self, size: u32) -> Option<u32> {
        let newest = self.newest.get_mut(size as usize)?;
        let slot = usize::from(*newest) % SLOTS;
        if u32::from(self.sizes[slot]) != size {
            return None;
        }
        *newest = self.older[slot];
        self.sizes[slot] = 0;
        Some(self.starts[slot])
    }

    /// Takes all the blocks.
    #[inline]
    pub(super) fn drain(&mut self) -> impl Iterator<Item = (u32, u32)> + use<> {
        let blocks = self.blocks();
        self.clear();
        blocks
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.sizes = [0; _];
    }

    /// The blocks that are waiting now.
    #[inline]
    pub(super) fn blocks(&self) -> impl Iterator<Item = (u32, u32)> + use<> {
        let (starts, sizes) = (self.starts, self.sizes);
        // A mask leaves one branch to mispredict, where a test of each slot would leave many.
        let mut full =
            (0..SLOTS).fold(0u32, |mask, slot| mask | u32::from(sizes[slot] != 0) << slot);
        core::iter::from_fn(move || {
            let slot = full.trailing_zeros() as usize;
            full &= full.checked_sub(1)?;
            Some((starts[slot % SLOTS], sizes[slot % SLOTS].into()))
        })
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.sizes == [0; SLOTS]
    }

    /// Whether a block that starts at `start` is waiting.
    #[inline]
    pub(super) fn holds(&self, start: u32) -> bool {
        // With no early exit this is a few vector compares.
        (0..SLOTS)
            .fold(false, |found, i| found | ((self.starts[i] == start) & (self.sizes[i] != 0)))
    }

    #[inline(always)]
    fn get(&self, slot: usize) -> Option<(u32, u32)> {
        (self.sizes[slot] != 0).then(|| (self.starts[slot], self.sizes[slot].into()))
    }
}
