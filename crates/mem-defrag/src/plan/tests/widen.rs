//! What moves where while blocks are being allocated.

use std::format;
use std::string::String;
use std::vec::Vec;

use test_support::Random;

use super::{MANY_MOVES, ONE_MOVE, Scene, UNIT, drawn, units};
use crate::blocks::Bookmark;
use crate::blocks::record::State;
use crate::plan::widen::Direction::{Down, Up};
use crate::plan::widen::out_of_the_way;
use crate::{Budget, RangeAllocator};

/// The picture and its mirror image, between pins in a heap that is nearly full.
fn both_ways(picture: &str) -> [Scene; 2] {
    let mirrored: String = drawn(picture).chars().rev().collect();
    [picture, &mirrored].map(|picture| Scene::new(&format!("Z4000{picture}Z")))
}

/// Checks what one step moves, in any order, after a request of `request` units.
#[track_caller]
fn assert_moves(picture: &str, request: u64, budget: Budget, expected: &str) {
    for mut scene in both_ways(picture) {
        let mut moved = scene.expect(request).earn(1).step(budget).into_bytes();
        moved.sort_unstable();
        assert_eq!(String::from_utf8(moved).unwrap(), expected, "{picture}");
    }
}

#[test]
fn block_moves_only_if_that_pays() {
    assert_moves(".16a16.16", 0, MANY_MOVES, "a");
    assert_moves(".16a200.16", 0, MANY_MOVES, "");
    assert_moves(".16a5000.16", 32, MANY_MOVES, "");
    // Each block of a run adds to its cost.
    assert_moves(".16a30b30c30d30e30f30.16", 0, MANY_MOVES, "");
}

#[test]
fn nothing_moves_until_the_other_holes_exceed_3_percent_of_the_free_or_the_live_bytes() {
    assert_moves(".97a.3", 0, ONE_MOVE, "");
    assert_moves(".96a.4", 0, ONE_MOVE, "a");
    assert_eq!(Scene::new("Z95.3a5.900").earn(1).step(ONE_MOVE), "");
    assert_eq!(Scene::new("Z95.4a5.900").earn(1).step(ONE_MOVE), "a");
}

#[test]
fn run_that_gains_most_for_its_bytes_moves_first() {
    for (picture, moved) in [
        // Fewer bytes between equal holes.
        (".4a6.4X.4b5.4", "b"),
        // Larger holes around equal blocks.
        (".3a5.3X.4b5.4", "b"),
        // Two fair holes gain more than a large one and a tiny one.
        (".9a10.X.4b10.4", "b"),
        // A block that leaves for another hole adds its own bytes.
        (".a5.X.2Y.8b2", "b"),
        // Each move has a cost of its own.
        (".4a5b5.4X.4c10.4", "c"),
    ] {
        assert_moves(picture, 7, ONE_MOVE, moved);
    }
}

#[test]
fn two_holes_are_worth_merging_only_for_the_requests_that_have_been_seen() {
    assert_moves(".100a700.100", 1, MANY_MOVES, "");
    assert_moves(".100a700.100", 60, MANY_MOVES, "a");
}

#[test]
fn whole_run_moves_and_no_block_beyond_it() {
    assert_moves("x300.8abc.8y300", 0, MANY_MOVES, "abc");
    assert_moves(".8a9Xc9.8", 0, MANY_MOVES, "");
}

#[test]
fn larger_hole_is_not_filled_to_widen_a_smaller_one() {
    assert_moves(".20X.5a4", 0, MANY_MOVES, "");
    assert_moves(".5X.20a4", 0, ONE_MOVE, "a");
}

#[test]
fn small_budget_is_not_spent_on_looking_alone() {
    let pieces = format!("{}.9", "x20y20".repeat(40));
    let picture = format!("{}a10.9{}", pieces.repeat(3), "x20y20".repeat(40));
    assert_moves(&picture, 0, ONE_MOVE, "a");
}

#[test]
fn top_hole_is_widened_too_but_takes_a_block_only_in_a_nearly_full_heap() {
    for budget in [units(2), units(1)] {
        let mut scene = Scene::new("Z100.4Xaa.40").divisible().patient();
        assert_eq!(scene.earn(1).steps(2, budget), "a");
        scene.assert_is("Z100aa..X.42");
    }

    // In the roomy heap, the block above the hole slides down instead.
    let mut roomy = Scene::new("Z100.8a9.100");
    roomy.earn(1).step(MANY_MOVES);
    roomy.assert_is("Z100a9.108");
    let mut tight = Scene::new("Z1000.8a9.100");
    tight.earn(1).step(MANY_MOVES);
    tight.assert_is("Z1000.108a9");
}

#[test]
fn block_slides_up_across_a_hole_other_than_the_top_one_in_a_roomy_heap_too() {
    // The hole below the block is too small to be looked at for its own sake.
    let mut scene = Scene::new("Z400.3a9.8X.4Y.4X.4Y.200");
    assert_eq!(scene.earn(1).step(MANY_MOVES), "a");
    scene.assert_is("Z400.11a9X.4Y.4X.4Y.200");
}

#[test]
fn block_over_the_budget_moves_if_it_takes_few_steps_and_has_a_hole_to_go_to() {
    for (picture, moved) in [
        (".8a4.8", "a"),
        (".120a60.120", ""),
        // It cannot slide onto itself, so the costlier run is the one to take.
        (".3a4.3X.b3.", "b"),
    ] {
        for scene in both_ways(picture) {
            let mut scene = scene.divisible().patient();
            let mut names = scene.earn(1).steps(30, units(3)).into_bytes();
            names.sort_unstable();
            assert_eq!(names, moved.as_bytes(), "{picture}");
        }
    }
}

/// A run of three blocks, of which the first has moved and has used up the credit.
fn one_move_into_a_run() -> Scene {
    let mut scene = Scene::new("Z1000.9abc.8").patient();
    assert_eq!(scene.earn(1).step(ONE_MOVE).len(), 1);
    scene
}

#[test]
fn run_is_finished_over_several_steps_unless_something_is_allocated() {
    assert_eq!(one_move_into_a_run().steps(10, ONE_MOVE).len(), 2);
    assert_eq!(one_move_into_a_run().earn(1).steps(10, ONE_MOVE), "");

    let mut scene = Scene::new("Z1000.19a2b2c2.18").divisible().patient();
    assert_eq!(scene.earn(1).steps(20, units(1)).len(), 3);
}

#[test]
fn run_ends_at_a_block_that_has_been_pinned_or_refuses() {
    let (mut pinned, mut refusing) = (one_move_into_a_run(), one_move_into_a_run());
    let next = pinned.index_of('b');
    pinned.blocks[next].pinned = true;
    refusing.in_use = "b";
    assert_eq!([pinned.steps(10, ONE_MOVE), refusing.steps(10, ONE_MOVE)], ["", ""]);
}

#[test]
fn among_tiny_blocks_a_vast_budget_still_ends_a_step_soon() {
    const BLOCKS: usize = 2000;
    for seed in 0..12 {
        let (mut ranges, mut live) = (RangeAllocator::with_capacity(64_000, BLOCKS), Vec::new());
        let random = &mut Random::new(seed);
        for _ in 0..4 {
            let mut take = || ranges.try_alloc(1 + random.size(10) as u64, random.align(8) as u64);
            live.extend(core::iter::from_fn(|| take().ok()));
            for _ in 0..random.below(live.len() / 2) {
                ranges.free(live.swap_remove(random.below(live.len()))).unwrap();
            }
            let step = ranges.defragment_with(Budget::bytes(1 << 30), |_| {});
            assert!(step.visits < 100 * BLOCKS, "{seed}: {step:?}");
        }
    }
}

#[test]
fn bookmark_finds_its_block_while_that_has_a_place_and_never_a_successor() {
    let mut scene = Scene::new("a");
    let index = scene.index_of('a');
    let bookmark = Bookmark::new(&scene.blocks, index);
    for (state, found) in [(State::Leaving, true), (State::Empty, false), (State::Placed, true)] {
        scene.blocks[index].state = state;
        assert_eq!(bookmark.get(&scene.blocks), found.then_some(index));
    }
    scene.blocks[index].tag += 1;
    assert_eq!(bookmark.get(&scene.blocks), None);
}

#[test]
fn block_leaves_its_window_if_it_can_and_otherwise_slides_across_the_hole() {
    for (picture, window, direction, offset) in [
        (".X..aY.Z", 2..7, Up, Some(0)),
        (".X..aY.Z", 0..5, Up, Some(6)),
        // Holes in the window, at its edges or beside the block would be no gain.
        (".X..aY.Z", 0..7, Up, Some(2)),
        (".X..aY.Z", 1..6, Up, Some(2)),
        ("X..a.Z", 0..0, Up, Some(1)),
        ("X.a..Z", 0..0, Down, Some(4)),
        // The top hole is used only if the window makes a larger one.
        ("..aX..", 0..3, Up, Some(4)),
        ("X..aY...", 1..4, Up, Some(1)),
        ("..aX..", 0..6, Up, Some(0)),
        // Only in a nearly full heap does a block slide up into it.
        ("Z20a...", 20..24, Down, Some(23)),
        ("Z4a...", 4..8, Down, None),
        ("Z4a...X", 4..8, Down, Some(7)),
        ("XaY", 1..2, Up, None),
        ("XaY", 1..2, Down, None),
    ] {
        let mut scene = Scene::new(picture);
        let (index, bytes) = (scene.index_of('a'), window.start * UNIT..window.end * UNIT);
        let place = scene.with_carrier(|carrier| out_of_the_way(carrier, index, direction, &bytes));
        assert_eq!(place.map(|place| place.offset / UNIT), offset, "{picture} {window:?}");
    }
}
