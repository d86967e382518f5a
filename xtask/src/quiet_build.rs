//! Runs `cargo build` behind one line of progress, and keeps what it says in case it fails.

use std::io::{self, BufRead, BufReader, IsTerminal};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

/// The line of progress fits a terminal of 80 columns, so that each can overwrite the last.
const WIDTH: usize = 78;

/// How the lines start in which cargo says what it is doing. The rest are only for the log.
const STATUSES: [&str; 4] = ["Blocking", "Updating", "Download", "Compiling"];

/// How a build ended.
pub(crate) enum Build {
    /// With the programs that it made, or found to be up to date.
    Done(Vec<PathBuf>),
    /// With all that cargo said.
    Failed(String),
}

/// `what` names the result, in the progress line. Only `cargo rustc` takes `rustc_flags`.
pub(crate) fn run(what: &str, mut cargo: Command, rustc_flags: &[&str]) -> Result<Build> {
    let on_terminal = io::stderr().is_terminal();
    if !on_terminal {
        eprintln!("building {what}");
    }
    let show = |status: &str| {
        if on_terminal {
            eprint!("\r{status:WIDTH$.WIDTH$}\r");
        }
    };
    // Going on after a failure finds every package that cannot be built in one try.
    cargo.args(["--keep-going", "--color=never", "--message-format=json-render-diagnostics"]);
    if !rustc_flags.is_empty() {
        cargo.arg("--").args(rustc_flags);
    }
    let (reader, writer) = io::pipe()?;
    let child = cargo.stdout(writer.try_clone()?).stderr(writer).spawn();
    let mut child = child.context("cannot start cargo")?;
    // The command holds the pipe open, so the reading would never end.
    drop(cargo);

    let (mut programs, mut said, mut crates) = (Vec::new(), String::new(), 0);
    for line in BufReader::new(reader).split(b'\n') {
        let line = line?;
        if let Ok(message @ Value::Object(_)) = serde_json::from_slice(&line) {
            crates += usize::from(message["reason"] == "compiler-artifact");
            programs.extend(message["executable"].as_str().map(PathBuf::from));
        } else {
            let line = String::from_utf8_lossy(&line);
            if STATUSES.iter().any(|status| line.trim_start().starts_with(status)) {
                show(&format!("building {what}, {crates} crates done: {}", line.trim()));
            }
            said.extend([&line, "\n"]);
        }
    }
    show("");
    Ok(if child.wait()?.success() { Build::Done(programs) } else { Build::Failed(said) })
}
