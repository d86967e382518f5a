//! The standard traits.

use alloc::vec::Vec;
use core::cmp::Ordering;
use core::fmt;
use core::hash::{Hash, Hasher};
use core::ops::{Index, IndexMut};

use mem_alloc::api::Allocator;
use mem_alloc::internal::or_panic;

use super::{Deque, Ring};
use crate::Array;
use crate::elements::out_of_bounds;
use crate::growth::Growth;

impl<T, A: Allocator + Default, G: Growth> Default for Deque<T, A, G> {
    #[inline]
    fn default() -> Self {
        Array::default().into()
    }
}

impl<T: Clone, A: Allocator + Clone, G: Growth> Clone for Deque<T, A, G> {
    #[track_caller]
    fn clone(&self) -> Self {
        or_panic(self.try_clone())
    }

    /// Does not allocate if the elements fit.
    #[track_caller]
    fn clone_from(&mut self, source: &Self) {
        self.clear();
        if self.try_reserve(source.len()).is_ok() {
            self.extend_cloned(source);
        } else {
            *self = source.clone();
        }
    }
}

impl<T: fmt::Debug, A: Allocator, G: Growth> fmt::Debug for Deque<T, A, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

impl<T, A: Allocator, G: Growth> Index<usize> for Deque<T, A, G> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, index: usize) -> &T {
        let Some(value) = self.get(index) else { out_of_bounds(index, self.len()) };
        value
    }
}

impl<T, A: Allocator, G: Growth> IndexMut<usize> for Deque<T, A, G> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, index: usize) -> &mut T {
        let len = self.len();
        let Some(value) = self.get_mut(index) else { out_of_bounds(index, len) };
        value
    }
}

impl<T: PartialEq, A: Allocator, G: Growth> PartialEq for Deque<T, A, G> {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().eq(other)
    }
}

impl<T: Eq, A: Allocator, G: Growth> Eq for Deque<T, A, G> {}

/// `PartialEq` with whatever lends a slice of `U`.
macro_rules! impl_slice_eq {
    ($([$($generics:tt)*] $other:ty;)*) => {$(
        impl<T: PartialEq<U>, U, A: Allocator, G: Growth, $($generics)*> PartialEq<$other>
            for Deque<T, A, G>
        {
            fn eq(&self, other: &$other) -> bool {
                let (front, back) = self.as_slices();
                self.len() == other.len()
                    && *front == other[..front.len()]
                    && *back == other[front.len()..]
            }
        }
    )*};
}

impl_slice_eq! {
    [B: Allocator, H: Growth] Array<U, B, H>;
    [] Vec<U>;
    [] &[U];
    [] &mut [U];
    [const N: usize] [U; N];
    [const N: usize] &[U; N];
    [const N: usize] &mut [U; N];
}

impl<T: PartialOrd, A: Allocator, G: Growth> PartialOrd for Deque<T, A, G> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.iter().partial_cmp(other)
    }
}

impl<T: Ord, A: Allocator, G: Growth> Ord for Deque<T, A, G> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.iter().cmp(other)
    }
}

/// Element by element, so that where the deque wraps does not show.
impl<T: Hash, A: Allocator, G: Growth> Hash for Deque<T, A, G> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_usize(self.len());
        self.iter().for_each(|value| value.hash(state));
    }
}

impl<T, A: Allocator, G: Growth> Extend<T> for Deque<T, A, G> {
    #[inline]
    #[track_caller]
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        or_panic(self.try_extend(items));
    }
}

impl<'a, T: Copy + 'a, A: Allocator, G: Growth> Extend<&'a T> for Deque<T, A, G> {
    #[inline]
    #[track_caller]
    fn extend<I: IntoIterator<Item = &'a T>>(&mut self, items: I) {
        self.extend(items.into_iter().copied());
    }
}

impl<T> FromIterator<T> for Deque<T> {
    #[track_caller]
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Array::from_iter(items).into()
    }
}

impl<T, const N: usize> From<[T; N]> for Deque<T> {
    fn from(values: [T; N]) -> Self {
        Array::from(values).into()
    }
}

/// Takes over the block, in O(1).
impl<T, A: Allocator, G: Growth> From<Array<T, A, G>> for Deque<T, A, G> {
    #[inline]
    fn from(array: Array<T, A, G>) -> Self {
        Self { ring: Ring::from_array(array) }
    }
}

/// Takes over the block. O(n), unless the elements are at its start already.
impl<T, A: Allocator, G: Growth> From<Deque<T, A, G>> for Array<T, A, G> {
    fn from(deque: Deque<T, A, G>) -> Self {
        deque.ring.into_array()
    }
}

/// Takes over the block, in O(1).
impl<T> From<Vec<T>> for Deque<T> {
    fn from(values: Vec<T>) -> Self {
        Array::from(values).into()
    }
}

/// Moves the elements to a new block.
impl<T, A: Allocator, G: Growth> From<Deque<T, A, G>> for Vec<T> {
    fn from(deque: Deque<T, A, G>) -> Self {
        deque.into_iter().collect()
    }
}
