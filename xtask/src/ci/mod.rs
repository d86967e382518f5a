//! `cargo xtask ci`: runs the steps and says how each went.

mod browser;
mod c;
mod debug_checks;
mod early;
mod features;
mod layering;
mod lints;
pub(crate) mod miri;
mod modules;
mod no_std;
pub(crate) mod outcome;
mod program;
mod races;
pub(crate) mod soak;
pub(crate) mod soundness;
mod targets;
pub(crate) mod tests;
pub(crate) mod toolchain;
mod window;

use std::cell::Cell;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use clap::{ValueEnum, builder::PossibleValue};
use xshell::{Cmd, Shell};

use crate::workspace::Workspace;
use early::Early;
use outcome::{NotRun, Outcome, Verdict, timed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Fmt,
    Layering,
    Clippy,
    /// Clippy for another system.
    Lint(&'static targets::Target),
    Features,
    Nightly,
    NoStd,
    Test,
    Browser,
    Window,
    C,
    Doc,
    Loom,
    DebugChecks,
    Asan,
    Tsan,
    /// Each sanitizer on the tests that take too long for every change.
    AsanRest,
    TsanRest,
    Miri,
}

impl Step {
    fn name(self) -> &'static str {
        match self {
            Self::Fmt => "fmt",
            Self::Layering => "layering",
            Self::Clippy => "clippy",
            Self::Lint(target) => target.step,
            Self::Features => "features",
            Self::Nightly => "nightly",
            Self::NoStd => "no-std",
            Self::Test => "test",
            Self::Browser => "browser",
            Self::Window => "window",
            Self::C => "c",
            Self::Doc => "doc",
            Self::Loom => "loom",
            Self::DebugChecks => "debug-checks",
            Self::Asan => "asan",
            Self::Tsan => "tsan",
            Self::AsanRest => "asan-rest",
            Self::TsanRest => "tsan-rest",
            Self::Miri => "miri",
        }
    }

    /// A step that `is_named` on the command line may go to more trouble to run.
    /// The steps that can start [early] give their long commands to `run`.
    fn run(self, ci: &Ci, is_named: bool, run: Runner<'_>) -> Result<Outcome> {
        match self {
            Self::Fmt => lints::format(ci),
            Self::Layering => layering::check(ci),
            Self::Clippy => lints::clippy(ci),
            Self::Lint(target) => target.lint(ci, is_named),
            Self::Features => features::on_stable(ci),
            Self::Nightly => features::with_stds_allocator(ci, run),
            Self::NoStd => no_std::check(ci),
            Self::Test => tests::run(ci),
            Self::Browser => browser::check(ci),
            Self::Window => window::check(ci),
            Self::C => c::check(ci),
            Self::Doc => lints::doc(ci),
            Self::Loom => soundness::loom(ci, run),
            Self::DebugChecks => debug_checks::check(ci),
            Self::Asan => soundness::address_sanitizer(ci, run),
            Self::Tsan => races::check(ci, run),
            Self::AsanRest | Self::TsanRest if !is_named => {
                bail!(NotRun("it takes minutes; run it with `cargo xtask sanitize`".to_owned()))
            }
            Self::AsanRest => soundness::address_sanitizer_on_rest(ci, run),
            Self::TsanRest => races::check_rest(ci, run),
            Self::Miri => miri::check(ci, &[]),
        }
    }
}

impl ValueEnum for Step {
    /// In the order they run: the quick ones first.
    fn value_variants<'a>() -> &'a [Self] {
        use Step::*;
        static STEPS: LazyLock<Vec<Step>> = LazyLock::new(|| {
            let mut steps = vec![Fmt, Layering, Clippy];
            steps.extend(targets::TARGETS.iter().map(Lint));
            steps.extend([Features, NoStd, Test, Browser, Window, C, Doc]);
            steps.extend([Loom, DebugChecks, Asan, Tsan, Nightly, AsanRest, TsanRest, Miri]);
            steps
        });
        &STEPS
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(self.name().into())
    }
}

/// Runs a command, and decides where its output goes.
type Runner<'a> = &'a dyn Fn(Cmd<'_>) -> Result<()>;

/// What every step works with. The shell is at the workspace's root.
struct Ci {
    sh: Shell,
    workspace: Workspace,
    /// Whether an earlier step has built what `cargo test --workspace` does.
    has_built_tests: Cell<bool>,
}

impl Ci {
    fn new() -> Result<Self> {
        let sh = Shell::new()?;
        let workspace = Workspace::load(&sh)?;
        sh.change_dir(&workspace.root);
        Ok(Self { sh, workspace, has_built_tests: Cell::new(false) })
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
    let is_named = |step: &Step| selected.contains(step) || required.contains(step);
    let is_wanted = |step: &&Step| selected.is_empty() || is_named(step);
    let steps = Vec::from_iter(Step::value_variants().iter().filter(is_wanted).copied());
    // The first step has nothing to wait for, so it shows its output as it goes.
    let early = Early::start(&steps[1..]);

    let mut verdicts = Vec::new();
    for step in steps {
        eprintln!("\n== {}", step.name());
        let run_now = || timed(|| step.run(&ci, is_named(&step), &|command| Ok(command.run()?)));
        let (outcome, took) = early.finish(&ci, step).unwrap_or_else(run_now);
        let required = required.contains(&step);
        verdicts.push(Verdict { step: step.name(), required, outcome, took });
    }
    println!();
    verdicts.iter().for_each(|verdict| println!("{verdict}"));
    Ok(if verdicts.iter().any(Verdict::fails) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
