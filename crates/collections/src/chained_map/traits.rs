//! The standard traits.

use core::hash::{BuildHasher, Hash};

use mem_alloc::api::Allocator;

use super::{ChainedMap, IntoIter, Iter, IterMut};
use crate::map;

map::impl_map_traits! {
    [K, V, S, A: Allocator] ChainedMap<K, V, S, A>,
    lookup: [K: Eq + Hash, S: BuildHasher],
    query: [Eq + Hash],
}
map::impl_unordered_eq!([K, V, S, A: Allocator] ChainedMap<K, V, S, A>);

impl<K: Eq + Hash, V, S: BuildHasher + Default, A: Allocator + Default> FromIterator<(K, V)>
    for ChainedMap<K, V, S, A>
{
    #[track_caller]
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut map = Self::default();
        map.extend(pairs);
        map
    }
}

impl<K, V, S: Default, A: Allocator + Default> Default for ChainedMap<K, V, S, A> {
    fn default() -> Self {
        Self::with_hasher_in(S::default(), A::default())
    }
}

impl<K: Eq + Hash, V, const N: usize> From<[(K, V); N]> for ChainedMap<K, V> {
    fn from(pairs: [(K, V); N]) -> Self {
        Self::from_iter(pairs)
    }
}

impl<K, V, S, A: Allocator> IntoIterator for ChainedMap<K, V, S, A> {
    type Item = (K, V);
    type IntoIter = IntoIter<K, V, A>;

    fn into_iter(self) -> Self::IntoIter {
        IntoIter::new(self.raw)
    }
}

impl<'a, K, V, S, A: Allocator> IntoIterator for &'a ChainedMap<K, V, S, A> {
    type Item = (&'a K, &'a V);
    type IntoIter = Iter<'a, K, V>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a, K, V, S, A: Allocator> IntoIterator for &'a mut ChainedMap<K, V, S, A> {
    type Item = (&'a K, &'a mut V);
    type IntoIter = IterMut<'a, K, V>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}
