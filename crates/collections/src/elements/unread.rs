//! The values that an owning iterator has yet to yield.
//!
//! Invariants:
//! 1. The `len` slots from `first` hold values that this owns, in memory that outlives it.

use core::marker::PhantomData;
use core::ptr::NonNull;

use mem_alloc::internal::Address;

pub(crate) struct Unread<T> {
    first: Address<T>,
    len: usize,
    values: PhantomData<T>,
}

impl<T> Unread<T> {
    /// # Safety
    ///
    /// The invariant must hold.
    #[inline]
    pub(crate) unsafe fn new(first: NonNull<T>, len: usize) -> Self {
        Self { first: Address(first), len, values: PhantomData }
    }

    #[inline]
    pub(crate) fn as_slice(&self) -> &[T] {
        // SAFETY: the values are initialised (1).
        unsafe { NonNull::slice_from_raw_parts(self.first.0, self.len).as_ref() }
    }

    #[inline]
    pub(crate) fn as_mut_slice(&mut self) -> &mut [T] {
        // SAFETY: the values are initialised and ours (1).
        unsafe { NonNull::slice_from_raw_parts(self.first.0, self.len).as_mut() }
    }

    #[inline]
    pub(crate) fn pop_front(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        let slot = self.first;
        // SAFETY: the first value was ours (1), and stepping over it gives it up.
        unsafe {
            self.first = Address(slot.add(1));
            Some(slot.read())
        }
    }

    #[inline]
    pub(crate) fn pop_back(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        // SAFETY: the last value was ours (1), and the new length gives it up.
        Some(unsafe { self.first.add(self.len).read() })
    }
}

impl<T> Drop for Unread<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the values are ours (1), and are not used again.
        unsafe { core::ptr::drop_in_place(self.as_mut_slice()) }
    }
}

/// Implements the iterator traits, `AsRef` and `Debug` for a type with an `unread: Unread<T>` field.
macro_rules! impl_owning_iterator {
    ($name:literal, [$($generics:tt)*] $iterator:ty) => {
        impl<$($generics)*> Iterator for $iterator {
            type Item = T;

            #[inline]
            fn next(&mut self) -> Option<T> {
                self.unread.pop_front()
            }

            #[inline]
            fn size_hint(&self) -> (usize, Option<usize>) {
                let len = self.unread.as_slice().len();
                (len, Some(len))
            }
        }

        impl<$($generics)*> DoubleEndedIterator for $iterator {
            #[inline]
            fn next_back(&mut self) -> Option<T> {
                self.unread.pop_back()
            }
        }

        impl<$($generics)*> AsRef<[T]> for $iterator {
            fn as_ref(&self) -> &[T] {
                self.unread.as_slice()
            }
        }

        impl<$($generics)*> ExactSizeIterator for $iterator {}

        impl<$($generics)*> core::iter::FusedIterator for $iterator {}

        impl<$($generics)*> core::fmt::Debug for $iterator
        where
            T: core::fmt::Debug,
        {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_tuple($name).field(&self.unread.as_slice()).finish()
            }
        }
    };
}

pub(crate) use impl_owning_iterator;
