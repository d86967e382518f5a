//! One frame, and the time until the next.
//!
//! ```text
//! | flip | ticks (0 to n) | updates | tracking | upkeep | sleep | spin |
//! '------------------ run_frame ---------------'- wait_for_next_frame -'
//! ```

use std::mem;
use std::time::Duration;

use core_lifecycle::StopError;
use mem_defrag::{Budget, Step};
use mem_track::internal::end_engine_frame;

use super::{Engine, spare};

/// Upkeep aims to end this long before a deadline, since its last slice may run over.
const UPKEEP_MARGIN: Duration = Duration::from_micros(200);

/// A long wait looks for a quit this often.
const QUIT_POLL: Duration = Duration::from_millis(50);

/// Sees that each frame is followed by one step of upkeep: in spare time if the loop gives any, and
/// otherwise at the frame's end.
pub(super) struct Upkeep {
    pub(super) defrag_budget: Budget,
    pub(super) last_defrag_step: Step,
    /// The bytes that were moved since the profiler was last told.
    moved: usize,
    /// The last frame has not had its step.
    is_due: bool,
    /// Spare time was given since the last frame, and so is expected after the next.
    had_spare_time: bool,
}

impl Upkeep {
    pub(super) fn new(defrag_budget: Budget) -> Self {
        let last_defrag_step = Step::default();
        Self { defrag_budget, last_defrag_step, moved: 0, is_due: false, had_spare_time: false }
    }
}

impl Engine {
    /// Runs frames at the [frame rate](crate::EngineBuilder::frame_rate) until a quit is requested
    /// or an update or a tick fails, and then stops.
    ///
    /// # Errors
    ///
    /// As [`stop`](Self::stop) gives them.
    pub fn run(mut self) -> Result<(), StopError> {
        while !self.quit_requested() {
            self.run_frame();
            self.wait_for_next_frame();
        }
        self.stop()
    }

    /// Runs one frame now, and never sleeps. It flips the frame memory, makes the ticks that are
    /// due, updates every subsystem in start order, and [ends the frame](crate::end_frame) for tracking.
    /// Events that a reader has left unread for two frames are copied, in time that grows with them.
    ///
    /// It also spends the defragmentation budget, gives back idle pages for 0.3 ms at most, and may search a
    /// [`Level`](crate::Level) for as long. If the loop gave [spare time](Self::idle) after the last frame, that
    /// work waits for the next spare time.
    ///
    /// The engine's own part makes no heap call, and waits for no heap's lock: if another thread has
    /// one, that heap's upkeep is left to a later frame.
    ///
    /// ```
    /// let mut engine = engine_facade::Engine::builder().frame_rate(240.0).start()?;
    /// while engine.frame().number() < 3 && !engine.quit_requested() {
    ///     // Read input here, and pass it in with `send`.
    ///     engine.run_frame();
    ///     // Draw here, from the subsystems that `get` gives.
    ///     engine.wait_for_next_frame();
    /// }
    /// engine.stop()?;
    /// # Ok::<(), engine_facade::BoxedError>(())
    /// ```
    pub fn run_frame(&mut self) {
        self.run_one(None);
    }

    /// Runs one frame as [`run_frame`](Self::run_frame) does, with `real_delta` in place of the
    /// clock's time since the last. The cap, the pause and the time scale apply to it.
    ///
    /// It is for a host that keeps the time, and for a replay of recorded deltas.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let mut engine = engine_facade::Engine::builder().tick_rate(50.0).start()?;
    /// for milliseconds in [16, 17, 33] {
    ///     engine.run_frame_with(Duration::from_millis(milliseconds));
    /// }
    /// assert_eq!(engine.frame().tick_number(), 3);
    /// # Ok::<(), engine_facade::BoxedError>(())
    /// ```
    pub fn run_frame_with(&mut self, real_delta: Duration) {
        self.run_one(Some(real_delta));
    }

    /// How long it is until the next frame is due: zero if it already is, and `None` without a frame
    /// rate. A host's loop sets its own timer by it.
    #[must_use]
    pub fn time_to_next_frame(&self) -> Option<Duration> {
        let now = self.clock.now();
        Some(self.frame.pacer.deadline_at(now)?.saturating_sub(now))
    }

    /// Spends up to `time` on the work that can wait: defragmenting the heap, and the
    /// [upkeep](crate::guide::pages#upkeep) of pages. It returns when that is done, and never
    /// sleeps. Call it from a loop that does its own sleeping, with the time until the next frame.
    ///
    /// The first call after a frame always makes one bounded step, however short `time` is, so that
    /// a game with no time to spare still makes progress.
    pub fn idle(&mut self, time: Duration) {
        self.frame.meter.resume();
        self.upkeep.had_spare_time = true;
        let has_clock = !cfg!(all(target_family = "wasm", target_os = "unknown"));
        self.keep_up(has_clock.then_some(time));
        self.frame.meter.end_upkeep();
    }

    /// Spends the time until the next frame is due: first on [upkeep](Self::idle), and then asleep.
    /// A quit ends the wait within a tenth of a second.
    ///
    /// Without a frame rate it returns at once, but moves a simulated clock on by one tick's step.
    pub fn wait_for_next_frame(&mut self) {
        let Some(deadline) = self.deadline().filter(|_| !self.quit_requested()) else { return };
        if self.clock.is_real_time() {
            self.idle(deadline.saturating_sub(self.clock.now()).saturating_sub(UPKEEP_MARGIN));
            while deadline.saturating_sub(self.clock.now()) > 2 * QUIT_POLL
                && !self.quit_requested()
            {
                self.clock.wait_until(self.clock.now() + QUIT_POLL);
            }
        } else {
            self.frame.meter.resume();
        }
        if !self.quit_requested() {
            self.clock.wait_until(deadline);
        }
        self.frame.meter.end_sleep();
    }

    /// A simulated clock stands still unless it is waited for, so there ticks set the pace if frames
    /// have none.
    fn deadline(&self) -> Option<Duration> {
        let now = self.clock.now();
        self.frame.pacer.deadline_at(now).or_else(|| {
            let step = self.frame.timeline.next_step().filter(|_| !self.clock.is_real_time())?;
            Some(self.frame.pacer.began().min(now).saturating_add(step))
        })
    }

    fn run_one(&mut self, real_delta: Option<Duration>) {
        self.report_last_frames_time();
        self.begin_frame(real_delta);
        self.run_ticks();
        self.subsystems.update(&self.frame);
        self.frame.meter.end_updates();
        self.finish_frame();
        self.frame.meter.end_upkeep();
        self.frame.pacer.end_frame(|| self.clock.now());
    }

    fn begin_frame(&mut self, real_delta: Option<Duration>) {
        let (frame, now) = (&mut self.frame, self.clock.now());
        let deadline = frame.pacer.deadline().filter(|_| frame.number() != 0);
        frame.meter.begin_frame(frame.number() + 1, now.saturating_sub(deadline.unwrap_or(now)));
        let period = frame.pacer.period().or_else(|| frame.timeline.next_step());
        let cap = self.max_catch_up.saturating_add(period.unwrap_or_default());
        let measured = frame.pacer.begin_frame(now, self.clock.is_real_time());
        frame.timeline.advance(real_delta.unwrap_or(measured), cap);
        self.channels.before_flip(&mut self.subsystems, frame, &mut self.accounts.warn);
        frame.begin_next();
    }

    /// A game ends on the tick that asks it to, however the ticks fall into frames.
    fn run_ticks(&mut self) {
        let (before, was_quitting) = (self.frame.tick_number(), self.quit_requested());
        while self.fatal_failure().is_none()
            && self.quit_requested() == was_quitting
            && self.frame.timeline.begin_tick()
        {
            self.subsystems.tick(&self.frame);
        }
        self.frame.timeline.end_ticks();
        self.frame.meter.end_ticks(self.frame.tick_number() - before);
    }

    fn finish_frame(&mut self) {
        self.upkeep.is_due = true;
        if !mem::take(&mut self.upkeep.had_spare_time) {
            self.keep_up(None);
        }
        if let Some(warning) = self.frame_budget.check(&self.frame) {
            (self.accounts.warn)(&warning);
        }
        let moved = mem::take(&mut self.upkeep.moved);
        self.tracy.show_frame(self.frame.number(), self.frame.frame_peak(), moved);
        self.accounts.end_frame(self.frame.number());
        end_engine_frame(&mut self.accounts.warn);
        self.report_frame();
    }

    fn keep_up(&mut self, time_left: Option<Duration>) {
        let due = mem::take(&mut self.upkeep.is_due).then_some(self.upkeep.defrag_budget);
        if let Some(step) = spare::spend(&mut self.frame, time_left, due) {
            self.upkeep.last_defrag_step = step;
            self.upkeep.moved += step.bytes;
        }
    }
}
