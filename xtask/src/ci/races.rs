//! ThreadSanitizer, on every test program of the published packages that can start a thread.
//!
//! The sanitizer makes a test some ten times slower, and one thread cannot race, so a program is
//! left out if it has no way to start a second. A test's name or text does not tell that, since a
//! recorder or a parallel start makes threads of its own. The linker does: it keeps std's code for
//! starting a thread once for each closure that the program can reach.

use std::fs;

use anyhow::{Result, ensure};

use super::outcome::NotRun;
use super::program::Program;
use super::soundness::{
    SANITIZER_OPTIONS, SKIP_COMPILE_FAIL, sanitized, sanitizer_target, test_programs,
};
use super::toolchain::{Toolchain, building_std};
use super::{Ci, Outcome, Runner, Step, lints};
use crate::workspace::Package;

const FLAGS: &str = "-Zsanitizer=thread";

pub(super) fn check(ci: &Ci, run: Runner<'_>) -> Result<Outcome> {
    let toolchain = toolchain(ci)?;
    let host = sanitizer_target(&toolchain, Step::Tsan)?;
    // The benchmarks' peers are C code that the sanitizer cannot follow, and a library that a test
    // loads cannot reach the sanitizer's runtime.
    let packages = Vec::from_iter(ci.workspace.packages.iter().filter(|it| it.is_published));
    // A test may exit while a recorder is on, and nothing then joins the recorder's threads.
    let options = format!("{SANITIZER_OPTIONS} report_thread_leaks=0");
    let _options = ci.sh.push_env("TSAN_OPTIONS", options);
    // Many tests panic on purpose, and here a backtrace takes seconds. Reports have their own stacks.
    let _backtraces = ci.sh.push_env("RUST_BACKTRACE", "0");
    let cargo = |targets: &[&str]| {
        let tests = building_std(sanitized(ci, &toolchain, Step::Tsan, &packages)?, &host);
        anyhow::Ok(tests.args(targets).envs([("RUSTFLAGS", FLAGS), ("RUSTDOCFLAGS", FLAGS)]))
    };

    let targets = test_programs(&packages);
    // The first build shows its output. The second finds nothing to do, and lists the programs.
    run(cargo(&targets)?.arg("--no-run"))?;
    let programs = Program::build(cargo(&targets)?.arg("--quiet").quiet())?;
    let (mut ran, mut failed) = (0, Vec::new());
    for program in &programs {
        if can_start_a_thread(ci, program)? {
            let _in_package = ci.sh.push_dir(&program.package_dir);
            failed.extend(
                run(ci.sh.cmd(&program.path).args(SKIP_COMPILE_FAIL))
                    .is_err()
                    .then_some(&*program.name),
            );
            ran += 1;
        }
    }
    failed.extend(run(cargo(&["--doc"])?).is_err().then_some("the doc tests"));
    ensure!(ran > 0, "no test program can start a thread");
    ensure!(failed.is_empty(), "in {}", failed.join(", "));
    let (all, version) = (programs.len(), &toolchain.version);
    Ok(Outcome::Passed(Some(format!(
        "the doc tests, and the {ran} of {all} programs that can start a thread, on Rust {version}"
    ))))
}

/// std must be rebuilt with the sanitizer, which otherwise takes its locks and channels for races.
fn toolchain(ci: &Ci) -> Result<Toolchain<'_>, NotRun> {
    let mut toolchains = Toolchain::installed(&ci.sh);
    toolchains.find(|it| it.has_std_source() && sanitizer_target(it, Step::Tsan).is_ok()).ok_or(
        NotRun(
            "needs Linux or macOS, and std's source: `rustup component add rust-src`".to_owned(),
        ),
    )
}

fn can_start_a_thread(ci: &Ci, program: &Program) -> Result<bool> {
    // The symbols do not show the threads of a binary that a test starts, nor those made without std.
    let is_its_package = |it: &&Package| ci.workspace.root.join(&it.dir) == program.package_dir;
    if ci.workspace.packages.iter().find(is_its_package).is_some_and(|it| it.has_binary) {
        return Ok(true);
    }
    let mut sources = lints::rust_files(&program.package_dir.join("src"))?;
    match program.source.parent().filter(|_| program.source.ends_with("main.rs")) {
        Some(folder) => sources.extend(lints::rust_files(folder)?),
        None => sources.push(program.source.clone()),
    }
    for source in sources {
        if fs::read_to_string(source)?.contains("pthread_create") {
            return Ok(true);
        }
    }
    Ok(has_a_thread_besides_the_harness(&String::from_utf8_lossy(&fs::read(&program.path)?)))
}

/// `file` is a program, in which each symbol ends with a zero byte. The symbol of a generic function
/// names the closure that it was built for.
fn has_a_thread_besides_the_harness(file: &str) -> bool {
    let symbols = file.match_indices("15spawn_unchecked").map(|(at, _)| {
        let start = file[..at].rfind('\0').map_or(0, |zero| zero + 1);
        file[start..].split('\0').next().unwrap_or_default()
    });
    // The function also has a static, of which there is one whatever the closures.
    let symbols = symbols.filter(|symbol| !symbol.ends_with("3MIN"));
    let (harness, others): (Vec<_>, Vec<_>) =
        symbols.partition(|it| it.contains("_4test8run_test"));
    // If the harness's own thread is not found, std has changed its names, and nothing is known.
    harness.is_empty() || !others.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_left_out_only_if_the_harness_is_seen_to_start_its_only_threads() {
        let harness = "\0_RINv6thread15spawn_uncheckedNCNvCsi5y_4test8run_tests_0uE\0_RNv15spawn_unchecked03MIN\0";
        let recorder = "_RINv6thread15spawn_uncheckedNCNvCs3x_13engine_facade6record5startE\0";
        assert!(!has_a_thread_besides_the_harness(harness));
        assert!(has_a_thread_besides_the_harness(&format!("{harness}{recorder}")));
        assert!(has_a_thread_besides_the_harness("\0_RINv6thread12launch_newNC_4test8run_test\0"));
    }
}
