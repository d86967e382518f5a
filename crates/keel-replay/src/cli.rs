//! The command line, which `keel-replay` and the benchmarks' `replay` share.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::PossibleValuesParser;
use clap::{CommandFactory, FromArgMatches, Parser, value_parser};
use indicatif::ProgressBar;

use crate::outputs::print;
use crate::replay::advice::{self, Advice, TRIED};
use crate::replay::worker::{self, Mode};
use crate::replay::{self, Contender, Entrant, Plan, Runs, Standing, Workload, report};
use crate::trace::Reader;
use crate::{html, outputs, progress};

/// What differs from one replay program to another.
pub struct Program {
    /// Its name in `--version`.
    pub name: &'static str,
    /// In the order of the table.
    pub contenders: &'static [Contender],
    /// Who takes part in `--smallest-heap`.
    pub entrants: &'static [Entrant],
    /// The trace that is played if none is given.
    pub default_trace: Option<&'static str>,
    /// Whether the advice is cut to a few lines when the standings follow it.
    pub shortens_advice: bool,
}

/// Says which blocks of an allocation trace belong in a frame allocator or a pool, and plays the
/// trace on Keel's allocators and on others.
#[derive(Parser)]
#[command(version)]
struct Args {
    /// The trace, plain or gzipped
    file: Option<PathBuf>,
    /// Play only these contenders
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    only: Vec<String>,
    /// Play each recorded thread on a thread of its own; for global allocators only
    #[arg(long, conflicts_with = "smallest_heap")]
    threads: bool,
    /// Wait this long after each frame, off the clock; `GlobalHeap` does its upkeep then
    #[arg(long, value_name = "MS", default_value_t = 0, conflicts_with_all = ["smallest_heap", "report"])]
    gap: u16,
    /// Skip the runs that find the worst operation, which are the slowest
    #[arg(long)]
    no_worst_op: bool,
    /// Timed runs of each contender; below 5, the worst figures get fewer fresh starts too
    #[arg(long, value_name = "N", default_value_t = 7, value_parser = value_parser!(u16).range(1..))]
    rounds: u16,
    /// Also write the results to this file as JSON; `-` prints that in place of the table
    #[arg(long, value_name = "FILE", conflicts_with = "check")]
    json: Option<PathBuf>,
    /// The size of each fixed-size heap [default: twice the trace's peak, plus 64]
    #[arg(long, value_name = "MiB")]
    capacity: Option<u32>,
    /// The size of each frame allocator
    #[arg(long, value_name = "MiB", default_value_t = 16)]
    frame_budget: u32,
    /// The most that the relocating heap may copy at the end of each frame
    #[arg(long, value_name = "KiB", default_value_t = (Plan::DEFAULT_STEP_BYTES >> 10) as u32)]
    step_budget: u32,
    /// Time nothing, and find the smallest heap in which the trace completes
    #[arg(long, conflicts_with_all = ["only", "rounds", "json", "capacity", "check"])]
    smallest_heap: bool,
    /// Time nothing, and verify every block's alignment, zeroing and contents
    #[arg(long)]
    check: bool,
    /// Time nothing, and write the trace's memory over time to this file as an HTML page
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["only", "advice", "threads", "json", "smallest_heap", "check"])]
    report: Option<PathBuf>,
    /// Give only the advice on frame allocators and pools, and check it by replaying
    #[arg(long, conflicts_with_all = ["only", "threads", "smallest_heap", "check", "no_advice"])]
    advice: bool,
    /// Give only the standings
    #[arg(long)]
    no_advice: bool,
    #[arg(long, hide = true, requires = "contender")]
    worker: Option<Mode>,
    #[arg(long, hide = true, requires = "worker")]
    contender: Option<String>,
}

impl Program {
    /// Does what this process's arguments ask.
    pub fn main(&self) -> ExitCode {
        crate::out_of_memory::claim_stack();
        let args = self.parse_args();
        let chosen = |contender: &&Contender| match &args.only[..] {
            [] => {
                (contender.serves_threads || !args.threads)
                    && (contender.keeps_contents || !args.check)
            }
            names => names.iter().any(|name| name == contender.name),
        };
        let contenders = Vec::from_iter(self.contenders.iter().filter(chosen));
        let result = match args.worker {
            Some(mode) => self.serve(args.contender.as_deref(), mode),
            None => run(self, &args, &contenders).map_err(|error| format!("error: {error:#}")),
        };
        let Err(message) = result else { return ExitCode::SUCCESS };
        // With standard error closed, the status is all that can be said.
        writeln!(io::stderr(), "{message}").ok();
        ExitCode::FAILURE
    }

    fn serve(&self, name: Option<&str>, mode: Mode) -> Result<(), String> {
        let mut all = self.contenders.iter().chain(TRIED.as_flattened());
        worker::serve(all.find(|one| Some(one.name) == name).ok_or("no such contender")?, mode)
    }

    fn parse_args(&self) -> Args {
        let names = PossibleValuesParser::new(self.contenders.iter().map(|one| one.name));
        let command =
            Args::command().name(self.name).mut_arg("only", |only| only.value_parser(names));
        let command = command.mut_arg("file", |file| match self.default_trace {
            Some(path) => file.default_value(path),
            None => file.required_unless_present("worker"),
        });
        Args::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit())
    }
}

fn run(this: &Program, args: &Args, contenders: &[&'static Contender]) -> Result<()> {
    for contender in contenders {
        let name = contender.name;
        ensure!(contender.serves_threads || !args.threads, "{name} serves one thread only");
    }
    let file = args.file.as_deref().context("no trace was given")?;
    let json_file = args.json.as_deref().filter(|&file| file != "-");
    let written = [("--json", json_file), ("--report", args.report.as_deref())];
    let written = written.into_iter().filter_map(|(option, file)| Some((option, file?)));
    outputs::check(&[("the trace", file)], &Vec::from_iter(written))?;

    let program = &std::env::current_exe().context("cannot find this program")?;
    let progress = progress::bar(1);
    if let Some(page) = &args.report {
        return write_report(file, args, page, &progress);
    }
    let (name, mut workload) = (file.display().to_string(), load(file, args, &progress)?);
    if let Some(note) = &workload.note {
        progress.suspend(|| writeln!(io::stderr(), "note: {note}").ok());
    }
    if args.smallest_heap {
        return smallest_heaps(&name, &workload, this.entrants, &progress);
    }
    if args.check {
        return check(program, &workload.plan, contenders, &progress);
    }

    let runs = Runs { program, rounds: args.rounds.into(), time_calls: !args.no_worst_op };
    let prints_json = args.json.is_some() && json_file.is_none();
    let show = |text: String| if prints_json { Ok(()) } else { progress.suspend(|| print(&text)) };
    show(report::heading(&name, &workload))?;

    let (mut advice_json, mut advice_held) = (None, true);
    if !args.no_advice {
        let advice = Advice::for_plan(&mut workload.plan, workload.summary.peak_bytes, &progress);
        let trials = advice::try_out(&advice, &mut workload, runs, &progress);
        show(if this.shortens_advice && !args.advice {
            report::short_advice(&advice, &trials)
        } else {
            report::advice(&advice, &trials, &workload.summary)
        })?;
        advice_json = Some(report::advice_json(&advice, &trials, workload.summary.operations));
        advice_held = trials.iter().all(|trial| trial.outcome.is_ok());
    }
    let mut standings = Vec::new();
    if !args.advice {
        standings = replay::measure(&workload, contenders, runs, &progress);
        show(report::text(&workload, &standings))?;
    }
    progress.finish_and_clear();

    let mut json = report::json(&name, &workload, &standings);
    json["advice"] = advice_json.into();
    let json = format!("{json:#}\n");
    match json_file {
        Some(file) => outputs::write(file, &json)?,
        None if prints_json => print(&json)?,
        None => {}
    }
    if !args.advice {
        all_finished(&standings)?;
    }
    ensure!(advice_held, "the replay with the advice failed");
    Ok(())
}

/// A peer that this build lacks has not failed, but something must have run.
fn all_finished(standings: &[Standing]) -> Result<()> {
    let ran = Vec::from_iter(standings.iter().filter(|standing| standing.contender.is_built));
    let failed = ran.iter().filter(|standing| standing.outcome.is_err());
    let failed = Vec::from_iter(failed.map(|standing| standing.contender.name));
    let (count, names) = (failed.len(), failed.join(", "));
    ensure!(count == 0, "{count} of {} contenders failed: {names}", ran.len());
    ensure!(!ran.is_empty(), "nothing was played: this build has none of those contenders");
    Ok(())
}

fn open(file: &Path, progress: &ProgressBar) -> Result<Reader<'static>> {
    Ok(Reader::open_through(file, |file| progress::of_file(file, progress))?)
}

fn load(file: &Path, args: &Args, progress: &ProgressBar) -> Result<Workload> {
    let mut workload = Workload::read(open(file, progress)?, u64::from(args.frame_budget) << 20)?;
    workload.plan.on_threads = args.threads;
    workload.plan.gap = Duration::from_millis(args.gap.into());
    workload.plan.step_bytes = u64::from(args.step_budget) << 10;
    if let Some(mebibytes) = args.capacity {
        workload.plan.capacity = u64::from(mebibytes) << 20;
    }
    workload.fits_in_memory().map_err(|why| anyhow!("{}: {why}", file.display()))?;
    Ok(workload)
}

fn write_report(file: &Path, args: &Args, page: &Path, progress: &ProgressBar) -> Result<()> {
    ensure!(file.is_file() || !file.exists(), "--report reads the trace twice, so it needs a file");
    let title = file.file_name().unwrap_or_default().to_string_lossy();
    let heap = html::HeapOptions {
        capacity: args.capacity.map(|mebibytes| u64::from(mebibytes) << 20),
        step_bytes: u64::from(args.step_budget) << 10,
    };
    let open = || {
        progress.set_position(0);
        open(file, progress)
    };
    let (report, refusals) = html::report(&title, open, &heap)?;
    progress.finish_and_clear();
    let written = std::fs::File::create(page).and_then(|file| report.write_html(file));
    written.with_context(|| format!("cannot write {}", page.display()))?;
    print(&format!("Report: {}\n", page.display()))?;
    ensure!(
        refusals == 0,
        "the heap refused {refusals} requests, which the page's map leaves out; raise --capacity"
    );
    Ok(())
}

fn smallest_heaps(
    name: &str,
    workload: &Workload,
    entrants: &[Entrant],
    progress: &ProgressBar,
) -> Result<()> {
    progress::restart(progress, entrants.len());
    let results = Vec::from_iter(entrants.iter().map(|&entrant| {
        progress.set_message(format!("sizing {}", entrant.name));
        let result = entrant.smallest_heap(workload);
        progress.inc(1);
        (entrant, result)
    }));
    progress.finish_and_clear();
    print(&report::smallest_heaps(name, workload, &results))?;
    let failures = results.iter().filter(|(_, result)| result.is_err()).count();
    ensure!(failures == 0, "{failures} of {} searches found no answer", results.len());
    Ok(())
}

fn check(
    program: &Path,
    plan: &Plan,
    contenders: &[&Contender],
    progress: &ProgressBar,
) -> Result<()> {
    progress::restart(progress, contenders.len());
    let mut failures = 0;
    for contender in contenders {
        progress.set_message(format!("checking {}", contender.name));
        let outcome = replay::check(program, plan, contender);
        failures += usize::from(outcome.is_err() && contender.is_built);
        let verdict = outcome.err().unwrap_or_else(|| "ok".into());
        progress.suspend(|| print(&format!("{}: {verdict}\n", contender.name)))?;
        progress.inc(1);
    }
    ensure!(failures == 0, "{failures} of {} contenders failed the check", contenders.len());
    ensure!(contenders.iter().any(|contender| contender.is_built), "nothing was checked");
    Ok(())
}
