//! One run in a process of its own: a fresh start for the allocator, and a peak that is its alone.

use std::io::{self, BufReader, BufWriter};
use std::path::Path;
use std::process::{Command, Stdio};

use clap::ValueEnum;

use super::check::Checker;
use super::contenders::Contender;
use super::heap::{FrameHeap, Heap};
use super::plan::{Action, Plan};
use super::player::play;
use super::probe::{CallClock, FrameClock};
use super::wire::Run;
use crate::allocators::why_left_out;

const PIPE_BYTES: usize = 64 << 10;

/// What a run watches.
#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Mode {
    /// The time of each frame.
    Frames,
    /// The time of each call.
    Calls,
    /// The bytes of each block.
    Check,
}

/// The worker's side: plays the plan on standard input, and reports on standard output.
///
/// The `replay` program must call this when it is run with `--worker MODE --contender NAME`. On an
/// error it must print just that to standard error, and exit with status 1.
pub fn serve(contender: &Contender, mode: Mode) -> Result<(), String> {
    let mut input = BufReader::with_capacity(PIPE_BYTES, io::stdin().lock());
    let plan =
        Plan::receive(&mut input).map_err(|error| format!("cannot load the plan: {error}"))?;
    let run = (contender.run)(&plan, mode)?;
    run.send(&mut BufWriter::with_capacity(PIPE_BYTES, io::stdout().lock()))
        .map_err(|error| format!("cannot report: {error}"))
}

pub(super) fn run<H: Heap, F: FrameHeap<Block = H::Block>>(
    plan: &Plan,
    mode: Mode,
) -> Result<Run, String> {
    let (peak_bytes, times) = match mode {
        Mode::Frames => {
            let frames = plan.steps.iter().filter(|step| step.action == Action::EndFrame);
            let mut clock = FrameClock::new(frames.count());
            (play::<H, F>(plan, &mut clock)?, clock.finish())
        }
        Mode::Calls => {
            let mut clock = CallClock::new(plan.steps.len());
            (play::<H, F>(plan, &mut clock)?, clock.times)
        }
        Mode::Check if !H::KEEPS_CONTENTS => return Err("it has no blocks to check".into()),
        Mode::Check => (play::<H, F>(plan, &mut Checker::new())?, Vec::new()),
    };
    Ok(Run { times, peak_bytes: peak_bytes.filter(|_| H::KEEPS_CONTENTS) })
}

/// The measuring side: has `program`, which [serves](serve), make one run.
pub(super) fn spawn(
    program: &Path,
    contender: &Contender,
    plan: &Plan,
    mode: Mode,
) -> Result<Run, String> {
    if !contender.is_built {
        return Err(format!("not run: {}", why_left_out(contender.name)));
    }
    let failed = |error: io::Error| format!("cannot run its process: {error}");
    let mode = format!("{mode:?}").to_lowercase();
    let mut child = Command::new(program)
        .args(["--worker", &mode, "--contender", contender.name])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(failed)?;
    let input = child.stdin.take().expect("standard input is piped");
    // A worker reads its whole plan before it reports, so neither side waits for the other. One
    // that stops reading says why by its status, so the error here adds nothing.
    plan.send(&mut BufWriter::with_capacity(PIPE_BYTES, input)).ok();
    let output = child.wait_with_output().map_err(failed)?;
    let said =
        Vec::from_iter(String::from_utf8_lossy(&output.stderr).lines().map(String::from)).join(" ");
    match output.status.code() {
        Some(0) => Run::receive(&output.stdout).map_err(failed),
        Some(1) => Err(said.trim_start_matches("error: ").to_owned()),
        _ => Err(format!("its process died ({}) {said}", output.status)),
    }
}
