//! The calls that may need more room.
#![forbid(unsafe_code)]

use core::ops::RangeBounds;

use mem_alloc::Backing;
use mem_alloc::internal::or_panic;

use super::{Drain, VirtualVec};
use crate::{Rejected, ReserveError};

impl<T, B: Backing> VirtualVec<T, B> {
    /// Appends `value`. O(1).
    #[inline]
    #[track_caller]
    pub fn push(&mut self, value: T) {
        or_panic(self.try_push(value));
    }

    /// [`push`](Self::push), or an error that holds `value`.
    #[inline]
    pub fn try_push(&mut self, value: T) -> Result<(), ReserveError<T>> {
        self.elements.try_push(value)
    }

    /// [`push`](Self::push), which lends the new element.
    #[inline]
    #[track_caller]
    #[must_use = "use `push` if the reference is not needed"]
    pub fn push_mut(&mut self, value: T) -> &mut T {
        or_panic(self.try_push_mut(value))
    }

    /// [`push_mut`](Self::push_mut), or an error that holds `value`.
    #[inline]
    pub fn try_push_mut(&mut self, value: T) -> Result<&mut T, ReserveError<T>> {
        self.elements.try_push_mut(value)
    }

    /// [`insert`](Self::insert), which lends the new element. O(n).
    #[inline]
    #[track_caller]
    #[must_use = "use `insert` if the reference is not needed"]
    pub fn insert_mut(&mut self, index: usize, value: T) -> &mut T {
        or_panic(self.try_insert_mut(index, value))
    }

    /// [`insert_mut`](Self::insert_mut), or an error that holds `value`.
    #[inline]
    #[track_caller]
    pub fn try_insert_mut(&mut self, index: usize, value: T) -> Result<&mut T, ReserveError<T>> {
        self.try_insert(index, value).map(|()| &mut self[index])
    }

    /// Inserts `value` at `index`, and shifts what follows. O(n).
    #[inline]
    #[track_caller]
    pub fn insert(&mut self, index: usize, value: T) {
        or_panic(self.try_insert(index, value));
    }

    /// [`insert`](Self::insert), or an error that holds `value`.
    #[inline]
    #[track_caller]
    pub fn try_insert(&mut self, index: usize, value: T) -> Result<(), ReserveError<T>> {
        self.elements.try_insert(index, value)
    }

    /// [`extend`](Extend::extend), or an error that holds the items that did not fit. Those
    /// that did stay. Takes time in proportion to their number.
    #[inline]
    pub fn try_extend<I>(&mut self, items: I) -> Result<(), ReserveError<Rejected<I>>>
    where
        I: IntoIterator<Item = T>,
    {
        self.elements.try_extend(items)
    }

    /// Truncates to `len`, or fills up to it with values from `make`. Takes time in proportion
    /// to the change.
    #[track_caller]
    pub fn resize_with(&mut self, len: usize, make: impl FnMut() -> T) {
        or_panic(self.try_resize_with(len, make));
    }

    /// [`resize_with`](Self::resize_with), or an error that changes nothing.
    pub fn try_resize_with(
        &mut self,
        len: usize,
        make: impl FnMut() -> T,
    ) -> Result<(), ReserveError> {
        self.elements.try_resize_with(len, make)
    }

    /// Replaces `range` with `items`, and yields what was there. O(n).
    ///
    /// Unlike `Vec`'s, it takes all of `items` before it returns, so it needs room for them beside
    /// the elements that they replace.
    #[track_caller]
    pub fn splice(
        &mut self,
        range: impl RangeBounds<usize>,
        items: impl IntoIterator<Item = T>,
    ) -> Drain<'_, T> {
        or_panic(self.try_splice(range, items))
    }

    /// [`splice`](Self::splice), or an error that holds the items that did not fit.
    /// Those that did are then just after `range`, which is not removed.
    #[track_caller]
    pub fn try_splice<I: IntoIterator<Item = T>>(
        &mut self,
        range: impl RangeBounds<usize>,
        items: I,
    ) -> Result<Drain<'_, T>, ReserveError<Rejected<I>>> {
        self.elements.try_splice(range, items)
    }
}

impl<T: Clone, B: Backing> VirtualVec<T, B> {
    /// Appends a clone of each of `values`. Takes time in proportion to their number.
    #[inline]
    #[track_caller]
    pub fn extend_from_slice(&mut self, values: &[T]) {
        or_panic(self.try_extend_from_slice(values));
    }

    /// [`extend_from_slice`](Self::extend_from_slice), or an error that changes nothing.
    #[inline]
    pub fn try_extend_from_slice(&mut self, values: &[T]) -> Result<(), ReserveError> {
        self.elements.try_extend_from_slice(values)
    }

    /// Appends a clone of each element in `range`. Takes time in proportion to their number.
    #[track_caller]
    pub fn extend_from_within(&mut self, range: impl RangeBounds<usize>) {
        or_panic(self.try_extend_from_within(range));
    }

    /// [`extend_from_within`](Self::extend_from_within), or an error that changes nothing.
    #[track_caller]
    pub fn try_extend_from_within(
        &mut self,
        range: impl RangeBounds<usize>,
    ) -> Result<(), ReserveError> {
        self.elements.try_extend_from_within(range)
    }

    /// Truncates to `len`, or fills up to it with clones of `value`. Takes time in proportion
    /// to the change.
    #[inline]
    #[track_caller]
    pub fn resize(&mut self, len: usize, value: T) {
        or_panic(self.try_resize(len, value));
    }

    /// [`resize`](Self::resize), or an error that holds `value` and changes nothing.
    #[inline]
    pub fn try_resize(&mut self, len: usize, value: T) -> Result<(), ReserveError<T>> {
        self.elements.try_resize(len, value)
    }
}
