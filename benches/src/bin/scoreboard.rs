//! Measures Keel beside its peers and prints the scoreboard.

use std::fs;
use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use benches::board::{self, CaseScore, RowScore, Standing, report};
use benches::replay::sparse;
use benches::studies::STUDIES;
use clap::Parser;
use keel_replay::progress;
use serde_json::{Value, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures Keel beside its peers. A missed target is reported, and is not an error.
#[derive(Parser)]
#[command(after_help = studies_help())]
struct Args {
    /// Run only the rows whose name contains this
    filter: Option<String>,
    /// Also write the results to this file as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Also rewrite the table between the scoreboard markers of this page
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Also draw the results in this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Check the arguments and name the rows, without measuring
    #[arg(long)]
    list: bool,
    #[arg(long, hide = true, num_args = 3)]
    sparse_worker: Vec<String>,
}

fn studies_help() -> String {
    let names = Vec::from_iter(STUDIES.iter().map(|study| study.name)).join(", ");
    format!("These filters each print a measurement that has no target: {names}")
}

fn main() -> ExitCode {
    let Err(error) = run(&Args::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(args: &Args) -> Result<()> {
    if let [name, total, largest] = &args.sparse_worker[..] {
        let bytes = sparse::serve(name, total, largest).map_err(anyhow::Error::msg)?;
        return Ok(writeln!(stdout(), "{bytes}")?);
    }
    if let Some(study) = STUDIES.iter().find(|study| args.filter.as_deref() == Some(study.name)) {
        let writes = args.json.is_some() || args.markdown.is_some() || args.chart.is_some();
        ensure!(!writes, "{} has no ratio to write to a file", study.name);
        if !args.list {
            let progress = progress::bar(1);
            progress.set_message(study.name);
            let text = (study.run)()?;
            progress.finish_and_clear();
            write!(stdout(), "{}\n\n{text}", board::describe_machine())?;
        }
        return Ok(());
    }
    let rows = benches::rows::all();
    let rows = board::select(&rows, args.filter.as_deref().unwrap_or_default())?;
    if let Some(page) = &args.markdown {
        // A page without markers should fail now, not after minutes of measuring.
        page_with(page, "")?;
    }
    if args.list {
        return Ok(rows.iter().try_for_each(|row| writeln!(stdout(), "{}", row.name))?);
    }

    let progress = progress::bar(rows.len());
    let (mut scores, mut json, mut not_run) = (Vec::new(), Vec::new(), String::new());
    for row in rows {
        progress.set_message(row.name);
        match RowScore::measure(row) {
            Ok(score) => {
                json.push(row_json(&score));
                scores.push(score);
            }
            Err(ref error @ board::Error::NotRun { ref cause, .. }) => {
                not_run += &format!("\n{error}\n");
                let (row, target) = (row.name, row.target);
                json.push(json!({
                    "row": row, "ratio": null, "target": target, "met": false, "not_run": cause,
                }));
            }
            Err(error) => return Err(error.into()),
        }
        progress.inc(1);
    }
    progress.finish_and_clear();

    let machine = board::describe_machine();
    write!(stdout(), "{machine}\n\n{}{not_run}", report::text(&scores))?;
    if let Some(file) = &args.json {
        write(file, &format!("{:#}\n", Value::Array(json)))?;
    }
    if let Some(file) = &args.chart {
        write(file, &board::chart::svg(&scores))?;
    }
    if let Some(page) = &args.markdown {
        write(page, &page_with(page, &(report::markdown(&scores, &machine) + &not_run))?)?;
    }
    Ok(())
}

fn page_with(page: &Path, table: &str) -> Result<String> {
    let context = || format!("cannot put the scoreboard in {}", page.display());
    report::splice(&fs::read_to_string(page).with_context(context)?, table).with_context(context)
}

fn write(file: &Path, contents: &str) -> Result<()> {
    fs::write(file, contents).with_context(|| format!("cannot write {}", file.display()))
}

fn row_json(score: &RowScore) -> Value {
    json!({
        "row": score.row,
        "ratio": score.worst_case().ratio.median,
        "target": score.target,
        "met": score.met(),
        "cases": Value::from_iter(score.cases().iter().map(case_json)),
    })
}

fn case_json(case: &CaseScore) -> Value {
    let contender = |standing: &Standing| {
        json!({
            "name": standing.name,
            "role": format!("{:?}", standing.role).to_lowercase(),
            "median": standing.median,
            "raw_max": standing.raw_max,
        })
    };
    json!({
        "case": case.case,
        "ratio": case.ratio.median,
        "spread": [case.ratio.low, case.ratio.high],
        "rounds": case.rounds,
        "unit": format!("{:?}", case.unit).to_lowercase(),
        "floor": case.floor,
        "peers_not_run": Value::from_iter(case.not_run.iter().map(|&(peer, _)| peer)),
        "best_peer": case.best_peer.name,
        "contenders": Value::from_iter(case.contenders.iter().map(contender)),
    })
}
