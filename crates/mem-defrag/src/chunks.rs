//! How a split block's bytes are divided into chunks, in either kind of heap.
#![forbid(unsafe_code)]

use core::fmt;
use core::num::NonZeroUsize;
use core::ops::Range;

use crate::StaleError;

/// `len` bytes in chunks of one length, of which the last may be shorter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Chunks {
    pub(crate) len: usize,
    chunk_len: NonZeroUsize,
}

impl Chunks {
    /// # Panics
    ///
    /// If `chunk_len` is 0.
    #[track_caller]
    pub(crate) fn new(len: usize, chunk_len: usize) -> Self {
        let chunk_len = NonZeroUsize::new(chunk_len).expect("a chunk must hold at least one byte");
        Self { len, chunk_len }
    }

    /// The length of each chunk.
    pub(crate) fn lens(self) -> impl ExactSizeIterator<Item = usize> {
        let chunk_len = self.chunk_len.get();
        (0..self.len).step_by(chunk_len).map(move |start| chunk_len.min(self.len - start))
    }

    /// For each chunk that `offset..offset + len` touches: its number, the range in it, and the
    /// same bytes' range counted from `offset`.
    pub(crate) fn pieces(
        self,
        offset: usize,
        len: usize,
    ) -> Result<impl Iterator<Item = (usize, Range<usize>, Range<usize>)>, SplitError> {
        let end = offset.checked_add(len).filter(|&end| end <= self.len);
        let end = end.ok_or(SplitError::OutOfBounds { offset, len, split_len: self.len })?;
        let chunk_len = self.chunk_len.get();
        let chunks = if len == 0 { 0..0 } else { offset / chunk_len..end.div_ceil(chunk_len) };
        Ok(chunks.map(move |chunk| {
            let first = chunk * chunk_len;
            let (start, end) = (first.max(offset), first.saturating_add(chunk_len).min(end));
            (chunk, start - first..end - first, start - offset..end - offset)
        }))
    }
}

/// Why split bytes could not be read or written. Nothing was copied.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum SplitError {
    /// They were freed, or are another heap's.
    Stale(StaleError),
    /// The range ends beyond them.
    OutOfBounds {
        /// Where the range starts.
        offset: usize,
        /// How long it is.
        len: usize,
        /// How many bytes there are.
        split_len: usize,
    },
}

impl From<StaleError> for SplitError {
    fn from(error: StaleError) -> Self {
        Self::Stale(error)
    }
}

impl fmt::Display for SplitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stale(error) => error.fmt(f),
            Self::OutOfBounds { offset, len, split_len } => {
                write!(f, "{len} bytes at offset {offset} end beyond a split block of {split_len}")
            }
        }
    }
}

mem_alloc::internal::debug_as_display!(SplitError);

impl core::error::Error for SplitError {}
