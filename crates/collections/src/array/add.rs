//! The calls that may grow an array.

use core::ops::RangeBounds;

use mem_alloc::api::Allocator;

use super::{Array, Drain, Rejected};
use crate::elements::checked_range;
use crate::error::{OrPanic, ReserveError};
use crate::growth::Growth;

impl<T, A: Allocator, G: Growth> Array<T, A, G> {
    /// Appends `value`.
    #[inline]
    #[track_caller]
    pub fn push(&mut self, value: T) {
        self.try_push(value).or_panic();
    }

    /// [`push`](Self::push), or an error that holds `value`.
    #[inline]
    pub fn try_push(&mut self, value: T) -> Result<(), ReserveError<T>> {
        self.elements.try_push(value)
    }

    /// Inserts `value` at `index`, and shifts what follows. O(n).
    #[inline]
    #[track_caller]
    pub fn insert(&mut self, index: usize, value: T) {
        self.try_insert(index, value).or_panic();
    }

    /// [`insert`](Self::insert), or an error that holds `value`.
    #[inline]
    #[track_caller]
    pub fn try_insert(&mut self, index: usize, value: T) -> Result<(), ReserveError<T>> {
        self.elements.try_insert(index, value)
    }

    /// [`extend`](Extend::extend), or an error that holds the items that did not fit.
    /// Those that did stay in the array.
    #[inline]
    pub fn try_extend<I>(&mut self, items: I) -> Result<(), ReserveError<Rejected<I>>>
    where
        I: IntoIterator<Item = T>,
    {
        self.elements.try_extend(items)
    }

    /// Moves every element of `other` to the end of this array.
    #[track_caller]
    pub fn append(&mut self, other: &mut Array<T, impl Allocator, impl Growth>) {
        self.try_append(other).or_panic();
    }

    /// [`append`](Self::append), or an error that changes neither array.
    pub fn try_append(
        &mut self,
        other: &mut Array<T, impl Allocator, impl Growth>,
    ) -> Result<(), ReserveError> {
        self.elements.try_take_tail(&mut other.elements, 0)
    }

    /// Truncates to `len`, or fills up to it with values from `make`.
    #[track_caller]
    pub fn resize_with(&mut self, len: usize, make: impl FnMut() -> T) {
        self.try_resize_with(len, make).or_panic();
    }

    /// [`resize_with`](Self::resize_with), or an error that changes nothing.
    pub fn try_resize_with(
        &mut self,
        len: usize,
        mut make: impl FnMut() -> T,
    ) -> Result<(), ReserveError> {
        self.truncate(len);
        self.elements.try_extend_with(len - self.len(), |_| make())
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
        self.try_splice(range, items).or_panic()
    }

    /// [`splice`](Self::splice), or an error that holds the items that did not fit.
    /// Those that did are then just after `range`, which is not removed.
    #[track_caller]
    pub fn try_splice<I: IntoIterator<Item = T>>(
        &mut self,
        range: impl RangeBounds<usize>,
        items: I,
    ) -> Result<Drain<'_, T>, ReserveError<Rejected<I>>> {
        let range = checked_range(range, self.len());
        self.elements.try_insert_all(range.end, items)?;
        Ok(self.drain(range))
    }
}

impl<T: Clone, A: Allocator, G: Growth> Array<T, A, G> {
    /// Appends a clone of each of `values`.
    #[inline]
    #[track_caller]
    pub fn extend_from_slice(&mut self, values: &[T]) {
        self.try_extend_from_slice(values).or_panic();
    }

    /// [`extend_from_slice`](Self::extend_from_slice), or an error that changes nothing.
    #[inline]
    pub fn try_extend_from_slice(&mut self, values: &[T]) -> Result<(), ReserveError> {
        self.elements.try_extend_with(values.len(), |index| values[index].clone())
    }

    /// Appends a clone of each element in `range`.
    #[track_caller]
    pub fn extend_from_within(&mut self, range: impl RangeBounds<usize>) {
        self.try_extend_from_within(range).or_panic();
    }

    /// [`extend_from_within`](Self::extend_from_within), or an error that changes nothing.
    #[track_caller]
    pub fn try_extend_from_within(
        &mut self,
        range: impl RangeBounds<usize>,
    ) -> Result<(), ReserveError> {
        self.elements.try_extend_from_within(checked_range(range, self.len()))
    }

    /// Truncates to `len`, or fills up to it with clones of `value`.
    #[inline]
    #[track_caller]
    pub fn resize(&mut self, len: usize, value: T) {
        self.try_resize(len, value).or_panic();
    }

    /// [`resize`](Self::resize), or an error that holds `value` and changes nothing.
    #[inline]
    pub fn try_resize(&mut self, len: usize, value: T) -> Result<(), ReserveError<T>> {
        if len <= self.len() {
            self.truncate(len);
            return Ok(());
        }
        let count = len - self.len();
        let cloned = self
            .try_reserve(count)
            .and_then(|()| self.elements.try_extend_with(count - 1, |_| value.clone()));
        match cloned {
            Ok(()) => self.try_push(value),
            Err(error) => Err(error.with(value)),
        }
    }
}

impl<A: Allocator, G: Growth> Array<u8, A, G> {
    #[inline]
    pub(crate) fn try_push_bytes(&mut self, bytes: &[u8]) -> Result<(), ReserveError> {
        self.elements.try_push_bytes(bytes)
    }

    #[inline]
    pub(crate) fn try_insert_bytes(&mut self, at: usize, bytes: &[u8]) -> Result<(), ReserveError> {
        self.elements.try_insert_bytes(at, bytes)
    }
}
