//! The part of the entry API that is the same for every map.

/// Defines `Entry` over the `OccupiedEntry` and `VacantEntry` in scope, and `Debug` for all three.
///
/// It takes the bound, if any, that their methods need on `K`. `OccupiedEntry` must have `key`,
/// `get`, `get_mut`, `into_mut` and `remove_entry`; `VacantEntry`, a field `key` and
/// `try_insert_entry`. Their other methods are defined here.
macro_rules! impl_entry {
    ($(K: $bound:ident)?) => {
        /// A key's place in the map, which may be taken or not.
        pub enum Entry<'a, K, V, A: Allocator = Global> {
            /// The map has the key.
            Occupied(OccupiedEntry<'a, K, V, A>),
            /// The map lacks the key.
            Vacant(VacantEntry<'a, K, V, A>),
        }

        impl<'a, K $(: $bound)?, V, A: Allocator> Entry<'a, K, V, A> {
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

        impl<K $(: $bound)?, V, A: Allocator> OccupiedEntry<'_, K, V, A> {
            /// Sets the value, and returns the old one.
            #[inline]
            pub fn insert(&mut self, value: V) -> V {
                core::mem::replace(self.get_mut(), value)
            }

            /// Removes the entry, and returns its value.
            #[inline]
            pub fn remove(self) -> V {
                self.remove_entry().1
            }
        }

        impl<'a, K $(: $bound)?, V, A: Allocator> VacantEntry<'a, K, V, A> {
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
            pub fn try_insert(self, value: V) -> Result<&'a mut V, $crate::ReserveError<(K, V)>> {
                self.try_insert_entry(value).map(OccupiedEntry::into_mut)
            }

            /// Inserts the key with `value`, and returns its entry. Panics if there is no room.
            #[inline]
            #[track_caller]
            pub fn insert_entry(self, value: V) -> OccupiedEntry<'a, K, V, A> {
                mem_alloc::internal::or_panic(self.try_insert_entry(value))
            }
        }

        impl<K, V, A: Allocator> core::fmt::Debug for Entry<'_, K, V, A>
        where
            K: core::fmt::Debug $(+ $bound)?,
            V: core::fmt::Debug,
        {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                match self {
                    Self::Occupied(entry) => f.debug_tuple("Entry").field(entry).finish(),
                    Self::Vacant(entry) => f.debug_tuple("Entry").field(entry).finish(),
                }
            }
        }

        impl<K, V, A: Allocator> core::fmt::Debug for OccupiedEntry<'_, K, V, A>
        where
            K: core::fmt::Debug $(+ $bound)?,
            V: core::fmt::Debug,
        {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                let mut entry = f.debug_struct("OccupiedEntry");
                entry.field("key", self.key()).field("value", self.get()).finish()
            }
        }

        impl<K, V, A: Allocator> core::fmt::Debug for VacantEntry<'_, K, V, A>
        where
            K: core::fmt::Debug $(+ $bound)?,
        {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_tuple("VacantEntry").field(self.key()).finish()
            }
        }
    };
}
pub(crate) use impl_entry;
