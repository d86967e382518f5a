//! A headless game, played on Keel and on std's containers side by side.
//!
//! Emitters spray particles, which jostle each other and burst into sparks on obstacles. The world
//! moves in fixed steps, so it plays the same at any frame rate.
//!
//! | To see | Read |
//! |---|---|
//! | How an engine is put together: start here | `game/keel/mod.rs` |
//! | Loading a level on a double stack | `game/keel/world.rs` |
//! | A fixed step, a pool, and typed events | `game/keel/particles.rs` |
//! | Scratch memory, and results from rayon in the frame | `game/keel/collisions.rs` |
//! | A map on frame memory, and arrays that last for a level or for good | `game/keel/score.rs` |
//! | Text on frame memory | `game/keel/hud.rs` |
//! | A cache of assets in a heap that defragments itself, and a loader thread | `streaming.rs` |
//! | A paced loop, tags, a budget and the HTML report | `tour.rs` |
//! | The no-allocation guard | `race.rs` |
//! | The same game without Keel | `game/twin.rs` |
#![forbid(unsafe_code)]

mod game;
mod options;
mod race;
mod report;
mod streaming;
mod tour;

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use engine_facade::{BoxedError, SystemClock};
use game::Settings;
use options::Request;

fn main() -> ExitCode {
    let (error, code) = match Request::parse(lexopt::Parser::from_env()).map(serve) {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(error)) => (error.to_string(), ExitCode::FAILURE),
        Err(error) => (format!("{error}\nTry --help."), ExitCode::from(2)),
    };
    // Not `eprintln!`, which panics if the write fails.
    let _ = writeln!(io::stderr(), "error: {error}");
    code
}

fn serve(request: Request) -> Result<(), BoxedError> {
    match request {
        Request::Help => print(&options::help()),
        Request::Play { frames, defragment, report } => {
            print(&streaming::run(streaming::FRAMES, defragment)?.to_string())?;
            let outcome = race::run(Settings::FULL, frames)?;
            print(&outcome.to_string())?;
            let report = report.map_or_else(default_report_path, Ok)?;
            let (frames, rate) = (tour::FRAMES, tour::FRAME_RATE);
            print(&format!("\nPlaying {frames} frames in real time, {rate} to a second\n"))?;
            let collected = tour::run(Settings::FULL, frames, SystemClock::new())?;
            File::create(&report)
                .and_then(|file| collected.write_html(file))
                .map_err(|error| format!("cannot write {}: {error}", report.display()))?;
            print(&format!("Report: {}\n", report.display()))?;
            Ok(outcome.check()?)
        }
    }
}

/// Beside this program, which is under `target`.
fn default_report_path() -> io::Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name("demo-report.html"))
}

/// A reader that has left, as `head` does, is no error.
fn print(text: &str) -> Result<(), BoxedError> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write to standard output: {error}").into())
        }
        _ => Ok(()),
    }
}
