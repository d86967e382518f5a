//! The constructors.
#![forbid(unsafe_code)]

use mem_alloc::api::{Allocator, Global};
use mem_alloc::internal::or_panic;

use super::{FixedMap, Table};
use crate::{DefaultHashBuilder, ReserveError};

impl<K, V> FixedMap<K, V> {
    /// A map that holds exactly `capacity` entries. Panics if there is no room for it. Takes time
    /// in proportion to the capacity.
    #[track_caller]
    #[must_use]
    pub fn with_capacity(capacity: usize) -> Self {
        Self::with_capacity_in(capacity, Global)
    }

    /// A map that holds exactly `capacity` entries, or an error if there is no room for it. Takes
    /// time in proportion to the capacity.
    pub fn try_with_capacity(capacity: usize) -> Result<Self, ReserveError> {
        Self::try_with_capacity_in(capacity, Global)
    }
}

impl<K, V, A: Allocator> FixedMap<K, V, DefaultHashBuilder, A> {
    /// Like [`with_capacity`](FixedMap::with_capacity), on `allocator`.
    #[track_caller]
    #[must_use]
    pub fn with_capacity_in(capacity: usize, allocator: A) -> Self {
        or_panic(Self::try_with_capacity_in(capacity, allocator))
    }

    /// Like [`try_with_capacity`](FixedMap::try_with_capacity), on `allocator`.
    pub fn try_with_capacity_in(capacity: usize, allocator: A) -> Result<Self, ReserveError> {
        Self::try_with_capacity_and_hasher_in(capacity, DefaultHashBuilder::default(), allocator)
    }
}

impl<K, V, S> FixedMap<K, V, S> {
    /// Like [`with_capacity`](FixedMap::with_capacity), with `hasher`.
    #[track_caller]
    #[must_use]
    pub fn with_capacity_and_hasher(capacity: usize, hasher: S) -> Self {
        Self::with_capacity_and_hasher_in(capacity, hasher, Global)
    }
}

impl<K, V, S, A: Allocator> FixedMap<K, V, S, A> {
    /// Like [`with_capacity`](FixedMap::with_capacity), with `hasher` and on `allocator`.
    #[track_caller]
    #[must_use]
    pub fn with_capacity_and_hasher_in(capacity: usize, hasher: S, allocator: A) -> Self {
        or_panic(Self::try_with_capacity_and_hasher_in(capacity, hasher, allocator))
    }

    /// Like [`try_with_capacity`](FixedMap::try_with_capacity), with `hasher` and on `allocator`.
    pub fn try_with_capacity_and_hasher_in(
        capacity: usize,
        hasher: S,
        allocator: A,
    ) -> Result<Self, ReserveError> {
        Ok(Self { table: Table::try_new(capacity, allocator)?, hasher })
    }
}
