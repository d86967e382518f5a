//! Finds out which tools are installed.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use xshell::{Cmd, Shell, cmd};

use super::outcome::NotRun;

/// Whether `command` starts and succeeds. Finding a tool on the path proves nothing: rustup puts
/// a stand-in there for every component, installed or not.
pub(crate) fn works(command: Cmd<'_>) -> bool {
    command.quiet().ignore_stdout().ignore_stderr().run().is_ok()
}

pub(super) fn require_component(sh: &Shell, subcommand: &str, component: &str) -> Result<()> {
    ensure!(
        works(cmd!(sh, "cargo {subcommand} --version")),
        NotRun::missing(component, &format!("rustup component add {component}"))
    );
    Ok(())
}

pub(crate) struct Nightly<'a>(&'a Shell);

impl<'a> Nightly<'a> {
    pub(crate) fn find(sh: &'a Shell) -> Result<Self, NotRun> {
        let nightly = Self(sh);
        if works(nightly.tool("rustc").arg("--version")) {
            Ok(nightly)
        } else {
            Err(NotRun::missing("nightly toolchain", "rustup toolchain install nightly"))
        }
    }

    pub(crate) fn tool(&self, name: &str) -> Cmd<'a> {
        // `CARGO` names the cargo that started us, and subcommands would go back to it.
        cmd!(self.0, "rustup run nightly {name}").env_remove("CARGO")
    }

    /// The answer to `rustc --print what`.
    pub(super) fn print(&self, what: &str) -> Result<String> {
        Ok(self.tool("rustc").args(["--print", what]).read()?)
    }

    pub(super) fn has_std_source(&self) -> Result<bool> {
        Ok(PathBuf::from(self.print("sysroot")?).join("lib/rustlib/src/rust/library").is_dir())
    }
}
