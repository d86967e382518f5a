//! A key's place in the map.
//!
//! Invariant:
//! 1. An occupied entry's node is in its map, which it borrows exclusively.

use core::borrow::Borrow;

use mem_alloc::api::{Allocator, Global};

use super::raw::{NodePtr, RawMap};
use crate::error::ReserveError;

crate::map::impl_entry!();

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
    #[must_use]
    pub fn key(&self) -> &K {
        self.pair().0
    }

    /// The value.
    #[inline]
    #[must_use]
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
    #[must_use]
    pub fn into_mut(self) -> &'a mut V {
        // SAFETY: the node is ours alone for `'a` (1).
        unsafe { self.node.pair_mut() }.1
    }

    /// Removes the entry, and returns it.
    #[inline]
    pub fn remove_entry(self) -> (K, V) {
        // SAFETY: the node is in this map (1).
        unsafe { self.map.remove(self.node) }
    }
}

/// The place of a key that the map lacks.
pub struct VacantEntry<'a, K, V, A: Allocator = Global> {
    map: &'a mut RawMap<K, V, A>,
    hash: u64,
    key: K,
}

impl<'a, K, V, A: Allocator> VacantEntry<'a, K, V, A> {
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
