//! Changing a string's text. Every edit adds or removes whole characters, on their boundaries.

use core::iter::FusedIterator;
use core::ops::{Range, RangeBounds};
use core::{fmt, str};

use mem_alloc::api::Allocator;
use mem_alloc::internal::or_panic;

use super::piece::sealed::Push;
use super::{Piece, String};
use crate::Rejected;
use crate::elements::checked_range;
use crate::error::ReserveError;
use crate::{Array, array};

impl<A: Allocator> String<A> {
    /// Appends `character`. O(1), but growing may copy every byte.
    #[inline]
    #[track_caller]
    pub fn push(&mut self, character: char) {
        or_panic(self.try_push(character));
    }

    /// [`push`](Self::push), or an error.
    #[inline]
    pub fn try_push(&mut self, character: char) -> Result<(), ReserveError> {
        if character.is_ascii() {
            self.bytes.try_push(character as u8).map_err(|error| error.without_value())
        } else {
            self.try_push_str(character.encode_utf8(&mut [0; 4]))
        }
    }

    /// Appends `text`. Takes time in proportion to its length, and growing may copy every byte.
    #[inline]
    #[track_caller]
    pub fn push_str(&mut self, text: &str) {
        or_panic(self.try_push_str(text));
    }

    /// [`push_str`](Self::push_str), or an error.
    #[inline]
    pub fn try_push_str(&mut self, text: &str) -> Result<(), ReserveError> {
        self.bytes.try_push_bytes(text.as_bytes())
    }

    /// [`extend`](Extend::extend), or an error that holds the items that did not fit. Those that
    /// did stay in the string, each one whole. Takes time in proportion to their length.
    pub fn try_extend<I>(&mut self, pieces: I) -> Result<(), ReserveError<Rejected<I>>>
    where
        I: IntoIterator<Item: Piece>,
    {
        let mut pieces = pieces.into_iter();
        while let Some(piece) = pieces.next() {
            if let Err(error) = piece.try_push_to(self) {
                return Err(error.with(core::iter::once(piece).chain(pieces)));
            }
        }
        Ok(())
    }

    /// Appends a copy of the text in `range`. Takes time in proportion to its length, and growing
    /// may copy every byte.
    #[track_caller]
    pub fn extend_from_within(&mut self, range: impl RangeBounds<usize>) {
        or_panic(self.try_extend_from_within(range));
    }

    /// [`extend_from_within`](Self::extend_from_within), or an error.
    #[track_caller]
    pub fn try_extend_from_within(
        &mut self,
        range: impl RangeBounds<usize>,
    ) -> Result<(), ReserveError> {
        self.bytes.try_extend_from_within(self.char_range(range))
    }

    /// Inserts `character` at `index`. O(n).
    #[track_caller]
    pub fn insert(&mut self, index: usize, character: char) {
        or_panic(self.try_insert(index, character));
    }

    /// [`insert`](Self::insert), or an error.
    #[track_caller]
    pub fn try_insert(&mut self, index: usize, character: char) -> Result<(), ReserveError> {
        self.try_insert_str(index, character.encode_utf8(&mut [0; 4]))
    }

    /// Inserts `text` at `index`. O(n).
    #[track_caller]
    pub fn insert_str(&mut self, index: usize, text: &str) {
        or_panic(self.try_insert_str(index, text));
    }

    /// [`insert_str`](Self::insert_str), or an error.
    #[track_caller]
    pub fn try_insert_str(&mut self, index: usize, text: &str) -> Result<(), ReserveError> {
        self.try_replace_range(index..index, text)
    }

    /// Replaces `range` with `text`. O(n).
    #[track_caller]
    pub fn replace_range(&mut self, range: impl RangeBounds<usize>, text: &str) {
        or_panic(self.try_replace_range(range, text));
    }

    /// [`replace_range`](Self::replace_range), or an error.
    #[track_caller]
    pub fn try_replace_range(
        &mut self,
        range: impl RangeBounds<usize>,
        text: &str,
    ) -> Result<(), ReserveError> {
        let range = self.char_range(range);
        self.try_reserve(text.len().saturating_sub(range.len()))?;
        self.bytes.drain(range.clone());
        self.bytes.try_insert_bytes(range.start, text.as_bytes())
    }

    /// Removes the last character.
    #[inline]
    pub fn pop(&mut self) -> Option<char> {
        let (index, character) = self.char_indices().next_back()?;
        self.bytes.truncate(index);
        Some(character)
    }

    /// Removes the character at `index`. O(n).
    #[track_caller]
    pub fn remove(&mut self, index: usize) -> char {
        let character = self[index..].chars().next().expect("no character at the string's end");
        self.bytes.drain(index..index + character.len_utf8());
        character
    }

    /// Removes the text from `len` on, if there is any.
    #[inline]
    #[track_caller]
    pub fn truncate(&mut self, len: usize) {
        if len < self.len() {
            self.bytes.truncate(self.char_range(len..).start);
        }
    }

    /// Removes all text, and keeps the capacity.
    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
    }

    /// Keeps the characters for which `keep` returns true. O(n).
    pub fn retain(&mut self, mut keep: impl FnMut(char) -> bool) {
        /// The bytes before `hole` and those after it are UTF-8. Dropping removes the hole.
        struct Compactor<'a, A: Allocator> {
            bytes: &'a mut Array<u8, A>,
            hole: Range<usize>,
        }

        impl<A: Allocator> Drop for Compactor<'_, A> {
            fn drop(&mut self) {
                self.bytes.drain(self.hole.clone());
            }
        }

        let Compactor { bytes, hole } = &mut Compactor { bytes: &mut self.bytes, hole: 0..0 };
        loop {
            // SAFETY: the bytes after the hole are untouched, and start on a boundary.
            let rest = unsafe { str::from_utf8_unchecked(&bytes[hole.end..]) };
            let Some(next) = rest.chars().next() else { break };
            if keep(next) {
                hole.start += next.encode_utf8(&mut bytes[hole.start..]).len();
            }
            hole.end += next.len_utf8();
        }
    }

    /// Removes `range`, and yields its characters. O(n).
    ///
    /// Forgetting the iterator loses the text from the start of the range.
    #[track_caller]
    pub fn drain(&mut self, range: impl RangeBounds<usize>) -> Drain<'_> {
        Drain { bytes: self.bytes.drain(self.char_range(range)) }
    }

    /// Moves the text from `at` on to a new string on the same allocator. O(n).
    #[must_use = "use `truncate` to drop the tail"]
    #[track_caller]
    pub fn split_off(&mut self, at: usize) -> Self
    where
        A: Clone,
    {
        or_panic(self.try_split_off(at))
    }

    /// [`split_off`](Self::split_off), or an error.
    #[track_caller]
    pub fn try_split_off(&mut self, at: usize) -> Result<Self, ReserveError>
    where
        A: Clone,
    {
        Ok(Self { bytes: self.bytes.try_split_off(self.char_range(at..).start)? })
    }

    #[track_caller]
    fn char_range(&self, bounds: impl RangeBounds<usize>) -> Range<usize> {
        let range = checked_range(bounds, self.len());
        for index in [range.start, range.end] {
            assert!(self.is_char_boundary(index), "byte {index} is not a character boundary");
        }
        range
    }
}

/// Yields the characters removed from a range. Dropping it closes the hole.
pub struct Drain<'a> {
    /// What is left of it is UTF-8.
    bytes: array::Drain<'a, u8>,
}

impl Drain<'_> {
    /// The text not yet yielded.
    #[must_use]
    pub fn as_str(&self) -> &str {
        // SAFETY: the range was on boundaries, and only whole characters are taken from it.
        unsafe { str::from_utf8_unchecked(self.bytes.as_slice()) }
    }
}

impl Iterator for Drain<'_> {
    type Item = char;

    fn next(&mut self) -> Option<char> {
        let character = self.as_str().chars().next()?;
        self.bytes.nth(character.len_utf8() - 1);
        Some(character)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.as_str().chars().size_hint()
    }
}

impl DoubleEndedIterator for Drain<'_> {
    fn next_back(&mut self) -> Option<char> {
        let character = self.as_str().chars().next_back()?;
        self.bytes.nth_back(character.len_utf8() - 1);
        Some(character)
    }
}

impl FusedIterator for Drain<'_> {}

impl AsRef<str> for Drain<'_> {
    fn as_ref(&self) -> &str {
        self.as_str()
    }
}

impl AsRef<[u8]> for Drain<'_> {
    fn as_ref(&self) -> &[u8] {
        self.bytes.as_slice()
    }
}

impl fmt::Debug for Drain<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Drain").field(&self.as_str()).finish()
    }
}
