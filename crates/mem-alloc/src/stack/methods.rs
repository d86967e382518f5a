//! The `alloc` methods of [`Stack`].
#![forbid(unsafe_code)]

use core::alloc::Layout;
use core::fmt;
use core::ops::Range;
use core::ptr::NonNull;

use super::Stack;
use crate::bump::{foreign, values};
use crate::error::or_panic;
use crate::{AllocError, ArenaBox, Backing, refuse_drop};

#[allow(clippy::mut_from_ref, reason = "each call returns a new block")]
impl<B: Backing> Stack<B> {
    /// Moves `value` into the arena, and returns a reference to it.
    ///
    /// An arena runs no destructors, so a type that needs dropping does not compile. Use
    /// [`alloc_box`](Self::alloc_box) for those.
    ///
    /// # Panics
    ///
    /// If there is no room, as does every `alloc` call that has a `try_` form.
    #[inline(always)]
    #[track_caller]
    pub fn alloc<T>(&self, value: T) -> &mut T {
        refuse_drop!(T, Value);
        values::value(self.arena(), value)
    }

    /// As [`alloc`](Self::alloc), but no room is an error that gives the value back.
    #[inline(always)]
    pub fn try_alloc<T>(&self, value: T) -> Result<&mut T, AllocError<T>> {
        refuse_drop!(T, Value);
        values::try_value(self.arena(), value)
    }

    /// Allocates a block, and then fills it with what `make` returns. In that order the
    /// compiler can often build a large value in place, where [`alloc`](Self::alloc) would copy
    /// it from the call stack.
    #[inline(always)]
    #[track_caller]
    pub fn alloc_with<T>(&self, make: impl FnOnce() -> T) -> &mut T {
        refuse_drop!(T, Value);
        let make = || Ok::<_, AllocError>(make());
        or_panic(values::try_with(self.arena(), make))
    }

    /// As [`alloc_with`](Self::alloc_with), but no room is an error, and `make` may fail too.
    /// If it fails or panics the room is given back, unless `make` allocated after it.
    #[inline(always)]
    pub fn try_alloc_with<T, E: From<AllocError>>(
        &self,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<&mut T, E> {
        refuse_drop!(T, Value);
        values::try_with(self.arena(), make)
    }

    /// Moves `value` into the arena, and returns a box that drops it. Use it for a type that
    /// needs dropping, such as a `String` or a file.
    #[inline(always)]
    #[track_caller]
    pub fn alloc_box<T>(&self, value: T) -> ArenaBox<'_, T> {
        or_panic(self.try_alloc_box(value))
    }

    /// As [`alloc_box`](Self::alloc_box), but no room is an error that gives the value back.
    #[inline(always)]
    pub fn try_alloc_box<T>(&self, value: T) -> Result<ArenaBox<'_, T>, AllocError<T>> {
        values::try_box(self.arena(), value)
    }

    /// Copies a slice into the arena, in time that grows with its length.
    #[inline]
    #[track_caller]
    pub fn alloc_slice<T: Copy>(&self, values: &[T]) -> &mut [T] {
        or_panic(self.try_alloc_slice(values))
    }

    /// As [`alloc_slice`](Self::alloc_slice), but no room is an error.
    #[inline]
    pub fn try_alloc_slice<T: Copy>(&self, values: &[T]) -> Result<&mut [T], AllocError> {
        values::try_slice(self.arena(), values)
    }

    /// Collects values into a slice, in time that grows with their number.
    ///
    /// The iterator must know its length, as `repeat_n(0, n)` and `(0..n).map(f)` do. For one
    /// that does not, such as a filter, put an `Array` on this arena and extend that.
    ///
    /// # Panics
    ///
    /// If there is no room, or the iterator is longer than its `len`.
    #[inline]
    #[track_caller]
    pub fn alloc_iter<I>(&self, values: I) -> &mut [I::Item]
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
    pub fn try_alloc_iter<I>(&self, values: I) -> Result<&mut [I::Item], AllocError<I::IntoIter>>
    where
        I: IntoIterator<IntoIter: ExactSizeIterator>,
    {
        refuse_drop!(I::Item, Values);
        values::try_iter(self.arena(), values.into_iter())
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
        values::try_box_iter(self.arena(), values.into_iter())
    }

    /// Copies a string into the arena, in time that grows with its length.
    #[inline]
    #[track_caller]
    pub fn alloc_str(&self, text: &str) -> &mut str {
        or_panic(self.try_alloc_str(text))
    }

    /// As [`alloc_str`](Self::alloc_str), but no room is an error.
    #[inline]
    pub fn try_alloc_str(&self, text: &str) -> Result<&mut str, AllocError> {
        values::try_str(self.arena(), text)
    }

    /// Formats text into the arena, in time that grows with its length:
    /// `alloc_fmt(format_args!("{hp} hp"))`.
    ///
    /// # Panics
    ///
    /// If there is no room, or a formatting trait returns an error of its own.
    #[track_caller]
    pub fn alloc_fmt(&self, arguments: fmt::Arguments<'_>) -> &mut str {
        or_panic(self.try_alloc_fmt(arguments))
    }

    /// As [`alloc_fmt`](Self::alloc_fmt), but no room is an error.
    #[track_caller]
    pub fn try_alloc_fmt(&self, arguments: fmt::Arguments<'_>) -> Result<&mut str, AllocError> {
        values::try_fmt(self.arena(), arguments)
    }

    /// A block with no type. For `keel-c`. Not part of the API.
    #[doc(hidden)]
    #[inline]
    pub fn try_alloc_layout(&self, layout: Layout) -> Result<NonNull<u8>, AllocError> {
        foreign::block(self.arena(), layout)
    }

    /// The bytes that the next blocks will take. For `keel-c`. Not part of the API.
    #[doc(hidden)]
    #[inline]
    pub fn room_ahead(&self) -> Range<*mut u8> {
        foreign::room(self.arena())
    }
}
