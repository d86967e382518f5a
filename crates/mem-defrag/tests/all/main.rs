//! `RangeAllocator`, the planner and both heaps, through their public interfaces.

mod budget;
#[cfg(feature = "std")]
mod cache;
mod compaction;
mod compile_fail;
mod gpu_ranges;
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
#[cfg(feature = "std")]
mod shared_resize;
mod streaming;
mod support;
#[cfg(not(miri))]
mod tables;
#[cfg(feature = "std")]
mod uninit;
mod user_code;
#[cfg(feature = "std")]
mod weak;

test_support::install!();
