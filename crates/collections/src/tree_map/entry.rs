//! A key's place in the map. The numbers are the parent module's invariants.

use mem_alloc::api::{Allocator, Global};

use super::TreeMap;
use super::raw::{Gap, Slot, Tree};
use crate::error::ReserveError;

crate::map::impl_entry! {
    declare ['a, K, V, A: Allocator = Global] ['a, K, V, A: Allocator] ['a, K, V, A] where K: Ord
}

/// The place of a key that the map has.
pub struct OccupiedEntry<'a, K, V, A: Allocator = Global> {
    pub(super) tree: &'a mut Tree<K, V, A>,
    pub(super) slot: Slot<K, V>,
}

/// The place of a key that the map lacks.
pub struct VacantEntry<'a, K, V, A: Allocator = Global> {
    tree: &'a mut Tree<K, V, A>,
    gap: Option<Gap<K, V>>,
    key: K,
}

impl<K: Ord, V, A: Allocator> TreeMap<K, V, A> {
    /// The key's place, to read, change or fill with one search.
    #[inline]
    pub fn entry(&mut self, key: K) -> Entry<'_, K, V, A> {
        let tree = &mut self.tree;
        match tree.search(&key) {
            Ok(slot) => Entry::Occupied(OccupiedEntry { tree, slot }),
            Err(gap) => Entry::Vacant(VacantEntry { tree, gap, key }),
        }
    }
}

impl<'a, K: Ord, V, A: Allocator> OccupiedEntry<'a, K, V, A> {
    /// The stored key.
    #[inline]
    #[must_use]
    pub fn key(&self) -> &K {
        // SAFETY: the slot is valid (1), and the reference borrows this entry (2).
        unsafe { self.slot.shared().0 }
    }

    /// The value.
    #[inline]
    #[must_use]
    pub fn get(&self) -> &V {
        // SAFETY: the slot is valid (1), and the reference borrows this entry (2).
        unsafe { self.slot.shared().1 }
    }

    /// The value, to change.
    #[inline]
    pub fn get_mut(&mut self) -> &mut V {
        // SAFETY: the slot is valid (1), and the reference borrows this entry mutably (2).
        unsafe { self.slot.exclusive().1 }
    }

    /// The value, for as long as the map is borrowed.
    #[inline]
    #[must_use]
    pub fn into_mut(self) -> &'a mut V {
        // SAFETY: the slot is valid (1), and the reference takes over the tree's borrow (2).
        unsafe { self.slot.exclusive().1 }
    }

    /// Takes the entry out.
    #[inline]
    pub fn remove_entry(self) -> (K, V) {
        // SAFETY: the slot is valid in this tree (1).
        unsafe { self.tree.remove(self.slot).0 }
    }
}

impl<'a, K: Ord, V, A: Allocator> VacantEntry<'a, K, V, A> {
    /// Like [`insert_entry`](Self::insert_entry), but gives the pair back if there is no room.
    #[inline]
    pub fn try_insert_entry(
        self,
        value: V,
    ) -> Result<OccupiedEntry<'a, K, V, A>, ReserveError<(K, V)>> {
        let Self { tree, gap, key } = self;
        // SAFETY: the gap is what a search of this tree gave (1), and is filled at once.
        unsafe {
            match tree.make_room(gap) {
                Ok(gap) => Ok(OccupiedEntry { slot: tree.put(gap, key, value), tree }),
                Err(error) => Err(error.with((key, value))),
            }
        }
    }
}

impl<K: Ord, A: Allocator> TreeMap<K, (), A> {
    /// Adds `key`, and returns the equal one that it replaces.
    pub(crate) fn try_replace_key(&mut self, key: K) -> Result<Option<K>, ReserveError<(K, ())>> {
        let tree = &mut self.tree;
        match tree.search(&key) {
            // SAFETY: the slot was just found (1), and the map is borrowed mutably (2).
            Ok(slot) => Ok(Some(unsafe { slot.replace_key(key) })),
            Err(gap) => VacantEntry { tree, gap, key }.try_insert(()).map(|()| None),
        }
    }
}
