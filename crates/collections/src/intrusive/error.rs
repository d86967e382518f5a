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
}

/// A refused change to an intrusive list, with the owner that was to go in. Nothing has changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LinkError<P = ()> {
    pub(super) kind: LinkErrorKind,
    pub(super) value: P,
}

impl<P> LinkError<P> {
    /// Why the list refused.
    pub fn kind(&self) -> LinkErrorKind {
        self.kind
    }

    /// Takes back the owner.
    pub fn into_value(self) -> P {
        self.value
    }

    /// The same error without the owner, so that it can be sent or boxed.
    pub fn without_value(self) -> LinkError {
        LinkError { kind: self.kind, value: () }
    }
}

impl<P> fmt::Display for LinkError<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.kind {
            LinkErrorKind::AlreadyLinked => "the element's link is already in a list",
            LinkErrorKind::NotInThisList => "the element is not in this list",
        })
    }
}

impl<P> fmt::Debug for LinkError<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LinkError").field("kind", &self.kind).finish_non_exhaustive()
    }
}

impl<P> core::error::Error for LinkError<P> {}
