//! The real clock, and a wait that ends on time.
//!
//! `thread::sleep` already uses each system's fine timer, and each wakes late in its own way:
//!
//! | System | Timer | Late by |
//! |---|---|---|
//! | Linux | `clock_nanosleep` | The thread's timer slack, 50 µs by default, and the core's waking |
//! | Windows 10 1803 and later | A high-resolution waitable timer | 0.5 to 1 ms |
//! | macOS | `nanosleep`, with timers coalesced | About an eighth of the time asked for |
//!
//! So a wait is a long sleep, a short one, and a spin that is as long as the short sleeps have lately
//! been late. It changes no setting of the thread or of the system.

use std::time::{Duration, Instant};
use std::{hint, thread};

use super::clock::Clock;
use super::margin::Margin;

/// Bare wasm has no clock, and cannot sleep.
const HAS_CLOCK: bool = !cfg!(all(target_family = "wasm", target_os = "unknown"));

/// A sleep up to this long is made in one piece. macOS then adds a quarter of a millisecond at most.
const SHORT_SLEEP: Duration = Duration::from_millis(2);

/// The system's monotonic clock, which an engine uses by default.
///
/// A wait sleeps, and then spins for its last stretch. That stretch follows how late the system has
/// lately woken the thread, from 50 µs to 2 ms.
///
/// `wasm32-unknown-unknown` has no clock. There this one moves only when it is waited for, so give
/// the browser's time to [`Engine::run_frame_with`](crate::Engine::run_frame_with).
#[derive(Clone, Debug)]
pub struct SystemClock {
    origin: Option<Instant>,
    /// The time where there is no `origin`.
    waited_until: Duration,
    margin: Margin,
}

impl SystemClock {
    /// A clock that counts from now.
    #[must_use]
    pub fn new() -> Self {
        let origin = HAS_CLOCK.then(Instant::now);
        Self { origin, waited_until: Duration::ZERO, margin: Margin::new() }
    }

    fn time_until(&self, moment: Duration) -> Option<Duration> {
        moment.checked_sub(self.now()).filter(|left| !left.is_zero())
    }
}

impl Default for SystemClock {
    fn default() -> Self {
        Self::new()
    }
}

impl Clock for SystemClock {
    fn now(&self) -> Duration {
        self.origin.map_or(self.waited_until, |origin| origin.elapsed())
    }

    fn wait_until(&mut self, deadline: Duration) {
        self.waited_until = self.waited_until.max(deadline);
        if self.time_until(deadline).is_none() {
            return;
        }
        let alarm = deadline.saturating_sub(self.margin.get());
        let mut has_slept = false;
        while let Some(left) = self.time_until(alarm) {
            let held_back = (left / 8).max(SHORT_SLEEP / 2);
            thread::sleep(if left <= SHORT_SLEEP { left } else { left - held_back });
            has_slept = true;
        }
        // A wait that is all spin counts as punctual, so that a wide margin gets tested again.
        let oversleep = if has_slept { self.now().saturating_sub(alarm) } else { Duration::ZERO };
        self.margin.record(oversleep);
        while self.now() < deadline {
            hint::spin_loop();
        }
    }

    fn is_real_time(&self) -> bool {
        HAS_CLOCK
    }
}
