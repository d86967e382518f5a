//! The `alloc` methods of [`Scope`].
#![forbid(unsafe_code)]

use core::fmt;

use super::Scope;
use crate::bump::values;
use crate::error::or_panic;
use crate::{AllocError, ArenaBox, Side, refuse_drop};

impl<'s, S: Side> Scope<'s, '_, S> {
    /// Moves `value` in, as [`Stack::alloc`](crate::Stack::alloc) does. It panics if there is no room,
    /// as does every call that has a `try_` form.
    #[inline(always)]
    #[track_caller]
    pub fn alloc<T>(&self, value: T) -> &'s mut T {
        refuse_drop!(T, Value);
        values::value(self.arena(), value)
    }

    /// As [`alloc`](Self::alloc), but no room is an error that gives the value back.
    #[inline(always)]
    pub fn try_alloc<T>(&self, value: T) -> Result<&'s mut T, AllocError<T>> {
        refuse_drop!(T, Value);
        values::try_value(self.arena(), value)
    }

    /// Fills a new block with what `make` returns, as [`Stack::alloc_with`](crate::Stack::alloc_with)
    /// does.
    #[inline(always)]
    #[track_caller]
    pub fn alloc_with<T>(&self, make: impl FnOnce() -> T) -> &'s mut T {
        refuse_drop!(T, Value);
        let make = || Ok::<_, AllocError>(make());
        or_panic(values::try_with(self.arena(), make))
    }

    /// As [`Stack::try_alloc_with`](crate::Stack::try_alloc_with): no room is an error, and `make` may
    /// fail too.
    #[inline(always)]
    pub fn try_alloc_with<T, E: From<AllocError>>(
        &self,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<&'s mut T, E> {
        refuse_drop!(T, Value);
        values::try_with(self.arena(), make)
    }

    /// Moves `value` in behind a box that drops it, as [`Stack::alloc_box`](crate::Stack::alloc_box)
    /// does.
    #[inline(always)]
    #[track_caller]
    pub fn alloc_box<T>(&self, value: T) -> ArenaBox<'s, T> {
        or_panic(self.try_alloc_box(value))
    }

    /// As [`alloc_box`](Self::alloc_box), but no room is an error that gives the value back.
    #[inline(always)]
    pub fn try_alloc_box<T>(&self, value: T) -> Result<ArenaBox<'s, T>, AllocError<T>> {
        values::try_box(self.arena(), value)
    }

    /// Copies a slice in, in time that grows with its length.
    #[inline]
    #[track_caller]
    pub fn alloc_slice<T: Copy>(&self, values: &[T]) -> &'s mut [T] {
        or_panic(self.try_alloc_slice(values))
    }

    /// As [`alloc_slice`](Self::alloc_slice), but no room is an error.
    #[inline]
    pub fn try_alloc_slice<T: Copy>(&self, values: &[T]) -> Result<&'s mut [T], AllocError> {
        values::try_slice(self.arena(), values)
    }

    /// Collects values into a slice, in time that grows with their number, as
    /// [`Stack::alloc_iter`](crate::Stack::alloc_iter) does.
    #[inline]
    #[track_caller]
    pub fn alloc_iter<I>(&self, values: I) -> &'s mut [I::Item]
    where
        I: IntoIterator<IntoIter: ExactSizeIterator>,
    {
        refuse_drop!(I::Item, Values);
        or_panic(values::try_iter(self.arena(), values.into_iter()))
    }

    /// As [`alloc_iter`](Self::alloc_iter), but no room is an error that gives the iterator
    /// back unused.
    #[inline]
    #[track_caller]
    pub fn try_alloc_iter<I>(&self, values: I) -> Result<&'s mut [I::Item], AllocError<I::IntoIter>>
    where
        I: IntoIterator<IntoIter: ExactSizeIterator>,
    {
        refuse_drop!(I::Item, Values);
        values::try_iter(self.arena(), values.into_iter())
    }

    /// As [`alloc_iter`](Self::alloc_iter), behind an owner that drops the values.
    #[inline]
    #[track_caller]
    pub fn alloc_box_iter<I>(&self, values: I) -> ArenaBox<'s, [I::Item]>
    where
        I: IntoIterator<IntoIter: ExactSizeIterator>,
    {
        or_panic(self.try_alloc_box_iter(values))
    }

    /// As [`alloc_box_iter`](Self::alloc_box_iter), but no room is an error that gives the
    /// iterator back unused.
    #[inline]
    #[track_caller]
    pub fn try_alloc_box_iter<I>(
        &self,
        values: I,
    ) -> Result<ArenaBox<'s, [I::Item]>, AllocError<I::IntoIter>>
    where
        I: IntoIterator<IntoIter: ExactSizeIterator>,
    {
        values::try_box_iter(self.arena(), values.into_iter())
    }

    /// Copies a string in, in time that grows with its length.
    #[inline]
    #[track_caller]
    pub fn alloc_str(&self, text: &str) -> &'s mut str {
        or_panic(self.try_alloc_str(text))
    }

    /// As [`alloc_str`](Self::alloc_str), but no room is an error.
    #[inline]
    pub fn try_alloc_str(&self, text: &str) -> Result<&'s mut str, AllocError> {
        values::try_str(self.arena(), text)
    }

    /// Formats text, in time that grows with its length, as
    /// [`Stack::alloc_fmt`](crate::Stack::alloc_fmt) does.
    #[track_caller]
    pub fn alloc_fmt(&self, arguments: fmt::Arguments<'_>) -> &'s mut str {
        or_panic(self.try_alloc_fmt(arguments))
    }

    /// As [`alloc_fmt`](Self::alloc_fmt), but no room is an error.
    #[track_caller]
    pub fn try_alloc_fmt(&self, arguments: fmt::Arguments<'_>) -> Result<&'s mut str, AllocError> {
        values::try_fmt(self.arena(), arguments)
    }
}
