//! Measures Keel beside its peers and prints the scoreboard.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use benches::board::{self, CaseScore, Row, RowScore, Standing, Stop, report, terminal};
use benches::replay::sparse;
use benches::studies::{STUDIES, Study};
use clap::Parser;
use keel_replay::outputs::{self, print, write};
use keel_replay::progress;
use serde_json::{Value, json};

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures Keel beside its peers. A missed target is reported, and is not an error. A run that
/// fails is one.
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
    /// Also print every contender's figure in every case
    #[arg(long)]
    details: bool,
    /// Check the arguments and name the rows, without measuring
    #[arg(long)]
    list: bool,
    #[arg(long, hide = true, num_args = 3)]
    sparse_worker: Vec<String>,
}

fn studies_help() -> String {
    let names = Vec::from_iter(STUDIES.iter().map(|study| study.name)).join(", ");
    format!("These filters each make a measurement that has no target: {names}")
}

fn main() -> ExitCode {
    let Err(error) = run(&Args::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(args: &Args) -> Result<()> {
    if let [name, total, largest] = &args.sparse_worker[..] {
        let bytes = sparse::serve(name, total, largest).map_err(anyhow::Error::msg)?;
        return print(&format!("{bytes}\n"));
    }
    if let Some(study) = STUDIES.iter().find(|study| args.filter.as_deref() == Some(study.name)) {
        return run_study(study, args);
    }
    let rows = benches::rows::all();
    let rows = board::select(&rows, args.filter.as_deref().unwrap_or_default())?;
    check_outputs(args)?;
    if args.list {
        return print(&String::from_iter(rows.iter().map(|row| format!("{}\n", row.name))));
    }
    measure(&rows, args)
}

fn run_study(study: &Study, args: &Args) -> Result<()> {
    let writes = args.json.is_some() || args.markdown.is_some();
    let name = study.name;
    ensure!(
        !writes && (study.draws || args.chart.is_none()),
        "{name} has no ratio to write to a file"
    );
    ensure!(!study.draws || args.chart.is_some(), "{name} draws a picture: add --chart FILE");
    check_outputs(args)?;
    if args.list {
        return print(&format!("{name}\n"));
    }
    let progress = progress::bar(1);
    progress::announce(&progress, name);
    let result = (study.run)()?;
    progress.finish_and_clear();
    match &args.chart {
        Some(file) => write(file, &result),
        None => print(&format!("{}\n\n{result}", board::describe_machine())),
    }
}

/// A bad destination should fail now, not after minutes of measuring.
fn check_outputs(args: &Args) -> Result<()> {
    let inputs = benches::rows::inputs();
    let inputs = Vec::from_iter(inputs.iter().map(|file| ("the input", file.as_path())));
    let files = [("--markdown", &args.markdown), ("--json", &args.json), ("--chart", &args.chart)];
    let files = files.into_iter().filter_map(|(option, file)| Some((option, file.as_deref()?)));
    outputs::check(&inputs, &Vec::from_iter(files))?;
    args.markdown.iter().try_for_each(|page| page_with(page, "").map(drop))
}

/// A row that fails does not stop the others, and whatever was measured is printed and written.
fn measure(rows: &[&Row], args: &Args) -> Result<()> {
    let progress = progress::bar(rows.len());
    let (mut scores, mut json, mut not_run, mut failed) = (vec![], vec![], vec![], vec![]);
    for row in rows {
        progress::announce(&progress, row.name);
        match RowScore::measure(row) {
            Ok(score) => {
                json.push(row_json(&score));
                scores.push(score);
            }
            Err(error) => {
                let cause = match &error {
                    board::Error::NotRun { cause, .. } => cause.clone(),
                    other => Stop::Failed(other.to_string()),
                };
                failed.extend(matches!(cause, Stop::Failed(_)).then_some(row.name));
                let (row, target, cause) = (row.name, row.target, cause.to_string());
                json.push(json!({
                    "row": row, "ratio": null, "target": target, "met": false, "not_run": cause,
                }));
                not_run.push(error);
            }
        }
        progress.inc(1);
    }
    progress.finish_and_clear();

    let machine = board::describe_machine();
    let details = if args.details { terminal::details(&scores) } else { String::new() };
    let (notes, table) = (terminal::notes(&scores, &not_run), terminal::table(&scores, &not_run));
    let mut written = vec![print(&format!("{details}{machine}\n{notes}\n{table}"))];
    if let Some(file) = &args.json {
        written.push(write(file, &format!("{:#}\n", Value::Array(json))));
    }
    if let Some(file) = &args.chart {
        written.push(write(file, &board::chart::svg(&scores)));
    }
    if let Some(page) = &args.markdown {
        let mut table = report::markdown(&scores, &machine);
        table.extend(not_run.iter().map(|error| format!("\n{error}\n")));
        written.push(page_with(page, &table).and_then(|text| write(page, &text)));
    }
    written.into_iter().collect::<Result<()>>()?;
    ensure!(failed.is_empty(), "these rows failed: {}", failed.join(", "));
    Ok(())
}

fn page_with(page: &Path, table: &str) -> Result<String> {
    let context = || format!("cannot put the scoreboard in {}", page.display());
    report::splice(&fs::read_to_string(page).with_context(context)?, table).with_context(context)
}

fn row_json(score: &RowScore) -> Value {
    json!({
        "row": score.row,
        "ratio": score.worst_case().ratio.median,
        "target": score.target,
        "met": score.met(),
        "level": score.is_level(),
        "guard": score.is_guard,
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
        "peers_not_run": case.not_run,
        "best_peer": case.best_peer.name,
        "contenders": Value::from_iter(case.contenders.iter().map(contender)),
    })
}
