//! One run in a process of its own: a fresh start for the allocator, and a peak that is its alone.

use std::io::{self, BufReader, BufWriter};
use std::path::Path;
use std::process::{Command, Stdio};

use super::contenders::Contender;
use super::plan::Plan;
pub use super::watch::Mode;
use super::wire::Run;
use crate::allocators::why_left_out;

const PIPE_BYTES: usize = 64 << 10;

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
        .envs(contender.settings.iter().copied())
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
