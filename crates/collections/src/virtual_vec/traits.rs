//! The standard traits, and iteration by value.

use alloc::vec::Vec;

use mem_alloc::internal::or_panic;
use mem_alloc::{Backing, Virtual};

use super::{Pages, VirtualVec};
use crate::elements::{Storage, Unread, impl_owning_iterator, impl_slice_eq, impl_slice_traits};

impl_slice_traits!(VirtualVec<T, B: Backing>);
impl_slice_eq! {
    [B: Backing, C: Backing] VirtualVec<T, B>, VirtualVec<U, C>;
}

impl<T> Default for VirtualVec<T> {
    #[track_caller]
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Clone> Clone for VirtualVec<T> {
    #[track_caller]
    fn clone(&self) -> Self {
        or_panic(self.try_clone())
    }
}

impl<T> FromIterator<T> for VirtualVec<T> {
    #[track_caller]
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut vector = Self::new();
        vector.extend(items);
        vector
    }
}

impl<T: Clone> From<&[T]> for VirtualVec<T> {
    fn from(values: &[T]) -> Self {
        let mut vector = or_panic(Self::try_with_limit_for(values.len()));
        vector.extend_from_slice(values);
        vector
    }
}

impl<T, const N: usize> From<[T; N]> for VirtualVec<T> {
    fn from(values: [T; N]) -> Self {
        Self::from_iter(values)
    }
}

/// Moves the elements to a new reservation.
impl<T> From<Vec<T>> for VirtualVec<T> {
    fn from(values: Vec<T>) -> Self {
        let mut vector = or_panic(Self::try_with_limit_for(values.len()));
        vector.extend(values);
        vector
    }
}

/// Moves the elements to a new block.
impl<T, B: Backing> From<VirtualVec<T, B>> for Vec<T> {
    fn from(vector: VirtualVec<T, B>) -> Self {
        vector.into_iter().collect()
    }
}

/// Yields a virtual vector's elements by value.
pub struct IntoIter<T, B: Backing = Virtual> {
    // Fields drop in order, also when the first panics: the values go before their pages.
    unread: Unread<T>,
    _pages: Pages<T, B>,
}

impl<T, B: Backing> IntoIter<T, B> {
    /// The elements not yet yielded.
    pub fn as_slice(&self) -> &[T] {
        self.unread.as_slice()
    }

    /// The elements not yet yielded, mutably.
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        self.unread.as_mut_slice()
    }
}

impl_owning_iterator!("IntoIter", [T, B: Backing] IntoIter<T, B>);

impl<T: Clone> Clone for IntoIter<T> {
    fn clone(&self) -> Self {
        VirtualVec::from(self.as_slice()).into_iter()
    }
}

impl<T, B: Backing> IntoIterator for VirtualVec<T, B> {
    type Item = T;
    type IntoIter = IntoIter<T, B>;

    #[inline]
    fn into_iter(self) -> IntoIter<T, B> {
        let (pages, len) = self.elements.into_parts();
        // SAFETY: `into_parts` handed the values over, and `IntoIter` frees the pages after them.
        let unread = unsafe { Unread::new(pages.base(), len) };
        IntoIter { unread, _pages: pages }
    }
}
