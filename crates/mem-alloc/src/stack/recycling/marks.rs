//! Freed blocks of a [`RecyclingStack`](super::RecyclingStack) on their way from the lists to the holes,
//! as a bit for each grain. Neighbours join here for the price of a few stores, in whatever order they
//! come. In the tree of holes, each would cost dozens of misses in the cache.
#![forbid(unsafe_code)]

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;

use super::GRAIN;
use super::holes::LEAST;
use crate::rows::{BITS, Rows, masks};

/// How many words one call of [`Marks::take`] reads, which takes a microsecond or so.
const WORDS_PER_CALL: usize = 512;

/// Its ranges are offsets in the stack, and are whole grains.
#[derive(Debug)]
pub(super) struct Marks {
    words: Rows<1>,
    /// No grain outside these is marked.
    grains: Range<usize>,
    /// Whether the lists have been empty. A block that was marked after that could send the taking back
    /// to the start in every frame.
    pub(super) is_closed: bool,
}

impl Marks {
    /// For the first so many `bytes` of a stack. `None` if there is no memory.
    pub(super) fn new(bytes: usize) -> Option<Self> {
        let grains = bytes.div_ceil(GRAIN);
        Some(Self {
            words: Rows::new(grains.div_ceil(BITS))?,
            grains: Range { start: grains, end: 0 },
            is_closed: false,
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.grains.is_empty()
    }

    /// None of the block is marked.
    pub(super) fn mark(&mut self, block: Range<usize>) {
        let grains = block.start / GRAIN..block.end / GRAIN;
        self.grains = self.grains.start.min(grains.start)..self.grains.end.max(grains.end);
        self.flip(grains);
    }

    /// All of the block is marked.
    pub(super) fn unmark(&mut self, block: Range<usize>) {
        self.flip(block.start / GRAIN..block.end / GRAIN);
    }

    /// A marked block with the marked bytes beside it, up to [`LEAST`] of them on each side.
    pub(super) fn around(&self, block: Range<usize>) -> Range<usize> {
        let is_marked =
            |&grain: &usize| self.words[grain / BITS][0].load(Relaxed) >> (grain % BITS) & 1 != 0;
        let below = (self.grains.start..block.start / GRAIN).rev().take(LEAST / GRAIN);
        let above = (block.end / GRAIN..self.grains.end).take(LEAST / GRAIN);
        block.start - below.take_while(is_marked).count() * GRAIN
            ..block.end + above.take_while(is_marked).count() * GRAIN
    }

    /// Takes the lowest marked bytes, if it finds them soon. If it cuts their run, both parts are at least
    /// [`LEAST`] bytes long.
    pub(super) fn take(&mut self) -> Option<Range<usize>> {
        let start =
            self.find(self.grains.start, 0).inspect_err(|&end| self.grains.start = end).ok()?;
        let end = self.find(start, !0).unwrap_or_else(|end| match end == self.grains.end {
            true => end,
            false => end - LEAST / GRAIN,
        });
        self.flip(start..end);
        self.grains.start = end;
        Some(start * GRAIN..end * GRAIN)
    }

    /// The first grain from `start` on whose bit is not that of `skipped`, or else where the search stopped.
    fn find(&self, start: usize, skipped: usize) -> Result<usize, usize> {
        let end = self.grains.end.min(start + WORDS_PER_CALL * BITS);
        let in_word = |(word, mask): (usize, usize)| {
            let bits = (self.words[word][0].load(Relaxed) ^ skipped) & mask;
            (bits != 0).then(|| word * BITS + bits.trailing_zeros() as usize)
        };
        masks(start..end).find_map(in_word).ok_or(end)
    }

    fn flip(&self, grains: Range<usize>) {
        for (word, mask) in masks(grains) {
            let [bits] = &self.words[word];
            bits.store(bits.load(Relaxed) ^ mask, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use test_support::{Random, seed};

    use super::*;

    const REACH: usize = WORDS_PER_CALL * BITS * GRAIN;

    #[test]
    #[cfg_attr(miri, ignore = "too slow, and has no unsafe code")]
    fn what_was_marked_is_taken_once_in_pieces_that_can_be_holes() {
        let mut random = Random::new(seed(1));
        for extra in (0..=2 * LEAST).step_by(GRAIN) {
            let mut marks = Marks::new(6 * REACH).unwrap();
            let mut model = std::vec![false; 6 * REACH / GRAIN];
            // A run that ends just beyond one call's reach, a long way with none, and scattered blocks.
            let scattered = (0..1000).map(|nth| 4 * REACH + nth * 3 * LEAST);
            let scattered = scattered
                .map(|start| start..start + LEAST + GRAIN * random.below(2 * LEAST / GRAIN + 1));
            for block in scattered.chain(core::iter::once(GRAIN..GRAIN + REACH + extra)) {
                model[block.start / GRAIN..block.end / GRAIN].fill(true);
                marks.mark(block);
            }
            while !marks.is_empty() {
                let Some(run) = marks.take() else { continue };
                let grains = &mut model[run.start / GRAIN..run.end / GRAIN];
                assert!(run.len() >= LEAST && !grains.contains(&false), "{run:?}");
                grains.fill(false);
            }
            assert!(!model.contains(&true));
        }
    }
}
