//! Large blocks in chunks that move one by one.
#![forbid(unsafe_code)]

use core::fmt;
use std::fs::File;
use std::io;

use mem_alloc::internal::or_panic;
use mem_alloc::{AllocError, AllocErrorKind, Backing};

use super::SharedHeap;
use super::guard::ReadGuard;
use super::pointer::HeapBox;
use super::uninit::out_of_memory;
use crate::chunks::{Chunks, SplitError};

/// Owns bytes that a [`SharedHeap`] stores as equal chunks, from [`SharedHeap::alloc_split`]. They
/// need no large hole, and no move of theirs is larger than a chunk.
///
/// Dropping it takes time in proportion to the number of chunks. To give it several owners, put it
/// in the heap: `heap.alloc(split).into_shared()`.
pub struct HeapSplit {
    directory: HeapBox<[HeapBox<[u8]>]>,
    chunks: Chunks,
}

impl HeapSplit {
    /// How many bytes there are in all.
    #[must_use]
    pub fn len(&self) -> usize {
        self.chunks.len
    }

    /// Whether there are none.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The chunks in order. Each can still move, until it has a guard of its own.
    pub fn chunks(&self) -> ReadGuard<'_, [HeapBox<[u8]>]> {
        self.directory.read()
    }

    /// Lends one chunk to `change`. `None` if there is no such chunk.
    pub fn with_chunk_mut<R>(
        &mut self,
        chunk: usize,
        change: impl FnOnce(&mut [u8]) -> R,
    ) -> Option<R> {
        Some(change(&mut self.directory.write().get_mut(chunk)?.write()))
    }

    /// Fills `buffer` with the bytes from `offset` on.
    pub fn read_at(&self, offset: usize, buffer: &mut [u8]) -> Result<(), SplitError> {
        let directory = self.directory.read();
        for (chunk, in_chunk, in_buffer) in self.chunks.pieces(offset, buffer.len())? {
            buffer[in_buffer].copy_from_slice(&directory[chunk].read()[in_chunk]);
        }
        Ok(())
    }

    /// Copies `bytes` in, from `offset` on.
    pub fn write_at(&mut self, offset: usize, bytes: &[u8]) -> Result<(), SplitError> {
        let mut directory = self.directory.write();
        for (chunk, in_chunk, in_bytes) in self.chunks.pieces(offset, bytes.len())? {
            directory[chunk].write()[in_chunk].copy_from_slice(&bytes[in_bytes]);
        }
        Ok(())
    }
}

impl fmt::Debug for HeapSplit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HeapSplit").field(&self.chunks).finish()
    }
}

/// Makes a chunk of each length, and ends early at an error, which it keeps.
struct UntilError<'a, L, F, E> {
    lens: L,
    make: F,
    error: &'a mut Option<E>,
}

impl<L, F, E> Iterator for UntilError<'_, L, F, E>
where
    L: ExactSizeIterator<Item = usize>,
    F: FnMut(usize) -> Result<HeapBox<[u8]>, E>,
{
    type Item = HeapBox<[u8]>;

    fn next(&mut self) -> Option<Self::Item> {
        (self.make)(self.lens.next()?).map_err(|error| *self.error = Some(error)).ok()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.lens.size_hint()
    }
}

impl<L, F, E> ExactSizeIterator for UntilError<'_, L, F, E> where Self: Iterator {}

impl<B: Backing + Send + 'static> SharedHeap<B> {
    /// Allocates `len` zeroed bytes as chunks of `chunk_len`, in time that grows with `len`. Each
    /// chunk is aligned to `align`, and the last may be shorter. The list of the chunks is one more
    /// block of the heap, with a word for each. The lock is taken for one chunk at a time.
    ///
    /// ```
    /// let heap = mem_defrag::SharedHeap::with_capacity(1 << 16);
    /// let mut song = heap.alloc_split(10_000, 4096, 16);
    /// song.write_at(4094, b"la la")?;
    /// assert!(song.chunks().iter().map(|chunk| chunk.read().len()).eq([4096, 4096, 1808]));
    /// assert_eq!(&song.chunks()[1].read()[..3], b" la");
    /// # Ok::<(), mem_defrag::SplitError>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If there is no room, or `chunk_len` is 0.
    #[track_caller]
    pub fn alloc_split(&self, len: usize, chunk_len: usize, align: usize) -> HeapSplit {
        or_panic(self.try_alloc_split(len, chunk_len, align))
    }

    /// As [`alloc_split`](Self::alloc_split), but no room is an error, and leaves no chunk behind.
    #[track_caller]
    pub fn try_alloc_split(
        &self,
        len: usize,
        chunk_len: usize,
        align: usize,
    ) -> Result<HeapSplit, AllocError> {
        let split =
            self.split(Chunks::new(len, chunk_len), align, |len| self.try_alloc_bytes(len, align));
        let split = split.and_then(|split| split);
        split.map_err(|error| self.raw.with(|heap| heap.error(error.kind(), len, align)))
    }

    /// Reads `len` bytes from the file's present position into new chunks, in time that grows with
    /// `len`. The chunks are those of [`alloc_split`](Self::alloc_split), but are
    /// [not zeroed first](crate::UninitBytes::read_from_file). A refusal is an error as in
    /// [`read_file`](Self::read_file), and no error leaves a chunk behind.
    ///
    /// # Panics
    ///
    /// If `chunk_len` is 0.
    #[track_caller]
    pub fn read_file_split(
        &self,
        file: &File,
        len: usize,
        chunk_len: usize,
        align: usize,
    ) -> io::Result<HeapSplit> {
        let split = self.split(Chunks::new(len, chunk_len), align, |len| {
            self.try_alloc_uninit(len, align).map_err(out_of_memory)?.read_from_file(file)
        });
        split.map_err(out_of_memory)?
    }

    /// The outer error is a refusal before the first chunk, and the inner one is `make`'s.
    fn split<E>(
        &self,
        chunks: Chunks,
        align: usize,
        make: impl FnMut(usize) -> Result<HeapBox<[u8]>, E>,
    ) -> Result<Result<HeapSplit, E>, AllocError> {
        self.raw.with(|heap| {
            heap.layout(Some(chunks.len), align)?;
            match chunks.len as u64 <= heap.defrag_stats().free {
                true => Ok(()),
                false => Err(heap.error(AllocErrorKind::Full, chunks.len, align)),
            }
        })?;
        let mut error = None;
        let directory = self
            .try_alloc_iter(UntilError { lens: chunks.lens(), make, error: &mut error })
            .map_err(|refusal| refusal.without_value())?;
        Ok(error.map_or(Ok(HeapSplit { directory, chunks }), Err))
    }
}
