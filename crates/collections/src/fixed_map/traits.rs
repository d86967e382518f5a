//! Copying, comparing and converting a map.

use core::hash::{BuildHasher, Hash};

use mem_alloc::api::Allocator;
use mem_alloc::internal::or_panic;

use super::FixedMap;
use crate::{Array, ReserveError, map};

map::impl_map_traits! {
    [K, V, S, A: Allocator] FixedMap<K, V, S, A>,
    lookup: [K: Eq + Hash, S: BuildHasher],
    query: [Eq + Hash],
}
map::impl_unordered_eq!([K, V, S, A: Allocator] FixedMap<K, V, S, A>);

impl<K, V, S: Default, A: Allocator + Default> Default for FixedMap<K, V, S, A> {
    /// A map with a capacity of 0. Does not allocate.
    fn default() -> Self {
        Self::with_capacity_and_hasher_in(0, S::default(), A::default())
    }
}

impl<K: Clone, V: Clone, S: Clone, A: Allocator + Clone> FixedMap<K, V, S, A> {
    /// A copy with the same capacity, or an error if there is no room for it. Takes time in
    /// proportion to the capacity.
    pub fn try_clone(&self) -> Result<Self, ReserveError> {
        let (hasher, allocator) = (self.hasher.clone(), self.allocator().clone());
        let mut copy = Self::try_with_capacity_and_hasher_in(self.capacity(), hasher, allocator)?;
        copy.table.fill_from(&self.table);
        Ok(copy)
    }
}

impl<K: Clone, V: Clone, S: Clone, A: Allocator + Clone> Clone for FixedMap<K, V, S, A> {
    #[track_caller]
    fn clone(&self) -> Self {
        or_panic(self.try_clone())
    }

    /// Does not allocate if the capacities are equal. Otherwise it is `*self = source.clone()`.
    #[track_caller]
    fn clone_from(&mut self, source: &Self) {
        if self.capacity() == source.capacity() {
            self.clear();
            self.hasher.clone_from(&source.hasher);
            self.table.fill_from(&source.table);
        } else {
            *self = source.clone();
        }
    }
}

impl<K: Eq + Hash, V, S: BuildHasher + Default> FromIterator<(K, V)> for FixedMap<K, V, S> {
    /// A map whose capacity is the number of pairs. They are gathered in an array to be counted.
    #[track_caller]
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let pairs: Array<_> = pairs.into_iter().collect();
        let mut map = Self::with_capacity_and_hasher(pairs.len(), S::default());
        map.extend(pairs);
        map
    }
}

impl<K: Eq + Hash, V, const N: usize> From<[(K, V); N]> for FixedMap<K, V> {
    /// A map with a capacity of `N`.
    #[track_caller]
    fn from(pairs: [(K, V); N]) -> Self {
        let mut map = Self::with_capacity(N);
        map.extend(pairs);
        map
    }
}
