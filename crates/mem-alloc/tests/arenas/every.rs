//! Running one piece of code on every backing and every arena type.

use std::mem::MaybeUninit;

const GUARD: u8 = 0xA5;
const GUARD_BYTES: usize = 64;

/// Lends `bytes` usable bytes from a misaligned address, and checks that none around them changed.
pub(crate) fn with_guarded_buffer(bytes: usize, body: impl FnOnce(&mut [MaybeUninit<u8>])) {
    let mut memory = vec![MaybeUninit::new(GUARD); bytes + 3 * GUARD_BYTES];
    let aligned = GUARD_BYTES + memory.as_ptr().addr().wrapping_neg() % 8;
    let lent = aligned - 3..aligned + bytes;
    body(&mut memory[lent.clone()]);
    let mut guards = memory[..lent.start].iter().chain(&memory[lent.end..]);
    // SAFETY: these bytes were initialised and were not lent.
    assert!(guards.all(|byte| unsafe { byte.assume_init() } == GUARD), "wrote outside the buffer");
}

/// Calls a generic function with each kind of backing, of `bytes`, and then the other arguments.
macro_rules! every_backing {
    ($bytes:expr, $function:expr $(, $argument:expr)*) => {{
        use mem_alloc::{Buffer, Parent, Virtual, api::Global};
        $function(Virtual::new($bytes) $(, $argument)*);
        $function(Parent::new(Global, $bytes) $(, $argument)*);
        $crate::every::with_guarded_buffer($bytes, |bytes| {
            $function(Buffer::new(bytes) $(, $argument)*);
        });
    }};
}
pub(crate) use every_backing;

/// Runs the body with a reference to an empty arena of exactly `capacity` bytes, of every type.
macro_rules! every_arena {
    ($capacity:expr, |$arena:ident| $body:block) => {{
        use mem_alloc::{DoubleStack, End, Scope, Top};
        fn on_top($arena: &End<'_, Top>) $body
        fn on_top_scope($arena: &Scope<'_, '_, Top>) $body

        $crate::every::every_upward_arena!($capacity, |$arena| $body);
        $crate::every::every_backing!($capacity, |backing| {
            let mut stack = DoubleStack::with_backing(backing);
            let (_, mut top) = stack.split();
            top.scope(|scope| on_top_scope(scope));
            on_top(&top);
        });
    }};
}
pub(crate) use every_arena;

/// As `every_arena!`, without the top of a double stack, whose blocks cannot resize in place.
macro_rules! every_upward_arena {
    ($capacity:expr, |$arena:ident| $body:block) => {{
        use mem_alloc::{Backing, Bottom, DoubleStack, End, FrameRing, Lane, Scope, Stack};
        fn on_stack($arena: &Stack<impl Backing>) $body
        fn on_scope($arena: &Scope<'_, '_>) $body
        fn on_bottom($arena: &End<'_, Bottom>) $body
        fn on_ring<const N: usize>($arena: &FrameRing<N, impl Backing>) $body
        fn on_lane($arena: &Lane<'_>) $body

        $crate::every::every_backing!($capacity, |backing| {
            let mut stack = Stack::with_backing(backing);
            stack.scope(|scope| on_scope(scope));
            on_stack(&stack);
        });
        $crate::every::every_backing!($capacity, |backing| {
            let mut stack = DoubleStack::with_backing(backing);
            let (mut bottom, _) = stack.split();
            bottom.scope(|scope| on_scope(scope));
            on_bottom(&bottom);
        });
        $crate::every::every_backing!($capacity, |backing| {
            let mut ring = FrameRing::<1, _>::with_backing(backing);
            on_ring(&ring);
            ring.flip();
            on_lane(&ring.lanes().lane());
        });
        let mut ring = FrameRing::<2>::with_capacity($capacity);
        ring.flip();
        on_ring(&ring);
    }};
}
pub(crate) use every_upward_arena;
