//! The error of every allocator.

use core::alloc::Layout;
use core::fmt;

/// Why a request was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AllocErrorKind {
    /// Too few bytes are left.
    Full,
    /// Enough bytes are left, but no hole holds the request.
    Fragmented,
    /// The allocator has bytes left, but already holds as many blocks as it can keep track of.
    TooManyBlocks,
    /// The size, or a count times a size, is beyond `isize::MAX`.
    SizeOverflow,
    /// The alignment is not a power of two.
    BadAlignment,
    /// The request is larger, or more aligned, than the allocator's equal blocks.
    DoesNotFit,
    /// The OS or the parent allocator would not give the memory.
    BackingRefused,
}

/// The error of every allocator's `try_` methods. It says who refused the request and why, and
/// holds the value that was to be stored. The plain methods panic with the same message.
///
/// ```
/// let stack = mem_alloc::Stack::with_capacity(16).named("ui");
/// let error = stack.try_alloc([7u32; 8]).unwrap_err();
/// assert_eq!(
///     error.to_string(),
///     r#"stack "ui" is full: asked for 32 bytes aligned to 4, 16 of 16 left"#
/// );
/// assert_eq!(error.into_value(), [7; 8]);
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct AllocError<T = ()> {
    refusal: Refusal,
    value: T,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Refusal {
    allocator: &'static str,
    name: &'static str,
    kind: AllocErrorKind,
    size: usize,
    align: usize,
    left: usize,
    capacity: usize,
    detail: Option<Detail>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Detail {
    /// What the bottom and the top of a double stack use.
    Ends([usize; 2]),
    /// The number of the engine's frame, whose strict budget is the capacity.
    StrictFrame(u64),
}

// Making an error is for the other Keel crates, and is not part of the API.
impl AllocError {
    /// The error of an `allocator` ("stack") that refused `size` bytes aligned to
    /// `align`. A size too large to count is given as `usize::MAX`.
    #[doc(hidden)]
    #[must_use]
    pub const fn new(
        allocator: &'static str,
        kind: AllocErrorKind,
        size: usize,
        align: usize,
    ) -> Self {
        let refusal =
            Refusal { allocator, name: "", kind, size, align, left: 0, capacity: 0, detail: None };
        Self { refusal, value: () }
    }

    /// Adds the allocator's name, and how many of its `capacity` bytes are `left`.
    #[doc(hidden)]
    #[must_use]
    pub const fn in_allocator(mut self, name: &'static str, left: usize, capacity: usize) -> Self {
        self.refusal.name = name;
        self.refusal.left = left;
        self.refusal.capacity = capacity;
        self
    }

    /// Adds the value that was to be stored.
    #[doc(hidden)]
    #[must_use]
    pub const fn with_value<T>(self, value: T) -> AllocError<T> {
        AllocError { refusal: self.refusal, value }
    }

    pub(crate) const fn with_ends(mut self, ends: Option<[usize; 2]>) -> Self {
        if let Some(ends) = ends {
            self.refusal.detail = Some(Detail::Ends(ends));
        }
        self
    }

    pub(crate) const fn in_strict_frame(mut self, number: u64) -> Self {
        self.refusal.detail = Some(Detail::StrictFrame(number));
        self
    }

    /// An error for `layout`.
    pub(crate) const fn for_layout(
        allocator: &'static str,
        kind: AllocErrorKind,
        layout: Layout,
    ) -> Self {
        Self::new(allocator, kind, layout.size(), layout.align())
    }
}

impl<T> AllocError<T> {
    /// Why the request was refused.
    pub const fn kind(&self) -> AllocErrorKind {
        self.refusal.kind
    }

    /// The allocator's name, or `""` if it has none.
    pub const fn name(&self) -> &'static str {
        self.refusal.name
    }

    /// The bytes asked for, or `usize::MAX` if they were too many to count.
    pub const fn size(&self) -> usize {
        self.refusal.size
    }

    /// The alignment asked for.
    pub const fn align(&self) -> usize {
        self.refusal.align
    }

    /// The bytes that the allocator had left.
    pub const fn left(&self) -> usize {
        self.refusal.left
    }

    /// If a [`DoubleStack`](crate::DoubleStack) refused, the bytes that its bottom and its top used.
    pub const fn ends(&self) -> Option<[usize; 2]> {
        match self.refusal.detail {
            Some(Detail::Ends(ends)) => Some(ends),
            _ => None,
        }
    }

    /// Takes back the value that was to be stored.
    pub fn into_value(self) -> T {
        self.value
    }

    /// The same error without its value, so that it can be sent or boxed whatever the value is.
    pub const fn without_value(&self) -> AllocError {
        AllocError { refusal: self.refusal, value: () }
    }
}

/// The error of a `try_` form, which may hold a value of any type.
pub trait TryError {
    /// The message, without the value, so that one cold function serves every type of value.
    fn message(&self) -> impl fmt::Display;
}

impl<V> TryError for AllocError<V> {
    #[inline(always)]
    fn message(&self) -> impl fmt::Display {
        self.without_value()
    }
}

/// Makes an error's `Debug` form the same sentence as its `Display` form, since `Debug` is what
/// `unwrap` prints, and a `main` that returns the error. Not part of the API.
#[doc(hidden)]
#[macro_export]
macro_rules! __debug_as_display {
    ($error:ident $(<$value:ident>)?) => {
        impl$(<$value>)? ::core::fmt::Debug for $error$(<$value>)? {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                ::core::fmt::Display::fmt(self, f)
            }
        }
    };
}
pub use __debug_as_display as debug_as_display;

/// What a plain form does with the result of its `try_` form.
#[inline(always)]
#[track_caller]
pub fn or_panic<T>(result: Result<T, impl TryError>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => fail(error.message()),
    }
}

#[cold]
#[inline(never)]
#[track_caller]
pub(crate) fn fail(error: impl fmt::Display) -> ! {
    panic!("{error}")
}

impl<T> fmt::Display for AllocError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Refusal { allocator, name, kind, size, align, left, capacity, detail } = self.refusal;
        f.write_str(allocator)?;
        if !name.is_empty() {
            write!(f, " {name:?}")?;
        }
        f.write_str(match kind {
            AllocErrorKind::Full => " is full",
            AllocErrorKind::Fragmented => " is fragmented",
            AllocErrorKind::TooManyBlocks => " holds as many blocks as it can",
            AllocErrorKind::SizeOverflow => " was given a size that overflows",
            AllocErrorKind::BadAlignment => " was given an alignment that is not a power of two",
            AllocErrorKind::DoesNotFit => " has no block of that size and alignment",
            AllocErrorKind::BackingRefused => " could not get memory for its backing",
        })?;
        let or_more = if size == usize::MAX { " or more" } else { "" };
        write!(f, ": asked for {size}{or_more} bytes aligned to {align}")?;
        if capacity != 0 || kind == AllocErrorKind::Full {
            write!(f, ", {left} of {capacity} left")?;
        }
        match detail {
            Some(Detail::Ends([bottom, top])) => {
                write!(f, "; the bottom uses {bottom} and the top {top}")
            }
            Some(Detail::StrictFrame(number)) => {
                write!(f, "; frame {number} has a strict frame budget of {capacity} bytes")
            }
            None => Ok(()),
        }
    }
}

debug_as_display!(AllocError<T>);

impl<T> core::error::Error for AllocError<T> {}
