//! The constructors.
#![forbid(unsafe_code)]

use super::FrameRing;
use crate::error::or_panic;
use crate::{AllocError, Virtual};

impl<const N: usize> Default for FrameRing<N> {
    #[track_caller]
    fn default() -> Self {
        Self::new()
    }
}

impl<const N: usize> FrameRing<N> {
    /// A ring whose frames grow as they are used, sharing [`Virtual::DEFAULT_BYTES`] equally.
    ///
    /// # Panics
    ///
    /// If the OS refuses the address space.
    #[must_use]
    #[track_caller]
    pub fn new() -> Self {
        or_panic(Self::try_new())
    }

    /// As [`new`](Self::new), but a refusal is an error.
    pub fn try_new() -> Result<Self, AllocError> {
        Virtual::try_default().map(Self::with_backing)
    }

    /// A ring with exactly `bytes` for each frame. Only the pages that it touches cost memory.
    ///
    /// # Panics
    ///
    /// If the OS refuses the address space.
    #[must_use]
    #[track_caller]
    pub fn with_capacity(bytes: usize) -> Self {
        or_panic(Self::try_with_capacity(bytes))
    }

    /// As [`with_capacity`](Self::with_capacity), but a refusal is an error.
    pub fn try_with_capacity(bytes: usize) -> Result<Self, AllocError> {
        // Each area starts on a page, so all of them hold the same requests.
        let stride = bytes.checked_next_multiple_of(crate::os::page_size());
        let backing = Virtual::try_new(stride.unwrap_or(usize::MAX).saturating_mul(N))?;
        Ok(Self::divide(backing, bytes))
    }
}
