//! Iterators over all entries.
//!
//! Invariants:
//! 1. An iterator borrows or owns the table, so its cursor gives occupied slots, each once.

use core::iter::FusedIterator;
use core::marker::PhantomData;
use core::ptr::NonNull;

use mem_alloc::api::{Allocator, Global};
use mem_alloc::internal::Address;

use super::group::Group;
use super::walk::Cursor;
use super::{FixedMap, Table};
use crate::map::{self, Remaining};

map::half_aliases!();

impl<K, V, S, A: Allocator> FixedMap<K, V, S, A> {
    /// The entries, in an order that depends only on the hasher and the map's history. A whole pass
    /// takes time in proportion to the capacity.
    ///
    /// It starts near the last removal, and any run of entries is from all over the table. So a cache
    /// may evict those that come first.
    #[inline]
    pub fn iter(&self) -> Iter<'_, K, V> {
        // SAFETY: the cursor is new.
        unsafe { Iter::resume(&self.table, self.table.cursor()) }
    }

    /// The entries, with values to change. See [`iter`](Self::iter).
    #[inline]
    pub fn iter_mut(&mut self) -> IterMut<'_, K, V> {
        IterMut { iter: self.iter(), marker: PhantomData }
    }

    /// The keys, in the order of [`iter`](Self::iter).
    #[inline]
    pub fn keys(&self) -> Keys<'_, K, V> {
        map::Keys(self.iter())
    }

    /// The values, in the order of [`iter`](Self::iter).
    #[inline]
    pub fn values(&self) -> Values<'_, K, V> {
        map::Values(self.iter())
    }

    /// The values, to change, in the order of [`iter`](Self::iter).
    #[inline]
    pub fn values_mut(&mut self) -> ValuesMut<'_, K, V> {
        map::Values(self.iter_mut())
    }

    /// Turns the map into its keys, in the order of [`iter`](Self::iter).
    #[inline]
    pub fn into_keys(self) -> IntoKeys<K, V, A> {
        map::Keys(self.into_iter())
    }

    /// Turns the map into its values, in the order of [`iter`](Self::iter).
    #[inline]
    pub fn into_values(self) -> IntoValues<K, V, A> {
        map::Values(self.into_iter())
    }
}

/// The iterator traits and `Debug`, given the path to the cursor, `next` and what is left.
macro_rules! impl_iterator {
    (
        [$($generics:tt)*] $iter:ty => $item:ty,
        |$this:ident| cursor: $cursor:expr, next: $next:expr, remaining: $remaining:expr $(,)?
    ) => {
        impl<$($generics)*> Iterator for $iter {
            type Item = $item;

            #[inline]
            fn next(&mut self) -> Option<$item> {
                let $this = self;
                $next
            }

            #[inline]
            fn size_hint(&self) -> (usize, Option<usize>) {
                let $this = self;
                ($cursor.left, Some($cursor.left))
            }
        }

        impl<$($generics)*> ExactSizeIterator for $iter {}

        impl<$($generics)*> FusedIterator for $iter {}

        impl<$($generics)*> Remaining for $iter {
            type Key = K;
            type Value = V;

            fn remaining(&self) -> impl Iterator<Item = (&K, &V)> {
                let $this = self;
                $remaining
            }
        }

        map::impl_iter_debug!([$($generics)*] $iter);
    };
}
pub(super) use impl_iterator;

/// The entries of a map.
#[must_use = "iterators are lazy"]
pub struct Iter<'a, K, V> {
    tags: &'a [Group],
    entries: Address<(K, V)>,
    cursor: Cursor,
    marker: PhantomData<&'a (K, V)>,
}

impl<'a, K, V> Iter<'a, K, V> {
    /// # Safety
    ///
    /// `cursor` is new, or has walked only this table, in which no slot ahead of it was vacated.
    #[inline]
    pub(super) unsafe fn resume<A: Allocator>(table: &'a Table<(K, V), A>, cursor: Cursor) -> Self {
        Self { tags: table.index().tags(), entries: table.entries(), cursor, marker: PhantomData }
    }

    #[inline]
    fn next_entry(&mut self) -> Option<NonNull<(K, V)>> {
        let slot = self.cursor.next(self.tags, self.entries.as_ptr())?;
        // SAFETY: the slot is one of the table's (1).
        Some(unsafe { self.entries.add(slot) })
    }
}

impl<K, V> Clone for Iter<'_, K, V> {
    fn clone(&self) -> Self {
        Self { cursor: self.cursor.clone(), ..*self }
    }
}

impl<K, V> Default for Iter<'_, K, V> {
    fn default() -> Self {
        Self {
            tags: &[],
            entries: Address::DANGLING,
            cursor: Cursor::default(),
            marker: PhantomData,
        }
    }
}

impl_iterator! {
    ['a, K, V] Iter<'a, K, V> => (&'a K, &'a V),
    |this| cursor: this.cursor,
    // SAFETY: the slot is occupied (1).
    next: this.next_entry().map(|entry| unsafe { entry.as_ref() }).map(|(key, value)| (key, value)),
    remaining: this.clone(),
}

/// The entries of a map, with values to change.
#[must_use = "iterators are lazy"]
pub struct IterMut<'a, K, V> {
    iter: Iter<'a, K, V>,
    marker: PhantomData<&'a mut V>,
}

// SAFETY: it borrows the map exclusively, so no other thread reaches the entries that it has left.
unsafe impl<K: Send, V: Send> Send for IterMut<'_, K, V> {}

impl<K, V> Default for IterMut<'_, K, V> {
    fn default() -> Self {
        Self { iter: Iter::default(), marker: PhantomData }
    }
}

impl_iterator! {
    ['a, K, V] IterMut<'a, K, V> => (&'a K, &'a mut V),
    |this| cursor: this.iter.cursor,
    next: {
        // SAFETY: the slot is occupied and comes once (1), and the map is borrowed exclusively.
        let (key, value) = unsafe { this.iter.next_entry()?.as_mut() };
        Some((key, value))
    },
    remaining: this.iter.clone(),
}

/// The entries of a map that was consumed.
#[must_use = "iterators are lazy"]
pub struct IntoIter<K, V, A: Allocator = Global> {
    table: Table<(K, V), A>,
    cursor: Cursor,
}

impl_iterator! {
    [K, V, A: Allocator] IntoIter<K, V, A> => (K, V),
    |this| cursor: this.cursor,
    // SAFETY: the slot is occupied (1).
    next: this.table.advance(&mut this.cursor).map(|slot| unsafe { this.table.take(slot) }),
    // SAFETY: only slots behind the cursor were vacated.
    remaining: unsafe { Iter::resume(&this.table, this.cursor.clone()) },
}

impl<K, V, A: Allocator + Default> Default for IntoIter<K, V, A> {
    fn default() -> Self {
        FixedMap::<K, V, (), A>::default().into_iter()
    }
}

impl<K, V, S, A: Allocator> IntoIterator for FixedMap<K, V, S, A> {
    type Item = (K, V);
    type IntoIter = IntoIter<K, V, A>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        IntoIter { cursor: self.table.cursor(), table: self.table }
    }
}

impl<'a, K, V, S, A: Allocator> IntoIterator for &'a FixedMap<K, V, S, A> {
    type Item = (&'a K, &'a V);
    type IntoIter = Iter<'a, K, V>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a, K, V, S, A: Allocator> IntoIterator for &'a mut FixedMap<K, V, S, A> {
    type Item = (&'a K, &'a mut V);
    type IntoIter = IterMut<'a, K, V>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}
