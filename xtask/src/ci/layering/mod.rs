//! The house rules: where things lie, and what may use what.

mod bookkeeping;
mod circles;
mod crates;

use anyhow::{Result, ensure};
use xshell::cmd;

use super::modules::Modules;
use super::{Ci, Outcome};

/// All that the repository's top level may hold, besides the hidden files that configure tools.
const TOP_LEVEL: [&str; 12] = [
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    "Cargo.lock",
    "Cargo.toml",
    "LICENSE-APACHE",
    "LICENSE-MIT",
    "README.md",
    "benches",
    "crates",
    "docs",
    "rust-toolchain.toml",
    "xtask",
];

pub(super) fn check(ci: &Ci) -> Result<Outcome> {
    let mut faults = crates::faults(&ci.workspace.packages);
    // Git knows which files are the project's, and which a tool has left. An archive has no git.
    let files = cmd!(ci.sh, "git ls-files -z").quiet().ignore_stderr().read().unwrap_or_default();
    faults.extend(strays(files.split_terminator('\0')));
    let mut count = 0;
    for package in &ci.workspace.packages {
        for root in &package.roots {
            let modules = Modules::read(&ci.sh, root)?;
            faults.extend(circles::faults(&modules));
            if root.ends_with("src/lib.rs") && bookkeeping::CRATES.contains(&&*package.name) {
                faults.extend(bookkeeping::faults(&modules));
            }
            count += modules.iter().count();
        }
    }
    faults.iter().for_each(|fault| eprintln!("{fault}"));
    ensure!(faults.is_empty(), "faults listed above: {}", faults.len());
    Ok(Outcome::Passed(Some(format!("{count} modules"))))
}

/// `files` are sorted, and relative to the top level.
fn strays<'a>(files: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut names = Vec::from_iter(files.filter_map(|file| file.split('/').next()));
    names.dedup();
    names.retain(|name| !name.starts_with('.') && !TOP_LEVEL.contains(name));
    Vec::from_iter(names.iter().map(|name| format!("{name} does not belong at the top level")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_top_level_holds_only_what_is_listed() {
        let files = [".ci/run", "NOTES.md", "README.md", "crates/a/b.rs", "tools/a", "tools/b"];
        let faults =
            ["NOTES.md", "tools"].map(|it| format!("{it} does not belong at the top level"));
        assert_eq!(strays(files.into_iter()), faults);
    }
}
