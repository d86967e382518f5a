//! The command line.

use std::path::PathBuf;

use lexopt::Arg::{Long, Short};

const DEFAULT_FRAMES: u32 = 1_200;
/// Every frame's time is stored, so there is a limit.
const MAX_FRAMES: u32 = 1_000_000;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Request {
    Help,
    Play { frames: u32, defragment: bool, report: Option<PathBuf> },
}

impl Request {
    pub(crate) fn parse(mut args: lexopt::Parser) -> Result<Self, lexopt::Error> {
        let (mut frames, mut defragment, mut report) = (DEFAULT_FRAMES, true, None);
        while let Some(arg) = args.next()? {
            match arg {
                Long("frames") => frames = parse_frames(&args.value()?.to_string_lossy())?,
                Long("no-defrag") => defragment = false,
                Long("report") => report = Some(args.value()?.into()),
                Long("help") | Short('h') => return Ok(Self::Help),
                _ => return Err(arg.unexpected()),
            }
        }
        Ok(Self::Play { frames, defragment, report })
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
Then plays all three in one engine for ten seconds, paced and with a fixed step, and writes an HTML
report of their time and memory.
Fails if a load is refused, the checksums differ, or Keel calls the heap in a steady-state frame.

Usage: demo [--frames N] [--no-defrag] [--report FILE]

Options:
      --frames N     Frames of the game to measure after the warm-up [default: {DEFAULT_FRAMES}]
      --no-defrag    Never defragment the heap, so that streaming fails
      --report FILE  Where to write the report [default: beside this program]
  -h, --help         Print this help
"
    )
}
