//! Entries as lines of the trace format.

use std::collections::BTreeMap;

use super::{RecordError, limits};

const HEADER: &[u8] = b"# keel recording, version 1\n";

/// A *label* stands for a tag, until it is given another name.
#[derive(Clone, Copy)]
pub(super) enum Entry {
    Allocate { slot: u64, size: u64, align: u64, label: u32, zeroed: bool },
    Resize { slot: u64, size: u64 },
    Free { slot: u64 },
    Thread(u64),
    FrameEnd,
}

#[derive(Default)]
pub(super) struct Text {
    /// Whole lines that are yet to be written.
    pub(super) lines: Vec<u8>,
    pub(super) operations: u64,
    pub(super) frames: u64,
    cleared_bytes: u64,
    /// Each thread's number in the trace.
    threads: BTreeMap<u64, u64>,
    /// Each label's name, escaped. One that is missing or empty stands for no tag.
    names: BTreeMap<u32, Vec<u8>>,
    /// The name that the trace is under, and its label if that is known.
    tag: Vec<u8>,
    label: Option<u32>,
}

impl Text {
    pub(super) fn new() -> Self {
        Self { lines: HEADER.to_vec(), ..Self::default() }
    }

    pub(super) fn clear(&mut self) {
        self.cleared_bytes += self.lines.len() as u64;
        self.lines.clear();
    }

    /// An error leaves the lines and their counts as they were, and must end the trace.
    #[inline]
    pub(super) fn add(&mut self, entry: Entry) -> Result<(), RecordError> {
        let before = (self.lines.len(), self.operations, self.frames);
        self.append(entry).inspect_err(|_| {
            self.lines.truncate(before.0);
            (self.operations, self.frames) = (before.1, before.2);
        })
    }

    #[inline]
    fn append(&mut self, entry: Entry) -> Result<(), RecordError> {
        let text_limit = limits::text_after(self.operations);
        match entry {
            Entry::Allocate { slot, size, align, label, zeroed } => {
                if self.label.replace(label) != Some(label) {
                    self.enter(label);
                }
                let is_default = align == 1 << size.clamp(1, 16).ilog2();
                let fields = &[slot, size, align][..3 - usize::from(is_default)];
                self.operation(if zeroed { b'z' } else { b'a' }, fields)?;
            }
            Entry::Resize { slot, size } => self.operation(b'r', &[slot, size])?,
            Entry::Free { slot } => self.operation(b'f', &[slot])?,
            Entry::Thread(thread) => {
                let known = self.threads.len() as u64;
                let number = *self.threads.entry(thread).or_insert(known);
                limits::THREADS.check(number + 1)?;
                // A trace starts on thread 0.
                if known != 0 {
                    self.line(b't', &[number]);
                }
            }
            Entry::FrameEnd => {
                self.frames += 1;
                limits::FRAMES.check(self.frames)?;
                self.line(b'n', &[]);
            }
        }
        text_limit.check(self.cleared_bytes + self.lines.len() as u64)
    }

    pub(super) fn name(&mut self, label: u32, name: &[u8]) {
        let escaped = self.names.entry(label).or_default();
        escaped.clear();
        for &byte in name {
            match byte {
                b'\\' | b'\n' | b'\r' | b'\t' => escaped.extend(byte.escape_ascii()),
                _ => escaped.push(byte),
            }
        }
        self.label = None;
    }

    fn enter(&mut self, label: u32) {
        let name = self.names.get(&label).map_or(&[][..], Vec::as_slice);
        if name != self.tag {
            name.clone_into(&mut self.tag);
            self.lines.extend_from_slice(if name.is_empty() { b"# tag" } else { b"# tag " });
            self.lines.extend_from_slice(name);
            self.lines.push(b'\n');
        }
    }

    #[inline]
    fn operation(&mut self, letter: u8, fields: &[u64]) -> Result<(), RecordError> {
        self.operations += 1;
        self.line(letter, fields);
        limits::OPERATIONS.check(self.operations)
    }

    /// Not `write!`: this has to outrun a program that does nothing but allocate.
    #[inline]
    fn line(&mut self, letter: u8, fields: &[u64]) {
        self.lines.push(letter);
        for &field in fields {
            self.lines.push(b' ');
            let (start, mut rest) = (self.lines.len(), field);
            loop {
                self.lines.push(b'0' + (rest % 10) as u8);
                rest /= 10;
                if rest == 0 {
                    break;
                }
            }
            self.lines[start..].reverse();
        }
        self.lines.push(b'\n');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_stops_at_each_limit_and_not_before() {
        let free = Entry::Free { slot: 0 };
        let threads = if cfg!(miri) { 0 } else { (1 << 16) - 1 };
        let threads = (0..threads).map(|thread| (thread, thread)).collect();
        let cases = [
            (Text { operations: 99_999_999, ..Text::default() }, [free; 2], "operations"),
            (Text { frames: 9_999_999, ..Text::default() }, [Entry::FrameEnd; 2], "frames"),
            (
                Text { cleared_bytes: (64 << 20) - 2, ..Text::default() },
                [Entry::FrameEnd; 2],
                "text",
            ),
            (Text { threads, ..Text::default() }, [70_000, 70_001].map(Entry::Thread), "threads"),
        ];
        for (mut text, [last, beyond], what) in cases.into_iter().take(4 - usize::from(cfg!(miri)))
        {
            text.add(last).unwrap();
            let before = (text.lines.clone(), text.operations, text.frames);
            assert!(text.add(beyond).unwrap_err().to_string().contains(what));
            assert_eq!((text.lines, text.operations, text.frames), before);
        }
    }
}
