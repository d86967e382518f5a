//! Adding values. Numbers in `SAFETY` comments are the parent module's invariants.

use core::hint::cold_path;
use core::iter;
use core::ops::ControlFlow::{Break, Continue};
use core::ops::{Range, RangeBounds};
use core::ptr::NonNull;
use core::slice;

use super::copy::copy_short;
use super::{Drain, Elements, Storage, checked_range, out_of_bounds};
use crate::{Rejected, ReserveError};

impl<T, S: Storage<Item = T>> Elements<S> {
    #[inline]
    pub(crate) fn try_reserve(&mut self, additional: usize) -> Result<(), ReserveError> {
        if additional <= self.spare_len() {
            return Ok(());
        }
        cold_path();
        self.storage.try_grow(self.len, additional)
    }

    /// Reserves at the program's own request, so that the room stays when values are removed.
    #[inline]
    pub(crate) fn try_promise(&mut self, additional: usize) -> Result<(), ReserveError> {
        self.try_reserve(additional).map(|()| self.storage.promise(self.len + additional))
    }

    #[inline]
    pub(crate) fn try_push(&mut self, value: T) -> Result<(), ReserveError<T>> {
        let len = self.len;
        if len == self.storage.capacity() {
            cold_path();
            if let Err(error) = self.storage.try_grow(len, 1) {
                return Err(error.with(value));
            }
        }
        // SAFETY: slot `len` now exists, and is spare (2).
        unsafe { self.storage.base().add(len).write(value) };
        self.len = len + 1;
        Ok(())
    }

    #[inline]
    pub(crate) fn try_push_mut(&mut self, value: T) -> Result<&mut T, ReserveError<T>> {
        let index = self.len;
        self.try_push(value).map(|()| &mut self.as_mut_slice()[index])
    }

    #[inline]
    #[track_caller]
    pub(crate) fn try_insert(&mut self, index: usize, value: T) -> Result<(), ReserveError<T>> {
        if let Err(error) = self.try_reserve_at(index, 1) {
            return Err(error.with(value));
        }
        // SAFETY: the index and the room were just checked, and the slot is filled at once.
        unsafe { self.open(index, 1).write(value) };
        Ok(())
    }

    #[inline]
    #[track_caller]
    fn try_reserve_at(&mut self, index: usize, count: usize) -> Result<(), ReserveError> {
        if index > self.len {
            out_of_bounds(index, self.len);
        }
        self.try_reserve(count)
    }

    /// Shifts the values from `index` up by `count`, and returns the first vacated slot.
    ///
    /// # Safety
    ///
    /// `index <= len` and `count` slots are spare. The caller fills the vacated slots before
    /// anything can panic.
    #[inline]
    unsafe fn open(&mut self, index: usize, count: usize) -> NonNull<T> {
        // SAFETY: both ranges end within `len + count`, which the caller says is in the storage.
        unsafe {
            let slot = self.storage.base().add(index);
            slot.copy_to(slot.add(count), self.len - index);
            self.len += count;
            slot
        }
    }

    /// Appends `make(0)` to `make(count - 1)`, or nothing if they would not all fit.
    #[inline]
    pub(crate) fn try_extend_with(
        &mut self,
        count: usize,
        mut make: impl FnMut(usize) -> T,
    ) -> Result<(), ReserveError> {
        self.try_reserve(count)?;
        let mut writer = self.writer();
        for index in 0..count {
            // SAFETY: `count` slots were reserved.
            unsafe { writer.write(make(index)) };
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn try_resize_with(
        &mut self,
        len: usize,
        mut make: impl FnMut() -> T,
    ) -> Result<(), ReserveError> {
        self.truncate(len);
        self.try_extend_with(len - self.len, |_| make())
    }

    #[inline]
    pub(crate) fn try_resize(&mut self, len: usize, value: T) -> Result<(), ReserveError<T>>
    where
        T: Clone,
    {
        if len <= self.len {
            self.truncate(len);
            return Ok(());
        }
        let count = len - self.len;
        let cloned = self
            .try_reserve(count)
            .and_then(|()| self.try_extend_with(count - 1, |_| value.clone()));
        match cloned {
            Ok(()) => self.try_push(value),
            Err(error) => Err(error.with(value)),
        }
    }

    #[inline]
    #[track_caller]
    pub(crate) fn try_extend_from_within(
        &mut self,
        range: impl RangeBounds<usize>,
    ) -> Result<(), ReserveError>
    where
        T: Clone,
    {
        let range = checked_range(range, self.len);
        let count = self.as_slice()[range.clone()].len();
        self.try_reserve(count)?;
        // SAFETY: the range is initialised (2). Room is reserved, so the call below does not move
        // it, and writes only to spare slots.
        let from =
            unsafe { slice::from_raw_parts(self.storage.base().add(range.start).as_ptr(), count) };
        self.try_extend_from_slice(from)
    }

    #[inline]
    pub(crate) fn try_extend_from_slice(&mut self, values: &[T]) -> Result<(), ReserveError>
    where
        T: Clone,
    {
        // SAFETY: each index is below the count. A check would keep this from becoming a `memcpy`.
        self.try_extend_with(values.len(), |index| unsafe { values.get_unchecked(index) }.clone())
    }

    #[inline]
    pub(crate) fn try_extend<I>(&mut self, items: I) -> Result<(), ReserveError<Rejected<I>>>
    where
        I: IntoIterator<Item = T>,
    {
        let mut items = items.into_iter();
        loop {
            let capacity = self.storage.capacity();
            let mut writer = self.writer();
            // Left to run the loop itself, a chain, filter or flatten has a much simpler one.
            let stop = items.try_for_each(|item| {
                if writer.written == capacity {
                    cold_path();
                    return Break(item);
                }
                // SAFETY: a slot is spare.
                unsafe { writer.write(item) };
                Continue(())
            });
            drop(writer);
            let Break(item) = stop else { return Ok(()) };
            // The hint may be wrong, so only a lack of room for this very item is an error.
            let _ = self.try_reserve(items.size_hint().0.saturating_add(1));
            if let Err(error) = self.try_push(item) {
                return Err(error.map(|item| iter::once(item).chain(items)));
            }
        }
    }

    #[track_caller]
    pub(crate) fn try_splice<I: IntoIterator<Item = T>>(
        &mut self,
        range: impl RangeBounds<usize>,
        items: I,
    ) -> Result<Drain<'_, T>, ReserveError<Rejected<I>>> {
        let range = checked_range(range, self.len);
        self.try_insert_all(range.end, items)?;
        Ok(self.drain(range))
    }

    /// Inserts `items` at `index`. If that stops early, those taken so far are in place.
    fn try_insert_all<I>(&mut self, index: usize, items: I) -> Result<(), ReserveError<Rejected<I>>>
    where
        I: IntoIterator<Item = T>,
    {
        struct RotateOnDrop<'a, S: Storage> {
            elements: &'a mut Elements<S>,
            tail: Range<usize>,
        }

        impl<S: Storage> Drop for RotateOnDrop<'_, S> {
            fn drop(&mut self) {
                self.elements.as_mut_slice()[self.tail.start..].rotate_left(self.tail.len());
            }
        }

        let guard = RotateOnDrop { tail: index..self.len, elements: self };
        guard.elements.try_extend(items)
    }

    /// Moves the values of `from`, starting at `start`, to the end of this sequence.
    #[inline]
    pub(crate) fn try_take_tail(
        &mut self,
        from: &mut Elements<impl Storage<Item = T>>,
        start: usize,
    ) -> Result<(), ReserveError> {
        let count = from.as_slice()[start..].len();
        self.try_reserve(count)?;
        // SAFETY: the source is initialised (2), the destination spare, and the storages distinct.
        // The lengths below hand the values over.
        unsafe { from.storage.base().add(start).copy_to_nonoverlapping(self.end(), count) };
        from.len = start;
        self.len += count;
        from.settle();
        Ok(())
    }

    #[inline]
    fn writer(&mut self) -> Writer<'_, T> {
        Writer { base: self.storage.base(), written: self.len, len: &mut self.len }
    }
}

impl<S: Storage<Item = u8>> Elements<S> {
    #[inline]
    pub(crate) fn try_push_bytes(&mut self, bytes: &[u8]) -> Result<(), ReserveError> {
        self.try_reserve(bytes.len())?;
        let len = self.len;
        // SAFETY: that many slots are spare, so `bytes` does not overlap them (2).
        unsafe { copy_short(bytes.as_ptr(), self.end().as_ptr(), bytes.len()) };
        self.len = len + bytes.len();
        Ok(())
    }

    #[track_caller]
    pub(crate) fn try_insert_bytes(&mut self, at: usize, bytes: &[u8]) -> Result<(), ReserveError> {
        self.try_reserve_at(at, bytes.len())?;
        // SAFETY: as in `try_insert`. `bytes` cannot overlap slots that are borrowed mutably.
        unsafe { copy_short(bytes.as_ptr(), self.open(at, bytes.len()).as_ptr(), bytes.len()) };
        Ok(())
    }
}

/// Fills spare slots. It counts in a local that no write can alias, and stores the length on drop.
struct Writer<'a, T> {
    base: NonNull<T>,
    written: usize,
    len: &'a mut usize,
}

impl<T> Writer<'_, T> {
    /// # Safety
    ///
    /// A spare slot must be left.
    #[inline]
    unsafe fn write(&mut self, value: T) {
        // SAFETY: the caller says that this slot exists.
        unsafe { self.base.add(self.written).write(value) };
        self.written += 1;
    }
}

impl<T> Drop for Writer<'_, T> {
    #[inline]
    fn drop(&mut self) {
        *self.len = self.written;
    }
}
