//! What the lists that own their nodes share.

mod iter;
mod shell;
mod splice;

use mem_alloc::api::{Allocator, Layout};
use mem_alloc::internal::Address;

use crate::{ReserveError, ReserveErrorKind};
pub(crate) use iter::list_iterator;
pub(crate) use shell::list_shell;
pub(crate) use splice::clone_same;
pub use splice::{SameAllocator, SpliceError};

/// Room for one node, not yet written.
#[inline]
pub(crate) fn allocate<N>(allocator: &impl Allocator) -> Result<Address<N>, ReserveError> {
    let layout = Layout::new::<N>();
    allocator
        .allocate(layout)
        .map(|block| Address(block.cast()))
        .map_err(|_| ReserveErrorKind::Refused(layout).into())
}

/// Moves a node out and frees its room.
///
/// # Safety
///
/// `node` is written, is from [`allocate`] on this allocator, and is not used again.
#[inline]
pub(crate) unsafe fn take<N>(allocator: &impl Allocator, node: Address<N>) -> N {
    // SAFETY: the caller's promise.
    unsafe {
        let value = node.read();
        allocator.deallocate(node.cast(), Layout::new::<N>());
        value
    }
}
