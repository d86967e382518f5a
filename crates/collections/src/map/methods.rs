//! The methods that follow from a map's others. Each macro goes inside an `impl` block.

/// What follows from `entry`, `get_key_value` and `remove_entry`. `query` is what those ask of a
/// borrowed key, and `inserts` is how eagerly those are inlined.
macro_rules! keyed_methods {
    (query: [$($query:tt)*], inserts: #[$inline:meta]) => {
        /// The key's value.
        #[inline]
        pub fn get<Q: ?Sized + $($query)*>(&self, key: &Q) -> Option<&V>
        where
            K: core::borrow::Borrow<Q>,
        {
            self.get_key_value(key).map(|(_, value)| value)
        }

        /// Sets the key's value, and returns the old one. A key that is already there is kept.
        /// Panics if the key is new and there is no room.
        #[$inline]
        #[track_caller]
        pub fn insert(&mut self, key: K, value: V) -> Option<V> {
            mem_alloc::internal::or_panic(self.try_insert(key, value))
        }

        /// Like [`insert`](Self::insert), but gives the pair back if there is no room.
        #[$inline]
        pub fn try_insert(
            &mut self,
            key: K,
            value: V,
        ) -> Result<Option<V>, $crate::ReserveError<(K, V)>> {
            match self.entry(key) {
                Entry::Occupied(mut entry) => Ok(Some(entry.insert(value))),
                Entry::Vacant(entry) => entry.try_insert(value).map(|_| None),
            }
        }

        /// Removes the key, and returns its value.
        #[inline]
        pub fn remove<Q: ?Sized + $($query)*>(&mut self, key: &Q) -> Option<V>
        where
            K: core::borrow::Borrow<Q>,
        {
            self.remove_entry(key).map(|(_, value)| value)
        }
    };
}
pub(crate) use keyed_methods;

/// What follows from `iter`, `iter_mut` and `into_iter`. Needs the names of `half_aliases`.
macro_rules! half_methods {
    () => {
        /// The keys, in the order of [`iter`](Self::iter).
        #[inline]
        pub fn keys(&self) -> Keys<'_, K, V> {
            $crate::map::Keys(self.iter())
        }

        /// The values, in the order of [`iter`](Self::iter).
        #[inline]
        pub fn values(&self) -> Values<'_, K, V> {
            $crate::map::Values(self.iter())
        }

        /// The values, to change, in the order of [`iter`](Self::iter).
        #[inline]
        pub fn values_mut(&mut self) -> ValuesMut<'_, K, V> {
            $crate::map::Values(self.iter_mut())
        }

        /// Turns the map into its keys, in the order of [`iter`](Self::iter).
        #[inline]
        pub fn into_keys(self) -> IntoKeys<K, V, A> {
            $crate::map::Keys(self.into_iter())
        }

        /// Turns the map into its values, in the order of [`iter`](Self::iter).
        #[inline]
        pub fn into_values(self) -> IntoValues<K, V, A> {
            $crate::map::Values(self.into_iter())
        }
    };
}
pub(crate) use half_methods;
