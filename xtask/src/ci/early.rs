//! The steps that build in directories of their own take as long as all others together,
//! so they start before their turn, one after the other, on the cores that those leave idle. Their
//! output waits in a file until then.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::outcome::timed;
use super::{Ci, Outcome, Step};

pub(super) struct Early {
    steps: Vec<Step>,
    /// In the order of `steps`.
    endings: Receiver<(Outcome, Duration)>,
}

impl Early {
    /// Starts the long ones among `steps`.
    pub(super) fn start(steps: &[Step]) -> Self {
        let is_long =
            |step: &Step| matches!(step, Step::Loom | Step::Asan | Step::Tsan | Step::Nightly);
        let steps = Vec::from_iter(steps.iter().copied().filter(is_long));
        let ((sender, endings), queue) = (mpsc::channel(), steps.clone());
        thread::spawn(move || {
            for step in queue {
                // Nobody listens if the run has ended with an error.
                _ = sender.send(timed(|| run_into_log(step)));
            }
        });
        Self { steps, endings }
    }

    /// If `step` started early, waits for it and shows its output.
    pub(super) fn finish(&self, ci: &Ci, step: Step) -> Option<(Outcome, Duration)> {
        self.steps.contains(&step).then(|| {
            let (ending, log) =
                (self.endings.recv().expect("a step does not panic"), log(ci, step));
            if let Err(error) = show(&log) {
                eprintln!("cannot show {}: {error}", log.display());
            }
            ending
        })
    }
}

fn log(ci: &Ci, step: Step) -> PathBuf {
    ci.target_dir(step).with_extension("log")
}

fn run_into_log(step: Step) -> Result<Outcome> {
    let ci = Ci::new()?;
    fs::create_dir_all(&ci.workspace.target_dir)?;
    let log = File::create(log(&ci, step))?;
    let run = |tests: xshell::Cmd<'_>| {
        let status =
            Command::from(tests).stdout(log.try_clone()?).stderr(log.try_clone()?).status()?;
        ensure!(status.success(), "the tests ended with {status}");
        Ok(())
    };
    step.run(&ci, false, &run)
}

fn show(log: &Path) -> io::Result<u64> {
    io::copy(&mut File::open(log)?, &mut io::stderr())
}
