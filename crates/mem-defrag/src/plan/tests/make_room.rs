//! Which window `make_room` clears, and how.

use std::format;
use std::string::String;
use std::vec::Vec;

use test_support::Random;

use super::{Scene, UNIT};
use crate::blocks::Place;
use crate::blocks::record::{END, State};
use crate::blocks::shape::Shape;
use crate::plan::make_room::{cheapest_window, room_in_any_order};

#[test]
fn fewest_bytes_move_whether_they_leave_or_slide() {
    for (picture, request, moved) in [
        ("...a9...X...b7...Y...c8...", 6, "b"),
        // One block leaves for a hole elsewhere, which is cheaper than any slide.
        ("..x8....ay8...b6..", 5, "a"),
        // It is also the only way.
        ("..X....aY", 5, "a"),
        // This one fits no hole, so sliding it would be in vain.
        ("....a5x9.y9...b6..", 5, "b"),
        // Where a block's leaving is not sure to do, a slide that is sure goes first.
        ("..X....aY...b8..Z...c6..", 5, "c"),
    ] {
        assert_eq!(Scene::new(picture).make_room(request).unwrap(), moved, "{picture}");
    }
}

#[test]
fn block_that_finds_no_hole_to_leave_for_does_not_set_off_a_long_slide() {
    let moved = Scene::new("....aax20.b3.c3.d3.e3.f3.").make_room(6).unwrap();
    assert!(!moved.contains('x'), "{moved}");
}

#[test]
fn up_to_16_blocks_that_refuse_are_worked_around_and_are_not_left_pinned() {
    for (refusing, moved) in [(16, Some("b")), (17, None)] {
        let mut scene = Scene::new(&format!("{}.b4.", ".aaa.X".repeat(refusing)));
        scene.in_use = "a";
        assert_eq!(scene.make_room(2).as_deref(), moved);
        let pins = scene.names.keys().filter(|&&index| scene.blocks[index].pinned);
        assert_eq!(pins.count(), refusing);
    }
}

#[test]
fn window_is_as_cheap_as_the_best_of_all_windows() {
    let mut random = Random::new(test_support::seed(0));
    for _ in 0..40 {
        // Each block's size, whether it is pinned, and the hole above it.
        let row = [(); 12].map(|()| (1 + random.below(6), random.one_in(8), random.below(4)));
        let picture = row.iter().zip('a'..).map(|(&(size, pinned, hole), name)| {
            format!("{}{size}.{hole}", if pinned { name.to_ascii_uppercase() } else { name })
        });
        let mut scene = Scene::new(&format!("Z{}", String::from_iter(picture)));
        for (request, leaving) in (1..12).flat_map(|request| [(request, 0), (request, 3)]) {
            let windows = (0..=12).flat_map(|first| (first..=12).map(move |end| (first, end)));
            let costs = windows.filter_map(|(first, end)| {
                let (below, run) =
                    (row[..first].last().map_or(0, |block| block.2), &row[first..end]);
                let gains =
                    run.iter().map(|&(size, _, hole)| hole + size * usize::from(size <= leaving));
                let suffices = below + gains.sum::<usize>() >= request;
                (suffices && run.iter().all(|block| !block.1))
                    .then(|| run.iter().map(|block| block.0 as u64 * UNIT).sum::<u64>())
            });
            let [request, leaving] = [request, leaving].map(|count| count as u64 * UNIT);
            let found = scene.with_carrier(|carrier| cheapest_window(carrier, request, leaving));
            let cost = found.map(|(_, window)| {
                let blocks = scene.names.keys().map(|&index| &scene.blocks[index]);
                blocks.filter(|block| window.contains(&block.offset)).map(|block| block.size).sum()
            });
            assert_eq!(cost, costs.min(), "{row:?} {request} {leaving}");
        }
    }
}

#[test]
fn sure_room_is_there_in_any_order_and_is_every_free_byte_if_nothing_needs_padding() {
    let mut random = Random::new(test_support::seed(0));
    let mut scene = Scene::new(".");
    for _ in 0..2000 {
        let (grain, align) = (random.align(5) as u64, random.align(5) as u64);
        let (mut row, mut end) = (Vec::new(), 0u64);
        for _ in 0..=random.below(3) {
            let (size, align) = (grain * (1 + random.below(4) as u64), random.align(5) as u64);
            let offset = (end + grain * random.below(3) as u64).next_multiple_of(align);
            let index = scene.blocks.new_record(size, align, State::Placed).unwrap();
            scene.blocks.insert(index, Place { owner: END, offset });
            row.push((index, size, align));
            end = offset + size;
        }
        let owner = row[random.below(row.len())].0;
        let room = scene
            .with_carrier(|carrier| room_in_any_order(carrier, owner, Shape::linear(1, align)));
        if row.iter().all(|block| block.2 <= grain) && align <= grain {
            assert_eq!(room, scene.blocks.free_bytes());
        }
        for _ in 0..row.len() {
            row.rotate_left(1);
            let top = row.iter().fold(0u64, |end, block| end.next_multiple_of(block.2) + block.1);
            assert!(room <= UNIT - top.next_multiple_of(align), "{row:?} {align}");
        }
        for (index, ..) in row {
            scene.blocks.remove(index);
            scene.blocks.recycle(index);
        }
    }
}
