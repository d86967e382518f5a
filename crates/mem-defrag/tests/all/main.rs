//! `RangeAllocator`, the planner and both heaps, through their public interfaces.

mod budget;
mod compaction;
mod compile_fail;
mod handles;
mod heap_model;
mod make_room;
#[cfg(not(miri))]
mod pages;
mod plain;
mod range_model;
mod refusals;
#[cfg(feature = "std")]
mod shared;
#[cfg(feature = "std")]
mod shared_heap_calls;
#[cfg(feature = "std")]
mod shared_interplay;
#[cfg(feature = "std")]
mod shared_model;
mod streaming;
mod support;
#[cfg(not(miri))]
mod tables;
mod user_code;

test_support::install!();
