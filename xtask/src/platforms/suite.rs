//! Runs the libraries' unit and integration tests for a target, and counts them.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::limits::Limit;
use super::target::Target;
use crate::ci::soundness::{SKIP_COMPILE_FAIL, test_programs};
use crate::ci::tests::TEST_SUPPORT;

pub(super) fn run(target: &Target<'_>, limits: &[Limit]) -> Result<String> {
    let libraries = Vec::from_iter(target.host.workspace.libraries());
    let cargo = (target.cargo("test").args(["--no-fail-fast", "-p", TEST_SUPPORT]))
        .args(libraries.iter().flat_map(|package| ["-p", &package.name]))
        .args(test_programs(&libraries, |_| true))
        .arg("--")
        .args(SKIP_COMPILE_FAIL)
        .args(limits.iter().flat_map(|(_, names)| *names).flat_map(|name| ["--skip", name]));
    eprintln!("$ {cargo}");

    let mut cargo = Command::from(cargo).stdout(Stdio::piped()).spawn()?;
    let mut counts = Counts::default();
    for line in BufReader::new(cargo.stdout.take().context("no pipe")?).split(b'\n') {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        println!("{line}");
        counts.add(&line);
    }
    for (reason, names) in limits {
        names.iter().for_each(|name| println!("ignored, {reason}: {name}"));
    }
    let Counts { passed, failed, ignored } = counts;
    let summary = format!("{passed} tests passed, {ignored} ignored");
    ensure!(cargo.wait()?.success(), "see cargo's errors above; {summary}, {failed} failed");
    ensure!(passed > 0, "no test ran");
    Ok(summary)
}

#[derive(Debug, Default, PartialEq)]
struct Counts {
    passed: usize,
    failed: usize,
    ignored: usize,
}

impl Counts {
    /// Adds the figures of a test program's last line. Other lines add nothing.
    fn add(&mut self, line: &str) {
        let Some(result) = line.strip_prefix("test result: ") else { return };
        for pair in result.split([' ', ';']).collect::<Vec<_>>().windows(2) {
            match (pair[0].parse::<usize>(), pair[1]) {
                (Ok(count), "passed") => self.passed += count,
                (Ok(count), "failed") => self.failed += count,
                (Ok(count), "ignored" | "filtered") => self.ignored += count,
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_add_up_and_a_skipped_test_counts_as_ignored() {
        let mut counts = Counts::default();
        counts.add("test result: ok. 5 passed; 0 failed; 1 ignored; 0 measured; 2 filtered out; f");
        counts.add("a test says that 9 passed");
        counts
            .add("test result: FAILED. 1 passed; 4 failed; 0 ignored; 0 measured; 0 filtered out");
        assert_eq!(counts, Counts { passed: 6, failed: 4, ignored: 3 });
    }
}
