//! `RangeAllocator`, the planner and `Heap`, through their public interfaces.

mod budget;
mod compaction;
mod handles;
mod heap_model;
mod make_room;
#[cfg(not(miri))]
mod pages;
mod range_model;
mod refusals;
mod streaming;
mod support;
mod user_code;

test_support::install!();
