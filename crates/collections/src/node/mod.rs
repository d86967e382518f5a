//! What the lists that own their nodes share.

mod iter;
mod splice;
mod traits;

use mem_alloc::api::{Allocator, Layout};
use mem_alloc::internal::Address;

use crate::{ReserveError, ReserveErrorKind};
pub(crate) use iter::list_iterator;
pub(crate) use splice::clone_same;
pub use splice::{SameAllocator, SpliceError};
pub(crate) use traits::impl_list_traits;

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

/// Drops each value that `pop` takes from `list`, and then calls `finish`. It goes on with the rest
/// if a destructor panics.
#[inline]
pub(crate) fn clear<L, T>(
    list: &mut L,
    pop: impl Fn(&mut L) -> Option<T>,
    finish: impl Fn(&mut L),
) {
    struct Rest<'a, L, F: Fn(&mut L)>(&'a mut L, F);

    impl<L, F: Fn(&mut L)> Drop for Rest<'_, L, F> {
        fn drop(&mut self) {
            self.1(self.0);
        }
    }

    let rest = Rest(list, |list: &mut L| {
        while pop(list).is_some() {}
        finish(list);
    });
    while pop(rest.0).is_some() {}
}
