//! The calls that may need more room.

use core::iter;

use mem_alloc::api::Allocator;
use mem_alloc::internal::or_panic;

use super::Deque;
use crate::growth::Growth;
use crate::{Rejected, ReserveError};

impl<T, A: Allocator, G: Growth> Deque<T, A, G> {
    /// Adds `value` at the back. O(1), but growing may copy every element.
    #[inline]
    #[track_caller]
    pub fn push_back(&mut self, value: T) {
        or_panic(self.try_push_back(value));
    }

    /// [`push_back`](Self::push_back), or an error that holds `value`.
    #[inline]
    pub fn try_push_back(&mut self, value: T) -> Result<(), ReserveError<T>> {
        self.try_push_back_mut(value).map(|_| ())
    }

    /// [`push_back`](Self::push_back), which lends the new element.
    #[inline]
    #[track_caller]
    #[must_use = "use `push_back` if the reference is not needed"]
    pub fn push_back_mut(&mut self, value: T) -> &mut T {
        or_panic(self.try_push_back_mut(value))
    }

    /// [`push_back_mut`](Self::push_back_mut), or an error that holds `value`.
    #[inline]
    pub fn try_push_back_mut(&mut self, value: T) -> Result<&mut T, ReserveError<T>> {
        self.ring.try_push_back(value)
    }

    /// Adds `value` at the front. O(1), but growing may copy every element.
    #[inline]
    #[track_caller]
    pub fn push_front(&mut self, value: T) {
        or_panic(self.try_push_front(value));
    }

    /// [`push_front`](Self::push_front), or an error that holds `value`.
    #[inline]
    pub fn try_push_front(&mut self, value: T) -> Result<(), ReserveError<T>> {
        self.try_push_front_mut(value).map(|_| ())
    }

    /// [`push_front`](Self::push_front), which lends the new element.
    #[inline]
    #[track_caller]
    #[must_use = "use `push_front` if the reference is not needed"]
    pub fn push_front_mut(&mut self, value: T) -> &mut T {
        or_panic(self.try_push_front_mut(value))
    }

    /// [`push_front_mut`](Self::push_front_mut), or an error that holds `value`.
    #[inline]
    pub fn try_push_front_mut(&mut self, value: T) -> Result<&mut T, ReserveError<T>> {
        self.ring.try_push_front(value)
    }

    /// Inserts `value` at `index`, and shifts the shorter side. O(n).
    #[inline]
    #[track_caller]
    pub fn insert(&mut self, index: usize, value: T) {
        or_panic(self.try_insert(index, value));
    }

    /// [`insert`](Self::insert), or an error that holds `value`.
    #[inline]
    #[track_caller]
    pub fn try_insert(&mut self, index: usize, value: T) -> Result<(), ReserveError<T>> {
        self.try_insert_mut(index, value).map(|_| ())
    }

    /// [`insert`](Self::insert), which lends the new element.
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
        self.ring.try_insert(index, value)
    }

    /// [`extend`](Extend::extend), or an error that holds the items that did not fit. Those that
    /// did stay. Takes time in proportion to their number.
    #[inline]
    pub fn try_extend<I>(&mut self, items: I) -> Result<(), ReserveError<Rejected<I>>>
    where
        I: IntoIterator<Item = T>,
    {
        let mut items = items.into_iter();
        while self.ring.fill_run(&mut items)
            && let Some(item) = items.next()
        {
            // The hint may be wrong, so only a lack of room for this very item is an error.
            let _ = self.try_reserve(items.size_hint().0.saturating_add(1));
            if let Err(error) = self.try_push_back(item) {
                return Err(error.map(|item| iter::once(item).chain(items)));
            }
        }
        Ok(())
    }

    /// Moves every element of `other` to the back. Takes time in proportion to their number.
    #[track_caller]
    pub fn append(&mut self, other: &mut Deque<T, impl Allocator, impl Growth>) {
        or_panic(self.try_append(other));
    }

    /// [`append`](Self::append), or an error that changes neither deque.
    pub fn try_append(
        &mut self,
        other: &mut Deque<T, impl Allocator, impl Growth>,
    ) -> Result<(), ReserveError> {
        self.try_reserve(other.len()).map(|()| self.extend(other.drain(..)))
    }

    /// Truncates to `len`, or fills up to it with values from `make`. Takes time in proportion to
    /// the change.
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
        self.truncate(len);
        let count = len - self.len();
        self.try_reserve(count).map(|()| self.extend(iter::repeat_with(make).take(count)))
    }

    /// Truncates to `len`, or fills up to it with clones of `value`. Takes time in proportion to
    /// the change.
    #[track_caller]
    pub fn resize(&mut self, len: usize, value: T)
    where
        T: Clone,
    {
        or_panic(self.try_resize(len, value));
    }

    /// [`resize`](Self::resize), or an error that holds `value` and changes nothing.
    pub fn try_resize(&mut self, len: usize, value: T) -> Result<(), ReserveError<T>>
    where
        T: Clone,
    {
        self.truncate(len);
        let count = len - self.len();
        if let Err(error) = self.try_reserve(count) {
            return Err(error.with(value));
        }
        self.extend(iter::repeat_n(value, count));
        Ok(())
    }
}
