//! How long before a deadline to stop sleeping and begin to spin.

use std::time::Duration;

/// How many waits are remembered: about a second of frames.
const WAITS: usize = 64;

/// This many of the worst oversleeps are ignored. One late waking is the scheduler's doing and
/// not the timer's, and should not cost a second of long spins.
const OUTLIERS: usize = 1;

/// The margin before any wait was measured. Windows's fine timer oversleeps by up to this much.
const FIRST: Duration = Duration::from_millis(1);

/// What is added to the measured oversleep. It is Linux's default timer slack.
const LEAST: Duration = Duration::from_micros(50);

/// A longer oversleep means that the system is busy. It is not remembered, since spinning would not
/// have covered it, and would add to the load.
const MOST: Duration = Duration::from_millis(2);

/// The recent oversleeps, in a ring.
#[derive(Clone, Debug)]
pub(super) struct Margin {
    oversleeps: [Duration; WAITS],
    count: usize,
    next: usize,
}

impl Margin {
    pub(super) fn new() -> Self {
        Self { oversleeps: [Duration::ZERO; WAITS], count: 0, next: 0 }
    }

    pub(super) fn record(&mut self, oversleep: Duration) {
        if oversleep > MOST {
            return;
        }
        self.oversleeps[self.next] = oversleep;
        self.next = (self.next + 1) % WAITS;
        self.count = WAITS.min(self.count + 1);
    }

    /// `LEAST` plus five quarters of the worst recent oversleep that is no outlier, up to `MOST`.
    pub(super) fn get(&self) -> Duration {
        if self.count <= 2 * OUTLIERS + 1 {
            return FIRST;
        }
        let mut oversleeps = self.oversleeps;
        let worst = *oversleeps.select_nth_unstable(WAITS - 1 - OUTLIERS).1;
        MOST.min(LEAST + worst + worst / 4)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(margin: &mut Margin, waits: usize, micros: u64) -> u128 {
        (0..waits).for_each(|_| margin.record(Duration::from_micros(micros)));
        margin.get().as_micros()
    }

    #[test]
    fn the_margin_follows_the_timer_up_and_down_but_not_stalls() {
        let margin = &mut Margin::new();
        assert_eq!(after(margin, 1, 80), 1000);
        assert_eq!(after(margin, 10, 80), 150);
        assert_eq!(after(margin, 5, 30_000), 150);
        assert_eq!(after(margin, 1, 1900), 150);
        assert_eq!(after(margin, 1, 600), 800);
        assert_eq!(after(margin, 1, 1900), 2000);
        assert_eq!(after(margin, WAITS, 0), 50);
    }
}
