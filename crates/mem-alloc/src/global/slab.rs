//! Which blocks of one slab are free. This lies outside the slab, so the heap never reads or
//! writes a small block.
#![forbid(unsafe_code)]

use core::ops::Range;

const WORDS: usize = 8;
const BITS: usize = u64::BITS as usize;

/// All zeroes are a valid value.
#[derive(Default)]
#[repr(C)]
pub(super) struct Slab {
    /// The neighbours on the list of slabs with a free block, by their first units.
    pub(super) previous: u32,
    pub(super) next: u32,
    /// With 16 bits, x86 loads it together with the next field, and waits for its last store.
    free_count: u32,
    blocks: u16,
    units: u8,
    /// How many of its pages have been given back since a block was last taken from it.
    pub(super) hollow_pages: u8,
    free: [u64; WORDS],
}

impl Slab {
    pub(super) const MOST_BLOCKS: usize = WORDS * BITS;
    /// No slab is shorter, so a table needs only one `Slab` for this many units.
    pub(super) const LEAST_UNITS: usize = 2;

    /// Makes this a slab of `blocks` free blocks. What an earlier slab left beyond them is not read.
    pub(super) fn start(&mut self, units: usize, blocks: usize) {
        let words = blocks.div_ceil(BITS);
        self.free[..words].fill(!0);
        self.free[words - 1] >>= words * BITS - blocks;
        (self.free_count, self.blocks, self.units) = (blocks as u32, blocks as u16, units as u8);
        self.hollow_pages = 0;
    }

    pub(super) fn units(&self) -> usize {
        self.units.into()
    }

    #[inline(always)]
    pub(super) fn is_all_free(&self) -> bool {
        self.free_count == u32::from(self.blocks)
    }

    #[inline(always)]
    pub(super) fn free_count(&self) -> usize {
        self.free_count as usize
    }

    /// Whether none of these blocks is in use. They may go beyond the last.
    pub(super) fn are_free(&self, blocks: Range<usize>) -> bool {
        (blocks.start..blocks.end.min(self.blocks.into()))
            .all(|block| self.free[block / BITS] >> (block % BITS) & 1 != 0)
    }

    /// Fills `slots` from its end with the lowest free blocks. It has at most `free_count` slots.
    #[inline(always)]
    pub(super) fn take<T>(&mut self, slots: &mut [T], block: impl Fn(usize) -> T) {
        self.free_count -= slots.len() as u32;
        let mut slots = slots.iter_mut().rev();
        for (word, free) in self.free.iter_mut().enumerate() {
            let mut bits = *free;
            while bits != 0
                && let Some(slot) = slots.next()
            {
                *slot = block(word * BITS + bits.trailing_zeros() as usize);
                bits &= bits - 1;
            }
            *free = bits;
            if slots.len() == 0 {
                break;
            }
        }
    }

    #[inline(always)]
    pub(super) fn give(&mut self, block: usize) {
        self.free[block / BITS % WORDS] |= 1 << (block % BITS);
        self.free_count += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_free_blocks_are_taken_first_whatever_the_slab_held_before() {
        let mut slab = Slab::default();
        for blocks in [Slab::MOST_BLOCKS, 129, 128, 65, 3] {
            slab.start(Slab::LEAST_UNITS, blocks);
            let mut all = std::vec![0; blocks];
            slab.take(&mut all, |block| block);
            assert!(all.into_iter().eq((0..blocks).rev()) && slab.free_count() == 0);

            [blocks - 1, 0, blocks / 2].into_iter().for_each(|block| slab.give(block));
            let mut two = [0; 2];
            slab.take(&mut two, |block| block);
            assert_eq!((two, slab.free_count()), ([blocks / 2, 0], 1));
        }
    }
}
