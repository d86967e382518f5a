use mem_alloc::api::Box;
use mem_alloc::{FrameRef, FrameRing};

fn plain_reference(mut ring: FrameRing) {
    let value = ring.alloc(1);
    ring.flip(); //~ E0502
    *value = 2;
}

fn read_of_a_kept_value(mut ring: FrameRing) {
    let value = ring.get(ring.keep(1));
    ring.flip(); //~ E0502
    assert!(value.is_some());
}

fn freeze_in_a_later_frame(mut ring: FrameRing) {
    let value = Box::new_in(1, &ring);
    ring.flip(); //~ E0502
    FrameRef::freeze(value);
}

fn main() {}
