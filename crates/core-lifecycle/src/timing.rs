//! How long subsystems take.

use core::time::Duration;

use crate::round::Round;

/// How long one subsystem's own calls took, without any wait for its turn.
///
/// A time is `None` until that call is made, and always where there is no clock: without the `std`
/// feature, and on `wasm32-unknown-unknown`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timing {
    /// The subsystem's name.
    pub subsystem: &'static str,
    /// Its latest start, whether or not that succeeded.
    pub start: Option<Duration>,
    /// Its latest update, if [`Builder::time_updates`](crate::Builder::time_updates) is on.
    pub update: Option<Duration>,
    /// Its longest update, likewise.
    pub worst_update: Option<Duration>,
    /// Its latest tick, likewise.
    pub tick: Option<Duration>,
    /// Its longest tick, likewise.
    pub worst_tick: Option<Duration>,
    /// Its latest stop.
    pub stop: Option<Duration>,
}

impl Timing {
    pub(crate) fn new(subsystem: &'static str) -> Self {
        Self {
            subsystem,
            start: None,
            update: None,
            worst_update: None,
            tick: None,
            worst_tick: None,
            stop: None,
        }
    }

    #[inline]
    pub(crate) fn record(&mut self, round: Round, time: Option<Duration>) {
        let (latest, worst) = match round {
            Round::Update => (&mut self.update, &mut self.worst_update),
            Round::Tick => (&mut self.tick, &mut self.worst_tick),
        };
        (*latest, *worst) = (time, time.max(*worst));
    }
}

/// Runs `call`, and times it if there is a clock.
#[inline]
pub(crate) fn timed<R>(call: impl FnOnce() -> R) -> (R, Option<Duration>) {
    // `Instant::now` panics on bare wasm.
    #[cfg(feature = "std")]
    if !cfg!(all(target_family = "wasm", target_os = "unknown")) {
        let began = std::time::Instant::now();
        return (call(), Some(began.elapsed()));
    }
    (call(), None)
}
