//! When upkeep runs, and for how long.
#![forbid(unsafe_code)]

use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::step::{Moment, Occasion, Step};

/// Upkeep that nobody has made time for takes up to this much of each millisecond, and at 60 frames
/// a second then gives back a GiB in two to four seconds.
const SHARE: Duration = Duration::from_micros(25);
/// Such a step is for at least this many milliseconds, so that it is long enough for a turn.
const LEAST_GAP: u32 = 4;
/// And for this many at most, which is 0.3 ms of work.
const MOST_GAP: u32 = 12;
/// A loop that has done no upkeep for this many milliseconds leaves it to ordinary calls again.
const LOOP_PATIENCE: u32 = 250;
/// Pages still wait for it for this many. A loop that stalls, as for a save or a load, comes back, and a
/// drop that gave its pages back at once would make that frame longer still.
const LONGEST_STALL: u32 = 10_000;
/// The turns of a step that is budgeted in bytes.
const COUNTED_TURNS: usize = 16;

/// The time for such upkeep when the last was `gap` milliseconds ago, unless that is too soon.
pub(super) fn share_after(gap: u32) -> Option<Duration> {
    (gap >= LEAST_GAP).then(|| SHARE * gap.min(MOST_GAP))
}

pub(super) struct Pace {
    origin: Instant,
    /// How far the clock is ahead of the real one. A frame counts as `LEAST_GAP` at least, so that
    /// a game that runs as fast as it can, as a server or a test does, gets as much upkeep for each.
    pub(super) lead: AtomicU32,
    /// The real milliseconds at which a test has stopped the clock, or else `u32::MAX`.
    stopped_at: AtomicU32,
    last_step: AtomicU32,
    last_reset: AtomicU32,
    last_loop: AtomicU32,
    last_spare: AtomicU32,
    /// How many engines and copies of `GlobalHeap` are in use.
    pub(super) drivers: AtomicUsize,
}

impl Pace {
    pub(super) fn new() -> Self {
        Self {
            origin: Instant::now(),
            // So the moments below, which stand for "never", are long past.
            lead: AtomicU32::new(1 << 20),
            stopped_at: AtomicU32::new(u32::MAX),
            last_step: AtomicU32::new(0),
            last_reset: AtomicU32::new(0),
            last_loop: AtomicU32::new(0),
            last_spare: AtomicU32::new(0),
            drivers: AtomicUsize::new(0),
        }
    }

    pub(super) fn now(&self) -> Moment {
        self.moment(Instant::now())
    }

    fn moment(&self, instant: Instant) -> Moment {
        let millis = self.real_millis(instant).min(self.stopped_at.load(Relaxed));
        Moment(millis.wrapping_add(self.lead.load(Relaxed)))
    }

    fn real_millis(&self, instant: Instant) -> u32 {
        let real = instant.saturating_duration_since(self.origin);
        (real.as_secs() as u32).wrapping_mul(1000).wrapping_add(real.subsec_millis())
    }

    /// Stops the clock at `instant`. With `None` it goes on, and makes up for the stop at once.
    pub(super) fn stop_at(&self, instant: Option<Instant>) {
        self.stopped_at.store(instant.map_or(u32::MAX, |at| self.real_millis(at)), Relaxed);
    }

    /// Whether something will come to give idle pages back.
    pub(super) fn is_driven(&self) -> bool {
        self.drivers.load(Relaxed) != 0 || self.since_loop(self.now()) < LONGEST_STALL
    }

    /// The loop that did upkeep has ended.
    pub(super) fn forget_loop(&self) {
        self.last_loop.store(self.now().0.wrapping_sub(LONGEST_STALL), Relaxed);
    }

    /// Whether a loop has lately had time to spare.
    pub(super) fn has_spare_time(&self, now: Moment) -> bool {
        now.since(Moment(self.last_spare.load(Relaxed))) < LOOP_PATIENCE
    }

    #[inline]
    pub(super) fn has_stepped_since(&self, moment: Moment) -> bool {
        self.last_step.load(Relaxed).wrapping_sub(moment.0).cast_signed() > 0
    }

    fn since_loop(&self, now: Moment) -> u32 {
        now.since(Moment(self.last_loop.load(Relaxed)))
    }

    /// The step that is due at `instant`, if any.
    pub(super) fn begin(&self, occasion: Occasion, instant: Instant) -> Option<Step> {
        let own = if occasion == Occasion::Reset { &self.last_reset } else { &self.last_step };
        let (mut now, last) = (self.moment(instant), own.load(Relaxed));
        let gap = now.since(Moment(last)).min(now.since(Moment(self.last_step.load(Relaxed))));
        let share = SHARE * gap.clamp(LEAST_GAP, MOST_GAP);
        let time = match occasion {
            Occasion::Call | Occasion::Reset => {
                let is_due = gap >= LEAST_GAP && self.since_loop(now) >= LOOP_PATIENCE;
                let claim = || own.compare_exchange(last, now.0, Relaxed, Relaxed);
                return (is_due && claim().is_ok()).then(|| Step::until(now, instant + share));
            }
            // Too little time to count on, so ordinary calls go on doing their part.
            Occasion::Spare(time) if time < SHARE => return None,
            Occasion::Spare(time) => time.min(Duration::from_secs(u32::MAX.into())),
            // So few bytes may never keep up, so this too leaves ordinary calls their part.
            Occasion::Bytes(bytes) => return Some(Step::counted(now, COUNTED_TURNS, bytes)),
            Occasion::Frame => {
                let lead = LEAST_GAP.saturating_sub(gap);
                self.lead.fetch_add(lead, Relaxed);
                now.0 = now.0.wrapping_add(lead);
                share
            }
        };
        self.last_step.store(now.0, Relaxed);
        self.last_loop.store(now.0, Relaxed);
        if occasion == Occasion::Frame {
            return Some(Step::until(now, instant + time));
        }
        self.last_spare.store(now.0, Relaxed);
        Some(Step::spare(now, instant + time))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps(pace: &Pace, occasion: Occasion, millis: core::ops::Range<u64>) -> usize {
        let at = |millis| pace.origin + Duration::from_millis(millis);
        millis.filter_map(|millis| pace.begin(occasion, at(millis))).count()
    }

    #[test]
    fn ordinary_calls_do_upkeep_now_and_then_unless_a_loop_does() {
        let pace = Pace::new();
        assert_eq!(steps(&pace, Occasion::Call, 0..100), 25);
        assert_eq!(steps(&pace, Occasion::Spare(Duration::ZERO), 100..101), 0);
        assert_eq!(steps(&pace, Occasion::Call, 100..200), 25);
        assert_eq!(steps(&pace, Occasion::Spare(Duration::MAX), 200..201), 1);
        assert_eq!(steps(&pace, Occasion::Call, 200..450), 0);
        assert_eq!(steps(&pace, Occasion::Call, 450..550), 25);
    }

    #[test]
    fn pages_wait_for_a_loop_that_stalls_but_not_for_one_that_has_ended() {
        let pace = Pace::new();
        pace.stop_at(Some(pace.origin));
        let is_driven_after = |millis| (pace.lead.fetch_add(millis, Relaxed), pace.is_driven()).1;
        assert!(!is_driven_after(0));
        pace.begin(Occasion::Frame, pace.origin);
        assert_eq!([2000, 7000, 1000].map(is_driven_after), [true, true, false]);
        pace.begin(Occasion::Frame, pace.origin);
        pace.forget_loop();
        assert!(!is_driven_after(0));
    }

    #[test]
    fn a_reset_at_the_start_of_each_frame_leaves_the_heap_its_steps() {
        let pace = Pace::new();
        for start in (0..10).map(|frame| 16 * frame) {
            assert_eq!(steps(&pace, Occasion::Reset, start..start + 1), 1);
            assert_eq!(steps(&pace, Occasion::Call, start + 1..start + 3), 1);
            assert_eq!(steps(&pace, Occasion::Reset, start + 3..start + 5), 0);
        }
    }

    #[test]
    fn a_stopped_clock_makes_no_step_due_and_then_catches_up() {
        let pace = Pace::new();
        pace.stop_at(Some(pace.origin + Duration::from_millis(10)));
        assert_eq!(steps(&pace, Occasion::Call, 10..100), 1);
        pace.stop_at(None);
        assert_eq!(steps(&pace, Occasion::Call, 100..200), 25);
    }

    #[test]
    fn frames_that_take_no_time_still_move_the_clock() {
        let pace = Pace::new();
        let [first, .., last] = [(); 11].map(|()| pace.begin(Occasion::Frame, pace.origin));
        assert_eq!(last.unwrap().now.since(first.unwrap().now), 10 * LEAST_GAP);
    }
}
