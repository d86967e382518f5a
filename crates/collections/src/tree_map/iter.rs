//! The iterators.
//!
//! Invariant:
//! 1. The span of an iterator that lends values mutably is from a tree that it borrows mutably.
//!    That of [`IntoIter`] is from the tree that it keeps, and has the entries that it owns.

use core::borrow::Borrow;
use core::iter::FusedIterator;
use core::marker::PhantomData;
use core::ops::Bound;

use mem_alloc::api::{Allocator, Global};

use super::TreeMap;
use super::raw::{End, Slot, Span, Tree};
use crate::map::{self, Remaining};

map::half_aliases!();

/// Some entries of a [`TreeMap`].
#[must_use = "iterators are lazy"]
pub struct Range<'a, K, V> {
    span: Span<'a, K, V>,
    borrows: PhantomData<&'a (K, V)>,
}

/// Some entries of a [`TreeMap`], with mutable values.
#[must_use = "iterators are lazy"]
pub struct RangeMut<'a, K, V> {
    span: Span<'a, K, V>,
    borrows: PhantomData<&'a mut (K, V)>,
}

/// The entries of a [`TreeMap`].
#[must_use = "iterators are lazy"]
pub struct Iter<'a, K, V> {
    span: Span<'a, K, V>,
    len: usize,
    borrows: PhantomData<&'a (K, V)>,
}

/// The entries of a [`TreeMap`], with mutable values.
#[must_use = "iterators are lazy"]
pub struct IterMut<'a, K, V> {
    span: Span<'a, K, V>,
    len: usize,
    borrows: PhantomData<&'a mut (K, V)>,
}

/// The owned entries of a [`TreeMap`]. The nodes are freed when it is dropped.
pub struct IntoIter<K, V, A: Allocator = Global> {
    span: Span<'static, K, V>,
    len: usize,
    _nodes: Tree<K, V, A>,
}

/// The iterator traits for a type with a `span`, and with a `$len` if it knows its length.
/// `$read` is the slot's method that makes an item.
macro_rules! impl_iterator {
    ([$($generics:tt)*] $iter:ty, $item:ty, $read:expr $(, $len:ident)?) => {
        impl<$($generics)*> $iter {
            #[inline(always)]
            fn next_at(&mut self, end: End) -> Option<$item> {
                let item = self.span.take(end).map($read)?;
                $(self.$len -= 1;)?
                Some(item)
            }
        }

        impl<$($generics)*> Iterator for $iter {
            type Item = $item;

            #[inline]
            fn next(&mut self) -> Option<$item> {
                self.next_at(End::Front)
            }

            #[inline]
            fn last(mut self) -> Option<$item> {
                self.next_back()
            }

            #[inline]
            fn min(mut self) -> Option<$item> {
                self.next()
            }

            #[inline]
            fn max(self) -> Option<$item> {
                self.last()
            }

            $(
                #[inline]
                fn size_hint(&self) -> (usize, Option<usize>) {
                    (self.$len, Some(self.$len))
                }
            )?
        }

        impl<$($generics)*> DoubleEndedIterator for $iter {
            #[inline]
            fn next_back(&mut self) -> Option<$item> {
                self.next_at(End::Back)
            }
        }

        impl<$($generics)*> FusedIterator for $iter {}

        impl<$($generics)*> Remaining for $iter {
            type Key = K;
            type Value = V;
            const SORTED: bool = true;

            fn remaining(&self) -> impl Iterator<Item = (&K, &V)> {
                Range::new(self.span.clone())
            }
        }

        map::impl_iter_debug!([$($generics)*] $iter);
    };
}

impl_iterator!(['a, K, V] Range<'a, K, V>, (&'a K, &'a V), Slot::pair);
impl_iterator!(['a, K, V] RangeMut<'a, K, V>, (&'a K, &'a mut V), |slot| {
    // SAFETY: the tree is borrowed mutably (1), and a span gives each entry once.
    unsafe { slot.lend_mutably() }
});
impl_iterator!(['a, K, V] Iter<'a, K, V>, (&'a K, &'a V), Slot::pair, len);
impl_iterator!(['a, K, V] IterMut<'a, K, V>, (&'a K, &'a mut V), |slot| {
    // SAFETY: the tree is borrowed mutably (1), and a span gives each entry once.
    unsafe { slot.lend_mutably() }
}, len);
impl_iterator!([K, V, A: Allocator] IntoIter<K, V, A>, (K, V), |slot| {
    // SAFETY: the entries are ours (1), and a span gives each once.
    unsafe { slot.read() }
}, len);

impl<K, V> ExactSizeIterator for Iter<'_, K, V> {}
impl<K, V> ExactSizeIterator for IterMut<'_, K, V> {}
impl<K, V, A: Allocator> ExactSizeIterator for IntoIter<K, V, A> {}

impl<'a, K, V> Range<'a, K, V> {
    pub(super) fn new(span: Span<'a, K, V>) -> Self {
        Self { span, borrows: PhantomData }
    }
}

impl<'a, K, V> RangeMut<'a, K, V> {
    #[track_caller]
    pub(super) fn of<Q: Ord + ?Sized, A: Allocator>(
        tree: &'a mut Tree<K, V, A>,
        start: Bound<&Q>,
        end: Bound<&Q>,
    ) -> Self
    where
        K: Borrow<Q>,
    {
        Self { span: tree.range(start, end), borrows: PhantomData }
    }
}

impl<K, V> Clone for Range<'_, K, V> {
    fn clone(&self) -> Self {
        Self::new(self.span.clone())
    }
}

impl<K, V> Clone for Iter<'_, K, V> {
    fn clone(&self) -> Self {
        Self { span: self.span.clone(), ..*self }
    }
}

impl<K, V> Default for Range<'_, K, V> {
    fn default() -> Self {
        Self::new(Span::default())
    }
}

impl<K, V> Default for RangeMut<'_, K, V> {
    fn default() -> Self {
        Self { span: Span::default(), borrows: PhantomData }
    }
}

impl<K, V> Default for Iter<'_, K, V> {
    fn default() -> Self {
        Self { span: Span::default(), len: 0, borrows: PhantomData }
    }
}

impl<K, V> Default for IterMut<'_, K, V> {
    fn default() -> Self {
        Self { span: Span::default(), len: 0, borrows: PhantomData }
    }
}

impl<K, V, A: Allocator + Default> Default for IntoIter<K, V, A> {
    fn default() -> Self {
        TreeMap::new_in(A::default()).into_iter()
    }
}

impl<K, V, A: Allocator> Drop for IntoIter<K, V, A> {
    fn drop(&mut self) {
        // SAFETY: the entries left in the span are ours, and their nodes are freed after this (1).
        unsafe { self.span.drop_entries() }
    }
}

impl<'a, K, V, A: Allocator> IntoIterator for &'a TreeMap<K, V, A> {
    type Item = (&'a K, &'a V);
    type IntoIter = Iter<'a, K, V>;

    fn into_iter(self) -> Iter<'a, K, V> {
        Iter { span: self.tree.span(), len: self.len(), borrows: PhantomData }
    }
}

impl<'a, K, V, A: Allocator> IntoIterator for &'a mut TreeMap<K, V, A> {
    type Item = (&'a K, &'a mut V);
    type IntoIter = IterMut<'a, K, V>;

    fn into_iter(self) -> IterMut<'a, K, V> {
        IterMut { span: self.tree.span(), len: self.len(), borrows: PhantomData }
    }
}

impl<K, V, A: Allocator> IntoIterator for TreeMap<K, V, A> {
    type Item = (K, V);
    type IntoIter = IntoIter<K, V, A>;

    fn into_iter(mut self) -> IntoIter<K, V, A> {
        let len = self.len();
        // SAFETY: the iterator keeps the tree only to drop it, after the last use of the span.
        IntoIter { span: unsafe { self.tree.disown_entries() }, len, _nodes: self.tree }
    }
}
