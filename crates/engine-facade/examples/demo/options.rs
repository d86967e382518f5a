//! The command line.

use lexopt::Arg::{Long, Short};

const DEFAULT_FRAMES: u32 = 1_200;
/// Every frame's time is stored, so there is a limit.
const MAX_FRAMES: u32 = 1_000_000;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Request {
    Help,
    Play { frames: u32, defragment: bool },
}

impl Request {
    pub(crate) fn parse(mut args: lexopt::Parser) -> Result<Self, lexopt::Error> {
        let (mut frames, mut defragment) = (DEFAULT_FRAMES, true);
        while let Some(arg) = args.next()? {
            match arg {
                Long("frames") => frames = parse_frames(&args.value()?.to_string_lossy())?,
                Long("no-defrag") => defragment = false,
                Long("help") | Short('h') => return Ok(Self::Help),
                _ => return Err(arg.unexpected()),
            }
        }
        Ok(Self::Play { frames, defragment })
    }
}

fn parse_frames(text: &str) -> Result<u32, String> {
    match text.parse() {
        Ok(frames @ 1..=MAX_FRAMES) => Ok(frames),
        _ => Err(format!("--frames takes a whole number from 1 to {MAX_FRAMES}, not {text:?}")),
    }
}

pub(crate) fn help() -> String {
    format!(
        "\
Streams assets through a tight heap, then plays a headless game on Keel and on std's containers.
Fails if a load is refused, the checksums differ, or Keel calls the heap in a steady-state frame.

Usage: demo [--frames N] [--no-defrag]

Options:
      --frames N   Frames of the game to measure after the warm-up [default: {DEFAULT_FRAMES}]
      --no-defrag  Never defragment the heap, so that streaming fails
  -h, --help       Print this help
"
    )
}
