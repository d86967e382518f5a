//! Exact counts of the heap calls that a stretch of code makes, with the lines that make them.
#![forbid(unsafe_code)]

pub(crate) mod all_threads;
#[cfg(feature = "call-sites")]
mod limit;
mod no_alloc;

#[cfg(feature = "call-sites")]
pub use limit::FrameLimit;
pub(crate) use no_alloc::note;
pub use no_alloc::{NoAlloc, allow_alloc};
