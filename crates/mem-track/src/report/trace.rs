//! The report of a recorded program.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, Write};
use std::ops::Range;

use mem_defrag::RangeAllocator;

use super::lifetimes::Lifetimes;
use super::map::{self, Map};
use super::page::Page;
use super::roster::Roster;
use super::timeline::Sample;
use super::{LONGEST_NAME, clip};
use crate::Tag;

const MOST_NOTES: usize = 16;
const LONGEST_NOTE: usize = 500;

/// Makes the same page as a [`Report`](crate::Report), from operations that are fed to it.
///
/// Its memory grows only with the tags' names, since the caller keeps the live blocks.
///
/// ```
/// let mut report = mem_track::internal::TraceReport::new("level 1");
/// report.set_tag("audio");
/// let mut samples = report.allocate(4096);
/// report.end_frame(None);
/// report.resize(&mut samples, 8192);
/// report.free(samples);
/// report.end_frame(None);
/// report.write_html(std::io::sink())?;
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct TraceReport {
    title: String,
    notes: Vec<String>,
    roster: Roster<usize>,
    lifetimes: Lifetimes,
    /// Each name's index in `tags`.
    numbers: HashMap<String, usize>,
    tags: Vec<TraceTag>,
    /// The tags that have a block, or had one in the open frame.
    busy: Vec<usize>,
    tag: usize,
    holes: Vec<Range<u64>>,
}

struct TraceTag {
    name: String,
    /// Of the open frame.
    sample: Sample,
    is_busy: bool,
}

/// A live block of a [`TraceReport`]. One that is never given back counts as still live.
#[derive(Debug)]
pub struct TraceBlock {
    size: u64,
    born: u64,
    tag: usize,
}

impl TraceReport {
    /// An empty report.
    #[must_use]
    pub fn new(title: &str) -> Self {
        let mut report = Self {
            title: clip(title, LONGEST_NAME),
            notes: Vec::new(),
            roster: Roster::new(),
            lifetimes: Lifetimes::default(),
            numbers: HashMap::new(),
            tags: Vec::new(),
            busy: Vec::new(),
            tag: 0,
            holes: map::hole_buffer(),
        };
        report.set_tag(Tag::UNTAGGED.name());
        report
    }

    /// Adds a line under the page's title. The first 16 are kept, up to 500 characters of each.
    pub fn add_note(&mut self, note: &str) {
        if self.notes.len() < MOST_NOTES {
            self.notes.push(clip(note, LONGEST_NOTE));
        }
    }

    /// Counts the blocks that are allocated from now on under `name`.
    pub fn set_tag(&mut self, name: &str) {
        self.tag = self.numbers.get(name).copied().unwrap_or_else(|| {
            self.numbers.insert(name.to_owned(), self.tags.len());
            self.tags.push(TraceTag {
                name: name.into(),
                sample: Sample::default(),
                is_busy: false,
            });
            self.tags.len() - 1
        });
    }

    /// Counts a new block of `size` bytes.
    #[must_use = "a block that is not freed counts as still live"]
    pub fn allocate(&mut self, size: u64) -> TraceBlock {
        self.lifetimes.allocate(size);
        self.count_call(self.tag, 0, size);
        TraceBlock { size, born: self.roster.timeline.frames, tag: self.tag }
    }

    /// Counts a change of size. The block keeps its tag and its age.
    pub fn resize(&mut self, block: &mut TraceBlock, size: u64) {
        self.lifetimes.resize(block.size, size);
        self.count_call(block.tag, block.size, size);
        block.size = size;
    }

    /// Counts the end of a block.
    pub fn free(&mut self, block: TraceBlock) {
        self.lifetimes.free(block.size, self.roster.timeline.frames.saturating_sub(block.born));
        if let Some(TraceTag { sample, .. }) = self.tags.get_mut(block.tag) {
            sample.live = sample.live.saturating_sub(block.size);
        }
    }

    fn count_call(&mut self, tag: usize, old_size: u64, new_size: u64) {
        // Another report's block does no harm.
        let Some(TraceTag { sample, is_busy, .. }) = self.tags.get_mut(tag) else { return };
        if !std::mem::replace(is_busy, true) {
            self.busy.push(tag);
        }
        sample.live = sample.live.saturating_sub(old_size).saturating_add(new_size);
        sample.held.peak = sample.held.peak.max(sample.live);
        sample.calls += 1;
    }

    /// Ends a frame. If the blocks are also played on a `heap`, the page has a map of it.
    pub fn end_frame(&mut self, heap: Option<&RangeAllocator>) {
        self.busy.retain(|&tag| {
            let TraceTag { name, sample, is_busy } = &mut self.tags[tag];
            self.roster.add(tag, *sample, || name.clone());
            (sample.held.peak, sample.calls, *is_busy) = (sample.live, 0, sample.live != 0);
            *is_busy
        });
        self.roster.end_frame(|| {
            heap.map(|heap| Map::draw(heap.defrag_stats(), heap.largest_holes(&mut self.holes)))
        });
    }

    /// Writes the page for the frames that have ended. It is under 5 MiB, and needs no other file.
    ///
    /// # Errors
    ///
    /// If `out` fails. The report is unchanged, and can be written again.
    pub fn write_html(&self, out: impl Write) -> io::Result<()> {
        let Self { title, notes, roster: Roster { timeline, .. }, lifetimes, .. } = self;
        Page { notes, lifetimes: Some(lifetimes), ..Page::new(title, timeline) }.write(out)
    }
}

impl fmt::Debug for TraceReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TraceReport")
            .field("title", &self.title)
            .field("frames", &self.roster.timeline.frames)
            .finish_non_exhaustive()
    }
}
