//! [`ChainedMap`], its entries and its iterators.

// First, so that rustdoc lists the constructors first.
mod new;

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

impl<K, V, S, A: Allocator> ChainedMap<K, V, S, A> {
    /// The block that each entry takes. The table comes from the same allocator in larger blocks,
    /// so a pool of this layout needs another allocator behind it.
    pub const NODE_LAYOUT: Layout = NodePtr::<K, V>::LAYOUT;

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

    /// The keys, in the order of [`iter`](Self::iter).
    #[inline]
    pub fn keys(&self) -> Keys<'_, K, V> {
        map::Keys(self.iter())
    }

    /// The values, in the order of [`iter`](Self::iter).
    #[inline]
    pub fn values(&self) -> Values<'_, K, V> {
        map::Values(self.iter())
    }

    /// The values, to change, in the order of [`iter`](Self::iter).
    #[inline]
    pub fn values_mut(&mut self) -> ValuesMut<'_, K, V> {
        map::Values(self.iter_mut())
    }

    /// Turns the map into its keys, in the order of [`iter`](Self::iter).
    #[inline]
    pub fn into_keys(self) -> IntoKeys<K, V, A> {
        map::Keys(self.into_iter())
    }

    /// Turns the map into its values, in the order of [`iter`](Self::iter).
    #[inline]
    pub fn into_values(self) -> IntoValues<K, V, A> {
        map::Values(self.into_iter())
    }
}
