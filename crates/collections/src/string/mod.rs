//! [`String`] and its iterator.
//!
//! Invariants:
//! 1. The bytes are UTF-8 whenever user code could read them, also after a panic or a `mem::forget`.

mod convert;
mod edit;
mod piece;
mod traits;

use core::str::{self, Utf8Error};

use mem_alloc::api::{Allocator, Box, Global};
use mem_alloc::internal::or_panic;

pub use self::edit::Drain;
pub use self::piece::Piece;
use crate::Array;
use crate::error::ReserveError;

/// std's `String` on any allocator `A`, such as the frame, where a label costs no heap call. A call
/// that grows it copies every byte, unless the allocator can grow the block in place. For names
/// that are only compared and looked up, choose a [`StringId`](crate::StringId).
///
/// An empty string has not allocated. A call that needs more room than it can get panics, and its
/// `try_` form returns a [`ReserveError`] and changes nothing; `write!` returns `fmt::Error`.
/// Positions are in bytes, and one that is not on a character boundary panics.
///
/// ```
/// use collections::String;
/// use std::fmt::Write;
///
/// let mut label = String::from("hp");
/// write!(label, " {}/{}", 7, 10)?;
/// assert_eq!(label, "hp 7/10");
/// # Ok::<(), std::fmt::Error>(())
/// ```
pub struct String<A: Allocator = Global> {
    bytes: Array<u8, A>,
}

impl String {
    /// An empty string on the global allocator.
    #[inline]
    #[must_use]
    pub const fn new() -> Self {
        Self::new_in(Global)
    }

    /// An empty string with room for at least `capacity` bytes.
    #[inline]
    #[track_caller]
    #[must_use]
    pub fn with_capacity(capacity: usize) -> Self {
        Self::with_capacity_in(capacity, Global)
    }

    /// [`with_capacity`](Self::with_capacity), or an error.
    #[inline]
    pub fn try_with_capacity(capacity: usize) -> Result<Self, ReserveError> {
        Self::try_with_capacity_in(capacity, Global)
    }
}

impl<A: Allocator> String<A> {
    /// An empty string on `allocator`.
    #[inline]
    #[must_use]
    pub const fn new_in(allocator: A) -> Self {
        Self { bytes: Array::new_in(allocator) }
    }

    /// An empty string on `allocator`, with room for at least `capacity` bytes.
    #[inline]
    #[track_caller]
    #[must_use]
    pub fn with_capacity_in(capacity: usize, allocator: A) -> Self {
        or_panic(Self::try_with_capacity_in(capacity, allocator))
    }

    /// [`with_capacity_in`](Self::with_capacity_in), or an error.
    #[inline]
    pub fn try_with_capacity_in(capacity: usize, allocator: A) -> Result<Self, ReserveError> {
        Ok(Self { bytes: Array::try_with_capacity_in(capacity, allocator)? })
    }

    /// Copies `text` onto `allocator`. Takes time in proportion to its length.
    #[inline]
    #[track_caller]
    #[must_use]
    pub fn from_str_in(text: &str, allocator: A) -> Self {
        or_panic(Self::try_from_str_in(text, allocator))
    }

    /// [`from_str_in`](Self::from_str_in), or an error.
    #[inline]
    pub fn try_from_str_in(text: &str, allocator: A) -> Result<Self, ReserveError> {
        let mut string = Self::try_with_capacity_in(text.len(), allocator)?;
        string.try_push_str(text)?;
        Ok(string)
    }

    /// Takes `bytes` as text without copying, or gives them back if they are not UTF-8. The check
    /// is O(n).
    pub fn from_utf8(bytes: Array<u8, A>) -> Result<Self, (Utf8Error, Array<u8, A>)> {
        match str::from_utf8(&bytes) {
            Ok(_) => Ok(Self { bytes }),
            Err(error) => Err((error, bytes)),
        }
    }

    /// Takes `bytes` as text, with no check.
    ///
    /// # Safety
    ///
    /// They are UTF-8.
    #[inline]
    pub const unsafe fn from_utf8_unchecked(bytes: Array<u8, A>) -> Self {
        Self { bytes }
    }

    /// The length in bytes.
    #[inline]
    pub const fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Whether there is no text.
    #[inline]
    pub const fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The text's bytes.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The bytes, to change.
    ///
    /// # Safety
    ///
    /// They are UTF-8 again when the borrow ends.
    #[inline]
    pub const unsafe fn as_mut_vec(&mut self) -> &mut Array<u8, A> {
        &mut self.bytes
    }

    /// The allocator.
    #[inline]
    pub const fn allocator(&self) -> &A {
        self.bytes.allocator()
    }

    /// How many bytes fit without growing.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    /// The text.
    #[inline]
    pub fn as_str(&self) -> &str {
        // SAFETY: the bytes are UTF-8 (1).
        unsafe { str::from_utf8_unchecked(&self.bytes) }
    }

    /// The text, mutably.
    #[inline]
    pub fn as_mut_str(&mut self) -> &mut str {
        // SAFETY: the bytes are UTF-8 (1), and a `&mut str` keeps them so.
        unsafe { str::from_utf8_unchecked_mut(&mut self.bytes) }
    }

    /// Makes room for `additional` more bytes. Growing may copy every byte.
    #[inline]
    #[track_caller]
    pub fn reserve(&mut self, additional: usize) {
        self.bytes.reserve(additional);
    }

    /// [`reserve`](Self::reserve), or an error.
    #[inline]
    pub fn try_reserve(&mut self, additional: usize) -> Result<(), ReserveError> {
        self.bytes.try_reserve(additional)
    }

    /// Makes room for `additional` more bytes, and asks the allocator for no more than that.
    /// Growing may copy every byte.
    #[track_caller]
    pub fn reserve_exact(&mut self, additional: usize) {
        self.bytes.reserve_exact(additional);
    }

    /// [`reserve_exact`](Self::reserve_exact), or an error.
    pub fn try_reserve_exact(&mut self, additional: usize) -> Result<(), ReserveError> {
        self.bytes.try_reserve_exact(additional)
    }

    /// Gives back the unused capacity above `capacity`. If the allocator refuses, the string keeps
    /// it. Shrinking may copy every byte.
    pub fn shrink_to(&mut self, capacity: usize) {
        self.bytes.shrink_to(capacity);
    }

    /// Gives the unused capacity back. If the allocator refuses, the string keeps it. Shrinking may
    /// copy every byte.
    pub fn shrink_to_fit(&mut self) {
        self.bytes.shrink_to_fit();
    }

    /// [`clone`](Clone::clone), or an error. O(n).
    pub fn try_clone(&self) -> Result<Self, ReserveError>
    where
        A: Clone,
    {
        Ok(Self { bytes: self.bytes.try_clone()? })
    }

    /// The bytes, without copying.
    #[inline]
    pub fn into_bytes(self) -> Array<u8, A> {
        self.bytes
    }

    /// Gives up the text for as long as the allocator lives.
    #[inline]
    pub fn leak<'a>(self) -> &'a mut str
    where
        A: 'a,
    {
        // SAFETY: the bytes are UTF-8 (1).
        unsafe { str::from_utf8_unchecked_mut(self.bytes.leak()) }
    }

    /// Gives the unused capacity back, and boxes the text. Shrinking may copy every byte.
    #[inline]
    #[track_caller]
    pub fn into_boxed_str(self) -> Box<str, A> {
        or_panic(self.try_into_boxed_str())
    }

    /// [`into_boxed_str`](Self::into_boxed_str), or an error that holds the string if the allocator
    /// refuses to shrink its block.
    #[inline]
    pub fn try_into_boxed_str(self) -> Result<Box<str, A>, ReserveError<Self>> {
        let bytes = self.bytes.try_into_boxed_slice().map_err(|e| e.map(|bytes| Self { bytes }))?;
        let (bytes, allocator) = Box::into_raw_with_allocator(bytes);
        // SAFETY: it is the same box, and its bytes are UTF-8 (1).
        Ok(unsafe { Box::from_raw_in(bytes as *mut str, allocator) })
    }
}
