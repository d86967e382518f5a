//! Iterators that remove values from a borrowed sequence.

use core::fmt;
use core::marker::PhantomData;
use core::ops::RangeBounds;

use super::gap::Gap;
use super::{Elements, Storage, Unread, checked_range, impl_owning_iterator};

/// Yields the values removed from a range. Dropping it drops the rest and closes the hole.
pub struct Drain<'a, T> {
    // Fields drop in order, also when the first panics: the hole is empty before it closes.
    unread: Unread<T>,
    _gap: Gap<'a, T>,
}

impl<T> Drain<'_, T> {
    /// The values not yet yielded.
    #[must_use]
    pub fn as_slice(&self) -> &[T] {
        self.unread.as_slice()
    }
}

impl_owning_iterator!("Drain", [T] Drain<'_, T>);

/// Removes and yields the values that a filter picks. Those that it has not reached stay.
#[must_use = "nothing is removed until this is iterated"]
pub struct ExtractIf<'a, T, F> {
    gap: Gap<'a, T>,
    stop: usize,
    filter: F,
    /// Invariant in `T`, since the filter may write to values that stay.
    values: PhantomData<&'a mut [T]>,
}

impl<T, F: FnMut(&mut T) -> bool> Iterator for ExtractIf<'_, T, F> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.gap.next_removed(self.stop, |value, _| !(self.filter)(value))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, Some(self.stop - self.gap.position()))
    }
}

impl<T, F> fmt::Debug for ExtractIf<'_, T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExtractIf").finish_non_exhaustive()
    }
}

impl<T, S: Storage<Item = T>> Elements<S> {
    #[inline]
    #[track_caller]
    pub(crate) fn drain(&mut self, range: impl RangeBounds<usize>) -> Drain<'_, T> {
        let range = checked_range(range, self.len);
        // The iterator cannot reach the storage, so each drain settles what the last one left.
        self.settle();
        let mut gap = Gap::open(self, range.start);
        // SAFETY: the range is within the length, and `Drain` drops its fields in the right order.
        let unread = unsafe { gap.take(range.len()) };
        Drain { unread, _gap: gap }
    }

    #[inline]
    #[track_caller]
    pub(crate) fn extract_if<F>(
        &mut self,
        range: impl RangeBounds<usize>,
        filter: F,
    ) -> ExtractIf<'_, T, F> {
        let range = checked_range(range, self.len);
        ExtractIf {
            gap: Gap::open(self, range.start),
            stop: range.end,
            filter,
            values: PhantomData,
        }
    }
}
