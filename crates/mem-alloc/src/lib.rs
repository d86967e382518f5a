#![doc = include_str!("../README.md")]
#![no_std]
#![cfg_attr(feature = "nightly", feature(allocator_api))]

#[cfg(any(feature = "std", test))]
extern crate std;

mod align;
pub mod api;
mod backing;
mod bins;
mod block_pool;
mod bump;
mod error;
mod frame;
mod os;
pub mod pool;
mod stack;
mod stats;
mod sync;
mod tlsf;
mod unique;

pub use align::{align_down, align_up};
pub use backing::{Backing, Buffer, Parent, Virtual};
pub use block_pool::BlockPool;
pub use bump::ArenaBox;
pub use error::{AllocError, Cause};
pub use frame::{FrameRef, FrameRing};
pub use pool::{Key, Pool};
pub use stack::{Marker, MarkerError, Scope, Stack};
pub use stats::Stats;
pub use tlsf::Tlsf;
