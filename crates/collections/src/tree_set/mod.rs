//! An ordered set: [`TreeSet`], with its iterators.

mod algebra;
mod iter;
mod traits;

use core::borrow::Borrow;
use core::ops::RangeBounds;

use mem_alloc::api::{Allocator, Global, Layout};
use mem_alloc::internal::or_panic;

pub use self::algebra::{Difference, Intersection, SymmetricDifference, Union};
pub use self::iter::{ExtractIf, IntoIter, Iter, Range};
use crate::error::try_each;
use crate::map::Keys;
use crate::tree_map::Extraction;
use crate::{Rejected, ReserveError, SameAllocator, TreeMap};

/// An ordered set, which is a [`TreeMap`] with no values. Choose it wherever you would a
/// `BTreeSet`. A lookup, insertion or removal is O(log n) at worst, and never pauses.
///
/// A call that needs a node and cannot get one panics, and its `try_` form returns a
/// [`ReserveError`] instead. To fix the memory that a set may take, put it on a pool of
/// [`NODE_LAYOUT`](Self::NODE_LAYOUT).
///
/// ```
/// use collections::TreeSet;
///
/// let seen = TreeSet::from([3, 9, 14, 20]);
/// let hostile = TreeSet::from([9, 20, 31]);
/// assert!(seen.intersection(&hostile).eq(&[9, 20]));
/// assert_eq!(seen.range(10..).next(), Some(&14));
/// ```
///
/// It [differs from std](TreeMap#differences-from-std) as the map does.
pub struct TreeSet<T, A: Allocator = Global> {
    map: TreeMap<T, (), A>,
}

impl<T> TreeSet<T> {
    /// An empty set. Does not allocate.
    #[must_use]
    pub const fn new() -> Self {
        Self::new_in(Global)
    }
}

impl<T, A: Allocator> TreeSet<T, A> {
    /// The largest block that the set asks for: the layout to give a pool of its nodes.
    pub const NODE_LAYOUT: Layout = TreeMap::<T, (), A>::NODE_LAYOUT;

    /// An empty set on `allocator`. Does not allocate.
    #[must_use]
    pub const fn new_in(allocator: A) -> Self {
        Self { map: TreeMap::new_in(allocator) }
    }

    /// The allocator that the nodes come from.
    pub const fn allocator(&self) -> &A {
        self.map.allocator()
    }

    /// The number of values.
    pub const fn len(&self) -> usize {
        self.map.len()
    }

    /// Whether there are no values.
    pub const fn is_empty(&self) -> bool {
        self.map.is_empty()
    }

    /// Drops every value, and frees every node. O(n).
    pub fn clear(&mut self) {
        self.map.clear();
    }

    /// The values, in order.
    pub fn iter(&self) -> Iter<'_, T> {
        self.map.keys()
    }

    /// A copy of the set on a clone of its allocator, or an error if there is no room. O(n).
    pub fn try_clone(&self) -> Result<Self, ReserveError>
    where
        T: Clone,
        A: Clone,
    {
        self.map.try_clone().map(|map| Self { map })
    }
}

impl<T: Ord, A: Allocator> TreeSet<T, A> {
    /// Collects `values` on `allocator`: O(log n) for each. Panics if there is no room.
    #[must_use]
    #[track_caller]
    pub fn from_iter_in(values: impl IntoIterator<Item = T>, allocator: A) -> Self {
        let mut set = Self::new_in(allocator);
        set.extend(values);
        set
    }

    /// Whether the set has `value`.
    #[inline]
    pub fn contains<Q: Ord + ?Sized>(&self, value: &Q) -> bool
    where
        T: Borrow<Q>,
    {
        self.map.contains_key(value)
    }

    /// The stored value that equals `value`.
    #[inline]
    pub fn get<Q: Ord + ?Sized>(&self, value: &Q) -> Option<&T>
    where
        T: Borrow<Q>,
    {
        self.map.get_key_value(value).map(|(stored, ())| stored)
    }

    /// The least value.
    pub fn first(&self) -> Option<&T> {
        self.map.first_key_value().map(|(value, ())| value)
    }

    /// The greatest value.
    pub fn last(&self) -> Option<&T> {
        self.map.last_key_value().map(|(value, ())| value)
    }

    /// The values in `range`, in order.
    ///
    /// # Panics
    /// If the set has values, and the range starts after its end or excludes one value at both ends.
    #[track_caller]
    pub fn range<Q: Ord + ?Sized, R: RangeBounds<Q>>(&self, range: R) -> Range<'_, T>
    where
        T: Borrow<Q>,
    {
        Keys(self.map.range(range))
    }

    /// Adds `value`, and says whether it is new. An equal one that is there stays.
    #[inline]
    #[track_caller]
    pub fn insert(&mut self, value: T) -> bool {
        or_panic(self.try_insert(value))
    }

    /// [`insert`](Self::insert), or an error that holds `value`.
    #[inline]
    pub fn try_insert(&mut self, value: T) -> Result<bool, ReserveError<T>> {
        self.map.try_insert(value, ()).map(|old| old.is_none()).map_err(without_unit)
    }

    /// Adds `value`, and returns the equal one that it replaces.
    #[track_caller]
    pub fn replace(&mut self, value: T) -> Option<T> {
        or_panic(self.try_replace(value))
    }

    /// [`replace`](Self::replace), or an error that holds `value`.
    pub fn try_replace(&mut self, value: T) -> Result<Option<T>, ReserveError<T>> {
        self.map.try_replace_key(value).map_err(without_unit)
    }

    /// Adds each value in turn: O(log n) for each. If there is no room for one, the error has it
    /// and the rest.
    pub fn try_extend<I: IntoIterator<Item = T>>(
        &mut self,
        values: I,
    ) -> Result<(), ReserveError<Rejected<I>>> {
        try_each(values, |value| self.try_insert(value))
    }

    /// Removes `value`, and says whether it was there.
    #[inline]
    pub fn remove<Q: Ord + ?Sized>(&mut self, value: &Q) -> bool
    where
        T: Borrow<Q>,
    {
        self.take(value).is_some()
    }

    /// Takes out the stored value that equals `value`.
    #[inline]
    pub fn take<Q: Ord + ?Sized>(&mut self, value: &Q) -> Option<T>
    where
        T: Borrow<Q>,
    {
        self.map.remove_entry(value).map(|(stored, ())| stored)
    }

    /// Takes out the least value.
    pub fn pop_first(&mut self) -> Option<T> {
        self.map.pop_first().map(|(value, ())| value)
    }

    /// Takes out the greatest value.
    pub fn pop_last(&mut self) -> Option<T> {
        self.map.pop_last().map(|(value, ())| value)
    }

    /// Visits the values in order, and drops those for which `keep` returns `false`. O(n).
    pub fn retain<F: FnMut(&T) -> bool>(&mut self, mut keep: F) {
        self.map.retain(|value, ()| keep(value));
    }

    /// Takes out, in order, the values in `range` that `select` accepts. Those that it does not
    /// reach stay. A whole pass takes time in proportion to the values in the range.
    pub fn extract_if<F, R>(&mut self, range: R, select: F) -> ExtractIf<'_, T, R, F, A>
    where
        R: RangeBounds<T>,
        F: FnMut(&T) -> bool,
    {
        ExtractIf { walk: Extraction::new(&mut self.map, range), select }
    }

    /// Moves every value of `other` here, as by [`insert`](Self::insert): O(log n) for each at most.
    #[track_caller]
    pub fn append(&mut self, other: &mut Self) {
        self.map.append(&mut other.map);
    }

    /// Like [`append`](Self::append), but if room runs out, the rest stay in `other`.
    pub fn try_append(&mut self, other: &mut Self) -> Result<(), ReserveError> {
        self.map.try_append(&mut other.map)
    }

    /// Moves the values from `value` on into a new set. Takes O(log n), plus a visit to each node
    /// that moves.
    ///
    /// # Panics
    ///
    /// If there is no room, or a clone of the allocator is not the [same](SameAllocator) allocator.
    #[must_use = "it returns the values that it took out"]
    #[track_caller]
    pub fn split_off<Q: Ord + ?Sized>(&mut self, value: &Q) -> Self
    where
        T: Borrow<Q>,
        A: SameAllocator + Clone,
    {
        or_panic(self.try_split_off(value))
    }

    /// Like [`split_off`](Self::split_off), but a lack of room is an error that changes nothing.
    #[track_caller]
    pub fn try_split_off<Q: Ord + ?Sized>(&mut self, value: &Q) -> Result<Self, ReserveError>
    where
        T: Borrow<Q>,
        A: SameAllocator + Clone,
    {
        self.map.try_split_off(value).map(|map| Self { map })
    }
}

fn without_unit<T>(error: ReserveError<(T, ())>) -> ReserveError<T> {
    error.map(|(value, ())| value)
}
