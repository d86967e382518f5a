//! Runs an engine inside winit's event loop, in a window on an X server that the step starts itself.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use super::outcome::NotRun;
use super::toolchain::works;
use super::{Ci, Outcome, Step};
use crate::engines::WINDOW_MANIFEST;

/// winit loads the libraries as it runs.
const INSTALL: &str = "apt-get install xvfb libx11-xcb1 libxcursor1 libxi6 libxkbcommon-x11-0";

pub(super) fn check(ci: &Ci) -> Result<Outcome> {
    let (sh, target_dir) = (&ci.sh, ci.target_dir(Step::Window));
    ensure!(cfg!(target_os = "linux"), NotRun("it needs Xvfb on Linux".into()));
    ensure!(works(cmd!(sh, "Xvfb -help")), NotRun::missing("Xvfb", INSTALL));
    cmd!(sh, "cargo build --quiet --locked --manifest-path {WINDOW_MANIFEST}")
        .env("CARGO_TARGET_DIR", &target_dir)
        .run()?;

    let mut server = Xvfb::start()?;
    let game = sh.cmd(target_dir.join("debug/window")).arg("--check");
    // With no input method named, Xlib looks for no other server.
    let summary = game.env("DISPLAY", server.display()?).env("XMODIFIERS", "@im=none").read();
    let summary = summary.with_context(|| format!("if a library is missing, run `{INSTALL}`"))?;
    Ok(Outcome::Passed(Some(summary)))
}

/// A server on a free display, with no TCP port. It ends when its last client does.
struct Xvfb(Child);

impl Xvfb {
    fn start() -> Result<Self> {
        let args = "-displayfd 1 -nolisten tcp -terminate -screen 0 800x600x24".split(' ');
        let server = Command::new("Xvfb").args(args).stdout(Stdio::piped()).spawn();
        server.map(Self).context("cannot start Xvfb")
    }

    /// Waits until the server is ready.
    fn display(&mut self) -> Result<String> {
        let mut number = String::new();
        BufReader::new(self.0.stdout.as_mut().expect("it is piped")).read_line(&mut number)?;
        let number: u32 = number.trim().parse().context("Xvfb named no display")?;
        Ok(format!(":{number}"))
    }
}

impl Drop for Xvfb {
    /// A server that ends by itself removes its socket, so it is given a moment to.
    fn drop(&mut self) {
        for _ in 0..100 {
            if !matches!(self.0.try_wait(), Ok(None)) {
                return;
            }
            thread::sleep(Duration::from_millis(20));
        }
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
