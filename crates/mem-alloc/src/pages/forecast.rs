//! How many new bytes something that grows is likely to want in its next frames.
//!
//! A *burst* is the new bytes that it takes between two spare times. The forecast is twice the
//! largest recent burst, so a game that grows steadily keeps two frames' worth ahead, one that loads in
//! bursts keeps room for a larger one, and one that has stopped growing keeps nothing.
#![forbid(unsafe_code)]

use super::step::Moment;

/// The milliseconds for which a burst is remembered, at first and at most. The pages that it left
/// ahead then go back within two more seconds. The time doubles whenever a burst comes soon after the
/// last was forgotten, since the game then loads at about that interval.
const MEMORY: (u32, u32) = (3000, 12_000);
/// A burst this many times smaller than the one that is remembered says nothing new of it.
const MUCH_SMALLER: usize = 2;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Forecast {
    /// The burst that is under way.
    taken: usize,
    /// The largest recent burst, when it or one like it last came, and how long it will be remembered.
    largest: usize,
    since: Option<Moment>,
    memory: u32,
    /// The largest of the smaller bursts since then, which takes its place.
    runner_up: usize,
    /// The last burst to be forgotten, and when.
    forgotten: (usize, Moment),
}

impl Forecast {
    pub(crate) const fn new() -> Self {
        let forgotten = (usize::MAX, Moment(0));
        Self { taken: 0, largest: 0, since: None, memory: MEMORY.0, runner_up: 0, forgotten }
    }

    #[inline]
    pub(crate) fn note(&mut self, bytes: usize) {
        self.taken = self.taken.saturating_add(bytes);
    }

    /// Ends the burst that is under way, and gives the bytes to keep ahead.
    pub(crate) fn wanted(&mut self, now: Moment) -> usize {
        let burst = core::mem::take(&mut self.taken);
        // What came before the first spare time is loading, which says nothing of the frames.
        let Some(since) = self.since.replace(self.since.unwrap_or(now)) else { return 0 };
        if now.since(since) >= self.memory {
            if self.largest / MUCH_SMALLER > self.runner_up && self.is_lapsed(now) {
                self.forgotten = (self.largest, now);
            }
            (self.largest, self.since) = (core::mem::take(&mut self.runner_up), Some(now));
        }
        if burst != 0 && burst >= self.forgotten.0 / MUCH_SMALLER {
            let was_hasty = !self.is_lapsed(now);
            self.memory = if was_hasty { MEMORY.1.min(2 * self.memory) } else { MEMORY.0 };
            self.forgotten.0 = usize::MAX;
        }
        if burst >= self.largest {
            (self.largest, self.runner_up, self.since) = (burst, 0, Some(now));
        } else if now.since(since) >= self.memory / 2 {
            self.runner_up = self.runner_up.max(burst);
        }
        self.largest.saturating_mul(2)
    }

    /// Whether growth at this moment no longer counts for any forecast.
    #[cfg(page_layer)]
    pub(crate) fn has_forgotten(growth: Moment, now: Moment) -> bool {
        now.since(growth) >= 2 * MEMORY.1
    }

    /// Whether no burst was forgotten lately.
    fn is_lapsed(&self, now: Moment) -> bool {
        self.forgotten.0 == usize::MAX || now.since(self.forgotten.1) >= MEMORY.1
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::*;

    const FRAME: u32 = 20;

    /// The forecast after each frame of 20 ms, in which `burst` says how much is taken.
    fn play(seconds: u32, burst: impl Fn(u32) -> usize) -> Vec<usize> {
        let mut forecast = Forecast::new();
        let frame = |millis| {
            forecast.note(burst(millis));
            forecast.wanted(Moment(millis))
        };
        Vec::from_iter((0..seconds * 1000).step_by(FRAME as usize).map(frame))
    }

    fn at(forecasts: &[usize], millis: u32) -> usize {
        forecasts[(millis / FRAME) as usize]
    }

    #[test]
    fn loading_before_the_first_frame_predicts_nothing() {
        assert!(play(1, |millis| if millis == 0 { 1000 } else { 0 }).iter().all(|&it| it == 0));
    }

    #[test]
    fn steady_growth_keeps_two_frames_ahead_until_it_stops() {
        let forecasts = play(14, |millis| if millis < 10_000 { 7 } else { 0 });
        assert!(forecasts[1..500].iter().all(|&wanted| wanted == 14));
        assert_eq!(at(&forecasts, 10_000 + MEMORY.0), 0);
    }

    #[test]
    fn one_burst_is_forgotten_and_the_trickle_after_it_is_not() {
        let forecasts = play(5, |millis| if millis == 100 { 1000 } else { 3 });
        assert_eq!([80, 100, 3000, 3100].map(|millis| at(&forecasts, millis)), [6, 2000, 2000, 6]);
    }

    #[test]
    fn bursts_that_recur_are_soon_foreseen_unless_they_are_far_apart() {
        for (period, is_foreseen) in [(2000, true), (5000, true), (10_000, true), (30_000, false)] {
            let forecasts = play(121, |millis| if millis % period == 100 { 1000 } else { 0 });
            assert_eq!(at(&forecasts, 120_080) >= 1000, is_foreseen, "{period}");
        }
    }
}
