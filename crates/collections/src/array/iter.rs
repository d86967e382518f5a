//! Iteration, and building from iterators.

use mem_alloc::api::{Allocator, Global};

use super::{Array, Block};
use crate::elements::{Storage, Unread, impl_owning_iterator};
use crate::growth::{Double, Growth};

/// Yields an array's elements by value.
pub struct IntoIter<T, A: Allocator = Global> {
    // Fields drop in order, also when the first panics: the values go before their block.
    unread: Unread<T>,
    block: Block<T, A, Double>,
}

impl<T, A: Allocator> IntoIter<T, A> {
    /// The elements not yet yielded.
    pub fn as_slice(&self) -> &[T] {
        self.unread.as_slice()
    }

    /// The elements not yet yielded, mutably.
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        self.unread.as_mut_slice()
    }
}

impl_owning_iterator!("IntoIter", [T, A: Allocator] IntoIter<T, A>);

impl<T, A: Allocator + Default> Default for IntoIter<T, A> {
    fn default() -> Self {
        Array::new_in(A::default()).into_iter()
    }
}

impl<T: Clone, A: Allocator + Clone> Clone for IntoIter<T, A> {
    fn clone(&self) -> Self {
        Array::from_slice_in(self.as_slice(), self.block.allocator().clone()).into_iter()
    }
}

impl<T, A: Allocator, G: Growth> IntoIterator for Array<T, A, G> {
    type Item = T;
    type IntoIter = IntoIter<T, A>;

    #[inline]
    fn into_iter(self) -> IntoIter<T, A> {
        let (block, len) = self.elements.into_parts();
        // SAFETY: `into_parts` handed the values over, and `IntoIter` frees the block after them.
        let unread = unsafe { Unread::new(block.base(), len) };
        IntoIter { unread, block: block.with_growth() }
    }
}

impl<T> FromIterator<T> for Array<T> {
    #[inline]
    #[track_caller]
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::from_iter_in(items, Global)
    }
}
