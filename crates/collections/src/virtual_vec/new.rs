//! The constructors.
#![forbid(unsafe_code)]

use mem_alloc::internal::or_panic;

use super::VirtualVec;
use super::pages::Pages;
use crate::ReserveError;

impl<T> VirtualVec<T> {
    /// An empty vector that reserves [`Virtual::DEFAULT_BYTES`](mem_alloc::Virtual::DEFAULT_BYTES) now, so
    /// that no push has to.
    #[track_caller]
    #[must_use]
    pub fn new() -> Self {
        or_panic(Self::try_new())
    }

    /// [`new`](Self::new), or an error if the OS gives no address space.
    pub fn try_new() -> Result<Self, ReserveError> {
        Pages::try_new().map(Self::on)
    }

    /// An empty vector with at least `capacity` slots committed. Its limit is that of
    /// [`new`](Self::new), or `capacity` if that is more.
    #[track_caller]
    #[must_use]
    pub fn with_capacity(capacity: usize) -> Self {
        or_panic(Self::try_with_capacity(capacity))
    }

    /// [`with_capacity`](Self::with_capacity), or an error.
    pub fn try_with_capacity(capacity: usize) -> Result<Self, ReserveError> {
        let mut vector = Self::try_with_limit_for(capacity)?;
        vector.try_reserve(capacity)?;
        Ok(vector)
    }

    /// An empty vector whose limit is that of `new`, or `len` if that is more.
    pub(super) fn try_with_limit_for(len: usize) -> Result<Self, ReserveError> {
        let vector = Self::try_new()?;
        if len <= vector.max_len() {
            return Ok(vector);
        }
        drop(vector);
        Self::try_with_max_len(len)
    }

    /// An empty vector that reserves address space for exactly `max_len` elements.
    #[track_caller]
    #[must_use]
    pub fn with_max_len(max_len: usize) -> Self {
        or_panic(Self::try_with_max_len(max_len))
    }

    /// [`with_max_len`](Self::with_max_len), or an error.
    pub fn try_with_max_len(max_len: usize) -> Result<Self, ReserveError> {
        Pages::try_exactly(max_len).map(Self::on)
    }
}
