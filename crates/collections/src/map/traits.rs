//! The traits that follow from a map's `len`, `iter`, `get` and `insert`.

/// `Debug`, `Index`, both `Extend`s and `try_extend`.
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

        impl<$($generics)*> $map
        where
            $($lookup)*
        {
            /// Inserts each pair in turn. If there is no room for one, the error has it and the
            /// rest. Takes time in proportion to their number.
            pub fn try_extend<I: IntoIterator<Item = (K, V)>>(
                &mut self,
                pairs: I,
            ) -> Result<(), $crate::ReserveError<$crate::Rejected<I>>> {
                $crate::error::try_each(pairs, |(key, value)| self.try_insert(key, value))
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
