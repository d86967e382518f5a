//! The standard traits.

use alloc::vec::Vec;
use core::fmt;

use mem_alloc::api::Allocator;
use mem_alloc::internal::or_panic;

use super::{IntoIter, Iter, PriorityQueue, heap};
use crate::Array;
use crate::growth::Growth;

impl<T, A: Allocator + Default, G: Growth> Default for PriorityQueue<T, A, G> {
    fn default() -> Self {
        Self { values: Array::default() }
    }
}

impl<T: Clone, A: Allocator + Clone, G: Growth> Clone for PriorityQueue<T, A, G> {
    #[track_caller]
    fn clone(&self) -> Self {
        or_panic(self.try_clone())
    }

    /// Does not allocate if the values fit.
    #[track_caller]
    fn clone_from(&mut self, source: &Self) {
        // Any start of a heap is one, so a clone that panics leaves a queue that is in order.
        self.clear();
        self.values.clone_from(&source.values);
    }
}

impl<T: fmt::Debug, A: Allocator, G: Growth> fmt::Debug for PriorityQueue<T, A, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.values.fmt(f)
    }
}

impl<T: Ord, A: Allocator, G: Growth> Extend<T> for PriorityQueue<T, A, G> {
    #[track_caller]
    fn extend<I: IntoIterator<Item = T>>(&mut self, values: I) {
        or_panic(self.try_extend(values));
    }
}

impl<'a, T: Ord + Copy + 'a, A: Allocator, G: Growth> Extend<&'a T> for PriorityQueue<T, A, G> {
    #[track_caller]
    fn extend<I: IntoIterator<Item = &'a T>>(&mut self, values: I) {
        self.extend(values.into_iter().copied());
    }
}

impl<T: Ord> FromIterator<T> for PriorityQueue<T> {
    #[track_caller]
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Array::from_iter(values).into()
    }
}

/// Takes over the block, and orders it in O(n).
impl<T: Ord, A: Allocator, G: Growth> From<Array<T, A, G>> for PriorityQueue<T, A, G> {
    fn from(mut values: Array<T, A, G>) -> Self {
        heap::order(&mut values, 0, heap::untracked);
        Self { values }
    }
}

/// Takes over the block, and orders it in O(n).
impl<T: Ord> From<Vec<T>> for PriorityQueue<T> {
    fn from(values: Vec<T>) -> Self {
        Array::from(values).into()
    }
}

impl<T: Ord, const N: usize> From<[T; N]> for PriorityQueue<T> {
    fn from(values: [T; N]) -> Self {
        Array::from(values).into()
    }
}

impl<T, A: Allocator, G: Growth> From<PriorityQueue<T, A, G>> for Array<T, A, G> {
    fn from(queue: PriorityQueue<T, A, G>) -> Self {
        queue.values
    }
}

/// Moves the values to a new block, in no particular order.
impl<T, A: Allocator, G: Growth> From<PriorityQueue<T, A, G>> for Vec<T> {
    fn from(queue: PriorityQueue<T, A, G>) -> Self {
        queue.values.into()
    }
}

/// Yields the values in no particular order.
impl<T, A: Allocator, G: Growth> IntoIterator for PriorityQueue<T, A, G> {
    type Item = T;
    type IntoIter = IntoIter<T, A>;

    fn into_iter(self) -> IntoIter<T, A> {
        self.values.into_iter()
    }
}

impl<'a, T, A: Allocator, G: Growth> IntoIterator for &'a PriorityQueue<T, A, G> {
    type Item = &'a T;
    type IntoIter = Iter<'a, T>;

    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}
