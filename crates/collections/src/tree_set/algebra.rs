//! Comparing and combining two sets.

use core::cmp::Ordering;
use core::fmt;
use core::iter::FusedIterator;

use mem_alloc::api::{Allocator, Global};

use super::{Iter, TreeSet};

/// A set that is this many times as large as the other is searched, and not walked. A search makes
/// about that many comparisons in a set of a few thousand values.
const SEARCH_RATIO: usize = 16;

impl<T: Ord, A: Allocator> TreeSet<T, A> {
    /// The values that are in this set and not in `other`, in order. A whole pass takes
    /// O(min(n + m, n log m)), where `other` has m.
    pub fn difference<'a>(&'a self, other: &'a Self) -> Difference<'a, T, A> {
        Difference(Sieve::new(self, other))
    }

    /// The values that are in both sets, in order. A whole pass takes O(min(n + m, n log m)), where
    /// the larger set has m.
    pub fn intersection<'a>(&'a self, other: &'a Self) -> Intersection<'a, T, A> {
        let is_much_larger = self.len() / SEARCH_RATIO > other.len();
        Intersection(if is_much_larger { Sieve::new(other, self) } else { Sieve::new(self, other) })
    }

    /// The values that are in either set, in order. A whole pass is O(n + m).
    pub fn union<'a>(&'a self, other: &'a Self) -> Union<'a, T> {
        Union(Merge { sides: [self, other].map(Side::new) })
    }

    /// The values that are in just one of the sets, in order. A whole pass is O(n + m).
    pub fn symmetric_difference<'a>(&'a self, other: &'a Self) -> SymmetricDifference<'a, T> {
        SymmetricDifference(Merge { sides: [self, other].map(Side::new) })
    }

    /// Whether no value is in both sets. Costs at most their [`intersection`](Self::intersection).
    #[must_use]
    pub fn is_disjoint(&self, other: &Self) -> bool {
        self.intersection(other).next().is_none()
    }

    /// Whether `other` has every value of this set. Costs at most their
    /// [`difference`](Self::difference).
    #[must_use]
    pub fn is_subset(&self, other: &Self) -> bool {
        self.len() <= other.len() && self.difference(other).next().is_none()
    }

    /// Whether this set has every value of `other`. Costs as [`is_subset`](Self::is_subset) does.
    #[must_use]
    pub fn is_superset(&self, other: &Self) -> bool {
        other.is_subset(self)
    }
}

/// A walk over a set, whose next value can be seen.
struct Side<'a, T> {
    next: Option<&'a T>,
    rest: Iter<'a, T>,
}

impl<'a, T> Side<'a, T> {
    fn new(set: &'a TreeSet<T, impl Allocator>) -> Self {
        let mut rest = set.iter();
        Self { next: rest.next(), rest }
    }

    #[inline]
    fn advance(&mut self) -> Option<&'a T> {
        core::mem::replace(&mut self.next, self.rest.next())
    }

    fn len(&self) -> usize {
        usize::from(self.next.is_some()) + self.rest.len()
    }
}

impl<T> Clone for Side<'_, T> {
    fn clone(&self) -> Self {
        Self { next: self.next, rest: self.rest.clone() }
    }
}

impl<T: fmt::Debug> fmt::Debug for Side<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.next).entries(self.rest.clone()).finish()
    }
}

/// Walks two sets in step.
struct Merge<'a, T> {
    sides: [Side<'a, T>; 2],
}

impl<'a, T: Ord> Merge<'a, T> {
    /// The least value that is left, and whether both sets have it.
    #[inline]
    fn next(&mut self) -> Option<(&'a T, bool)> {
        let [ours, theirs] = &mut self.sides;
        let order = match (ours.next, theirs.next) {
            (Some(one), Some(other)) => one.cmp(other),
            (Some(_), None) => Ordering::Less,
            (None, _) => Ordering::Greater,
        };
        let their_value = if order.is_ge() { theirs.advance() } else { None };
        Some((if order.is_le() { ours.advance() } else { their_value }?, order.is_eq()))
    }

    fn lens(&self) -> [usize; 2] {
        self.sides.each_ref().map(Side::len)
    }
}

impl<T> Clone for Merge<'_, T> {
    fn clone(&self) -> Self {
        Self { sides: self.sides.clone() }
    }
}

/// Walks one set, and asks of each value whether another set has it.
struct Sieve<'a, T, A: Allocator> {
    values: Iter<'a, T>,
    other: &'a TreeSet<T, A>,
    /// What is left of the other set, unless that is searched.
    walk: Option<Side<'a, T>>,
}

impl<'a, T: Ord, A: Allocator> Sieve<'a, T, A> {
    fn new(set: &'a TreeSet<T, A>, other: &'a TreeSet<T, A>) -> Self {
        let walk = (other.len() / SEARCH_RATIO <= set.len()).then(|| Side::new(other));
        Self { values: set.iter(), other, walk }
    }

    /// The next value that the other set has, or that it lacks.
    #[inline]
    fn next(&mut self, is_shared: bool) -> Option<&'a T> {
        let Some(walk) = &mut self.walk else {
            return self.values.find(|value| self.other.contains(*value) == is_shared);
        };
        while walk.next.is_some() || !is_shared {
            let value = self.values.next()?;
            let mut order = Ordering::Less;
            while let Some(next) = walk.next {
                order = next.cmp(value);
                if order.is_le() {
                    walk.advance();
                }
                if order.is_ge() {
                    break;
                }
            }
            if order.is_eq() == is_shared {
                return Some(value);
            }
        }
        None
    }

    /// At most how many values are left in each set.
    fn lens(&self) -> [usize; 2] {
        [self.values.len(), self.walk.as_ref().map_or(self.other.len(), Side::len)]
    }
}

impl<T, A: Allocator> Clone for Sieve<'_, T, A> {
    fn clone(&self) -> Self {
        Self { values: self.values.clone(), other: self.other, walk: self.walk.clone() }
    }
}

/// The values of one set that another lacks.
#[must_use = "iterators are lazy"]
pub struct Difference<'a, T, A: Allocator = Global>(Sieve<'a, T, A>);

impl<'a, T: Ord, A: Allocator> Iterator for Difference<'a, T, A> {
    type Item = &'a T;

    #[inline]
    fn next(&mut self) -> Option<&'a T> {
        self.0.next(false)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let [ours, theirs] = self.0.lens();
        (ours.saturating_sub(theirs), Some(ours))
    }

    fn min(mut self) -> Option<&'a T> {
        self.next()
    }
}

impl<T: Ord, A: Allocator> FusedIterator for Difference<'_, T, A> {}

impl<T, A: Allocator> Clone for Difference<'_, T, A> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: fmt::Debug, A: Allocator> fmt::Debug for Difference<'_, T, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Difference").field(&self.0.values).finish()
    }
}

/// The values that two sets share.
#[must_use = "iterators are lazy"]
pub struct Intersection<'a, T, A: Allocator = Global>(Sieve<'a, T, A>);

impl<'a, T: Ord, A: Allocator> Iterator for Intersection<'a, T, A> {
    type Item = &'a T;

    #[inline]
    fn next(&mut self) -> Option<&'a T> {
        self.0.next(true)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let [ours, theirs] = self.0.lens();
        (0, Some(ours.min(theirs)))
    }

    fn min(mut self) -> Option<&'a T> {
        self.next()
    }
}

impl<T: Ord, A: Allocator> FusedIterator for Intersection<'_, T, A> {}

impl<T, A: Allocator> Clone for Intersection<'_, T, A> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: fmt::Debug, A: Allocator> fmt::Debug for Intersection<'_, T, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Intersection").field(&self.0.values).finish()
    }
}

/// The values of two sets, each once.
#[must_use = "iterators are lazy"]
pub struct Union<'a, T>(Merge<'a, T>);

impl<'a, T: Ord> Iterator for Union<'a, T> {
    type Item = &'a T;

    #[inline]
    fn next(&mut self) -> Option<&'a T> {
        self.0.next().map(|(value, _)| value)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let [ours, theirs] = self.0.lens();
        (ours.max(theirs), ours.checked_add(theirs))
    }

    fn min(mut self) -> Option<&'a T> {
        self.next()
    }
}

impl<T: Ord> FusedIterator for Union<'_, T> {}

impl<T> Clone for Union<'_, T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: fmt::Debug> fmt::Debug for Union<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Union").field(&self.0.sides).finish()
    }
}

/// The values that just one of two sets has.
#[must_use = "iterators are lazy"]
pub struct SymmetricDifference<'a, T>(Merge<'a, T>);

impl<'a, T: Ord> Iterator for SymmetricDifference<'a, T> {
    type Item = &'a T;

    #[inline]
    fn next(&mut self) -> Option<&'a T> {
        core::iter::from_fn(|| self.0.next())
            .find_map(|(value, is_shared)| (!is_shared).then_some(value))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let [ours, theirs] = self.0.lens();
        (0, ours.checked_add(theirs))
    }

    fn min(mut self) -> Option<&'a T> {
        self.next()
    }
}

impl<T: Ord> FusedIterator for SymmetricDifference<'_, T> {}

impl<T> Clone for SymmetricDifference<'_, T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: fmt::Debug> fmt::Debug for SymmetricDifference<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SymmetricDifference").field(&self.0.sides).finish()
    }
}
