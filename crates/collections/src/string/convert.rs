//! Conversions to and from a string.

use alloc::borrow::Cow;
use alloc::boxed::Box;
use alloc::rc::Rc;
use alloc::string::{FromUtf16Error, String as StdString};
use core::convert::Infallible;
use core::error::Error;
use core::str::{FromStr, Utf8Error};

use mem_alloc::api::{Allocator, Global};

use super::String;
use crate::Array;

impl String {
    /// The text of `bytes`, with U+FFFD for what is not UTF-8. O(n).
    #[must_use]
    pub fn from_utf8_lossy(bytes: &[u8]) -> Cow<'_, str> {
        StdString::from_utf8_lossy(bytes)
    }

    /// The text of UTF-16 `units`, or an error if a surrogate is unpaired. O(n).
    pub fn from_utf16(units: &[u16]) -> Result<Self, FromUtf16Error> {
        StdString::from_utf16(units).map(Self::from)
    }

    /// The text of UTF-16 `units`, with U+FFFD for each unpaired surrogate. O(n).
    #[must_use]
    pub fn from_utf16_lossy(units: &[u16]) -> Self {
        StdString::from_utf16_lossy(units).into()
    }

    /// Takes over a block of the global allocator, as std's string does.
    ///
    /// # Safety
    ///
    /// As for [`Array::from_raw_parts`], and the bytes are UTF-8.
    #[must_use]
    pub unsafe fn from_raw_parts(base: *mut u8, len: usize, capacity: usize) -> Self {
        // SAFETY: the caller's promise.
        Self { bytes: unsafe { Array::from_raw_parts(base, len, capacity) } }
    }

    /// Gives up the block without freeing it: its address, the length and the capacity.
    #[must_use = "losing the address leaks the block"]
    pub fn into_raw_parts(self) -> (*mut u8, usize, usize) {
        self.bytes.into_raw_parts()
    }
}

impl From<&str> for String {
    fn from(text: &str) -> Self {
        Self::from_str_in(text, Global)
    }
}

impl From<&mut str> for String {
    fn from(text: &mut str) -> Self {
        Self::from_str_in(text, Global)
    }
}

impl<A: Allocator> From<&String<A>> for String {
    fn from(text: &String<A>) -> Self {
        Self::from_str_in(text, Global)
    }
}

impl From<char> for String {
    fn from(character: char) -> Self {
        Self::from_iter([character])
    }
}

/// Takes over the block, in O(1).
impl From<StdString> for String {
    fn from(text: StdString) -> Self {
        Self { bytes: text.into_bytes().into() }
    }
}

/// Takes over the block, in O(1).
impl From<Box<str>> for String {
    fn from(text: Box<str>) -> Self {
        text.into_string().into()
    }
}

impl From<Cow<'_, str>> for String {
    fn from(text: Cow<'_, str>) -> Self {
        text.into_owned().into()
    }
}

impl FromStr for String {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(text.into())
    }
}

/// The same as [`String::from_utf8`].
impl<A: Allocator> TryFrom<Array<u8, A>> for String<A> {
    type Error = (Utf8Error, Array<u8, A>);

    fn try_from(bytes: Array<u8, A>) -> Result<Self, Self::Error> {
        Self::from_utf8(bytes)
    }
}

impl<A: Allocator> From<String<A>> for Array<u8, A> {
    fn from(text: String<A>) -> Self {
        text.into_bytes()
    }
}

impl<'a, A: Allocator> From<&'a String<A>> for Cow<'a, str> {
    fn from(text: &'a String<A>) -> Self {
        Cow::Borrowed(text)
    }
}

/// `From` a string, for whatever std makes of its own.
macro_rules! impl_into_std {
    ($($(#[$condition:meta])? $target:ty;)*) => {$(
        /// Copies the text.
        $(#[$condition])?
        impl<A: Allocator> From<String<A>> for $target {
            fn from(text: String<A>) -> Self {
                StdString::from(text.as_str()).into()
            }
        }
    )*};
}

impl_into_std! {
    Box<str>;
    Cow<'_, str>;
    Rc<str>;
    Box<dyn Error + '_>;
    Box<dyn Error + Send + Sync + '_>;
    #[cfg(target_has_atomic = "ptr")] alloc::sync::Arc<str>;
    #[cfg(feature = "std")] std::ffi::OsString;
    #[cfg(feature = "std")] std::path::PathBuf;
}

/// Copies the text.
impl<A: Allocator> From<String<A>> for StdString {
    fn from(text: String<A>) -> Self {
        text.as_str().into()
    }
}
