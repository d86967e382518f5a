//! Measures Keel beside its peers and prints the scoreboard.

use std::fs;
use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use benches::board::{self, CaseScore, RowScore, Standing, report};
use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures Keel beside its peers. A missed target is reported, and is not an error.
#[derive(Parser)]
struct Args {
    /// Run only the rows whose name contains this
    filter: Option<String>,
    /// Also write the results to this file as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Also rewrite the table between the scoreboard markers of this page
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Check the arguments and name the rows, without measuring
    #[arg(long)]
    list: bool,
}

fn main() -> ExitCode {
    let Err(error) = run(&Args::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(args: &Args) -> Result<()> {
    let rows = benches::rows::all();
    let rows = board::select(&rows, args.filter.as_deref().unwrap_or_default())?;
    if let Some(page) = &args.markdown {
        // A page without markers should fail now, not after minutes of measuring.
        page_with(page, "")?;
    }
    if args.list {
        return Ok(rows.iter().try_for_each(|row| writeln!(stdout(), "{}", row.name))?);
    }

    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {msg}")?;
    let progress = ProgressBar::new(rows.len() as u64).with_style(style);
    let mut scores = Vec::new();
    for row in rows {
        progress.set_message(row.name);
        scores.push(RowScore::measure(row)?);
        progress.inc(1);
    }
    progress.finish_and_clear();

    let machine = board::describe_machine();
    write!(stdout(), "{machine}\n\n{}", report::text(&scores))?;
    if let Some(file) = &args.json {
        write(file, &format!("{:#}\n", Value::from_iter(scores.iter().map(row_json))))?;
    }
    if let Some(page) = &args.markdown {
        write(page, &page_with(page, &report::markdown(&scores, &machine))?)?;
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
        "best_peer": case.best_peer.name,
        "contenders": Value::from_iter(case.contenders.iter().map(contender)),
    })
}
