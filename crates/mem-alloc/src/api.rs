//! The allocator interface that every Keel crate uses.
//!
//! These are `allocator-api2`'s items. With the `nightly` feature they are std's own.

pub use allocator_api2::alloc::{AllocError, Allocator, Global, Layout};
pub use allocator_api2::boxed::Box;
