//! Feeds the report that `KEEL_REPORT` asks for.

use mem_track::internal::with_asked_report;
use mem_track::{FrameFigures, TimeSpent};

use super::{Engine, FrameTimes};

impl FrameTimes {
    pub(crate) fn spent(self) -> TimeSpent {
        let Self { ticks, updates, upkeep, sleep, page_faults, .. } = self;
        TimeSpent { ticks, updates, upkeep, sleep, page_faults }
    }
}

impl Engine {
    pub(crate) fn figures(&self) -> FrameFigures<'_> {
        FrameFigures {
            number: self.frame().number(),
            frame_peak: self.frame().frame_peak(),
            frame_budget: self.frame_budget(),
            heap: self.frame().heap(),
            counted: &[],
        }
    }

    /// The whole times of the frame with this number, if it is the one before the last.
    pub(crate) fn final_times_of(&self, number: u64) -> Option<TimeSpent> {
        self.frame.meter.earlier().filter(|times| times.number == number).map(FrameTimes::spent)
    }

    /// Call this as a frame begins, when the last one's upkeep and sleep are known.
    pub(super) fn report_last_frames_time(&self) {
        with_asked_report(|report| {
            self.frame().times().into_iter().for_each(|times| report.add_time(times.spent()));
            self.frame().set_time_frames(true);
        });
    }

    pub(super) fn report_frame(&self) {
        with_asked_report(|report| report.add_frame(Some(self.figures())));
    }
}
