//! `real-engine`, `real-engine-memory` and `profiled-engine`: the game in `benches/engines`, which is
//! built once for each version.

#[allow(dead_code, reason = "`cargo xtask engines` prints the rest")]
#[path = "../../../engines/src/bin/compare/turns.rs"]
mod turns;

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;
use std::{env, fs};

use super::sibling;
use crate::allocators::{Mimalloc, Named};
use crate::board::{Case, Figure, Recorded, Role, Row, Stop, Unit};
use turns::{ROUNDS, SHORT_GAME, Turn, VERSIONS};

/// Each version's role in the first two rows, and in `profiled-engine`.
const ROLES: [[Role; 2]; VERSIONS.len()] = [
    [Role::Keel, Role::Shown],
    [Role::Shown, Role::Keel],
    [Role::Peer, Role::Peer],
    // Without mimalloc it takes that one's place.
    [Role::Peer, if Mimalloc::BUILT { Role::Shown } else { Role::Peer }],
];
/// It sees only the system's allocator.
const HEAPTRACK: (&str, &str) = ("std on system, under heaptrack", "game-system");

pub(super) fn rows() -> [Row; 3] {
    let is_built = |&((_, program), _): &_| Mimalloc::BUILT || program != "game-mimalloc";
    let mut versions = Vec::from_iter(VERSIONS.into_iter().zip(ROLES).filter(is_built));
    let (heaptrack, without_heaptrack) = (heaptrack_library(), versions.len());
    versions.extend(heaptrack.is_some().then_some((HEAPTRACK, [Role::Shown; 2])));
    let programs = Vec::from_iter(versions.iter().map(|&((_, program), _)| program));
    let played = Rc::new(LazyCell::new(move || play(&programs, heaptrack.as_deref())));
    let case_of = |is_profiled: bool, name: &str, figure: fn(&Turn) -> Figure| {
        let versions = &versions[..if is_profiled { versions.len() } else { without_heaptrack }];
        let case = Case::new(name).rounds(ROUNDS).wants::<Mimalloc>();
        versions.iter().enumerate().fold(case, |case, (version, &((name, _), roles))| {
            let played = Rc::clone(&played);
            case.with(roles[usize::from(is_profiled)], name, move || {
                let turns = &played.as_ref().as_ref().expect("the row needs the runs")[version];
                Recorded::new(turns.iter().map(figure).collect())
            })
        })
    };
    let case = |name, figure| case_of(false, name, figure);
    let profiled = Row::new("profiled-engine", 0.97)
        .case(case_of(true, "median frame", |turn| time(turn.steady(50), None)))
        .case(
            case_of(true, "the same, pauses included", |turn| time(turn.raw(50), None)).detail(0.0),
        );
    let frames = Row::new("real-engine", 1.05)
        .case(case("99th-percentile frame", |turn| time(turn.steady(99), None)))
        .case(case("the same, pauses included", |turn| time(turn.raw(99), None)).detail(0.0))
        .case(case("median frame", |turn| time(turn.steady(50), None)).detail(0.0))
        .case(case("worst frame", |turn| time(turn.steady(100), Some(turn.raw(100)))).detail(0.0));
    let peak =
        |turn: &Turn| Figure { value: turn.peak_resident(), unit: Unit::Bytes, raw_max: None };
    let memory =
        Row::new("real-engine-memory", 0.95).case(case("peak resident size", peak)).needs(|| {
            let why = || Stop::Lacks("this system does not tell resident size".to_owned());
            cfg!(target_os = "linux").then_some(()).ok_or_else(why)
        });
    [frames, memory, profiled].map(|row| {
        let played = Rc::clone(&played);
        row.needs(move || played.as_ref().as_ref().map(drop).map_err(Stop::clone))
    })
}

/// What the `heaptrack` command preloads, if that is installed.
fn heaptrack_library() -> Option<PathBuf> {
    let folders = env::var_os("PATH")?;
    let folder = env::split_paths(&folders).find(|folder| folder.join("heaptrack").is_file())?;
    let libraries = ["../lib", "../lib64"]
        .map(|lib| folder.join(lib).join("heaptrack/libheaptrack_preload.so"));
    libraries.into_iter().find(|library| library.is_file())
}

/// With `heaptrack`, the last program runs under it. It writes its raw data to a file, so the command's
/// interpreter and compressor take no time from the game.
fn play(programs: &[&str], heaptrack: Option<&Path>) -> Result<Vec<Vec<Turn>>, Stop> {
    // `cargo xtask` sets this when the game does not build. Older programs may still lie here.
    if let Ok(why) = env::var("KEEL_WITHOUT_ENGINES") {
        return Err(Stop::Lacks(why));
    }
    let programs = programs.iter().copied().map(sibling).collect::<Result<Vec<_>, _>>()?;
    let data = env::temp_dir().join(format!("keel-heaptrack-{}", std::process::id()));
    let prepare = |version: usize, command: &mut Command| {
        if let Some(library) = heaptrack.filter(|_| version == programs.len() - 1) {
            command.env("LD_PRELOAD", library).env("DUMP_HEAPTRACK_OUTPUT", &data);
        }
    };
    let turns = turns::play(SHORT_GAME, ROUNDS, &programs, prepare);
    let _ = fs::remove_file(&data);
    Ok(turns?)
}

fn time(value: f64, raw_max: Option<f64>) -> Figure {
    Figure { value, unit: Unit::Nanoseconds, raw_max }
}
