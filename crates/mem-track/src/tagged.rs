//! Counting an `Allocator` under a tag.
//!
//! Invariant:
//! 1. Every call reaches the inner allocator unchanged, unless the budget refuses it first.

use std::alloc::Layout;
use std::ptr::NonNull;

use collections::SameAllocator;
use mem_alloc::api::{Allocator, Refused};

use crate::current::{self, with_tallies};
use crate::tag::Tag;
use crate::threads::Thread;
use crate::{ledger, tracy};

type BlockResult = Result<NonNull<[u8]>, Refused>;

/// An [`Allocator`] whose blocks count under a [`Tag`], and within its budget. It needs no
/// [`Tracked`](crate::Tracked).
///
/// A block counts until it is freed, so one that is left to an arena's reset counts for good.
/// Whatever the inner allocator takes from a `Tracked` is counted there too. One of Keel's
/// on virtual memory stops counting its pages when it first grows for a `Tagged`.
///
/// ```
/// use collections::Array;
/// use mem_alloc::Tlsf;
/// use mem_track::{Limit, Tag, Tagged};
///
/// let (meshes, tlsf) = (Tag::new("meshes"), Tlsf::with_capacity(1 << 20));
/// meshes.set_budget(Some(Limit::Fail(4096)));
/// let mut indices = Array::<u32, _>::with_capacity_in(1000, Tagged::new(meshes, &tlsf));
/// assert_eq!(meshes.usage().live, 4000);
/// assert!(indices.try_reserve(2000).is_err());
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Tagged<A> {
    tag: Tag,
    inner: A,
}

impl<A> Tagged<A> {
    /// Counts what `inner` hands out through this value under `tag`.
    pub const fn new(tag: Tag, inner: A) -> Self {
        Self { tag, inner }
    }

    /// What its blocks count under.
    pub const fn tag(&self) -> Tag {
        self.tag
    }

    /// The allocator that does the work.
    pub const fn inner(&self) -> &A {
        &self.inner
    }

    /// The result is cut to the size asked for, so that the caller frees what was counted.
    #[inline]
    fn count(&self, old: usize, new: Layout, call: impl FnOnce() -> BlockResult) -> BlockResult {
        let counted = current::with(|thread| {
            let _inside = thread.map(Inside::enter);
            let tallies = thread.map(|thread| &thread.tallies);
            ledger::resize(tallies, self.tag, (old, new.size()), || call().ok())
        });
        let block = counted.ok_or(Refused)?.0.cast();
        tracy::show_tagged(self.tag, block.addr().get(), new.size());
        Ok(NonNull::slice_from_raw_parts(block, new.size()))
    }

    /// The block is hidden from Tracy first, since another thread may take its old address at once.
    #[inline]
    fn resize(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
        call: impl FnOnce() -> BlockResult,
    ) -> BlockResult {
        tracy::hide_tagged(self.tag, block.addr().get(), old.size());
        self.count(old.size(), new, call)
            .inspect_err(|_| tracy::show_tagged(self.tag, block.addr().get(), old.size()))
    }
}

/// Marks a thread as being inside a [`Tagged`], and holds what it was before.
struct Inside<'a>(&'a Thread, bool);

impl<'a> Inside<'a> {
    #[inline(always)]
    fn enter(thread: &'a Thread) -> Self {
        Self(thread, thread.in_tagged.replace(true))
    }
}

impl Drop for Inside<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.in_tagged.set(self.1);
    }
}

// SAFETY: with one tag and the same inner allocator, either value does just what the other would (1).
unsafe impl<A: SameAllocator> SameAllocator for Tagged<A> {
    fn is_same(&self, other: &Self) -> bool {
        self.tag == other.tag && self.inner.is_same(&other.inner)
    }
}

// SAFETY: the blocks are the inner allocator's (1), and a clone wraps a clone of it.
unsafe impl<A: Allocator> Allocator for Tagged<A> {
    #[inline]
    fn allocate(&self, layout: Layout) -> BlockResult {
        self.count(0, layout, || self.inner.allocate(layout))
    }

    #[inline]
    fn allocate_zeroed(&self, layout: Layout) -> BlockResult {
        self.count(0, layout, || self.inner.allocate_zeroed(layout))
    }

    #[inline]
    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        tracy::hide_tagged(self.tag, block.addr().get(), layout.size());
        // SAFETY: the caller's promise and invariant 1.
        unsafe { self.inner.deallocate(block, layout) };
        with_tallies(|tallies| ledger::lose(tallies, self.tag, layout.size()));
    }

    #[inline]
    unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> BlockResult {
        // SAFETY: the caller's promise and invariant 1.
        self.resize(block, old, new, || unsafe { self.inner.grow(block, old, new) })
    }

    #[inline]
    unsafe fn grow_zeroed(&self, block: NonNull<u8>, old: Layout, new: Layout) -> BlockResult {
        // SAFETY: the caller's promise and invariant 1.
        self.resize(block, old, new, || unsafe { self.inner.grow_zeroed(block, old, new) })
    }

    #[inline]
    unsafe fn shrink(&self, block: NonNull<u8>, old: Layout, new: Layout) -> BlockResult {
        // SAFETY: the caller's promise and invariant 1.
        self.resize(block, old, new, || unsafe { self.inner.shrink(block, old, new) })
    }
}
