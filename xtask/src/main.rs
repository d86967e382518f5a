//! Keel's development commands. `cargo xtask help` lists them.

mod bench;
mod c;
mod ci;
mod cli;
mod engines;
mod fuzz;
mod package;
mod peers;
mod platforms;
mod programs;
mod quiet_build;
mod sources;
mod workspace;

use std::process::ExitCode;

use anyhow::Result;
use ci::Step;

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn run() -> Result<ExitCode> {
    let matches = cli::command().get_matches();
    let (name, args) = matches.subcommand().expect("a subcommand is required");
    let must_run = |steps: &[Step]| ci::run(steps, steps);
    match name {
        "ci" => ci::run(&cli::values(args, "steps"), &cli::values(args, "require")),
        "loom" => must_run(&[Step::Loom]),
        "miri" => ci::miri::run(&cli::values(args, "args")),
        "sanitize" => must_run(&[Step::Asan, Step::Tsan, Step::AsanRest, Step::TsanRest]),
        "fuzz" => fuzz::run(cli::time(args), &cli::values(args, "TARGET")),
        "soak" => ci::soak::run(&cli::values(args, "filters"), cli::time(args)),
        "soak-frames" => programs::soak_frames(&cli::values(args, "args")),
        "package" => package::run(),
        "install-c" => c::install::run(cli::prefix(args), cli::install_options(args)),
        "c-header" => c::header::write(),
        "engines" => engines::run(&cli::values(args, "parts")),
        "platforms" => platforms::run(&cli::values(args, "names")),
        "test" => programs::test(&cli::values(args, "args")),
        "demo" => programs::demo(&cli::values(args, "args")),
        "replay" => bench::replay(&cli::values(args, "args")),
        "bench" if cli::scoreboard_args(args) == ["--", c::bench::NAME] => c::bench::run(),
        "bench" => bench::scoreboard(&cli::scoreboard_args(args), args.get_flag("criterion")),
        _ => unreachable!("`{name}` is not a subcommand"),
    }
}
