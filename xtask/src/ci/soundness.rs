//! The steps that look for undefined behaviour: loom, the sanitizers and Miri.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Cmd, cmd};

use super::outcome::NotRun;
use super::toolchain::{Nightly, works};
use super::{Ci, Outcome, Step, debug_checks};

/// The name of the test target that holds a crate's loom models.
pub(crate) const LOOM: &str = "loom";
/// The name of the test target that only runs the compiler.
pub(crate) const COMPILE_FAIL: &str = "compile_fail";
/// Tests ask for impossible sizes, and expect an error rather than the sanitizer's abort.
const SANITIZER_OPTIONS: &str = "allocator_may_return_null=1";
pub(super) const ASAN_FLAGS: &str = "-Zsanitizer=address";

/// rayon's queues synchronise by fences, which ThreadSanitizer does not model.
const NOT_RAYON: [&str; 3] = ["--", "--skip", "rayon"];

pub(super) fn loom(ci: &Ci) -> Result<Outcome> {
    let mut models = 0;
    for package in ci.workspace.packages.iter().filter(|p| p.tests.iter().any(|t| t == LOOM)) {
        let name = &package.name;
        // Models need optimised code, but not the release profile's slow link.
        let test = || {
            cmd!(ci.sh, "cargo test -p {name} --test {LOOM}")
                .env("RUSTFLAGS", "--cfg loom -Copt-level=2 -Cdebug-assertions")
                .env("CARGO_TARGET_DIR", ci.target_dir(Step::Loom))
        };
        test().run()?;
        let found = test().args(["--quiet", "--", "--list"]).read()?.matches(": test").count();
        ensure!(found > 0, "the `{LOOM}` target of {name} has no test under `--cfg loom`");
        models += found;
    }
    ensure!(models > 0, NotRun(format!("no models; they go in a crate's tests/{LOOM}.rs")));
    Ok(Outcome::Passed(Some(format!("models checked: {models}"))))
}

pub(super) fn address_sanitizer(ci: &Ci) -> Result<Outcome> {
    address_sanitized_tests(ci)?.run()?;
    Ok(Outcome::Passed(None))
}

/// With `debug-checks`, without which the sanitizer sees nothing inside an allocator.
pub(super) fn address_sanitized_tests(ci: &Ci) -> Result<Cmd<'_>> {
    let tests = sanitized_tests(ci, &Nightly::find(&ci.sh)?, Step::Asan)?;
    Ok(tests
        .arg(debug_checks::FEATURE)
        .env("RUSTFLAGS", ASAN_FLAGS)
        .env("ASAN_OPTIONS", asan_options()))
}

pub(super) fn asan_options() -> String {
    format!("{SANITIZER_OPTIONS} detect_stack_use_after_return=1")
}

pub(super) fn thread_sanitizer(ci: &Ci) -> Result<Outcome> {
    let nightly = Nightly::find(&ci.sh)?;
    let tests = sanitized_tests(ci, &nightly, Step::Tsan)?;
    if nightly.has_std_source()? {
        let tests = tests.arg("-Zbuild-std").env("RUSTFLAGS", "-Zsanitizer=thread");
        tests.args(NOT_RAYON).env("TSAN_OPTIONS", SANITIZER_OPTIONS).run()?;
        return Ok(Outcome::Passed(Some("std instrumented; rayon tests skipped".to_owned())));
    }

    let install = "rustup component add --toolchain nightly rust-src";
    // Suppressions go by function name, and only the symbolizer knows those.
    ensure!(works(cmd!(ci.sh, "llvm-symbolizer --version")), NotRun::missing("rust-src", install));
    let suppressions = ci.workspace.root.join("xtask/tsan-suppressions.txt");
    let suppressions = suppressions.display();
    let result = tests
        .args(NOT_RAYON)
        .args(["--skip", "contended_mutex", "--test-threads=1"])
        .env("RUSTFLAGS", "-Zsanitizer=thread -Cunsafe-allow-abi-mismatch=sanitizer")
        .env("TSAN_OPTIONS", format!("{SANITIZER_OPTIONS} suppressions=\"{suppressions}\""))
        .run();
    if result.is_err() {
        eprintln!("note: std is not instrumented, so a report may be false: see {suppressions}");
    }
    result?;
    Ok(Outcome::Passed(Some(format!(
        "rayon and mutex tests skipped; std not instrumented, for that, `{install}`"
    ))))
}

/// The host's target, if it has the sanitizer.
pub(super) fn sanitizer_target(nightly: &Nightly<'_>, sanitizer: Step) -> Result<String> {
    let host = nightly.print("host-tuple")?;
    let runtime = format!("_rt.{}.", sanitizer.name());
    let mut libraries = fs::read_dir(nightly.print("target-libdir")?)?.flatten();
    ensure!(
        libraries.any(|file| file.file_name().to_string_lossy().contains(&runtime)),
        NotRun(format!("Rust ships no runtime for {host}; use Linux or macOS"))
    );
    Ok(host)
}

/// `cargo test` on the libraries' unit and integration tests.
fn sanitized_tests<'a>(ci: &Ci, nightly: &Nightly<'a>, sanitizer: Step) -> Result<Cmd<'a>> {
    let host = sanitizer_target(nightly, sanitizer)?;
    let tests = ci.workspace.libraries().flat_map(|package| {
        let dir = ci.workspace.root.join(&package.dir).join("tests");
        // One thread cannot race, and this sanitizer is slow.
        package.tests.iter().filter(move |test| {
            let sources = [dir.join(test), dir.join(format!("{test}.rs"))];
            sanitizer != Step::Tsan || sources.iter().any(|path| mentions_threads(path))
        })
    });
    let tests = tests.filter(|test| ![LOOM, COMPILE_FAIL].contains(&test.as_str()));
    // Naming the target keeps the flags away from build scripts and procedural macros.
    Ok(nightly
        .tool("cargo")
        .args(["test", "--no-fail-fast", "--target", &host, "--lib"])
        .args(library_flags(ci))
        .args(tests.flat_map(|test| ["--test", test]))
        .env("CARGO_TARGET_DIR", ci.target_dir(sanitizer)))
}

/// Whether a file, or any in a folder, has the word.
fn mentions_threads(path: &Path) -> bool {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().any(|entry| mentions_threads(&entry.path())),
        Err(_) => fs::read_to_string(path).is_ok_and(|source| source.contains("thread")),
    }
}

pub(super) fn miri(ci: &Ci) -> Result<Outcome> {
    let install = "rustup toolchain install nightly --component miri,rust-src";
    let miri = || Nightly::find(&ci.sh).map(|nightly| nightly.tool("cargo").arg("miri"));
    ensure!(
        miri().is_ok_and(|miri| works(miri.arg("--version"))),
        NotRun::missing("Miri", install)
    );
    // Isolation is off because proptest asks for the working directory.
    let flags = "-Zmiri-strict-provenance -Zmiri-disable-isolation";
    miri()?
        .args(["test", "--no-fail-fast"])
        .args(library_flags(ci))
        .env("MIRIFLAGS", format!("{flags} {}", ci.sh.var("MIRIFLAGS").unwrap_or_default()))
        .env("CARGO_TARGET_DIR", ci.target_dir(Step::Miri))
        .run()?;
    Ok(Outcome::Passed(None))
}

fn library_flags(ci: &Ci) -> impl Iterator<Item = &str> {
    ci.workspace.libraries().flat_map(|package| ["-p", &package.name])
}
