//! Whether a step has time to make a huge page, which cannot be cut into slices.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::pages::step::Step;

/// Zeroing 2 MiB takes 50 to 200 µs and copying them up to 700. The kernel may also have to find them,
/// or a virtual machine's host to supply them, so slower ones are remembered.
const LEAST_MICROS: u32 = 1000;
/// Each step forgets this share of a slow one.
const FORGOTTEN_SHARE: u32 = 16;

/// The microseconds that the slowest recent one took.
pub(crate) struct Cost(AtomicU32);

impl Cost {
    pub(crate) const fn new() -> Self {
        Self(AtomicU32::new(LEAST_MICROS))
    }

    pub(crate) fn fits_in(&self, step: &Step) -> bool {
        step.time_left() >= Some(Duration::from_micros(self.0.load(Relaxed).into()))
    }

    pub(crate) fn measure(&self, make: impl FnOnce()) {
        let began = Instant::now();
        make();
        self.0.fetch_max(began.elapsed().as_micros().try_into().unwrap_or(u32::MAX), Relaxed);
    }

    /// Call this once in each step.
    pub(crate) fn relax(&self) {
        let micros = self.0.load(Relaxed);
        self.0.store(LEAST_MICROS.max(micros - micros / FORGOTTEN_SHARE), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pages::step::Moment;

    #[test]
    fn a_slow_huge_page_bars_the_next_until_it_is_forgotten() {
        let cost = Cost(AtomicU32::new(u32::MAX));
        let step = Step::until(Moment(0), Instant::now() + Duration::from_secs(3600));
        assert!(!cost.fits_in(&step));
        (0..300).for_each(|_| cost.relax());
        assert!(cost.fits_in(&step) && !cost.fits_in(&Step::counted(Moment(0), 1, 1)));
        cost.measure(|| std::thread::sleep(Duration::from_millis(2)));
        assert!(cost.0.load(Relaxed) >= 2000);
    }
}
