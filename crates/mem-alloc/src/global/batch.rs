//! How many blocks a thread's bin takes from the slabs, or gives back, at a time.
//!
//! A large batch makes slow paths rare, but its blocks wait in the bin, where they keep pages that
//! no other thread or size can use. Most bins are hardly used. So a batch starts small, doubles
//! while its bin keeps running empty or full, and halves whenever upkeep empties the bin.
#![forbid(unsafe_code)]

use super::class::Class;

/// With batches of this size, a game on bevy_ecs and rapier has a fifth less heap in memory than with
/// the largest.
const FIRST_BYTES: usize = 1 << 10;
/// The slow paths that double a batch. They take about two microseconds together.
const PATIENCE: u8 = 32;
/// Enough for the largest batch of every class.
const MOST_DOUBLINGS: u8 = 5;

#[derive(Clone, Copy)]
pub(super) struct Batch {
    slow_paths: u8,
}

impl Batch {
    pub(super) const FIRST: Self = Self { slow_paths: 0 };

    /// At least 1, and at most the class's largest batch. Only [`shrink`](Self::shrink) lowers it.
    #[inline]
    pub(super) const fn blocks(self, class: Class) -> usize {
        let (shape, doublings) = (class.shape(), self.slow_paths / PATIENCE);
        match shape.block_at(FIRST_BYTES << doublings) {
            blocks if doublings == MOST_DOUBLINGS || blocks > shape.batch() => shape.batch(),
            0 => 1,
            blocks => blocks,
        }
    }

    /// Whether the bin is worth opening. One block may be more than a first batch should be, as are those
    /// that a vector leaves behind as it grows. Their bin stays shut until it has proved to be busy.
    #[inline]
    pub(super) fn is_worth_opening(self, class: Class) -> bool {
        // A loom model has too few calls to prove that, and must reach the bins.
        cfg!(loom) || self.slow_paths >= PATIENCE || class.shape().size() <= FIRST_BYTES
    }

    #[inline]
    pub(super) fn note_slow_path(&mut self) {
        self.slow_paths = (self.slow_paths + 1).min(MOST_DOUBLINGS * PATIENCE);
    }

    pub(super) fn shrink(&mut self) {
        self.slow_paths = self.slow_paths.saturating_sub(PATIENCE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_only_grows_with_slow_paths_up_to_the_largest_and_shrinks_back() {
        for class in Class::all() {
            let (mut batch, first) = (Batch::FIRST, Batch::FIRST.blocks(class));
            assert!(first == 1 || first * class.shape().size() <= FIRST_BYTES);
            for _ in 0..if cfg!(miri) { MOST_DOUBLINGS * PATIENCE } else { u8::MAX } {
                let before = batch.blocks(class);
                batch.note_slow_path();
                assert!((before..=class.shape().batch()).contains(&batch.blocks(class)));
            }
            assert_eq!(batch.blocks(class), class.shape().batch());
            (0..MOST_DOUBLINGS).for_each(|_| batch.shrink());
            assert_eq!(batch.blocks(class), first);
        }
    }
}
