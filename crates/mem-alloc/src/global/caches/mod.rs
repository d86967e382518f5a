//! The heap with the list of all its caches, through which those of sleeping threads are emptied.
//!
//! Invariants:
//! 1. Each cache on the list is live, is of `shared`, and has its index as its `place`.
//! 2. The list's lock is taken before any other lock of the heap, and is held during each theft.
//! 3. A [`Local`] is used with one `Heap`, and by one thread at a time. Its cache is live.

use core::cell::Cell;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::Relaxed;

use allocator_api2::vec::Vec;

use super::cache::Cache;
use super::shared::Shared;
use crate::lock::Lock;
use crate::os::system::System;
use crate::pages::step::{Moment, Step};

/// A thread counts as asleep if it frees nothing between two walks, which are this many
/// milliseconds apart.
const REST: u32 = 1100;

pub(super) struct Heap {
    pub(super) shared: Shared,
    list: Lock<List>,
}

struct List {
    caches: Vec<NonNull<Cache>, System>,
    /// The cache that the walk has reached, and when the last walk ended.
    cursor: usize,
    rested_at: Moment,
}

// SAFETY: any thread may visit a cache (1).
unsafe impl Send for List {}

impl Heap {
    pub(super) fn new(most_bytes: usize) -> Self {
        let list = List { caches: Vec::new_in(System), cursor: 0, rested_at: Moment(0) };
        Self { shared: Shared::new(most_bytes), list: Lock::new(list) }
    }

    /// Takes the walk through the caches further, and waits for no other thread.
    pub(super) fn visit_sleepers(&self, step: &mut Step) {
        let mut turn = |list: &mut List| {
            (step.now.since(list.rested_at) >= REST).then(|| step.turn())??;
            match list.caches.get(list.cursor) {
                // SAFETY: invariants 1 and 2.
                Some(cache) => unsafe { cache.as_ref() }.visit(false),
                None => list.rested_at = step.now,
            }
            list.cursor = if list.cursor < list.caches.len() { list.cursor + 1 } else { 0 };
            Some(())
        };
        while self.list.try_with(&mut turn).flatten().is_some() {}
    }

    /// Empties every cache whose owner is not in a slow path just now.
    pub(super) fn drain_all(&self) {
        // SAFETY: invariants 1 and 2.
        let drain = |cache: &NonNull<Cache>| unsafe { cache.as_ref().visit(true) };
        let drain_nth = |index| self.list.with(|list| list.caches.get(index).map(drain));
        (0..).map_while(drain_nth).for_each(|()| self.list.let_others_in());
    }

    /// If there is no memory to list it, the cache works all the same, and is never visited.
    fn make_cache(&'static self) -> Option<NonNull<Cache>> {
        let cache = Cache::make(&self.shared)?;
        self.list.with(|List { caches, .. }| {
            if caches.try_reserve(1).is_ok() {
                // SAFETY: the cache was just made.
                unsafe { cache.as_ref() }.place.store(caches.len(), Relaxed);
                caches.push(cache);
            }
        });
        Some(cache)
    }

    /// # Safety
    ///
    /// The cache is this heap's, and its owner does not use it again.
    unsafe fn free_cache(&self, cache: NonNull<Cache>) {
        // SAFETY: the caller's promise and invariant 1. Off the list, no thief reaches it (2).
        unsafe {
            self.list.with(|List { caches, .. }| {
                let place = cache.as_ref().place.load(Relaxed);
                if place < caches.len() {
                    caches.swap_remove(place);
                    caches.get(place).inspect(|moved| moved.as_ref().place.store(place, Relaxed));
                }
            });
            Cache::free(cache);
        }
    }
}

#[cfg(not(loom))]
impl crate::process::Freeze for Heap {
    fn freeze(&self) {
        self.list.acquire();
        self.shared.freeze();
    }

    unsafe fn thaw(&self) {
        // SAFETY: the caller's promise.
        unsafe {
            self.shared.thaw();
            self.list.release();
        }
    }
}

/// A thread's way to its cache.
pub(super) struct Local {
    cache: Cell<Option<NonNull<Cache>>>,
    /// The thread is ending. What it still allocates goes past any cache.
    is_closed: Cell<bool>,
}

// SAFETY: the cache lies in the heap, and whichever thread has this is its owner (3).
unsafe impl Send for Local {}

impl Local {
    pub(super) const fn new() -> Self {
        Self { cache: Cell::new(None), is_closed: Cell::new(false) }
    }

    #[inline(always)]
    pub(super) fn cache(&self) -> Option<&Cache> {
        // SAFETY: invariant 3, and no borrow of it is in use when it is closed.
        self.cache.get().map(|cache| unsafe { cache.as_ref() })
    }

    /// Whether the thread is ending, and gets no more cache.
    #[cfg(has_malloc)]
    pub(super) fn is_closed(&self) -> bool {
        self.is_closed.get()
    }

    /// A block's pointer with the heap's provenance, if there is a cache.
    #[inline(always)]
    pub(super) fn widen(&self, block: NonNull<u8>) -> Option<NonNull<u8>> {
        Some(self.cache.get()?.cast().with_addr(block.addr()))
    }

    /// The cache, which is made if there has never been one and there is memory for it.
    /// `close_at_exit` must see to it that [`close`](Self::close) is called when the thread ends, or
    /// say that it is too late. It may allocate.
    #[inline]
    pub(super) fn open(
        &self,
        heap: &'static Heap,
        close_at_exit: impl FnOnce() -> bool,
    ) -> Option<&Cache> {
        if self.cache.get().is_none() && !self.is_closed.replace(true) && close_at_exit() {
            core::hint::cold_path();
            self.cache.set(heap.make_cache());
            self.is_closed.set(false);
        }
        self.cache()
    }

    /// # Safety
    ///
    /// Invariant 3, and no borrow of the cache is in use.
    pub(super) unsafe fn close(&self, heap: &Heap) {
        self.is_closed.set(true);
        // SAFETY: the caller's promise, and this was the owner's only way to the cache.
        self.cache.take().inspect(|&cache| unsafe { heap.free_cache(cache) });
    }

    /// Closes this and gives nothing back.
    pub(super) fn abandon(&self) {
        self.is_closed.set(true);
        self.cache.set(None);
    }
}

#[cfg(all(test, any(unix, windows)))]
mod tests;
