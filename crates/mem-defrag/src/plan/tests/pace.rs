//! When the planner works, and how much.

use super::{MANY_MOVES, ONE_MOVE, Scene, UNIT};

/// Allocates, and counts the idle steps that pass before the planner calls that a pause.
fn wait_for_a_pause(scene: &mut Scene) -> usize {
    assert!(!scene.earn(1).begin_step());
    (0..5000).take_while(|_| !scene.begin_step()).count()
}

#[test]
fn a_pause_must_outlast_recent_ones_but_1024_steps_always_do() {
    let mut scene = Scene::new("a");
    let allocate_for = |scene: &mut Scene, steps| {
        assert!((0..steps).all(|_| !scene.earn(1).begin_step()));
    };
    assert_eq!(wait_for_a_pause(&mut scene), 0);
    (0..2).for_each(|_| _ = scene.begin_step());
    assert!((4..64).contains(&wait_for_a_pause(&mut scene)));

    let mut scene = scene.patient();
    assert_eq!(wait_for_a_pause(&mut scene), 1024);
    allocate_for(&mut scene, 10);
    assert!(wait_for_a_pause(&mut scene) > 512, "a long pause is remembered for a while");
    allocate_for(&mut scene, 10_000);
    assert_eq!(wait_for_a_pause(&mut scene), 0);
}

#[test]
fn heap_that_is_spread_out_or_at_risk_waits_only_64_steps() {
    assert_eq!(wait_for_a_pause(&mut Scene::new(".26a100").patient()), 64);
    assert_eq!(wait_for_a_pause(Scene::new(".a100.").patient().expect(2)), 64);
    assert_eq!(wait_for_a_pause(Scene::new(".a100.").patient().expect(1)), 1024);
}

#[test]
fn compaction_that_has_begun_goes_on_when_the_heap_is_no_longer_spread_out() {
    let mut scene = Scene::new("Z9.3a4.3b4.1c4").patient();
    scene.earn(1).begin_step();
    (0..64).for_each(|_| _ = scene.begin_step());
    assert_eq!(scene.steps(3, ONE_MOVE), "abc");
    assert!(scene.begin_step() && !scene.planner.pace.is_spread_out(&scene.blocks));
}

#[test]
fn nothing_moves_while_one_hole_holds_the_busiest_frame_and_the_largest_request_twice() {
    for (busiest, request, moved) in [(10, 10, ""), (11, 10, "a"), (10, 11, "a")] {
        let mut scene = Scene::calm("Z1000.20a.19");
        assert_eq!(scene.expect(request).earn(busiest * UNIT).step(MANY_MOVES), moved);
    }
    // A hole must also be a fair part of the free bytes, for a request that is larger than any so far.
    assert_eq!(Scene::calm("Z1000.9a.9X.9Y.9X.9").earn(UNIT).step(ONE_MOVE), "a");
}

#[test]
fn hole_that_is_not_worth_a_move_is_closed_only_in_a_pause() {
    let mut scene = Scene::new(".a100.");
    assert!((0..100).all(|_| scene.earn(UNIT).step(MANY_MOVES).is_empty()));
    assert_eq!(scene.step(MANY_MOVES), "a");
}

#[test]
fn each_byte_allocated_pays_for_one_byte_moved() {
    let mut scene = Scene::new(&std::format!("Z1000{}", ".a".repeat(30)));
    for step in 1..=40 {
        scene.earn(UNIT / 4).step(ONE_MOVE);
        assert_eq!(scene.planner.bytes_moved(), (step * UNIT / 4).next_multiple_of(UNIT));
    }
}

#[test]
fn moves_in_a_pause_cost_no_credit() {
    let mut scene = Scene::new(".a");
    scene.earn(1).begin_step();
    assert_eq!(scene.step(MANY_MOVES), "a");
    assert!(scene.planner.pace.has_credit());
}

#[test]
fn credit_is_saved_up_to_the_capacity_and_debt_is_kept_up_to_a_part_of_it() {
    let mut scene = Scene::new("a100");
    let mut has_credit_after = |earned, paid| {
        scene.earn(earned).begin_step();
        scene.planner.pace.pay(&scene.blocks, paid);
        scene.planner.pace.has_credit()
    };
    assert!(has_credit_after(1000 * UNIT, 100 * UNIT - 1) && !has_credit_after(0, 1));
    assert!(!has_credit_after(0, 5 * UNIT) && !has_credit_after(5 * UNIT, 0));
    assert!(has_credit_after(1, 0));
    assert!(!has_credit_after(0, 1000 * UNIT) && has_credit_after(100 * UNIT, 0));
}

#[test]
fn largest_request_is_at_risk_if_its_bytes_are_free_and_no_hole_holds_it() {
    for (picture, at_risk) in
        [(".39a.39", true), (".39a.", true), (".40a.39", false), (".20a.19", false)]
    {
        let mut scene = Scene::new(picture);
        scene.expect(40).begin_step();
        assert_eq!(scene.planner.pace.is_at_risk(&scene.blocks), at_risk, "{picture}");
    }
}

#[test]
fn request_at_risk_is_worked_for_on_debt_until_the_limit() {
    let [mut safe, mut at_risk, mut indebted] = [(); 3].map(|()| {
        let mut scene = Scene::new("Z100..a..").patient();
        scene.earn(1).begin_step();
        scene.planner.pace.pay(&scene.blocks, UNIT);
        scene
    });
    indebted.planner.pace.pay(&indebted.blocks, 1000 * UNIT);
    assert_eq!(safe.step(ONE_MOVE), "");
    assert_eq!(at_risk.expect(4).step(ONE_MOVE), "a");
    assert_eq!(indebted.expect(4).step(ONE_MOVE), "");
}

#[test]
fn top_block_moves_down_once_the_holes_exceed_a_quarter_of_the_live_bytes() {
    // With one hole, and no room at the top, there is nothing to widen.
    for (picture, moved) in [(".25X99a", ""), (".26X99a", "a"), (".X99a.100", "")] {
        assert_eq!(Scene::new(picture).earn(1).step(ONE_MOVE), moved, "{picture}");
    }
    let mut scene = Scene::new(".26X99a.26");
    scene.expect(50).begin_step();
    assert!(!scene.planner.pace.is_spread_out(&scene.blocks), "a request at risk comes first");
}

#[test]
fn holes_are_widened_in_a_spread_out_heap_once_its_top_cannot_be_lowered() {
    let mut scene = Scene::new(".X...a4...Y9..b");
    assert_eq!([(); 2].map(|()| scene.earn(100 * UNIT).step(MANY_MOVES)), ["b", "a"]);

    // Looking at all of these would leave no visits.
    let mut scene = Scene::new(&std::format!(".200a.200{}", "XY".repeat(200)));
    assert_eq!(scene.earn(UNIT).step(ONE_MOVE), "a");
}
