//! A key's place in a `HashMap`. hashbrown's own `Entry` lacks std's `insert_entry`.

use core::fmt;
use core::hash::{BuildHasher, Hash};

use hashbrown::hash_map as inner;
use mem_alloc::api::{Allocator, Global};

use super::hasher::DefaultHashBuilder;

/// The place of a key that the map has.
pub type OccupiedEntry<'a, K, V, S = DefaultHashBuilder, A = Global> =
    inner::OccupiedEntry<'a, K, V, S, A>;

/// The place of a key that the map lacks.
pub type VacantEntry<'a, K, V, S = DefaultHashBuilder, A = Global> =
    inner::VacantEntry<'a, K, V, S, A>;

/// A key's place in the map, which may be taken or not.
pub enum Entry<'a, K, V, S = DefaultHashBuilder, A: Allocator = Global> {
    /// The map has the key.
    Occupied(OccupiedEntry<'a, K, V, S, A>),
    /// The map lacks the key.
    Vacant(VacantEntry<'a, K, V, S, A>),
}

impl<'a, K, V, S, A: Allocator> Entry<'a, K, V, S, A> {
    /// The entry's key.
    #[inline]
    pub fn key(&self) -> &K {
        match self {
            Self::Occupied(entry) => entry.key(),
            Self::Vacant(entry) => entry.key(),
        }
    }

    /// Calls `modify` on the value, if there is one.
    #[inline]
    pub fn and_modify<F: FnOnce(&mut V)>(self, modify: F) -> Self {
        inner::Entry::from(self).and_modify(modify).into()
    }

    /// Replaces the value, if there is one, with what `replace` makes of it. `None` removes it.
    #[inline]
    pub fn and_replace_entry_with<F: FnOnce(&K, V) -> Option<V>>(self, replace: F) -> Self {
        inner::Entry::from(self).and_replace_entry_with(replace).into()
    }

    /// hashbrown's map, which this borrows.
    #[inline]
    pub fn into_map(self) -> &'a mut hashbrown::HashMap<K, V, S, A> {
        inner::Entry::from(self).into_map()
    }
}

impl<'a, K: Hash, V, S: BuildHasher, A: Allocator> Entry<'a, K, V, S, A> {
    /// The value, which is `default` if there was none.
    #[inline]
    pub fn or_insert(self, default: V) -> &'a mut V {
        inner::Entry::from(self).or_insert(default)
    }

    /// The value, made by `make` if there was none.
    #[inline]
    pub fn or_insert_with<F: FnOnce() -> V>(self, make: F) -> &'a mut V {
        inner::Entry::from(self).or_insert_with(make)
    }

    /// The value, made from the key if there was none.
    #[inline]
    pub fn or_insert_with_key<F: FnOnce(&K) -> V>(self, make: F) -> &'a mut V {
        inner::Entry::from(self).or_insert_with_key(make)
    }

    /// The value, which is the default if there was none.
    #[inline]
    pub fn or_default(self) -> &'a mut V
    where
        V: Default,
    {
        self.or_insert_with(V::default)
    }

    /// The entry, whose value is `default` if there was none.
    #[inline]
    pub fn or_insert_entry(self, default: V) -> OccupiedEntry<'a, K, V, S, A> {
        inner::Entry::from(self).or_insert_entry(default)
    }

    /// Sets the value, and returns the entry.
    #[inline]
    pub fn insert_entry(self, value: V) -> OccupiedEntry<'a, K, V, S, A> {
        inner::Entry::from(self).insert(value)
    }

    /// hashbrown's name for [`insert_entry`](Self::insert_entry).
    #[inline]
    pub fn insert(self, value: V) -> OccupiedEntry<'a, K, V, S, A> {
        self.insert_entry(value)
    }
}

impl<'a, K, V, S, A: Allocator> From<inner::Entry<'a, K, V, S, A>> for Entry<'a, K, V, S, A> {
    #[inline]
    fn from(entry: inner::Entry<'a, K, V, S, A>) -> Self {
        match entry {
            inner::Entry::Occupied(entry) => Self::Occupied(entry),
            inner::Entry::Vacant(entry) => Self::Vacant(entry),
        }
    }
}

impl<'a, K, V, S, A: Allocator> From<Entry<'a, K, V, S, A>> for inner::Entry<'a, K, V, S, A> {
    #[inline]
    fn from(entry: Entry<'a, K, V, S, A>) -> Self {
        match entry {
            Entry::Occupied(entry) => Self::Occupied(entry),
            Entry::Vacant(entry) => Self::Vacant(entry),
        }
    }
}

impl<K: fmt::Debug, V: fmt::Debug, S, A: Allocator> fmt::Debug for Entry<'_, K, V, S, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Occupied(entry) => f.debug_tuple("Entry").field(entry).finish(),
            Self::Vacant(entry) => f.debug_tuple("Entry").field(entry).finish(),
        }
    }
}
