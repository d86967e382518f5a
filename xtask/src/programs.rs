//! The commands that start another program.
//!
//! They stay in the user's directory, so that relative paths mean what the user meant, and they
//! end with the program's exit code.

use std::ffi::OsString;
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use anyhow::{Context, Result};

const NO_CARGO: &str = "cannot start cargo";

pub(crate) fn test(args: &[OsString]) -> Result<ExitCode> {
    run(cargo("test --workspace").args(args))
}

pub(crate) fn demo(args: &[OsString]) -> Result<ExitCode> {
    run(cargo("run --release -p engine-facade --example demo --").args(args))
}

pub(crate) fn replay(args: &[OsString]) -> Result<ExitCode> {
    run(cargo("run --release -p benches --bin replay --").args(args))
}

pub(crate) fn bench(scoreboard_args: &[OsString], with_criterion: bool) -> Result<ExitCode> {
    let scoreboard = || cargo("run --release -p benches --features jemalloc --bin scoreboard --");
    if with_criterion {
        // The scoreboard checks the arguments and picks the rows, so both run the same ones.
        let mut list = scoreboard();
        list.arg("--list").args(scoreboard_args).stderr(Stdio::inherit());
        let list = list.output().context(NO_CARGO)?;
        if !list.status.success() {
            return Ok(exit_code(list.status));
        }
        let rows = Vec::from_iter(str::from_utf8(&list.stdout)?.lines()).join("|");
        let code = run(cargo("bench -p benches --features jemalloc --bench rows --")
            .arg(format!("^({rows})/")))?;
        if code != ExitCode::SUCCESS {
            return Ok(code);
        }
    }
    run(scoreboard().args(scoreboard_args))
}

fn cargo(words: &str) -> Command {
    let mut command = Command::new("cargo");
    command.args(words.split(' '));
    command
}

fn run(command: &mut Command) -> Result<ExitCode> {
    command.status().map(exit_code).context(NO_CARGO)
}

fn exit_code(status: ExitStatus) -> ExitCode {
    match status.code().map(u8::try_from) {
        Some(Ok(code)) => code.into(),
        _ => {
            eprintln!("error: the program ended with {status}");
            ExitCode::FAILURE
        }
    }
}
