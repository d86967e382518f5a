//! Tools for testing any container against its std counterpart.
#![allow(unreachable_pub, reason = "a test program exports nothing")]

mod allocator;
mod element;
mod process;

use std::panic::{self, AssertUnwindSafe};

pub use allocator::{PanicsOnFree, TestAllocator};
pub use element::{Counted, CountedUnit, Element, OverAligned, fuse, live};
pub use process::printed_by_child;

/// Whether `run` panics.
pub fn panics<R>(run: impl FnOnce() -> R) -> bool {
    panic::catch_unwind(AssertUnwindSafe(run)).is_err()
}

/// The message that `run` panics with.
pub fn panic_message<R>(run: impl FnOnce() -> R) -> String {
    let payload = panic::catch_unwind(AssertUnwindSafe(run)).err().expect("it should panic");
    *payload.downcast().expect("the message should be formatted")
}

/// Yields the iterator's items, but claims to have exactly this many left.
pub struct Lying<I>(pub I, pub usize);

impl<I: Iterator> Iterator for Lying<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        self.0.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.1, Some(self.1))
    }
}

/// How many steps a model test takes: `steps`, or a few under Miri.
pub fn steps(steps: usize) -> usize {
    if cfg!(miri) { steps.min(60) } else { steps }
}

/// Runs `step` with the [`fuse`] set to `nth`, and says whether that went off. Any other panic
/// fails the test.
pub fn burns(nth: usize, step: impl FnOnce()) -> bool {
    fuse(Some(nth));
    let outcome = panic::catch_unwind(AssertUnwindSafe(step));
    fuse(None);
    match outcome {
        Err(payload) if payload.downcast_ref::<&str>() != Some(&"fuse") => {
            panic::resume_unwind(payload)
        }
        outcome => outcome.is_err(),
    }
}
