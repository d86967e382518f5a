//! The map's iterators.
//!
//! Invariants:
//! 1. An iterator's cursor is its table's, whose nodes hold a `K` and a `V`.
//! 2. The table changes only by the iterator's removal of the node that it has just reached.

use core::fmt;
use core::iter::FusedIterator;
use core::marker::PhantomData;

use mem_alloc::api::{Allocator, Global};

use super::raw::{NodePtr, RawMap};
use super::table::{Cursor, Table};
use crate::emptying::Emptying;
use crate::map::{self, Remaining};

map::half_aliases!();

impl<K, V, A: Allocator> RawMap<K, V, A> {
    #[inline]
    pub(super) fn iter(&self) -> Iter<'_, K, V> {
        Iter { table: self.table(), cursor: self.table().cursor(), entries: PhantomData }
    }

    #[inline]
    pub(super) fn iter_mut(&mut self) -> IterMut<'_, K, V> {
        IterMut { table: self.table(), cursor: self.table().cursor(), entries: PhantomData }
    }

    #[inline]
    pub(super) fn drain(&mut self) -> Drain<'_, K, V, A> {
        // SAFETY: a `Drain` only takes entries out.
        Drain { cursor: self.table().cursor(), map: unsafe { Emptying::new(self) } }
    }

    #[inline]
    pub(super) fn extract_if<F>(&mut self, select: F) -> ExtractIf<'_, K, V, F, A> {
        ExtractIf { cursor: self.table().cursor(), len: self.table().len(), map: self, select }
    }
}

/// A map's entries.
#[must_use = "iterators are lazy"]
pub struct Iter<'a, K, V> {
    table: &'a Table,
    cursor: Cursor,
    entries: PhantomData<(&'a K, &'a V)>,
}

impl<'a, K, V> Iter<'a, K, V> {
    /// # Safety
    /// Invariant 1 holds, and the entries still to come are not written for `'a`.
    #[inline]
    unsafe fn new(table: &'a Table, cursor: Cursor) -> Self {
        Self { table, cursor, entries: PhantomData }
    }

    #[inline]
    fn advance(&mut self) -> Option<(&'a K, &'a V)> {
        // SAFETY: the table is borrowed (1, 2), and so are its entries.
        unsafe { Some(NodePtr::new(self.cursor.next(self.table)?).pair()) }
    }

    fn table(&self) -> &Table {
        self.table
    }
}

impl<K, V> Clone for Iter<'_, K, V> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<K, V> Default for Iter<'_, K, V> {
    fn default() -> Self {
        Self { table: &Table::EMPTY, cursor: Table::EMPTY.cursor(), entries: PhantomData }
    }
}

/// A map's entries, with values to change.
#[must_use = "iterators are lazy"]
pub struct IterMut<'a, K, V> {
    table: &'a Table,
    cursor: Cursor,
    entries: PhantomData<(&'a K, &'a mut V)>,
}

// SAFETY: the map is borrowed exclusively, and each key is lent once, so no two threads share one.
unsafe impl<K: Send, V: Send> Send for IterMut<'_, K, V> {}

impl<'a, K, V> IterMut<'a, K, V> {
    #[inline]
    fn advance(&mut self) -> Option<(&'a K, &'a mut V)> {
        // SAFETY: the table is borrowed (1, 2), and the cursor returns each node once.
        unsafe { Some(NodePtr::new(self.cursor.next(self.table)?).pair_mut()) }
    }

    fn table(&self) -> &Table {
        self.table
    }
}

impl<K, V> Default for IterMut<'_, K, V> {
    fn default() -> Self {
        Self { table: &Table::EMPTY, cursor: Table::EMPTY.cursor(), entries: PhantomData }
    }
}

/// Removes a map's entries. If it is forgotten, the map keeps those that it had not reached.
pub struct Drain<'a, K, V, A: Allocator = Global> {
    map: Emptying<'a, RawMap<K, V, A>>,
    cursor: Cursor,
}

impl<K, V, A: Allocator> Drain<'_, K, V, A> {
    #[inline]
    fn advance(&mut self) -> Option<(K, V)> {
        // SAFETY: the cursor is this map's (1, 2).
        unsafe { self.map.take_next(&mut self.cursor) }
    }

    fn table(&self) -> &Table {
        self.map.table()
    }
}

impl<K, V, A: Allocator> Drop for Drain<'_, K, V, A> {
    fn drop(&mut self) {
        self.map.clear();
    }
}

/// Takes the entries that a closure accepts out of a map.
#[must_use = "iterators are lazy; `retain` removes entries without yielding them"]
pub struct ExtractIf<'a, K, V, F, A: Allocator = Global> {
    map: &'a mut RawMap<K, V, A>,
    cursor: Cursor,
    /// The map's length at the start.
    len: usize,
    select: F,
}

impl<K, V, F: FnMut(&K, &mut V) -> bool, A: Allocator> Iterator for ExtractIf<'_, K, V, F, A> {
    type Item = (K, V);

    #[inline]
    fn next(&mut self) -> Option<(K, V)> {
        // SAFETY: the cursor is this map's (1, 2).
        unsafe { self.map.take_next_if(&mut self.cursor, &mut self.select) }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, self.cursor.size_hint().1)
    }
}

impl<K, V, F, A: Allocator> FusedIterator for ExtractIf<'_, K, V, F, A> where Self: Iterator {}

impl<K, V, F, A: Allocator> Drop for ExtractIf<'_, K, V, F, A> {
    fn drop(&mut self) {
        self.map.contract(self.len - self.map.table().len());
    }
}

impl<K, V, F, A: Allocator> fmt::Debug for ExtractIf<'_, K, V, F, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExtractIf").finish_non_exhaustive()
    }
}

/// A map's entries, by value.
pub struct IntoIter<K, V, A: Allocator = Global> {
    map: RawMap<K, V, A>,
    cursor: Cursor,
}

impl<K, V, A: Allocator> IntoIter<K, V, A> {
    #[inline]
    pub(super) fn new(map: RawMap<K, V, A>) -> Self {
        Self { cursor: map.table().cursor(), map }
    }

    #[inline]
    fn advance(&mut self) -> Option<(K, V)> {
        // SAFETY: the cursor is this map's (1, 2).
        unsafe { self.map.take_next(&mut self.cursor) }
    }

    fn table(&self) -> &Table {
        self.map.table()
    }
}

impl<K, V, A: Allocator + Default> Default for IntoIter<K, V, A> {
    fn default() -> Self {
        Self::new(RawMap::new(A::default()))
    }
}

macro_rules! impl_iterator {
    ([$($generics:tt)*] $iter:ty, $item:ty) => {
        impl<$($generics)*> Iterator for $iter {
            type Item = $item;

            #[inline]
            fn next(&mut self) -> Option<$item> {
                self.advance()
            }

            #[inline]
            fn size_hint(&self) -> (usize, Option<usize>) {
                self.cursor.size_hint()
            }
        }

        impl<$($generics)*> ExactSizeIterator for $iter {}

        impl<$($generics)*> FusedIterator for $iter {}

        impl<$($generics)*> Remaining for $iter {
            type Key = K;
            type Value = V;

            fn remaining(&self) -> impl Iterator<Item = (&K, &V)> {
                // SAFETY: the entries still to come are not lent out, and `self` stays borrowed (1).
                unsafe { Iter::new(self.table(), self.cursor) }
            }
        }

        map::impl_iter_debug!([$($generics)*] $iter);
    };
}

impl_iterator!(['a, K, V] Iter<'a, K, V>, (&'a K, &'a V));
impl_iterator!(['a, K, V] IterMut<'a, K, V>, (&'a K, &'a mut V));
impl_iterator!([K, V, A: Allocator] Drain<'_, K, V, A>, (K, V));
impl_iterator!([K, V, A: Allocator] IntoIter<K, V, A>, (K, V));
