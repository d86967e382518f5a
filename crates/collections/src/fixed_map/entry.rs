//! One key's place in the map.
//!
//! Invariants:
//! 1. An `OccupiedEntry`'s slot is occupied. It borrows the table, so nothing else can vacate it.

use core::hash::{BuildHasher, Hash};

use mem_alloc::api::{Allocator, Global};

use super::{FixedMap, Table};
use crate::ReserveError;

crate::map::impl_entry!();

impl<K: Eq + Hash, V, S: BuildHasher, A: Allocator> FixedMap<K, V, S, A> {
    /// The key's place, to read, fill or empty with one lookup. Works on a full map too.
    #[inline(always)]
    pub fn entry(&mut self, key: K) -> Entry<'_, K, V, A> {
        let (hash, slot) = self.find(&key);
        let table = &mut self.table;
        match slot {
            Some(slot) => Entry::Occupied(OccupiedEntry { table, hash, slot }),
            None => Entry::Vacant(VacantEntry { table, hash, key }),
        }
    }
}

/// The place of a key that the map has.
pub struct OccupiedEntry<'a, K, V, A: Allocator = Global> {
    table: &'a mut Table<(K, V), A>,
    hash: u64,
    slot: usize,
}

impl<'a, K, V, A: Allocator> OccupiedEntry<'a, K, V, A> {
    /// The stored key.
    #[inline]
    #[must_use]
    pub fn key(&self) -> &K {
        // SAFETY: (1).
        unsafe { &self.table.get(self.slot).0 }
    }

    /// The value.
    #[inline]
    #[must_use]
    pub fn get(&self) -> &V {
        // SAFETY: (1).
        unsafe { &self.table.get(self.slot).1 }
    }

    /// The value, to change.
    #[inline]
    pub fn get_mut(&mut self) -> &mut V {
        // SAFETY: (1).
        unsafe { &mut self.table.get_mut(self.slot).1 }
    }

    /// The value, for as long as the map is borrowed.
    #[inline]
    #[must_use]
    pub fn into_mut(self) -> &'a mut V {
        // SAFETY: (1).
        unsafe { &mut self.table.get_mut(self.slot).1 }
    }

    /// Removes the entry, and returns it.
    #[inline]
    pub fn remove_entry(self) -> (K, V) {
        // SAFETY: (1).
        unsafe { self.table.remove(self.slot, self.hash) }
    }
}

/// The place of a key that the map lacks.
pub struct VacantEntry<'a, K, V, A: Allocator = Global> {
    table: &'a mut Table<(K, V), A>,
    hash: u64,
    key: K,
}

impl<'a, K, V, A: Allocator> VacantEntry<'a, K, V, A> {
    /// Like [`insert_entry`](Self::insert_entry), but gives the pair back if the map is full.
    #[inline(always)]
    pub fn try_insert_entry(
        self,
        value: V,
    ) -> Result<OccupiedEntry<'a, K, V, A>, ReserveError<(K, V)>> {
        let Self { table, hash, key } = self;
        let slot = table.try_insert(hash, (key, value))?;
        Ok(OccupiedEntry { table, hash, slot })
    }
}
