//! Equal blocks as an allocator.
//!
//! Invariant:
//! 1. The blocks were made for `layout`, in the span of `backing`.

mod allocator;
mod blocks;
mod methods;
pub(crate) mod shelf;

use core::alloc::Layout;

pub(crate) use allocator::impl_block_allocator;
use blocks::Blocks;
#[cfg(target_has_atomic = "64")]
pub(crate) use blocks::stride;
pub(crate) use methods::impl_block_pool;

use crate::{Backing, Virtual};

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
