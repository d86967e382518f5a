//! [`LruCache`] and its iterator.

mod raw;

use core::borrow::Borrow;
use core::hash::{BuildHasher, Hash};
use core::iter::FusedIterator;
use core::{fmt, mem};

use mem_alloc::api::{Allocator, Global};
use mem_alloc::internal::or_panic;

use self::raw::{Recent, Walk};
use crate::{DefaultHashBuilder, ReserveError};

/// A map of fixed capacity that makes room for a new key by evicting the *oldest* entry: the one
/// that was least recently used. Choose it for a cache of textures, glyphs or paths.
///
/// It takes one block when it is made, and never allocates or rehashes after that. It has the table
/// of a [`FixedMap`](crate::FixedMap), with 8 more bytes in each slot, and its calls cost about what
/// that map's do. The capacity is below 2³¹.
///
/// ```
/// let mut textures = collections::LruCache::with_capacity(2);
/// for name in ["grass", "rock", "grass"] {
///     textures.get_or_insert_with(name, || format!("pixels of {name}"));
/// }
/// let (evicted, _) = textures.push("sand", "pixels of sand".into()).unwrap();
/// assert_eq!(evicted, "rock");
/// assert!(textures.iter().map(|(name, _)| *name).eq(["grass", "sand"]));
/// ```
///
/// For another rule of eviction, build a cache on a [`HandleList`](crate::HandleList).
pub struct LruCache<K, V, S = DefaultHashBuilder, A: Allocator = Global> {
    recent: Recent<(K, V), A>,
    hasher: S,
}

impl<K, V> LruCache<K, V> {
    /// An empty cache for exactly `capacity` entries. Takes time in proportion to that.
    #[must_use]
    #[track_caller]
    pub fn with_capacity(capacity: usize) -> Self {
        Self::with_capacity_in(capacity, Global)
    }

    /// [`with_capacity`](Self::with_capacity), or an error.
    pub fn try_with_capacity(capacity: usize) -> Result<Self, ReserveError> {
        Self::try_with_capacity_in(capacity, Global)
    }
}

impl<K, V, A: Allocator> LruCache<K, V, DefaultHashBuilder, A> {
    /// [`with_capacity`](LruCache::with_capacity), on `allocator`.
    #[must_use]
    #[track_caller]
    pub fn with_capacity_in(capacity: usize, allocator: A) -> Self {
        or_panic(Self::try_with_capacity_in(capacity, allocator))
    }

    /// [`with_capacity_in`](Self::with_capacity_in), or an error.
    pub fn try_with_capacity_in(capacity: usize, allocator: A) -> Result<Self, ReserveError> {
        Self::try_with_capacity_and_hasher_in(capacity, DefaultHashBuilder::default(), allocator)
    }
}

impl<K, V, S> LruCache<K, V, S> {
    /// [`with_capacity`](LruCache::with_capacity), with `hasher`.
    #[must_use]
    #[track_caller]
    pub fn with_capacity_and_hasher(capacity: usize, hasher: S) -> Self {
        Self::with_capacity_and_hasher_in(capacity, hasher, Global)
    }
}

impl<K, V, S, A: Allocator> LruCache<K, V, S, A> {
    /// [`with_capacity`](LruCache::with_capacity), with `hasher` and on `allocator`.
    #[must_use]
    #[track_caller]
    pub fn with_capacity_and_hasher_in(capacity: usize, hasher: S, allocator: A) -> Self {
        or_panic(Self::try_with_capacity_and_hasher_in(capacity, hasher, allocator))
    }

    /// [`with_capacity_and_hasher_in`](Self::with_capacity_and_hasher_in), or an error.
    pub fn try_with_capacity_and_hasher_in(
        capacity: usize,
        hasher: S,
        allocator: A,
    ) -> Result<Self, ReserveError> {
        Ok(Self { recent: Recent::try_new(capacity, allocator)?, hasher })
    }

    /// [`clone`](Clone::clone), or an error. Takes time in proportion to the capacity.
    pub fn try_clone(&self) -> Result<Self, ReserveError>
    where
        K: Clone,
        V: Clone,
        S: Clone,
        A: Clone,
    {
        Ok(Self { recent: self.recent.try_clone()?, hasher: self.hasher.clone() })
    }
}

impl<K, V, S, A: Allocator> LruCache<K, V, S, A> {
    /// The allocator.
    pub fn allocator(&self) -> &A {
        self.recent.allocator()
    }

    /// The hasher.
    pub fn hasher(&self) -> &S {
        &self.hasher
    }

    /// The number of entries.
    #[inline]
    pub fn len(&self) -> usize {
        self.recent.len()
    }

    /// Whether there are no entries.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The most entries that it holds.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.recent.capacity()
    }

    /// Whether a new key would evict an entry.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.len() == self.capacity()
    }

    /// The entries, from the oldest to the newest. Iterating does not count as using them, so the
    /// order stays.
    #[inline]
    pub fn iter(&self) -> Iter<'_, K, V, A> {
        Iter(self.recent.walk())
    }

    /// Drops every entry. Takes time in proportion to the capacity.
    pub fn clear(&mut self) {
        self.recent.clear();
    }
}

impl<K: Eq + Hash, V, S: BuildHasher, A: Allocator> LruCache<K, V, S, A> {
    /// The key's value, which becomes the newest.
    #[inline]
    pub fn get<Q: ?Sized + Eq + Hash>(&mut self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.get_mut(key).map(|value| &*value)
    }

    /// The key's value, to change. It becomes the newest.
    #[inline]
    pub fn get_mut<Q: ?Sized + Eq + Hash>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        Some(&mut self.recent.find(self.hasher.hash_one(key), has(key)).ok()?.touch().1)
    }

    /// The key's value, which keeps its place in the order.
    #[inline]
    pub fn peek<Q: ?Sized + Eq + Hash>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.recent.peek(self.hasher.hash_one(key), has(key)).map(|(_, value)| value)
    }

    /// Whether the cache has the key, which keeps its place in the order.
    #[inline]
    pub fn contains_key<Q: ?Sized + Eq + Hash>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.peek(key).is_some()
    }

    /// The key's value, which is made by `make` if there was none, and becomes the newest. An entry
    /// that it evicts is dropped. Panics if the capacity is 0.
    #[inline]
    #[track_caller]
    pub fn get_or_insert_with(&mut self, key: K, make: impl FnOnce() -> V) -> &mut V {
        let hash = self.hasher.hash_one(&key);
        match self.recent.find(hash, has(&key)) {
            Ok(found) => &mut found.touch().1,
            Err(recent) => &mut admit(recent, &self.hasher, hash, (key, make())).1,
        }
    }

    /// Adds an entry as the newest, and returns the one that it displaces: the entry with an equal
    /// key if there is one, or else the oldest if the cache is full. A cache of capacity 0 returns
    /// the new entry itself.
    #[inline]
    pub fn push(&mut self, key: K, value: V) -> Option<(K, V)> {
        let hash = self.hasher.hash_one(&key);
        match self.recent.find(hash, has(&key)) {
            Ok(found) => Some(mem::replace(found.touch(), (key, value))),
            Err(recent) => {
                let evicted = make_room(recent, &self.hasher);
                recent.try_push(hash, (key, value)).err().map(ReserveError::into_value).or(evicted)
            }
        }
    }

    /// Removes the key's entry, and returns its value.
    #[inline]
    pub fn remove<Q: ?Sized + Eq + Hash>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let hash = self.hasher.hash_one(key);
        let (key, value) = self.recent.find(hash, has(key)).ok()?.remove(hash);
        // Before the value becomes the result, which would leak if this panicked.
        drop(key);
        Some(value)
    }

    /// Removes the entry that was least recently used.
    #[inline]
    pub fn pop_oldest(&mut self) -> Option<(K, V)> {
        self.recent.pop_oldest(|(key, _)| self.hasher.hash_one(key))
    }
}

/// Tells whether an entry has `key`.
#[inline(always)]
fn has<K: Borrow<Q>, V, Q: ?Sized + Eq>(key: &Q) -> impl Fn(&(K, V)) -> bool {
    move |entry| key == entry.0.borrow()
}

/// Adds an entry whose key is new, and drops any that it evicts. Out of line, so that a hit has the
/// registers to itself.
#[inline(never)]
#[track_caller]
fn admit<'a, K: Hash, V>(
    recent: &'a mut Recent<(K, V), impl Allocator>,
    hasher: &impl BuildHasher,
    hash: u64,
    entry: (K, V),
) -> &'a mut (K, V) {
    drop(make_room(recent, hasher));
    or_panic(recent.try_push(hash, entry))
}

/// Takes the oldest entry out if there is no room for another.
#[inline(always)]
fn make_room<K: Hash, V>(
    recent: &mut Recent<(K, V), impl Allocator>,
    hasher: &impl BuildHasher,
) -> Option<(K, V)> {
    let is_full = recent.len() == recent.capacity();
    if is_full { recent.pop_oldest(|(key, _)| hasher.hash_one(key)) } else { None }
}

impl<K: Clone, V: Clone, S: Clone, A: Allocator + Clone> Clone for LruCache<K, V, S, A> {
    #[track_caller]
    fn clone(&self) -> Self {
        or_panic(self.try_clone())
    }

    /// Does not allocate if the capacities are equal.
    #[track_caller]
    fn clone_from(&mut self, source: &Self) {
        if self.capacity() == source.capacity() {
            self.clear();
            self.hasher.clone_from(&source.hasher);
            self.recent.fill_from(&source.recent);
        } else {
            *self = source.clone();
        }
    }
}

impl<K: fmt::Debug, V: fmt::Debug, S, A: Allocator> fmt::Debug for LruCache<K, V, S, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self).finish()
    }
}

/// Pushes each pair, and drops the entries that leave.
impl<K: Eq + Hash, V, S: BuildHasher, A: Allocator> Extend<(K, V)> for LruCache<K, V, S, A> {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, pairs: I) {
        pairs.into_iter().for_each(|(key, value)| drop(self.push(key, value)));
    }
}

impl<'a, K, V, S, A: Allocator> IntoIterator for &'a LruCache<K, V, S, A> {
    type Item = (&'a K, &'a V);
    type IntoIter = Iter<'a, K, V, A>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// A cache's entries, from the oldest to the newest.
#[must_use = "iterators are lazy"]
pub struct Iter<'a, K, V, A: Allocator = Global>(Walk<'a, (K, V), A>);

impl<'a, K, V, A: Allocator> Iterator for Iter<'a, K, V, A> {
    type Item = (&'a K, &'a V);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().map(|(key, value)| (key, value))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.len(), Some(self.0.len()))
    }
}

impl<K, V, A: Allocator> DoubleEndedIterator for Iter<'_, K, V, A> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        self.0.next_back().map(|(key, value)| (key, value))
    }
}

impl<K, V, A: Allocator> ExactSizeIterator for Iter<'_, K, V, A> {}

impl<K, V, A: Allocator> FusedIterator for Iter<'_, K, V, A> {}

impl<K, V, A: Allocator> Clone for Iter<'_, K, V, A> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K: fmt::Debug, V: fmt::Debug, A: Allocator> fmt::Debug for Iter<'_, K, V, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}
