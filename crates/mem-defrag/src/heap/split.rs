//! Large blocks in chunks that move one by one.
#![forbid(unsafe_code)]

use mem_alloc::internal::or_panic;
use mem_alloc::{AllocError, Backing};

use super::{Handle, Heap};
use crate::StaleError;
use crate::chunks::{Chunks, SplitError};

/// `None` only while the chunks are being allocated.
type Directory = Handle<[Option<Handle<[u8]>>]>;

/// Names a large asset that a [`Heap`] stores in equal chunks, from [`Heap::alloc_split`]. Choose
/// it for data that is read piece by piece, such as a song: it needs no large hole, and each chunk
/// moves by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Split {
    directory: Directory,
    chunks: Chunks,
}

impl Split {
    /// How many bytes there are in all.
    #[must_use]
    pub fn len(self) -> usize {
        self.chunks.len
    }

    /// Whether there are none.
    #[must_use]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }
}

impl<B: Backing> Heap<B> {
    /// Allocates `len` zeroed bytes as chunks of `chunk_len`, in time that grows with `len`. Each
    /// chunk is aligned to `align`, and the last may be shorter. The list of the chunks is one more
    /// block of the heap, with a handle for each.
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
        let chunks = Chunks::new(len, chunk_len);
        self.moving.space.layout(Some(len), align)?;
        if len as u64 > self.defrag_stats().free {
            return Err(self.moving.space.error(mem_alloc::AllocErrorKind::Full, len, align));
        }
        let directory = self.try_alloc_filled(chunks.lens().len(), None)?;
        let split = Split { directory, chunks };
        for (chunk, chunk_len) in chunks.lens().enumerate() {
            match self.try_alloc_bytes(chunk_len, align) {
                Ok(handle) => self[directory][chunk] = Some(handle),
                Err(error) => {
                    self.free_split(split).expect("the chunks are new");
                    return Err(self.moving.space.error(error.kind(), len, align));
                }
            }
        }
        Ok(split)
    }

    /// Frees every chunk, in time that grows with their number.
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
        for (chunk, in_chunk, in_buffer) in split.chunks.pieces(offset, buffer.len())? {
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
        for (chunk, in_chunk, in_bytes) in split.chunks.pieces(offset, bytes.len())? {
            let chunk = self.chunk_mut(split, chunk).ok_or(StaleError::Freed)?;
            chunk[in_chunk].copy_from_slice(&bytes[in_bytes]);
        }
        Ok(())
    }
}
