//! What each thread has counted and not yet settled, and the tracker's own memory.
//!
//! Invariants:
//! 1. What `zeroed` gives is never freed once it is shared.
//! 2. Every `Tallies` is on the list from `FIRST`, and its `next` never changes after that.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicPtr, AtomicUsize};

use super::Tag;

static FIRST: AtomicPtr<Tallies> = AtomicPtr::new(ptr::null_mut());

/// One thread's count for one tag. Only that thread adds to it, so it needs no locked instruction.
#[repr(align(32))]
pub(super) struct Tally {
    /// The change in live bytes since it was last settled.
    pub(super) change: AtomicIsize,
    /// The most that `change` has been since then, in this frame.
    pub(super) high: AtomicIsize,
    /// Never settled: it passes to the next thread that gets these tallies.
    pub(super) calls: AtomicUsize,
}

impl Tally {
    #[inline(always)]
    pub(super) fn count_call(&self) {
        self.calls.store(self.calls.load(Relaxed).wrapping_add(1), Relaxed);
    }
}

#[repr(align(128))]
pub(super) struct Tallies {
    by_tag: [Tally; Tag::COUNT],
    is_free: AtomicBool,
    next: AtomicPtr<Tallies>,
}

impl Tallies {
    #[inline(always)]
    pub(super) fn of(&self, tag: Tag) -> &Tally {
        &self.by_tag[tag.index()]
    }

    /// Lets a later thread have these.
    pub(super) fn leave(&self) {
        self.is_free.store(true, Release);
    }
}

/// From the system's allocator, so that it counts against no budget and cannot recurse.
pub(super) fn zeroed<T>() -> Option<NonNull<T>> {
    const { assert!(size_of::<T>() != 0) };
    // SAFETY: the size is not 0.
    NonNull::new(unsafe { System.alloc_zeroed(Layout::new::<T>()) }.cast())
}

/// There are as many as the most threads that have been alive at once.
pub(super) fn all() -> impl Iterator<Item = &'static Tallies> {
    // SAFETY: each link is null or leads to tallies that last for good (1, 2).
    let follow = |link: &AtomicPtr<Tallies>| unsafe { link.load(Acquire).as_ref() };
    std::iter::successors(follow(&FIRST), move |tallies| follow(&tallies.next))
}

/// Tallies that no other thread has.
#[cold]
pub(super) fn claim() -> Option<&'static Tallies> {
    let is_mine =
        |tallies: &&Tallies| tallies.is_free.load(Relaxed) && tallies.is_free.swap(false, Acquire);
    all().find(is_mine).or_else(|| {
        let new = zeroed::<Tallies>()?;
        // SAFETY: zeroes are valid atomics, and the memory lasts for good (1).
        let tallies = unsafe { new.as_ref() };
        FIRST.update(Release, Relaxed, |first| {
            tallies.next.store(first, Relaxed);
            new.as_ptr()
        });
        Some(tallies)
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn tallies_that_were_left_are_claimed_again_and_only_once() {
        // Other tests' threads claim and leave tallies too, so which ones come back is not known.
        let mut seen = HashSet::new();
        let claims_old_ones = |_| {
            let pair = [(); 2].map(|()| claim().unwrap());
            assert!(!ptr::eq(pair[0], pair[1]));
            pair.into_iter().for_each(Tallies::leave);
            !seen.insert(ptr::from_ref(pair[0]))
        };
        assert!((0..1000).any(claims_old_ones));
    }
}
