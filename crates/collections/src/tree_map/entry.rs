//! A key's place in the map.
#![forbid(unsafe_code)]

use core::mem;

use mem_alloc::api::{Allocator, Global};
use mem_alloc::internal::or_panic;

use super::TreeMap;
use super::raw::{SlotMut, Vacancy};
use crate::error::ReserveError;

crate::map::impl_entry_debug!(K: Ord);

/// A key's place in the map, which may be taken or not.
pub enum Entry<'a, K, V, A: Allocator = Global> {
    /// The map has the key.
    Occupied(OccupiedEntry<'a, K, V, A>),
    /// The map lacks the key.
    Vacant(VacantEntry<'a, K, V, A>),
}

impl<'a, K: Ord, V, A: Allocator> Entry<'a, K, V, A> {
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

impl<'a, K: Ord, V, A: Allocator> VacantEntry<'a, K, V, A> {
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
