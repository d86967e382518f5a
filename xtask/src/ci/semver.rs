//! A program written against the last release still builds.

use anyhow::{Result, ensure};
use xshell::cmd;

use super::outcome::NotRun;
use super::toolchain::works;
use super::{Ci, Outcome};

pub(super) fn check(ci: &Ci) -> Result<Outcome> {
    let none = "no release yet; name its commit as `release-commit` in Cargo.toml";
    let release = ci.workspace.release_commit.as_ref().ok_or_else(|| NotRun(none.to_owned()))?;
    ensure!(
        works(cmd!(ci.sh, "cargo semver-checks --version")),
        NotRun::missing("cargo-semver-checks", "cargo install --locked cargo-semver-checks")
    );
    let packages = Vec::from_iter(ci.workspace.libraries().flat_map(|one| ["-p", &one.name]));
    // Without a flag it turns on every stable feature.
    for features in [None, Some("--only-explicit-features")] {
        // Whatever the version numbers say, no release may break a program.
        cmd!(ci.sh, "cargo semver-checks --baseline-rev {release} --release-type minor")
            .args(&packages)
            .args(features)
            .run()?;
    }
    Ok(Outcome::Passed(Some(format!("against {release}"))))
}
