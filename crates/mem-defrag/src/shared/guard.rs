//! Guards, which lend a block's contents and keep it in place meanwhile.
//!
//! Invariant:
//! 1. A guard is its block's reader or writer from when it is made until it is dropped, and the
//!    block holds a `T` at `value`.

use core::alloc::Layout;
use core::fmt;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

use mem_alloc::AllocError;

use super::held;
use super::raw::Slot;
use crate::Stored;

/// Lends a value in a [`SharedHeap`](crate::SharedHeap), which does not move meanwhile.
#[must_use = "the block is released when the guard is dropped"]
pub struct ReadGuard<'a, T: Stored + ?Sized> {
    slot: &'a Slot,
    /// Not a reference, which would have to stay valid until `drop` has returned.
    value: NonNull<T>,
    /// No writer ever waits for the guard of a unique owner, so that one need not be listed.
    is_listed: bool,
}

/// Lends a value in a [`SharedHeap`](crate::SharedHeap) mutably. It does not move meanwhile.
#[must_use = "the block is released when the guard is dropped"]
pub struct WriteGuard<'a, T: Stored + ?Sized> {
    slot: &'a Slot,
    value: NonNull<T>,
    invariant: PhantomData<&'a mut T>,
}

impl<'a, T: Stored + ?Sized> ReadGuard<'a, T> {
    /// A guard that `is_listed` goes on the thread's [list](held) of what it is reading.
    ///
    /// # Safety
    ///
    /// The block holds a `T` and is live for `'a`. The caller has just become its reader.
    #[inline]
    pub(super) unsafe fn new(slot: &'a Slot, is_listed: bool) -> Self {
        if is_listed {
            held::add(&slot.access);
        }
        // SAFETY: the caller is a reader, and the guard takes that over (1).
        Self { slot, value: unsafe { slot.value() }, is_listed }
    }
}

impl<'a, T: Stored + ?Sized> WriteGuard<'a, T> {
    /// # Safety
    ///
    /// The block holds a `T` and is live for `'a`. The caller has just become its writer.
    #[inline]
    pub(super) unsafe fn new(slot: &'a Slot) -> Self {
        // SAFETY: the caller is the writer, and the guard takes that over (1).
        Self { slot, value: unsafe { slot.value() }, invariant: PhantomData }
    }
}

impl<T: Stored + Copy> WriteGuard<'_, [T]> {
    /// Gives the slice a new length, and fills what is new with `fill`.
    pub(super) fn resize(&mut self, len: usize, fill: T) -> Result<(), AllocError> {
        let old_len = self.value.len();
        // SAFETY: we are the writer of a `[T]` (1), and nothing borrows it. The block stays at its
        // new place, where the new elements are built before anyone can read them.
        unsafe {
            self.slot.resize(len, Layout::new::<T>())?;
            self.value = self.slot.value();
            (old_len..len).for_each(|index| self.value.cast::<T>().add(index).write(fill));
        }
        Ok(())
    }
}

impl<T: Stored + ?Sized> Drop for ReadGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.slot.access.end_read();
        if self.is_listed {
            held::remove(&self.slot.access);
        }
    }
}

impl<T: Stored + ?Sized> Drop for WriteGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.slot.access.end_write();
    }
}

impl<T: Stored + ?Sized> DerefMut for WriteGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        self.slot.bytes.write();
        // SAFETY: the writer excludes everyone else (1).
        unsafe { self.value.as_mut() }
    }
}

macro_rules! guard {
    ($guard:ident) => {
        // SAFETY: it acts as a reference to a `T`, which is `Send + Sync`, and any thread may end
        // a use of the block.
        unsafe impl<T: Stored + ?Sized> Send for $guard<'_, T> {}
        // SAFETY: as above.
        unsafe impl<T: Stored + ?Sized> Sync for $guard<'_, T> {}

        impl<T: Stored + ?Sized> Deref for $guard<'_, T> {
            type Target = T;

            #[inline]
            fn deref(&self) -> &T {
                self.slot.bytes.read();
                // SAFETY: no one else writes or moves the block (1).
                unsafe { self.value.as_ref() }
            }
        }

        impl<T: Stored + fmt::Debug + ?Sized> fmt::Debug for $guard<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                T::fmt(self, f)
            }
        }
    };
}

guard!(ReadGuard);
guard!(WriteGuard);
