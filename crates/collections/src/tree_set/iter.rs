//! The iterators over one set.

use core::fmt;
use core::iter::FusedIterator;
use core::ops::RangeBounds;

use mem_alloc::api::{Allocator, Global};

use super::TreeSet;
use crate::map::Keys;
use crate::tree_map::{self, Extraction};

/// The values of a [`TreeSet`].
pub type Iter<'a, T> = tree_map::Keys<'a, T, ()>;

/// Some values of a [`TreeSet`].
pub type Range<'a, T> = Keys<tree_map::Range<'a, T, ()>>;

/// The owned values of a [`TreeSet`].
pub type IntoIter<T, A = Global> = tree_map::IntoKeys<T, (), A>;

impl<T, A: Allocator> IntoIterator for TreeSet<T, A> {
    type Item = T;
    type IntoIter = IntoIter<T, A>;

    fn into_iter(self) -> IntoIter<T, A> {
        self.map.into_keys()
    }
}

impl<'a, T, A: Allocator> IntoIterator for &'a TreeSet<T, A> {
    type Item = &'a T;
    type IntoIter = Iter<'a, T>;

    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}

/// Takes the values that a closure accepts out of a range of a [`TreeSet`].
#[must_use = "iterators are lazy; `retain` removes values without yielding them"]
pub struct ExtractIf<'a, T, R, F, A: Allocator = Global> {
    pub(super) walk: Extraction<'a, T, (), R, A>,
    pub(super) select: F,
}

impl<T: Ord, R: RangeBounds<T>, F, A: Allocator> Iterator for ExtractIf<'_, T, R, F, A>
where
    F: FnMut(&T) -> bool,
{
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.walk.next(|value, ()| (self.select)(value)).map(|(value, ())| value)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.walk.size_hint()
    }
}

impl<T, R, F, A: Allocator> FusedIterator for ExtractIf<'_, T, R, F, A> where Self: Iterator {}

impl<T, R, F, A: Allocator> fmt::Debug for ExtractIf<'_, T, R, F, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExtractIf").finish_non_exhaustive()
    }
}
