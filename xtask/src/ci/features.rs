//! Checks each library on its own under every combination of the features that its code asks about.
//!
//! A workspace build merges features, which hides a missing `cfg`, and `--all-features` does not
//! build on the oldest Rust that we support.

use std::collections::BTreeSet;

use anyhow::Result;

use super::toolchain::{Nightly, Toolchain};
use super::{Ci, Outcome, Runner, Step, lints};

/// The feature that swaps in std's `Allocator`.
const NIGHTLY: &str = "nightly";
/// The minor version of Rust that made that trait stable.
const STABLE_ALLOCATOR: u32 = 100;
/// It compiles a C++ library, and would double the number of sets.
const TRACY: &str = "tracy";

pub(super) fn on_stable(ci: &Ci) -> Result<Outcome> {
    let toolchain = lints::toolchain(ci)?;
    let sets = check_each(ci, false, |set| {
        Ok(toolchain.tool("cargo").arg("clippy").args(set).args(lints::DENY).run()?)
    })?;
    Ok(Outcome::Passed(Some(format!("{sets} feature sets"))))
}

/// Checks the sets that have the `nightly` feature, and runs std's containers on each allocator.
pub(super) fn with_stds_allocator(ci: &Ci, run: Runner<'_>) -> Result<Outcome> {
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
    let sets = check_each(ci, true, |set| run(cargo("check").args(set)))?;
    run(cargo("test").args(["-p", "test-std-allocator", "--features", NIGHTLY, "--test=std"]))?;
    Ok(Outcome::Passed(Some(format!("{sets} feature sets on Rust {}{caveat}", toolchain.version))))
}

/// Gives the number of sets.
fn check_each(ci: &Ci, nightly: bool, check: impl Fn(&[&str]) -> Result<()>) -> Result<usize> {
    let mut checked = 0;
    for package in ci.workspace.libraries() {
        let mut source = String::new();
        for file in crate::sources::rust_files(&ci.workspace.root.join(&package.dir).join("src"))? {
            source += &ci.sh.read_file(file)?;
        }
        for set in feature_sets(&package.features, &source, nightly) {
            check(&["-p", &package.name, "--no-default-features", &format!("--features={set}")])?;
            checked += 1;
        }
    }
    Ok(checked)
}

/// The sets that have the `nightly` feature, or those that do not.
///
/// A feature that `source` never names only turns on one of a crate below, where it is combined with
/// the others. So it is in just one set, which has every feature. `tracy` is there too, and alone.
fn feature_sets(features: &[String], source: &str, nightly: bool) -> BTreeSet<String> {
    if nightly && !features.iter().any(|name| name == NIGHTLY) {
        return BTreeSet::new();
    }
    let usable = |name: &&str| *name != NIGHTLY && !(nightly && *name == TRACY);
    let all = Vec::from_iter(features.iter().map(String::as_str).filter(usable));
    let mut sets = vec![Vec::new()];
    for &name in &all {
        if name != TRACY && source.contains(&format!("feature = \"{name}\"")) {
            sets.extend(sets.clone().into_iter().map(|set| [set, vec![name]].concat()));
        }
    }
    sets.extend(all.contains(&TRACY).then(|| vec![TRACY]));
    sets.push(all);
    let always = Vec::from_iter(nightly.then_some(NIGHTLY));
    sets.iter().map(|set| [&always[..], set].concat().join(",")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = r#"cfg(any(feature = "serde", feature = "std", feature = "tracy"))"#;

    fn sets(features: &str, nightly: bool) -> Vec<String> {
        let features = Vec::from_iter(features.split(' ').map(String::from));
        Vec::from_iter(feature_sets(&features, SOURCE, nightly))
    }

    #[test]
    fn every_subset_is_checked_on_exactly_one_toolchain() {
        assert_eq!(sets("nightly serde std", false), ["", "serde", "serde,std", "std"]);
        assert_eq!(
            sets("nightly serde std", true),
            ["nightly", "nightly,serde", "nightly,serde,std", "nightly,std"]
        );
        assert!(sets("serde std", true).is_empty());
    }

    #[test]
    fn tracy_is_checked_alone_and_with_every_stable_feature() {
        assert_eq!(sets("nightly serde tracy", false), ["", "serde", "serde,tracy", "tracy"]);
        assert_eq!(sets("nightly serde tracy", true), ["nightly", "nightly,serde"]);
    }

    #[test]
    fn a_feature_that_is_only_passed_on_is_checked_once() {
        assert_eq!(sets("passed-on std", false), ["", "passed-on,std", "std"]);
    }
}
