use std::rc::Rc;

use mem_alloc::api::Box;
use mem_alloc::{FrameRing, Lane};

fn results_end_before_a_flip(mut ring: FrameRing) {
    let results = ring.lanes().par_map(0..4, |_, n| n);
    ring.flip(); //~ E0502
    results[0] = 1;
}

fn what_a_result_borrows_ends_too(mut ring: FrameRing) {
    let text: &str = ring.lanes().par_map(0..4, |lane, _| &*lane.alloc_str("a"))[0];
    ring.flip(); //~ E0502
    assert!(text.is_empty());
}

fn owned_results_are_dropped_before_a_flip(mut ring: FrameRing) {
    let _results = ring.lanes().par_map_box(0..4, |_, n| vec![n]);
    ring.flip(); //~ E0502
}

fn a_released_box_is_dropped_before_a_flip(mut ring: FrameRing) {
    let _value = Lane::release(Box::new_in(1, &ring.lanes().lane()));
    ring.flip(); //~ E0502
}

fn a_result_crosses_threads(ring: FrameRing) {
    ring.lanes().par_map_box(0..4, |_, n| Rc::new(n)); //~ E0277 Rc
}

fn a_result_cannot_hold_its_lane(ring: FrameRing) {
    ring.lanes().par_map_box(0..4, |lane, n| Box::new_in(n, lane)); //~ E0277 shared
}

fn workers_cannot_use_the_ring_itself(ring: FrameRing) {
    ring.lanes().par_map(0..4, |_, n| *ring.alloc(n)); //~ E0277 shared
}

fn main() {}
