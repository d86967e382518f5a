//! Streams a folder's files through a cache of a fixed size, on worker threads, while a game reads
//! them. It prints how many bytes were loaded, and how many the heap moved.
//!
//! ```text
//! cargo run --release --example stream_folder -- FOLDER [BUDGET_IN_MIB]
//! ```
//!
//! `walk.rs` is the game, and `loaders.rs` the threads.
#![forbid(unsafe_code)]

mod loaders;
mod walk;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use engine_facade::BoxedError;

const USAGE: &str = "Usage: stream_folder FOLDER [BUDGET_IN_MIB]\nThe default budget is 64 MiB.";

fn main() -> ExitCode {
    let Err(error) = stream() else { return ExitCode::SUCCESS };
    // Not `eprintln!`, which panics if the write fails.
    let _ = writeln!(io::stderr(), "error: {error}");
    ExitCode::FAILURE
}

fn stream() -> Result<(), BoxedError> {
    let args = Vec::from_iter(std::env::args_os().skip(1));
    let (folder, mib) = match &args[..] {
        [help] if help == "--help" || help == "-h" => return print(&format!("{USAGE}\n")),
        [folder] => (folder, Some(64)),
        [folder, mib] => (folder, mib.to_str().and_then(|mib| mib.parse::<usize>().ok())),
        _ => return Err(format!("name one folder\n{USAGE}").into()),
    };
    let budget = mib.filter(|&mib| mib != 0).and_then(|mib| mib.checked_mul(1 << 20));
    let budget = budget.ok_or("the budget is a whole number of MiB, from 1 on")?;
    let settings = walk::Settings { budget, threads: 3, frame_time: Duration::from_secs(1) / 60 };
    print(&walk::run(Path::new(folder), &settings)?.to_string())
}

/// A reader that has left, as `head` does, is no error.
fn print(text: &str) -> Result<(), BoxedError> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
