//! Changing a queue's greatest value in place.
//!
//! Invariant:
//! 1. While `hidden` is not 0, the array's length is 1, and that many more values follow the first.
//!    So a guard that is forgotten leaks them, and leaves a queue that is in order.

use core::ops::{Deref, DerefMut};
use core::{fmt, mem};

use mem_alloc::api::{Allocator, Global};

use super::{PriorityQueue, heap};
use crate::growth::{Double, Growth};

/// The greatest value of a [`PriorityQueue`]. Dropping the guard puts the value in its place.
pub struct PeekMut<'a, T: Ord, A: Allocator = Global, G: Growth = Double> {
    queue: &'a mut PriorityQueue<T, A, G>,
    hidden: usize,
}

impl<'a, T: Ord, A: Allocator, G: Growth> PeekMut<'a, T, A, G> {
    #[inline]
    pub(super) fn new(queue: &'a mut PriorityQueue<T, A, G>) -> Option<Self> {
        (!queue.is_empty()).then(|| Self { queue, hidden: 0 })
    }

    /// Removes the value from the queue. O(log n).
    #[inline]
    pub fn pop(mut this: Self) -> T {
        this.reveal();
        this.queue.pop().expect("a guard's queue has a value")
    }

    /// Gives the array its length back, and says whether any values were hidden.
    #[inline]
    fn reveal(&mut self) -> bool {
        let (hidden, values) = (mem::take(&mut self.hidden), &mut self.queue.values);
        // SAFETY: those values are still there (1).
        unsafe { values.set_len(values.len() + hidden) };
        hidden != 0
    }
}

impl<T: Ord, A: Allocator, G: Growth> Deref for PeekMut<'_, T, A, G> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.queue.values[0]
    }
}

impl<T: Ord, A: Allocator, G: Growth> DerefMut for PeekMut<'_, T, A, G> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        self.hidden += self.queue.len() - 1;
        // SAFETY: a guard's queue has a value, and `hidden` counts the rest (1).
        unsafe { self.queue.values.set_len(1) };
        &mut self.queue.values[0]
    }
}

impl<T: Ord, A: Allocator, G: Growth> Drop for PeekMut<'_, T, A, G> {
    #[inline]
    fn drop(&mut self) {
        if self.reveal() {
            heap::lower(&mut self.queue.values, 0, heap::untracked);
        }
    }
}

impl<T: Ord + fmt::Debug, A: Allocator, G: Growth> fmt::Debug for PeekMut<'_, T, A, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PeekMut").field(&**self).finish()
    }
}
