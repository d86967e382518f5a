use mem_alloc::FrameRing;

fn chunk(mut ring: FrameRing) {
    let lane = ring.lanes().lane();
    ring.flip(); //~ E0502
    lane.alloc(1);
}

fn value_that_outlived_its_lane(mut ring: FrameRing) {
    let value = ring.lanes().lane().alloc(1);
    ring.flip(); //~ E0502
    *value = 2;
}

fn read_of_a_kept_value(mut ring: FrameRing) {
    let value = ring.lanes().get(ring.keep(1));
    ring.trim(usize::MAX); //~ E0502
    assert!(value.is_some());
}

fn main() {}
