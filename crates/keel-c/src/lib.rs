//! Keel's allocators and tags for C and C++: the library behind `keel.h`. `docs/c.md` is its manual.
//!
//! cbindgen copies the public items and their docs into the header, so those have C's names and
//! speak to a C programmer. After changing one, run `cargo xtask c-header`.
//!
//! The exported functions are safe, since the types of their arguments carry what C must promise: a
//! handle is all zeroes or came from this library, a pointer is null or valid, and a call that
//! changes an allocator runs beside no other call on it. No Rust code can make such a handle up.
#![allow(non_camel_case_types, reason = "the names are C's")]

// From the bottom up: no module uses one in a later group.
mod text;

mod error;

mod figures;
mod slot;

mod heap;
mod pool;
mod ranges;
mod ring;
mod stack;
mod tag;

mod frame;

pub use error::*;
pub use figures::*;
pub use frame::*;
pub use heap::*;
pub use pool::*;
pub use ranges::*;
pub use ring::*;
pub use slot::*;
pub use stack::*;
pub use tag::*;
pub use text::*;

#[cfg(test)]
mod tests;
