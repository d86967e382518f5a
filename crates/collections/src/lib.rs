#![doc = include_str!("../README.md")]
#![no_std]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

pub mod array;
mod block;
pub mod chained_map;
pub mod deque;
mod elements;
mod emptying;
mod error;
pub mod fixed_map;
mod float_key;
mod freeze;
pub mod growth;
mod hash;
pub mod intrusive;
pub mod list;
pub mod lru_cache;
pub mod map;
mod node;
pub mod priority_queue;
#[cfg(feature = "serde")]
mod serde;
pub mod singly_list;
pub mod string;
pub mod string_id;
pub mod tree_map;
pub mod tree_set;
pub mod virtual_vec;

pub use array::Array;
pub use chained_map::ChainedMap;
pub use deque::Deque;
pub use error::{Rejected, ReserveError, ReserveErrorKind};
pub use fixed_map::FixedMap;
pub use float_key::{F32Key, F64Key};
pub use hash::{DefaultHashBuilder, DefaultHasher, HashMap, HashSet, hash_map, hash_set};
pub use hashbrown;
pub use intrusive::IntrusiveList;
pub use list::{HandleList, List};
pub use lru_cache::LruCache;
/// The allocators, so that this crate can be a project's only dependency.
pub use mem_alloc;
pub use node::{SameAllocator, SpliceError};
pub use priority_queue::{HandleQueue, PriorityQueue};
pub use singly_list::SinglyList;
pub use string::String;
pub use string_id::{Interner, StringId};
pub use tree_map::TreeMap;
pub use tree_set::TreeSet;
pub use virtual_vec::VirtualVec;

#[cfg(feature = "serde")]
pub use self::serde::Fill;

#[cfg(test)]
test_support::install!();
