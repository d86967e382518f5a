//! A pointer that leaves it to its holder to say which threads may have it.
//!
//! Invariant:
//! 1. Safe code cannot reach the target of an `Address`.

use core::fmt;
use core::ops::Deref;
use core::ptr::NonNull;

/// A `NonNull` that is `Send` and `Sync`, so that the compiler works out those traits for the type
/// that holds it.
///
/// The holder has a marker for what it does with the target: `PhantomData<T>` if it owns it, and
/// `PhantomData<&T>` or `PhantomData<&mut T>` if it borrows it. Plain bytes and numbers need none.
#[repr(transparent)]
pub struct Address<T: ?Sized>(pub NonNull<T>);

// SAFETY: invariant 1. Each unsafe use of the target answers for the thread that it runs on.
unsafe impl<T: ?Sized> Send for Address<T> {}
// SAFETY: as above.
unsafe impl<T: ?Sized> Sync for Address<T> {}

impl<T> Address<T> {
    /// Aligned, and points at nothing.
    pub const DANGLING: Self = Self(NonNull::dangling());
}

impl<T: ?Sized> Deref for Address<T> {
    type Target = NonNull<T>;

    #[inline(always)]
    fn deref(&self) -> &NonNull<T> {
        &self.0
    }
}

impl<T: ?Sized> Clone for Address<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Address<T> {}

impl<T: ?Sized> fmt::Debug for Address<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
