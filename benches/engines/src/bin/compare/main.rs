//! Plays the game's four versions and prints their frame times and memory.
#![forbid(unsafe_code)]

mod turns;

use std::path::PathBuf;
use std::process::ExitCode;

use turns::{ROUNDS, SHORT_GAME, Size, Turn, VERSIONS, percentile};

fn main() -> ExitCode {
    let Err(error) = compare() else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

fn compare() -> Result<(), String> {
    const USAGE: &str = "expected the programs' directory, and optionally FRAMES DRONES ROUNDS";
    let mut args = std::env::args_os().skip(1);
    let directory = PathBuf::from(args.next().ok_or(USAGE)?);
    let numbers: Option<Vec<usize>> = args.map(|arg| arg.to_str()?.parse().ok()).collect();
    let (size, rounds) = match numbers.as_deref() {
        Some(&[]) => (SHORT_GAME, ROUNDS),
        Some(&[frames, drones, rounds]) if frames > 1 && rounds > 0 => {
            (Size { frames, drones }, rounds)
        }
        _ => return Err(USAGE.into()),
    };
    let programs = VERSIONS.map(|(_, name)| directory.join(name));
    let turns = turns::play(size, rounds, &programs, |_, _| ())?;

    let Size { frames, drones } = size;
    println!("{frames} frames, {drones} drones. Every run: {}.", turns[0][0].0[0].outcome);
    println!("Medians of {rounds} rounds, in µs. The first three take each frame's minimum.\n");
    let titles = ["p50", "p99", "worst", "raw p50", "raw p99", "raw max", "peak KiB", "overlaps"];
    println!("{:16}{}", "", titles.map(|title| format!("{title:>10}")).concat());
    let overlaps = |turn: &Turn| percentile(turn.0.iter().map(|run| run.overlaps), 50);
    for ((name, _), turns) in VERSIONS.iter().zip(&turns) {
        let median = |figure: &dyn Fn(&Turn) -> f64| percentile(turns.iter().map(figure), 50);
        let steady = [50, 99, 100].map(|percent| median(&|turn| turn.steady(percent)) / 1e3);
        let raw = [50, 99, 100].map(|percent| median(&|turn| turn.raw(percent)) / 1e3);
        let counts = [median(&Turn::peak_resident) / 1024.0, median(&overlaps)];
        let cells = steady.iter().chain(&raw).chain(&counts).map(|cell| format!("{cell:10.0}"));
        println!("{name:16}{}", String::from_iter(cells));
    }
    println!();
    for ((name, _), turns) in VERSIONS.iter().zip(&turns) {
        let remark = &turns[0].0[0].remark;
        if !remark.is_empty() {
            println!("{name}: {remark}");
        }
    }
    let has_cores = std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
    if has_cores && turns[0].iter().flat_map(|turn| &turn.0).all(|run| run.overlaps == 0.0) {
        return Err("no two systems ever ran at once".into());
    }
    Ok(())
}
