#![doc = include_str!("../README.md")]
#![no_std]

#[cfg(feature = "serde")]
extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod blocks;
mod budget;
mod chunks;
mod column;
mod error;
mod heap;
mod idle;
mod names;
mod plain;
mod plan;
mod range;
#[cfg(feature = "std")]
mod shared;
mod space;
#[cfg(feature = "std")]
mod sync;

pub use blocks::id::BlockId;
pub use blocks::moves::{Move, MoveOutcome, PendingMove};
pub use blocks::shape::RangeKind;
pub use budget::{Budget, Step};
pub use chunks::SplitError;
pub use error::{ResizeError, StaleError};
pub use heap::{Handle, Heap, Split, Stored};
/// The backings and errors, so that this crate can be a project's only dependency.
pub use mem_alloc;
#[cfg(feature = "serde")]
pub use plain::SavedHeap;
pub use plain::{PlainHandle, PlainHeap};
pub use range::{DefragStats, RangeAllocator};
#[cfg(feature = "std")]
pub use shared::{
    AssetCache, BusyError, CacheStats, Eviction, HeapArc, HeapBox, HeapSplit, HeapWeak, ReadGuard,
    Room, SharedHeap, UninitBytes, WriteGuard,
};

/// For `keel-replay` and `keel-c`, which depend on this exact version. Not part of the API.
#[doc(hidden)]
pub mod internal {
    pub use crate::blocks::id::{block_from_numbers, numbers_of_block};
    pub use crate::heap::handle::handle_of_bytes;
    pub use crate::heap::{address_for_write, bytes_of_heap};
    pub use crate::space::dry::DryHeap;
}

#[cfg(test)]
test_support::install!();
