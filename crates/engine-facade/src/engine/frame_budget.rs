//! The policy for frame memory: how much to reserve and to touch, and when to warn.

use mem_alloc::{AllocError, FrameRing, Virtual};
use mem_track::Warning;

use super::frame::Frame;

/// A frame that breaks its budget has room for at least this many budgets.
const LEAST_OVERRUN: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct FrameBudget {
    pub(super) bytes: usize,
    /// How much of each frame is touched at start.
    touched: usize,
}

impl FrameBudget {
    /// A game that names no budget may use next to none of it, so it pays only as it goes.
    pub(super) const DEFAULT: Self =
        Self { bytes: if cfg!(miri) { 16 << 10 } else { 1 << 20 }, touched: 16 << 10 };

    pub(super) fn new(bytes: usize) -> Self {
        Self { bytes, touched: bytes }
    }

    pub(super) fn make_ring(self, strict: bool) -> Result<FrameRing, AllocError> {
        let ring = if strict {
            FrameRing::try_with_capacity(self.bytes)?
        } else {
            let least = self.bytes.saturating_add(size_of::<u64>()).saturating_mul(2);
            let most = least.saturating_mul(LEAST_OVERRUN).max(Virtual::DEFAULT_BYTES);
            FrameRing::with_backing(Virtual::try_share(least, most)?)
        };
        let mut ring = ring.named("engine");
        ring.prefault(self.touched)?;
        Ok(ring)
    }

    /// The warning for a frame that has ended, if it broke the budget.
    pub(super) fn check(self, frame: &Frame) -> Option<Warning> {
        let used = frame.frame_peak();
        (used > self.bytes).then(|| Warning::frame_over_budget(frame.number(), used, self.bytes))
    }
}
