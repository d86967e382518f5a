//! How a draining iterator borrows its container: exclusively, but only to take values out.
//!
//! Invariant:
//! 1. The container is borrowed exclusively for `'a`, and is given no new value through this.

use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

use mem_alloc::internal::Address;

/// A `&'a mut C` that is covariant in `C`, as std's draining iterators are. Values that only leave
/// may do so with a shorter lifetime than they have.
pub(crate) struct Emptying<'a, C> {
    container: Address<C>,
    borrow: PhantomData<(&'a (), C)>,
}

impl<'a, C> Emptying<'a, C> {
    /// # Safety
    ///
    /// The holder only reads, removes and rearranges the container's values.
    #[inline]
    pub(crate) unsafe fn new(container: &'a mut C) -> Self {
        Self { container: Address(NonNull::from_mut(container)), borrow: PhantomData }
    }
}

impl<C> Deref for Emptying<'_, C> {
    type Target = C;

    #[inline]
    fn deref(&self) -> &C {
        // SAFETY: the container is borrowed (1).
        unsafe { self.container.0.as_ref() }
    }
}

impl<C> DerefMut for Emptying<'_, C> {
    #[inline]
    fn deref_mut(&mut self) -> &mut C {
        // SAFETY: the container is borrowed exclusively, and takes no shorter-lived value (1).
        unsafe { self.container.0.as_mut() }
    }
}
