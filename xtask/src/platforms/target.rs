//! Cargo for another target, with a standard library from wherever one can be had.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use xshell::{Cmd, cmd};

use super::Host;
use crate::ci::outcome::NotRun;
use crate::ci::toolchain::{Toolchain, building_std};

pub(super) struct Target<'a> {
    pub(super) host: &'a Host,
    triple: &'static str,
    /// The target is not installed, so std is built from its source.
    pub(super) builds_std: bool,
    env: Vec<(String, OsString)>,
    config: Vec<String>,
}

impl<'a> Target<'a> {
    pub(super) fn find(host: &'a Host, triple: &'static str) -> Result<Self> {
        let toolchain = Toolchain::current(&host.sh)?;
        let builds_std = !toolchain.has_std_for(triple);
        let missing = NotRun::missing("standard library", &format!("rustup target add {triple}"));
        ensure!(!builds_std || toolchain.has_std_source(), missing);
        Ok(Self { host, triple, builds_std, env: Vec::new(), config: Vec::new() })
    }

    pub(super) fn env(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.env.push((name.to_owned(), value.as_ref().to_owned()));
    }

    /// Sets a key of cargo's `[target.<triple>]` table. Unlike a variable, it may hold spaces.
    pub(super) fn config(&mut self, key: &str, value: serde_json::Value) {
        // JSON's strings and arrays are TOML's too.
        self.config.push(format!("--config=target.{}.{key}={value}", self.triple));
    }

    /// A folder for what this target needs besides cargo's output.
    pub(super) fn support_dir(&self) -> Result<PathBuf> {
        Ok(self.host.sh.create_dir(self.target_dir().join(self.triple).join("support"))?)
    }

    fn target_dir(&self) -> PathBuf {
        self.host.workspace.target_dir.join("platforms")
    }

    pub(super) fn cargo(&self, subcommand: &str) -> Cmd<'a> {
        let (triple, config) = (self.triple, &self.config);
        let cargo = cmd!(self.host.sh, "cargo {subcommand} --target {triple} {config...}")
            .env("CARGO_TARGET_DIR", self.target_dir())
            .env("CARGO_INCREMENTAL", "0")
            .env("CARGO_PROFILE_DEV_DEBUG", "false")
            // Only the tests of call sites read debug info.
            .arg("--config=profile.dev.package.mem-track.debug='line-tables-only'")
            .arg("--config=profile.dev.package.engine-facade.debug='line-tables-only'")
            .envs(self.env.iter().map(|(name, value)| (name, value)));
        if self.builds_std { building_std(cargo, triple) } else { cargo }
    }
}
