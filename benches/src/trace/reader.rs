//! Joins lines, syntax and ledger into a stream of events.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::ledger::Ledger;
use super::lines::Lines;
use super::{Cause, Error, Event, Limits, Summary, syntax};

/// A trace's events, in order. The first error is the last item.
pub struct Reader<'a> {
    file: String,
    lines: Lines<'a>,
    ledger: Ledger,
    limits: Limits,
    ended: bool,
}

impl<'a> Reader<'a> {
    /// Reads the file at `path`.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let file = path.display().to_string();
        match File::open(path) {
            Ok(source) => Self::new(&file, source),
            Err(error) => Err(Error { file, line: None, cause: Cause::Io(error) }),
        }
    }

    /// Reads `source`, and calls it `name` in errors.
    pub fn new(name: &str, source: impl Read + 'a) -> Result<Self, Error> {
        let file = name.to_owned();
        let lines = Lines::new(source).map_err(|cause| {
            let line = (!matches!(cause, Cause::Io(_))).then_some(1);
            Error { file: file.clone(), line, cause }
        })?;
        Ok(Self { file, lines, ledger: Ledger::default(), limits: Limits::default(), ended: false })
    }

    /// Replaces the default limits.
    #[must_use]
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Totals of what has been read so far.
    pub fn summary(&self) -> Summary {
        self.ledger.summary
    }

    fn next_event(&mut self) -> Result<Option<Event>, Cause> {
        let operations = self.ledger.summary.operations;
        while let Some(text) = self.lines.next(self.limits.line_bytes)? {
            let line = syntax::parse(text)?;
            let earned = operations.saturating_mul(Limits::TEXT_PER_OPERATION);
            if self.lines.bytes.saturating_sub(earned) > self.limits.spare_text {
                return Err(Cause::TooMuchText);
            }
            if let Some(line) = line {
                return self.ledger.enter(line, &self.limits).map(Some);
            }
        }
        if operations == 0 { Err(Cause::Empty) } else { Ok(None) }
    }
}

impl Iterator for Reader<'_> {
    type Item = Result<Event, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ended {
            return None;
        }
        let event = self.next_event().map_err(|cause| Error {
            file: self.file.clone(),
            line: (!matches!(cause, Cause::Empty)).then_some(self.lines.number),
            cause: self.lines.root_of(cause),
        });
        self.ended = !matches!(event, Ok(Some(_)));
        event.transpose()
    }
}

impl fmt::Debug for Reader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (file, line) = (&self.file, &self.lines.number);
        f.debug_struct("Reader").field("file", file).field("line", line).finish_non_exhaustive()
    }
}
