//! Equal blocks as an allocator that threads share.
//!
//! Invariant:
//! 1. The blocks were made for `layout`, in the span of `backing`.

#![cfg_attr(not(feature = "std"), allow(clippy::modulo_one, reason = "there is one list"))]

mod blocks;
mod ledger;
mod lists;
mod miss;
mod place;
mod ring;
mod stack;

use core::alloc::Layout;

use blocks::Blocks;

use crate::{Backing, Virtual};

/// Blocks of one size and alignment, for any number of threads: a [`BlockPool`](crate::BlockPool)
/// that is lock-free, but for the calls that deal with pages. Any thread may free any block.
///
/// Allocate and free each take one atomic exchange, on one of 16 free lists that threads spread
/// themselves over. Without the `std` feature there is one list. `&SyncPool` is an
/// [`Allocator`](crate::api::Allocator) for any request that fits a block.
///
/// ```
/// use core::alloc::Layout;
///
/// let jobs = mem_alloc::SyncPool::with_capacity(Layout::new::<[u32; 4]>(), 100);
/// let job = jobs.alloc_box([1u32, 2, 3, 4]);
/// let sum = std::thread::scope(|threads| {
///     threads.spawn(move || job.iter().sum::<u32>()).join().unwrap()
/// });
/// assert_eq!((sum, jobs.len()), (10, 0));
/// ```
///
/// # Capacity and statistics
///
/// No thread keeps blocks to itself, so any one can have the whole capacity. The pool says that it
/// is full only if every block was in use at one moment of the call. A block counts as in use
/// until the call that frees it is seen, which is certain once that call *happens before* yours.
///
/// [`len`](Self::len) and [`stats`](Self::stats) add up the lists in turn. They are exact while no
/// other thread allocates or frees, and estimates otherwise. The peak is never too low, and is too
/// high only by blocks that were freed while another thread was searching the lists.
///
/// # Limits
///
/// - A block takes a multiple of 8 bytes. The free lists take 8 more for each block, and up to
///   another 16 for each of the first 8,192, from the same backing; the statistics leave them out.
///   A pool has at most `u32::MAX` blocks, and is itself about 2 KiB.
/// - The type exists only on targets with 64-bit atomics.
/// - Calls that deal with pages may block. Committing is a system call. Beyond 2 MiB, the pages of
///   blocks that stay free go back to the OS as a `BlockPool`'s do, and setting those blocks aside and
///   using them again takes a lock. A [`prefault`](Self::prefault) of the whole pool before its first
///   use avoids all of that.
/// - A tag guards each list against the ABA problem. It has the bits of 64 that the capacity does
///   not need: 44 for a million blocks, and at least 32. To defeat it, a thread must stall within
///   one call while an exact multiple of 2<sup>bits</sup> blocks are freed to its list, and then
///   find the same block on top. At 100 million frees a second, 44 bits last two days, and 32 bits
///   43 seconds.
pub struct SyncPool<B: Backing = Virtual> {
    blocks: Blocks,
    layout: Layout,
    name: &'static str,
    _backing: B,
}

static_assertions::assert_impl_all!(SyncPool: Send, Sync);

crate::block_pool::impl_block_pool!(SyncPool, "sync pool");
