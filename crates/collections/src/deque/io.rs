//! A deque of bytes as a pipe: writes go to the back, and reads come from the front.

use std::io::{self, BufRead, Read, Write};

use mem_alloc::api::Allocator;

use super::Deque;
use crate::growth::Growth;

/// A write that does not fit adds nothing, and fails without using the heap.
impl<A: Allocator, G: Growth> Write for Deque<u8, A, G> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.try_reserve(bytes.len()).map_err(|_| io::ErrorKind::OutOfMemory)?;
        self.extend(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// One read gives at most the first of the deque's two slices.
impl<A: Allocator, G: Growth> Read for Deque<u8, A, G> {
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.as_slices().0.read(buffer).inspect(|&count| self.consume(count))
    }
}

impl<A: Allocator, G: Growth> BufRead for Deque<u8, A, G> {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        Ok(self.as_slices().0)
    }

    #[inline]
    fn consume(&mut self, count: usize) {
        self.drain(..count);
    }
}
