//! Time for the frame loop. It is counted in whole nanoseconds, and every remainder is carried, so
//! nothing drifts and every platform gets the same ticks.
//!
//! ```text
//! Clock --> Pacer --------------> Timeline
//! now       deadline, real delta  pause, scale, ticks
//! ```
#![forbid(unsafe_code)]

mod clock;
mod margin;
mod pacer;
mod rate;
mod system_clock;
mod timeline;

pub use clock::{Clock, ManualClock};
pub(crate) use pacer::Pacer;
pub use rate::RateError;
pub use system_clock::SystemClock;
pub(crate) use timeline::Timeline;

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::{Pacer, Timeline};

    /// Neither period is a whole number of nanoseconds, and the scale leaves a remainder too.
    #[test]
    #[cfg_attr(miri, ignore = "too slow")]
    fn two_million_ticks_drift_by_no_nanosecond() {
        let mut pacer = Pacer::new(Some(7.0)).unwrap();
        let mut timeline = Timeline::new(Some(300.0)).unwrap();
        timeline.set_scale(0.7).unwrap();
        for _ in 0..70_000 {
            let delta = pacer.begin_frame(pacer.deadline().unwrap(), false);
            timeline.advance(delta, Duration::MAX);
            while timeline.begin_tick() {}
        }
        let last_tick = (timeline.ticks(), timeline.elapsed());
        timeline.end_ticks();
        assert_eq!(last_tick, (2_100_000, Duration::from_secs(7000)));
        assert_eq!((timeline.elapsed(), timeline.fraction()), (Duration::from_secs(7000), 0.0));
    }
}
