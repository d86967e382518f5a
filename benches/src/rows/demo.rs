//! The demo's frames beside its twin's, which run on the scoreboard's global allocator.

#[allow(dead_code, reason = "the demo's report uses the rest")]
#[path = "../../../crates/engine-facade/examples/demo/game/mod.rs"]
mod game;

use std::sync::mpsc;

use crate::allocators::{Mimalloc, STD};
use crate::board::{Case, Row, Sampled, Unit};
use game::keel::{Journal, KeelGame};
use game::twin::Twin;
use game::{Game, Settings, percentile};

pub(super) fn rows() -> Vec<Row> {
    let keel = || KeelGame::start(Settings::FULL, &Journal::default()).expect("the demo starts");
    vec![
        Row::new("demo-frame", 1.1).case(
            Case::new("99th-percentile frame")
                .keel("Engine", move || slow_frame(keel))
                .peer(STD, || slow_frame(|| Twin::new(Settings::FULL)))
                .wants::<Mimalloc>(),
        ),
    ]
}

/// A turn plays on for the length of a level, so both sides play the same frames in each round.
/// Each frame has one tick, and the engine's clock is simulated, so that neither side sleeps.
fn slow_frame<G: Game>(start: impl FnOnce() -> G + Send + 'static) -> Sampled {
    let (ask, turns) = mpsc::channel();
    let (answer, results) = mpsc::channel();
    let (ready, warmed_up) = mpsc::channel();
    // An engine stays on the thread that started it, so the game lives inside its thread pool.
    let threads = game::threads().expect("the threads start");
    threads.spawn(move || {
        let mut game = start();
        game.warm_up();
        ready.send(()).expect("the row waits for the warm-up");
        for () in turns {
            let frames = 0..Settings::FULL.ticks_per_level;
            let times: Vec<_> = frames.map(|_| game.time_frame()).collect();
            answer.send(percentile(&times, 99)).expect("the row waits for the turn");
        }
    });
    warmed_up.recv().expect("the game warms up");
    Sampled::new(Unit::Nanoseconds, move || {
        let _alive = &threads;
        ask.send(()).expect("the game waits for its turn");
        results.recv().expect("the game plays its turn").as_nanos() as f64
    })
}
