//! Removing many entries in one walk.
//!
//! Invariants:
//! 1. An iterator borrows the table and vacates only slots behind its cursor, so the cursor gives
//!    occupied slots.

use core::fmt;
use core::hash::{BuildHasher, Hash};
use core::iter::FusedIterator;

use mem_alloc::api::{Allocator, Global};

use super::iter::impl_iterator;
use super::walk::Cursor;
use super::{FixedMap, Iter, Table};
use crate::DefaultHashBuilder;
use crate::emptying::Emptying;
use crate::map::{self, Remaining};

impl<K, V, S, A: Allocator> FixedMap<K, V, S, A> {
    /// Takes every entry out. Those that are not read are dropped with the iterator. Takes time in
    /// proportion to the capacity.
    pub fn drain(&mut self) -> Drain<'_, K, V, A> {
        // SAFETY: a `Drain` only takes entries out.
        Drain { cursor: self.table.cursor(), table: unsafe { Emptying::new(&mut self.table) } }
    }
}

impl<K: Hash, V, S: BuildHasher, A: Allocator> FixedMap<K, V, S, A> {
    /// Takes out the entries that `select` accepts. Those that it does not reach stay. A whole pass
    /// takes time in proportion to the capacity.
    pub fn extract_if<F>(&mut self, select: F) -> ExtractIf<'_, K, V, F, S, A>
    where
        F: FnMut(&K, &mut V) -> bool,
    {
        ExtractIf { cursor: self.table.cursor(), map: self, select }
    }

    /// Drops the entries that `keep` does not accept. Takes time in proportion to the capacity.
    pub fn retain<F: FnMut(&K, &mut V) -> bool>(&mut self, mut keep: F) {
        self.extract_if(|key, value| !keep(key, value)).for_each(drop);
    }
}

/// Takes every entry out of a map. If it is forgotten, the unread ones stay.
pub struct Drain<'a, K, V, A: Allocator = Global> {
    table: Emptying<'a, Table<(K, V), A>>,
    cursor: Cursor,
}

impl_iterator! {
    ['a, K, V, A: Allocator] Drain<'a, K, V, A> => (K, V),
    |this| cursor: this.cursor,
    // SAFETY: (1).
    next: this.table.advance(&mut this.cursor).map(|slot| unsafe { this.table.take(slot) }),
    // SAFETY: (1).
    remaining: unsafe { Iter::resume(&this.table, this.cursor.clone()) },
}

impl<K, V, A: Allocator> Drop for Drain<'_, K, V, A> {
    fn drop(&mut self) {
        self.table.clear();
    }
}

/// Takes the entries that a closure accepts out of a map.
#[must_use = "iterators are lazy; `retain` removes entries without yielding them"]
pub struct ExtractIf<'a, K, V, F, S = DefaultHashBuilder, A: Allocator = Global> {
    map: &'a mut FixedMap<K, V, S, A>,
    cursor: Cursor,
    select: F,
}

impl<K: Hash, V, F, S: BuildHasher, A: Allocator> Iterator for ExtractIf<'_, K, V, F, S, A>
where
    F: FnMut(&K, &mut V) -> bool,
{
    type Item = (K, V);

    #[inline]
    fn next(&mut self) -> Option<(K, V)> {
        let FixedMap { table, hasher } = self.map;
        loop {
            let slot = table.advance(&mut self.cursor)?;
            // SAFETY: (1).
            let (key, value) = unsafe { table.get_mut(slot) };
            if (self.select)(key, value) {
                let hash = hasher.hash_one(&*key);
                // SAFETY: (1).
                return Some(unsafe { table.remove(slot, hash) });
            }
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, Some(self.cursor.left))
    }
}

impl<K, V, F, S, A: Allocator> FusedIterator for ExtractIf<'_, K, V, F, S, A> where Self: Iterator {}

impl<K, V, F, S, A: Allocator> fmt::Debug for ExtractIf<'_, K, V, F, S, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExtractIf").finish_non_exhaustive()
    }
}
