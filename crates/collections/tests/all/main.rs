//! The integration tests that can share a process, one module for each subject.

#[macro_use]
mod map_model;

mod array;
mod array_model;
mod chained_map;
mod compile_fail;
mod constructors;
mod deque;
mod fixed_map;
mod freeze;
mod hash;
mod intrusive;
mod keys;
mod like_std;
mod list;
mod lru_cache;
mod priority_queue;
#[cfg(feature = "serde")]
mod serde;
mod string;
mod support;
mod tree_map;
mod tree_set;
mod virtual_vec;

test_support::install!();
