//! Removing entries during a walk.
#![forbid(unsafe_code)]

use core::fmt;
use core::iter::FusedIterator;
use core::ops::{Bound, RangeBounds};

use mem_alloc::api::{Allocator, Global};

use super::TreeMap;
use super::raw::GapMut;

impl<K: Ord, V, A: Allocator> TreeMap<K, V, A> {
    /// Takes out, in order, the entries in `range` that `select` accepts. Those that it does not
    /// reach stay. A whole pass takes time in proportion to the entries in the range.
    ///
    /// ```
    /// let mut timers = collections::TreeMap::from([(10, "reload"), (20, "wait"), (90, "dusk")]);
    /// let due: Vec<_> = timers.extract_if(..=30, |_, name| *name != "wait").collect();
    /// assert_eq!((due, timers.len()), (vec![(10, "reload")], 2));
    /// ```
    pub fn extract_if<F, R>(&mut self, range: R, select: F) -> ExtractIf<'_, K, V, R, F, A>
    where
        R: RangeBounds<K>,
        F: FnMut(&K, &mut V) -> bool,
    {
        ExtractIf { walk: Extraction::new(self, range), select }
    }
}

/// A walk over a range that can take entries out.
pub(crate) struct Extraction<'a, K, V, R, A: Allocator> {
    /// `None` once the walk has ended, or a closure has panicked.
    gap: Option<GapMut<'a, K, V, A>>,
    range: R,
}

impl<'a, K: Ord, V, R: RangeBounds<K>, A: Allocator> Extraction<'a, K, V, R, A> {
    pub(crate) fn new(map: &'a mut TreeMap<K, V, A>, range: R) -> Self {
        Self { gap: map.tree.start_of(range.start_bound()), range }
    }

    #[inline]
    pub(crate) fn next(&mut self, select: impl FnMut(&K, &mut V) -> bool) -> Option<(K, V)> {
        let gap = self.gap.take()?;
        let within = |key: &K| match self.range.end_bound() {
            Bound::Included(end) => key <= end,
            Bound::Excluded(end) => key < end,
            Bound::Unbounded => true,
        };
        let (entry, gap) = gap.remove_next_if(within, select)?;
        self.gap = Some(gap);
        Some(entry)
    }

    pub(crate) fn size_hint(&self) -> (usize, Option<usize>) {
        (0, Some(self.gap.as_ref().map_or(0, |gap| gap.tree().len())))
    }
}

/// Takes the entries that a closure accepts out of a range of a [`TreeMap`].
#[must_use = "iterators are lazy; `retain` removes entries without yielding them"]
pub struct ExtractIf<'a, K, V, R, F, A: Allocator = Global> {
    walk: Extraction<'a, K, V, R, A>,
    select: F,
}

impl<K: Ord, V, R: RangeBounds<K>, F, A: Allocator> Iterator for ExtractIf<'_, K, V, R, F, A>
where
    F: FnMut(&K, &mut V) -> bool,
{
    type Item = (K, V);

    #[inline]
    fn next(&mut self) -> Option<(K, V)> {
        self.walk.next(&mut self.select)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.walk.size_hint()
    }
}

impl<K, V, R, F, A: Allocator> FusedIterator for ExtractIf<'_, K, V, R, F, A> where Self: Iterator {}

impl<K, V, R, F, A: Allocator> fmt::Debug for ExtractIf<'_, K, V, R, F, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExtractIf").finish_non_exhaustive()
    }
}
