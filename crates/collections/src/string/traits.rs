//! The standard traits, which treat a string as its `str`.

use alloc::string::String as StdString;
use core::borrow::Borrow;
use core::cmp::Ordering;
use core::convert::Infallible;
use core::fmt;
use core::hash::{Hash, Hasher};
use core::ops::{Add, AddAssign, Deref, DerefMut};
use core::str::FromStr;

use mem_alloc::api::{Allocator, Global};
use mem_alloc::internal::or_panic;

use super::{Piece, String};

impl<A: Allocator + Default> Default for String<A> {
    #[inline]
    fn default() -> Self {
        Self::new_in(A::default())
    }
}

impl<A: Allocator + Clone> Clone for String<A> {
    #[track_caller]
    fn clone(&self) -> Self {
        Self { bytes: self.bytes.clone() }
    }

    #[track_caller]
    fn clone_from(&mut self, source: &Self) {
        self.replace_range(.., source);
    }
}

impl<A: Allocator> Deref for String<A> {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl<A: Allocator> DerefMut for String<A> {
    #[inline]
    fn deref_mut(&mut self) -> &mut str {
        self.as_mut_str()
    }
}

impl<A: Allocator> AsRef<str> for String<A> {
    fn as_ref(&self) -> &str {
        self
    }
}

impl<A: Allocator> AsRef<[u8]> for String<A> {
    fn as_ref(&self) -> &[u8] {
        self.as_bytes()
    }
}

#[cfg(feature = "std")]
impl<A: Allocator> AsRef<std::path::Path> for String<A> {
    fn as_ref(&self) -> &std::path::Path {
        self.as_str().as_ref()
    }
}

impl<A: Allocator> Borrow<str> for String<A> {
    fn borrow(&self) -> &str {
        self
    }
}

impl<A: Allocator> fmt::Write for String<A> {
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.try_push_str(text).map_err(|_| fmt::Error)
    }

    #[inline]
    fn write_char(&mut self, character: char) -> fmt::Result {
        self.try_push(character).map_err(|_| fmt::Error)
    }
}

impl<A: Allocator> fmt::Display for String<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.as_str(), f)
    }
}

impl<A: Allocator> fmt::Debug for String<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

impl<A: Allocator> Hash for String<A> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

macro_rules! impl_eq {
    ($([$($generics:tt)*] $left:ty, $right:ty;)*) => {$(
        impl<A: Allocator, $($generics)*> PartialEq<$right> for $left {
            #[inline]
            fn eq(&self, other: &$right) -> bool {
                self.as_bytes() == other.as_bytes()
            }
        }
    )*};
}

impl_eq! {
    [B: Allocator] String<A>, String<B>;
    [] String<A>, str;
    [] String<A>, &str;
    [] String<A>, StdString;
    [] str, String<A>;
    [] &str, String<A>;
    [] StdString, String<A>;
}

impl<A: Allocator> Eq for String<A> {}

impl<A: Allocator> PartialOrd for String<A> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<A: Allocator> Ord for String<A> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_str().cmp(other.as_str())
    }
}

impl<A: Allocator> Add<&str> for String<A> {
    type Output = Self;

    #[track_caller]
    fn add(mut self, text: &str) -> Self {
        self.push_str(text);
        self
    }
}

impl<A: Allocator> AddAssign<&str> for String<A> {
    #[track_caller]
    fn add_assign(&mut self, text: &str) {
        self.push_str(text);
    }
}

impl<P: Piece, A: Allocator> Extend<P> for String<A> {
    #[track_caller]
    fn extend<I: IntoIterator<Item = P>>(&mut self, pieces: I) {
        or_panic(self.try_extend(pieces));
    }
}

impl<T> FromIterator<T> for String
where
    Self: Extend<T>,
{
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut string = Self::new();
        string.extend(items);
        string
    }
}

impl From<&str> for String {
    fn from(text: &str) -> Self {
        Self::from_str_in(text, Global)
    }
}

impl From<char> for String {
    fn from(character: char) -> Self {
        Self::from_iter([character])
    }
}

/// Copies the text.
impl From<StdString> for String {
    fn from(text: StdString) -> Self {
        text.as_str().into()
    }
}

/// Copies the text.
impl<A: Allocator> From<String<A>> for StdString {
    fn from(text: String<A>) -> Self {
        text.as_str().into()
    }
}

impl FromStr for String {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(text.into())
    }
}
