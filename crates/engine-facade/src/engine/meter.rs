//! Measures where each frame's time goes, if anyone has asked.

use std::cell::Cell;
use std::time::Duration;

use mem_alloc::internal::page_faults;

use crate::time::{Clock, SystemClock};

/// Where one frame's time went, from [`Frame::times`](crate::Frame::times).
///
/// The parts are in real time, whichever [`Clock`] the engine runs by. They are zero on
/// `wasm32-unknown-unknown`, which has no clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FrameTimes {
    /// The frame's [number](crate::Frame::number).
    pub number: u64,
    /// How many ticks it had.
    pub tick_count: u64,
    /// The time in its ticks, and in the flip of frame memory before them.
    pub ticks: Duration,
    /// The time in its updates.
    pub updates: Duration,
    /// The engine's own work after them: defragmenting, pages and tracking, spare time included.
    pub upkeep: Duration,
    /// The time asleep or spinning in [`wait_for_next_frame`](crate::Engine::wait_for_next_frame).
    pub sleep: Duration,
    /// How long after its deadline the frame began, by the engine's clock. It is zero for the first
    /// frame, and without a frame rate.
    pub late: Duration,
    /// The page faults of all the process's threads during its ticks and updates, or `None` where
    /// the system does not count them.
    pub page_faults: Option<u64>,
}

#[derive(Debug, Default)]
pub(super) struct Meter {
    pub(super) is_wanted: Cell<bool>,
    clock: SystemClock,
    /// The frame whose ticks and updates are under way, if it is timed.
    open: Option<FrameTimes>,
    /// The frame whose updates ended last, if it was timed.
    last: Option<FrameTimes>,
    /// The one before that, whose upkeep and sleep are over.
    earlier: Option<FrameTimes>,
    lap_began: Duration,
    faults_before: Option<u32>,
}

impl Meter {
    pub(super) fn last(&self) -> Option<FrameTimes> {
        self.last
    }

    pub(super) fn earlier(&self) -> Option<FrameTimes> {
        self.earlier
    }

    pub(super) fn begin_frame(&mut self, number: u64, late: Duration) {
        self.open = self.is_wanted.get().then(|| {
            (self.faults_before, self.lap_began) = (page_faults(), self.clock.now());
            FrameTimes { number, late, ..FrameTimes::default() }
        });
    }

    pub(super) fn end_ticks(&mut self, tick_count: u64) {
        self.open = self.open.map(|times| FrameTimes { tick_count, ticks: self.lap(), ..times });
    }

    pub(super) fn end_updates(&mut self) {
        self.earlier = self.last;
        self.last = self.open.take().map(|times| {
            let (updates, faults) = (self.lap(), page_faults().zip(self.faults_before));
            let page_faults = faults.map(|(after, before)| after.wrapping_sub(before).into());
            FrameTimes { updates, page_faults, ..times }
        });
    }

    /// Leaves out the time since the last lap, which was the host's.
    pub(super) fn resume(&mut self) {
        if self.last.is_some() {
            self.lap();
        }
    }

    pub(super) fn end_upkeep(&mut self) {
        self.last =
            self.last.map(|times| FrameTimes { upkeep: times.upkeep + self.lap(), ..times });
    }

    pub(super) fn end_sleep(&mut self) {
        self.last = self.last.map(|times| FrameTimes { sleep: times.sleep + self.lap(), ..times });
    }

    fn lap(&mut self) -> Duration {
        let now = self.clock.now();
        now.saturating_sub(std::mem::replace(&mut self.lap_began, now))
    }
}
