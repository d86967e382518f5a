//! Checks each library on its own under every combination of its features.
//!
//! A workspace build merges features, which hides a missing `cfg`, and `--all-features` does not
//! build on the oldest Rust that we support.

use anyhow::Result;

use super::toolchain::{Nightly, Toolchain};
use super::{Ci, Outcome, Step, lints};
use crate::workspace::Package;

/// The feature that swaps in std's `Allocator`.
const NIGHTLY: &str = "nightly";
/// The minor version of Rust that made that trait stable.
const STABLE_ALLOCATOR: u32 = 100;
/// It compiles a C++ library, and would double the number of sets.
const TRACY: &str = "tracy";

pub(super) fn on_stable(ci: &Ci) -> Result<Outcome> {
    let toolchain = lints::toolchain(ci)?;
    let sets = check_each(ci, false, |set| {
        toolchain.tool("cargo").arg("clippy").args(set).args(lints::DENY).run()
    })?;
    Ok(Outcome::Passed(Some(format!("{sets} feature sets"))))
}

/// Checks the sets that have the `nightly` feature, and runs std's containers on each allocator.
pub(super) fn with_stds_allocator(ci: &Ci) -> Result<Outcome> {
    let stable = Toolchain::installed(&ci.sh).find(|it| it.minor() >= STABLE_ALLOCATOR);
    let (toolchain, flags, caveat) = match stable {
        Some(toolchain) => (toolchain, "", ""),
        None => (
            Nightly::find(&ci.sh)?.0,
            "-Zcrate-attr=feature(allocator_api) -Aunused-features",
            ", which also accepts the calls that stayed unstable",
        ),
    };
    let target_dir = ci.target_dir(Step::Nightly);
    let cargo = |subcommand| {
        let cargo = toolchain.tool("cargo").arg(subcommand);
        cargo.env("RUSTFLAGS", flags).env("CARGO_TARGET_DIR", &target_dir)
    };
    let sets = check_each(ci, true, |set| cargo("check").args(set).run())?;
    cargo("test").args(["-p", "test-std-allocator", "--features", NIGHTLY, "--test=std"]).run()?;
    Ok(Outcome::Passed(Some(format!("{sets} feature sets on Rust {}{caveat}", toolchain.version))))
}

/// Gives the number of sets.
fn check_each(
    ci: &Ci,
    nightly: bool,
    check: impl Fn(&[&str]) -> xshell::Result<()>,
) -> Result<usize> {
    let mut checked = 0;
    for package in ci.workspace.libraries() {
        for set in feature_sets(package, nightly) {
            check(&["-p", &package.name, "--no-default-features", &format!("--features={set}")])?;
            checked += 1;
        }
    }
    Ok(checked)
}

/// Every subset of the package's features that has the `nightly` feature, or every one without.
/// `tracy` is checked only on stable: alone, and with all the rest.
fn feature_sets(package: &Package, nightly: bool) -> Vec<String> {
    let mut sets: Vec<Vec<&str>> = vec![Vec::new()];
    for feature in package.features.iter().filter(|feature| *feature != TRACY) {
        let with_it: Vec<_> = sets.iter().map(|set| [&set[..], &[feature]].concat()).collect();
        sets.extend(with_it);
    }
    if package.has_feature(TRACY) {
        let stable = package.features.iter().map(String::as_str).filter(|&name| name != NIGHTLY);
        sets.extend([vec![TRACY], stable.collect()]);
    }
    sets.iter().filter(|set| set.contains(&NIGHTLY) == nightly).map(|set| set.join(",")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tracy_is_checked_alone_and_with_every_stable_feature() {
        let features = ["nightly", "serde", "tracy"].map(String::from).into();
        let package = Package { features, ..Package::default() };
        assert_eq!(feature_sets(&package, false), ["", "serde", "tracy", "serde,tracy"]);
        assert_eq!(feature_sets(&package, true), ["nightly", "nightly,serde"]);
    }

    #[test]
    fn every_subset_is_checked_on_exactly_one_toolchain() {
        let features = ["nightly", "serde", "std"].map(String::from).into();
        let package = Package { features, ..Package::default() };
        assert_eq!(feature_sets(&package, false), ["", "serde", "std", "serde,std"]);
        assert_eq!(
            feature_sets(&package, true),
            ["nightly", "nightly,serde", "nightly,std", "nightly,serde,std"]
        );
    }
}
