//! Plays a plan once, under the probe that a mode asks for.

use clap::ValueEnum;

use super::check::Checker;
use super::heap::{FrameHeap, Heap};
use super::plan::{Action, Plan};
use super::player::play;
use super::probe::{CallClock, FrameClock};
use super::wire::Run;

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
