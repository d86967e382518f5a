//! `malloc-traces`: the `game-*` traces on their recorded threads, through C's functions.

use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use keel_replay::replay::{self, Contender, Workload};
use keel_replay::trace::Reader;

use super::super::sibling;
use super::libraries::{MALLOCS, environments};
use super::{ROUNDS, Results, Runs, fill};
use crate::board::{Row, Stop};
use crate::rows::trace_files;

pub(super) fn row() -> Row {
    let row = Row::new("malloc-traces", 1.15);
    match trace_files::find("game") {
        Ok(files) => {
            let names = Vec::from_iter(files.iter().map(|file| trace_files::name(file)));
            fill(trace_files::mark_samples(row, &files), &names, 0.0, move || play_all(&files))
        }
        Err(why) => row.needs(move || Err(why.clone())),
    }
}

fn play_all(files: &[PathBuf]) -> Result<Results, Stop> {
    // To the replay each is the system's allocator, which calls `malloc`, `calloc`, `realloc` and `free`.
    let preloaded = |variables| Contender::SYSTEM.with_settings(Contender::SYSTEM.name, variables);
    let contenders = Vec::from_iter(environments()?.into_iter().map(preloaded)).leak();
    let contenders = Vec::from_iter(&*contenders);
    files.iter().map(|file| play(file, &contenders)).collect()
}

fn play(file: &Path, contenders: &[&'static Contender]) -> Result<Vec<Runs>, Stop> {
    let runs = replay::Runs { program: &sibling("replay")?, rounds: ROUNDS, time_calls: false };
    let workload = Reader::open(file).and_then(|reader| Workload::read(reader, 0));
    let mut workload = workload.map_err(|why| why.to_string())?;
    workload.fits_in_memory().map_err(|why| Stop::Lacks(format!("{}: {why}", file.display())))?;
    workload.plan.on_threads = workload.summary.threads > 1;
    let standings = replay::measure(&workload, contenders, runs, &ProgressBar::hidden());
    let runs = MALLOCS.iter().zip(standings).map(|(malloc, standing)| {
        let figures = standing
            .outcome
            .map_err(|why| format!("{} on {}: {why}", malloc.name, file.display()))?;
        let peak_bytes =
            figures.peak_bytes.ok_or("/proc does not tell the resident size".to_owned())?;
        Ok(Runs { times: figures.rounds, peak_bytes })
    });
    runs.collect()
}
