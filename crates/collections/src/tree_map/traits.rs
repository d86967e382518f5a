//! The standard traits.

use core::cmp::Ordering;
use core::hash::{Hash, Hasher};

use mem_alloc::api::Allocator;
use mem_alloc::internal::or_panic;

use super::TreeMap;
use crate::map;

map::impl_map_traits!([K, V, A: Allocator] TreeMap<K, V, A>, lookup: [K: Ord], query: [Ord]);

impl<K: Ord, V, A: Allocator + Default> FromIterator<(K, V)> for TreeMap<K, V, A> {
    #[track_caller]
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self::from_iter_in(pairs, A::default())
    }
}

impl<K, V, A: Allocator + Default> Default for TreeMap<K, V, A> {
    fn default() -> Self {
        Self::new_in(A::default())
    }
}

impl<K: Clone, V: Clone, A: Allocator + Clone> Clone for TreeMap<K, V, A> {
    #[track_caller]
    fn clone(&self) -> Self {
        or_panic(self.try_clone())
    }
}

impl<K: Ord, V, const N: usize> From<[(K, V); N]> for TreeMap<K, V> {
    fn from(pairs: [(K, V); N]) -> Self {
        pairs.into_iter().collect()
    }
}

impl<K: PartialEq, V: PartialEq, A: Allocator> PartialEq for TreeMap<K, V, A> {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().eq(other)
    }
}

impl<K: Eq, V: Eq, A: Allocator> Eq for TreeMap<K, V, A> {}

impl<K: PartialOrd, V: PartialOrd, A: Allocator> PartialOrd for TreeMap<K, V, A> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.iter().partial_cmp(other)
    }
}

impl<K: Ord, V: Ord, A: Allocator> Ord for TreeMap<K, V, A> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.iter().cmp(other)
    }
}

impl<K: Hash, V: Hash, A: Allocator> Hash for TreeMap<K, V, A> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_usize(self.len());
        self.iter().for_each(|entry| entry.hash(state));
    }
}
