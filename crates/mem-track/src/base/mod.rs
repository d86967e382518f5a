//! What the rest of the crate is built from. All of it may be used inside the allocator.
//!
//! A library that is loaded at run time has its own copy of Keel, and tags and blocks pass between
//! the copies. So each part of the tracker has one value for the process, which outlives any library.
//!
//! Invariant:
//! 1. A value from [`process_wide`] is of a type of this crate's. It points at no copy's code,
//!    constants or statics, and owns no memory of a copy's global allocator. The observers' listener
//!    is the exception, and its copy detaches it as it is unloaded.

pub(crate) mod arrays;
mod shelf;
pub(crate) mod stderr;

use mem_alloc::internal::ProcessWide;
pub(crate) use shelf::{Shelf, bits_of};

/// A static that all copies of this version of the crate share. `T` must keep invariant 1.
pub(crate) const fn process_wide<T: Send + Sync + 'static>(make: fn() -> T) -> ProcessWide<T> {
    // SAFETY: the name and a type's path tell it from all others, and invariant 1.
    unsafe { ProcessWide::new(concat!("tracking ", env!("CARGO_PKG_VERSION")), make) }
}
