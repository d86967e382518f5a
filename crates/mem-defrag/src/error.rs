//! The errors that are not a plain refusal to allocate.

use core::fmt;

use mem_alloc::AllocError;

/// A handle, block or move that its allocator does not know. Nothing was changed.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum StaleError {
    /// It was freed before.
    Freed,
    /// It belongs to another heap or allocator.
    Foreign,
}

impl fmt::Display for StaleError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Freed => "the block was already freed",
            Self::Foreign => "the block belongs to another allocator",
        })
    }
}

mem_alloc::internal::debug_as_display!(StaleError);

impl core::error::Error for StaleError {}

/// Why a block could not be resized. It is unchanged.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ResizeError {
    /// The handle is stale or foreign.
    Stale(StaleError),
    /// No hole holds the new size. For a pinned block, only the one after it counts.
    NoRoom(AllocError),
}

impl From<StaleError> for ResizeError {
    fn from(error: StaleError) -> Self {
        Self::Stale(error)
    }
}

impl From<AllocError> for ResizeError {
    fn from(error: AllocError) -> Self {
        Self::NoRoom(error)
    }
}

impl fmt::Display for ResizeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stale(error) => error.fmt(f),
            Self::NoRoom(error) => error.fmt(f),
        }
    }
}

mem_alloc::internal::debug_as_display!(ResizeError);

impl core::error::Error for ResizeError {}
