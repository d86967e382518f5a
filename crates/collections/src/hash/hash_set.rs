//! [`HashSet`], and hashbrown's iterators for it.

use core::borrow::Borrow;
use core::fmt;
use core::hash::{BuildHasher, Hash};
use core::ops::{BitAnd, BitOr, BitXor, Sub};

use hashbrown::Equivalent;
use hashbrown::hash_set::Entry;
pub use hashbrown::hash_set::{
    Difference, Drain, ExtractIf, Intersection, IntoIter, Iter, SymmetricDifference, Union,
};
use mem_alloc::api::{Allocator, Global};
use mem_alloc::internal::or_panic;

use super::crowding::Crowding;
use super::hasher::DefaultHashBuilder;
use super::table::{impl_table, no_room};
use crate::error::try_each;
use crate::{Rejected, ReserveError};

/// hashbrown's set on allocator `A`, with no random seed. An insert now and then rehashes every key,
/// and iteration, `clear`, `retain`, `drain`, `clone` and dropping take time in proportion to the
/// capacity, as in a [`HashMap`](crate::HashMap). Choose it where a pause does no harm, or the size
/// is known.
///
/// It dereferences to [`hashbrown::HashSet`] for the methods not listed here, and differs from std
/// as [`HashMap`](crate::HashMap) does. For untrusted keys, see [`DefaultHashBuilder`].
///
/// ```
/// let mut visited = collections::HashSet::new();
/// assert!(visited.insert((3, 4)));
/// assert!(!visited.insert((3, 4)));
/// ```
pub struct HashSet<K, S = DefaultHashBuilder, A: Allocator = Global>(
    hashbrown::HashSet<K, S, A>,
    Crowding,
);

impl_table!(HashSet<K>, K, contains);

impl<K> HashSet<K> {
    /// An empty set on the global allocator. Does not allocate.
    #[inline]
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty set with room for at least `capacity` keys. Takes time in proportion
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

impl<K, A: Allocator> HashSet<K, DefaultHashBuilder, A> {
    /// An empty set on `allocator`. Does not allocate.
    #[inline]
    #[must_use]
    pub fn new_in(allocator: A) -> Self {
        Self::with_hasher_in(DefaultHashBuilder::default(), allocator)
    }

    /// An empty set on `allocator`, with room for at least `capacity` keys. Takes time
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

impl<K, S> HashSet<K, S> {
    /// An empty set that uses `hasher`. Does not allocate.
    #[inline]
    #[must_use]
    pub const fn with_hasher(hasher: S) -> Self {
        Self::with_hasher_in(hasher, Global)
    }

    /// An empty set that uses `hasher`, with room for at least `capacity` keys. Takes
    /// time in proportion to that.
    #[must_use]
    pub fn with_capacity_and_hasher(capacity: usize, hasher: S) -> Self {
        Self::with_capacity_and_hasher_in(capacity, hasher, Global)
    }
}

impl<K, S, A: Allocator> HashSet<K, S, A> {
    /// [`with_hasher`](Self::with_hasher), on `allocator`.
    #[inline]
    #[must_use]
    pub const fn with_hasher_in(hasher: S, allocator: A) -> Self {
        Self(hashbrown::HashSet::with_hasher_in(hasher, allocator), Crowding::NONE)
    }

    /// [`with_capacity_and_hasher`](Self::with_capacity_and_hasher), on `allocator`.
    #[must_use]
    pub fn with_capacity_and_hasher_in(capacity: usize, hasher: S, allocator: A) -> Self {
        let table = hashbrown::HashSet::with_capacity_and_hasher_in(capacity, hasher, allocator);
        Self(table, Crowding::NONE)
    }

    /// The number of keys.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no keys.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<K, S: BuildHasher, A: Allocator> HashSet<K, S, A>
where
    K: Eq + Hash,
{
    /// Makes room for `additional` more keys. If that grows the set, it rehashes every
    /// key.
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

// Through `DerefMut`, an argument could not read the set, as in `set.insert(set.len())`.
impl<K: Eq + Hash, S: BuildHasher, A: Allocator> HashSet<K, S, A> {
    /// Adds `key`, and says whether it is new. Now and then it rehashes every key.
    #[inline]
    pub fn insert(&mut self, key: K) -> bool {
        self.watch(&key);
        self.0.insert(key)
    }

    #[inline]
    fn put(&mut self, key: K) {
        self.insert(key);
    }

    /// Adds `key`, and returns the equal one that it replaces. It costs an
    /// [`insert`](Self::insert).
    #[inline]
    pub fn replace(&mut self, key: K) -> Option<K> {
        self.watch(&key);
        self.0.replace(key)
    }

    /// The stored key that equals `key`, which is added if there is none. It costs an
    /// [`insert`](Self::insert).
    #[inline]
    pub fn get_or_insert(&mut self, key: K) -> &K {
        self.watch(&key);
        self.0.get_or_insert(key)
    }

    /// Like [`get_or_insert`](Self::get_or_insert), but makes an owned key only if it is added.
    /// Panics if that is not equivalent to `key`.
    #[inline]
    pub fn get_or_insert_with<Q, F>(&mut self, key: &Q, make: F) -> &K
    where
        Q: ?Sized + Hash + Equivalent<K>,
        F: FnOnce(&Q) -> K,
    {
        self.watch(key);
        self.0.get_or_insert_with(key, make)
    }

    /// The place of `key`, to read, fill or empty with one lookup. It costs an
    /// [`insert`](Self::insert).
    #[inline]
    pub fn entry(&mut self, key: K) -> Entry<'_, K, S, A> {
        self.watch(&key);
        self.0.entry(key)
    }

    /// [`insert`](Self::insert), or an error that holds `key`.
    #[inline]
    pub fn try_insert(&mut self, key: K) -> Result<bool, ReserveError<K>> {
        match self.try_reserve(1) {
            Ok(()) => Ok(self.insert(key)),
            Err(_) if self.contains(&key) => Ok(false),
            Err(error) => Err(error.with(key)),
        }
    }

    /// Adds each key in turn. If there is no room for one, the error has it and the rest. Each
    /// costs an [`insert`](Self::insert).
    pub fn try_extend<I: IntoIterator<Item = K>>(
        &mut self,
        keys: I,
    ) -> Result<(), ReserveError<Rejected<I>>> {
        try_each(keys, |key| self.try_insert(key))
    }

    /// Whether `key` is there.
    #[inline]
    pub fn contains<Q: ?Sized + Eq + Hash>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.0.contains(key)
    }

    /// Removes `key`, and says whether it was there.
    #[inline]
    pub fn remove<Q: ?Sized + Eq + Hash>(&mut self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.0.remove(key)
    }
}

macro_rules! impl_operators {
    ($($operator:ident::$method:ident: $keys:ident),*) => {$(
        impl<K, S, A> $operator for &HashSet<K, S, A>
        where
            K: Eq + Hash + Clone,
            S: BuildHasher + Default,
            A: Allocator + Default,
        {
            type Output = HashSet<K, S, A>;

            fn $method(self, other: Self) -> Self::Output {
                self.$keys(other).cloned().collect()
            }
        }
    )*};
}

impl_operators! {
    BitAnd::bitand: intersection,
    BitOr::bitor: union,
    BitXor::bitxor: symmetric_difference,
    Sub::sub: difference
}
