//! The calls that take elements out.
#![forbid(unsafe_code)]

use core::ops::RangeBounds;

use mem_alloc::api::Allocator;

use super::{Array, Drain, ExtractIf};
use crate::growth::Growth;

impl<T, A: Allocator, G: Growth> Array<T, A, G> {
    /// Removes the last element.
    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        self.elements.pop()
    }

    /// Removes the last element if `accept` returns true for it.
    #[inline]
    pub fn pop_if(&mut self, accept: impl FnOnce(&mut T) -> bool) -> Option<T> {
        self.elements.pop_if(accept)
    }

    /// Removes the element at `index`, and shifts what follows. O(n).
    #[inline]
    #[track_caller]
    pub fn remove(&mut self, index: usize) -> T {
        self.elements.remove(index)
    }

    /// Removes the element at `index`, and puts the last one in its place. O(1).
    #[inline]
    #[track_caller]
    pub fn swap_remove(&mut self, index: usize) -> T {
        self.elements.swap_remove(index)
    }

    /// Drops the elements from `len` on, if there are any. Takes time in proportion to their
    /// number if they need dropping, and is O(1) otherwise.
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.elements.truncate(len);
    }

    /// Drops every element. O(n) if they need dropping, and O(1) otherwise.
    #[inline]
    pub fn clear(&mut self) {
        self.truncate(0);
    }

    /// Removes `range`, and yields its elements. O(n).
    ///
    /// Forgetting the iterator leaks everything from the start of the range.
    #[inline]
    #[track_caller]
    pub fn drain(&mut self, range: impl RangeBounds<usize>) -> Drain<'_, T> {
        self.elements.drain(range)
    }

    /// Removes and yields the elements in `range` for which `filter` returns true. O(n).
    #[inline]
    #[track_caller]
    pub fn extract_if<F: FnMut(&mut T) -> bool>(
        &mut self,
        range: impl RangeBounds<usize>,
        filter: F,
    ) -> ExtractIf<'_, T, F> {
        self.elements.extract_if(range, filter)
    }

    /// Keeps the elements for which `keep` returns true, in order. O(n).
    #[inline]
    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        self.elements.retain(|value, _| keep(value));
    }

    /// [`retain`](Self::retain), where `keep` may change the elements.
    #[inline]
    pub fn retain_mut(&mut self, mut keep: impl FnMut(&mut T) -> bool) {
        self.elements.retain(|value, _| keep(value));
    }

    /// Keeps the first of each run of equal elements. O(n).
    pub fn dedup(&mut self)
    where
        T: PartialEq,
    {
        self.dedup_by(|value, previous| value == previous);
    }

    /// Keeps the first of each run of elements with equal keys. O(n).
    pub fn dedup_by_key<K: PartialEq>(&mut self, mut key: impl FnMut(&mut T) -> K) {
        self.dedup_by(|value, previous| key(value) == key(previous));
    }

    /// Removes each element for which `same(element, last one kept)` returns true. O(n).
    pub fn dedup_by(&mut self, same: impl FnMut(&mut T, &mut T) -> bool) {
        self.elements.dedup_by(same);
    }
}
