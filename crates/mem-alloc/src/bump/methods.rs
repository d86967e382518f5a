//! The `alloc` methods of every arena.
//!
//! They come from a macro so that each arena has them as inherent methods. A trait would have to be
//! imported by every user.

/// Expands to the `alloc` family, inside an `impl`. The results live for `'out`, and the type's
/// method `$lend` gives an `impl Lend<'out>`.
macro_rules! arena_methods {
    ($out:lifetime, $lend:ident) => {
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
        pub fn alloc<T>(&self, value: T) -> &$out mut T {
            $crate::refuse_drop!(T, Value);
            $crate::bump::values::value(self.$lend(), value)
        }

        /// As [`alloc`](Self::alloc), but no room is an error that gives the value back.
        #[inline(always)]
        pub fn try_alloc<T>(&self, value: T) -> Result<&$out mut T, $crate::AllocError<T>> {
            $crate::refuse_drop!(T, Value);
            $crate::bump::values::try_value(self.$lend(), value)
        }

        /// Allocates a block, and then fills it with what `make` returns. In that order the
        /// compiler can often build a large value in place, where [`alloc`](Self::alloc) would copy
        /// it from the call stack.
        #[inline(always)]
        #[track_caller]
        pub fn alloc_with<T>(&self, make: impl FnOnce() -> T) -> &$out mut T {
            $crate::refuse_drop!(T, Value);
            let make = || Ok::<_, $crate::AllocError>(make());
            $crate::error::or_panic($crate::bump::values::try_with(self.$lend(), make))
        }

        /// As [`alloc_with`](Self::alloc_with), but no room is an error, and `make` may fail too.
        /// If it fails or panics the room is given back, unless `make` allocated after it.
        #[inline(always)]
        pub fn try_alloc_with<T, E: From<$crate::AllocError>>(
            &self,
            make: impl FnOnce() -> Result<T, E>,
        ) -> Result<&$out mut T, E> {
            $crate::refuse_drop!(T, Value);
            $crate::bump::values::try_with(self.$lend(), make)
        }

        /// Moves `value` into the arena, and returns a box that drops it. Use it for a type that
        /// needs dropping, such as a `String` or a file.
        #[inline(always)]
        #[track_caller]
        pub fn alloc_box<T>(&self, value: T) -> $crate::ArenaBox<$out, T> {
            $crate::error::or_panic(self.try_alloc_box(value))
        }

        /// As [`alloc_box`](Self::alloc_box), but no room is an error that gives the value back.
        #[inline(always)]
        pub fn try_alloc_box<T>(
            &self,
            value: T,
        ) -> Result<$crate::ArenaBox<$out, T>, $crate::AllocError<T>> {
            $crate::bump::values::try_box(self.$lend(), value)
        }

        /// Copies a slice into the arena, in time that grows with its length.
        #[inline]
        #[track_caller]
        pub fn alloc_slice<T: Copy>(&self, values: &[T]) -> &$out mut [T] {
            $crate::error::or_panic(self.try_alloc_slice(values))
        }

        /// As [`alloc_slice`](Self::alloc_slice), but no room is an error.
        #[inline]
        pub fn try_alloc_slice<T: Copy>(
            &self,
            values: &[T],
        ) -> Result<&$out mut [T], $crate::AllocError> {
            $crate::bump::values::try_slice(self.$lend(), values)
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
        pub fn alloc_iter<I>(&self, values: I) -> &$out mut [I::Item]
        where
            I: IntoIterator<IntoIter: ExactSizeIterator>,
        {
            $crate::refuse_drop!(I::Item, Values);
            $crate::error::or_panic($crate::bump::values::try_iter(self.$lend(), values.into_iter()))
        }

        /// As [`alloc_iter`](Self::alloc_iter), but no room is an error that gives the iterator
        /// back unused.
        #[inline]
        #[track_caller]
        pub fn try_alloc_iter<I>(
            &self,
            values: I,
        ) -> Result<&$out mut [I::Item], $crate::AllocError<I::IntoIter>>
        where
            I: IntoIterator<IntoIter: ExactSizeIterator>,
        {
            $crate::refuse_drop!(I::Item, Values);
            $crate::bump::values::try_iter(self.$lend(), values.into_iter())
        }

        /// As [`alloc_iter`](Self::alloc_iter), behind an owner that drops the values.
        #[inline]
        #[track_caller]
        pub fn alloc_box_iter<I>(&self, values: I) -> $crate::ArenaBox<$out, [I::Item]>
        where
            I: IntoIterator<IntoIter: ExactSizeIterator>,
        {
            $crate::error::or_panic(self.try_alloc_box_iter(values))
        }

        /// As [`alloc_box_iter`](Self::alloc_box_iter), but no room is an error that gives the
        /// iterator back unused.
        #[inline]
        #[track_caller]
        pub fn try_alloc_box_iter<I>(
            &self,
            values: I,
        ) -> Result<$crate::ArenaBox<$out, [I::Item]>, $crate::AllocError<I::IntoIter>>
        where
            I: IntoIterator<IntoIter: ExactSizeIterator>,
        {
            $crate::bump::values::try_box_iter(self.$lend(), values.into_iter())
        }

        /// Copies a string into the arena, in time that grows with its length.
        #[inline]
        #[track_caller]
        pub fn alloc_str(&self, text: &str) -> &$out mut str {
            $crate::error::or_panic(self.try_alloc_str(text))
        }

        /// As [`alloc_str`](Self::alloc_str), but no room is an error.
        #[inline]
        pub fn try_alloc_str(&self, text: &str) -> Result<&$out mut str, $crate::AllocError> {
            $crate::bump::values::try_str(self.$lend(), text)
        }

        /// Formats text into the arena, in time that grows with its length:
        /// `alloc_fmt(format_args!("{hp} hp"))`.
        ///
        /// # Panics
        ///
        /// If there is no room, or a formatting trait returns an error of its own.
        #[track_caller]
        pub fn alloc_fmt(&self, arguments: core::fmt::Arguments<'_>) -> &$out mut str {
            $crate::error::or_panic(self.try_alloc_fmt(arguments))
        }

        /// As [`alloc_fmt`](Self::alloc_fmt), but no room is an error.
        #[track_caller]
        pub fn try_alloc_fmt(
            &self,
            arguments: core::fmt::Arguments<'_>,
        ) -> Result<&$out mut str, $crate::AllocError> {
            $crate::bump::values::try_fmt(self.$lend(), arguments)
        }

        /// A block with no type. For `keel-c`. Not part of the API.
        #[doc(hidden)]
        #[inline]
        pub fn try_alloc_layout(
            &self,
            layout: core::alloc::Layout,
        ) -> Result<core::ptr::NonNull<u8>, $crate::AllocError> {
            $crate::bump::foreign::block(self.$lend(), layout)
        }

        /// The bytes that the next blocks will take. For `keel-c`. Not part of the API.
        #[doc(hidden)]
        #[inline]
        pub fn room_ahead(&self) -> core::ops::Range<*mut u8> {
            $crate::bump::foreign::room(self.$lend())
        }
    };
}
pub(crate) use arena_methods;
