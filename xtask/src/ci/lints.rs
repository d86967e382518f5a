//! rustfmt, clippy and rustdoc, whose warnings are errors.
//!
//! Each release of Rust warns about new things. So that a commit that passes today passes next year
//! too, these steps run only on the releases that Keel has been checked with.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Result, ensure};

use super::outcome::NotRun;
use super::toolchain::{Toolchain, works};
use super::{Ci, Outcome};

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

/// Every one under `dir`, but for those in hidden folders and in cargo's output.
pub(crate) fn rust_files(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name());
        if !entry.file_type()?.is_dir() {
            files.extend(Some(path).filter(|path| path.extension() == Some("rs".as_ref())));
        } else if !name.to_string_lossy().starts_with('.') && !is_cargos_output(&path) {
            files.extend(rust_files(&path)?);
        }
    }
    Ok(files)
}

fn is_cargos_output(dir: &Path) -> bool {
    let is_beside_a_manifest = dir.with_file_name("Cargo.toml").exists();
    (dir.ends_with("target") && is_beside_a_manifest) || dir.join("CACHEDIR.TAG").exists()
}

pub(super) fn clippy(ci: &Ci) -> Result<Outcome> {
    let toolchain = toolchain(ci)?;
    let clippy = || toolchain.tool("cargo").arg("clippy");
    // libFuzzer's C++ takes long to build, and nothing is linked here.
    clippy()
        .args([
            &format!("--manifest-path={}/Cargo.toml", crate::workspace::FUZZ_DIR),
            "--no-default-features",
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
    fn a_file_is_found_though_no_module_names_it_unless_cargo_wrote_it() {
        let sh = xshell::Shell::new().unwrap();
        let root = sh.create_temp_dir().unwrap();
        sh.change_dir(root.path());
        for file in ["Cargo.toml", "src/target/os.rs", "target/a.rs", "b/CACHEDIR.TAG", "b/c.rs"] {
            sh.write_file(file, "").unwrap();
        }
        assert_eq!(rust_files(root.path()).unwrap(), [root.path().join("src/target/os.rs")]);
    }

    #[test]
    fn the_workflow_runs_the_oldest_and_the_newest_release() {
        let workflow = include_str!("../../../.github/workflows/ci.yml");
        for version in [env!("CARGO_PKG_RUST_VERSION"), &format!("1.{NEWEST}")] {
            assert!(workflow.contains(&format!("rust: \"{version}\"")), "{version}");
        }
    }
}
