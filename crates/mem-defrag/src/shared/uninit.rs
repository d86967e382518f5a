//! Blocks of bytes that are not zeroed, and reading files into them.
//!
//! Invariants:
//! 1. An `UninitBytes` is its block's only owner and its writer, so the block stays in place. The
//!    block has `capacity` bytes, of which the first `filling.len` are written.
//! 2. The rest are only ever lent as `MaybeUninit`, and only to code of ours.

use core::fmt;
use core::mem::MaybeUninit;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use mem_alloc::internal::{or_panic, read_file_into, read_into};
use mem_alloc::{AllocError, Backing};

use super::SharedHeap;
use super::alloc::Filling;
use super::pointer::HeapBox;

/// A new block of a [`SharedHeap`] that has not been zeroed. It is filled from its start, with no
/// lock held, and only the bytes that were written can ever be read. Dropping it frees the block.
///
/// Fill it from a file, from any reader, or as a [`Write`]. The block does not move meanwhile.
///
/// ```
/// use std::io::Write;
///
/// let heap = mem_defrag::SharedHeap::with_capacity(1024);
/// let mut block = heap.alloc_uninit(10, 16);
/// block.write_all(b"RIFF")?;
/// let sound = block.read_from(&b"la la la la"[..])?;
/// assert_eq!(*sound.read(), *b"RIFFla la ");
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct UninitBytes {
    filling: Filling<u8>,
    capacity: usize,
}

// SAFETY: it acts as a `HeapBox<[u8]>` with its write guard (1).
unsafe impl Send for UninitBytes {}
// SAFETY: as above.
unsafe impl Sync for UninitBytes {}

impl UninitBytes {
    /// How many bytes the block has room for.
    #[must_use]
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// The bytes that have been written so far.
    #[must_use]
    pub fn filled(&self) -> &[u8] {
        // SAFETY: they are written, and ours (1).
        unsafe { core::slice::from_raw_parts(self.filling.start.as_ptr(), self.filling.len) }
    }

    fn unfilled(&mut self) -> &mut [MaybeUninit<u8>] {
        let Filling { start, len, .. } = self.filling;
        // SAFETY: they are in the block and ours (1), and their type promises no contents (2).
        unsafe {
            core::slice::from_raw_parts_mut(start.add(len).as_ptr().cast(), self.capacity - len)
        }
    }

    /// The block, as a slice of the bytes that were written. Any room after them is freed.
    #[must_use]
    pub fn finish(self) -> HeapBox<[u8]> {
        let (len, capacity) = (self.filling.len, self.capacity);
        // SAFETY: that many bytes are written (1).
        let mut bytes: HeapBox<[u8]> = unsafe { self.filling.finish(len) };
        if len < capacity {
            // A refusal only leaves the block its spare room.
            let _ = bytes.try_resize(len, 0);
        }
        bytes
    }

    /// Fills the rest of the block from the file's present position, in time that grows with those
    /// bytes. To read one asset of an archive, seek to it first.
    ///
    /// On Unix the system writes straight into the block, and nothing is zeroed. Elsewhere this is
    /// [`read_from`](Self::read_from).
    ///
    /// # Errors
    ///
    /// Those of the read, and [`UnexpectedEof`](ErrorKind::UnexpectedEof) if the file ends too soon.
    /// The block is then freed.
    pub fn read_from_file(self, file: &File) -> io::Result<HeapBox<[u8]>> {
        // SAFETY: the function promises just that.
        unsafe { self.fill(|unfilled| read_file_into(file, unfilled)) }
    }

    /// Fills the rest of the block from any reader, such as a decompressor, in time that grows with
    /// those bytes. A reader may look at its buffer, so each 64 KiB is zeroed just before the
    /// reader gets it. That is cheap, because those bytes are then in the cache for the reader.
    ///
    /// # Errors
    ///
    /// As for [`read_from_file`](Self::read_from_file). A panic frees the block too.
    pub fn read_from(self, mut reader: impl Read) -> io::Result<HeapBox<[u8]>> {
        // SAFETY: the function promises just that.
        unsafe { self.fill(|unfilled| read_into(&mut reader, unfilled)) }
    }

    /// # Safety
    ///
    /// When `read` gives `Ok(n)`, it has written the first `n` of the bytes that it was given.
    unsafe fn fill(
        mut self,
        mut read: impl FnMut(&mut [MaybeUninit<u8>]) -> io::Result<usize>,
    ) -> io::Result<HeapBox<[u8]>> {
        while self.filling.len < self.capacity {
            match read(self.unfilled())? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                written => self.filling.len += written,
            }
        }
        Ok(self.finish())
    }
}

/// Appends to the block. Once it is full, `write` gives 0 and `write_all` fails.
impl Write for UninitBytes {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let unfilled = self.unfilled();
        let len = bytes.len().min(unfilled.len());
        unfilled[..len].write_copy_of_slice(&bytes[..len]);
        self.filling.len += len;
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl fmt::Debug for UninitBytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UninitBytes")
            .field("filled", &self.filling.len)
            .field("capacity", &self.capacity)
            .finish()
    }
}

/// An open file that is to be read to its end, and its size.
pub(super) struct WholeFile {
    file: File,
    pub(super) len: usize,
}

impl WholeFile {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        // Opening a pipe would wait for its writer, and reading it would take its bytes away.
        let kind = std::fs::metadata(path)?.file_type();
        if kind.is_dir() {
            return Err(ErrorKind::IsADirectory.into());
        } else if !kind.is_file() {
            return Err(io::Error::new(ErrorKind::InvalidData, "a pipe or a device has no size"));
        }
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        // No heap has room for `usize::MAX` bytes.
        Ok(Self { file, len: metadata.len().try_into().unwrap_or(usize::MAX) })
    }

    /// `block` has room for the file's size.
    pub(super) fn read(self, block: UninitBytes) -> io::Result<HeapBox<[u8]>> {
        let bytes = block.read_from_file(&self.file)?;
        match read_file_into(&self.file, &mut [MaybeUninit::uninit()])? {
            0 => Ok(bytes),
            _ => Err(io::Error::new(ErrorKind::InvalidData, "the file is longer than its size")),
        }
    }
}

/// A refusal, for a call whose other errors are a file's.
pub(super) fn out_of_memory(refusal: AllocError) -> io::Error {
    io::Error::new(ErrorKind::OutOfMemory, refusal)
}

impl<B: Backing + Send + 'static> SharedHeap<B> {
    /// Allocates `len` bytes without writing to them, aligned to `align` wherever they move.
    #[track_caller]
    pub fn alloc_uninit(&self, len: usize, align: usize) -> UninitBytes {
        or_panic(self.try_alloc_uninit(len, align))
    }

    /// As [`alloc_uninit`](Self::alloc_uninit), but a refusal is an error.
    pub fn try_alloc_uninit(&self, len: usize, align: usize) -> Result<UninitBytes, AllocError> {
        Ok(UninitBytes { filling: self.reserve(len, align, true)?, capacity: len })
    }

    /// Reads a whole file into a new block that is aligned to `align`, in time that grows with its
    /// size. It reads as [`UninitBytes::read_from_file`] does, and does not hold the heap's lock
    /// meanwhile.
    ///
    /// ```
    /// let heap = mem_defrag::SharedHeap::new();
    /// # if cfg!(any(miri, target_family = "wasm")) { return Ok(()) }
    /// let manifest = heap.read_file("Cargo.toml", 16)?;
    /// assert_eq!(*manifest.read(), *std::fs::read("Cargo.toml")?);
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// No error leaves a block behind. Besides the system's own, there are these:
    ///
    /// | Kind | Cause |
    /// |---|---|
    /// | [`OutOfMemory`](ErrorKind::OutOfMemory) | The heap refused. The error holds its [`AllocError`]. |
    /// | [`UnexpectedEof`](ErrorKind::UnexpectedEof) | The file was cut short after it was opened. |
    /// | [`InvalidData`](ErrorKind::InvalidData) | It has grown since then, or has no true size, as a pipe or a device. |
    pub fn read_file(&self, path: impl AsRef<Path>, align: usize) -> io::Result<HeapBox<[u8]>> {
        let file = WholeFile::open(path.as_ref())?;
        let block = self.try_alloc_uninit(file.len, align).map_err(out_of_memory)?;
        file.read(block)
    }
}
