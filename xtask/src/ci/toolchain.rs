//! Finds out which tools are installed.

use std::iter;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Cmd, Shell, cmd};

use super::outcome::NotRun;

/// Whether `command` starts and succeeds. Finding a tool on the path proves nothing: rustup puts
/// a stand-in there for every component, installed or not.
pub(crate) fn works(command: Cmd<'_>) -> bool {
    command.quiet().ignore_stdout().ignore_stderr().run().is_ok()
}

/// A compiler, and the tools that came with it.
pub(crate) struct Toolchain<'a> {
    sh: &'a Shell,
    /// rustup's name for it. `None` is the one that started us, which need not be rustup's.
    name: Option<String>,
    /// Such as `1.95.0` or `1.97.0-nightly`.
    pub(crate) version: String,
}

impl<'a> Toolchain<'a> {
    pub(super) fn named(sh: &'a Shell, name: Option<&str>) -> Option<Self> {
        let toolchain = Self { sh, name: name.map(str::to_owned), version: String::new() };
        let answer = toolchain.tool("rustc").arg("--version").ignore_stderr().read().ok()?;
        Some(Self { version: answer.split(' ').nth(1)?.to_owned(), ..toolchain })
    }

    pub(crate) fn current(sh: &'a Shell) -> Result<Self, NotRun> {
        Self::named(sh, None).ok_or_else(|| NotRun("rustc does not start".to_owned()))
    }

    /// Each one that is new enough to build Keel, starting with the current one.
    pub(crate) fn installed(sh: &'a Shell) -> impl Iterator<Item = Self> {
        let list = cmd!(sh, "rustup toolchain list").ignore_stderr().read().unwrap_or_default();
        let names = list.lines().map(|line| line.split(' ').next().map(str::to_owned));
        Vec::from_iter(iter::once(None).chain(names))
            .into_iter()
            .filter_map(|name| Self::named(sh, name.as_deref()))
            .filter(|toolchain| toolchain.minor() >= minor(env!("CARGO_PKG_RUST_VERSION")))
    }

    /// 95 for Rust 1.95.
    pub(crate) fn minor(&self) -> u32 {
        minor(&self.version)
    }

    pub(crate) fn tool(&self, tool: &str) -> Cmd<'a> {
        match &self.name {
            // `CARGO` names the cargo that started us, and subcommands would go back to it.
            Some(name) => cmd!(self.sh, "rustup run {name} {tool}").env_remove("CARGO"),
            None => self.sh.cmd(tool),
        }
    }

    /// The answer to `rustc --print what`.
    pub(crate) fn print(&self, what: &str) -> Result<String> {
        Ok(self.tool("rustc").args(["--print", what]).read()?)
    }

    pub(crate) fn has_std_for(&self, triple: &str) -> bool {
        let libraries = self.tool("rustc").args(["--print", "target-libdir", "--target", triple]);
        libraries.read().is_ok_and(|dir| Path::new(&dir).is_dir())
    }

    pub(crate) fn has_std_source(&self) -> bool {
        let source = |root| PathBuf::from(root).join("lib/rustlib/src/rust/library");
        self.print("sysroot").is_ok_and(|root| source(root).is_dir())
    }
}

fn minor(version: &str) -> u32 {
    version.split('.').nth(1).and_then(|minor| minor.parse().ok()).unwrap_or(0)
}

/// Has a cargo command build the standard library for `triple` from its source.
pub(crate) fn building_std<'a>(cargo: Cmd<'a>, triple: &str) -> Cmd<'a> {
    let crates = match triple {
        _ if triple.contains("-none") => "core,alloc",
        _ if triple.starts_with("wasm") => "std,panic_abort",
        _ => "std",
    };
    // The variable lets a stable compiler take `-Z` flags.
    cargo.arg(format!("-Zbuild-std={crates}")).env("RUSTC_BOOTSTRAP", "1")
}

/// The toolchain that rustup calls `nightly`.
pub(crate) struct Nightly<'a>(pub(super) Toolchain<'a>);

impl<'a> Nightly<'a> {
    pub(crate) fn find(sh: &'a Shell) -> Result<Self, NotRun> {
        let missing = || NotRun::missing("nightly toolchain", "rustup toolchain install nightly");
        Toolchain::named(sh, Some("nightly")).map(Self).ok_or_else(missing)
    }
}

impl<'a> Deref for Nightly<'a> {
    type Target = Toolchain<'a>;

    fn deref(&self) -> &Toolchain<'a> {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers() {
        assert_eq!(["1.95", "1.99.1", "1.100.0-nightly"].map(minor), [95, 99, 100]);
    }
}
