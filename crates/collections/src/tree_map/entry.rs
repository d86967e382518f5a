//! A key's place in the map.
#![forbid(unsafe_code)]

use core::mem;

use mem_alloc::api::{Allocator, Global};

use super::TreeMap;
use super::raw::{SlotMut, Vacancy};
use crate::error::ReserveError;

crate::map::impl_entry!(K: Ord);

/// The place of a key that the map has.
pub struct OccupiedEntry<'a, K, V, A: Allocator = Global> {
    pub(super) slot: SlotMut<'a, K, V, A>,
}

/// The place of a key that the map lacks.
pub struct VacantEntry<'a, K, V, A: Allocator = Global> {
    vacancy: Vacancy<'a, K, V, A>,
    key: K,
}

impl<K: Ord, V, A: Allocator> TreeMap<K, V, A> {
    /// The key's place, to read, change or fill with one search.
    #[inline]
    pub fn entry(&mut self, key: K) -> Entry<'_, K, V, A> {
        match self.tree.place_of(&key) {
            Ok(slot) => Entry::Occupied(OccupiedEntry { slot }),
            Err(vacancy) => Entry::Vacant(VacantEntry { vacancy, key }),
        }
    }
}

impl<'a, K: Ord, V, A: Allocator> OccupiedEntry<'a, K, V, A> {
    /// The stored key.
    #[inline]
    #[must_use]
    pub fn key(&self) -> &K {
        self.slot.shared().pair().0
    }

    /// The value.
    #[inline]
    #[must_use]
    pub fn get(&self) -> &V {
        self.slot.shared().pair().1
    }

    /// The value, to change.
    #[inline]
    pub fn get_mut(&mut self) -> &mut V {
        self.slot.pair_mut().1
    }

    /// The value, for as long as the map is borrowed.
    #[inline]
    #[must_use]
    pub fn into_mut(self) -> &'a mut V {
        self.slot.into_value()
    }

    /// Takes the entry out.
    #[inline]
    pub fn remove_entry(self) -> (K, V) {
        self.slot.remove().0
    }
}

impl<'a, K: Ord, V, A: Allocator> VacantEntry<'a, K, V, A> {
    /// Like [`insert_entry`](Self::insert_entry), but gives the pair back if there is no room.
    #[inline]
    pub fn try_insert_entry(
        self,
        value: V,
    ) -> Result<OccupiedEntry<'a, K, V, A>, ReserveError<(K, V)>> {
        match self.vacancy.make_room() {
            Ok(gap) => Ok(OccupiedEntry { slot: gap.put(self.key, value) }),
            Err(error) => Err(error.with((self.key, value))),
        }
    }
}

impl<K: Ord, A: Allocator> TreeMap<K, (), A> {
    /// Adds `key`, and returns the equal one that it replaces.
    pub(crate) fn try_replace_key(&mut self, key: K) -> Result<Option<K>, ReserveError<(K, ())>> {
        match self.tree.place_of(&key) {
            Ok(mut slot) => Ok(Some(mem::replace(slot.pair_mut().0, key))),
            Err(vacancy) => VacantEntry { vacancy, key }.try_insert(()).map(|()| None),
        }
    }
}
