//! The demo's command line, its fixed step, and the maths that comparing its two games cannot check.

use std::time::Duration;

use crate::game::keel::{Journal, KeelGame};
use crate::game::rules::Vec2;
use crate::game::rules::grid::{self, Body, CELL, WORLD};
use crate::game::rules::level::{self, Record};
use crate::game::twin::Twin;
use crate::game::{self, Game, Settings};
use crate::options::Request;

fn parse(args: &[&str]) -> Result<Request, String> {
    Request::parse(lexopt::Parser::from_args(args)).map_err(|error| error.to_string())
}

#[test]
fn flags_are_read() {
    assert_eq!(
        parse(&["--frames", "7"]),
        Ok(Request::Play { frames: 7, defragment: true, report: None })
    );
    assert_eq!(
        parse(&["--no-defrag", "--frames=7", "--report", "a.html"]),
        Ok(Request::Play { frames: 7, defragment: false, report: Some("a.html".into()) })
    );
    assert_eq!(parse(&["--help"]), Ok(Request::Help));
}

#[test]
fn a_bad_flag_is_named() {
    assert!(parse(&["--fast"]).unwrap_err().contains("--fast"));
    assert!(parse(&["--frames"]).unwrap_err().contains("--frames"));
    for count in ["0", "-1", "many", "1000001", "99999999999999999999"] {
        let expected = format!("--frames takes a whole number from 1 to 1000000, not {count:?}");
        assert_eq!(parse(&["--frames", count]), Err(expected));
    }
}

#[test]
fn percentiles_go_by_nearest_rank() {
    let times: Vec<_> = (1..=200).rev().map(Duration::from_secs).collect();
    let seconds = [50, 99, 100].map(|percent| game::percentile(&times, percent).as_secs());
    assert_eq!(seconds, [100, 198, 200]);
    assert_eq!(game::percentile(&times[..1], 50), times[0]);
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn the_broad_phase_finds_every_touching_pair_once_in_all_four_corners() {
    let near_an_edge = |n: usize| (n as i32 % (6 * CELL) - 3 * CELL).rem_euclid(WORLD);
    let body =
        |id| Body { id, position: Vec2 { x: near_an_edge(id * 997), y: near_an_edge(id * id) } };
    let bodies: Vec<_> = (0..400).map(body).collect();
    let mut expected = Vec::new();
    for a in &bodies {
        let touching = bodies[a.id + 1..].iter().filter(|b| grid::touch(a.position, b.position));
        expected.extend(touching.map(|b| [a.id, b.id]));
    }

    let (mut starts, mut sorted, mut pairs) = (vec![0; grid::STARTS], bodies.clone(), Vec::new());
    grid::sort(bodies.iter().copied(), &mut starts, &mut sorted);
    for band in 0..grid::BANDS {
        grid::find_pairs(&starts, &sorted, band, |[a, b]| pairs.push([a.min(b), a.max(b)]));
    }
    pairs.sort_unstable();
    assert!(expected.len() > 100);
    assert_eq!(pairs, expected);
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn the_game_plays_the_same_with_several_ticks_in_a_frame_or_none() {
    const TICKS: u64 = 24;
    let settings = Settings { emitters: 8, ticks_per_level: 20 };
    game::threads().unwrap().install(|| {
        // At 240 frames a second, frame memory is reused between a burst and its sparks.
        for frame_rate in [20, 240] {
            let mut keel =
                KeelGame::simulate(settings, frame_rate as f64, &Journal::default()).unwrap();
            let (mut twin, mut ticks) = (Twin::new(settings), 0);
            for frame in 1..=TICKS * frame_rate / 60 {
                keel.run_frame();
                let due = frame * 60 / frame_rate;
                (ticks..due).for_each(|_| twin.tick());
                twin.draw();
                ticks = due;
                assert_eq!(keel.checksum(), twin.checksum(), "{}", keel.hud());
            }
            assert!(keel.hud().contains("tick 24: level 2,"), "{}", keel.hud());
            assert!(!keel.hud().ends_with("(0 in all)"), "nothing burst: {}", keel.hud());
        }
    });
}

#[test]
fn a_levels_file_gives_its_emitters_and_obstacles() {
    let text = level::File { level: 3, emitters: 5 }.to_string();
    assert_eq!(level::emitters(&Vec::from_iter(level::parse(&text))).count(), 5);

    let records: Vec<Record> = level::parse("obstacle 1 0 2 1\nobstacle 2 0 2 1").collect();
    let mut tiles = vec![level::EMPTY; grid::CELLS];
    level::place_obstacles(&records, &mut tiles);
    assert_eq!(tiles[..5], [0, 1, 2, 2, 0]);
    assert!(tiles[5..].iter().all(|&tile| tile == level::EMPTY));
}

#[test]
#[should_panic = "bad level line \"emitter 1 2 3\""]
fn a_bad_line_of_a_level_is_named() {
    level::parse("emitter 1 2 3").for_each(drop);
}
