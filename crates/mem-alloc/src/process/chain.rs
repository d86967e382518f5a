//! A list that only grows, and takes no lock: none can be left held by a `fork` or an exit.
//!
//! Invariant:
//! 1. `first`, and each link's `next`, is null or a link that is never changed or freed again.
#![cfg_attr(not(loom), expect(unreachable_pub, reason = "only loom's models need it outside"))]

use core::marker::PhantomData;
use core::{iter, ptr};

use crate::api::{Box, try_box};
use crate::os::system::System;
use crate::sync::{AtomicPtr, Ordering};

/// A view of the chain that starts at a pointer.
#[derive(Debug)]
pub struct Chain<'a, T> {
    first: &'a AtomicPtr<()>,
    values: PhantomData<T>,
}

/// One value of a chain.
#[derive(Debug)]
pub(super) struct Link<T> {
    pub(super) value: T,
    next: *const Self,
}

impl<T: 'static> Link<T> {
    pub(super) fn next(&self) -> Option<&'static Self> {
        // SAFETY: invariant 1.
        unsafe { self.next.as_ref() }
    }
}

impl<'a, T: Sync + 'static> Chain<'a, T> {
    /// # Safety
    ///
    /// `first` began as null, and is used only by chains of `T`.
    pub unsafe fn at(first: &'a AtomicPtr<()>) -> Self {
        Self { first, values: PhantomData }
    }

    /// The newest first.
    pub(super) fn links(&self) -> impl Iterator<Item = &'static Link<T>> + use<T> {
        // SAFETY: invariant 1.
        let first = unsafe { self.first.load(Ordering::Acquire).cast::<Link<T>>().as_ref() };
        iter::successors(first, |link| link.next())
    }

    /// The first value that `is_wanted`, or else one from `make`, which is added. Of threads that
    /// race to add a value that each wants, all get the same. `None` if there is no memory.
    pub fn find_or_push(
        &self,
        mut is_wanted: impl FnMut(&T) -> bool,
        make: impl FnOnce() -> Option<T>,
    ) -> Option<&'static T> {
        let mut make = Some(make);
        let mut new: Option<Box<Link<T>, System>> = None;
        loop {
            let mut links = self.links().peekable();
            let first = links.peek().map_or(ptr::null(), |&link| ptr::from_ref(link));
            if let Some(link) = links.find(|link| is_wanted(&link.value)) {
                return Some(&link.value);
            }
            if let Some(make) = make.take() {
                new = try_box(Link { value: make()?, next: first }, System).ok();
            }
            let mut link = new.take()?;
            link.next = first;
            let (link, _) = Box::into_raw_with_allocator(link);
            let (old, order) = (first.cast_mut().cast(), Ordering::Release);
            // SAFETY: the link is ours until the exchange succeeds, and then it lasts (1).
            unsafe {
                match self.first.compare_exchange(old, link.cast(), order, Ordering::Relaxed) {
                    Ok(_) => return Some(&(*link).value),
                    Err(_) => new = Some(Box::from_raw_in(link, System)),
                }
            }
        }
    }
}
