//! Has the contenders take turns, and reduces their runs to figures.

use std::path::Path;

use indicatif::ProgressBar;

use super::contenders::Contender;
use super::memory::warm_free_pages;
use super::plan::{Plan, Workload};
use super::wire::Run;
use super::worker::{Mode, spawn};
use super::{FRESH_STARTS, WorstTimes};

/// How one contender did.
#[derive(Debug)]
pub struct Standing {
    /// Who it is.
    pub contender: &'static Contender,
    /// Its figures, or why it did not finish.
    pub outcome: Result<Figures, String>,
}

/// The figures of a contender that finished every run. Times are in nanoseconds.
#[derive(Clone, Debug)]
pub struct Figures {
    /// The time per operation in each round, the writes to blocks included.
    pub rounds: Vec<f64>,
    /// The allocator's worst call, with one reading of the clock. `None` if calls were not timed.
    pub worst_operation: Option<WorstTimes>,
    /// The worst frame but the first. `None` if there is no other.
    pub worst_frame: Option<WorstTimes>,
    /// The 99th-percentile frame, by the same method.
    pub slow_frame: Option<WorstTimes>,
    /// Every frame but the first, in order, by the same method.
    pub frames: Vec<f32>,
    /// The time inside all frames but the first, in each round.
    pub in_frames: Vec<f64>,
    /// The median rise in peak resident bytes. `None` where it is not measured.
    pub peak_bytes: Option<f64>,
}

impl Figures {
    /// The median of the rounds.
    pub fn time_per_operation(&self) -> f64 {
        median(self.rounds.clone())
    }
}

/// There must be at least one sample.
pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() - 1) / 2].midpoint(samples[samples.len() / 2])
}

/// How many fresh starts a worst figure comes from.
pub(super) fn fresh_starts(rounds: usize) -> usize {
    rounds.min(FRESH_STARTS)
}

/// The scoreboard's method, for runs that are each in another process.
#[derive(Default)]
struct Minima {
    minima: Vec<f32>,
    raw_max: f32,
}

impl Minima {
    fn add(&mut self, times: &[f32]) {
        self.minima.resize(times.len(), f32::INFINITY);
        for (minimum, &time) in self.minima.iter_mut().zip(times) {
            *minimum = minimum.min(time);
            self.raw_max = self.raw_max.max(time);
        }
    }

    /// By nearest rank, so 100 gives the worst.
    fn percentile(&mut self, percent: usize) -> Option<WorstTimes> {
        let rank = (self.minima.len() * percent).div_ceil(100).checked_sub(1)?;
        let worst = *self.minima.select_nth_unstable_by(rank, f32::total_cmp).1;
        Some(WorstTimes { worst: worst.into(), raw_max: self.raw_max.into() })
    }
}

#[derive(Default)]
struct Tally {
    totals: Vec<f64>,
    in_frames: Vec<f64>,
    peaks: Vec<f64>,
    frames: Minima,
    calls: Minima,
}

impl Tally {
    fn add_round(&mut self, run: &Run) {
        // The first frame is the game's loading, and the last lap is no frame.
        let frames = run.times.get(1..run.times.len() - 1).unwrap_or_default();
        if self.totals.len() < FRESH_STARTS {
            self.frames.add(frames);
        }
        self.in_frames.push(frames.iter().copied().map(f64::from).sum());
        self.totals.push(run.times.iter().copied().map(f64::from).sum());
        self.peaks.extend(run.peak_bytes.map(|bytes| bytes as f64));
    }

    fn figures(mut self, operations: u64) -> Figures {
        Figures {
            // Finding a percentile reorders them.
            frames: self.frames.minima.clone(),
            rounds: self.totals.iter().map(|total| total.max(1.0) / operations as f64).collect(),
            worst_operation: self.calls.percentile(100),
            worst_frame: self.frames.percentile(100),
            slow_frame: self.frames.percentile(99),
            in_frames: self.in_frames,
            peak_bytes: (!self.peaks.is_empty()).then(|| median(self.peaks)),
        }
    }
}

/// Which runs to make.
#[derive(Clone, Copy, Debug)]
pub struct Runs<'p> {
    /// The program that [serves](super::worker::serve) as the worker.
    pub program: &'p Path,
    /// How many runs of each contender time its frames. There is at least one.
    pub rounds: usize,
    /// Whether further runs time each call.
    pub time_calls: bool,
}

/// Measures each contender.
pub fn measure(
    workload: &Workload,
    contenders: &[&'static Contender],
    runs: Runs<'_>,
    progress: &ProgressBar,
) -> Vec<Standing> {
    let rounds = runs.rounds.max(1);
    let passes = rounds + if runs.time_calls { fresh_starts(rounds) } else { 0 };
    let footprint = workload.summary.peak_bytes * 3 / 2 + size_of_val(&*workload.plan.steps) as u64;
    crate::progress::restart(progress, passes * contenders.len());
    let mut tallies = Vec::from_iter(contenders.iter().map(|_| Ok(Tally::default())));
    for pass in 0..passes {
        let mode = if pass < rounds { Mode::Frames } else { Mode::Calls };
        for turn in 0..contenders.len() {
            let index = (pass + turn) % contenders.len();
            progress.set_message(format!("replaying on {}", contenders[index].name));
            if let Ok(tally) = &mut tallies[index] {
                warm_free_pages(footprint);
                match (spawn(runs.program, contenders[index], &workload.plan, mode), mode) {
                    (Ok(run), Mode::Frames) => tally.add_round(&run),
                    (Ok(run), _) => tally.calls.add(&run.times),
                    (Err(why), _) => tallies[index] = Err(why),
                }
            }
            progress.inc(1);
        }
    }
    let figures = |tally: Tally| tally.figures(workload.summary.operations);
    let pairs = contenders.iter().zip(tallies);
    pairs.map(|(&contender, tally)| Standing { contender, outcome: tally.map(figures) }).collect()
}

/// Plays the plan once, untimed, and verifies every block's alignment, zeroing and contents.
pub fn check(program: &Path, plan: &Plan, contender: &Contender) -> Result<(), String> {
    spawn(program, contender, plan, Mode::Check).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_slow_frame_has_one_in_a_hundred_above_it() {
        let mut frames = Minima::default();
        assert_eq!(frames.percentile(99), None);
        frames.add(&Vec::from_iter((1..=200u8).rev().map(f32::from)));
        assert_eq!([99, 100].map(|it| frames.percentile(it).unwrap().worst), [198.0, 200.0]);
    }

    #[test]
    fn the_worst_frame_repeats_and_is_neither_the_first_nor_the_tail() {
        let mut tally = Tally::default();
        for times in
            [[900.0, 70.0, 30.0, 1000.0], [900.0, 10.0, 40.0, 50.0], [930.0, 10.0, 60.0, 3000.0]]
        {
            tally.add_round(&Run { times: times.into(), peak_bytes: None });
        }
        let figures = tally.figures(100);
        assert_eq!(figures.worst_frame, Some(WorstTimes { worst: 30.0, raw_max: 70.0 }));
        assert_eq!(figures.frames, [10.0, 30.0]);
        assert_eq!(figures.in_frames, [100.0, 50.0, 70.0]);
        assert_eq!((figures.time_per_operation(), figures.peak_bytes), (20.0, None));
    }
}
