//! The links that an element carries.

use core::cell::Cell;
use core::fmt;
use core::ptr::NonNull;

/// An element's place in one [`IntrusiveList`](super::IntrusiveList). An element has one link for
/// each list that it can be in at the same time.
///
/// A link that is in a forgotten list counts as linked for ever.
pub struct Link {
    /// The list's identity, or 0. The other fields mean something only to that list.
    pub(super) list: Cell<u64>,
    pub(super) next: Cell<NonNull<Link>>,
    pub(super) previous: Cell<NonNull<Link>>,
}

static_assertions::const_assert!(size_of::<Link>() <= 24);

// SAFETY: only a link's list follows its pointers, and a link that can be moved is borrowed by no
// live list.
unsafe impl Send for Link {}

impl Link {
    /// A link that is in no list.
    #[inline]
    #[must_use]
    pub const fn new() -> Self {
        Self {
            list: Cell::new(0),
            next: Cell::new(NonNull::dangling()),
            previous: Cell::new(NonNull::dangling()),
        }
    }

    /// Whether it is in any list, if only as its one element.
    #[inline]
    #[must_use]
    pub fn is_linked(&self) -> bool {
        self.list.get() != 0
    }
}

impl Default for Link {
    fn default() -> Self {
        Self::new()
    }
}

/// A clone is in no list.
impl Clone for Link {
    fn clone(&self) -> Self {
        Self::new()
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_linked() { "Link(linked)" } else { "Link(unlinked)" })
    }
}

/// An element that has a link for the lists marked `Tag`. Any type can be a tag.
pub trait Linked<Tag = ()> {
    /// That link, which must be the same field of every element. If it is not, lists refuse the
    /// element or give wrong answers, but stay sound.
    fn link(&self) -> &Link;
}
