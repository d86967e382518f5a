//! The constructors.
#![forbid(unsafe_code)]

use mem_alloc::api::{Allocator, Global};

use super::TreeMap;
use super::raw::Tree;

impl<K, V> TreeMap<K, V> {
    /// An empty map. Does not allocate.
    #[must_use]
    pub const fn new() -> Self {
        Self::new_in(Global)
    }
}

impl<K, V, A: Allocator> TreeMap<K, V, A> {
    /// An empty map on `allocator`. Does not allocate.
    #[must_use]
    pub const fn new_in(allocator: A) -> Self {
        Self { tree: Tree::new(allocator) }
    }
}

impl<K: Ord, V> TreeMap<K, V> {
    /// Collects `pairs` on the global allocator: O(log n) for each. Unlike the trait's method, which
    /// works on any allocator that has a default, it needs no type named.
    #[allow(clippy::should_implement_trait, reason = "the trait is implemented too")]
    #[must_use]
    #[track_caller]
    pub fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self::from_iter_in(pairs, Global)
    }
}

impl<K: Ord, V, A: Allocator> TreeMap<K, V, A> {
    /// Collects `pairs` on `allocator`: O(log n) for each. Panics if there is no room.
    #[must_use]
    #[track_caller]
    pub fn from_iter_in(pairs: impl IntoIterator<Item = (K, V)>, allocator: A) -> Self {
        let mut map = Self::new_in(allocator);
        map.extend(pairs);
        map
    }
}
