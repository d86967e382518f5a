//! The traits that follow from the methods of a map and of its entries.

/// `Debug`, `Index` and both `Extend`s.
///
/// `lookup` is what `get` and `insert` ask of the map's
/// parameters, and `query` what `get` asks of a borrowed key.
macro_rules! impl_map_traits {
    ([$($generics:tt)*] $map:ty, lookup: [$($lookup:tt)*], query: [$($query:tt)*] $(,)?) => {
        impl<$($generics)*> core::fmt::Debug for $map
        where
            K: core::fmt::Debug,
            V: core::fmt::Debug,
        {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_map().entries(self.iter()).finish()
            }
        }

        impl<Q: ?Sized + $($query)*, $($generics)*> core::ops::Index<&Q> for $map
        where
            K: core::borrow::Borrow<Q>,
            $($lookup)*
        {
            type Output = V;

            /// Panics if the map lacks the key.
            #[inline]
            #[track_caller]
            fn index(&self, key: &Q) -> &V {
                self.get(key).expect("no entry found for key")
            }
        }

        impl<$($generics)*> Extend<(K, V)> for $map
        where
            $($lookup)*
        {
            /// Inserts each pair in turn. Panics at the first for which there is no room.
            #[track_caller]
            fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, pairs: I) {
                for (key, value) in pairs {
                    self.insert(key, value);
                }
            }
        }

        impl<'a, $($generics)*> Extend<(&'a K, &'a V)> for $map
        where
            K: Copy,
            V: Copy,
            $($lookup)*
        {
            #[track_caller]
            fn extend<I: IntoIterator<Item = (&'a K, &'a V)>>(&mut self, pairs: I) {
                self.extend(pairs.into_iter().map(|(&key, &value)| (key, value)));
            }
        }
    };
}
pub(crate) use impl_map_traits;

/// `PartialEq` and `Eq` for a hash map with hasher `S`.
macro_rules! impl_unordered_eq {
    ([$($generics:tt)*] $map:ty) => {
        impl<$($generics)*> PartialEq for $map
        where
            K: Eq + core::hash::Hash,
            V: PartialEq,
            S: core::hash::BuildHasher,
        {
            fn eq(&self, other: &Self) -> bool {
                self.len() == other.len()
                    && self.iter().all(|(key, value)| other.get(key) == Some(value))
            }
        }

        impl<$($generics)*> Eq for $map
        where
            K: Eq + core::hash::Hash,
            V: Eq,
            S: core::hash::BuildHasher,
        {
        }
    };
}
pub(crate) use impl_unordered_eq;

/// `Debug` for the `Entry`, `OccupiedEntry` and `VacantEntry` in scope. It takes the bound, if any,
/// that their methods need on `K`.
macro_rules! impl_entry_debug {
    ($(K: $bound:ident)?) => {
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
pub(crate) use impl_entry_debug;
