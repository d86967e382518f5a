//! The `asan` step, started before its turn. Its output waits in a file until then.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::outcome::timed;
use super::{Ci, Outcome, soundness};

pub(super) struct Early {
    log: PathBuf,
    running: JoinHandle<(Outcome, Duration)>,
}

impl Early {
    pub(super) fn start(ci: &Ci) -> Result<Self> {
        fs::create_dir_all(&ci.workspace.target_dir)?;
        let log = ci.workspace.target_dir.join("asan.log");
        let output = File::create(&log)?;
        Ok(Self { log, running: thread::spawn(|| timed(|| run_into(output))) })
    }

    /// Waits for the step, and shows its output.
    pub(super) fn finish(self) -> (Outcome, Duration) {
        let ended = self.running.join().expect("the step does not panic");
        if let Err(error) = show(&self.log) {
            eprintln!("cannot show {}: {error}", self.log.display());
        }
        ended
    }
}

fn run_into(output: File) -> Result<Outcome> {
    let ci = Ci::new()?;
    let mut tests = Command::from(soundness::address_sanitized_tests(&ci)?);
    let status = tests.stdout(output.try_clone()?).stderr(output).status()?;
    ensure!(status.success(), "the tests ended with {status}");
    Ok(Outcome::Passed(None))
}

fn show(log: &Path) -> io::Result<u64> {
    io::copy(&mut File::open(log)?, &mut io::stderr())
}
