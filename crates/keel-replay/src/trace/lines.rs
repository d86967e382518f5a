//! From a file's bytes to lines of bounded length: gzip, encodings and line endings.

use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::Cause;

/// How far to read on in search of a gzip checksum that explains a bad line.
const CHECKSUM_SEARCH_BYTES: u64 = 64 << 20;

/// The first line of a file whose writer may have been killed.
const RECORDING: &[u8] = b"# keel recording, version 1";

pub(super) struct Lines<'a> {
    text: BufReader<Box<dyn Read + 'a>>,
    gzipped: bool,
    line: Vec<u8>,
    after_carriage_return: bool,
    is_recording: bool,
    /// Whether a recording ended within a line, or within its gzip data.
    pub(super) cut_short: bool,
    /// The number of the line that was asked for last.
    pub(super) number: u64,
    /// Bytes of text so far.
    pub(super) bytes: u64,
}

impl<'a> Lines<'a> {
    pub(super) fn new(source: impl Read + 'a) -> Result<Self, Cause> {
        let (mut head, mut source) = peek(source).map_err(Cause::Io)?;
        let gzipped = head.starts_with(b"\x1f\x8b");
        if gzipped {
            (head, source) =
                peek(MultiGzDecoder::new(source)).map_err(|error| cause_of(error, gzipped))?;
        }
        if let Some(kind) = other_packing(&head) {
            return Err(Cause::Unsupported(kind));
        }
        // UTF-8 passes through unchanged, so a stray byte in a comment does not lengthen its line.
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).build(source);
        let text = BufReader::with_capacity(64 << 10, Box::new(text) as Box<dyn Read>);
        Ok(Self {
            text,
            gzipped,
            line: Vec::new(),
            after_carriage_return: false,
            is_recording: false,
            cut_short: false,
            number: 0,
            bytes: 0,
        })
    }

    /// The next line, without its ending or a byte-order mark.
    pub(super) fn next(&mut self, limit: usize) -> Result<Option<&[u8]>, Cause> {
        self.line.clear();
        self.number += 1;
        loop {
            let chunk = match self.text.fill_buf() {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                chunk => chunk.map_err(|error| cause_of(error, self.gzipped)),
            };
            let is_cut = match chunk {
                Ok([]) => !self.line.is_empty(),
                _ => matches!(chunk, Err(Cause::CutOffGzip)),
            };
            if is_cut && self.is_recording {
                self.cut_short = true;
                return Ok(None);
            }
            let chunk = chunk?;
            if chunk.is_empty() {
                if self.line.is_empty() {
                    return Ok(None);
                }
                break;
            }
            if std::mem::take(&mut self.after_carriage_return) && chunk[0] == b'\n' {
                self.text.consume(1);
                continue;
            }
            let end = chunk.iter().position(|byte| matches!(byte, b'\n' | b'\r' | 0));
            let length = end.unwrap_or(chunk.len());
            if self.line.len() + length > limit {
                return Err(Cause::OverLimit("bytes in a line", limit as u64));
            }
            self.line.extend_from_slice(&chunk[..length]);
            match chunk.get(length) {
                None => self.text.consume(length),
                Some(0) => return Err(Cause::Binary(0)),
                Some(&ending) => {
                    self.after_carriage_return = ending == b'\r';
                    self.text.consume(length + 1);
                    break;
                }
            }
        }
        self.bytes += self.line.len() as u64 + 1;
        let line = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line);
        self.is_recording |= self.number == 1 && line.trim_ascii_end() == RECORDING;
        Ok(Some(line))
    }

    /// Damaged gzip data often unpacks to wrong text long before its checksum gives it away.
    /// If that is what happened, this names the damage instead of the symptom.
    pub(super) fn root_of(&mut self, cause: Cause) -> Cause {
        if !self.gzipped
            || matches!(cause, Cause::Io(_) | Cause::CutOffGzip | Cause::CorruptGzip(_))
        {
            return cause;
        }
        let mut rest = (&mut self.text).take(CHECKSUM_SEARCH_BYTES);
        match io::copy(&mut rest, &mut io::sink()).map_err(|error| cause_of(error, true)) {
            Err(damage @ Cause::CorruptGzip(_)) => damage,
            _ => cause,
        }
    }
}

/// The name of the packed format that starts with these four bytes, for an error that says so.
fn other_packing(head: &[u8]) -> Option<&'static str> {
    match head {
        [0x1f, 0x8b, ..] => Some("gzip inside gzip"),
        [b'P', b'K', 3, 4] => Some("a zip archive"),
        [0x28, 0xb5, 0x2f, 0xfd] => Some("zstd data"),
        [0xfd, b'7', b'z', b'X'] => Some("xz data"),
        [b'B', b'Z', b'h', _] => Some("bzip2 data"),
        _ => None,
    }
}

/// The first four bytes, and a reader that still starts with them.
fn peek<'a>(mut source: impl Read + 'a) -> io::Result<(Vec<u8>, Box<dyn Read + 'a>)> {
    let mut head = Vec::new();
    (&mut source).take(4).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(source))))
}

fn cause_of(error: io::Error, gzipped: bool) -> Cause {
    match error.kind() {
        ErrorKind::UnexpectedEof if gzipped => Cause::CutOffGzip,
        ErrorKind::InvalidInput | ErrorKind::InvalidData if gzipped => Cause::CorruptGzip(error),
        _ => Cause::Io(error),
    }
}
