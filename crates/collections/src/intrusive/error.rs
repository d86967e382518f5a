//! What an intrusive list refuses.

use core::fmt;

/// Why an intrusive list refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkErrorKind {
    /// The element's link is already in a list, this one or another.
    AlreadyLinked,
    /// The element is not in this list.
    NotInThisList,
    /// The link is outside its element, or not where the list's other elements have theirs.
    MisplacedLink,
    /// The element's box is from another allocator than those already in the list.
    OtherAllocator,
}

/// A refused change to an intrusive list, with the owner that was to go in. Nothing has changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LinkError<P = ()> {
    kind: LinkErrorKind,
    value: P,
}

impl<P> LinkError<P> {
    #[inline(always)]
    pub(super) fn refusing(kind: LinkErrorKind, value: P) -> Self {
        core::hint::cold_path();
        Self { kind, value }
    }

    /// Why the list refused.
    pub fn kind(&self) -> LinkErrorKind {
        self.kind
    }

    /// Takes back the owner.
    pub fn into_value(self) -> P {
        self.value
    }

    /// The same error without the owner, so that it can be sent or boxed.
    pub fn without_value(&self) -> LinkError {
        LinkError { kind: self.kind, value: () }
    }
}

impl<P> fmt::Display for LinkError<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.kind {
            LinkErrorKind::AlreadyLinked => "the element's link is already in a list",
            LinkErrorKind::NotInThisList => "the element is not in this list",
            LinkErrorKind::MisplacedLink => "the link is not the same field of every element",
            LinkErrorKind::OtherAllocator => "the list holds boxes from another allocator",
        })
    }
}

mem_alloc::internal::debug_as_display!(LinkError<P>);

impl<P> core::error::Error for LinkError<P> {}
