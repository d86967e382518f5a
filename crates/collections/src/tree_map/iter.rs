//! The iterators. The numbers are the parent module's invariants.

use core::iter::FusedIterator;
use core::marker::PhantomData;

use mem_alloc::api::{Allocator, Global};

use super::TreeMap;
use super::raw::{End, Span, Tree};
use crate::map::{self, Remaining};

map::half_aliases!();

/// Some entries of a [`TreeMap`].
#[must_use = "iterators are lazy"]
pub struct Range<'a, K, V> {
    span: Span<K, V>,
    borrows: PhantomData<&'a (K, V)>,
}

/// Some entries of a [`TreeMap`], with mutable values.
#[must_use = "iterators are lazy"]
pub struct RangeMut<'a, K, V> {
    span: Span<K, V>,
    borrows: PhantomData<&'a mut (K, V)>,
}

/// The entries of a [`TreeMap`].
#[must_use = "iterators are lazy"]
pub struct Iter<'a, K, V> {
    span: Span<K, V>,
    len: usize,
    borrows: PhantomData<&'a (K, V)>,
}

/// The entries of a [`TreeMap`], with mutable values.
#[must_use = "iterators are lazy"]
pub struct IterMut<'a, K, V> {
    span: Span<K, V>,
    len: usize,
    borrows: PhantomData<&'a mut (K, V)>,
}

/// The owned entries of a [`TreeMap`]. The nodes are freed when it is dropped.
pub struct IntoIter<K, V, A: Allocator = Global> {
    span: Span<K, V>,
    len: usize,
    _nodes: Tree<K, V, A>,
}

/// The iterator traits for a type with a `span`, and with a `$len` if it knows its length.
/// `$read` is the slot's method that makes an item.
macro_rules! impl_iterator {
    ([$($generics:tt)*] $iter:ty, $item:ty, $read:ident $(, $len:ident)?) => {
        impl<$($generics)*> $iter {
            #[inline(always)]
            fn next_at(&mut self, end: End) -> Option<$item> {
                // SAFETY: this iterator borrows or owns the tree as its item needs (1), and the
                // span gives each entry once (2).
                let item = unsafe { self.span.take(end)?.$read() };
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

impl_iterator!(['a, K, V] Range<'a, K, V>, (&'a K, &'a V), shared);
impl_iterator!(['a, K, V] RangeMut<'a, K, V>, (&'a K, &'a mut V), exclusive);
impl_iterator!(['a, K, V] Iter<'a, K, V>, (&'a K, &'a V), shared, len);
impl_iterator!(['a, K, V] IterMut<'a, K, V>, (&'a K, &'a mut V), exclusive, len);
impl_iterator!([K, V, A: Allocator] IntoIter<K, V, A>, (K, V), read, len);

impl<K, V> ExactSizeIterator for Iter<'_, K, V> {}
impl<K, V> ExactSizeIterator for IterMut<'_, K, V> {}
impl<K, V, A: Allocator> ExactSizeIterator for IntoIter<K, V, A> {}

impl<K, V> Range<'_, K, V> {
    /// The caller ties the lifetime to a borrow of the span's tree (1).
    pub(super) fn new(span: Span<K, V>) -> Self {
        Self { span, borrows: PhantomData }
    }
}

impl<K, V> RangeMut<'_, K, V> {
    /// The caller ties the lifetime to a mutable borrow of the span's tree (1).
    pub(super) fn new(span: Span<K, V>) -> Self {
        Self { span, borrows: PhantomData }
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
        Self::new(Span::default())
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
        // SAFETY: the iterator keeps the tree only to drop it.
        IntoIter { span: unsafe { self.tree.disown_entries() }, len, _nodes: self.tree }
    }
}
