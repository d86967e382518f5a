//! `cargo xtask bench` and `cargo xtask replay`: each builds its program with the peers that this
//! machine can build, and runs it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, bail};
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::engines;
use crate::peers::Peers;
use crate::programs::{cargo, exit_code, run};
use crate::quiet_build::{self, Build};
use crate::workspace::Workspace;

/// The rows, and the study, whose runs are made by the `replay` program.
const TRACE_ROWS: &[&str] = &[
    "frame-times",
    "paced-frames",
    "paced-worst",
    "paced-growth",
    "global-traces",
    "global-worst-frame",
    "global-memory",
    "malloc-traces",
];

/// Where a short loop happens to lie changes its time by up to a quarter, even between two contenders
/// with the same instructions. With fat LTO this flag on the program reaches the loops of them all.
const ALIGNED_LOOPS: &str = "-Cllvm-args=-align-loops=64";

pub(crate) fn replay(args: &[OsString]) -> Result<ExitCode> {
    let mut builder = Builder::new()?;
    let replay = builder.program("replay", &[])?;
    run(Command::new(replay).args(args).envs(builder.peers.reasons()))
}

pub(crate) fn scoreboard(args: &[OsString], with_criterion: bool) -> Result<ExitCode> {
    let mut builder = Builder::new()?;
    let program = builder.program("scoreboard", &[ALIGNED_LOOPS])?;
    // The scoreboard checks the arguments and picks the rows.
    let list = Command::new(&program).arg("--list").args(args).stderr(Stdio::inherit()).output();
    let list = list.context("cannot start the scoreboard")?;
    if !list.status.success() {
        return Ok(exit_code(list.status));
    }
    let rows = Vec::from_iter(str::from_utf8(&list.stdout)?.lines());
    let mut scoreboard = Command::new(program);
    scoreboard.args(args).envs(builder.peers.reasons());

    // Some rows start other programs. Those are slow to link, so they are built only when needed.
    if TRACE_ROWS.iter().any(|row| rows.contains(row)) {
        builder.program("replay", &[])?;
    }
    if rows.iter().any(|row| row.starts_with("malloc-")) {
        builder.mallocs()?;
    }
    if rows.contains(&"global-programs") {
        builder.with_peers("the programs of global-programs", &[], |peers| {
            // With `benches`, the dependencies keep their features, so no peer is built twice.
            let mut command = cargo("build --release -p benches -p programs");
            let allocators = ["keel", "system"].into_iter().chain(peers.built_global());
            command.args(allocators.map(|name| format!("--bin=programs-{name}")));
            command
        })?;
    }
    if rows.iter().any(|row| row.starts_with("real-engine") || *row == "profiled-engine") {
        scoreboard.envs(builder.games()?.map(|why| ("KEEL_WITHOUT_ENGINES", why)));
    }
    if with_criterion && !rows.is_empty() {
        let mut criterion = cargo("bench -p benches --features criterion --bench rows");
        criterion.args(builder.peers.features()).arg("--").arg(format!("^({})/", rows.join("|")));
        let code = run(&mut criterion)?;
        if code != ExitCode::SUCCESS {
            return Ok(code);
        }
    }
    run(&mut scoreboard)
}

struct Builder {
    workspace: Workspace,
    peers: Peers,
}

impl Builder {
    fn new() -> Result<Self> {
        Ok(Self { workspace: Workspace::load(&Shell::new()?)?, peers: Peers::find() })
    }

    /// Builds a program of the package `benches`, and says where it is.
    fn program(&mut self, name: &str, rustc_flags: &[&str]) -> Result<PathBuf> {
        let command = |_: &Peers| cargo(&format!("rustc --release -p benches --bin {name}"));
        self.with_peers(&format!("the {name}"), rustc_flags, command)?
            .pop()
            .context("cargo built no program")
    }

    /// Builds with every peer that is left, and again without those whose own build fails.
    fn with_peers(
        &mut self,
        what: &str,
        rustc_flags: &[&str],
        build: impl Fn(&Peers) -> Command,
    ) -> Result<Vec<PathBuf>> {
        let mut label = what.to_owned();
        loop {
            let mut command = build(&self.peers);
            command.args(self.peers.features());
            let said = match quiet_build::run(&label, command, rustc_flags)? {
                Build::Done(programs) => return Ok(programs),
                Build::Failed(said) => said,
            };
            // Each try has fewer peers, and so a log of its own.
            let log = self.save_log(&format!("{}-peers", self.peers.built().len()), &said)?;
            if !self.peers.leave_out_blamed(&said, &log) {
                eprint!("{said}");
                bail!("cannot build {what}");
            }
            label = format!("{what} with fewer peers");
        }
    }

    /// Builds the game of `real-engine`, or says why it cannot. Its engines have their own demands
    /// on the compiler, which are no reason to give up the other rows.
    fn games(&self) -> Result<Option<String>> {
        let command = if self.peers.built().contains(&"mimalloc") {
            engines::build_games(&self.workspace)
        } else {
            let mut command = cargo("build --release --features game-in-rust");
            command.args(["--bin=game-keel-tracked", "--bin=game-keel", "--bin=game-system"]);
            command.arg("--manifest-path").arg(self.workspace.root.join(engines::MANIFEST));
            command.arg("--target-dir").arg(&self.workspace.target_dir);
            command
        };
        let Build::Failed(said) = quiet_build::run("the game of real-engine", command, &[])? else {
            return Ok(None);
        };
        let log = self.save_log("engines", &said)?;
        Ok(Some(format!("its game on bevy_ecs and rapier did not build; see {}", log.display())))
    }

    /// Builds Keel's `malloc`, and the mimalloc of the other rows as a library to preload, since a
    /// system's own is often years older.
    fn mallocs(&self) -> Result<()> {
        if !cfg!(target_os = "linux") {
            return Ok(());
        }
        let build = cargo("build --release -p keel-malloc");
        if let Build::Failed(said) = quiet_build::run("Keel's malloc", build, &[])? {
            eprint!("{said}");
            bail!("cannot build Keel's malloc");
        }
        if !self.peers.built().contains(&"mimalloc") {
            return Ok(());
        }
        let sh = Shell::new()?;
        let metadata = cmd!(sh, "cargo metadata --format-version 1 --filter-platform host-tuple")
            .quiet()
            .read()?;
        let metadata: Value = serde_json::from_str(&metadata)?;
        let mut packages = metadata["packages"].as_array().into_iter().flatten();
        let package = packages.find(|package| package["name"] == "libmimalloc-sys");
        let manifest = package.and_then(|package| package["manifest_path"].as_str());
        let source = Path::new(manifest.context("no libmimalloc-sys")?).with_file_name("mimalloc");
        let library = self.workspace.target_dir.join("release/libmimalloc.so");
        // These are the flags of mimalloc's own release build.
        let flags = "-O3 -DNDEBUG -DMI_MALLOC_OVERRIDE -DMI_SHARED_LIB -DMI_SHARED_LIB_EXPORT -shared -fPIC \
            -fvisibility=hidden -ftls-model=initial-exec -fno-builtin-malloc -pthread".split(' ');
        let compile =
            cmd!(sh, "cc {flags...} -I{source}/include {source}/src/static.c -o {library}");
        compile.quiet().run().context("cannot build mimalloc as a library")
    }

    fn save_log(&self, name: &str, said: &str) -> Result<PathBuf> {
        let directory = &self.workspace.target_dir;
        let log = directory.join(format!("build-{name}.log"));
        let saved = fs::create_dir_all(directory).and_then(|()| fs::write(&log, said));
        saved.with_context(|| format!("cannot write {}", log.display()))?;
        Ok(log)
    }
}
