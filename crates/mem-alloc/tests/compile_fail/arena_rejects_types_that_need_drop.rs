use mem_alloc::api::Box;
use mem_alloc::{AllocError, DoubleStack, FrameRef, FrameRing, Stack, scratch};

fn every_call(ring: &FrameRing) {
    let text = String::new;
    ring.alloc(text()); //~ E0080 never drop String `alloc_box`,
    let _ = ring.try_alloc(text()); //~ E0080 never drop `alloc_box`,
    ring.alloc_with(text); //~ E0080 never drop `alloc_box`,
    let _ = ring.try_alloc_with(|| Ok::<_, AllocError>(text())); //~ E0080 never drop `alloc_box`,
    ring.alloc_iter([text()]); //~ E0080 never drop `alloc_box_iter`
    let _ = ring.try_alloc_iter([text()]); //~ E0080 never drop `alloc_box_iter`
    ring.keep(text()); //~ E0080 never drop `keep_str`
    let _ = ring.try_keep(text()); //~ E0080 never drop `keep_str`
    ring.keep_iter([text()]); //~ E0080 never drop `keep_str`
    let _ = ring.try_keep_iter([text()]); //~ E0080 never drop `keep_str`
    FrameRef::freeze(Box::new_in(text(), ring)); //~ E0080 never drop `keep_str`
    ring.lanes().par_map(0..1, |_, _| text()); //~ E0080 never drop `par_map_box`
    let _ = ring.lanes().try_par_map(0..1, |_, _| text()); //~ E0080 never drop `par_map_box`
}

fn every_arena(ring: &FrameRing) {
    let (mut stack, mut double) = (Stack::new(), DoubleStack::new());
    stack.alloc(vec![1]); //~ E0080 never drop
    stack.scope(|scope| drop(scope.alloc(vec![1]))); //~ E0080 never drop
    scratch().alloc(vec![1u8]); //~ E0080 never drop
    ring.lanes().lane().alloc(vec![1]); //~ E0080 never drop
    let (bottom, top) = double.split();
    bottom.alloc(vec![1]); //~ E0080 never drop
    top.keep(vec![1]); //~ E0080 never drop
}

fn main() {
    let ring = FrameRing::new();
    every_call(&ring);
    every_arena(&ring);
}
