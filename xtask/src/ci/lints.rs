//! rustfmt, clippy and rustdoc, whose warnings are errors.
//!
//! Each release of Rust warns about new things. So that a commit that passes today passes next year
//! too, these steps run only on the releases that Keel has been checked with.

use anyhow::{Result, ensure};

use super::outcome::NotRun;
use super::toolchain::{Toolchain, works};
use super::{Ci, Outcome};
use crate::sources::rust_files;

/// The minor version of the newest such release. Raise it here and in the GitHub workflow together.
const NEWEST: u32 = 99;
pub(super) const DENY: [&str; 3] = ["--", "-D", "warnings"];
/// This many paths stay well within the 32,767 characters of a command line on Windows.
const FILES_PER_COMMAND: usize = 100;

/// The installed releases that may judge warnings, starting with the current one.
pub(super) fn toolchains(ci: &Ci) -> impl Iterator<Item = Toolchain<'_>> {
    Toolchain::installed(&ci.sh).filter(|toolchain| {
        let has = |tool| works(toolchain.tool(tool).arg("--version"));
        let is_release = !toolchain.version.contains('-');
        is_release && toolchain.minor() <= NEWEST && has("cargo-clippy") && has("rustfmt")
    })
}

pub(super) fn toolchain(ci: &Ci) -> Result<Toolchain<'_>, NotRun> {
    toolchains(ci).next().ok_or_else(|| {
        let oldest = env!("CARGO_PKG_RUST_VERSION");
        let what = format!("Rust from {oldest} to 1.{NEWEST} with clippy and rustfmt");
        NotRun::missing(&what, &format!("rustup toolchain install 1.{NEWEST} -c clippy,rustfmt"))
    })
}

pub(super) fn passed_on(toolchain: &Toolchain<'_>) -> Outcome {
    Outcome::Passed(Some(format!("Rust {}", toolchain.version)))
}

/// Names each file, because `cargo fmt` misses a module that a macro declares.
pub(super) fn format(ci: &Ci) -> Result<Outcome> {
    let (toolchain, files) = (toolchain(ci)?, rust_files(&ci.workspace.root)?);
    let mut is_formatted = true;
    for files in files.chunks(FILES_PER_COMMAND) {
        let rustfmt = toolchain.tool("rustfmt").args(["--check", "--edition=2024"]).args(files);
        is_formatted &= rustfmt.quiet().run().is_ok();
    }
    ensure!(is_formatted, "run `rustfmt --edition 2024` on the files above");
    Ok(Outcome::Passed(Some(format!("{} files", files.len()))))
}

pub(super) fn clippy(ci: &Ci) -> Result<Outcome> {
    let toolchain = toolchain(ci)?;
    let clippy = || toolchain.tool("cargo").arg("clippy");
    // libFuzzer's C++ takes long to build, and nothing is linked here.
    clippy()
        .args([
            &format!("--manifest-path={}/Cargo.toml", crate::workspace::FUZZ_DIR),
            "--no-default-features",
            "--locked",
        ])
        .args(DENY)
        .env("CARGO_TARGET_DIR", &ci.workspace.target_dir)
        .run()?;
    clippy()
        .args(["--workspace", "--all-targets", "--features=benches/criterion"])
        .args(DENY)
        .run()?;
    Ok(passed_on(&toolchain))
}

pub(super) fn doc(ci: &Ci) -> Result<Outcome> {
    let toolchain = toolchain(ci)?;
    let doc = toolchain.tool("cargo").args(["doc", "--workspace", "--no-deps"]);
    doc.env("RUSTDOCFLAGS", "-Dwarnings").run()?;
    Ok(passed_on(&toolchain))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_workflow_runs_the_oldest_and_the_newest_release() {
        let workflow = include_str!("../../../.github/workflows/ci.yml");
        for version in [env!("CARGO_PKG_RUST_VERSION"), &format!("1.{NEWEST}")] {
            assert!(workflow.contains(&format!("rust: \"{version}\"")), "{version}");
        }
    }
}
