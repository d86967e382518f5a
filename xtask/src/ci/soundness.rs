//! The steps that look for undefined behaviour: loom and AddressSanitizer.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Result, ensure};
use xshell::{Cmd, cmd};

use super::outcome::NotRun;
use super::program::Program;
use super::toolchain::{Nightly, Toolchain};
use super::{Ci, Outcome, Runner, Step};
use crate::workspace::Package;

/// The name of the test target that holds a crate's loom models.
pub(crate) const LOOM: &str = "loom";
/// Has a test program leave out its module `compile_fail`, which only runs the compiler.
pub(crate) const SKIP_COMPILE_FAIL: [&str; 2] = ["--skip", "compile_fail::"];
/// Tests ask for impossible sizes, and expect an error rather than the sanitizer's abort.
pub(super) const SANITIZER_OPTIONS: &str = "allocator_may_return_null=1";
pub(super) const DEBUG_CHECKS: &str = "--features=mem-alloc/debug-checks";
pub(super) const ASAN_FLAGS: &str = "-Zsanitizer=address";
/// Under a sanitizer, `ci` runs a quarter of each model's cases. `soak` runs them all, on new seeds.
pub(super) const FEWER_CASES: (&str, &str) = ("KEEL_CASES_DIVISOR", "4");
/// Test programs that take long to build and run, and that use Keel only as other tests do.
const DEAR_PROGRAMS: [&str; 4] = ["demo", "findings", "many_tags", "real_names"];
/// Parts of the names of tests that show how a cost grows, by repeating up to millions of times what
/// smaller tests do, on one thread. Of the sanitizers' steps, only `asan-rest` runs them.
pub(super) const OF_SCALE: [&str; 15] = [
    "tests::chain::",
    "passing_names_take_no_room",
    "ten_million_",
    "the_largest_possible_page",
    "work_per_insert_is_bounded",
    "planning_has_the_same_bound",
    "scratches_nest_100_000_deep",
    "snapshots_whose_sizes_drift",
    "in_a_pool_so_large",
    "room_that_was_asked_for_outlasts",
    "a_level_joins_the_scraps_between_its_holes",
    "a_block_pools_table_takes_no_call",
    "heap_that_gets_no_steps_learns_a_loop",
    // The test of the files that follow a panic runs the same code in a third of the time.
    "the_files_are_written_at_exit",
    "the_files_are_written_on_request",
];

pub(super) fn loom(ci: &Ci, run: Runner<'_>) -> Result<Outcome> {
    let packages = ci.workspace.packages.iter().filter(|it| it.tests.iter().any(|it| it == LOOM));
    let names = Vec::from_iter(packages.flat_map(|package| ["-p", &package.name]));
    ensure!(!names.is_empty(), NotRun(format!("no models; they go in a crate's tests/{LOOM}.rs")));
    // Only the code that runs a model is worth optimising, and none needs the release profile's slow link.
    let levels = [("", 1), (".package.'*'", 0), (".package.loom", 1), (".package.generator", 1)]
        .map(|(code, level)| format!("--config=profile.dev{code}.opt-level={level}"));
    // One command builds loom once.
    let test = || {
        (cmd!(ci.sh, "cargo test --test {LOOM}").args(&names).args(&levels))
            .env("RUSTFLAGS", "--cfg loom")
            .env("CARGO_TARGET_DIR", ci.target_dir(Step::Loom))
    };
    run(test())?;
    let mut models = 0;
    for Program { name, path, .. } in Program::build(test().arg("--quiet").quiet())? {
        let found = ci.sh.cmd(path).arg("--list").read()?.matches(": test").count();
        ensure!(found > 0, "{name} has no test under `--cfg loom`");
        models += found;
    }
    Ok(Outcome::Passed(Some(format!("models checked: {models}"))))
}

pub(super) fn address_sanitizer(ci: &Ci, run: Runner<'_>) -> Result<Outcome> {
    let tests = address_sanitized(ci, |name| !DEAR_PROGRAMS.contains(&name))?;
    let tests = tests.envs([FEWER_CASES]).arg("--").args(SKIP_COMPILE_FAIL);
    run(tests.args(OF_SCALE.iter().flat_map(|name| ["--skip", name])))?;
    Ok(Outcome::Passed(None))
}

/// What [`address_sanitizer`] leaves.
pub(super) fn address_sanitizer_on_rest(ci: &Ci, run: Runner<'_>) -> Result<Outcome> {
    run(address_sanitized(ci, |name| DEAR_PROGRAMS.contains(&name))?)?;
    run(address_sanitized(ci, |name| !DEAR_PROGRAMS.contains(&name))?.arg("--").args(OF_SCALE))?;
    Ok(Outcome::Passed(None))
}

/// The libraries' test programs that are `wanted`, with `debug-checks`, without which the sanitizer sees
/// nothing inside an allocator.
pub(super) fn address_sanitized(ci: &Ci, wanted: fn(&str) -> bool) -> Result<Cmd<'_>> {
    let (nightly, libraries) = (Nightly::find(&ci.sh)?, Vec::from_iter(ci.workspace.libraries()));
    Ok(sanitized(ci, &nightly, Step::Asan, &libraries)?
        .args(test_programs(&libraries, wanted))
        .arg(DEBUG_CHECKS)
        .env("RUSTFLAGS", ASAN_FLAGS)
        .env("ASAN_OPTIONS", asan_options()))
}

pub(super) fn asan_options() -> String {
    format!("{SANITIZER_OPTIONS} detect_stack_use_after_return=1")
}

/// The host's target, if it has the sanitizer.
pub(super) fn sanitizer_target(toolchain: &Toolchain<'_>, sanitizer: Step) -> Result<String> {
    let host = toolchain.print("host-tuple")?;
    let runtime = format!("_rt.{}.", sanitizer.name());
    let mut libraries = fs::read_dir(toolchain.print("target-libdir")?)?.flatten();
    ensure!(
        libraries.any(|file| file.file_name().to_string_lossy().contains(&runtime)),
        NotRun(format!("Rust ships no runtime for {host}; use Linux or macOS"))
    );
    Ok(host)
}

/// `cargo test` on `packages`, set apart for a sanitizer's flags.
pub(super) fn sanitized<'a>(
    ci: &Ci,
    toolchain: &Toolchain<'a>,
    sanitizer: Step,
    packages: &[&Package],
) -> Result<Cmd<'a>> {
    let host = sanitizer_target(toolchain, sanitizer)?;
    // Naming the target keeps the flags away from build scripts and procedural macros.
    Ok(toolchain
        .tool("cargo")
        .args(["test", "--no-fail-fast", "--target", &host])
        .args(packages.iter().flat_map(|package| ["-p", &package.name]))
        .env("CARGO_TARGET_DIR", ci.target_dir(sanitizer)))
}

/// The arguments that choose the test programs whose names are `wanted`, but for the loom models. Those
/// of the unit tests are named `lib`.
pub(crate) fn test_programs<'a>(
    packages: &[&'a Package],
    wanted: fn(&str) -> bool,
) -> Vec<&'a str> {
    let names = BTreeSet::from_iter(packages.iter().flat_map(|package| &package.tests));
    let names = names.into_iter().filter(|name| *name != LOOM && wanted(name));
    names.flat_map(|name| ["--test", name]).chain(wanted("lib").then_some("--lib")).collect()
}
