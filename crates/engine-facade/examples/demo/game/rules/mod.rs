//! The game's maths, which both versions share. Nothing here allocates.
//!
//! It is all integers, and dice are seeded by what they decide. So the result does not depend on
//! the order in which particles are stored or visited, nor on the platform.

pub(crate) mod dice;
pub(crate) mod grid;
pub(crate) mod level;
mod particle;
mod status;

pub(super) use particle::{Burst, Fate, LONGEST_LIFE, Particle};
pub(super) use status::{Status, checksum, combo_points, hash_text};

/// The rules move the world in fixed steps, which are called ticks, this many to a second.
pub(crate) const TICK_RATE: f64 = 60.0;

/// The size of a game.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) emitters: u16,
    pub(crate) ticks_per_level: u64,
}

impl Settings {
    /// Tens of thousands of particles.
    pub(crate) const FULL: Self = Self { emitters: 64, ticks_per_level: 200 };

    /// The level that `tick` is played on. Both count from 1.
    pub(super) fn level_at(self, tick: u64) -> u64 {
        (tick - 1) / self.ticks_per_level + 1
    }

    /// No tick has more particles than this.
    pub(super) fn max_particles(self) -> usize {
        usize::from(self.emitters) * particle::MOST_PER_EMITTER
    }
}

/// A position or a velocity, in units of which [`grid::CELL`] make a cell's side.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Vec2 {
    pub(crate) x: i32,
    pub(crate) y: i32,
}

impl Vec2 {
    fn bits(self) -> u64 {
        u64::from(self.x.cast_unsigned()) << 32 | u64::from(self.y.cast_unsigned())
    }
}
