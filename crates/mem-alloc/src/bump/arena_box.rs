//! The owner of a value in an arena.
//!
//! Invariant:
//! 1. `value` points to a valid value that only this box reaches, in bytes that last for `'a`.

use core::fmt;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

use crate::address::Address;

/// Owns a value in an arena, and runs its destructor when it is dropped. It comes from an arena's
/// `alloc_box`, and borrows the arena, which therefore cannot be reset before the value is dropped.
/// The bytes are freed by that reset.
///
/// ```
/// let stack = mem_alloc::Stack::with_capacity(1024);
/// let mut names = stack.alloc_box(vec!["ant"]);
/// names.push("bee");
/// assert_eq!(*names, ["ant", "bee"]);
/// ```
///
/// [`unsize!`](crate::unsize) makes it a box of a trait object.
pub struct ArenaBox<'a, T: ?Sized> {
    value: Address<T>,
    owns: PhantomData<(&'a (), T)>,
}

impl<'a, T: ?Sized> ArenaBox<'a, T> {
    /// # Safety
    ///
    /// Invariant 1.
    #[inline(always)]
    pub(crate) unsafe fn new(value: NonNull<T>) -> Self {
        Self { value: Address(value), owns: PhantomData }
    }

    /// Gives up the value without dropping it.
    #[inline(always)]
    pub(crate) fn into_raw(this: Self) -> NonNull<T> {
        *ManuallyDrop::new(this).value
    }

    /// Turns the box into a plain reference. The value is then never dropped.
    #[inline]
    #[must_use]
    pub fn leak(this: Self) -> &'a mut T {
        // SAFETY: the value lasts for `'a` (1), and the box that reached it is gone.
        unsafe { Self::into_raw(this).as_mut() }
    }
}

impl<T> ArenaBox<'_, T> {
    /// Moves the value out of the arena.
    #[inline]
    #[must_use]
    pub fn into_inner(this: Self) -> T {
        // SAFETY: the value is ours (1), and the box will not drop it.
        unsafe { ManuallyDrop::new(this).value.read() }
    }
}

impl<T: ?Sized> Drop for ArenaBox<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the value is ours (1) and is not used again.
        unsafe { self.value.drop_in_place() }
    }
}

impl<T: ?Sized> Deref for ArenaBox<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: invariant 1.
        unsafe { self.value.as_ref() }
    }
}

impl<T: ?Sized> DerefMut for ArenaBox<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: invariant 1.
        unsafe { self.value.0.as_mut() }
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for ArenaBox<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

impl<T: ?Sized + fmt::Display> fmt::Display for ArenaBox<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
