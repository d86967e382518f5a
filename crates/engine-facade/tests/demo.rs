//! Plays a short game of the demo.
//!
//! Heap calls are counted for the whole process, so no other test may run beside this one.

#[path = "../examples/demo/game/mod.rs"]
#[allow(dead_code, reason = "the full-size game is not played")]
mod game;
#[path = "../examples/demo/race.rs"]
mod race;
#[path = "../examples/demo/report.rs"]
mod report;
#[path = "../examples/demo/streaming.rs"]
#[allow(dead_code, reason = "only the tour streams here")]
mod streaming;
#[path = "../examples/demo/tour.rs"]
#[allow(dead_code, reason = "the whole tour is not run")]
mod tour;

use engine_facade::ManualClock;
use game::Settings;

#[test]
#[cfg_attr(miri, ignore = "too slow")]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn keel_plays_the_twins_game_in_order_with_no_heap_call_on_rayon() {
    test_support::wait_for_the_harness();
    let settings = Settings { emitters: 6, ticks_per_level: 20 };
    // Long enough that jobs sent from outside the thread pool would call the heap.
    let mut outcome = race::run(settings, 140).unwrap();
    // For ThreadSanitizer, rayon's queues are built to call the heap. That run looks only for races.
    if option_env!("RUSTFLAGS").is_some_and(|flags| flags.contains("sanitizer=thread")) {
        (outcome.keel.steady_heap_calls, outcome.keel.loading_heap_calls) = (0, 0);
    }

    assert_eq!(outcome.started, ["World", "Particles", "Collisions", "Score", "Hud"]);
    assert_eq!(outcome.stopped, ["Hud", "Score", "Collisions", "Particles", "World"]);
    assert_eq!(outcome.keel.checksum, outcome.twin.checksum);
    assert_eq!((outcome.keel.steady_heap_calls, outcome.keel.loading_heap_calls), (0, 0));
    assert!(outcome.twin.steady_heap_calls > 0 && outcome.twin.loading_heap_calls > 0);
    assert_eq!(outcome.check(), Ok(()));

    let report = outcome.to_string();
    for expected in [
        "frame 290, tick 290: level 15,",
        "(140 frames)",
        "double stack",
        "particle pool",
        "Score's Mem",
    ] {
        assert!(report.contains(expected), "no {expected:?} in:\n{report}");
    }
    for idle in [" 0 particles", " 0 collisions", " 0 points"] {
        assert!(!report.contains(idle), "{idle:?} in:\n{report}");
    }

    outcome.keel.steady_heap_calls = 2;
    assert_eq!(outcome.check().unwrap_err(), "Keel made 2 heap calls in steady-state frames");
    outcome.keel.checksum ^= 1;
    assert_eq!(outcome.check().unwrap_err(), "the two games' checksums differ");

    let mut html = Vec::new();
    tour::run(settings, 5, ManualClock::new()).unwrap().write_html(&mut html).unwrap();
    let html = String::from_utf8(html).unwrap();
    for expected in [
        r#""name":"StdTwin""#,
        r#""name":"Streamer""#,
        r#""maps":[{"#,
        r#""calls":[{"#,
        r#""times":[{"frame":1,"#,
    ] {
        assert!(html.contains(expected), "no {expected} in the report");
    }
}
