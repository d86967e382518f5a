#![doc = include_str!("../README.md")]
#![no_std]
#![cfg_attr(feature = "nightly", feature(allocator_api))]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

pub mod array;
pub mod chained_map;
mod elements;
mod error;
pub mod fixed_map;
mod freeze;
pub mod growth;
mod hash;
pub mod intrusive;
pub mod list;
pub mod map;
mod node;
pub mod singly_list;
pub mod string;
pub mod tree_map;

pub use array::Array;
pub use chained_map::ChainedMap;
pub use error::{ReserveError, ReserveErrorKind};
pub use fixed_map::FixedMap;
pub use hash::{DefaultHashBuilder, HashMap, HashSet, NewIn};
pub use hashbrown;
pub use intrusive::IntrusiveList;
pub use list::List;
pub use node::{SameAllocator, SpliceError};
pub use singly_list::SinglyList;
pub use string::String;
pub use tree_map::TreeMap;
