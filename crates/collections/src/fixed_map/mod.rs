//! A hash map of fixed capacity, [`FixedMap`], with its entries and iterators.

// Invariants:
// 1. A slot that `find` returns is occupied until the table is next changed.

// First, so that rustdoc lists the constructors first.
mod new;

mod entry;
mod group;
mod hop;
mod index;
mod iter;
mod overflow;
mod raw;
mod remove;
#[cfg(feature = "serde")]
mod restore;
mod traits;
mod walk;

use core::borrow::Borrow;
use core::hash::{BuildHasher, Hash};

use mem_alloc::api::{Allocator, Global};
use mem_alloc::internal::or_panic;

pub use self::entry::{Entry, OccupiedEntry, VacantEntry};
pub use self::iter::{IntoIter, IntoKeys, IntoValues, Iter, IterMut, Keys, Values, ValuesMut};
pub(crate) use self::raw::Table;
pub use self::remove::{Drain, ExtractIf};
use crate::error::try_each;
use crate::{DefaultHashBuilder, Rejected, ReserveError};

/// A hash map that allocates once. Choose it when the number of entries has a known limit.
/// Construction, iteration, `clear`, `clone` and dropping entries that need it take time in
/// proportion to that capacity.
///
/// It never rehashes or leaves a tombstone, so it stays fast under endless removals and inserts, in
/// any order.
/// An operation nearly always probes just 8 slots, all at once; at worst, if all keys have the same
/// hash, it compares them all. To keep it so, an insert now and then moves a few other entries, 12
/// at most.
///
/// It has 16 slots for every 9 entries of capacity, and 3 bytes of index per slot. Construction
/// writes the index; the slots' pages are first touched by inserts.
///
/// ```
/// use collections::FixedMap;
///
/// let mut voices = FixedMap::with_capacity(2);
/// voices.insert("wind", 0.2);
/// *voices.entry("rain").or_insert(0.0) += 0.5;
///
/// let full = voices.try_insert("thunder", 1.0).unwrap_err();
/// assert_eq!(full.into_value(), ("thunder", 1.0));
/// voices.remove("wind");
/// assert_eq!(voices.try_insert("thunder", 1.0), Ok(None));
/// ```
///
/// # Differences from std
///
/// - Adding a key to a full map panics, also in `extend` and through an entry. The `try_` forms give
///   the pair back instead; like `insert`, `try_insert` replaces the value of a key that is there.
/// - There is no `new`, `with_hasher`, `reserve`, `shrink_to` or `get_disjoint_unchecked_mut`.
///   `default()` has a capacity of 0; `collect` and `from` have room for as many pairs as they were
///   given.
/// - `retain` and `extract_if` hash the keys that they remove, so need `K: Hash`.
/// - What keys and values borrow must outlive the map.
/// - The default hasher has a fixed seed: see [`DefaultHashBuilder`].
pub struct FixedMap<K, V, S = DefaultHashBuilder, A: Allocator = Global> {
    table: Table<(K, V), A>,
    hasher: S,
}

impl<K, V, S, A: Allocator> FixedMap<K, V, S, A> {
    /// The most entries that the map holds.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.table.capacity()
    }

    /// The number of entries.
    #[inline]
    pub fn len(&self) -> usize {
        self.table.len()
    }

    /// Whether there are no entries.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether a new key would be refused.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.len() == self.capacity()
    }

    /// The map's hasher.
    pub fn hasher(&self) -> &S {
        &self.hasher
    }

    /// The map's allocator.
    pub fn allocator(&self) -> &A {
        self.table.allocator()
    }

    /// Drops every entry, even if one drop panics. Takes time in proportion to the capacity.
    pub fn clear(&mut self) {
        self.table.clear();
    }
}

impl<K: Eq + Hash, V, S: BuildHasher, A: Allocator> FixedMap<K, V, S, A> {
    /// The key's hash, and its slot if it has one.
    #[inline(always)]
    fn find<Q: ?Sized + Eq + Hash>(&self, key: &Q) -> (u64, Option<usize>)
    where
        K: Borrow<Q>,
    {
        let hash = self.hasher.hash_one(key);
        (hash, self.table.find(hash, move |entry| key == entry.0.borrow()))
    }

    /// The key's value.
    #[inline]
    pub fn get<Q: ?Sized + Eq + Hash>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.get_key_value(key).map(|(_, value)| value)
    }

    /// Sets the key's value, and returns the old one. A key that is already there is kept.
    /// Panics if the key is new and there is no room.
    #[inline(always)]
    #[track_caller]
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        or_panic(self.try_insert(key, value))
    }

    /// Like [`insert`](Self::insert), but gives the pair back if there is no room.
    #[inline(always)]
    pub fn try_insert(&mut self, key: K, value: V) -> Result<Option<V>, ReserveError<(K, V)>> {
        match self.entry(key) {
            Entry::Occupied(mut entry) => Ok(Some(entry.insert(value))),
            Entry::Vacant(entry) => entry.try_insert(value).map(|_| None),
        }
    }

    /// Inserts each pair in turn. If there is no room for one, the error has it and the
    /// rest. Takes time in proportion to their number.
    pub fn try_extend<I: IntoIterator<Item = (K, V)>>(
        &mut self,
        pairs: I,
    ) -> Result<(), ReserveError<Rejected<I>>> {
        try_each(pairs, |(key, value)| self.try_insert(key, value))
    }

    /// Removes the key, and returns its value.
    #[inline]
    pub fn remove<Q: ?Sized + Eq + Hash>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.remove_entry(key).map(|(_, value)| value)
    }

    /// The stored key and its value.
    #[inline]
    pub fn get_key_value<Q: ?Sized + Eq + Hash>(&self, key: &Q) -> Option<(&K, &V)>
    where
        K: Borrow<Q>,
    {
        // SAFETY: (1).
        let (key, value) = unsafe { self.table.get(self.find(key).1?) };
        Some((key, value))
    }

    /// The key's value, to change.
    #[inline]
    pub fn get_mut<Q: ?Sized + Eq + Hash>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        let slot = self.find(key).1?;
        // SAFETY: (1).
        Some(unsafe { &mut self.table.get_mut(slot).1 })
    }

    /// The values of several keys at once, to change. O(`N`²). Panics if two keys find the same
    /// entry.
    #[track_caller]
    pub fn get_disjoint_mut<Q: ?Sized + Eq + Hash, const N: usize>(
        &mut self,
        keys: [&Q; N],
    ) -> [Option<&mut V>; N]
    where
        K: Borrow<Q>,
    {
        let slots = keys.map(|key| self.find(key).1);
        crate::map::assert_disjoint(&slots);
        let entries = self.table.entries();
        // SAFETY: the slots are occupied (1) and distinct, and the map stays borrowed exclusively.
        slots.map(|slot| slot.map(|slot| unsafe { &mut entries.add(slot).as_mut().1 }))
    }

    /// Whether the map has the key.
    #[inline]
    pub fn contains_key<Q: ?Sized + Eq + Hash>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.find(key).1.is_some()
    }

    /// Removes the key, and returns the stored key and its value.
    #[inline]
    pub fn remove_entry<Q: ?Sized + Eq + Hash>(&mut self, key: &Q) -> Option<(K, V)>
    where
        K: Borrow<Q>,
    {
        let (hash, slot) = self.find(key);
        // SAFETY: (1).
        Some(unsafe { self.table.remove(slot?, hash) })
    }
}
