//! ThreadSanitizer, on every test that can start a thread.
//!
//! The sanitizer makes a test some ten times slower, and one thread cannot race, so a test is left
//! out if it has no way to start a second.

mod threads;

use anyhow::{Context, Result, ensure};

use super::outcome::NotRun;
use super::program::Program;
use super::soundness::{
    FEWER_CASES, OF_SCALE, SANITIZER_OPTIONS, SKIP_COMPILE_FAIL, sanitized, sanitizer_target,
};
use super::tests::TEST_SUPPORT;
use super::toolchain::{Toolchain, building_std};
use super::{Ci, Outcome, Runner, Step};
use crate::workspace::Package;

/// Parts of the names of the tests that are left out, although their programs have threads.
const LEFT_OUT: [&str; 4] = [
    // These measure resident memory, and the sanitizer has its own, and replaces `malloc`.
    "a_sparse_worker_counts",
    "peak_memory_counts",
    "the_allocator_sees_the_recorded_threads",
    // This takes up to a minute, in which only one thread runs.
    "the_repositorys_trace",
];

/// No test of these packages starts a thread, so they are not even built.
const WITHOUT_THREADS: [&str; 3] = ["collections", "mem-track-models", "test-saves"];
/// These take minutes to build or to run, so they are left to the second step.
const DEAR: [&str; 8] = [
    "benches",
    "engine-facade",
    "keel-c",
    "keel-replay",
    "test-plugin",
    "test-release",
    "test-reload",
    "test-reload-tracked",
];

/// Which tests a step runs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Main,
    /// Those of the dear packages, and the doc tests, many of which cost a link each.
    Rest,
}

pub(super) fn check(ci: &Ci, run: Runner<'_>) -> Result<Outcome> {
    check_part(ci, run, Part::Main)
}

/// What [`check`] leaves.
pub(super) fn check_rest(ci: &Ci, run: Runner<'_>) -> Result<Outcome> {
    check_part(ci, run, Part::Rest)
}

fn check_part(ci: &Ci, run: Runner<'_>, part: Part) -> Result<Outcome> {
    let is_dear = |package: &Package| DEAR.contains(&&*package.name);
    let toolchain = toolchain(ci)?;
    let host = sanitizer_target(&toolchain, Step::Tsan)?;
    let is_built = |it: &&Package| tests_keel(it) && (part == Part::Rest || !is_dear(it));
    let packages = Vec::from_iter(ci.workspace.packages.iter().filter(is_built));
    // The benchmarks' only default is a peer in C, which the sanitizer cannot follow.
    let published = packages.iter().filter(|it| it.is_published && it.has_default_features);
    let mut features =
        Vec::from_iter(published.map(|it| format!("--features={}/default", it.name)));
    // No default has this feature, whose code runs on threads.
    features.push("--features=mem-alloc/rayon".to_owned());
    // Every other run has std's checks of unsafe calls, which here would take much of the time.
    let mut flags = "-Zsanitizer=thread -Zub-checks=no".to_owned();
    if host.contains("linux") {
        // The sanitizer's runtime is in the program, where a library that it loads must find it.
        flags += " -Clink-arg=-Wl,--export-dynamic-symbol=__tsan_*";
    }
    // A test may exit while a recorder is on, and nothing then joins the recorder's threads.
    let options = format!("{SANITIZER_OPTIONS} report_thread_leaks=0");
    let _options = ci.sh.push_env("TSAN_OPTIONS", options);
    // Many tests panic on purpose, and here a backtrace takes seconds. Reports have their own stacks.
    let _backtraces = ci.sh.push_env("RUST_BACKTRACE", "0");
    let _cases = ci.sh.push_env(FEWER_CASES.0, FEWER_CASES.1);
    let cargo = |targets: &str| {
        let tests = building_std(sanitized(ci, &toolchain, Step::Tsan, &packages)?, &host);
        // Cargo adds `test` by itself for test programs alone, and would then build every crate again
        // for the doc tests.
        let tests =
            tests.args([targets, "-Zbuild-std=std,test", "--no-default-features"]).args(&features);
        anyhow::Ok(tests.envs([("RUSTFLAGS", &flags), ("RUSTDOCFLAGS", &flags)]))
    };

    // The first build shows its output. The second finds nothing to do, and lists the programs.
    run(cargo("--tests")?.arg("--no-run"))?;
    let (mut all, mut ran, mut failed) = (0, 0, Vec::new());
    for program in Program::build(cargo("--tests")?.arg("--quiet").quiet())? {
        let is_its = |it: &&&Package| ci.workspace.root.join(&it.dir) == program.package_dir;
        let package = packages.iter().find(is_its).context("a program of no package")?;
        if (part == Part::Rest) != is_dear(package) {
            continue;
        }
        let list = ci.sh.cmd(&program.path).arg("--list").args(SKIP_COMPILE_FAIL).read()?;
        let tests = Vec::from_iter(list.lines().filter_map(|it| it.strip_suffix(": test")));
        all += tests.len();
        let mut tests = threads::threaded(ci, package, &program, &tests)?;
        tests.retain(|test| !LEFT_OUT.iter().chain(&OF_SCALE).any(|it| test.contains(it)));
        let _in_package = ci.sh.push_dir(&program.package_dir);
        ran += tests.len();
        if !tests.is_empty()
            && run(ci.sh.cmd(&program.path).arg("--exact").args(tests).quiet()).is_err()
        {
            failed.push(program.name);
        }
    }
    if part == Part::Rest && run(cargo("--doc")?).is_err() {
        failed.push("the doc tests".to_owned());
    }
    ensure!(ran > 0, "no test can start a thread");
    ensure!(failed.is_empty(), "in {}", failed.join(", "));
    Ok(Outcome::Passed(Some(format!(
        "{}the {ran} of {all} tests that can start a thread, on Rust {}",
        if part == Part::Rest { "the doc tests, and " } else { "" },
        toolchain.version
    ))))
}

/// A package that is only a program, such as this one, has no test that runs Keel. Naming
/// `TEST_SUPPORT` would put the tests on `GlobalHeap`, whose blocks the sanitizer does not watch.
fn tests_keel(package: &Package) -> bool {
    package.name != TEST_SUPPORT
        // The sanitizer replaces `malloc` itself.
        && package.name != "keel-malloc"
        && !WITHOUT_THREADS.contains(&&*package.name)
        && (!package.has_binary || !package.tests.is_empty())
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sources::rust_files;

    #[test]
    fn the_packages_without_threads_start_none() {
        let ci = Ci::new().unwrap();
        for name in WITHOUT_THREADS {
            let package = ci.workspace.packages.iter().find(|it| it.name == name).unwrap();
            for file in rust_files(&ci.workspace.root.join(&package.dir)).unwrap() {
                let source = ci.sh.read_file(&file).unwrap();
                // A loom model's threads are not real ones, and an example that must not compile never runs.
                let parts = source.split("```").filter(|part| !part.starts_with("compile_fail"));
                let starts = ["thread::spawn", "thread::scope", "thread::Builder", "rayon"];
                let starts_one =
                    parts.into_iter().any(|it| starts.iter().any(|way| it.contains(way)));
                assert!(!starts_one || source.contains("cfg(loom)"), "{}", file.display());
            }
        }
    }
}
