//! `paced-frames`, `paced-worst` and `paced-growth`: traces played with time between their frames.
//!
//! A paced run takes seconds, nearly all of it asleep. So every peer first plays each trace unpaced,
//! and only the [`finalists`] go on.

use std::cell::LazyCell;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use indicatif::ProgressBar;
use keel_replay::replay::{self, Contender, FRESH_STARTS, Figures, Runs, Workload};
use keel_replay::trace::{self, Reader};

use super::traces::{ROUNDS, contenders, geometric_mean};
use super::{sibling, world};
use crate::allocators::{Keel, Mimalloc, Named};
use crate::board::frame_chart::{self, Frames};
use crate::board::{Case, Figure, Recorded, Role, Row, Stop, Unit};
use crate::rows::trace_files;

const GAP: Duration = Duration::from_millis(4);
const GROWING_FRAMES: usize = 800;
const HEAT_ROUNDS: usize = 3;
/// A library that takes this many times as long as the fastest does not go on. No peer uses the gaps.
const OUTCLASSED: f64 = 1.5;
const BEST_PEER: &str = "best peer";

struct Results {
    keel: Figures,
    peers: Vec<Figures>,
}

/// A trace's name, and its results, for which it is played when a row first needs them.
type Played =
    (String, Rc<LazyCell<Result<Results, Stop>, Box<dyn FnOnce() -> Result<Results, Stop>>>>);

/// A trace's name, and the way to read it.
type Unread = (String, Box<dyn FnOnce() -> Result<Workload, trace::Error>>);
/// Some traces, and the files that they come from.
type Found<T> = Result<(Vec<T>, Vec<PathBuf>), Stop>;

fn find(kind: &str, frames: usize) -> Found<Unread> {
    let files = trace_files::find(kind)?;
    let unread = |file: PathBuf| -> Unread {
        let name = trace_files::name(&file);
        (name, Box::new(move || Workload::read_first(Reader::open(&file)?, 0, frames)))
    };
    Ok((files.iter().cloned().map(unread).collect(), files))
}

/// The steady games, and the heaps that grow.
fn traces() -> [Found<Unread>; 2] {
    let growing = find("streaming", GROWING_FRAMES).map(|(mut traces, files)| {
        let read = || Workload::read(Reader::new("the world", world::trace().as_bytes())?, 0);
        traces.push(("a generated world".to_owned(), Box::new(read)));
        (traces, files)
    });
    [find("game", usize::MAX), growing]
}

pub(super) fn rows() -> [Row; 3] {
    let [games, growing]: [Found<Played>; 2] = traces().map(|found| {
        found.map(|(traces, files)| (traces.into_iter().map(played).collect(), files))
    });
    [
        (Row::new("paced-frames", 1.5), Reading::AllFrames, games.clone()),
        (Row::new("paced-worst", 1.5), Reading::SlowFrame, games),
        (Row::new("paced-growth", 3.0), Reading::AllFrames, growing),
    ]
    .map(|(row, reading, found)| match found {
        Ok((traces, files)) => reading.fill(trace_files::mark_samples(row, &files), traces),
        Err(why) => row.needs(move || Err(why.clone())),
    })
}

/// Draws every frame of the three rows' traces, on Keel and on mimalloc.
pub(crate) fn frame_times() -> anyhow::Result<String> {
    const PEER: Contender = Contender::global::<Mimalloc>();
    ensure!(PEER.is_built, "the picture needs mimalloc, which needs a C compiler");
    let draw = |(trace, read): Unread| {
        let mut workload = prepare(&trace, read().map_err(|why| why.to_string())?)?;
        workload.plan.gap = GAP;
        let mut both = measure(&trace, &workload, &[&PEER, &Contender::GLOBAL], FRESH_STARTS)?;
        let [keel, peer] = [(); 2].map(|()| both.pop().expect("two played").frames);
        Ok(Frames { trace, keel, peer })
    };
    let mut drawn = Vec::new();
    for found in traces() {
        let frames = found.and_then(|(traces, _)| {
            Result::<Vec<_>, Stop>::from_iter(traces.into_iter().map(draw))
        });
        drawn.extend(frames.map_err(|why| anyhow!("{why}"))?);
    }
    Ok(frame_chart::svg(PEER.name, &drawn))
}

fn played((name, read): Unread) -> Played {
    let label = name.clone();
    let play = move || play(&label, read().map_err(|why| why.to_string())?);
    (name, Rc::new(LazyCell::new(Box::new(play))))
}

fn prepare(name: &str, mut workload: Workload) -> Result<Workload, Stop> {
    workload.fits_in_memory().map_err(|why| Stop::Lacks(format!("{name}: {why}")))?;
    workload.plan.on_threads = workload.summary.threads > 1;
    Ok(workload)
}

fn measure(
    name: &str,
    workload: &Workload,
    contenders: &[&'static Contender],
    rounds: usize,
) -> Result<Vec<Figures>, Stop> {
    let runs = Runs { program: &sibling("replay")?, rounds, time_calls: false };
    let standings = replay::measure(workload, contenders, runs, &ProgressBar::hidden());
    Ok(Result::<_, String>::from_iter(standings.into_iter().map(|standing| {
        standing.outcome.map_err(|why| format!("{} on {name}: {why}", standing.contender.name))
    }))?)
}

fn play(name: &str, workload: Workload) -> Result<Results, Stop> {
    let mut workload = prepare(name, workload)?;
    let peers = Vec::from_iter(contenders(true).filter(|contender| contender.role == Role::Peer));
    let heat = measure(name, &workload, &peers, HEAT_ROUNDS)?;
    if heat.iter().any(|figures| figures.slow_frame.is_none()) {
        return Err(Stop::Lacks(format!("{name}: it has under 2 frames")));
    }
    let times = heat.into_iter().map(|figures| replay::median(figures.in_frames));
    let mut finalists = finalists(Vec::from_iter(peers.into_iter().zip(times)), |peer| peer.name);
    finalists.push(&Contender::GLOBAL);

    workload.plan.gap = GAP;
    let mut peers = measure(name, &workload, &finalists, ROUNDS)?;
    Ok(Results { keel: peers.pop().expect("Keel played last"), peers })
}

/// The fastest peer, and the fastest of another library if that is close. A peer's `name` is its
/// library's, with any setting after a hyphen.
fn finalists<P: Copy>(mut times: Vec<(P, f64)>, name: fn(P) -> &'static str) -> Vec<P> {
    times.sort_by(|a, b| a.1.total_cmp(&b.1));
    let library = |peer| name(peer).split('-').next();
    let (winner, best) = times[0];
    let rival = times.into_iter().find(|&(peer, _)| library(peer) != library(winner));
    let rival = rival.filter(|&(_, time)| time < best * OUTCLASSED).map(|(peer, _)| peer);
    Vec::from_iter([winner].into_iter().chain(rival))
}

#[derive(Clone, Copy, PartialEq)]
enum Reading {
    AllFrames,
    SlowFrame,
}

impl Reading {
    fn fill(self, mut row: Row, traces: Vec<Played>) -> Row {
        for (_, played) in traces.iter().cloned() {
            row = row.needs(move || (**played).as_ref().map(drop).map_err(Stop::clone));
        }
        let each = traces.iter().map(|trace| self.case(&trace.0, vec![trace.clone()]).detail(0.0));
        let each = Vec::from_iter(each);
        row = row.case(self.case("geometric mean", traces));
        row.cases.extend(each);
        row
    }

    /// Keel against whichever peer is best on each of the traces.
    fn case(self, name: &str, traces: Vec<Played>) -> Case {
        let mean = |pick: fn(Self, &Results) -> Vec<Figure>| {
            let traces = traces.clone();
            move || {
                let results = traces.iter().map(|it| (**it.1).as_ref().expect("the row needs it"));
                Recorded::new(geometric_mean(&Vec::from_iter(results.map(|it| pick(self, it)))))
            }
        };
        let case = Case::new(name).rounds(if self == Self::AllFrames { ROUNDS } else { 1 });
        contenders(false)
            .fold(case, |case, absent| case.without(absent.name))
            .keel(Keel::NAME, mean(|reading, results| reading.of(&results.keel)))
            .peer(BEST_PEER, mean(Self::of_best_peer))
    }

    fn of_best_peer(self, results: &Results) -> Vec<Figure> {
        let median = |all: &[Figure]| replay::median(all.iter().map(|one| one.value).collect());
        let peers = results.peers.iter().map(|figures| self.of(figures));
        peers.min_by(|a, b| median(a).total_cmp(&median(b))).expect("the system is a peer")
    }

    /// A contender's figure in each of the case's rounds.
    fn of(self, figures: &Figures) -> Vec<Figure> {
        // A frame that is too quick for the clock still took some time.
        let time = |value: f64, raw_max| Figure {
            value: value.max(1.0),
            unit: Unit::Nanoseconds,
            raw_max,
        };
        match self {
            Self::AllFrames => figures.in_frames.iter().map(|&value| time(value, None)).collect(),
            Self::SlowFrame => {
                let frame = figures.slow_frame.expect("the trace has frames");
                vec![time(frame.worst, Some(frame.raw_max))]
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fastest_setting_goes_on_with_the_next_library_if_that_is_close() {
        let of = |rival| vec![("b", rival), ("a", 11.0), ("c", 99.0), ("a-huge", 10.0)];
        assert_eq!(finalists(of(14.0), |name| name), ["a-huge", "b"]);
        assert_eq!(finalists(of(16.0), |name| name), ["a-huge"]);
        assert_eq!(finalists(vec![("a", 1.0)], |name| name), ["a"]);
    }
}
