//! `malloc-programs`: the wall time of the machine's own programs, a game among them.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use keel_replay::replay::median;

use super::libraries::{Environment, environments};
use super::{ROUNDS, Results, Runs, fill};
use crate::board::{Row, Stop};

const WORKS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/malloc");

struct Program {
    name: &'static str,
    /// Debian's.
    package: &'static str,
    arguments: &'static str,
}

/// Each runs in [`WORKS`].
const PROGRAMS: [Program; 3] = [
    Program {
        name: "supertuxkart",
        package: "supertuxkart",
        arguments: "--no-graphics --no-sound --profile-time=30 --track=lighthouse --numkarts=4 --seed=1",
    },
    Program { name: "g++", package: "g++", arguments: "-std=c++17 -S -o /dev/null scene.cpp" },
    Program { name: "python3", package: "python3", arguments: "assets.py" },
];

pub(super) fn row() -> Row {
    let names = PROGRAMS.map(|program| program.name.to_owned());
    fill(Row::new("malloc-programs", 1.03), &names, 0.97, measure)
}

/// The system's own comes first, since one in `PATH` may be a script that starts it.
fn find(program: &Program) -> Result<PathBuf, Stop> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders =
        ["/usr/bin", "/usr/games"].map(PathBuf::from).into_iter().chain(env::split_paths(&path));
    let Program { name, package, .. } = program;
    let why =
        || Stop::Lacks(format!("{name} is missing; install it, which is `{package}` in Debian"));
    folders.map(|folder| folder.join(name)).find(|file| file.is_file()).ok_or_else(why)
}

fn measure() -> Result<Results, Stop> {
    let environments = environments()?;
    let files = PROGRAMS.iter().map(find).collect::<Result<Vec<_>, _>>()?;
    // The game's settings go here, and not among the user's.
    let home = env::temp_dir().join(format!("keel-malloc-programs-{}", std::process::id()));
    let python = &files[2];
    let take_turns = |(program, file): (&Program, &PathBuf)| {
        let run = |variables| run(python, &home, variables, file, program.arguments);
        // This reads the program's files into memory.
        run(&[])?;
        let mut all = vec![(Vec::new(), Vec::new()); environments.len()];
        for (round, turn) in
            (0..ROUNDS).flat_map(|round| (0..environments.len()).map(move |turn| (round, turn)))
        {
            let index = (round + turn) % environments.len();
            let (time, peak) = run(environments[index])?;
            all[index].0.push(time);
            all[index].1.push(peak);
        }
        Ok(Vec::from_iter(
            all.into_iter().map(|(times, peaks)| Runs { times, peak_bytes: median(peaks) }),
        ))
    };
    let results = PROGRAMS.iter().zip(&files).map(take_turns).collect();
    let _ = std::fs::remove_dir_all(home);
    results
}

/// Gives the time in nanoseconds, and the peak resident bytes. On Linux a process's peak starts at that of
/// the one which started it, so a small script does that.
fn run(
    python: &Path,
    home: &Path,
    variables: Environment,
    file: &Path,
    arguments: &str,
) -> Result<(f64, f64), Stop> {
    let mut command = Command::new(python);
    command
        .args(["-S", "measure.py"])
        .args(variables.iter().map(|(name, value)| format!("{name}={value}")));
    command
        .arg("--")
        .arg(file)
        .args(arguments.split(' '))
        .current_dir(WORKS)
        .env("SDL_VIDEODRIVER", "dummy");
    command.envs(
        ["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"].map(|name| (name, home)),
    );
    let output =
        command.output().map_err(|why| format!("cannot run {}: {why}", python.display()))?;
    let [said, errors] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    let figures = said
        .trim()
        .split_once(' ')
        .and_then(|(time, peak)| time.parse().ok().zip(peak.parse().ok()));
    figures.ok_or_else(|| {
        Stop::Failed(format!("{} with {variables:?}: {}", file.display(), errors.trim()))
    })
}
