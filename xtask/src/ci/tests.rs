//! The workspace's tests, and a check that the libraries' ran on `GlobalHeap`.

use anyhow::{Result, ensure};
use xshell::cmd;

use super::program::Program;
use super::soundness::LOOM;
use super::{Ci, Outcome};

/// The package that installs the allocator.
pub(crate) const TEST_SUPPORT: &str = "test-support";
const INSTALL: &str = "test_support::install!();";
/// The test that `INSTALL` adds, which fails on any other allocator.
const PROOF: &str = "these_tests_run_on_the_global_heap: test";

pub(super) fn run(ci: &Ci) -> Result<Outcome> {
    ci.has_built_tests.set(true);
    cmd!(ci.sh, "cargo test --workspace --no-fail-fast").run()?;

    let root = &ci.workspace.root;
    for program in Program::build(cmd!(ci.sh, "cargo test --workspace --quiet"))? {
        let mut libraries = ci.workspace.libraries();
        if !libraries.any(|it| root.join(&it.dir) == program.package_dir)
            || program.name.rsplit('/').next() == Some(LOOM)
            || program.sources(root)?.iter().any(|source| names_an_allocator(source))
            || program.sources(root)?.iter().any(|source| installs_under_its_own_harness(source))
        {
            continue;
        }
        // A program is empty if it needs a feature or another system.
        let tests = ci.sh.cmd(&program.path).args(["--list", "--format=terse"]).read()?;
        ensure!(
            tests.is_empty() || tests.contains(PROOF),
            "{} does not run on `GlobalHeap`: it needs `{INSTALL}`, or an allocator of its own",
            program.name
        );
    }
    Ok(Outcome::Passed(Some("the libraries' on GlobalHeap".to_owned())))
}

/// Such a program never lists the test that the macro adds.
fn installs_under_its_own_harness(source: &str) -> bool {
    source.contains("use libtest_mimic::") && source.contains(INSTALL)
}

fn names_an_allocator(source: &str) -> bool {
    source.lines().any(|line| line.trim().starts_with("#[") && line.contains("global_allocator"))
}

#[cfg(test)]
mod unit_tests {
    use super::*;

    #[test]
    fn only_an_attribute_names_an_allocator() {
        assert!(names_an_allocator("use a;\n#[global_allocator]\nstatic A: A = A;"));
        assert!(names_an_allocator("    #[cfg_attr(not(miri), global_allocator)]"));
        assert!(!names_an_allocator("/// #[global_allocator]\nlet a = \"#[global_allocator]\";"));
    }
}
