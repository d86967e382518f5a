//! The length, the capacity and the slots.

use core::mem::MaybeUninit;

use mem_alloc::api::Allocator;
use mem_alloc::internal::or_panic;

use super::Array;
use crate::ReserveError;
use crate::elements::Storage;
use crate::growth::Growth;

impl<T, A: Allocator, G: Growth> Array<T, A, G> {
    /// The number of elements.
    #[inline]
    pub const fn len(&self) -> usize {
        self.elements.len()
    }

    /// Whether there are no elements.
    #[inline]
    pub const fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many elements fit without growing.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.elements.storage().capacity()
    }

    /// The elements.
    #[inline]
    pub fn as_slice(&self) -> &[T] {
        self.elements.as_slice()
    }

    /// The elements, mutably.
    #[inline]
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        self.elements.as_mut_slice()
    }

    /// A pointer to the whole capacity, valid until the elements move or are freed, or the
    /// capacity falls.
    #[inline]
    pub fn as_ptr(&self) -> *const T {
        self.elements.storage().base().as_ptr()
    }

    /// [`as_ptr`](Self::as_ptr), for writing.
    #[inline]
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.elements.storage().base().as_ptr()
    }

    /// The unused slots, to fill before a call to [`set_len`](Self::set_len).
    #[inline]
    pub fn spare_capacity_mut(&mut self) -> &mut [MaybeUninit<T>] {
        self.elements.spare_mut()
    }

    /// Sets the length, without initialising or dropping anything.
    ///
    /// # Safety
    ///
    /// `len` is at most the capacity, and the first `len` slots are initialised.
    #[inline]
    pub unsafe fn set_len(&mut self, len: usize) {
        // SAFETY: the caller promises the invariants of `Elements`.
        unsafe { self.elements.set_len(len) }
    }

    /// Makes room for `additional` more elements, and perhaps some to spare. If that grows the
    /// array, it may copy every element.
    #[inline]
    #[track_caller]
    pub fn reserve(&mut self, additional: usize) {
        or_panic(self.try_reserve(additional));
    }

    /// [`reserve`](Self::reserve), or an error that changes nothing.
    #[inline]
    pub fn try_reserve(&mut self, additional: usize) -> Result<(), ReserveError> {
        self.elements.try_promise(additional)
    }
}
