//! Plays the game's versions in turn, each run in a fresh process. The scoreboard includes this
//! file, so it uses std alone.

use std::path::PathBuf;
use std::process::Command;

/// Each version's name and program. The first is Keel's contender.
pub(crate) const VERSIONS: [(&str, &str); 4] = [
    ("Keel", "game-keel"),
    ("Keel, tracked", "game-keel-tracked"),
    ("std on mimalloc", "game-mimalloc"),
    ("std on system", "game-system"),
];
pub(crate) const ROUNDS: usize = 7;
/// Small enough for the scoreboard, which plays it 35 times for each version.
pub(crate) const SHORT_GAME: Size = Size { frames: 240, drones: 100 };
const FRESH_STARTS: usize = 5;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Size {
    pub(crate) frames: usize,
    pub(crate) drones: usize,
}

/// What one process printed.
pub(crate) struct Run {
    pub(crate) outcome: String,
    pub(crate) remark: String,
    /// Zero where the system does not say.
    pub(crate) peak_resident: f64,
    pub(crate) overlaps: f64,
    /// In nanoseconds, without the first frame, which loads the level.
    pub(crate) frames: Vec<f64>,
}

impl Run {
    fn parse(text: &str) -> Option<Self> {
        let numbers = |line: &str| -> Option<Vec<f64>> {
            line.split(' ').map(|word| word.parse().ok()).collect()
        };
        let [outcome, remark, counts, frames] = *Vec::from_iter(text.lines()) else { return None };
        let [peak_resident, overlaps] = *numbers(counts)? else { return None };
        let frames = Some(numbers(frames)?.split_off(1)).filter(|frames| !frames.is_empty())?;
        Some(Self {
            outcome: outcome.into(),
            remark: remark.into(),
            peak_resident,
            overlaps,
            frames,
        })
    }
}

/// One version's runs in one round.
#[derive(Default)]
pub(crate) struct Turn(pub(crate) Vec<Run>);

impl Turn {
    /// A percentile of each frame's minimum over the runs, which leaves out the machine's pauses.
    pub(crate) fn steady(&self, percent: usize) -> f64 {
        let least = |frame| self.0.iter().map(|run| run.frames[frame]).fold(f64::MAX, f64::min);
        percentile((0..self.0[0].frames.len()).map(least), percent)
    }

    /// A percentile of all frames of all runs.
    pub(crate) fn raw(&self, percent: usize) -> f64 {
        percentile(self.0.iter().flat_map(|run| run.frames.iter().copied()), percent)
    }

    pub(crate) fn peak_resident(&self) -> f64 {
        percentile(self.0.iter().map(|run| run.peak_resident), 50)
    }
}

/// By nearest rank. There must be a value.
pub(crate) fn percentile(values: impl Iterator<Item = f64>, percent: usize) -> f64 {
    let mut sorted = Vec::from_iter(values);
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent).div_ceil(100).max(1) - 1]
}

/// Each program's turn in each round. It is an error if any two runs end differently. `prepare` gets
/// each command, with its program's index.
pub(crate) fn play(
    size: Size,
    rounds: usize,
    programs: &[PathBuf],
    prepare: impl Fn(usize, &mut Command),
) -> Result<Vec<Vec<Turn>>, String> {
    let no_turns = |_| Vec::from_iter((0..rounds).map(|_| Turn::default()));
    let mut turns = Vec::from_iter(programs.iter().map(no_turns));
    let mut first_outcome = None;
    for start in 0..rounds * FRESH_STARTS {
        for place in 0..programs.len() {
            let version = (start + place) % programs.len();
            let name = programs[version].display();
            let mut command = Command::new(&programs[version]);
            prepare(version, &mut command);
            let output = command.args([size.frames, size.drones].map(|n| n.to_string())).output();
            let output = output.map_err(|why| format!("cannot run {name}: {why}"))?;
            let run = Run::parse(&String::from_utf8_lossy(&output.stdout));
            let run = run.filter(|_| output.status.success()).ok_or_else(|| {
                let said = String::from_utf8_lossy(&output.stderr);
                format!("{name} gave no frame times ({}): {}", output.status, said.trim())
            })?;
            let expected = first_outcome.get_or_insert_with(|| run.outcome.clone());
            if run.outcome != *expected {
                return Err(format!("{name} ended with {}, not {expected}", run.outcome));
            }
            turns[version][start / FRESH_STARTS].0.push(run);
        }
    }
    Ok(turns)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_frame_counts_if_it_repeats_and_is_not_the_first() {
        let runs = ["900 2 50 700", "900 800 60 3"].map(|frames| format!("same\n\n1 0\n{frames}"));
        let turn = Turn(runs.map(|text| Run::parse(&text).unwrap()).into());
        assert_eq!([turn.steady(50), turn.steady(100), turn.raw(100)], [3.0, 50.0, 800.0]);
    }

    #[test]
    fn a_report_that_is_cut_short_is_refused() {
        assert!(["same\n\n1 0", "same\n\n1 0\n900"].iter().all(|text| Run::parse(text).is_none()));
    }
}
