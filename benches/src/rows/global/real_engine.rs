//! `real-engine` and `real-engine-memory`: the game in `benches/engines`, which is built once for
//! each version.

#[allow(dead_code, reason = "`cargo xtask engines` prints the rest")]
#[path = "../../../engines/src/bin/compare/turns.rs"]
mod turns;

use std::cell::LazyCell;
use std::rc::Rc;

use super::sibling;
use crate::allocators::{Mimalloc, Named};
use crate::board::{Case, Figure, Recorded, Role, Row, Stop, Unit};
use turns::{ROUNDS, SHORT_GAME, Turn, VERSIONS};

const ROLES: [Role; VERSIONS.len()] = [Role::Keel, Role::Shown, Role::Peer, Role::Peer];

pub(super) fn rows() -> [Row; 2] {
    let is_built = |&((_, program), _): &_| Mimalloc::BUILT || program != "game-mimalloc";
    let versions = Vec::from_iter(VERSIONS.into_iter().zip(ROLES).filter(is_built));
    let programs = Vec::from_iter(versions.iter().map(|&((_, program), _)| program));
    let played = Rc::new(LazyCell::new(move || play(&programs)));
    let case = |name: &str, figure: fn(&Turn) -> Figure| {
        let case = Case::new(name).rounds(ROUNDS).wants::<Mimalloc>();
        versions.iter().enumerate().fold(case, |case, (version, &((name, _), role))| {
            let played = Rc::clone(&played);
            case.with(role, name, move || {
                let turns = &played.as_ref().as_ref().expect("the row needs the runs")[version];
                Recorded::new(turns.iter().map(figure).collect())
            })
        })
    };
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
    [frames, memory].map(|row| {
        let played = Rc::clone(&played);
        row.needs(move || played.as_ref().as_ref().map(drop).map_err(Stop::clone))
    })
}

fn play(programs: &[&str]) -> Result<Vec<Vec<Turn>>, Stop> {
    // `cargo xtask` sets this when the game does not build. Older programs may still lie here.
    if let Ok(why) = std::env::var("KEEL_WITHOUT_ENGINES") {
        return Err(Stop::Lacks(why));
    }
    let programs = programs.iter().copied().map(sibling).collect::<Result<Vec<_>, _>>()?;
    Ok(turns::play(SHORT_GAME, ROUNDS, &programs)?)
}

fn time(value: f64, raw_max: Option<f64>) -> Figure {
    Figure { value, unit: Unit::Nanoseconds, raw_max }
}
