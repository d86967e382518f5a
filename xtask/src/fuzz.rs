//! `cargo xtask fuzz`: libFuzzer on the trace reader.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use xshell::Shell;

use crate::ci::outcome::NotRun;
use crate::ci::toolchain::{Nightly, works};
use crate::workspace::{FUZZ_DIR, Workspace};

pub(crate) fn run(time: Duration) -> Result<ExitCode> {
    let sh = Shell::new()?;
    let workspace = Workspace::load(&sh)?;
    sh.change_dir(&workspace.root);
    let nightly = Nightly::find(&sh)?;
    let fuzz = || nightly.tool("cargo").arg("fuzz");
    ensure!(
        works(fuzz().arg("--version")),
        NotRun::missing("cargo-fuzz", "cargo install --locked cargo-fuzz")
    );
    fuzz()
        .args(["run", "--fuzz-dir", FUZZ_DIR, "--debug-assertions", "--release", "trace", "--"])
        .args([
            format!("-max_total_time={}", time.as_secs()),
            format!("-dict={FUZZ_DIR}/trace.dict"),
        ])
        .env("CARGO_TARGET_DIR", workspace.target_dir.join("fuzz"))
        .run()?;
    Ok(ExitCode::SUCCESS)
}
