//! Where the frames' time went, for one column of the timeline.

use std::fmt::{self, Display};
use std::time::Duration;

use super::json::{self, or_null};

/// Where one frame's time went, for [`Report::add_time`](crate::Report::add_time).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TimeSpent {
    /// In the game's fixed steps.
    pub ticks: Duration,
    /// In the rest of the game's work.
    pub updates: Duration,
    /// On work that can wait, such as defragmenting.
    pub upkeep: Duration,
    /// Waiting for the next frame.
    pub sleep: Duration,
    /// The page faults during the ticks and updates, if they were counted.
    pub page_faults: Option<u64>,
}

impl TimeSpent {
    /// The time that the game itself took.
    fn work(&self) -> Duration {
        self.ticks.saturating_add(self.updates)
    }
}

/// The timed frames of a column. Spikes of work, of upkeep and of page faults may be in different
/// frames, so each has a figure of its own.
#[derive(Clone, Copy, Debug)]
pub(super) struct Times {
    /// The frame with the most work, and its number.
    pub(super) slowest: (u64, TimeSpent),
    pub(super) most_upkeep: Duration,
    pub(super) most_faults: Option<u64>,
    pub(super) all_faults: u64,
}

impl Times {
    pub(super) fn of_frame(frame: u64, spent: TimeSpent) -> Self {
        Self {
            slowest: (frame, spent),
            most_upkeep: spent.upkeep,
            most_faults: spent.page_faults,
            all_faults: spent.page_faults.unwrap_or(0),
        }
    }

    pub(super) fn merged(earlier: Option<Self>, later: Option<Self>) -> Option<Self> {
        earlier.into_iter().chain(later).reduce(|earlier, later| Self {
            slowest: match later.slowest.1.work() > earlier.slowest.1.work() {
                true => later.slowest,
                false => earlier.slowest,
            },
            most_upkeep: earlier.most_upkeep.max(later.most_upkeep),
            most_faults: earlier.most_faults.max(later.most_faults),
            all_faults: earlier.all_faults.saturating_add(later.all_faults),
        })
    }

    /// Times are in nanoseconds.
    pub(super) fn json(self) -> impl Display {
        let (frame, spent) = self.slowest;
        fmt::from_fn(move |f| {
            json::object(
                f,
                &[
                    ("frame", &frame),
                    ("ticks", &spent.ticks.as_nanos()),
                    ("updates", &spent.updates.as_nanos()),
                    ("upkeep", &spent.upkeep.as_nanos()),
                    ("sleep", &spent.sleep.as_nanos()),
                    ("faults", &or_null(spent.page_faults)),
                    ("mostUpkeep", &self.most_upkeep.as_nanos()),
                    ("mostFaults", &or_null(self.most_faults)),
                    ("allFaults", &self.all_faults),
                ],
            )
        })
    }
}
