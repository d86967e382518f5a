//! Large blocks in chunks that move one by one.
#![forbid(unsafe_code)]

use core::fmt;
use core::num::NonZeroUsize;
use core::ops::Range;

use mem_alloc::internal::or_panic;
use mem_alloc::{AllocError, Backing};

use super::{Handle, Heap};
use crate::StaleError;

/// `None` only while the chunks are being allocated.
type Directory = Handle<[Option<Handle<[u8]>>]>;

/// Names bytes that are stored as equal chunks, from [`Heap::alloc_split`]. They need no large
/// hole, and no move of theirs is larger than a chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Split {
    directory: Directory,
    len: usize,
    chunk_len: NonZeroUsize,
}

impl Split {
    /// How many bytes there are in all.
    #[must_use]
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there are none.
    #[must_use]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// For each chunk that `offset..offset + len` touches: its number, the range in it, and the
    /// same bytes' range counted from `offset`.
    fn pieces(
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

impl core::error::Error for SplitError {}

impl<B: Backing> Heap<B> {
    /// Takes time in proportion to `len`: allocates that many zeroed bytes as chunks of `chunk_len`,
    /// each aligned to `align`. The last may be shorter.
    /// A list of them takes 12 bytes a chunk, also in the heap.
    ///
    /// ```
    /// let mut heap = mem_defrag::Heap::with_capacity(1 << 16);
    /// let song = heap.alloc_split(10_000, 4096, 16);
    /// heap.write_split(song, 4094, b"la la")?;
    /// assert!(heap.chunks(song).unwrap().map(<[u8]>::len).eq([4096, 4096, 1808]));
    /// assert_eq!(&heap.chunk_mut(song, 1).unwrap()[..3], b" la");
    /// heap.free_split(song)?;
    /// # Ok::<(), mem_defrag::SplitError>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If there is no room, or `chunk_len` is 0.
    #[track_caller]
    pub fn alloc_split(&mut self, len: usize, chunk_len: usize, align: usize) -> Split {
        or_panic(self.try_alloc_split(len, chunk_len, align))
    }

    /// As [`alloc_split`](Self::alloc_split), but no room is an error, and leaves no chunk behind.
    #[track_caller]
    pub fn try_alloc_split(
        &mut self,
        len: usize,
        chunk_len: usize,
        align: usize,
    ) -> Result<Split, AllocError> {
        let chunk_len = NonZeroUsize::new(chunk_len).expect("a chunk must hold at least one byte");
        self.moving.space.layout(Some(len), align)?;
        if len as u64 > self.defrag_stats().free {
            return Err(self.moving.space.error(mem_alloc::AllocErrorKind::Full, len, align));
        }
        let count = len.div_ceil(chunk_len.get());
        let directory = self.try_alloc_filled(count, None)?;
        let split = Split { directory, len, chunk_len };
        for (chunk, start) in (0..len).step_by(chunk_len.get()).enumerate() {
            match self.try_alloc_bytes(chunk_len.get().min(len - start), align) {
                Ok(handle) => self[directory][chunk] = Some(handle),
                Err(error) => {
                    self.free_split(split).expect("the chunks are new");
                    return Err(self.moving.space.error(error.kind(), len, align));
                }
            }
        }
        Ok(split)
    }

    /// Takes time in proportion to the number of chunks, and frees them all.
    pub fn free_split(&mut self, split: Split) -> Result<(), StaleError> {
        self.moving.check(split.directory.block())?;
        for chunk in 0..self[split.directory].len() {
            if let Some(handle) = self[split.directory][chunk] {
                self.free(handle)?;
            }
        }
        self.free(split.directory)
    }

    /// The chunks in order. `None` if they were freed or are another heap's.
    pub fn chunks(&self, split: Split) -> Option<impl Iterator<Item = &[u8]>> {
        Some(self.get(split.directory)?.iter().flatten().map(|&chunk| &self[chunk]))
    }

    /// One chunk, mutably. `None` if there is no such chunk.
    pub fn chunk_mut(&mut self, split: Split, chunk: usize) -> Option<&mut [u8]> {
        self.get_mut(self.chunk(split, chunk)?)
    }

    fn chunk(&self, split: Split, chunk: usize) -> Option<Handle<[u8]>> {
        *self.get(split.directory)?.get(chunk)?
    }

    /// Fills `buffer` with the bytes from `offset` on.
    pub fn read_split(
        &self,
        split: Split,
        offset: usize,
        buffer: &mut [u8],
    ) -> Result<(), SplitError> {
        self.moving.check(split.directory.block())?;
        for (chunk, in_chunk, in_buffer) in split.pieces(offset, buffer.len())? {
            let chunk = self.chunk(split, chunk).ok_or(StaleError::Freed)?;
            buffer[in_buffer].copy_from_slice(&self[chunk][in_chunk]);
        }
        Ok(())
    }

    /// Copies `bytes` in, from `offset` on.
    pub fn write_split(
        &mut self,
        split: Split,
        offset: usize,
        bytes: &[u8],
    ) -> Result<(), SplitError> {
        self.moving.check(split.directory.block())?;
        for (chunk, in_chunk, in_bytes) in split.pieces(offset, bytes.len())? {
            let chunk = self.chunk_mut(split, chunk).ok_or(StaleError::Freed)?;
            chunk[in_chunk].copy_from_slice(&bytes[in_bytes]);
        }
        Ok(())
    }
}
