//! The constructors.
#![forbid(unsafe_code)]

use super::Stack;
use crate::error::or_panic;
use crate::{AllocError, Virtual};

impl Default for Stack {
    #[track_caller]
    fn default() -> Self {
        Self::new()
    }
}

impl Stack {
    /// A stack that grows as it is used, up to [`Virtual::DEFAULT_BYTES`].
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

    /// A stack of exactly `bytes`. Only the pages that it touches cost memory.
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
        Virtual::try_new(bytes).map(Self::with_backing)
    }
}
