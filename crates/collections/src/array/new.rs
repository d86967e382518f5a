//! The constructors.
#![forbid(unsafe_code)]

use mem_alloc::api::{Allocator, Global};
use mem_alloc::internal::or_panic;

use super::Array;
use crate::ReserveError;
use crate::block::Block;
use crate::growth::Never;

impl<T> Array<T> {
    /// An empty array on the global allocator.
    #[inline]
    #[must_use]
    pub const fn new() -> Self {
        Self::new_in(Global)
    }

    /// An empty array with room for at least `capacity` elements.
    #[inline]
    #[track_caller]
    #[must_use]
    pub fn with_capacity(capacity: usize) -> Self {
        Self::with_capacity_in(capacity, Global)
    }

    /// [`with_capacity`](Self::with_capacity), or an error.
    #[inline]
    pub fn try_with_capacity(capacity: usize) -> Result<Self, ReserveError> {
        Self::try_with_capacity_in(capacity, Global)
    }
}

impl<T, A: Allocator> Array<T, A> {
    /// An empty array on `allocator`. It allocates at its first push.
    ///
    /// ```
    /// let stack = mem_alloc::Stack::with_capacity(1024);
    /// let mut path = collections::Array::new_in(&stack);
    /// path.extend([(0, 0), (0, 1)]);
    /// assert!(stack.stats().used >= size_of_val(path.as_slice()));
    /// ```
    #[inline]
    #[must_use]
    pub const fn new_in(allocator: A) -> Self {
        Self::on(Block::new(allocator))
    }

    /// An empty array on `allocator`, with room for at least `capacity` elements.
    #[inline]
    #[track_caller]
    #[must_use]
    pub fn with_capacity_in(capacity: usize, allocator: A) -> Self {
        or_panic(Self::try_with_capacity_in(capacity, allocator))
    }

    /// [`with_capacity_in`](Self::with_capacity_in), or an error.
    #[inline]
    pub fn try_with_capacity_in(capacity: usize, allocator: A) -> Result<Self, ReserveError> {
        Block::try_at_least(capacity, allocator).map(Self::on)
    }
}

impl<T> Array<T, Global, Never> {
    /// An empty array that allocates room for exactly `capacity` elements now, and never grows. So
    /// no push ever copies, and one too many fails.
    ///
    /// ```
    /// let mut voices = collections::Array::fixed(2);
    /// voices.extend(["wind", "rain"]);
    /// assert_eq!(voices.try_push("thunder").unwrap_err().into_value(), "thunder");
    /// ```
    #[track_caller]
    #[must_use]
    pub fn fixed(capacity: usize) -> Self {
        Self::fixed_in(capacity, Global)
    }

    /// [`fixed`](Self::fixed), or an error.
    pub fn try_fixed(capacity: usize) -> Result<Self, ReserveError> {
        Self::try_fixed_in(capacity, Global)
    }
}

impl<T, A: Allocator> Array<T, A, Never> {
    /// [`fixed`](Array::fixed), on `allocator`.
    #[track_caller]
    #[must_use]
    pub fn fixed_in(capacity: usize, allocator: A) -> Self {
        or_panic(Self::try_fixed_in(capacity, allocator))
    }

    /// [`fixed_in`](Self::fixed_in), or an error.
    pub fn try_fixed_in(capacity: usize, allocator: A) -> Result<Self, ReserveError> {
        Block::try_exactly(capacity, allocator).map(Self::on)
    }
}
