//! The command line.

use lexopt::Arg::{Long, Short};

const DEFAULT_FRAMES: u32 = 1_200;
/// Every frame's time is stored, so there is a limit.
const MAX_FRAMES: u32 = 1_000_000;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Request {
    Help,
    Play { frames: u32 },
}

impl Request {
    pub(crate) fn parse(mut args: lexopt::Parser) -> Result<Self, lexopt::Error> {
        let mut frames = DEFAULT_FRAMES;
        while let Some(arg) = args.next()? {
            match arg {
                Long("frames") => frames = parse_frames(&args.value()?.to_string_lossy())?,
                Long("help") | Short('h') => return Ok(Self::Help),
                _ => return Err(arg.unexpected()),
            }
        }
        Ok(Self::Play { frames })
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
Plays a headless game on Keel and on std's containers, and compares them.
Fails if the checksums differ, or if Keel calls the heap in a steady-state frame.

Usage: demo [--frames N]

Options:
      --frames N  Frames to measure after the warm-up [default: {DEFAULT_FRAMES}]
  -h, --help      Print this help
"
    )
}
