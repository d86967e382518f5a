//! The policy for frame memory: how much to reserve, when to warn, and when to give pages back.

use mem_alloc::{AllocError, FrameRing, Virtual};

use super::{Frame, Warning};

/// A peak counts as recent for one to two windows of this many frames.
const WINDOW: u64 = 64;
/// Giving back this much takes tens of microseconds.
pub(super) const TRIM_PER_FRAME: usize = 256 << 10;
/// With half of the need again, this covers how far the ring commits ahead of its use. Trimming
/// into that would only make the next frame commit it again.
const SLACK: usize = 256 << 10;
/// A frame that breaks its budget has room for at least this many budgets.
const LEAST_OVERRUN: usize = 8;

pub(super) struct FrameBudget {
    pub(super) bytes: usize,
    window_peak: usize,
    last_window_peak: usize,
}

impl FrameBudget {
    pub(super) fn new(bytes: usize) -> Self {
        Self { bytes, window_peak: 0, last_window_peak: 0 }
    }

    pub(super) fn make_ring(&self, strict: bool) -> Result<FrameRing, AllocError> {
        let ring = if strict {
            FrameRing::try_with_capacity(self.bytes)?
        } else {
            let least = self.bytes.saturating_add(size_of::<u64>()).saturating_mul(2);
            let most = least.saturating_mul(LEAST_OVERRUN).max(Virtual::DEFAULT_BYTES);
            FrameRing::with_backing(Virtual::try_between(least, most)?)
        };
        let mut ring = ring.named("engine");
        ring.prefault(self.bytes)?;
        Ok(ring)
    }

    /// Notes the use of a frame that has ended.
    pub(super) fn record(&mut self, frame: &Frame) -> Option<Warning> {
        let used = frame.frame_peak();
        if frame.number().is_multiple_of(WINDOW) {
            self.last_window_peak = std::mem::take(&mut self.window_peak);
        }
        self.window_peak = self.window_peak.max(used);
        let warning = Warning::frame_over_budget(frame.number(), used, self.bytes);
        (used > self.bytes).then_some(warning)
    }

    /// Gives back a slice of what neither the budget nor any recent frame calls for.
    pub(super) fn give_back_idle(&self, just_flipped: &mut FrameRing) {
        let needed = self.bytes.max(self.window_peak).max(self.last_window_peak);
        let kept = needed.saturating_add(needed / 2 + SLACK);
        let idle = just_flipped.stats().committed.saturating_sub(kept);
        if idle > 0 {
            just_flipped.trim(idle.min(TRIM_PER_FRAME));
        }
    }
}
