//! The workspace's tests, and a check that the libraries' ran on `GlobalHeap`.

use anyhow::{Result, ensure};
use xshell::cmd;

use super::soundness::{COMPILE_FAIL, LOOM};
use super::{Ci, Outcome};

/// The package that installs the allocator.
pub(crate) const TEST_SUPPORT: &str = "test-support";
const INSTALL: &str = "test_support::install!();";
/// The test that `INSTALL` adds, which fails on any other allocator.
const PROOF: &str = "these_tests_run_on_the_global_heap: test";
/// The test targets that name an allocator themselves, most of them to count its calls.
const OWN_ALLOCATOR: &[&str] =
    &["address_limit", "demo", "global_heap", "many_tags", "static_heap", "tracking"];

pub(super) fn run(ci: &Ci) -> Result<Outcome> {
    cmd!(ci.sh, "cargo test --workspace --no-fail-fast").run()?;

    for package in ci.workspace.libraries() {
        let mut roots = vec!["src/lib.rs".to_owned()];
        for test in package.tests.iter().map(String::as_str) {
            if !OWN_ALLOCATOR.contains(&test) && ![LOOM, COMPILE_FAIL].contains(&test) {
                let file = format!("tests/{test}.rs");
                let is_file = ci.sh.path_exists(package.dir.join(&file));
                roots.push(if is_file { file } else { format!("tests/{test}/main.rs") });
            }
        }
        for root in roots.iter().map(|root| package.dir.join(root)) {
            ensure!(
                ci.sh.read_file(&root)?.contains(INSTALL),
                "{} lacks `{INSTALL}`",
                root.display()
            );
        }
    }
    // One feature decides for every binary, so the unit tests speak for the rest.
    let list = cmd!(ci.sh, "cargo test --workspace --quiet --lib -- --list");
    let proofs = list.read()?.matches(PROOF).count();
    ensure!(
        proofs == ci.workspace.libraries().count(),
        "{TEST_SUPPORT} did not install `GlobalHeap`"
    );
    Ok(Outcome::Passed(Some("the libraries' on GlobalHeap".to_owned())))
}
