//! [`ChainedMap`], its entries and its iterators.

mod bucket;
mod entry;
mod history;
mod iter;
mod keyed;
mod raw;
mod segments;
mod table;
mod tags;
mod traits;

use mem_alloc::api::{Allocator, Global, Layout};
use mem_alloc::internal::or_panic;

pub use self::entry::{Entry, OccupiedEntry, VacantEntry};
pub use self::iter::{
    Drain, ExtractIf, IntoIter, IntoKeys, IntoValues, Iter, IterMut, Keys, Values, ValuesMut,
};
use self::raw::{NodePtr, RawMap};
use crate::error::ReserveError;
use crate::{DefaultHashBuilder, map};

/// A hash map that never pauses to grow, and whose entries never move. Choose it when you cannot
/// bound the size and cannot afford a rehash. The worst insert allocates one node, one segment of the
/// table and its index, and splits one bucket, however large the map is. The worst removal merges
/// two. Iteration, `clear` and `clone` take time in proportion to the entries that it has now.
/// Resizing the table on request does so in proportion to the capacity, and dropping the map frees
/// one block for every 768 entries of that.
///
/// The allocator's own pauses remain: one that hands out untouched huge pages makes an insert wait
/// for the OS to clear one. An allocator whose pages were touched up front avoids that.
///
/// Each entry is a block of its own, so a lookup follows one more pointer than in a
/// [`HashMap`](crate::HashMap). Keys are hashed once, when inserted. Keys with equal hashes are
/// searched one by one: for untrusted keys, see [`DefaultHashBuilder`].
///
/// ```
/// use collections::ChainedMap;
///
/// let mut health = ChainedMap::new();
/// let first: *const u32 = health.entry(0).or_insert(100);
/// health.extend((1..1000).map(|entity| (entity, 50)));
/// assert!(std::ptr::eq(first, &health[&0]));
/// assert_eq!(health.remove(&7), Some(50));
/// ```
///
/// An empty map has not allocated. A call that needs more room than it can get panics, and its
/// `try_` form returns a [`ReserveError`] instead.
///
/// # Differences from std
///
/// - Capacity is the table's alone: every new entry allocates its node.
/// - The default hasher has a fixed seed.
/// - There is no `get_disjoint_unchecked_mut`.
/// - [`try_insert`](Self::try_insert) reports a lack of room, not a key that is present.
/// - What the keys and values borrow must outlive the map.
#[derive(Clone)]
pub struct ChainedMap<K, V, S = DefaultHashBuilder, A: Allocator = Global> {
    raw: RawMap<K, V, A>,
    hasher: S,
}

impl<K, V> ChainedMap<K, V> {
    /// An empty map on the global allocator.
    #[inline]
    #[must_use]
    pub fn new() -> Self {
        Self::new_in(Global)
    }

    /// An empty map whose table holds `capacity` entries. Takes time in proportion to that.
    #[inline]
    #[track_caller]
    #[must_use]
    pub fn with_capacity(capacity: usize) -> Self {
        Self::with_capacity_in(capacity, Global)
    }

    /// [`with_capacity`](Self::with_capacity), or an error.
    #[inline]
    pub fn try_with_capacity(capacity: usize) -> Result<Self, ReserveError> {
        Self::try_with_capacity_in(capacity, Global)
    }
}

impl<K, V, A: Allocator> ChainedMap<K, V, DefaultHashBuilder, A> {
    /// An empty map on `allocator`.
    #[inline]
    #[must_use]
    pub fn new_in(allocator: A) -> Self {
        Self::with_hasher_in(DefaultHashBuilder::default(), allocator)
    }

    /// An empty map on `allocator`, whose table holds `capacity` entries. Takes time in proportion
    /// to that.
    #[inline]
    #[track_caller]
    #[must_use]
    pub fn with_capacity_in(capacity: usize, allocator: A) -> Self {
        or_panic(Self::try_with_capacity_in(capacity, allocator))
    }

    /// [`with_capacity_in`](Self::with_capacity_in), or an error.
    #[inline]
    pub fn try_with_capacity_in(capacity: usize, allocator: A) -> Result<Self, ReserveError> {
        Self::try_with_capacity_and_hasher_in(capacity, DefaultHashBuilder::default(), allocator)
    }
}

impl<K, V, S> ChainedMap<K, V, S> {
    /// An empty map that hashes with `hasher`.
    #[inline]
    #[must_use]
    pub const fn with_hasher(hasher: S) -> Self {
        Self::with_hasher_in(hasher, Global)
    }

    /// An empty map that hashes with `hasher`, whose table holds `capacity` entries. Takes time in
    /// proportion to that.
    #[inline]
    #[track_caller]
    #[must_use]
    pub fn with_capacity_and_hasher(capacity: usize, hasher: S) -> Self {
        Self::with_capacity_and_hasher_in(capacity, hasher, Global)
    }
}

impl<K, V, S, A: Allocator> ChainedMap<K, V, S, A> {
    /// The block that each entry takes. The table comes from the same allocator in larger blocks,
    /// so a pool of this layout needs another allocator behind it.
    pub const NODE_LAYOUT: Layout = NodePtr::<K, V>::LAYOUT;

    /// [`with_hasher`](ChainedMap::with_hasher), on `allocator`.
    #[inline]
    #[must_use]
    pub const fn with_hasher_in(hasher: S, allocator: A) -> Self {
        Self { raw: RawMap::new(allocator), hasher }
    }

    /// [`with_capacity_and_hasher`](ChainedMap::with_capacity_and_hasher), on `allocator`.
    #[inline]
    #[track_caller]
    #[must_use]
    pub fn with_capacity_and_hasher_in(capacity: usize, hasher: S, allocator: A) -> Self {
        or_panic(Self::try_with_capacity_and_hasher_in(capacity, hasher, allocator))
    }

    /// [`with_capacity_and_hasher_in`](Self::with_capacity_and_hasher_in), or an error.
    #[inline]
    pub fn try_with_capacity_and_hasher_in(
        capacity: usize,
        hasher: S,
        allocator: A,
    ) -> Result<Self, ReserveError> {
        let mut map = Self::with_hasher_in(hasher, allocator);
        map.try_reserve(capacity)?;
        Ok(map)
    }

    /// [`clone`](Clone::clone), or an error. O(n).
    #[inline]
    pub fn try_clone(&self) -> Result<Self, ReserveError>
    where
        K: Clone,
        V: Clone,
        S: Clone,
        A: Clone,
    {
        Ok(Self { raw: self.raw.try_clone()?, hasher: self.hasher.clone() })
    }

    /// The number of entries.
    #[inline]
    pub fn len(&self) -> usize {
        self.raw.table().len()
    }

    /// Whether there are no entries.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many entries the table holds before it grows.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.raw.table().capacity()
    }

    /// The map's hasher.
    #[inline]
    pub fn hasher(&self) -> &S {
        &self.hasher
    }

    /// The map's allocator.
    #[inline]
    pub fn allocator(&self) -> &A {
        self.raw.allocator()
    }

    /// Grows the table now for `additional` more entries, in time proportional to that number.
    #[inline]
    #[track_caller]
    pub fn reserve(&mut self, additional: usize) {
        or_panic(self.try_reserve(additional));
    }

    /// [`reserve`](Self::reserve), or an error. The table grows in small blocks until one is refused,
    /// and keeps them: [`shrink_to_fit`](Self::shrink_to_fit) gives them back.
    #[inline]
    pub fn try_reserve(&mut self, additional: usize) -> Result<(), ReserveError> {
        self.raw.reserve(additional)
    }

    /// Shrinks the table to what its entries need. See [`shrink_to`](Self::shrink_to).
    #[inline]
    pub fn shrink_to_fit(&mut self) {
        self.shrink_to(0);
    }

    /// Shrinks the table, but not below `min_capacity`. Takes time in proportion to the capacity,
    /// and moves no entry. The capacity stays if there is no room to build the smaller table.
    #[inline]
    pub fn shrink_to(&mut self, min_capacity: usize) {
        self.raw.shrink_to(min_capacity);
    }

    /// Drops every entry, and keeps the table. O(n), however large the table is.
    #[inline]
    pub fn clear(&mut self) {
        self.raw.clear();
    }

    /// Drops the entries for which `keep` returns false. O(n).
    #[inline]
    pub fn retain<F: FnMut(&K, &mut V) -> bool>(&mut self, keep: F) {
        self.raw.retain(keep);
    }

    /// Takes out the entries that `select` accepts. Those that it does not reach stay. A whole pass
    /// is O(n).
    #[inline]
    pub fn extract_if<F: FnMut(&K, &mut V) -> bool>(
        &mut self,
        select: F,
    ) -> ExtractIf<'_, K, V, F, A> {
        self.raw.extract_if(select)
    }

    /// Removes and yields every entry, and keeps the table. Dropping the iterator drops the rest.
    /// O(n).
    #[inline]
    pub fn drain(&mut self) -> Drain<'_, K, V, A> {
        self.raw.drain()
    }

    /// The entries, in an order that depends only on their hashes and on the map's history. A whole
    /// pass is O(n). It starts elsewhere after each insert or removal, so a cache may evict the
    /// first entries.
    #[inline]
    pub fn iter(&self) -> Iter<'_, K, V> {
        self.raw.iter()
    }

    /// The entries, with values to change.
    #[inline]
    pub fn iter_mut(&mut self) -> IterMut<'_, K, V> {
        self.raw.iter_mut()
    }

    map::half_methods!();
}
