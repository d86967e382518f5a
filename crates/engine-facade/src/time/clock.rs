//! Where the loop's time comes from.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// The time that an [`Engine`](crate::Engine) runs by. Give one to
/// [`EngineBuilder::clock`](crate::EngineBuilder::clock).
pub trait Clock: 'static {
    /// The time since some fixed moment. A step backwards counts as no time.
    fn now(&self) -> Duration;

    /// Returns when [`now`](Self::now) has reached `deadline`, at once if it already has.
    fn wait_until(&mut self, deadline: Duration);

    /// Whether time passes by itself, at about the real pace. Only then is the time before a
    /// deadline spent on upkeep. A simulated clock says no.
    fn is_real_time(&self) -> bool;
}

/// A clock that moves only when it is advanced or waited for. A wait takes no real time, so tests,
/// servers and replays run exactly and as fast as they can. Clones share one time.
///
/// ```
/// use engine_facade::{Clock, Engine, ManualClock};
///
/// let clock = ManualClock::new();
/// let mut engine = Engine::builder().clock(clock.clone()).frame_rate(60.0).tick_rate(50.0).start()?;
/// for _ in 0..120 {
///     engine.run_frame();
///     engine.wait_for_next_frame();
/// }
/// assert_eq!(clock.now().as_secs(), 2);
/// assert_eq!(engine.frame().tick_number(), 100);
/// # Ok::<(), engine_facade::BoxedError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct ManualClock(Arc<Mutex<Duration>>);

impl ManualClock {
    /// A clock at zero.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// Moves the clock on. From an update, this plays a frame that takes that long.
    pub fn advance(&self, time: Duration) {
        let mut now = self.time();
        *now = now.saturating_add(time);
    }

    fn time(&self) -> MutexGuard<'_, Duration> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Duration {
        *self.time()
    }

    fn wait_until(&mut self, deadline: Duration) {
        let mut now = self.time();
        *now = deadline.max(*now);
    }

    fn is_real_time(&self) -> bool {
        false
    }
}
