//! Memory for what all copies of Keel in a process share.
//!
//! It comes from the system's allocator. That is the same for every copy, outlives each of them,
//! counts against no budget, and cannot lead back into a [`Tracked`](crate::Tracked).
//!
//! Invariant:
//! 1. A [`Link`] is null, or leads to a value that lasts for good.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU16};

use mem_alloc::api::Box;

/// A type that can be made without writing to it, so that its unused pages cost no memory.
///
/// # Safety
///
/// All zeroes are a valid value, and the type needs no drop.
pub(super) unsafe trait Zeroable: Sync {}

// SAFETY: zeroes are a null link (1).
unsafe impl<T: Sync> Zeroable for Link<T> {}
// SAFETY: zeroes are the number 0.
unsafe impl Zeroable for AtomicU16 {}
// SAFETY: an array holds nothing but its elements.
unsafe impl<T: Zeroable, const N: usize> Zeroable for [T; N] {}

/// An `Option<&'static T>` that threads share.
pub(super) struct Link<T>(AtomicPtr<T>);

impl<T: Sync + 'static> Link<T> {
    pub(super) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline(always)]
    pub(super) fn get(&self) -> Option<&'static T> {
        // SAFETY: invariant 1.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    pub(super) fn set(&self, value: Option<&'static T>) {
        self.0.store(address_of(value), Release);
    }

    /// Sets the link if it still leads to `old`, and says whether it did.
    pub(super) fn replace(&self, old: Option<&'static T>, new: &'static T) -> bool {
        self.0.compare_exchange(address_of(old), address_of(Some(new)), AcqRel, Acquire).is_ok()
    }
}

impl<T: Zeroable + 'static> Link<T> {
    /// Makes an empty link lead to new zeroes. `None` if there is no memory for them.
    pub(super) fn fill_with_zeroes(&self) -> Option<&'static T> {
        const { assert!(size_of::<T>() != 0) };
        // SAFETY: the size is not 0. Zeroes are a valid `T`, so linking them keeps invariant 1.
        let new = NonNull::new(unsafe { System.alloc_zeroed(Layout::new::<T>()) })?.as_ptr();
        if self.0.compare_exchange(ptr::null_mut(), new.cast(), AcqRel, Acquire).is_err() {
            // SAFETY: another thread's value came first, so no link leads to ours (1).
            unsafe { System.dealloc(new, Layout::new::<T>()) };
        }
        self.get()
    }
}

fn address_of<T>(value: Option<&'static T>) -> *mut T {
    value.map_or(ptr::null(), ptr::from_ref).cast_mut()
}

/// Gives `value` a place that lasts for good. `None` if there is no memory for it.
pub(super) fn leak<T>(value: T) -> Option<&'static T> {
    Box::try_new_in(value, System).ok().map(|value| &*Box::leak(value))
}
