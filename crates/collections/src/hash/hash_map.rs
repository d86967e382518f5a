//! [`HashMap`], its entries, and hashbrown's iterators for it.

use core::borrow::Borrow;
use core::fmt;
use core::hash::{BuildHasher, Hash};
use core::ops::Index;

use hashbrown::Equivalent;
use hashbrown::hash_map::EntryRef;
pub use hashbrown::hash_map::{
    Drain, ExtractIf, IntoIter, IntoKeys, IntoValues, Iter, IterMut, Keys, Values, ValuesMut,
};
use mem_alloc::api::{Allocator, Global};
use mem_alloc::internal::or_panic;

use super::crowding::Crowding;
pub use super::entry::{Entry, OccupiedEntry, VacantEntry};
use super::hasher::DefaultHashBuilder;
use super::table::{impl_table, no_room};
use crate::error::try_each;
use crate::{Rejected, ReserveError};

/// hashbrown's map, which is what std's is too, on any allocator `A` and with no random seed. Now
/// and then an insert rehashes every entry. Choose it where that pause does no harm, or where you
/// can reserve the size up front. Otherwise choose a [`FixedMap`](crate::FixedMap) if the size has
/// a limit, and a [`ChainedMap`](crate::ChainedMap) if it has none.
///
/// ```
/// let frame = mem_alloc::FrameRing::<2>::with_capacity(4096);
/// let mut damage = collections::HashMap::new_in(&frame);
/// for (target, points) in [("orc", 3), ("elf", 1), ("orc", 4)] {
///     *damage.entry(target).or_insert(0) += points;
/// }
/// assert_eq!(damage["orc"], 7);
/// ```
///
/// Iteration, `clear`, `retain`, `drain`, `clone` and dropping take time in proportion to the
/// capacity, which only `shrink_to` lowers.
///
/// A rehash comes when the table grows, when removals have filled it with tombstones, or when its
/// keys crowd one part of it. They do so if they arrive in another table's order, or are evicted in
/// this one's. A table with the default hasher then takes a new seed from its own keys, which shows
/// in `hasher()`. It borrows room for its entries from its allocator for that one call, and may double
/// if it is crowded again. For a cache, choose a [`FixedMap`](crate::FixedMap), which never rehashes.
///
/// Its order of iteration repeats in every run of one build, but differs between processors. That
/// of a [`FixedMap`](crate::FixedMap) or a [`ChainedMap`](crate::ChainedMap) is the same everywhere.
///
/// It dereferences to [`hashbrown::HashMap`] for the methods not listed here. For untrusted keys,
/// see [`DefaultHashBuilder`].
///
/// # Differences from std
///
/// - With a hasher other than the default, the entry types name it: `Entry<'_, K, V, S>`.
/// - A method that comes through `Deref` cannot be named by a path, such as `HashMap::clear`, and
///   yields to a trait's method of the same name.
/// - `try_insert` reports a lack of room. As in std, a plain call that runs out may abort.
pub struct HashMap<K, V, S = DefaultHashBuilder, A: Allocator = Global>(
    hashbrown::HashMap<K, V, S, A>,
    Crowding,
);

impl_table!(HashMap<K, V>, (K, V), contains_key);

impl<K, V> HashMap<K, V> {
    /// An empty map on the global allocator. Does not allocate.
    #[inline]
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty map with room for at least `capacity` entries. Takes time in proportion
    /// to that.
    #[must_use]
    pub fn with_capacity(capacity: usize) -> Self {
        Self::with_capacity_in(capacity, Global)
    }

    /// [`with_capacity`](Self::with_capacity), or an error.
    pub fn try_with_capacity(capacity: usize) -> Result<Self, ReserveError>
    where
        K: Eq + Hash,
    {
        Self::try_with_capacity_in(capacity, Global)
    }
}

impl<K, V, A: Allocator> HashMap<K, V, DefaultHashBuilder, A> {
    /// An empty map on `allocator`. Does not allocate.
    #[inline]
    #[must_use]
    pub fn new_in(allocator: A) -> Self {
        Self::with_hasher_in(DefaultHashBuilder::default(), allocator)
    }

    /// An empty map on `allocator`, with room for at least `capacity` entries. Takes time
    /// in proportion to that.
    #[must_use]
    pub fn with_capacity_in(capacity: usize, allocator: A) -> Self {
        let hasher = DefaultHashBuilder::default();
        Self::with_capacity_and_hasher_in(capacity, hasher, allocator)
    }

    /// [`with_capacity_in`](Self::with_capacity_in), or an error.
    pub fn try_with_capacity_in(capacity: usize, allocator: A) -> Result<Self, ReserveError>
    where
        K: Eq + Hash,
    {
        let mut table = Self::new_in(allocator);
        table.try_reserve(capacity).map(|()| table)
    }
}

impl<K, V, S> HashMap<K, V, S> {
    /// An empty map that uses `hasher`. Does not allocate.
    #[inline]
    #[must_use]
    pub const fn with_hasher(hasher: S) -> Self {
        Self::with_hasher_in(hasher, Global)
    }

    /// An empty map that uses `hasher`, with room for at least `capacity` entries. Takes
    /// time in proportion to that.
    #[must_use]
    pub fn with_capacity_and_hasher(capacity: usize, hasher: S) -> Self {
        Self::with_capacity_and_hasher_in(capacity, hasher, Global)
    }
}

impl<K, V, S, A: Allocator> HashMap<K, V, S, A> {
    /// [`with_hasher`](Self::with_hasher), on `allocator`.
    #[inline]
    #[must_use]
    pub const fn with_hasher_in(hasher: S, allocator: A) -> Self {
        Self(hashbrown::HashMap::with_hasher_in(hasher, allocator), Crowding::NONE)
    }

    /// [`with_capacity_and_hasher`](Self::with_capacity_and_hasher), on `allocator`.
    #[must_use]
    pub fn with_capacity_and_hasher_in(capacity: usize, hasher: S, allocator: A) -> Self {
        let table = hashbrown::HashMap::with_capacity_and_hasher_in(capacity, hasher, allocator);
        Self(table, Crowding::NONE)
    }

    /// The number of entries.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no entries.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<K, V, S: BuildHasher, A: Allocator> HashMap<K, V, S, A>
where
    K: Eq + Hash,
{
    /// Makes room for `additional` more entries. If that grows the map, it rehashes every
    /// entry.
    #[inline]
    #[track_caller]
    pub fn reserve(&mut self, additional: usize) {
        or_panic(self.try_reserve(additional));
    }

    /// [`reserve`](Self::reserve), or an error that changes nothing.
    #[inline]
    pub fn try_reserve(&mut self, additional: usize) -> Result<(), ReserveError> {
        self.0.try_reserve(additional).map_err(no_room)
    }
}

impl<K, V, S, A: Allocator> HashMap<K, V, S, A> {
    /// Yields the keys by value.
    #[inline]
    pub fn into_keys(self) -> IntoKeys<K, V, A> {
        self.0.into_keys()
    }

    /// Yields the values by value.
    #[inline]
    pub fn into_values(self) -> IntoValues<K, V, A> {
        self.0.into_values()
    }
}

// Through `DerefMut`, an argument could not read the map, as in `map.insert(key, map.len())`.
impl<K: Eq + Hash, V, S: BuildHasher, A: Allocator> HashMap<K, V, S, A> {
    /// Sets the value of `key`, and returns the one that it had. Now and then it rehashes every
    /// entry.
    #[inline]
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        self.watch(&key);
        self.0.insert(key, value)
    }

    #[inline]
    fn put(&mut self, (key, value): (K, V)) {
        self.insert(key, value);
    }

    /// [`insert`](Self::insert), or an error that holds the key and the value.
    #[inline]
    pub fn try_insert(&mut self, key: K, value: V) -> Result<Option<V>, ReserveError<(K, V)>> {
        match self.try_reserve(1) {
            Ok(()) => Ok(self.insert(key, value)),
            Err(error) => match self.get_mut(&key) {
                Some(old) => Ok(Some(core::mem::replace(old, value))),
                None => Err(error.with((key, value))),
            },
        }
    }

    /// Inserts each pair in turn. If there is no room for one, the error has it and the rest. Each
    /// costs an [`insert`](Self::insert).
    pub fn try_extend<I: IntoIterator<Item = (K, V)>>(
        &mut self,
        pairs: I,
    ) -> Result<(), ReserveError<Rejected<I>>> {
        try_each(pairs, |(key, value)| self.try_insert(key, value))
    }

    /// The place of `key`, to read, fill or empty with one lookup. Now and then it rehashes every
    /// entry.
    #[inline]
    pub fn entry(&mut self, key: K) -> Entry<'_, K, V, S, A> {
        self.watch(&key);
        self.0.entry(key).into()
    }

    /// Like [`entry`](Self::entry), but makes an owned key only if one is inserted.
    #[inline]
    pub fn entry_ref<'a, 'b, Q>(&'a mut self, key: &'b Q) -> EntryRef<'a, 'b, K, Q, V, S, A>
    where
        Q: ?Sized + Hash + Equivalent<K>,
    {
        self.watch(key);
        self.0.entry_ref(key)
    }

    /// The value of `key`.
    #[inline]
    pub fn get<Q: ?Sized + Eq + Hash>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.0.get(key)
    }

    /// Whether `key` has a value.
    #[inline]
    pub fn contains_key<Q: ?Sized + Eq + Hash>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.0.contains_key(key)
    }

    /// The value of `key`, mutably.
    #[inline]
    pub fn get_mut<Q: ?Sized + Eq + Hash>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        self.0.get_mut(key)
    }

    /// Removes `key`, and returns its value.
    #[inline]
    pub fn remove<Q: ?Sized + Eq + Hash>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.0.remove(key)
    }
}

impl<'a, K, V, S: BuildHasher, A: Allocator> Extend<(&'a K, &'a V)> for HashMap<K, V, S, A>
where
    K: Eq + Hash + Copy,
    V: Copy,
{
    #[inline]
    fn extend<I: IntoIterator<Item = (&'a K, &'a V)>>(&mut self, pairs: I) {
        self.extend(pairs.into_iter().map(|(&key, &value)| (key, value)));
    }
}

impl<K, V, Q, S: BuildHasher, A: Allocator> Index<&Q> for HashMap<K, V, S, A>
where
    K: Eq + Hash + Borrow<Q>,
    Q: ?Sized + Eq + Hash,
{
    type Output = V;

    #[inline]
    #[track_caller]
    fn index(&self, key: &Q) -> &V {
        &self.0[key]
    }
}

impl<'a, K, V, S, A: Allocator> IntoIterator for &'a mut HashMap<K, V, S, A> {
    type Item = (&'a K, &'a mut V);
    type IntoIter = IterMut<'a, K, V>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.0.iter_mut()
    }
}
