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

use crate::api::Box;
use crate::debug_checks::RedZone;
use crate::error::or_panic;
use crate::{AllocError, Backing, Stats, Virtual};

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

impl SyncPool {
    /// A pool of blocks of `layout` that grows within a reservation of
    /// [`Virtual::DEFAULT_BYTES`].
    ///
    /// # Panics
    ///
    /// If the OS gives no address space.
    #[must_use]
    #[track_caller]
    pub fn new(layout: Layout) -> Self {
        or_panic(Self::try_new(layout))
    }

    /// As [`new`](Self::new), but a refusal is an error.
    pub fn try_new(layout: Layout) -> Result<Self, AllocError> {
        Ok(Self::with_backing(layout, Virtual::try_default()?))
    }

    /// A pool of exactly `capacity` blocks of `layout`. Memory is committed as it fills.
    ///
    /// # Panics
    ///
    /// If the size overflows or the OS refuses.
    #[must_use]
    #[track_caller]
    pub fn with_capacity(layout: Layout, capacity: usize) -> Self {
        or_panic(Self::try_with_capacity(layout, capacity))
    }

    /// As [`with_capacity`](Self::with_capacity), but a refusal is an error.
    pub fn try_with_capacity(layout: Layout, capacity: usize) -> Result<Self, AllocError> {
        Self::reserve(layout, Blocks::red_zone(layout), capacity)
    }
}

impl<B: Backing> SyncPool<B> {
    /// A pool of as many blocks of `layout` as fit in `backing`.
    #[must_use]
    pub fn with_backing(layout: Layout, backing: B) -> Self {
        Self::with_at_most(layout, RedZone::NONE, usize::MAX, backing)
    }

    /// Names the pool in its errors.
    #[must_use]
    pub fn named(mut self, name: &'static str) -> Self {
        self.name = crate::process::lasting(name);
        self
    }

    /// The largest size and alignment that a request may have.
    #[inline]
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// How many blocks are in use.
    #[inline]
    pub fn len(&self) -> usize {
        self.blocks.live()
    }

    /// Whether no block is in use.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many blocks the pool has. This never changes.
    pub fn capacity(&self) -> usize {
        self.blocks.capacity()
    }

    /// Moves `value` into a block. Dropping the box drops the value and frees the block.
    ///
    /// # Panics
    ///
    /// If the pool is full or `T` does not fit a block.
    #[inline]
    #[track_caller]
    pub fn alloc_box<T>(&self, value: T) -> Box<T, &Self> {
        or_panic(self.try_alloc_box(value))
    }

    /// As [`alloc_box`](Self::alloc_box), but a refusal is an error that gives the value back.
    #[inline]
    pub fn try_alloc_box<T>(&self, value: T) -> Result<Box<T, &Self>, AllocError<T>> {
        self.put_in_box(value)
    }

    /// The bytes that blocks use.
    pub fn stats(&self) -> Stats {
        self.blocks.stats()
    }

    /// Commits and touches the first `bytes` of blocks, in time that grows with `bytes`. Using
    /// them then takes no page fault. `usize::MAX` means all.
    pub fn prefault(&mut self, bytes: usize) -> Result<(), AllocError> {
        self.touch(bytes)
    }

    /// Gives up to `max_bytes` of idle pages back to the OS, in time that grows with
    /// `max_bytes`, and says how many bytes that was.
    /// [`BlockPool::trim`](crate::BlockPool::trim) says which pages those are.
    pub fn trim(&mut self, max_bytes: usize) -> usize {
        self.blocks.trim(max_bytes)
    }
}
