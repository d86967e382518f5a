//! An ordered dictionary: [`TreeMap`], with its entries and iterators.

// First, so that rustdoc lists the constructors first.
mod new;

mod entry;
mod extract;
mod iter;
mod raw;
mod traits;

use core::borrow::Borrow;
use core::mem;
use core::ops::RangeBounds;

use mem_alloc::api::{Allocator, Global, Layout};
use mem_alloc::internal::or_panic;

pub use self::entry::{Entry, OccupiedEntry, VacantEntry};
pub use self::extract::ExtractIf;
pub(crate) use self::extract::Extraction;
pub use self::iter::{
    IntoIter, IntoKeys, IntoValues, Iter, IterMut, Keys, Range, RangeMut, Values, ValuesMut,
};
use self::raw::{End, Tree};
use crate::error::{Rejected, ReserveError, try_each};
use crate::{SameAllocator, map};

/// An ordered dictionary. Choose it when you need keys in order, or ranges of them; a hash map
/// is faster otherwise. A lookup, insertion or removal is O(log n) at worst, and never pauses.
/// Only calls that visit many entries cost more: `clear`, `clone`, `retain`, `append`, `split_off`,
/// and dropping the map.
///
/// It is a B-tree of up to 63 entries a node, fewer if they are large. An insertion or removal
/// seldom moves another entry. Small keys that need no drop are searched without branches.
///
/// ```
/// use collections::TreeMap;
///
/// let mut timers = TreeMap::from([(30, "respawn"), (10, "reload"), (90, "nightfall")]);
/// timers.insert(20, "explode");
/// assert!(timers.range(15..=30).map(|(_, name)| *name).eq(["explode", "respawn"]));
/// assert_eq!(timers.pop_first(), Some((10, "reload")));
/// ```
///
/// An `Ord` that is inconsistent may give wrong answers, but no entry is lost or dropped twice.
///
/// # Differences from std
///
/// - Nodes are wider, so a map with few entries takes more memory.
/// - [`append`](Self::append), `collect` and `From` insert entry by entry. Of equal keys they keep
///   the first key and the last value.
/// - [`try_insert`](Self::try_insert) reports a lack of memory, not a key that is taken.
/// - Whatever the keys and values borrow must outlive the map, even if they have no `Drop`.
/// - An allocator that panics while it frees a node can abort the process.
pub struct TreeMap<K, V, A: Allocator = Global> {
    tree: Tree<K, V, A>,
}

impl<K, V, A: Allocator> TreeMap<K, V, A> {
    /// The largest block that the map asks for: the layout to give a pool of its nodes.
    ///
    /// ```
    /// use collections::TreeMap;
    /// use mem_alloc::BlockPool;
    ///
    /// let pool = BlockPool::with_capacity(TreeMap::<u32, f32>::NODE_LAYOUT, 16);
    /// let mut heights = TreeMap::new_in(&pool);
    /// heights.insert(7_u32, 1.5_f32);
    /// ```
    pub const NODE_LAYOUT: Layout = Tree::<K, V, A>::NODE_LAYOUT;

    /// The allocator that the nodes come from.
    pub const fn allocator(&self) -> &A {
        self.tree.allocator()
    }

    /// The number of entries.
    pub const fn len(&self) -> usize {
        self.tree.len()
    }

    /// Whether there are no entries.
    pub const fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Drops every entry, and frees every node. O(n).
    pub fn clear(&mut self) {
        self.tree.clear();
    }

    /// The entries, in the order of their keys.
    pub fn iter(&self) -> Iter<'_, K, V> {
        self.into_iter()
    }

    /// The entries in order, with mutable values.
    pub fn iter_mut(&mut self) -> IterMut<'_, K, V> {
        self.into_iter()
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

    /// A copy of the map on a clone of its allocator, or an error if there is no room. O(n).
    pub fn try_clone(&self) -> Result<Self, ReserveError>
    where
        K: Clone,
        V: Clone,
        A: Clone,
    {
        let mut tree = Tree::new(self.allocator().clone());
        tree.push_all(self.iter().map(|(key, value)| (key.clone(), value.clone())))?;
        Ok(Self { tree })
    }

    /// Panics if the tree's structure is broken. For this crate's tests. O(n).
    #[doc(hidden)]
    pub fn assert_invariants(&self) {
        self.tree.assert_invariants();
    }

    #[inline]
    fn entry_at(&self, end: End) -> Option<(&K, &V)> {
        Some(self.tree.root()?.slot_at(end)?.pair())
    }
}

impl<K: Ord, V, A: Allocator> TreeMap<K, V, A> {
    /// The key's value.
    #[inline]
    pub fn get<Q: ?Sized + Ord>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.get_key_value(key).map(|(_, value)| value)
    }

    /// Sets the key's value, and returns the old one. A key that is already there is kept.
    /// Panics if the key is new and there is no room.
    #[inline]
    #[track_caller]
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        or_panic(self.try_insert(key, value))
    }

    /// Like [`insert`](Self::insert), but gives the pair back if there is no room.
    #[inline]
    pub fn try_insert(&mut self, key: K, value: V) -> Result<Option<V>, ReserveError<(K, V)>> {
        match self.entry(key) {
            Entry::Occupied(mut entry) => Ok(Some(entry.insert(value))),
            Entry::Vacant(entry) => entry.try_insert(value).map(|_| None),
        }
    }

    /// Inserts each pair in turn. If there is no room for one, the error has it and the
    /// rest. Takes time in proportion to their number.
    pub fn try_extend<I: IntoIterator<Item = (K, V)>>(
        &mut self,
        pairs: I,
    ) -> Result<(), ReserveError<Rejected<I>>> {
        try_each(pairs, |(key, value)| self.try_insert(key, value))
    }

    /// Removes the key, and returns its value.
    #[inline]
    pub fn remove<Q: ?Sized + Ord>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.remove_entry(key).map(|(_, value)| value)
    }

    /// The stored key, and its value.
    #[inline]
    pub fn get_key_value<Q: Ord + ?Sized>(&self, key: &Q) -> Option<(&K, &V)>
    where
        K: Borrow<Q>,
    {
        Some(self.tree.find(key)?.pair())
    }

    /// The key's value, to change.
    #[inline]
    pub fn get_mut<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        Some(self.tree.place_of(key).ok()?.into_value())
    }

    /// Whether the map has the key.
    #[inline]
    pub fn contains_key<Q: Ord + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.tree.find(key).is_some()
    }

    /// Takes the key out, and returns it with its value.
    #[inline]
    pub fn remove_entry<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<(K, V)>
    where
        K: Borrow<Q>,
    {
        Some(self.tree.place_of(key).ok()?.remove().0)
    }

    /// The entry with the least key.
    pub fn first_key_value(&self) -> Option<(&K, &V)> {
        self.entry_at(End::Front)
    }

    /// The entry with the greatest key.
    pub fn last_key_value(&self) -> Option<(&K, &V)> {
        self.entry_at(End::Back)
    }

    /// The entry with the least key, to change or remove.
    pub fn first_entry(&mut self) -> Option<OccupiedEntry<'_, K, V, A>> {
        self.occupied_at(End::Front)
    }

    /// The entry with the greatest key, to change or remove.
    pub fn last_entry(&mut self) -> Option<OccupiedEntry<'_, K, V, A>> {
        self.occupied_at(End::Back)
    }

    /// Takes out the entry with the least key.
    pub fn pop_first(&mut self) -> Option<(K, V)> {
        self.first_entry().map(OccupiedEntry::remove_entry)
    }

    /// Takes out the entry with the greatest key.
    pub fn pop_last(&mut self) -> Option<(K, V)> {
        self.last_entry().map(OccupiedEntry::remove_entry)
    }

    /// The entries whose keys are in `range`, in order.
    ///
    /// # Panics
    /// If the map has entries, and the range starts after its end or excludes one key at both ends.
    #[track_caller]
    pub fn range<Q: Ord + ?Sized, R: RangeBounds<Q>>(&self, range: R) -> Range<'_, K, V>
    where
        K: Borrow<Q>,
    {
        Range::new(self.tree.range(range.start_bound(), range.end_bound()))
    }

    /// Like [`range`](Self::range), with mutable values.
    #[track_caller]
    pub fn range_mut<Q: Ord + ?Sized, R: RangeBounds<Q>>(&mut self, range: R) -> RangeMut<'_, K, V>
    where
        K: Borrow<Q>,
    {
        RangeMut::of(&mut self.tree, range.start_bound(), range.end_bound())
    }

    /// Visits the entries in order, and drops those for which `keep` returns `false`. O(n).
    pub fn retain<F: FnMut(&K, &mut V) -> bool>(&mut self, mut keep: F) {
        self.extract_if(.., |key, value| !keep(key, value)).for_each(drop);
    }

    /// Moves every entry of `other` here, as by [`insert`](Self::insert): O(log n) for each at most.
    /// Panics if there is no room.
    #[track_caller]
    pub fn append(&mut self, other: &mut Self) {
        or_panic(self.try_append(other));
    }

    /// Like [`append`](Self::append), but if room runs out, the rest stay in `other`.
    pub fn try_append(&mut self, other: &mut Self) -> Result<(), ReserveError> {
        let Some(mut source) = other.first_entry() else { return Ok(()) };
        let mut place = self.tree.place_of(source.key());
        loop {
            let last = match place {
                Ok(mut slot) => {
                    drop(mem::replace(slot.pair_mut().1, source.remove()));
                    slot
                }
                Err(vacancy) => {
                    let gap = vacancy.make_room()?;
                    let (key, value) = source.remove_entry();
                    gap.put(key, value)
                }
            };
            let Some(next) = other.first_entry() else { return Ok(()) };
            (place, source) = (last.place_of_later(next.key()), next);
        }
    }

    /// Moves the entries from `key` on into a new map. Takes O(log n), plus a visit to each node
    /// that moves.
    ///
    /// # Panics
    ///
    /// If there is no room, or a clone of the allocator is not the [same](SameAllocator) allocator.
    #[must_use = "it returns the entries that it took out"]
    #[track_caller]
    pub fn split_off<Q: Ord + ?Sized>(&mut self, key: &Q) -> Self
    where
        K: Borrow<Q>,
        A: SameAllocator + Clone,
    {
        or_panic(self.try_split_off(key))
    }

    /// Like [`split_off`](Self::split_off), but a lack of room is an error that changes nothing.
    #[track_caller]
    pub fn try_split_off<Q: Ord + ?Sized>(&mut self, key: &Q) -> Result<Self, ReserveError>
    where
        K: Borrow<Q>,
        A: SameAllocator + Clone,
    {
        self.tree.split_off(key).map(|tree| Self { tree })
    }

    #[inline]
    fn occupied_at(&mut self, end: End) -> Option<OccupiedEntry<'_, K, V, A>> {
        Some(OccupiedEntry { slot: self.tree.root_mut().ok()?.slot_at(end)? })
    }
}
