//! Reading into memory that was never written.
//!
//! Invariants:
//! 1. When a function here gives `Ok(n)`, `n` is at most the buffer's length, and the buffer's first
//!    `n` bytes are written.
//! 2. A [`Read`] may read the buffer that it is given, so it is given only bytes that are written.

use core::mem::MaybeUninit;
use std::fs::File;
use std::io::{self, Read};

/// How many bytes are zeroed for a reader at a time. It fits the second-level cache, so the reader
/// overwrites the zeroes before they reach memory.
const WINDOW: usize = 64 << 10;

/// Fills the start of `buffer` from `reader`, and says how many bytes that was. 0 is the reader's
/// end, unless the buffer is empty.
///
/// # Panics
///
/// If the reader claims more bytes than it was given.
pub fn read_into(reader: &mut dyn Read, buffer: &mut [MaybeUninit<u8>]) -> io::Result<usize> {
    let len = buffer.len().min(WINDOW);
    let window = &mut buffer[..len];
    window.fill(MaybeUninit::new(0));
    // SAFETY: the bytes were just written (2).
    let window = unsafe { window.assume_init_mut() };
    // The whole window is filled, so that a reader of a few bytes at a time has it zeroed only once.
    let mut filled = 0;
    while filled < len {
        match reader.read(&mut window[filled..]) {
            Ok(0) => break,
            Ok(read) => {
                assert!(read <= len - filled, "the reader claims more bytes than it was given");
                filled += read;
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}

/// As [`read_into`], from the file's position. On Unix the system writes straight to the buffer,
/// and nothing is zeroed.
pub fn read_file_into(file: &File, buffer: &mut [MaybeUninit<u8>]) -> io::Result<usize> {
    cfg_select! {
        unix => {
            use std::os::fd::AsRawFd;

            // macOS refuses to read more than an `int` can count.
            let len = buffer.len().min(libc::c_int::MAX as usize - 1);
            loop {
                // SAFETY: the file is open, and the buffer has `len` bytes. The system only writes
                // them, and says how many (1).
                let read = unsafe { libc::read(file.as_raw_fd(), buffer.as_mut_ptr().cast(), len) };
                match usize::try_from(read).map_err(|_| io::Error::last_os_error()) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    result => return result,
                }
            }
        }
        _ => read_into(&mut &*file, buffer),
    }
}
