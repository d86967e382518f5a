//! Turns UTF-16, which Windows PowerShell writes, into UTF-8.

use std::io::{self, BufRead, Read};

/// The payload of the error for text that ends within a code unit.
#[derive(Debug)]
pub(super) struct HalfUnit;

impl std::fmt::Display for HalfUnit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("half a UTF-16 code unit")
    }
}

impl std::error::Error for HalfUnit {}

/// Surrogates become U+FFFD: they are valid only in comments, which nothing reads.
pub(super) struct Utf16<R> {
    source: R,
    unit_of: fn([u8; 2]) -> u16,
    /// The first byte of a unit that straddles two reads.
    half: Option<u8>,
    decoded: io::Cursor<String>,
}

impl<R: BufRead> Utf16<R> {
    pub(super) fn new(source: R, unit_of: fn([u8; 2]) -> u16) -> Self {
        Self { source, unit_of, half: None, decoded: io::Cursor::default() }
    }
}

impl<R: BufRead> Read for Utf16<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.decoded.fill_buf()?.is_empty() {
            let bytes = self.source.fill_buf()?;
            if bytes.is_empty() {
                return self.half.map_or(Ok(0), |_| Err(io::Error::other(HalfUnit)));
            }
            let mut text = String::new();
            for &byte in bytes {
                match self.half.take() {
                    None => self.half = Some(byte),
                    Some(first) => text.push(
                        char::from_u32((self.unit_of)([first, byte]).into())
                            .unwrap_or(char::REPLACEMENT_CHARACTER),
                    ),
                }
            }
            let length = bytes.len();
            self.source.consume(length);
            self.decoded = io::Cursor::new(text);
        }
        self.decoded.read(buffer)
    }
}
