//! The libraries' tests and doc tests under Miri, once for each of its models of aliasing.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::outcome::{NotRun, Verdict, timed};
use super::soundness::SKIP_COMPILE_FAIL;
use super::toolchain::{Toolchain, works};
use super::{Ci, Outcome, Step};

/// The variable that names rustup's toolchain with Miri, if that is not `nightly`.
const TOOLCHAIN: &str = "KEEL_MIRI_TOOLCHAIN";

/// It is not published, but its tests use its pointers as C does.
const C_LIBRARY: &str = "keel-c";

/// Each model's name and flag. Rust has chosen neither, and each allows something that the other
/// forbids.
const MODELS: [(&str, &str); 2] =
    [("Stacked Borrows", ""), ("Tree Borrows", "-Zmiri-tree-borrows")];

/// Isolation is off because proptest asks for the working directory. Backtraces are off because
/// many tests panic on purpose, and Miri takes seconds to print one.
const FLAGS: &str =
    "-Zmiri-strict-provenance -Zmiri-disable-isolation -Zmiri-env-set=RUST_BACKTRACE=0";

/// `cargo xtask miri`, which fails if Miri is missing.
pub(crate) fn run(args: &[OsString]) -> Result<ExitCode> {
    let ci = Ci::new()?;
    let (outcome, took) = timed(|| check(&ci, args));
    let verdict = Verdict { step: Step::Miri.name(), required: true, outcome, took };
    println!("\n{verdict}");
    Ok(if verdict.fails() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// `args` go to `cargo miri test`. A failure under one model does not keep the other from running.
pub(super) fn check(ci: &Ci, args: &[OsString]) -> Result<Outcome> {
    let name = ci.sh.var(TOOLCHAIN).unwrap_or_else(|_| "nightly".to_owned());
    let install = format!("rustup toolchain install {name} --component miri,rust-src");
    let toolchain = Toolchain::named(&ci.sh, Some(&name))
        .filter(|toolchain| works(toolchain.tool("cargo").args(["miri", "--version"])))
        .ok_or_else(|| NotRun::missing("Miri", &install))?;

    let libraries = ci.workspace.libraries().map(|package| &*package.name).chain([C_LIBRARY]);
    let libraries = libraries.filter(|_| !names_a_package(args));
    let libraries = Vec::from_iter(libraries.flat_map(|name| ["-p", name]));
    let own_flags = ci.sh.var("MIRIFLAGS").unwrap_or_default();
    let separator = (!args.iter().any(|arg| arg == "--")).then_some("--");
    let mut failed = Vec::new();
    for (model, flag) in MODELS {
        eprintln!("\n-- {model}");
        let test = (toolchain.tool("cargo").args(["miri", "test", "--no-fail-fast"]))
            .args(&libraries)
            .args(args)
            .args(separator)
            .args(SKIP_COMPILE_FAIL)
            .env("MIRIFLAGS", format!("{FLAGS} {flag} {own_flags}"))
            .env("CARGO_TARGET_DIR", ci.target_dir(Step::Miri));
        failed.extend(test.run().is_err().then_some(model));
    }
    ensure!(failed.is_empty(), "under {}", failed.join(" and "));
    Ok(Outcome::Passed(Some(format!("under {}", MODELS.map(|model| model.0).join(" and ")))))
}

/// Whether cargo's own arguments, which end at `--`, choose the packages.
fn names_a_package(args: &[OsString]) -> bool {
    let mut own = args.iter().filter_map(|arg| arg.to_str()).take_while(|&arg| arg != "--");
    own.any(|arg| arg.starts_with("-p") || arg.starts_with("--package"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_cargos_own_arguments_name_a_package() {
        let names = |line: &str| names_a_package(&Vec::from_iter(line.split(' ').map(Into::into)));
        assert_eq!(["-p a --lib", "--lib --package=a", "-pa"].map(names), [true; 3]);
        assert_eq!(["--doc", "--test pool", "--lib -- -p"].map(names), [false; 3]);
    }
}
