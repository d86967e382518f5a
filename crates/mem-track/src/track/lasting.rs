//! Memory for what all copies of Keel in a process share.
//!
//! It comes from the system's allocator. That is the same for every copy, outlives each of them,
//! counts against no budget, and cannot lead back into a [`Tracked`](crate::Tracked).
//!
//! Invariant:
//! 1. A [`Link`] is null, or leads to a value that lasts for good.

use std::alloc::System;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use mem_alloc::api::{Box, try_box};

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

impl<T: Sync + 'static> Default for Link<T> {
    fn default() -> Self {
        Self::new()
    }
}

fn address_of<T>(value: Option<&'static T>) -> *mut T {
    value.map_or(ptr::null(), ptr::from_ref).cast_mut()
}

/// Gives `value` a place that lasts for good. `None` if there is no memory for it.
pub(super) fn leak<T>(value: T) -> Option<&'static T> {
    try_box(value, System).ok().map(|value| &*Box::leak(value))
}
