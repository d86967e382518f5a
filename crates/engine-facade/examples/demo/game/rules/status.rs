//! The score, the HUD's text and the checksum.

use std::fmt;

use super::Particle;
use super::dice::mix;

/// What an emitter earns for hitting one obstacle `hits` times in one tick.
pub(crate) fn combo_points(hits: u64) -> u64 {
    hits * hits
}

/// What the HUD shows.
pub(crate) struct Status<'a> {
    pub(crate) tick: u64,
    pub(crate) level: u64,
    pub(crate) particles: usize,
    pub(crate) pairs: usize,
    /// On this level, by emitter.
    pub(crate) points: &'a [u64],
    /// On all levels, by emitter.
    pub(crate) totals: &'a [u64],
}

impl fmt::Display for Status<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tick, level, particles, pairs, points, totals } = self;
        let (best, leader) = points
            .iter()
            .copied()
            .zip(0u32..)
            .filter(|&(points, _)| points > 0)
            .max()
            .unwrap_or_default();
        write!(f, "tick {tick}: level {level}, {particles} particles, {pairs} collisions, ")?;
        write!(f, "emitter {leader} leads with {best} points ({} in all)", totals[leader as usize])
    }
}

/// Stands in for drawing `text`, in a game with no screen.
pub(crate) fn hash_text(hash: u64, text: &str) -> u64 {
    text.bytes().map(u64::from).fold(hash, mix)
}

/// The same for any order of `particles`.
pub(crate) fn checksum<'a>(hud_hash: u64, particles: impl Iterator<Item = &'a Particle>) -> u64 {
    particles.map(Particle::fingerprint).fold(hud_hash, u64::wrapping_add)
}
