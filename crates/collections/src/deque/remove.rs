//! The calls that take elements out.

use core::ops::RangeBounds;

use mem_alloc::api::Allocator;
use mem_alloc::internal::or_panic;

use super::{Deque, Drain};
use crate::ReserveError;
use crate::elements::checked_range;
use crate::growth::Growth;

impl<T, A: Allocator, G: Growth> Deque<T, A, G> {
    /// Removes the first element.
    #[inline]
    pub fn pop_front(&mut self) -> Option<T> {
        self.ring.pop_front()
    }

    /// Removes the last element.
    #[inline]
    pub fn pop_back(&mut self) -> Option<T> {
        self.ring.pop_back()
    }

    /// Removes the first element if `accept` returns true for it.
    #[inline]
    pub fn pop_front_if(&mut self, accept: impl FnOnce(&mut T) -> bool) -> Option<T> {
        if accept(self.front_mut()?) { self.pop_front() } else { None }
    }

    /// Removes the last element if `accept` returns true for it.
    #[inline]
    pub fn pop_back_if(&mut self, accept: impl FnOnce(&mut T) -> bool) -> Option<T> {
        if accept(self.back_mut()?) { self.pop_back() } else { None }
    }

    /// Removes the element at `index`, if there is one, and shifts the shorter side. O(n).
    pub fn remove(&mut self, index: usize) -> Option<T> {
        self.get(index)?;
        self.drain(index..=index).next()
    }

    /// Removes the element at `index`, if there is one, and puts the first in its place. O(1).
    #[inline]
    pub fn swap_remove_front(&mut self, index: usize) -> Option<T> {
        self.get(index)?;
        self.swap(index, 0);
        self.pop_front()
    }

    /// Removes the element at `index`, if there is one, and puts the last in its place. O(1).
    #[inline]
    pub fn swap_remove_back(&mut self, index: usize) -> Option<T> {
        self.get(index)?;
        self.swap(index, self.len() - 1);
        self.pop_back()
    }

    /// Drops the elements from `len` on, if there are any. Takes time in proportion to their number
    /// if they need dropping, and is O(1) otherwise.
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.ring.truncate(len);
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
    pub fn drain<R: RangeBounds<usize>>(&mut self, range: R) -> Drain<'_, T, A, G> {
        Drain(self.ring.cut(checked_range(range, self.len())))
    }

    /// Keeps the elements for which `keep` returns true, in order. O(n).
    pub fn retain<F: FnMut(&T) -> bool>(&mut self, mut keep: F) {
        self.retain_mut(|value| keep(value));
    }

    /// [`retain`](Self::retain), where `keep` may change the elements. O(n).
    pub fn retain_mut<F: FnMut(&mut T) -> bool>(&mut self, mut keep: F) {
        let mut kept = 0;
        for index in 0..self.len() {
            if keep(&mut self[index]) {
                if kept != index {
                    self.swap(kept, index);
                }
                kept += 1;
            }
        }
        self.truncate(kept);
    }

    /// Moves the elements from `at` on to a new deque on a clone of the allocator. O(n).
    #[must_use = "use `truncate` to drop the tail"]
    #[track_caller]
    pub fn split_off(&mut self, at: usize) -> Self
    where
        A: Clone,
    {
        or_panic(self.try_split_off(at))
    }

    /// [`split_off`](Self::split_off), or an error that changes nothing.
    #[track_caller]
    pub fn try_split_off(&mut self, at: usize) -> Result<Self, ReserveError>
    where
        A: Clone,
    {
        let mut tail = self.try_sibling(checked_range(at.., self.len()).len())?;
        tail.extend(self.drain(at..));
        Ok(tail)
    }
}
