//! How many blocks of each size lived how long. A block counts under its last size.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;

use super::json;
use crate::profile::{Mark, live_samples};
use crate::sites::store::{ByLife, LIFE_LIMITS, SIZE_CLASSES, life_class, size_class, store};

const STILL_LIVE: usize = LIFE_LIMITS.len() + 1;

#[derive(Clone, Debug, Default)]
pub(super) struct Lifetimes {
    counts: [[u64; STILL_LIVE + 1]; SIZE_CLASSES],
}

impl Lifetimes {
    fn of_size(&mut self, size: u64) -> &mut [u64; STILL_LIVE + 1] {
        &mut self.counts[size_class(size)]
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
        let counts = self.of_size(size);
        counts[STILL_LIVE] = counts[STILL_LIVE].saturating_sub(1);
        counts[life_class(frames_lived)] += 1;
    }

    pub(super) fn json(&self) -> impl fmt::Display {
        let counts = json::list(self.counts.iter().map(|lives| json::list(lives.iter())));
        let limits = json::list(LIFE_LIMITS.iter());
        fmt::from_fn(move |f| json::object(f, &[("limits", &limits), ("counts", &counts)]))
    }
}

/// Estimates the running program's [`Lifetimes`] from its samples, of which threads take more meanwhile.
pub(super) struct Sampled {
    began: Mark,
    freed_before: Box<ByLife<u64>>,
}

impl Sampled {
    pub(super) fn begin() -> Self {
        store().reports.fetch_add(1, Relaxed);
        Self { began: Mark::now(), freed_before: Box::new(store().freed()) }
    }

    pub(super) fn so_far(&self) -> Lifetimes {
        let (mut lifetimes, freed) = (Lifetimes::default(), store().freed());
        for (size, counts) in lifetimes.counts.iter_mut().enumerate() {
            for (life, count) in counts[..STILL_LIVE].iter_mut().enumerate() {
                *count = freed[size][life] - self.freed_before[size][life];
            }
        }
        for sample in live_samples(self.began) {
            lifetimes.of_size(sample.size)[STILL_LIVE] += sample.blocks;
        }
        lifetimes
    }
}

impl Drop for Sampled {
    fn drop(&mut self) {
        store().reports.fetch_sub(1, Relaxed);
    }
}
