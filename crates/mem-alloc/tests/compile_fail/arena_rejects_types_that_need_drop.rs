use mem_alloc::api::Box;
use mem_alloc::{FrameRef, FrameRing, Stack};

// Each call has its own type, and so its own error.
struct Dropped<const CALL: u8>;

impl<const CALL: u8> Drop for Dropped<CALL> {
    fn drop(&mut self) {}
}

fn main() {
    let (stack, ring) = (Stack::new(), FrameRing::<2>::new());
    stack.alloc(Dropped::<0>); //~ E0080 never drop Dropped<0>
    let _ = stack.try_alloc(Dropped::<1>); //~ E0080 never drop Dropped<1>
    stack.alloc_with(|| Dropped::<2>); //~ E0080 never drop Dropped<2>
    stack.alloc_iter([Dropped::<3>]); //~ E0080 never drop Dropped<3>
    ring.keep(Dropped::<4>); //~ E0080 never drop Dropped<4>
    FrameRef::freeze(Box::new_in(Dropped::<5>, &ring)); //~ E0080 never drop Dropped<5>
}
