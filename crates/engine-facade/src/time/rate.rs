//! Rates and scales as whole numbers of billionths, and the error for those that are not.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

pub(super) const BILLION: u64 = 1_000_000_000;

/// One period of any rate, in units of phase. A nanosecond adds the rate in nanohertz to the phase.
pub(super) const CYCLE: u64 = BILLION * BILLION;

/// A frame rate, a tick rate or a time scale that is out of range, or is not a number.
#[derive(Clone, PartialEq)]
pub struct RateError {
    setting: &'static str,
    given: f64,
    allowed: RangeInclusive<f64>,
}

impl fmt::Display for RateError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { setting, given, allowed } = self;
        let (least, most) = (allowed.start(), allowed.end());
        write!(f, "the {setting} must be from {least} to {most}, but is {given:?}")
    }
}

mem_alloc::internal::debug_as_display!(RateError);

impl std::error::Error for RateError {}

/// `given` to the nearest billionth, if it is allowed.
pub(super) fn billionths(
    setting: &'static str,
    given: f64,
    allowed: RangeInclusive<f64>,
) -> Result<u64, RateError> {
    if allowed.contains(&given) {
        Ok((given * BILLION as f64).round() as u64)
    } else {
        Err(RateError { setting, given, allowed })
    }
}

/// That many nanoseconds, or the longest `Duration`.
pub(super) fn duration(nanos: u128) -> Duration {
    Duration::from_nanos_u128(nanos.min(Duration::MAX.as_nanos()))
}

/// How often something happens, from 1 to [`CYCLE`] nanohertz.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Rate {
    nanohertz: u64,
}

impl Rate {
    pub(super) fn new(setting: &'static str, per_second: f64) -> Result<Self, RateError> {
        Ok(Self { nanohertz: billionths(setting, per_second, 1e-9..=1e9)? })
    }

    /// One period, to the nearest nanosecond.
    pub(super) fn period(self) -> Duration {
        Duration::from_nanos((CYCLE + self.nanohertz / 2) / self.nanohertz)
    }

    /// The phase that passes in `time`.
    pub(super) fn phase_in(self, time: Duration) -> u128 {
        time.as_nanos().saturating_mul(self.nanohertz.into())
    }

    /// The time that `count` periods take, rounded up.
    pub(super) fn periods(self, count: u64) -> Duration {
        duration((u128::from(count) * u128::from(CYCLE)).div_ceil(self.nanohertz.into()))
    }

    /// The length of the period that follows `count` others.
    pub(super) fn period_after(self, count: u64) -> Duration {
        self.periods(count + 1) - self.periods(count)
    }
}
