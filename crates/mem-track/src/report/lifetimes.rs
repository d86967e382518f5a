//! How many blocks of each size lived how long. A block counts under its last size.

use std::fmt;

use super::json;

/// Class `n` holds the sizes up to `16 << n`, and the last holds all larger ones too.
const SIZE_CLASSES: usize = 28;
/// The most frame ends that a block of each class saw. One more class holds the longer lives.
const LIFE_LIMITS: [u64; 6] = [0, 1, 4, 16, 256, 4096];
const STILL_LIVE: usize = LIFE_LIMITS.len() + 1;

#[derive(Clone, Debug, Default)]
pub(super) struct Lifetimes {
    counts: [[u64; STILL_LIVE + 1]; SIZE_CLASSES],
}

impl Lifetimes {
    fn of_size(&mut self, size: u64) -> &mut [u64; STILL_LIVE + 1] {
        let class = (size.saturating_sub(1) | 15).ilog2() as usize - 3;
        &mut self.counts[class.min(SIZE_CLASSES - 1)]
    }

    pub(super) fn allocate(&mut self, size: u64) {
        self.of_size(size)[STILL_LIVE] += 1;
    }

    pub(super) fn resize(&mut self, old: u64, new: u64) {
        let live = &mut self.of_size(old)[STILL_LIVE];
        *live = live.saturating_sub(1);
        self.allocate(new);
    }

    pub(super) fn free(&mut self, size: u64, frames_lived: u64) {
        let mut life = 0;
        while life < LIFE_LIMITS.len() && frames_lived > LIFE_LIMITS[life] {
            life += 1;
        }
        let counts = self.of_size(size);
        counts[STILL_LIVE] = counts[STILL_LIVE].saturating_sub(1);
        counts[life] += 1;
    }

    pub(super) fn json(&self) -> impl fmt::Display {
        let counts = json::list(self.counts.iter().map(|lives| json::list(lives.iter())));
        let limits = json::list(LIFE_LIMITS.iter());
        fmt::from_fn(move |f| json::object(f, &[("limits", &limits), ("counts", &counts)]))
    }
}
