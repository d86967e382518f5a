//! `malloc-traces` and `malloc-programs`: Keel's `malloc` against others, each preloaded.
//!
//! Each row stands by the geometric mean of its works' times. It also misses its target if Keel's peak
//! resident size is above mimalloc's on any of them.

mod libraries;
mod programs;
mod traces;

use std::cell::LazyCell;
use std::rc::Rc;

use keel_replay::replay::median;

use super::traces::{ROUNDS, geometric_mean};
use crate::board::{Case, Figure, Recorded, Role, Row, Stop, Unit};
use libraries::{KEEL, MALLOCS, MIMALLOC};

pub(super) fn rows() -> [Row; 2] {
    [traces::row(), programs::row()]
}

/// What one `malloc` did with one work.
#[derive(Clone, Default)]
struct Runs {
    /// In nanoseconds, for each round.
    times: Vec<f64>,
    peak_bytes: f64,
}

/// For each work, the runs of each of [`MALLOCS`].
type Results = Vec<Vec<Runs>>;
/// Reads one contender's figures for one case.
type Pick = Box<dyn Fn(&Results) -> Vec<Figure>>;

fn times(runs: &Runs) -> Vec<Figure> {
    runs.times
        .iter()
        .map(|&value| Figure { value, unit: Unit::Nanoseconds, raw_max: None })
        .collect()
}

/// Gives a row its cases. No single work's time may fall below the ratio `floor`.
fn fill(
    mut row: Row,
    works: &[String],
    floor: f64,
    measure: impl FnOnce() -> Result<Results, Stop> + 'static,
) -> Row {
    let results = Rc::new(LazyCell::new(measure));
    let recorded = |pick: Pick| {
        let results = Rc::clone(&results);
        move || Recorded::new(pick((**results).as_ref().expect("the row needs them")))
    };
    let mean = |pick: fn(&[Runs]) -> &Runs| {
        recorded(Box::new(move |all| {
            geometric_mean(&Vec::from_iter(all.iter().map(|work| times(pick(work)))))
        }))
    };
    row = row.case(
        (Case::new("geometric mean").rounds(ROUNDS))
            .keel(MALLOCS[KEEL].name, mean(|work| &work[KEEL]))
            .peer("best on each", mean(fastest_peer)),
    );
    for (work, name) in works.iter().enumerate() {
        let mut time = Case::new(name).rounds(ROUNDS).detail(floor);
        let mut memory = Case::new(format!("{name}, peak resident size")).once().detail(1.0);
        for (index, malloc) in MALLOCS.iter().enumerate() {
            let [time_role, memory_role] = match index {
                KEEL => [Role::Keel; 2],
                MIMALLOC => [Role::Peer; 2],
                _ => [Role::Peer, Role::Shown],
            };
            let peak = move |all: &Results| {
                vec![Figure {
                    value: all[work][index].peak_bytes.max(1.0),
                    unit: Unit::Bytes,
                    raw_max: None,
                }]
            };
            time = time.with(
                time_role,
                malloc.name,
                recorded(Box::new(move |all| times(&all[work][index]))),
            );
            memory = memory.with(memory_role, malloc.name, recorded(Box::new(peak)));
        }
        row = row.case(time).case(memory);
    }
    row.needs(move || (**results).as_ref().map(drop).map_err(Stop::clone))
}

fn fastest_peer(work: &[Runs]) -> &Runs {
    let time = |runs: &Runs| median(runs.times.clone());
    work[KEEL + 1..].iter().min_by(|a, b| time(a).total_cmp(&time(b))).expect("there are peers")
}
