//! The commands that start another program.
//!
//! They stay in the user's directory, so that relative paths mean what the user meant, and they
//! end with the program's exit code.

use std::ffi::OsString;
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result};

pub(crate) fn test(args: &[OsString]) -> Result<ExitCode> {
    run(cargo("test --workspace").args(args))
}

pub(crate) fn demo(args: &[OsString]) -> Result<ExitCode> {
    run(cargo("run --release -p engine-facade --example demo --").args(args))
}

pub(crate) fn soak_frames(args: &[OsString]) -> Result<ExitCode> {
    run(cargo("run --release -p soak-frames --").args(args))
}

pub(crate) fn cargo(words: &str) -> Command {
    let mut command = Command::new("cargo");
    command.args(words.split(' '));
    command
}

pub(crate) fn run(command: &mut Command) -> Result<ExitCode> {
    let status = command.status();
    status
        .map(exit_code)
        .with_context(|| format!("cannot start {}", command.get_program().display()))
}

pub(crate) fn exit_code(status: ExitStatus) -> ExitCode {
    match status.code().map(u8::try_from) {
        Some(Ok(code)) => code.into(),
        _ => {
            eprintln!("error: the program ended with {status}");
            ExitCode::FAILURE
        }
    }
}
