use collections::Array;
use mem_alloc::FrameRing;

fn main() {
    let ring = FrameRing::<2>::new();
    let lane = ring.lanes().lane();
    Array::<String, _>::new_in(&ring).freeze(); //~ E0080 never drop `keep_str`
    Array::<String, _>::new_in(&lane).into_frame_slice(); //~ E0080 never drop Lane::release
}
