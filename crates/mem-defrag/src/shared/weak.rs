//! Pointers that find a value without keeping it.
//!
//! Invariant:
//! 1. A weak pointer holds one count of its slot's `keepers`. So the slot is not used for another
//!    block, and its `owners` are always those of the `HeapArc<T>` that the pointer came from.

use core::fmt;
use core::marker::PhantomData;

use super::pointer::{HeapArc, Invariant, count_another};
use super::raw::Block;
use crate::Stored;
use crate::sync::Ordering::Relaxed;

/// Finds the value of a [`HeapArc`] for as long as that has an owner, without being one. It is one
/// word, and keeps the heap alive.
///
/// The last owner drops the value and frees its bytes, whatever weak pointers there are. Until
/// those are gone too, the heap counts an empty block, which takes only its bookkeeping.
///
/// ```
/// let heap = mem_defrag::SharedHeap::with_capacity(1024);
/// let name = heap.alloc_str("forest").into_shared();
/// let weak = name.downgrade();
/// assert_eq!(&*weak.upgrade().unwrap().read(), "forest");
///
/// drop(name);
/// assert!(weak.upgrade().is_none());
/// assert_eq!(heap.stats().used, 0);
/// ```
pub struct HeapWeak<T: Stored + ?Sized> {
    block: Block,
    invariant: Invariant<T>,
}

static_assertions::assert_eq_size!(Option<HeapWeak<str>>, usize);

impl<T: Stored + ?Sized> HeapArc<T> {
    /// A pointer that finds the value without keeping it.
    ///
    /// # Panics
    ///
    /// If so many were forgotten that their count could wrap, as does a weak pointer's `clone`.
    #[inline]
    #[must_use]
    pub fn downgrade(&self) -> HeapWeak<T> {
        // SAFETY: the block is a `HeapArc<T>`'s.
        unsafe { HeapWeak::to(self.block()) }
    }
}

impl<T: Stored + ?Sized> HeapWeak<T> {
    /// # Safety
    ///
    /// The block is that of a `HeapArc<T>`, which may be gone.
    #[inline]
    unsafe fn to(block: &Block) -> Self {
        count_another(&block.slot().keepers);
        // SAFETY: the new pointer is counted, so the block outlives it (1).
        Self { block: unsafe { block.alias() }, invariant: PhantomData }
    }

    /// Another owner of the value, or `None` from the moment that its last owner begins to drop it.
    /// This takes no lock and never waits, even while the block moves.
    ///
    /// # Panics
    ///
    /// If so many owners were forgotten that their count could wrap.
    #[inline]
    #[must_use]
    pub fn upgrade(&self) -> Option<HeapArc<T>> {
        // SAFETY: the block is that of a `HeapArc<T>` (1).
        unsafe { HeapArc::join(&self.block) }
    }

    /// Whether the value has an owner. Another thread can end that at once, but `false` is final.
    #[inline]
    #[must_use]
    pub fn is_alive(&self) -> bool {
        self.block.slot().owners.load(Relaxed) != 0
    }

    /// Whether both came from the same value, alive or not.
    #[inline]
    #[must_use]
    pub fn ptr_eq(&self, other: &Self) -> bool {
        core::ptr::eq(self.block.slot(), other.block.slot())
    }
}

impl<T: Stored + ?Sized> Clone for HeapWeak<T> {
    #[inline]
    fn clone(&self) -> Self {
        // SAFETY: the block is that of a `HeapArc<T>` (1).
        unsafe { Self::to(&self.block) }
    }
}

impl<T: Stored + ?Sized> Drop for HeapWeak<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: we hold a count (1), and are going away.
        unsafe { self.block.release() };
    }
}

impl<T: Stored + ?Sized> fmt::Debug for HeapWeak<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HeapWeak").field("is_alive", &self.is_alive()).finish()
    }
}
