//! The `alloc` and `keep` methods of [`FrameRing`].
#![forbid(unsafe_code)]

use core::alloc::Layout;
use core::fmt;
use core::ops::Range;
use core::ptr::NonNull;

use super::{FrameRing, keep};
use crate::bump::{foreign, values};
use crate::error::or_panic;
use crate::{AllocError, ArenaBox, Backing, FrameRef, refuse_drop};

#[allow(clippy::mut_from_ref, reason = "each call returns a new block")]
impl<const N: usize, B: Backing> FrameRing<N, B> {
    /// Moves `value` in, as [`Stack::alloc`](crate::Stack::alloc) does. It panics if there is no room,
    /// as does every call that has a `try_` form.
    #[inline(always)]
    #[track_caller]
    pub fn alloc<T>(&self, value: T) -> &mut T {
        refuse_drop!(T, Value);
        values::value(self, value)
    }

    /// As [`alloc`](Self::alloc), but no room is an error that gives the value back.
    #[inline(always)]
    pub fn try_alloc<T>(&self, value: T) -> Result<&mut T, AllocError<T>> {
        refuse_drop!(T, Value);
        values::try_value(self, value)
    }

    /// Fills a new block with what `make` returns, as [`Stack::alloc_with`](crate::Stack::alloc_with)
    /// does.
    #[inline(always)]
    #[track_caller]
    pub fn alloc_with<T>(&self, make: impl FnOnce() -> T) -> &mut T {
        refuse_drop!(T, Value);
        let make = || Ok::<_, AllocError>(make());
        or_panic(values::try_with(self, make))
    }

    /// As [`Stack::try_alloc_with`](crate::Stack::try_alloc_with): no room is an error, and `make` may
    /// fail too.
    #[inline(always)]
    pub fn try_alloc_with<T, E: From<AllocError>>(
        &self,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<&mut T, E> {
        refuse_drop!(T, Value);
        values::try_with(self, make)
    }

    /// Moves `value` in behind a box that drops it, as [`Stack::alloc_box`](crate::Stack::alloc_box)
    /// does.
    #[inline(always)]
    #[track_caller]
    pub fn alloc_box<T>(&self, value: T) -> ArenaBox<'_, T> {
        or_panic(self.try_alloc_box(value))
    }

    /// As [`alloc_box`](Self::alloc_box), but no room is an error that gives the value back.
    #[inline(always)]
    pub fn try_alloc_box<T>(&self, value: T) -> Result<ArenaBox<'_, T>, AllocError<T>> {
        values::try_box(self, value)
    }

    /// Copies a slice in, in time that grows with its length.
    #[inline]
    #[track_caller]
    pub fn alloc_slice<T: Copy>(&self, values: &[T]) -> &mut [T] {
        or_panic(self.try_alloc_slice(values))
    }

    /// As [`alloc_slice`](Self::alloc_slice), but no room is an error.
    #[inline]
    pub fn try_alloc_slice<T: Copy>(&self, values: &[T]) -> Result<&mut [T], AllocError> {
        values::try_slice(self, values)
    }

    /// Collects values into a slice, in time that grows with their number, as
    /// [`Stack::alloc_iter`](crate::Stack::alloc_iter) does.
    #[inline]
    #[track_caller]
    pub fn alloc_iter<I>(&self, values: I) -> &mut [I::Item]
    where
        I: IntoIterator<IntoIter: ExactSizeIterator>,
    {
        refuse_drop!(I::Item, Values);
        or_panic(values::try_iter(self, values.into_iter()))
    }

    /// As [`alloc_iter`](Self::alloc_iter), but no room is an error that gives the iterator
    /// back unused.
    #[inline]
    #[track_caller]
    pub fn try_alloc_iter<I>(&self, values: I) -> Result<&mut [I::Item], AllocError<I::IntoIter>>
    where
        I: IntoIterator<IntoIter: ExactSizeIterator>,
    {
        refuse_drop!(I::Item, Values);
        values::try_iter(self, values.into_iter())
    }

    /// As [`alloc_iter`](Self::alloc_iter), behind an owner that drops the values.
    #[inline]
    #[track_caller]
    pub fn alloc_box_iter<I>(&self, values: I) -> ArenaBox<'_, [I::Item]>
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
    ) -> Result<ArenaBox<'_, [I::Item]>, AllocError<I::IntoIter>>
    where
        I: IntoIterator<IntoIter: ExactSizeIterator>,
    {
        values::try_box_iter(self, values.into_iter())
    }

    /// Copies a string in, in time that grows with its length.
    #[inline]
    #[track_caller]
    pub fn alloc_str(&self, text: &str) -> &mut str {
        or_panic(self.try_alloc_str(text))
    }

    /// As [`alloc_str`](Self::alloc_str), but no room is an error.
    #[inline]
    pub fn try_alloc_str(&self, text: &str) -> Result<&mut str, AllocError> {
        values::try_str(self, text)
    }

    /// Formats text, in time that grows with its length, as
    /// [`Stack::alloc_fmt`](crate::Stack::alloc_fmt) does.
    #[track_caller]
    pub fn alloc_fmt(&self, arguments: fmt::Arguments<'_>) -> &mut str {
        or_panic(self.try_alloc_fmt(arguments))
    }

    /// As [`alloc_fmt`](Self::alloc_fmt), but no room is an error.
    #[track_caller]
    pub fn try_alloc_fmt(&self, arguments: fmt::Arguments<'_>) -> Result<&mut str, AllocError> {
        values::try_fmt(self, arguments)
    }

    /// A block with no type. For `keel-c`. Not part of the API.
    #[doc(hidden)]
    #[inline]
    pub fn try_alloc_layout(&self, layout: Layout) -> Result<NonNull<u8>, AllocError> {
        foreign::block(self, layout)
    }

    /// The bytes that the next blocks will take. For `keel-c`. Not part of the API.
    #[doc(hidden)]
    #[inline]
    pub fn room_ahead(&self) -> Range<*mut u8> {
        foreign::room(self)
    }

    /// Moves `value` in, and returns a [`FrameRef`] to it, which can be stored
    /// and is read with [`get`](Self::get). A type that needs dropping does not compile.
    ///
    /// # Panics
    ///
    /// If there is no room, as does every `keep` call that has a `try_` form.
    #[inline]
    #[track_caller]
    pub fn keep<T: Send + Sync>(&self, value: T) -> FrameRef<T> {
        refuse_drop!(T, Keep);
        keep::value(self, value)
    }

    /// As [`keep`](Self::keep), but no room is an error that gives the value back.
    #[inline]
    pub fn try_keep<T: Send + Sync>(&self, value: T) -> Result<FrameRef<T>, AllocError<T>> {
        refuse_drop!(T, Keep);
        keep::try_value(self, value)
    }

    /// Copies a slice in, in time that grows with its length, and returns a reference as
    /// [`keep`](Self::keep) does.
    #[inline]
    #[track_caller]
    pub fn keep_slice<T: Copy + Send + Sync>(&self, values: &[T]) -> FrameRef<[T]> {
        or_panic(self.try_keep_slice(values))
    }

    /// As [`keep_slice`](Self::keep_slice), but no room is an error.
    #[inline]
    pub fn try_keep_slice<T: Copy + Send + Sync>(
        &self,
        values: &[T],
    ) -> Result<FrameRef<[T]>, AllocError> {
        keep::try_slice(self, values)
    }

    /// Collects values into a slice, in time that grows with its length, and returns a
    /// reference as [`keep`](Self::keep) does.
    #[inline]
    #[track_caller]
    pub fn keep_iter<I>(&self, values: I) -> FrameRef<[I::Item]>
    where
        I: IntoIterator<IntoIter: ExactSizeIterator, Item: Send + Sync>,
    {
        refuse_drop!(I::Item, Keep);
        or_panic(keep::try_iter(self, values.into_iter()))
    }

    /// As [`keep_iter`](Self::keep_iter), but no room is an error that gives the iterator
    /// back unused.
    #[inline]
    #[track_caller]
    pub fn try_keep_iter<I>(
        &self,
        values: I,
    ) -> Result<FrameRef<[I::Item]>, AllocError<I::IntoIter>>
    where
        I: IntoIterator<IntoIter: ExactSizeIterator, Item: Send + Sync>,
    {
        refuse_drop!(I::Item, Keep);
        keep::try_iter(self, values.into_iter())
    }

    /// Copies a string in, in time that grows with its length, and returns a reference as
    /// [`keep`](Self::keep) does.
    #[inline]
    #[track_caller]
    pub fn keep_str(&self, text: &str) -> FrameRef<str> {
        or_panic(self.try_keep_str(text))
    }

    /// As [`keep_str`](Self::keep_str), but no room is an error.
    #[inline]
    pub fn try_keep_str(&self, text: &str) -> Result<FrameRef<str>, AllocError> {
        keep::try_str(self, text)
    }
}
