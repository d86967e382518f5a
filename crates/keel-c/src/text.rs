//! Text that comes from C, and text that goes there.
//!
//! Invariant:
//! 1. A `keel_name` is null, or points at bytes that end in a zero and outlast the call.

use std::ffi::{CStr, c_char};
use std::fmt::{self, Write};

/// A name, which the call copies.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct keel_name(*const c_char);

impl keel_name {
    pub(crate) fn bytes(&self) -> Option<&[u8]> {
        // SAFETY: invariant 1.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }
}

/// A C string of fewer than `N` bytes that needs no heap, so that it can say that memory ran out.
/// What does not fit is cut off, between two characters.
pub(crate) struct Text<const N: usize> {
    bytes: [u8; N],
    len: usize,
}

impl<const N: usize> Text<N> {
    pub(crate) const EMPTY: Self = Self { bytes: [0; N], len: 0 };

    pub(crate) fn of(text: impl fmt::Display) -> Self {
        let mut result = Self::EMPTY;
        result.push(text);
        result
    }

    /// Leaves out the bytes that are not UTF-8.
    pub(crate) fn of_name(name: keel_name) -> Self {
        let mut result = Self::EMPTY;
        name.bytes().unwrap_or_default().utf8_chunks().for_each(|part| result.push(part.valid()));
        result
    }

    pub(crate) fn push(&mut self, text: impl fmt::Display) {
        // The only error is that the text was cut.
        _ = write!(self, "{text}");
    }

    pub(crate) fn as_str(&self) -> &str {
        str::from_utf8(&self.bytes[..self.len]).expect("only whole characters are written")
    }

    pub(crate) fn as_ptr(&self) -> *const c_char {
        self.bytes.as_ptr().cast()
    }
}

impl<const N: usize> Write for Text<N> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let kept = text.floor_char_boundary(N - 1 - self.len);
        self.bytes[self.len..][..kept].copy_from_slice(&text.as_bytes()[..kept]);
        self.len += kept;
        if kept == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_text_is_cut_between_characters_and_still_ends_in_a_zero() {
        let text = Text::<5>::of("añño");
        assert_eq!((text.as_str(), text.bytes[3]), ("añ", 0));
        assert_eq!(Text::<5>::of("abcdef").bytes, *b"abcd\0");
    }

    #[test]
    fn a_name_loses_only_the_bytes_that_are_not_utf8() {
        assert_eq!(Text::<8>::of_name(keel_name(c"a\xffb".as_ptr())).as_str(), "ab");
    }
}
