//! Shows that the `debug-checks` feature lets AddressSanitizer and valgrind see each error in
//! `xtask/misuse`, that they see none without it, and that they accept the corrected program.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::{Cmd, cmd};

use super::outcome::NotRun;
use super::soundness::{ASAN_FLAGS, DEBUG_CHECKS, sanitizer_target};
use super::toolchain::{Nightly, works};
use super::{Ci, Outcome, Step};

const PROGRAM: &str = "misuse";

#[derive(Clone, Copy, Debug)]
enum Tool {
    AddressSanitizer,
    Valgrind,
}

impl Tool {
    /// Builds the program with these `features` flags, and gives its path.
    fn build(self, ci: &Ci, features: &[&str]) -> Result<PathBuf> {
        let (cargo, dir) = match self {
            Self::AddressSanitizer => {
                let nightly = Nightly::find(&ci.sh)?;
                let (host, dir) =
                    (sanitizer_target(&nightly, Step::Asan)?, ci.target_dir(Step::Asan));
                let cargo = nightly.tool("cargo").args(["build", "--target", &host]);
                (cargo.env("RUSTFLAGS", ASAN_FLAGS).env("CARGO_TARGET_DIR", &dir), dir.join(host))
            }
            Self::Valgrind => {
                let found = works(cmd!(ci.sh, "valgrind --version"));
                ensure!(found, NotRun::missing("valgrind", "apt-get install valgrind"));
                (cmd!(ci.sh, "cargo build"), ci.workspace.target_dir.clone())
            }
        };
        cargo.args(["-p", PROGRAM]).args(features).run()?;
        Ok(dir.join("debug").join(PROGRAM))
    }

    /// A command that fails if the tool reports anything.
    fn watch<'a>(self, ci: &'a Ci, program: &Path) -> Cmd<'a> {
        match self {
            Self::AddressSanitizer => cmd!(ci.sh, "{program}").env("ASAN_OPTIONS", "symbolize=0"),
            Self::Valgrind => cmd!(ci.sh, "valgrind --quiet --error-exitcode=1 {program}"),
        }
        .quiet()
    }

    /// Whether `report` is of a bad access at `address`, and not of some other failure.
    fn blames(self, report: &str, address: &str) -> bool {
        let kind = match self {
            Self::AddressSanitizer => "AddressSanitizer: use-after-poison",
            Self::Valgrind => "== Invalid ",
        };
        !address.is_empty() && report.contains(kind) && report.contains(address)
    }

    /// Gives the number of errors that were caught.
    fn prove(self, ci: &Ci) -> Result<usize> {
        let unchecked = self.build(ci, &[])?;
        let cases = cmd!(ci.sh, "{unchecked} list").read()?;
        ensure!(!cases.is_empty(), "{PROGRAM} has no case");
        self.watch(ci, &unchecked).arg("commit").args(cases.lines()).ignore_stdout().run()?;

        let checked = self.build(ci, &[DEBUG_CHECKS])?;
        self.watch(ci, &checked).arg("avoid").args(cases.lines()).run()?;
        for case in cases.lines() {
            let run = self.watch(ci, &checked).args(["commit", case]).ignore_status().output()?;
            let [address, report] = [&run.stdout, &run.stderr].map(|s| String::from_utf8_lossy(s));
            let caught = !run.status.success() && self.blames(&report, address.trim());
            ensure!(caught, "{self:?} did not report {case}\n{report}");
            eprintln!("{self:?} reports {case}, and only with the feature");
        }
        Ok(cases.lines().count())
    }
}

pub(super) fn check(ci: &Ci) -> Result<Outcome> {
    cmd!(ci.sh, "cargo test -p mem-alloc {DEBUG_CHECKS} --test debug_checks").run()?;
    // A missing tool must neither stop the other nor mask its failure.
    let (mut caught, mut missing) = (0, Vec::new());
    for tool in [Tool::AddressSanitizer, Tool::Valgrind] {
        match tool.prove(ci) {
            Ok(errors) => caught = errors,
            Err(error) => missing.push(error.downcast::<NotRun>()?.0),
        }
    }
    ensure!(missing.is_empty(), NotRun(missing.join("; ")));
    Ok(Outcome::Passed(Some(format!("{caught} errors, each caught by both tools"))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_report_of_the_faulty_address_counts() {
        let report = "==1== Invalid read of size 1\n==1==  Address 0x4a45000 is in a segment";
        assert!(Tool::Valgrind.blames(report, "4a45000"));
        assert!(!Tool::Valgrind.blames(report, "4a45020"));
        assert!(!Tool::Valgrind.blames(report, ""));
        assert!(!Tool::AddressSanitizer.blames("AddressSanitizer: SEGV on 0x4a45000", "4a45000"));
    }
}
