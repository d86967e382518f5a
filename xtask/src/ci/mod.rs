//! `cargo xtask ci`: runs the steps and says how each went.

mod browser;
mod debug_checks;
mod early;
mod features;
mod layering;
mod no_std;
pub(crate) mod outcome;
mod semver;
pub(crate) mod soak;
pub(crate) mod soundness;
pub(crate) mod tests;
pub(crate) mod toolchain;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{ValueEnum, builder::PossibleValue};
use xshell::{Cmd, Shell, cmd};

use crate::workspace::Workspace;
use early::Early;
use outcome::{Outcome, Verdict, timed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Fmt,
    Layering,
    Clippy,
    Features,
    Nightly,
    NoStd,
    Test,
    Browser,
    Doc,
    Semver,
    Loom,
    DebugChecks,
    Asan,
    Tsan,
    Miri,
}

impl Step {
    fn name(self) -> &'static str {
        match self {
            Self::Fmt => "fmt",
            Self::Layering => "layering",
            Self::Clippy => "clippy",
            Self::Features => "features",
            Self::Nightly => "nightly",
            Self::NoStd => "no-std",
            Self::Test => "test",
            Self::Browser => "browser",
            Self::Doc => "doc",
            Self::Semver => "semver",
            Self::Loom => "loom",
            Self::DebugChecks => "debug-checks",
            Self::Asan => "asan",
            Self::Tsan => "tsan",
            Self::Miri => "miri",
        }
    }

    fn run(self, ci: &Ci) -> Result<Outcome> {
        let sh = &ci.sh;
        let passes = |command: Cmd<'_>| Ok(command.run().map(|()| Outcome::Passed(None))?);
        match self {
            Self::Fmt => {
                toolchain::require_component(sh, "fmt", "rustfmt")?;
                for apart in [crate::engines::MANIFEST, &format!("{}/Cargo.toml", crate::fuzz::DIR)]
                {
                    cmd!(sh, "cargo fmt --manifest-path {apart} --check").run()?;
                }
                passes(cmd!(sh, "cargo fmt --all --check"))
            }
            Self::Layering => layering::check(&ci.workspace.packages),
            Self::Clippy => {
                toolchain::require_component(sh, "clippy", "clippy")?;
                let (fuzz, target) = (crate::fuzz::DIR, &ci.workspace.target_dir);
                // libFuzzer's C++ takes long to build, and nothing is linked here.
                cmd!(sh, "cargo clippy --manifest-path {fuzz}/Cargo.toml --no-default-features")
                    .args(["--", "-D", "warnings"])
                    .env("CARGO_TARGET_DIR", target)
                    .run()?;
                passes(cmd!(sh, "cargo clippy --workspace --all-targets -- -D warnings"))
            }
            Self::Features => features::on_stable(ci),
            Self::Nightly => features::on_nightly(ci),
            Self::NoStd => no_std::check(ci),
            Self::Test => tests::run(ci),
            Self::Browser => browser::check(ci),
            Self::Doc => passes(
                cmd!(sh, "cargo doc --workspace --no-deps").env("RUSTDOCFLAGS", "-Dwarnings"),
            ),
            Self::Semver => semver::check(ci),
            Self::Loom => soundness::loom(ci),
            Self::DebugChecks => debug_checks::check(ci),
            Self::Asan => soundness::address_sanitizer(ci),
            Self::Tsan => soundness::thread_sanitizer(ci),
            Self::Miri => soundness::miri(ci),
        }
    }
}

impl ValueEnum for Step {
    /// In the order they run: the quick ones first.
    fn value_variants<'a>() -> &'a [Self] {
        use Step::*;
        &[
            Fmt,
            Layering,
            Clippy,
            Features,
            Nightly,
            NoStd,
            Test,
            Browser,
            Doc,
            Semver,
            Loom,
            DebugChecks,
            Asan,
            Tsan,
            Miri,
        ]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(self.name().into())
    }
}

/// What every step works with. The shell is at the workspace's root.
struct Ci {
    sh: Shell,
    workspace: Workspace,
}

impl Ci {
    fn new() -> Result<Self> {
        let sh = Shell::new()?;
        let workspace = Workspace::load(&sh)?;
        sh.change_dir(&workspace.root);
        Ok(Self { sh, workspace })
    }

    /// A step with its own compiler or flags builds apart, so that it evicts nobody's cache.
    fn target_dir(&self, step: Step) -> PathBuf {
        self.workspace.target_dir.join(step.name())
    }
}

/// Runs the `selected` steps (all, if there are none) and the `required` ones. A failure does not
/// stop the later steps.
pub(crate) fn run(selected: &[Step], required: &[Step]) -> Result<ExitCode> {
    let ci = Ci::new()?;
    let is_wanted =
        |step: &&Step| selected.is_empty() || selected.contains(step) || required.contains(step);
    let steps = Vec::from_iter(Step::value_variants().iter().filter(is_wanted).copied());
    // The longest step starts at once, on the cores that those before it leave idle.
    let mut early = steps[1..].contains(&Step::Asan).then(|| Early::start(&ci)).transpose()?;

    let mut verdicts = Vec::new();
    for step in steps {
        eprintln!("\n== {}", step.name());
        let (outcome, took) = match early.take_if(|_| step == Step::Asan) {
            Some(early) => early.finish(),
            None => timed(|| step.run(&ci)),
        };
        let required = required.contains(&step);
        verdicts.push(Verdict { step: step.name(), required, outcome, took });
    }
    println!();
    verdicts.iter().for_each(|verdict| println!("{verdict}"));
    Ok(if verdicts.iter().any(Verdict::fails) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
