//! The error of every container that could not make room.

use core::fmt;
use core::iter::{self, Chain, Once};

use mem_alloc::api::Layout;
use mem_alloc::internal::TryError;

/// Why a container could not make room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReserveErrorKind {
    /// The size needed is more than any block can have.
    Overflow,
    /// The container's capacity is fixed, and it would need a block of this layout.
    Fixed(Layout),
    /// The allocator refused a block of this layout.
    Refused(Layout),
}

/// The error of every container's `try_` methods: it could not make room. It holds the value that
/// was to go in, if there was one, so nothing is lost.
///
/// ```
/// use collections::{Array, ReserveErrorKind};
///
/// let stack = mem_alloc::Stack::with_capacity(8);
/// let mut names = Array::new_in(&stack);
/// let error = names.try_push(String::from("orc")).unwrap_err();
/// assert!(matches!(error.kind(), ReserveErrorKind::Refused(_)));
/// assert_eq!(error.into_value(), "orc");
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ReserveError<T = ()> {
    kind: ReserveErrorKind,
    value: T,
}

impl<T> ReserveError<T> {
    /// Why there was no room.
    pub fn kind(&self) -> ReserveErrorKind {
        self.kind
    }

    /// The block that was needed, or `None` if its size overflows.
    pub fn layout(&self) -> Option<Layout> {
        match self.kind {
            ReserveErrorKind::Overflow => None,
            ReserveErrorKind::Fixed(layout) | ReserveErrorKind::Refused(layout) => Some(layout),
        }
    }

    /// Gives the rejected value back.
    pub fn into_value(self) -> T {
        self.value
    }

    /// The same error without its value, so that it can be sent or boxed whatever the value is.
    pub fn without_value(&self) -> ReserveError {
        self.kind.into()
    }

    pub(crate) fn map<U>(self, convert: impl FnOnce(T) -> U) -> ReserveError<U> {
        ReserveError { kind: self.kind, value: convert(self.value) }
    }
}

impl ReserveError {
    pub(crate) fn with<T>(self, value: T) -> ReserveError<T> {
        ReserveError { kind: self.kind, value }
    }
}

impl From<ReserveErrorKind> for ReserveError {
    #[inline]
    fn from(kind: ReserveErrorKind) -> Self {
        Self { kind, value: () }
    }
}

impl fmt::Display for ReserveErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (cause, layout) = match self {
            Self::Overflow => {
                return f.write_str("capacity overflow: the container's size cannot be addressed");
            }
            Self::Fixed(layout) => ("the container's capacity is fixed", layout),
            Self::Refused(layout) => ("the container's allocator is out of memory", layout),
        };
        write!(f, "{cause}: asked for {} bytes aligned to {}", layout.size(), layout.align())
    }
}

impl<T> fmt::Display for ReserveError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.fmt(f)
    }
}

mem_alloc::internal::debug_as_display!(ReserveError<T>);

impl<T> core::error::Error for ReserveError<T> {}

/// What did not fit of an iterator `I`: the rejected item, then those not yet taken.
pub type Rejected<I> = Chain<Once<<I as IntoIterator>::Item>, <I as IntoIterator>::IntoIter>;

/// Adds each of `values`. A refusal gets the rejected one and the rest.
#[inline]
pub(crate) fn try_each<I: IntoIterator, R>(
    values: I,
    mut add: impl FnMut(I::Item) -> Result<R, ReserveError<I::Item>>,
) -> Result<(), ReserveError<Rejected<I>>> {
    let mut values = values.into_iter();
    let added = values.try_for_each(|value| add(value).map(drop));
    added.map_err(|error| error.map(|value| iter::once(value).chain(values)))
}

impl<T> TryError for ReserveError<T> {
    #[inline(always)]
    fn message(&self) -> impl fmt::Display {
        self.kind
    }
}
