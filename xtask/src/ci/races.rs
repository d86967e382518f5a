//! ThreadSanitizer, on every test of the crates that we publish.
//!
//! No test is picked by its name or its text. One that never mentions a thread can still start some,
//! through a recorder or a parallel start.

use anyhow::Result;

use super::outcome::NotRun;
use super::soundness::{SANITIZER_OPTIONS, sanitized, sanitizer_target, test_programs};
use super::toolchain::{Toolchain, building_std};
use super::{Ci, Outcome, Runner, Step};

const FLAGS: &str = "-Zsanitizer=thread";

pub(super) fn check(ci: &Ci, run: Runner<'_>) -> Result<Outcome> {
    let toolchain = toolchain(ci)?;
    let host = sanitizer_target(&toolchain, Step::Tsan)?;
    let packages = Vec::from_iter(ci.workspace.packages.iter().filter(|it| it.is_published));
    let suppressions = ci.workspace.root.join("xtask/tsan-suppressions.txt");
    let options = format!("{SANITIZER_OPTIONS} suppressions=\"{}\"", suppressions.display());
    // Cargo does not take `--doc` together with other targets.
    let runs = [test_programs(&packages), vec!["--doc"]].map(|targets| {
        run(building_std(sanitized(ci, &toolchain, Step::Tsan, &packages)?, &host)
            .args(targets)
            .envs([("RUSTFLAGS", FLAGS), ("RUSTDOCFLAGS", FLAGS), ("TSAN_OPTIONS", &options)]))
    });
    runs.into_iter().collect::<Result<()>>()?;
    Ok(Outcome::Passed(Some(format!("with an instrumented std, on Rust {}", toolchain.version))))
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
