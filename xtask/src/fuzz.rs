//! `cargo xtask fuzz`: libFuzzer on the trace reader, and on the loading of saves.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use xshell::Shell;

use crate::ci::outcome::NotRun;
use crate::ci::toolchain::{Nightly, works};
use crate::workspace::{FUZZ_DIR, Workspace};

/// Each has a dictionary of its name.
pub(crate) const TARGETS: [&str; 2] = ["trace", "saves"];

/// Shares `time` among the `chosen` targets, or among all if that is empty.
pub(crate) fn run(time: Duration, chosen: &[String]) -> Result<ExitCode> {
    let sh = Shell::new()?;
    let workspace = Workspace::load(&sh)?;
    sh.change_dir(&workspace.root);
    let nightly = Nightly::find(&sh)?;
    let fuzz = || nightly.tool("cargo").arg("fuzz");
    ensure!(
        works(fuzz().arg("--version")),
        NotRun::missing("cargo-fuzz", "cargo install --locked cargo-fuzz")
    );
    let is_chosen = |target: &&str| chosen.is_empty() || chosen.iter().any(|it| it == target);
    let targets = Vec::from_iter(TARGETS.into_iter().filter(is_chosen));
    let seconds = time.as_secs().div_ceil(targets.len() as u64);
    for target in targets {
        fuzz()
            .args(["run", "--fuzz-dir", FUZZ_DIR, "--debug-assertions", "--release", target, "--"])
            .args([format!("-max_total_time={seconds}"), format!("-dict={FUZZ_DIR}/{target}.dict")])
            .env("CARGO_TARGET_DIR", workspace.target_dir.join("fuzz"))
            .run()?;
    }
    Ok(ExitCode::SUCCESS)
}
