//! When each frame is due, and how much time it covers.
//!
//! Deadlines lie on a grid of periods, so rounding and a slightly late timer add up to nothing. A
//! frame that is really late, or early, moves the grid to itself: the next is a whole period later.

use std::cell::Cell;
use std::time::Duration;

use super::rate::{Rate, RateError};

/// A frame whose wait overshot by at most a period over this stays on the grid. A host's timer is
/// often a millisecond late, which is a quarter of a period at 240 Hz.
const GRACE_DIVISOR: u32 = 4;

#[derive(Debug)]
pub(crate) struct Pacer {
    rate: Cell<Option<Rate>>,
    /// When the last frame counts as having begun, or when the engine started.
    began: Duration,
    frames: u64,
    /// The last frame's own work went past the next one's deadline.
    has_overrun: bool,
}

impl Pacer {
    pub(crate) fn new(per_second: Option<f64>) -> Result<Self, RateError> {
        let pacer =
            Self { rate: Cell::new(None), began: Duration::ZERO, frames: 0, has_overrun: false };
        pacer.set_rate(per_second)?;
        Ok(pacer)
    }

    pub(crate) fn set_rate(&self, per_second: Option<f64>) -> Result<(), RateError> {
        self.rate.set(per_second.map(|rate| Rate::new("frame rate", rate)).transpose()?);
        Ok(())
    }

    pub(crate) fn start(&mut self, now: Duration) {
        self.began = now;
    }

    pub(crate) fn began(&self) -> Duration {
        self.began
    }

    /// The time from the last frame to the next. It varies by a nanosecond, so that the sum is exact.
    pub(crate) fn period(&self) -> Option<Duration> {
        self.rate.get().map(|rate| rate.period_after(self.frames))
    }

    /// When the next frame is due, if there is a rate. The first is due at once.
    pub(crate) fn deadline(&self) -> Option<Duration> {
        let period = self.period()?;
        Some(if self.frames == 0 { self.began } else { self.began.saturating_add(period) })
    }

    /// The [deadline](Self::deadline) as it is `now`, when the clock may have stepped back.
    pub(crate) fn deadline_at(&self, now: Duration) -> Option<Duration> {
        Some(self.deadline()?.saturating_sub(self.began.saturating_sub(now)))
    }

    /// Begins a frame, and says how much time it covers. Only a real timer is allowed any lateness.
    pub(crate) fn begin_frame(&mut self, now: Duration, is_real_time: bool) -> Duration {
        let (began, delta) = match self.period() {
            Some(period) if self.frames == 0 => (now, period),
            Some(period) if is_real_time && self.is_on_time(now, period) => {
                (self.began + period, period)
            }
            _ => (now, now.saturating_sub(self.began)),
        };
        (self.began, self.frames, self.has_overrun) = (began, self.frames + 1, false);
        delta
    }

    fn is_on_time(&self, now: Duration, period: Duration) -> bool {
        let late = now.saturating_sub(self.began).checked_sub(period);
        !self.has_overrun && late.is_some_and(|late| late <= period / GRACE_DIVISOR)
    }

    /// Ends a frame's own work. The clock is read only if there is a rate.
    pub(crate) fn end_frame(&mut self, now: impl FnOnce() -> Duration) {
        self.has_overrun = self.deadline().is_some_and(|deadline| now() > deadline);
    }
}
