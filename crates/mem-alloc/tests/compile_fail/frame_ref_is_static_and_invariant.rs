use mem_alloc::{FrameRef, FrameRing};

fn keep_a_borrow(ring: &FrameRing, text: &str) {
    ring.keep(text); //~ E0521
}

fn to_a_supertype(kept: FrameRef<for<'a> fn(&'a u8)>) -> FrameRef<fn(&'static u8)> {
    kept //~ E0308 general
}

fn main() {}
