//! `cargo xtask bench pmr`: Keel's memory resources beside the standard library's, in a C++ program.

use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use super::install::{Options, install};
use crate::programs;
use crate::workspace::Workspace;

/// The filter that runs it.
pub(crate) const NAME: &str = "pmr";
pub(crate) const FOLDER: &str = "benches/pmr";

pub(crate) fn run() -> Result<ExitCode> {
    let sh = Shell::new()?;
    let workspace = Workspace::load(&sh)?;
    let (source, build) = (workspace.root.join(FOLDER), workspace.target_dir.join(NAME));
    let prefix = build.join("prefix");
    cmd!(sh, "cmake --version").quiet().read().context("this needs CMake and a C++ compiler")?;
    install(&sh, &workspace, &prefix, Options::default())?;
    cmd!(sh, "cmake -S {source} -B {build} -DCMAKE_PREFIX_PATH={prefix}").read()?;
    cmd!(sh, "cmake --build {build}").read()?;
    // `cargo run` has put its debug output there, and a library in it would be loaded instead.
    programs::run(Command::new(build.join(NAME)).env_remove("LD_LIBRARY_PATH"))
}
