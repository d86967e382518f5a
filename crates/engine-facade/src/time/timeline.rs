//! Game time: the pause, the scale, and the fixed steps that it is cut into.

use std::cell::Cell;
use std::time::Duration;

use super::rate::{BILLION, CYCLE, Rate, RateError, billionths, duration};

#[derive(Debug)]
pub(crate) struct Timeline {
    tick_rate: Option<Rate>,
    step: Duration,
    pub(crate) is_paused: Cell<bool>,
    /// In billionths.
    scale: Cell<u64>,
    /// The billionths of a nanosecond that scaling has left over.
    carry: u128,
    real_delta: Duration,
    delta: Duration,
    elapsed: Duration,
    /// The game time that no tick has covered yet. A tick takes one [`CYCLE`] of it.
    phase: u128,
    ticks: u64,
    is_in_tick: bool,
}

impl Timeline {
    pub(crate) fn new(ticks_per_second: Option<f64>) -> Result<Self, RateError> {
        let tick_rate = ticks_per_second.map(|rate| Rate::new("tick rate", rate)).transpose()?;
        Ok(Self {
            tick_rate,
            step: tick_rate.map(Rate::period).unwrap_or_default(),
            is_paused: Cell::new(false),
            scale: Cell::new(BILLION),
            carry: 0,
            real_delta: Duration::ZERO,
            delta: Duration::ZERO,
            elapsed: Duration::ZERO,
            phase: 0,
            ticks: 0,
            is_in_tick: false,
        })
    }

    pub(crate) fn set_scale(&self, scale: f64) -> Result<(), RateError> {
        self.scale.set(billionths("time scale", scale, 0.0..=1e6)?);
        Ok(())
    }

    pub(crate) fn scale(&self) -> f64 {
        self.scale.get() as f64 / BILLION as f64
    }

    /// Begins a frame that covers `real_delta`, of which at most `cap` counts.
    pub(crate) fn advance(&mut self, real_delta: Duration, cap: Duration) {
        let scale = if self.is_paused.get() { 0 } else { self.scale.get() };
        let scaled = real_delta.min(cap).as_nanos().saturating_mul(scale.into());
        let scaled = scaled.saturating_add(self.carry);
        self.carry = scaled % u128::from(BILLION);
        (self.real_delta, self.delta) = (real_delta, duration(scaled / u128::from(BILLION)));
        self.elapsed = self.elapsed.saturating_add(self.delta);
        if let Some(rate) = self.tick_rate {
            self.phase = self.phase.saturating_add(rate.phase_in(self.delta));
        }
    }

    /// Begins a tick, if one is due.
    pub(crate) fn begin_tick(&mut self) -> bool {
        let is_due = !self.is_paused.get() && self.phase >= CYCLE.into();
        if is_due {
            self.phase -= u128::from(CYCLE);
            (self.ticks, self.is_in_tick) = (self.ticks + 1, true);
        }
        is_due
    }

    pub(crate) fn end_ticks(&mut self) {
        self.is_in_tick = false;
    }

    /// The step of the next tick, if there is a rate. It varies by a nanosecond, so that the sum is exact.
    pub(crate) fn next_step(&self) -> Option<Duration> {
        self.tick_rate.map(|rate| rate.period_after(self.ticks))
    }

    #[inline]
    pub(crate) fn delta(&self) -> Duration {
        if self.is_in_tick { self.step } else { self.delta }
    }

    #[inline]
    pub(crate) fn real_delta(&self) -> Duration {
        self.real_delta
    }

    pub(crate) fn elapsed(&self) -> Duration {
        match self.tick_rate {
            Some(rate) if self.is_in_tick => rate.periods(self.ticks),
            _ => self.elapsed,
        }
    }

    #[inline]
    pub(crate) fn ticks(&self) -> u64 {
        self.ticks
    }

    pub(crate) fn fraction(&self) -> f32 {
        let phase = if self.is_in_tick { 0 } else { self.phase.min(CYCLE.into()) as u64 };
        ((phase as f64 / CYCLE as f64) as f32).min(1f32.next_down())
    }
}
