//! Decides which of a thread's blocks are sampled.
//!
//! Think of the bytes that a thread allocates as a line, with points strewn on it at random, one in
//! each *interval* on average. A block that covers a point is sampled, and so is every block that is
//! as large as the interval. A sample that had the chance `p` stands for `1 / p` blocks, which makes
//! every sum an unbiased estimate. That holds however the interval changes, as long as it is chosen
//! before the block is seen.
//!
//! Walking a stack takes microseconds, so the interval follows the thread's pace. Each sample
//! multiplies it by `e^(1 / burst)`, and each second by `e^(-per_second / burst)`. So in `t` seconds
//! a thread takes at most `burst * ln(LONGEST / SHORTEST) + per_second * t` samples of small blocks.

use std::cell::Cell;

use fastrand::Rng;

/// A game's small leak, of 64 bytes a frame, gets a sample about four times a second.
const SHORTEST: f64 = 1024.0;
/// A loop that does nothing but allocate asks for some 50 GB a second, and stays below this.
const LONGEST: f64 = (1u32 << 30) as f64;
/// A thread looks at the clock after at most this many bytes, so that a long interval does not
/// outlast the burst that caused it. A look costs as much as about ten heap calls.
const LOOK_EVERY: f64 = (1u32 << 20) as f64;

/// How a thread's interval is chosen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Pace {
    Adaptive { burst: f64, per_second: f64 },
    Fixed(usize),
}

impl Pace {
    /// The default. A stack of 30 calls takes 27 µs on a Zen 3 whose caches have gone cold, as they do
    /// between frames. So this takes under 1% from a thread that works for a twentieth of the time.
    pub(crate) const LIGHT: Self = Self::Adaptive { burst: 32.0, per_second: 16.0 };
    /// While the program collects a report, which must find a leak in a run of some seconds.
    pub(crate) const REPORTED: Self = Self::Adaptive { burst: 64.0, per_second: 64.0 };
    /// For a run that is made to be profiled. Even if it is short, a site with a twentieth of the
    /// bytes has a standard error of `1 / sqrt(2 * burst / 20)`, which is 3.5%.
    pub(crate) const THOROUGH: Self = Self::Adaptive { burst: 8192.0, per_second: 256.0 };
}

/// One thread's place on the line. At first it has none, and samples the first block that it sees.
#[derive(Default)]
pub(crate) struct Sampler {
    /// A block of at least this size needs [`decide`](Self::decide).
    left: Cell<usize>,
    /// The bytes from there to the next point.
    beyond: Cell<f64>,
    interval: Cell<f64>,
    /// When the interval was chosen, in seconds.
    chosen_at: Cell<f64>,
    seed: Cell<u64>,
    /// How many of the next blocks are sampled whatever their size.
    owed: Cell<u32>,
}

impl Sampler {
    pub(crate) fn begin(&self, seed: u64) {
        self.left.set(0);
        self.interval.set(0.0);
        self.owed.set(0);
        self.seed.set(Rng::with_seed(seed).u64(..));
    }

    /// What [`pass`](Self::pass) takes, if a block of `size` is sure not to be sampled.
    #[inline(always)]
    pub(crate) fn left_after(&self, size: usize) -> Option<usize> {
        self.left.get().checked_sub(size)
    }

    #[inline(always)]
    pub(crate) fn pass(&self, left: usize) {
        self.left.set(left);
    }

    /// Has the next block decided afresh, which follows a change of pace at once.
    pub(crate) fn restart(&self) {
        self.left.set(0);
        self.interval.set(0.0);
    }

    /// Has `more` of the next blocks sampled for certain, and `most` in all.
    pub(crate) fn owe(&self, more: u32, most: u32) {
        self.owed.set(self.owed.get().saturating_add(more).min(most));
        self.beyond.set(self.beyond.get() + self.left.take() as f64);
    }

    /// How many blocks this one stands for, which is 0 if it is not sampled. The next interval is at
    /// least `crowding` times the shortest.
    pub(crate) fn decide(&self, size: usize, pace: Pace, crowding: f64, now: f64) -> u64 {
        let (mut random, size) = (Rng::with_seed(self.seed.get()), size as f64);
        let interval = self.interval.get();
        let is_owed = self.owed.replace(self.owed.get().saturating_sub(1)) != 0;
        let blocks = if is_owed || size >= interval {
            1
        } else if size > self.left.get() as f64 + self.beyond.get() {
            // Rounding at random keeps the mean.
            (-1.0 / (-size / interval).exp_m1() + random.f64()) as u64
        } else {
            0
        };
        let interval = match pace {
            Pace::Fixed(bytes) => (bytes as f64).max(crowding),
            Pace::Adaptive { burst, per_second } => {
                let earned = (now - self.chosen_at.replace(now)).max(0.0) * per_second;
                let factor = ((f64::from(blocks != 0 && !is_owed) - earned) / burst).exp();
                (interval * factor).max(SHORTEST * crowding).min(LONGEST)
            }
        };
        // The distance to the next point has no memory, so it can be drawn again at any time.
        let distance = -(1.0 - random.f64()).ln() * interval;
        let left = distance.min(interval - 1.0).min(LOOK_EVERY).floor();
        let left = if self.owed.get() == 0 { left } else { 0.0 };
        self.left.set(left as usize);
        self.beyond.set(distance - left);
        self.interval.set(interval);
        self.seed.set(random.get_seed());
        blocks
    }
}

#[cfg(all(test, not(miri)))]
mod tests {
    use super::*;

    /// Sizes, and how many blocks of each a round has. Each has between 5% and 40% of the bytes.
    const SITES: [(usize, usize); 5] = [(24, 200), (100, 40), (700, 30), (4000, 1), (20_000, 1)];

    /// Each site's estimate divided by its true count, and the number of samples.
    fn play(seed: u64, pace: Pace, rounds: usize, seconds: f64) -> ([f64; SITES.len()], usize) {
        let (sampler, mut estimates, mut samples) = (Sampler::default(), [0.0; SITES.len()], 0);
        sampler.begin(seed);
        for round in 0..rounds {
            let now = seconds * round as f64 / rounds as f64;
            for (estimate, (size, count)) in estimates.iter_mut().zip(SITES) {
                for _ in 0..count {
                    if let Some(left) = sampler.left_after(size) {
                        sampler.pass(left);
                        continue;
                    }
                    let blocks = sampler.decide(size, pace, 1.0, now);
                    *estimate += blocks as f64 / (count * rounds) as f64;
                    samples += usize::from(blocks != 0);
                }
            }
        }
        (estimates, samples)
    }

    #[test]
    fn sites_with_a_twentieth_of_the_bytes_are_estimated_within_a_tenth() {
        for (pace, seconds) in
            [(Pace::THOROUGH, 0.01), (Pace::REPORTED, 300.0), (Pace::LIGHT, 1200.0)]
        {
            let (ratios, _) = play(1, pace, 7200, seconds);
            assert!(ratios.iter().all(|ratio| (ratio - 1.0).abs() < 0.1), "{pace:?}: {ratios:?}");
        }
    }

    #[test]
    fn short_runs_are_right_on_average_while_the_interval_changes() {
        let pace = Pace::Adaptive { burst: 16.0, per_second: 16.0 };
        let runs = Vec::from_iter((0..2000).map(|seed| play(seed, pace, 4, 1.0).0));
        for site in 0..SITES.len() {
            let mean = runs.iter().map(|ratios| ratios[site]).sum::<f64>() / runs.len() as f64;
            assert!((mean - 1.0).abs() < 0.05, "site {site}: {mean}");
        }
    }

    #[test]
    fn the_samples_of_a_busy_thread_grow_with_time_and_not_with_its_calls() {
        let (_, samples) = play(2, Pace::LIGHT, 5000, 1.0);
        assert!(samples < 400, "{samples}");
    }

    #[test]
    fn an_interval_of_one_byte_counts_exactly() {
        assert_eq!(
            play(3, Pace::Fixed(1), 1, 0.0).1,
            SITES.iter().map(|site| site.1).sum::<usize>()
        );
    }
}
