//! Equal blocks as an allocator.
//!
//! Invariant:
//! 1. The blocks were made for `layout`, in the span of `backing`.

mod allocator;
mod blocks;
mod divisor;
mod shared;
pub(crate) mod shelf;
mod sorted;

use core::alloc::Layout;

pub(crate) use allocator::impl_block_allocator;
use blocks::Blocks;
#[cfg(target_has_atomic = "64")]
pub(crate) use blocks::stride;
pub(crate) use divisor::ExactDivisor;
pub(crate) use shared::impl_block_pool;

use crate::api::Box;
use crate::backing::sealed::Sealed;
use crate::debug_checks::RedZone;
use crate::error::or_panic;
use crate::{AllocError, Backing, Stats, Virtual};

/// An allocator of equal blocks, for the nodes of a list or a tree, or for boxes of one size.
/// Allocating and freeing are O(1), blocks have no header, and the pool cannot fragment.
///
/// `&BlockPool` is an [`Allocator`](crate::api::Allocator) for any request that fits a block.
/// Growing and shrinking within the block cost nothing, and zero bytes take no block.
///
/// It serves one thread at a time: for several, choose a `SyncPool`. To refer to values by a key
/// and not by a box, choose a [`Pool`](crate::Pool). For blocks of many sizes, choose a
/// [`Tlsf`](crate::Tlsf).
///
/// ```
/// use core::alloc::Layout;
/// use mem_alloc::{BlockPool, AllocErrorKind};
///
/// let matrices = BlockPool::with_capacity(Layout::new::<[f32; 16]>(), 100);
/// let matrix = matrices.alloc_box([0.0f32; 16]);
/// assert_eq!(matrices.len(), 1);
/// drop(matrix);
/// assert!(matrices.is_empty());
///
/// let error = matrices.try_alloc_box([0.0f32; 17]).unwrap_err();
/// assert_eq!(error.kind(), AllocErrorKind::DoesNotFit);
/// ```
///
/// A free block holds a link, so each takes at least a pointer's size and alignment.
///
/// The block that was freed last is used first. But after 256 frees in a row the rest come back in order
/// of address, so a list or a tree stays as quick to walk as it was at the start. That takes a table of two
/// bits for each block, for which [`with_backing`](Self::with_backing) sets no room aside.
///
/// Beyond the first MiB and what was prefaulted, pages that no live block touches go back to the OS within
/// seconds. The pool finds them inside later frees, which now and then spend up to 0.3 ms on it.
pub struct BlockPool<B: Backing = Virtual> {
    blocks: Blocks,
    layout: Layout,
    name: &'static str,
    _backing: B,
}

static_assertions::assert_impl_all!(BlockPool: Send);
static_assertions::assert_not_impl_any!(BlockPool: Sync);

impl_block_pool!(BlockPool, "block pool");

impl BlockPool {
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
        Ok(Self::with_table(layout, Virtual::try_default()?))
    }

    /// As [`try_with_capacity`](Self::try_with_capacity), or with `None` as [`try_new`](Self::try_new)
    /// with room for one block at least. The blocks lie end to end, with no red zone in any build. Shared
    /// with the other Keel crates. Not part of the API.
    #[doc(hidden)]
    pub fn try_end_to_end(layout: Layout, capacity: Option<usize>) -> Result<Self, AllocError> {
        if let Some(capacity) = capacity {
            return Self::reserve(layout, RedZone::NONE, capacity);
        }
        let least = Blocks::backing_bytes(layout, 1).unwrap_or(usize::MAX);
        Ok(Self::with_table(layout, Virtual::try_share(least, Virtual::DEFAULT_BYTES)?))
    }

    /// As [`with_backing`](Self::with_backing), but with room for the table that sorts the free blocks.
    pub(crate) fn with_table(layout: Layout, backing: Virtual) -> Self {
        let capacity = Blocks::capacity_with_table(layout, backing.span());
        Self::with_at_most(layout, RedZone::NONE, capacity, backing)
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

impl<B: Backing> BlockPool<B> {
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
    ///
    /// It takes all the pages of an empty pool. Between live blocks it takes whole stretches of 64 KiB,
    /// beyond the pool's first MiB, and searches about `max_bytes` of the free blocks for those.
    pub fn trim(&mut self, max_bytes: usize) -> usize {
        self.blocks.trim(max_bytes)
    }

    /// Does the slice of upkeep that a free would. It is for the C interface's walks.
    #[doc(hidden)]
    pub fn tick(&self) {
        self.blocks.tick();
    }
}
