//! The allocator interface that every Keel crate uses.
//!
//! By default these are the items of `allocator-api2`, a copy of std's that works on any compiler.
//! With the `nightly` feature they are std's own, so that `Vec::new_in(&stack)` makes a plain `Vec`.
//! The feature is named after the one of `allocator-api2` that it turns on, for the whole program.
//!
//! | Compiler | The feature needs |
//! |---|---|
//! | Rust 1.100 or later, stable or not | Nothing more |
//! | An older nightly | `RUSTFLAGS='-Zcrate-attr=feature(allocator_api)'` |
//!
//! [`Refused`] is the trait's own error, which holds nothing and which std calls `AllocError`. You need
//! it only to implement or call [`Allocator`] yourself. Keel's `try_` methods return
//! [`AllocError`](crate::AllocError), which says who refused and why.
//!
//! Keel's allocators keep the contract of std's trait, with or without the feature: no call
//! unwinds, a refused `grow` or `shrink` leaves the block as it was, and nothing that takes `&self`
//! takes a block back from its owner.

use core::mem::MaybeUninit;

// Rust 1.100 made only these functions of a `Box` with an allocator stable, so Keel uses no other:
// `new_in`, `allocator`, `from_raw_in` and `into_raw_with_allocator`.
pub use allocator_api2::alloc::{AllocError as Refused, Allocator, Global, Layout};
pub use allocator_api2::boxed::Box;

/// Boxes `value`, or gives it back, since std's `Box` has no stable constructor that can fail.
/// Shared with the other Keel crates. Not part of the API.
#[doc(hidden)]
#[inline]
pub fn try_box<T, A: Allocator>(value: T, allocator: A) -> Result<Box<T, A>, T> {
    let Ok(block) = allocator.allocate(Layout::new::<T>()) else { return Err(value) };
    // SAFETY: the block is new, is this allocator's, and has the layout of a `T`.
    unsafe {
        block.cast().write(value);
        Ok(Box::from_raw_in(block.cast().as_ptr(), allocator))
    }
}

/// As [`try_box`] for a large value, which it makes in its block. Passing one on by value takes several
/// times its size of a thread's stack, and those pages stay resident. Not part of the API.
#[doc(hidden)]
#[inline]
pub fn try_box_with<T, A: Allocator>(make: impl FnOnce() -> T, allocator: A) -> Option<Box<T, A>> {
    let block = allocator.allocate(Layout::new::<T>()).ok()?.cast::<MaybeUninit<T>>();
    // SAFETY: the block is new, is this allocator's, and has the layout of a `T`. The first box frees
    // it if `make` panics, and the second has it once it is written.
    unsafe {
        let mut empty = Box::from_raw_in(block.as_ptr(), allocator);
        (*empty).as_mut_ptr().write(make());
        let (block, allocator) = Box::into_raw_with_allocator(empty);
        Some(Box::from_raw_in(block.cast(), allocator))
    }
}
