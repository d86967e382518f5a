//! The constructors.
#![forbid(unsafe_code)]

use mem_alloc::api::{Allocator, Global};
use mem_alloc::internal::or_panic;

use super::ChainedMap;
use super::raw::RawMap;
use crate::{DefaultHashBuilder, ReserveError};

impl<K, V> ChainedMap<K, V> {
    /// An empty map on the global allocator.
    #[inline]
    #[must_use]
    pub fn new() -> Self {
        Self::new_in(Global)
    }

    /// An empty map whose table holds `capacity` entries. Takes time in proportion to that.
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

impl<K, V, A: Allocator> ChainedMap<K, V, DefaultHashBuilder, A> {
    /// An empty map on `allocator`.
    #[inline]
    #[must_use]
    pub fn new_in(allocator: A) -> Self {
        Self::with_hasher_in(DefaultHashBuilder::default(), allocator)
    }

    /// An empty map on `allocator`, whose table holds `capacity` entries. Takes time in proportion
    /// to that.
    #[inline]
    #[track_caller]
    #[must_use]
    pub fn with_capacity_in(capacity: usize, allocator: A) -> Self {
        or_panic(Self::try_with_capacity_in(capacity, allocator))
    }

    /// [`with_capacity_in`](Self::with_capacity_in), or an error.
    #[inline]
    pub fn try_with_capacity_in(capacity: usize, allocator: A) -> Result<Self, ReserveError> {
        Self::try_with_capacity_and_hasher_in(capacity, DefaultHashBuilder::default(), allocator)
    }
}

impl<K, V, S> ChainedMap<K, V, S> {
    /// An empty map that hashes with `hasher`.
    #[inline]
    #[must_use]
    pub const fn with_hasher(hasher: S) -> Self {
        Self::with_hasher_in(hasher, Global)
    }

    /// An empty map that hashes with `hasher`, whose table holds `capacity` entries. Takes time in
    /// proportion to that.
    #[inline]
    #[track_caller]
    #[must_use]
    pub fn with_capacity_and_hasher(capacity: usize, hasher: S) -> Self {
        Self::with_capacity_and_hasher_in(capacity, hasher, Global)
    }
}

impl<K, V, S, A: Allocator> ChainedMap<K, V, S, A> {
    /// [`with_hasher`](ChainedMap::with_hasher), on `allocator`.
    #[inline]
    #[must_use]
    pub const fn with_hasher_in(hasher: S, allocator: A) -> Self {
        Self { raw: RawMap::new(allocator), hasher }
    }

    /// [`with_capacity_and_hasher`](ChainedMap::with_capacity_and_hasher), on `allocator`.
    #[inline]
    #[track_caller]
    #[must_use]
    pub fn with_capacity_and_hasher_in(capacity: usize, hasher: S, allocator: A) -> Self {
        or_panic(Self::try_with_capacity_and_hasher_in(capacity, hasher, allocator))
    }

    /// [`with_capacity_and_hasher_in`](Self::with_capacity_and_hasher_in), or an error.
    #[inline]
    pub fn try_with_capacity_and_hasher_in(
        capacity: usize,
        hasher: S,
        allocator: A,
    ) -> Result<Self, ReserveError> {
        let mut map = Self::with_hasher_in(hasher, allocator);
        map.try_reserve(capacity)?;
        Ok(map)
    }
}
