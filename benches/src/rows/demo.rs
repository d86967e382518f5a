//! The demo's frames beside its twin's, which run on the scoreboard's global allocator, mimalloc.

#[allow(dead_code, reason = "the demo's report uses the rest")]
#[path = "../../../crates/engine-facade/examples/demo/game/mod.rs"]
mod game;

use crate::board::{Case, Row, Sampled, Unit};
use game::keel::{Journal, KeelGame};
use game::twin::Twin;
use game::{Game, Settings, percentile};

pub(super) fn rows() -> Vec<Row> {
    let keel = || KeelGame::start(Settings::FULL, &Journal::default()).expect("the demo starts");
    vec![
        Row::new("demo-frame", 1.3).case(
            Case::new("99th-percentile frame")
                .keel("Engine", move || slow_frame(keel()))
                .peer("std on mimalloc", || slow_frame(Twin::new(Settings::FULL))),
        ),
    ]
}

/// A turn plays on for the length of a level, so both sides play the same frames in each round.
fn slow_frame(mut game: impl Game + 'static) -> Sampled {
    game.warm_up();
    Sampled::new(Unit::Nanoseconds, move || {
        let frames = 0..Settings::FULL.frames_per_level;
        let times: Vec<_> = frames.map(|_| game.time_frame()).collect();
        percentile(&times, 99).as_nanos() as f64
    })
}
