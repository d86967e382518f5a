//! The methods that look for a key.

use core::borrow::Borrow;
use core::hash::{BuildHasher, Hash};

use mem_alloc::api::Allocator;

use super::{ChainedMap, Entry, OccupiedEntry};

impl<K: Eq + Hash, V, S: BuildHasher, A: Allocator> ChainedMap<K, V, S, A> {
    /// The place of `key`, to read, fill or empty. Does not allocate.
    #[inline]
    pub fn entry(&mut self, key: K) -> Entry<'_, K, V, A> {
        Entry::new(&mut self.raw, self.hasher.hash_one(&key), key)
    }

    crate::map::keyed_methods!(query: [Eq + Hash], inserts: #[inline]);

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
