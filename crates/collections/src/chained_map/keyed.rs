//! The methods that look for a key.

use core::borrow::Borrow;
use core::hash::{BuildHasher, Hash};

use mem_alloc::api::Allocator;
use mem_alloc::internal::or_panic;

use super::{ChainedMap, Entry, OccupiedEntry};
use crate::error::{Rejected, ReserveError, try_each};

impl<K: Eq + Hash, V, S: BuildHasher, A: Allocator> ChainedMap<K, V, S, A> {
    /// The place of `key`, to read, fill or empty. Does not allocate.
    #[inline]
    pub fn entry(&mut self, key: K) -> Entry<'_, K, V, A> {
        Entry::new(&mut self.raw, self.hasher.hash_one(&key), key)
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
    #[inline]
    #[track_caller]
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        or_panic(self.try_insert(key, value))
    }

    /// Like [`insert`](Self::insert), but gives the pair back if there is no room.
    #[inline]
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

    /// The key that the map holds, and its value.
    #[inline]
    pub fn get_key_value<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<(&K, &V)>
    where
        K: Borrow<Q>,
    {
        self.raw.get(self.hasher.hash_one(key), key)
    }

    /// The value of `key`, to change.
    #[inline]
    pub fn get_mut<Q: Eq + Hash + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        self.occupied(key).map(OccupiedEntry::into_mut)
    }

    /// The values of several keys at once, to change. O(`N`²). Panics if two keys find the same
    /// entry.
    #[track_caller]
    pub fn get_disjoint_mut<Q: Eq + Hash + ?Sized, const N: usize>(
        &mut self,
        keys: [&Q; N],
    ) -> [Option<&mut V>; N]
    where
        K: Borrow<Q>,
    {
        self.raw.get_disjoint_mut(keys.map(|key| (self.hasher.hash_one(key), key)))
    }

    /// Whether the map has `key`.
    #[inline]
    pub fn contains_key<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.get(key).is_some()
    }

    /// Removes `key`, and returns the key that the map held and its value.
    #[inline]
    pub fn remove_entry<Q: Eq + Hash + ?Sized>(&mut self, key: &Q) -> Option<(K, V)>
    where
        K: Borrow<Q>,
    {
        self.occupied(key).map(OccupiedEntry::remove_entry)
    }

    #[inline]
    fn occupied<Q: Eq + Hash + ?Sized>(&mut self, key: &Q) -> Option<OccupiedEntry<'_, K, V, A>>
    where
        K: Borrow<Q>,
    {
        OccupiedEntry::find(&mut self.raw, self.hasher.hash_one(key), key)
    }
}
