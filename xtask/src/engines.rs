//! Keel under Bevy, rapier and wgpu. Their package is outside the workspace, so nothing else
//! resolves or builds them.

use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::workspace::Workspace;

pub(crate) const MANIFEST: &str = "benches/engines/Cargo.toml";
pub(crate) const WINDOW_MANIFEST: &str = "benches/engines/window/Cargo.toml";
/// All but the last run by default.
pub(crate) const PARTS: [&str; 6] = ["tracy", "bevy", "faults", "gpu", "game", "clippy"];
/// `gpu-check`'s exit code when it finds no adapter.
const NO_ADAPTER: i32 = 77;

/// Fails unless every part ran and passed. A failure does not stop the later parts.
pub(crate) fn run(selected: &[String]) -> Result<ExitCode> {
    let workspace = Workspace::load(&Shell::new()?)?;
    let mut parts = Vec::from_iter(selected.iter().map(String::as_str));
    if parts.is_empty() {
        parts.extend(&PARTS[..PARTS.len() - 1]);
    }
    let (mut summary, mut code) = (String::new(), ExitCode::SUCCESS);
    for part in parts {
        eprintln!("\n== {part}");
        let verdict = run_part(&workspace, part);
        if verdict.is_err() {
            code = ExitCode::FAILURE;
        }
        let verdict = verdict.map_or_else(|error| format!("{error:#}"), |()| "passed".into());
        summary += &format!("\n{part:8}{verdict}");
    }
    println!("{summary}");
    Ok(code)
}

fn run_part(workspace: &Workspace, part: &str) -> Result<()> {
    let cargo = |words| cargo(workspace, words);
    match part {
        "tracy" => share_one_tracy_client(workspace),
        "bevy" => succeed(&mut cargo("run --features bevy --bin in-bevy")),
        "faults" => find_planted_faults(workspace),
        "gpu" => succeed(&mut cargo("run --features gpu --bin gpu-check")),
        "game" => {
            succeed(&mut build_games(workspace))?;
            succeed(cargo("run --bin compare").arg("--").arg(workspace.target_dir.join("release")))
        }
        "clippy" => {
            let deny = ["--", "-D", "warnings"];
            succeed(cargo("clippy --features bevy,game,gpu --all-targets").args(deny))?;
            succeed(cargo_on(workspace, WINDOW_MANIFEST, "clippy").args(deny))
        }
        _ => unreachable!("`{part}` is not a part"),
    }
}

/// The first two findings of the report must name the two lines that the program marks.
fn find_planted_faults(workspace: &Workspace) -> Result<()> {
    const SOURCE: &str = include_str!("../../benches/engines/src/bin/planted-faults.rs");
    let report = workspace.target_dir.join("planted-faults.html");
    succeed(
        cargo(workspace, "run --features bevy --bin planted-faults").env("KEEL_REPORT", &report),
    )?;
    let page = std::fs::read_to_string(&report)?;
    let (_, rest) =
        page.split_once("\"findings\":").context("failed: the report has no findings")?;
    let mut values = serde_json::Deserializer::from_str(rest).into_iter::<serde_json::Value>();
    let findings = values.next().context("failed: the report is cut short")??;
    for (place, mark) in ["// The leak.", "// The churn."].into_iter().enumerate() {
        let line = 1 + SOURCE.lines().position(|line| line.ends_with(mark)).context(mark)?;
        let sentence = findings[place]["text"].as_str().unwrap_or_default();
        eprintln!("{sentence}");
        let is_named = sentence.contains(&format!("planted-faults.rs:{line} "));
        ensure!(
            is_named,
            "failed: finding {} of {} is not line {line}",
            place + 1,
            report.display()
        );
    }
    Ok(())
}

/// Two versions of the client in one program would define each of its C symbols twice.
fn share_one_tracy_client(workspace: &Workspace) -> Result<()> {
    let (sh, manifest) = (Shell::new()?, workspace.root.join(MANIFEST));
    // Cargo refuses the bare name if two versions have it.
    let users = cmd!(sh, "cargo tree --manifest-path {manifest} --features tracy")
        .args(["--invert", "tracy-client-sys"])
        .read()?;
    eprintln!("{users}");
    for user in ["engine-facade", "bevy_log"] {
        ensure!(users.contains(user), "failed: {user} does not use the client");
    }
    Ok(())
}

/// Puts the game's programs beside the scoreboard, which looks for them there.
pub(crate) fn build_games(workspace: &Workspace) -> Command {
    cargo(workspace, "build --release --features game --bin game-*")
}

fn cargo(workspace: &Workspace, words: &str) -> Command {
    cargo_on(workspace, MANIFEST, words)
}

fn cargo_on(workspace: &Workspace, manifest: &str, words: &str) -> Command {
    let mut command = Command::new("cargo");
    command.args(words.split(' ')).arg("--manifest-path").arg(workspace.root.join(manifest));
    command.arg("--target-dir").arg(&workspace.target_dir);
    command
}

fn succeed(command: &mut Command) -> Result<()> {
    let status = command.status().context("not run: cannot start cargo")?;
    ensure!(
        status.code() != Some(NO_ADAPTER),
        "not run: no Vulkan adapter; Debian's mesa-vulkan-drivers has one that needs no GPU"
    );
    ensure!(status.success(), "failed: {status}");
    Ok(())
}

#[cfg(test)]
mod tests {
    fn without_indentation(code: &str) -> String {
        code.lines().map(|line| format!("{}\n", line.trim())).collect()
    }

    #[test]
    fn every_recipe_is_quoted_from_the_programs() {
        let page = include_str!("../../docs/engines.md");
        let sources = without_indentation(concat!(
            include_str!("../../benches/engines/src/bin/game-keel-tracked.rs"),
            include_str!("../../benches/engines/src/game/on_keel.rs"),
            include_str!("../../benches/engines/src/gpu/meshes.rs"),
            include_str!("../../benches/engines/src/gpu/churn.rs"),
            include_str!("../../benches/engines/src/bin/in-bevy.rs"),
            include_str!("../../benches/engines/window/src/main.rs"),
        ));
        let blocks = Vec::from_iter(page.split("```rust").skip(1));
        assert!(!blocks.is_empty());
        for block in blocks {
            let code = block.split("```").next().unwrap();
            for excerpt in without_indentation(code.trim()).split("\n\n") {
                assert!(sources.contains(excerpt), "not in the programs:\n{excerpt}");
            }
        }
    }
}
