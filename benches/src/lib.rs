//! Benchmarks and trace replay.

mod allocators;
pub mod board;
pub mod replay;
pub mod rows;
pub mod studies;

/// The pages' examples run here, since a published crate cannot reach a file outside itself.
#[cfg(doctest)]
#[doc = include_str!("../../docs/choosing-an-allocator.md")]
struct ChoosingAnAllocator;

#[cfg(doctest)]
#[doc = include_str!("../../docs/recipes.md")]
struct Recipes;

#[cfg(doctest)]
#[doc = include_str!("../../docs/conventions.md")]
struct Conventions;

#[cfg(doctest)]
#[doc = include_str!("../../docs/switching.md")]
struct Switching;
