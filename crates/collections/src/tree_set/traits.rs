//! The standard traits.

use core::cmp::Ordering;
use core::fmt;
use core::hash::{Hash, Hasher};
use core::ops::{BitAnd, BitOr, BitXor, Sub};

use mem_alloc::api::{Allocator, Global};
use mem_alloc::internal::or_panic;

use super::TreeSet;

impl<T, A: Allocator + Default> Default for TreeSet<T, A> {
    fn default() -> Self {
        Self::new_in(A::default())
    }
}

impl<T: Clone, A: Allocator + Clone> Clone for TreeSet<T, A> {
    #[track_caller]
    fn clone(&self) -> Self {
        or_panic(self.try_clone())
    }
}

impl<T: fmt::Debug, A: Allocator> fmt::Debug for TreeSet<T, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self).finish()
    }
}

impl<T: PartialEq, A: Allocator> PartialEq for TreeSet<T, A> {
    fn eq(&self, other: &Self) -> bool {
        self.map == other.map
    }
}

impl<T: Eq, A: Allocator> Eq for TreeSet<T, A> {}

impl<T: PartialOrd, A: Allocator> PartialOrd for TreeSet<T, A> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.map.partial_cmp(&other.map)
    }
}

impl<T: Ord, A: Allocator> Ord for TreeSet<T, A> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.map.cmp(&other.map)
    }
}

impl<T: Hash, A: Allocator> Hash for TreeSet<T, A> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.map.hash(state);
    }
}

impl<T: Ord, A: Allocator> Extend<T> for TreeSet<T, A> {
    #[track_caller]
    fn extend<I: IntoIterator<Item = T>>(&mut self, values: I) {
        or_panic(self.try_extend(values));
    }
}

impl<'a, T: Ord + Copy + 'a, A: Allocator> Extend<&'a T> for TreeSet<T, A> {
    #[track_caller]
    fn extend<I: IntoIterator<Item = &'a T>>(&mut self, values: I) {
        self.extend(values.into_iter().copied());
    }
}

impl<T: Ord> FromIterator<T> for TreeSet<T> {
    #[track_caller]
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self::from_iter_in(values, Global)
    }
}

impl<T: Ord, const N: usize> From<[T; N]> for TreeSet<T> {
    fn from(values: [T; N]) -> Self {
        Self::from_iter(values)
    }
}

/// The intersection, as a new set on a clone of the left one's allocator.
impl<T: Ord + Clone, A: Allocator + Clone> BitAnd for &TreeSet<T, A> {
    type Output = TreeSet<T, A>;

    fn bitand(self, other: Self) -> TreeSet<T, A> {
        TreeSet::from_iter_in(self.intersection(other).cloned(), self.allocator().clone())
    }
}

/// The union, as a new set on a clone of the left one's allocator.
impl<T: Ord + Clone, A: Allocator + Clone> BitOr for &TreeSet<T, A> {
    type Output = TreeSet<T, A>;

    fn bitor(self, other: Self) -> TreeSet<T, A> {
        TreeSet::from_iter_in(self.union(other).cloned(), self.allocator().clone())
    }
}

/// The symmetric difference, as a new set on a clone of the left one's allocator.
impl<T: Ord + Clone, A: Allocator + Clone> BitXor for &TreeSet<T, A> {
    type Output = TreeSet<T, A>;

    fn bitxor(self, other: Self) -> TreeSet<T, A> {
        TreeSet::from_iter_in(self.symmetric_difference(other).cloned(), self.allocator().clone())
    }
}

/// The difference, as a new set on a clone of the left one's allocator.
impl<T: Ord + Clone, A: Allocator + Clone> Sub for &TreeSet<T, A> {
    type Output = TreeSet<T, A>;

    fn sub(self, other: Self) -> TreeSet<T, A> {
        TreeSet::from_iter_in(self.difference(other).cloned(), self.allocator().clone())
    }
}
