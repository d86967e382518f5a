//! Predicts how much each lane will use, from what the lanes used when this area last held a frame.
//!
//! Lanes that grow side by side in small chunks interleave differently in every frame, so their
//! cache lines keep moving between cores. Lanes that each take their usual amount at once land
//! where they did before.

use core::mem::{replace, take};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Its counts order nothing and any values are correct, so loom need not check them.
#[derive(Debug)]
pub(super) struct Forecast {
    /// The least that a noted lane used in the last frame, in all or before a large block. So a
    /// frame like it strands no more than small chunks would.
    bytes: usize,
    /// How many more lanes may take that much. So all of them take no more than was used then.
    offers: AtomicUsize,
    least_noted: AtomicUsize,
    noted: AtomicUsize,
}

impl Forecast {
    pub(super) fn new() -> Self {
        Self { bytes: 0, offers: 0.into(), least_noted: usize::MAX.into(), noted: 0.into() }
    }

    /// How much a lane is likely to use in all.
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether one more lane may act on [`bytes`](Self::bytes).
    pub(super) fn accept(&self) -> bool {
        self.offers.try_update(Relaxed, Relaxed, |offers| offers.checked_sub(1)).is_ok()
    }

    /// Notes what a lane used in all.
    pub(super) fn note(&self, bytes: usize) {
        self.stop_at(bytes);
        self.noted.fetch_add(1, Relaxed);
    }

    /// Keeps the next forecast to `bytes` at most.
    pub(super) fn stop_at(&self, bytes: usize) {
        self.least_noted.fetch_min(bytes, Relaxed);
    }

    #[inline]
    pub(super) fn begin_frame(&mut self) {
        let lanes = take(self.noted.get_mut());
        let least = replace(self.least_noted.get_mut(), usize::MAX);
        (self.bytes, self.offers) = (if lanes == 0 { 0 } else { least }, lanes.into());
    }
}
