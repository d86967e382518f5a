//! `global-traces`, `global-worst-frame` and `global-memory`: three readings of one set of replays.
//!
//! They play the `game-*` traces that [`trace_files`] finds. The `replay` program makes the runs,
//! because this one has mimalloc as its own allocator.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use indicatif::ProgressBar;
use keel_replay::replay::{self, Contender, Figures, Runs, Workload};
use keel_replay::trace::Reader;

use super::sibling;
use crate::allocators::{Keel, Named};
use crate::board::{Case, Figure, Recorded, Role, Row, Stop, Unit};
use crate::replay::CONTENDERS;
use crate::rows::trace_files;

pub(super) const ROUNDS: usize = 7;
/// The ways to play a trace, indexed by `Plan::on_threads`.
const WAYS: [&str; 2] = ["as one thread", "on recorded threads"];
/// No single trace's time may fall below this ratio.
const FLOOR: f64 = 1.1;

/// Each built contender's figures, in the order of [`contenders`], for each of [`WAYS`].
type Results = [Vec<Figures>; 2];
/// A trace, which is played when a row first needs it.
type Played = Rc<LazyCell<Result<Results, Stop>, Box<dyn FnOnce() -> Result<Results, Stop>>>>;

pub(super) fn rows() -> [Row; 3] {
    let traces = trace_files::find("game").map(|files| {
        let played =
            |file: PathBuf| -> Played { Rc::new(LazyCell::new(Box::new(move || play(&file)))) };
        let traces = files.iter().map(|file| (trace_files::name(file), played(file.clone())));
        (Vec::from_iter(traces), files)
    });
    [
        (Row::new("global-traces", 1.3), Reading::Time),
        (Row::new("global-worst-frame", 1.3), Reading::WorstFrame),
        (Row::new("global-memory", 1.0), Reading::Memory),
    ]
    .map(|(row, reading)| match traces.clone() {
        Ok((traces, files)) => reading.fill(trace_files::mark_samples(row, &files), &traces),
        Err(why) => row.needs(move || Err(why.clone())),
    })
}

pub(super) fn contenders(built: bool) -> impl Iterator<Item = &'static Contender> {
    CONTENDERS
        .iter()
        .filter(move |contender| contender.serves_threads && contender.is_built == built)
}

fn play(file: &Path) -> Result<Results, Stop> {
    let runs = Runs { program: &sibling("replay")?, rounds: ROUNDS, time_calls: false };
    let workload = Reader::open(file).and_then(|reader| Workload::read(reader, 0));
    let mut workload = workload.map_err(|why| why.to_string())?;
    workload.fits_in_memory().map_err(|why| Stop::Lacks(format!("{}: {why}", file.display())))?;
    let contenders = Vec::from_iter(contenders(true));
    let measure = |workload: &Workload| -> Result<Vec<Figures>, String> {
        let standings = replay::measure(workload, &contenders, runs, &ProgressBar::hidden());
        let figures = standings.into_iter().map(|standing| {
            let name = standing.contender.name;
            standing.outcome.map_err(|why| format!("{name} on {}: {why}", file.display()))
        });
        figures.collect()
    };
    let as_one = measure(&workload)?;
    // A trace of one thread is played the same either way.
    workload.plan.on_threads = workload.summary.threads > 1;
    let on_threads = if workload.plan.on_threads { measure(&workload)? } else { as_one.clone() };
    Ok([as_one, on_threads])
}

#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Time,
    WorstFrame,
    Memory,
}

impl Reading {
    fn fill(self, mut row: Row, traces: &[(String, Played)]) -> Row {
        for (name, played) in traces.iter().cloned() {
            row = row.needs(move || {
                let results = (**played).as_ref().map_err(Stop::clone)?;
                let all = results.iter().flat_map(|way| contenders(true).zip(way));
                let mut ranked = all.filter(|(contender, _)| contender.role != Role::Shown);
                ranked
                    .try_for_each(|(_, figures)| self.of(figures).map(drop))
                    .map_err(|why| Stop::Lacks(format!("{name}: {why}")))
            });
        }
        for (way, how) in WAYS.into_iter().enumerate() {
            let series = |played: &Played| Series { played: Rc::clone(played), way, reading: self };
            if self != Self::Memory {
                let all = traces.iter().map(|(_, played)| series(played)).collect();
                row = row.case(self.mean_case(how, all));
            }
            row.cases.extend(traces.iter().map(|(name, played)| series(played).case(name, how)));
        }
        row
    }

    /// A contender's figure in each of the case's rounds.
    fn of(self, figures: &Figures) -> Result<Vec<Figure>, &'static str> {
        let time = |value, raw_max| Figure { value, unit: Unit::Nanoseconds, raw_max };
        Ok(match self {
            Self::Time => figures.rounds.iter().map(|&value| time(value, None)).collect(),
            Self::WorstFrame => {
                let frame = figures.worst_frame.ok_or("it has under 2 frames")?;
                // A frame that is too quick for the clock still took some time.
                vec![time(frame.worst.max(1.0), Some(frame.raw_max))]
            }
            Self::Memory => {
                let bytes = figures.peak_bytes.ok_or("this system does not tell resident size")?;
                vec![Figure { value: bytes.max(1.0), unit: Unit::Bytes, raw_max: None }]
            }
        })
    }

    fn empty_case(self, name: String) -> Case {
        let case = Case::new(name).rounds(if self == Self::Time { ROUNDS } else { 1 });
        contenders(false).fold(case, |case, absent| case.without(absent.name))
    }

    /// Keel against whichever peer is best on each trace.
    fn mean_case(self, how: &str, all: Rc<[Series]>) -> Case {
        let mean = |role| {
            let all = Rc::clone(&all);
            move || {
                Recorded::new(geometric_mean(&Vec::from_iter(all.iter().map(|one| one.best(role)))))
            }
        };
        self.empty_case(format!("geometric mean, {how}"))
            .keel(Keel::NAME, mean(Role::Keel))
            .peer("best on each trace", mean(Role::Peer))
    }
}

/// One reading of one trace, played one way.
#[derive(Clone)]
struct Series {
    played: Played,
    way: usize,
    reading: Reading,
}

impl Series {
    fn figures(&self, contender: usize) -> Vec<Figure> {
        let results = (**self.played).as_ref().expect("the row needs it");
        self.reading.of(&results[self.way][contender]).expect("the row needs it")
    }

    /// The figures of the contender in this role whose median is lowest.
    fn best(&self, role: Role) -> Vec<Figure> {
        let median =
            |figures: &[Figure]| replay::median(figures.iter().map(|one| one.value).collect());
        let in_role = contenders(true).enumerate().filter(|(_, contender)| contender.role == role);
        let all = in_role.map(|(index, _)| self.figures(index));
        all.min_by(|a, b| median(a).total_cmp(&median(b))).expect("every role has a contender")
    }

    fn case(&self, trace: &str, how: &str) -> Case {
        let mut case = self.reading.empty_case(format!("{trace}, {how}"));
        for (index, contender) in contenders(true).enumerate() {
            let (role, name) = match (contender.role, self.reading) {
                (Role::Keel, _) => (Role::Keel, Keel::NAME),
                (Role::Shown, Reading::Memory) => continue,
                (role, _) => (role, contender.name),
            };
            let series = self.clone();
            case = case.with(role, name, move || Recorded::new(series.figures(index)));
        }
        match self.reading {
            Reading::Time => case.detail(FLOOR),
            Reading::WorstFrame => case.detail(0.0),
            Reading::Memory => case,
        }
    }
}

/// Over the traces, round by round.
pub(super) fn geometric_mean(traces: &[Vec<Figure>]) -> Vec<Figure> {
    let mean = |round: usize| {
        let figures = || traces.iter().map(|trace| trace[round]);
        let logarithm =
            figures().map(|figure| figure.value.ln()).sum::<f64>() / traces.len() as f64;
        let raw_max = figures().filter_map(|figure| figure.raw_max).reduce(f64::max);
        Figure { value: logarithm.exp(), raw_max, ..traces[0][round] }
    };
    (0..traces[0].len()).map(mean).collect()
}
