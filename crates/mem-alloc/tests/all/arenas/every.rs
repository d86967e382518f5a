//! Running one piece of code on every backing and every arena type.

use std::mem::MaybeUninit;

const GUARD: u8 = 0xA5;
const GUARD_BYTES: usize = if cfg!(miri) { 16 } else { 64 };

/// Lends `bytes` usable bytes from a misaligned address, and checks that none around them changed.
pub(crate) fn with_guarded_buffer(bytes: usize, body: impl FnOnce(&mut [MaybeUninit<u8>])) {
    let mut memory = test_support::filled(bytes + 3 * GUARD_BYTES, GUARD);
    let aligned = GUARD_BYTES + memory.as_ptr().addr().wrapping_neg() % 8;
    let lent = aligned - 3..aligned + bytes;
    body(&mut memory[lent.clone()]);
    let mut guards = memory[..lent.start].iter().chain(&memory[lent.end..]);
    // SAFETY: these bytes were initialised and were not lent.
    assert!(guards.all(|byte| unsafe { byte.assume_init() } == GUARD), "wrote outside the buffer");
}

/// Calls a generic function with each kind of backing, of `bytes`, and then the other arguments.
macro_rules! every_backing {
    ($($call:tt)*) => {{
        $crate::arenas::every::on_backing!(Virtual, $($call)*);
        $crate::arenas::every::on_backing!(Parent, $($call)*);
        $crate::arenas::every::on_backing!(Buffer, $($call)*);
    }};
}
pub(crate) use every_backing;

/// As `every_backing!`, but Miri takes only the one that is named. It has no time for every pair
/// of arena and backing in every test, and the model tests give it those.
macro_rules! every_backing_or {
    ($backing:ident, $($call:tt)*) => {{
        #[cfg(miri)]
        $crate::arenas::every::on_backing!($backing, $($call)*);
        #[cfg(not(miri))]
        $crate::arenas::every::every_backing!($($call)*);
    }};
}
pub(crate) use every_backing_or;

macro_rules! on_backing {
    (Virtual, $bytes:expr, $function:expr $(, $argument:expr)*) => {
        $function(mem_alloc::Virtual::new($bytes) $(, $argument)*)
    };
    (Parent, $bytes:expr, $function:expr $(, $argument:expr)*) => {
        $function(mem_alloc::Parent::new(mem_alloc::api::Global, $bytes) $(, $argument)*)
    };
    (Buffer, $bytes:expr, $function:expr $(, $argument:expr)*) => {
        $crate::arenas::every::with_guarded_buffer($bytes, |bytes| {
            $function(mem_alloc::Buffer::new(bytes) $(, $argument)*);
        })
    };
}
pub(crate) use on_backing;

/// Runs the body with a reference to an empty arena of exactly `capacity` bytes, of every type.
macro_rules! every_arena {
    ($capacity:expr, |$arena:ident| $body:block) => {{
        use mem_alloc::{DoubleStack, End, Scope, Top};
        fn on_top($arena: &End<'_, Top>) $body
        fn on_top_scope($arena: &Scope<'_, '_, Top>) $body

        $crate::arenas::every::every_upward_arena!($capacity, |$arena| $body);
        $crate::arenas::every::every_backing_or!(Buffer, $capacity, |backing| {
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

        $crate::arenas::every::every_backing_or!(Buffer, $capacity, |backing| {
            let mut stack = Stack::with_backing(backing);
            stack.scope(|scope| on_scope(scope));
            on_stack(&stack);
        });
        $crate::arenas::every::every_backing_or!(Virtual, $capacity, |backing| {
            let mut stack = DoubleStack::with_backing(backing);
            let (mut bottom, _) = stack.split();
            bottom.scope(|scope| on_scope(scope));
            on_bottom(&bottom);
        });
        $crate::arenas::every::every_backing_or!(Parent, $capacity, |backing| {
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
