//! Long arrays of atomics, which are reached one element at a time.
//!
//! No reference to a whole array is ever made. Miri walks every element of such a reference each
//! time that it is passed, and would then take minutes over one heap call.
//!
//! Invariants:
//! 1. The elements are used only through shared references.
//! 2. A [`Zeroes`], and a [`LazyZeroes`] that is not null, leads to `N` elements that last for good.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::UnsafeCell;
use std::ops::Index;
use std::panic::RefUnwindSafe;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU16};

use mem_alloc::internal::System;

/// A `[T; N]` that lies in place.
#[repr(transparent)]
pub(crate) struct Atomics<T, const N: usize>(UnsafeCell<[T; N]>);

// SAFETY: invariant 1.
unsafe impl<T: Sync, const N: usize> Sync for Atomics<T, N> {}

impl<T: RefUnwindSafe, const N: usize> RefUnwindSafe for Atomics<T, N> {}

impl<T: Default, const N: usize> Default for Atomics<T, N> {
    fn default() -> Self {
        Self(UnsafeCell::new(std::array::from_fn(|_| T::default())))
    }
}

impl<T, const N: usize> Index<usize> for Atomics<T, N> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: usize) -> &T {
        // SAFETY: invariant 1, and the index is checked.
        unsafe { &(*self.0.get())[index] }
    }
}

/// # Safety
///
/// All zeroes are a valid value of the type, which has a size and needs no drop.
pub(crate) unsafe trait Zeroable: Sync + 'static {}

// SAFETY: zeroes are the number 0.
unsafe impl Zeroable for AtomicU8 {}
// SAFETY: as above.
unsafe impl Zeroable for AtomicU16 {}
// SAFETY: zeroes are a null pointer (2).
unsafe impl<T: Zeroable, const N: usize> Zeroable for LazyZeroes<T, N> {}

/// A `&'static [T; N]` that began as zeroes, so that only its written pages cost memory.
pub(crate) struct Zeroes<T, const N: usize>(NonNull<T>);

impl<T, const N: usize> Clone for Zeroes<T, N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const N: usize> Copy for Zeroes<T, N> {}

impl<T: Zeroable, const N: usize> Zeroes<T, N> {
    #[inline(always)]
    pub(crate) fn at(self, index: usize) -> &'static T {
        assert!(index < N);
        // SAFETY: that was just checked.
        unsafe { self.at_unchecked(index) }
    }

    /// # Safety
    ///
    /// `index` is below `N`.
    #[inline(always)]
    pub(crate) unsafe fn at_unchecked(self, index: usize) -> &'static T {
        // SAFETY: the caller's promise, and invariants 1 and 2.
        unsafe { self.0.add(index).as_ref() }
    }
}

/// An `Option<Zeroes<T, N>>` that threads share.
pub(crate) struct LazyZeroes<T, const N: usize>(AtomicPtr<T>);

impl<T: Zeroable, const N: usize> Default for LazyZeroes<T, N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Zeroable, const N: usize> LazyZeroes<T, N> {
    pub(crate) const LAYOUT: Layout = Layout::new::<[T; N]>();

    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> Option<Zeroes<T, N>> {
        NonNull::new(self.0.load(Acquire)).map(Zeroes)
    }

    pub(crate) fn set(&self, array: Option<Zeroes<T, N>>) {
        self.0.store(array.map_or(ptr::null_mut(), |array| array.0.as_ptr()), Release);
    }

    /// Makes `start` the array, unless another thread's came first. Says whether it did.
    ///
    /// # Safety
    ///
    /// `start` leads to zeroes of [`LAYOUT`](Self::LAYOUT). If they are taken, they last for good,
    /// and only this array uses them.
    pub(crate) unsafe fn try_put(&self, start: NonNull<u8>) -> bool {
        self.0.compare_exchange(ptr::null_mut(), start.as_ptr().cast(), AcqRel, Acquire).is_ok()
    }

    /// Makes the array, with the system's allocator. `None` if there is no memory for it.
    pub(crate) fn make(&self) -> Option<Zeroes<T, N>> {
        const { assert!(Self::LAYOUT.size() != 0) };
        // SAFETY: the size is not 0, and the block is freed only if nothing leads to it (2).
        unsafe {
            let new = NonNull::new(System.alloc_zeroed(Self::LAYOUT))?;
            if !self.try_put(new) {
                System.dealloc(new.as_ptr(), Self::LAYOUT);
            }
        }
        self.get()
    }
}
