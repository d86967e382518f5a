//! `cargo xtask platforms`: tests or builds the libraries for other systems than this one.

mod emulators;
mod limits;
mod suite;
mod target;

use std::process::ExitCode;

use anyhow::Result;
use xshell::Shell;

use crate::ci::outcome::{Outcome, Verdict, timed};
use crate::workspace::Workspace;
use target::Target;

/// Says what it did, for the summary.
type Check = fn(&Host) -> Result<String>;

const PLATFORMS: [(&str, Check); 9] = [
    ("windows", emulators::windows),
    ("aarch64", |host| emulators::aarch64(host, None)),
    ("aarch64-16k", |host| emulators::aarch64(host, Some(16 << 10))),
    ("aarch64-64k", |host| emulators::aarch64(host, Some(64 << 10))),
    ("i686", emulators::i686),
    ("wasi", emulators::wasi),
    ("wasm", emulators::bare_wasm),
    ("macos", macos),
    ("bare-metal", bare_metal),
];

/// The shell is at the workspace's root.
struct Host {
    sh: Shell,
    workspace: Workspace,
}

pub(crate) fn names() -> [&'static str; PLATFORMS.len()] {
    PLATFORMS.map(|(name, _)| name)
}

/// Checks the `selected` platforms, which must all run. With none, checks each that can.
pub(crate) fn run(selected: &[String]) -> Result<ExitCode> {
    let sh = Shell::new()?;
    let workspace = Workspace::load(&sh)?;
    sh.change_dir(&workspace.root);
    let host = Host { sh, workspace };

    let mut verdicts = Vec::new();
    for (name, check) in PLATFORMS {
        let required = selected.iter().any(|selected| selected == name);
        if required || selected.is_empty() {
            eprintln!("\n== {name}");
            let (outcome, took) = timed(|| Ok(Outcome::Passed(Some(check(&host)?))));
            verdicts.push(Verdict { step: name, required, outcome, took });
        }
    }
    println!();
    verdicts.iter().for_each(|verdict| println!("{verdict}"));
    Ok(if verdicts.iter().any(Verdict::fails) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Libraries need no linker, and so none of Apple's SDK.
fn macos(host: &Host) -> Result<String> {
    let packages = host.workspace.libraries().flat_map(|package| ["-p", &package.name]);
    Target::find(host, "aarch64-apple-darwin")?.cargo("build").args(packages).run()?;
    Ok("built, not run".to_owned())
}

/// This target has no 64-bit atomics.
fn bare_metal(host: &Host) -> Result<String> {
    let crates = host.workspace.libraries().filter(|package| package.has_feature("std"));
    let packages = crates.flat_map(|package| ["-p", &package.name]);
    let target = Target::find(host, "thumbv7em-none-eabihf")?;
    target.cargo("build").arg("--no-default-features").args(packages).run()?;
    Ok("built without std, not run".to_owned())
}
