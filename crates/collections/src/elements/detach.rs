//! Runs a sequence's slow path on a copy of its fields. No call then sees the sequence's own
//! address, so a loop of pushes can keep those fields in registers.

use core::mem::ManuallyDrop;
use core::ptr;

/// Lends `part` of a sequence from a local that it is moved to. A sequence whose own address reached
/// an out-of-line call would have to keep its length in memory for the whole of the caller's loop.
#[inline(always)]
pub(crate) fn detached<P, R>(part: &mut P, call: impl FnOnce(&mut P) -> R) -> R {
    struct MoveBack<'a, P> {
        moved: &'a mut ManuallyDrop<P>,
        home: &'a mut P,
    }

    impl<P> Drop for MoveBack<'_, P> {
        #[inline(always)]
        fn drop(&mut self) {
            // SAFETY: `home` holds no value, and `moved` is not used again.
            unsafe { ptr::write(self.home, ManuallyDrop::take(self.moved)) }
        }
    }

    // SAFETY: the original is not used until the guard overwrites it, as it does on a panic too.
    let mut moved = ManuallyDrop::new(unsafe { ptr::read(part) });
    let guard = MoveBack { moved: &mut moved, home: part };
    call(guard.moved)
}
