//! A key's place in the map.
//!
//! Invariant:
//! 1. An occupied entry's node is in its map, which it borrows exclusively.

use core::borrow::Borrow;
use core::mem;

use mem_alloc::api::{Allocator, Global};
use mem_alloc::internal::or_panic;

use super::raw::{NodePtr, RawMap};
use crate::error::ReserveError;

crate::map::impl_entry_debug!();

/// A key's place in the map, which may be taken or not.
pub enum Entry<'a, K, V, A: Allocator = Global> {
    /// The map has the key.
    Occupied(OccupiedEntry<'a, K, V, A>),
    /// The map lacks the key.
    Vacant(VacantEntry<'a, K, V, A>),
}

impl<'a, K, V, A: Allocator> Entry<'a, K, V, A> {
    /// The entry's key.
    #[inline]
    pub fn key(&self) -> &K {
        match self {
            Self::Occupied(entry) => entry.key(),
            Self::Vacant(entry) => entry.key(),
        }
    }

    /// The value, which is `default` if there was none. Panics if there is no room.
    #[inline]
    #[track_caller]
    pub fn or_insert(self, default: V) -> &'a mut V {
        self.or_insert_with(|| default)
    }

    /// The value, made by `make` if there was none. Panics if there is no room.
    #[inline]
    #[track_caller]
    pub fn or_insert_with<F: FnOnce() -> V>(self, make: F) -> &'a mut V {
        self.or_insert_with_key(|_| make())
    }

    /// The value, made from the key if there was none. Panics if there is no room.
    #[inline]
    #[track_caller]
    pub fn or_insert_with_key<F: FnOnce(&K) -> V>(self, make: F) -> &'a mut V {
        match self {
            Self::Occupied(entry) => entry.into_mut(),
            Self::Vacant(entry) => {
                let value = make(entry.key());
                entry.insert(value)
            }
        }
    }

    /// The value, which is the default if there was none. Panics if there is no room.
    #[inline]
    #[track_caller]
    pub fn or_default(self) -> &'a mut V
    where
        V: Default,
    {
        self.or_insert_with(V::default)
    }

    /// Calls `modify` on the value, if there is one.
    #[inline]
    pub fn and_modify<F: FnOnce(&mut V)>(mut self, modify: F) -> Self {
        if let Self::Occupied(entry) = &mut self {
            modify(entry.get_mut());
        }
        self
    }

    /// Sets the value, and returns the entry. Panics if there is no room.
    #[inline]
    #[track_caller]
    pub fn insert_entry(self, value: V) -> OccupiedEntry<'a, K, V, A> {
        match self {
            Self::Occupied(mut entry) => {
                entry.insert(value);
                entry
            }
            Self::Vacant(entry) => entry.insert_entry(value),
        }
    }
}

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

    /// Sets the value, and returns the old one.
    #[inline]
    pub fn insert(&mut self, value: V) -> V {
        mem::replace(self.get_mut(), value)
    }

    /// Removes the entry, and returns its value.
    #[inline]
    pub fn remove(self) -> V {
        self.remove_entry().1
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
        self.insert_entry(value).into_mut()
    }

    /// Like [`insert`](Self::insert), but gives the pair back if there is no room.
    #[inline(always)]
    pub fn try_insert(self, value: V) -> Result<&'a mut V, ReserveError<(K, V)>> {
        self.try_insert_entry(value).map(OccupiedEntry::into_mut)
    }

    /// Inserts the key with `value`, and returns its entry. Panics if there is no room.
    #[inline]
    #[track_caller]
    pub fn insert_entry(self, value: V) -> OccupiedEntry<'a, K, V, A> {
        or_panic(self.try_insert_entry(value))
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
