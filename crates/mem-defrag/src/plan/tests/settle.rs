//! What moves where once allocation has paused.

use std::vec::Vec;

use test_support::Random;

use super::{MANY_MOVES, ONE_MOVE, Scene, UNIT, units};
use crate::{Budget, RangeAllocator};

#[test]
fn passes_repeat_while_one_makes_room_for_the_next() {
    let mut scene = Scene::new(".Z.Z.Z.a.Xbb.Yccc");
    assert_eq!(scene.step(MANY_MOVES), "abc");
    scene.assert_is(".Z.Z.ZabbXcccY...");
}

#[test]
fn no_block_fills_a_hole_that_it_would_have_to_leave_again() {
    assert_eq!(Scene::new(".a.b.c.d.e..fff.gg").step(MANY_MOVES), "abcdefg");
}

#[test]
fn among_many_small_blocks_and_as_many_holes_hardly_any_is_looked_at_twice() {
    const LIVE: usize = 100_000;
    let (mut ranges, mut rng) = (RangeAllocator::with_capacity(1 << 30, 2 * LIVE), Random::new(1));
    let blocks = Vec::from_iter((0..2 * LIVE).map(|_| ranges.alloc(1 + rng.below(128) as u64, 1)));
    for pair in blocks.chunks(2) {
        ranges.free(pair[rng.below(2)]).unwrap();
    }
    let step = ranges.defragment_with(Budget::UNLIMITED, |_| {});
    assert!(step.settled && step.visits < LIVE + LIVE / 50, "{step:?}");
}

#[test]
fn top_block_with_no_hole_beside_it_moves_once_the_budget_allows() {
    let mut scene = Scene::new("..Xaa");
    assert_eq!(scene.steps(10, units(1)), "");
    assert_eq!(scene.steps(10, units(2)), "a");
}

#[test]
fn block_steps_aside_downward_rather_than_into_a_tighter_hole_above() {
    let started = Scene::new("...X.aaY..Z6").begin_moves(ONE_MOVE);
    assert_eq!(started[0].to, 0);
}

#[test]
fn blocks_follow_a_pending_move_into_its_hole_in_the_same_step() {
    let started = Scene::new("...abcdZ4").begin_moves(MANY_MOVES);
    assert_eq!(Vec::from_iter(started.iter().map(|pending| pending.to / UNIT)), [0, 1, 2]);
}

#[test]
fn pending_move_is_waited_for_and_a_dropped_one_is_worked_around_after_a_while() {
    let mut scene = Scene::new(".a.bb");
    assert_eq!(scene.begin_moves(ONE_MOVE).len(), 1);
    assert_eq!(scene.steps(10, ONE_MOVE), "");
    assert_eq!(scene.steps(200, ONE_MOVE), "b");
}

#[test]
fn block_whose_moves_are_cancelled_is_tried_again_but_seldom() {
    let (mut scene, mut tries) = (Scene::new(".aZ4"), [0; 2]);
    for step in 0..1000 {
        for pending in scene.begin_moves(ONE_MOVE) {
            scene.planner.end_move(&mut scene.blocks, pending, false);
            tries[step / 500] += 1;
        }
    }
    assert!(tries.iter().all(|count| (1..100).contains(count)), "{tries:?}");

    let mut scene = Scene::new(".aZ4");
    scene.in_use = "a";
    scene.step(ONE_MOVE);
    scene.in_use = "";
    assert_eq!(scene.steps(10, ONE_MOVE), "", "so is one that was in use");
    assert_eq!(scene.steps(200, ONE_MOVE), "a");
}
