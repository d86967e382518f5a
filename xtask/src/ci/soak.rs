//! `cargo xtask soak`: the model tests under AddressSanitizer, with one new seed after another.

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};

use super::Ci;
use super::program::Program;
use super::soundness::{SKIP_COMPILE_FAIL, address_sanitized, asan_options};

/// Gives each test program that has models the whole `time`, if its name has one of the `filters`.
pub(crate) fn run(filters: &[String], time: Duration) -> Result<ExitCode> {
    let ci = Ci::new()?;
    let tests = address_sanitized(&ci, |_| true)?
        // The build is slower, but many more cases fit in the time. Debug assertions stay on.
        .env("CARGO_PROFILE_DEV_OPT_LEVEL", "1")
        .env("CARGO_INCREMENTAL", "0");
    let programs = Program::build(tests)?.into_iter();
    let is_wanted = |name: &str| filters.is_empty() || filters.iter().any(|it| name.contains(it));
    let mut soaked = 0;
    for program in programs.filter(|program| is_wanted(&program.name)) {
        let first = SystemTime::UNIX_EPOCH.elapsed()?.as_micros() as u64;
        let output = play(&ci, &program, first, &[])?;
        let models =
            BTreeSet::from_iter(output.lines().filter_map(|it| it.strip_prefix("seeded: ")));
        if models.is_empty() {
            continue;
        }
        let (models, start, mut seeds) = (Vec::from_iter(models), Instant::now(), 0);
        while start.elapsed() < time {
            seeds += 1;
            let output = play(&ci, &program, first + seeds, &models)?;
            ensure!(output.contains("seeded: "), "{}: no model test ran", program.name);
        }
        println!("{:32} passed: {} tests with {seeds} seeds", program.name, models.len());
        soaked += 1;
    }
    ensure!(soaked > 0, "no program with model tests has such a name");
    Ok(ExitCode::SUCCESS)
}

/// Runs the named tests, or all, and gives what they wrote to standard error.
fn play(ci: &Ci, program: &Program, seed: u64, tests: &[&str]) -> Result<String> {
    let _in_package = ci.sh.push_dir(&program.package_dir);
    let choice = if tests.is_empty() { &SKIP_COMPILE_FAIL[..] } else { &["--exact"] };
    let output = (ci.sh.cmd(&program.path).arg("--nocapture").args(choice).args(tests))
        .env("KEEL_SEED", seed.to_string())
        .env("ASAN_OPTIONS", asan_options())
        // The models cause panics by the thousand.
        .env("RUST_BACKTRACE", "0")
        .ignore_status()
        .output()
        .with_context(|| format!("cannot run {}", program.name))?;
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
    if !output.status.success() {
        let last = Vec::from_iter(stderr.lines().rev().take(100));
        last.iter().rev().for_each(|line| eprintln!("{line}"));
        bail!("{stdout}{} failed with KEEL_SEED={seed}", program.name);
    }
    Ok(stderr)
}
