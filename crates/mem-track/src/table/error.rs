//! Why a tag could not be made.
#![forbid(unsafe_code)]

use std::fmt;

use crate::tag::Tag;

/// Why a new name got no [`Tag`]. Names that already have one are never refused.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TagError {
    /// [`Tag::MAX_NAMES`] tags are in use.
    TooMany,
    /// The system's allocator had no memory for the name or its account.
    OutOfMemory,
}

impl fmt::Display for TagError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooMany => write!(
                f,
                "too many tags: all {} are in use. `Tag::new` keeps a tag for good, so give names \
                 that come and go to an `OwnedTag` or a `Mem`",
                Tag::MAX_NAMES
            ),
            Self::OutOfMemory => f.write_str("there is no memory for another tag"),
        }
    }
}

mem_alloc::internal::debug_as_display!(TagError);

impl std::error::Error for TagError {}

impl mem_alloc::internal::TryError for TagError {
    fn message(&self) -> impl fmt::Display {
        self
    }
}
