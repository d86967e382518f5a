//! A key's place in the map.
//!
//! Invariant:
//! 1. An occupied entry's node is in its map, which it borrows exclusively.

use core::borrow::Borrow;

use mem_alloc::api::{Allocator, Global};

use super::raw::{NodePtr, RawMap};
use crate::error::{OrPanic, ReserveError};

crate::map::impl_entry!(declare ['a, K, V, A: Allocator = Global] ['a, K, V, A: Allocator] ['a, K, V, A]);

impl<'a, K: Eq, V, A: Allocator> Entry<'a, K, V, A> {
    #[inline]
    pub(super) fn new(map: &'a mut RawMap<K, V, A>, hash: u64, key: K) -> Self {
        match map.find(hash, &key) {
            Some(node) => Self::Occupied(OccupiedEntry { map, node }),
            None => Self::Vacant(VacantEntry { map, hash, key }),
        }
    }
}

/// The place of a key that the map has.
pub struct OccupiedEntry<'a, K, V, A: Allocator = Global> {
    map: &'a mut RawMap<K, V, A>,
    node: NodePtr<K, V>,
}

impl<'a, K, V, A: Allocator> OccupiedEntry<'a, K, V, A> {
    #[inline]
    pub(super) fn find<Q>(map: &'a mut RawMap<K, V, A>, hash: u64, key: &Q) -> Option<Self>
    where
        K: Borrow<Q>,
        Q: Eq + ?Sized,
    {
        map.find(hash, key).map(|node| Self { map, node })
    }

    #[inline]
    fn pair(&self) -> (&K, &V) {
        // SAFETY: the node is ours while `self` is borrowed (1).
        unsafe { self.node.pair() }
    }

    /// The key that the map holds.
    #[inline]
    pub fn key(&self) -> &K {
        self.pair().0
    }

    /// The value.
    #[inline]
    pub fn get(&self) -> &V {
        self.pair().1
    }

    /// The value, to change.
    #[inline]
    pub fn get_mut(&mut self) -> &mut V {
        // SAFETY: the node is ours alone while `self` is borrowed (1).
        unsafe { self.node.pair_mut() }.1
    }

    /// The value, for as long as the map is borrowed.
    #[inline]
    pub fn into_mut(self) -> &'a mut V {
        // SAFETY: the node is ours alone for `'a` (1).
        unsafe { self.node.pair_mut() }.1
    }

    /// Replaces the value, and returns the old one.
    #[inline]
    pub fn insert(&mut self, value: V) -> V {
        core::mem::replace(self.get_mut(), value)
    }

    /// Removes the entry, and returns its value.
    #[inline]
    pub fn remove(self) -> V {
        self.remove_entry().1
    }

    /// Removes the entry, and returns it.
    #[inline]
    pub fn remove_entry(self) -> (K, V) {
        // SAFETY: the node is in this map (1).
        unsafe { self.map.take(self.node) }
    }
}

/// The place of a key that the map lacks.
pub struct VacantEntry<'a, K, V, A: Allocator = Global> {
    map: &'a mut RawMap<K, V, A>,
    hash: u64,
    key: K,
}

impl<'a, K, V, A: Allocator> VacantEntry<'a, K, V, A> {
    /// The key that would be inserted.
    #[inline]
    pub fn key(&self) -> &K {
        &self.key
    }

    /// Gives the key back.
    #[inline]
    pub fn into_key(self) -> K {
        self.key
    }

    /// Inserts the key with `value`. Panics if there is no room.
    #[inline]
    #[track_caller]
    pub fn insert(self, value: V) -> &'a mut V {
        self.try_insert(value).or_panic()
    }

    /// [`insert`](Self::insert), or an error that holds the key and the value.
    #[inline]
    pub fn try_insert(self, value: V) -> Result<&'a mut V, ReserveError<(K, V)>> {
        self.try_insert_entry(value).map(OccupiedEntry::into_mut)
    }

    /// Inserts the key with `value`, and returns its entry. Panics if there is no room.
    #[inline]
    #[track_caller]
    pub fn insert_entry(self, value: V) -> OccupiedEntry<'a, K, V, A> {
        self.try_insert_entry(value).or_panic()
    }

    /// [`insert_entry`](Self::insert_entry), or an error that holds the key and the value.
    #[inline]
    pub fn try_insert_entry(
        self,
        value: V,
    ) -> Result<OccupiedEntry<'a, K, V, A>, ReserveError<(K, V)>> {
        let node = self.map.add(self.hash, self.key, value)?;
        Ok(OccupiedEntry { map: self.map, node })
    }
}
