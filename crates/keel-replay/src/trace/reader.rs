//! Joins lines, syntax and ledger into a stream of events.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::ledger::Ledger;
use super::lines::Lines;
use super::tags::Tags;
use super::{Cause, Error, Event, Limits, Summary, syntax};

/// A trace's events, in order. The first error is the last item.
pub struct Reader<'a> {
    file: String,
    lines: Lines<'a>,
    ledger: Ledger,
    tags: Tags,
    limits: Limits,
    ended: bool,
}

impl<'a> Reader<'a> {
    /// Reads the file at `path`.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::open_through(path, |file| file)
    }

    /// Reads the file at `path` through what `wrap` makes of it.
    pub fn open_through<R: Read + 'a>(
        path: &Path,
        wrap: impl FnOnce(File) -> R,
    ) -> Result<Self, Error> {
        let file = path.display().to_string();
        match File::open(path) {
            Ok(source) => Self::new(&file, wrap(source)),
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
        let (ledger, tags) = (Ledger::default(), Tags::new());
        Ok(Self { file, lines, ledger, tags, limits: Limits::default(), ended: false })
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

    /// The names of the tags so far, indexed by [`Event::Tag`]. The first is empty.
    pub fn tags(&self) -> &[String] {
        &self.tags.names
    }

    /// What the user should be told once the trace is read: that it is a recording cut short.
    pub fn note(&self) -> Option<String> {
        let (file, line) = (&self.file, self.lines.number);
        self.lines.cut_short.then(|| {
            format!("{file}:{line}: the recording is cut short here; the lines before it are used")
        })
    }

    /// An error at the line that was read last, for a caller that cannot use that line's event.
    pub fn error_here(&self, cause: Cause) -> Error {
        Error { file: self.file.clone(), line: Some(self.lines.number), cause }
    }

    fn next_event(&mut self) -> Result<Option<Event>, Cause> {
        let operations = self.ledger.summary.operations;
        while let Some(text) = self.lines.next(self.limits.line_bytes)? {
            let (line, tag) = (syntax::parse(text)?, self.tags.enter(text));
            let earned = operations.saturating_mul(Limits::TEXT_PER_OPERATION);
            if self.lines.bytes.saturating_sub(earned) > self.limits.spare_text {
                return Err(Cause::TooMuchText);
            }
            if let Some(tag) = tag {
                return Ok(Some(Event::Tag(tag)));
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
