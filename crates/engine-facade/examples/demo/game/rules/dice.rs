//! Repeatable randomness, and the hash behind its seeds and the game's checksums.

use std::ops::Range;

use super::Vec2;

/// Stirs `word` into `hash`.
pub(super) fn mix(hash: u64, word: u64) -> u64 {
    /// 2⁶⁴ divided by the golden ratio: odd, with no pattern in its bits.
    const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
    let stirred = (hash ^ word).wrapping_add(SPREAD).wrapping_mul(SPREAD);
    (stirred ^ stirred >> 32).wrapping_mul(SPREAD).rotate_left(32)
}

pub(crate) struct Dice(fastrand::Rng);

impl Dice {
    pub(crate) fn new(first_seed: u64, second_seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(mix(mix(0, first_seed), second_seed)))
    }

    pub(crate) fn roll(&mut self, range: Range<i32>) -> i32 {
        self.0.i32(range)
    }

    pub(super) fn roll_vec2(&mut self, range: Range<i32>) -> Vec2 {
        Vec2 { x: self.roll(range.clone()), y: self.roll(range) }
    }
}
