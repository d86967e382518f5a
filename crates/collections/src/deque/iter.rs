//! The iterators.

use core::iter::FusedIterator;
use core::{fmt, mem, slice};

use mem_alloc::api::{Allocator, Global};

use super::Deque;
use super::ring::Cut;
use crate::growth::{Double, Growth};

/// A deque's elements, from the front.
pub type Iter<'a, T> = Runs<slice::Iter<'a, T>>;

/// A deque's elements, mutably, from the front.
pub type IterMut<'a, T> = Runs<slice::IterMut<'a, T>>;

/// The elements of a deque's two slices, in turn: an [`Iter`] or an [`IterMut`].
#[derive(Clone, Debug, Default)]
#[must_use = "iterators are lazy"]
pub struct Runs<I> {
    front: I,
    back: I,
}

impl<I> Runs<I> {
    #[inline]
    pub(super) fn new([front, back]: [impl IntoIterator<IntoIter = I>; 2]) -> Self {
        Self { front: front.into_iter(), back: back.into_iter() }
    }
}

impl<I: ExactSizeIterator + DoubleEndedIterator> Iterator for Runs<I> {
    type Item = I::Item;

    #[inline]
    fn next(&mut self) -> Option<I::Item> {
        self.front.next().or_else(|| {
            // The rest then takes the first branch, as the first run did.
            mem::swap(&mut self.front, &mut self.back);
            self.front.next()
        })
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = self.front.len() + self.back.len();
        (len, Some(len))
    }

    #[inline]
    fn nth(&mut self, index: usize) -> Option<I::Item> {
        let passed = self.front.len();
        self.front.nth(index).or_else(|| self.back.nth(index - passed))
    }

    #[inline]
    fn fold<B, F: FnMut(B, I::Item) -> B>(self, first: B, mut fold: F) -> B {
        let sum = self.front.fold(first, &mut fold);
        self.back.fold(sum, fold)
    }

    #[inline]
    fn last(mut self) -> Option<I::Item> {
        self.next_back()
    }
}

impl<I: ExactSizeIterator + DoubleEndedIterator> DoubleEndedIterator for Runs<I> {
    #[inline]
    fn next_back(&mut self) -> Option<I::Item> {
        self.back.next_back().or_else(|| {
            mem::swap(&mut self.front, &mut self.back);
            self.back.next_back()
        })
    }

    #[inline]
    fn nth_back(&mut self, index: usize) -> Option<I::Item> {
        let passed = self.back.len();
        self.back.nth_back(index).or_else(|| self.front.nth_back(index - passed))
    }

    #[inline]
    fn rfold<B, F: FnMut(B, I::Item) -> B>(self, first: B, mut fold: F) -> B {
        let sum = self.back.rfold(first, &mut fold);
        self.front.rfold(sum, fold)
    }
}

impl<I: ExactSizeIterator + DoubleEndedIterator> ExactSizeIterator for Runs<I> {}

impl<I: ExactSizeIterator + DoubleEndedIterator + FusedIterator> FusedIterator for Runs<I> {}

/// Yields a deque's elements by value.
pub struct IntoIter<T, A: Allocator = Global, G: Growth = Double>(Deque<T, A, G>);

/// Yields the values removed from a range. Dropping it drops the rest and closes the hole.
pub struct Drain<'a, T, A: Allocator = Global, G: Growth = Double>(pub(super) Cut<'a, T, A, G>);

/// The iterator traits, for a wrapper of something with `len`, `pop_front` and `pop_back`.
macro_rules! impl_iterator {
    ($iterator:ty) => {
        impl<T, A: Allocator, G: Growth> Iterator for $iterator {
            type Item = T;

            #[inline]
            fn next(&mut self) -> Option<T> {
                self.0.pop_front()
            }

            #[inline]
            fn size_hint(&self) -> (usize, Option<usize>) {
                (self.0.len(), Some(self.0.len()))
            }
        }

        impl<T, A: Allocator, G: Growth> DoubleEndedIterator for $iterator {
            #[inline]
            fn next_back(&mut self) -> Option<T> {
                self.0.pop_back()
            }
        }

        impl<T, A: Allocator, G: Growth> ExactSizeIterator for $iterator {}

        impl<T, A: Allocator, G: Growth> FusedIterator for $iterator {}
    };
}

impl_iterator!(IntoIter<T, A, G>);
impl_iterator!(Drain<'_, T, A, G>);

impl<T: Clone, A: Allocator + Clone, G: Growth> Clone for IntoIter<T, A, G> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: fmt::Debug, A: Allocator, G: Growth> fmt::Debug for IntoIter<T, A, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("IntoIter").field(&self.0).finish()
    }
}

impl<T: fmt::Debug, A: Allocator, G: Growth> fmt::Debug for Drain<'_, T, A, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unread = fmt::from_fn(|f| f.debug_list().entries(Runs::new(self.0.unread())).finish());
        f.debug_tuple("Drain").field(&unread).finish()
    }
}

impl<T, A: Allocator, G: Growth> IntoIterator for Deque<T, A, G> {
    type Item = T;
    type IntoIter = IntoIter<T, A, G>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        IntoIter(self)
    }
}

impl<'a, T, A: Allocator, G: Growth> IntoIterator for &'a Deque<T, A, G> {
    type Item = &'a T;
    type IntoIter = Iter<'a, T>;

    #[inline]
    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}

impl<'a, T, A: Allocator, G: Growth> IntoIterator for &'a mut Deque<T, A, G> {
    type Item = &'a mut T;
    type IntoIter = IterMut<'a, T>;

    #[inline]
    fn into_iter(self) -> IterMut<'a, T> {
        self.iter_mut()
    }
}
