//! The report of a recorded program.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, Write};
use std::ops::Range;

use mem_defrag::RangeAllocator;

use super::lifetimes::Lifetimes;
use super::map::{self, Map};
use super::page::Page;
use super::timeline::{Sample, Timeline};
use super::{LONGEST_NAME, clip};
use crate::Tag;

const MOST_NOTES: usize = 16;
const LONGEST_NOTE: usize = 500;

/// Makes the same page as a [`Report`](crate::Report), from operations that are fed to it.
///
/// Its memory is bounded, since the caller keeps the live blocks.
///
/// ```
/// let mut report = engine_facade::internal::TraceReport::new("level 1");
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
    timeline: Timeline,
    lifetimes: Lifetimes,
    /// By name, as it was clipped.
    tags: HashMap<String, u8>,
    tag: u8,
    /// The open frame, by tag. There is one for every `u8`, so another report's block does no harm.
    samples: Vec<Sample>,
    holes: Vec<Range<u64>>,
}

/// A live block of a [`TraceReport`]. One that is never given back counts as still live.
#[derive(Debug)]
pub struct TraceBlock {
    size: u64,
    born: u64,
    tag: u8,
}

impl TraceReport {
    /// An empty report.
    #[must_use]
    pub fn new(title: &str) -> Self {
        let mut report = Self {
            title: clip(title, LONGEST_NAME),
            notes: Vec::new(),
            timeline: Timeline::new(),
            lifetimes: Lifetimes::default(),
            tags: HashMap::new(),
            tag: 0,
            samples: vec![Sample::default(); Tag::COUNT],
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
    ///
    /// There is room for 254 names, told apart by their first 200 characters. Any more share one
    /// tag, named `(other tags)`.
    pub fn set_tag(&mut self, name: &str) {
        let known = |name: &str| self.tags.get(name).copied();
        self.tag = match known(name).or_else(|| known(&clip(name, LONGEST_NAME))) {
            Some(tag) => tag,
            None if self.tags.len() < Tag::COUNT - 1 || name == Tag::OTHER.name() => {
                let tag = self.tags.len() as u8;
                self.tags.insert(clip(name, LONGEST_NAME), tag);
                self.timeline.add_series(name);
                tag
            }
            None => return self.set_tag(Tag::OTHER.name()),
        };
    }

    /// Counts a new block of `size` bytes.
    #[must_use = "a block that is not freed counts as still live"]
    pub fn allocate(&mut self, size: u64) -> TraceBlock {
        self.lifetimes.allocate(size);
        self.count_call(self.tag, 0, size);
        TraceBlock { size, born: self.timeline.frames, tag: self.tag }
    }

    /// Counts a change of size. The block keeps its tag and its age.
    pub fn resize(&mut self, block: &mut TraceBlock, size: u64) {
        self.lifetimes.resize(block.size, size);
        self.count_call(block.tag, block.size, size);
        block.size = size;
    }

    /// Counts the end of a block.
    pub fn free(&mut self, block: TraceBlock) {
        self.lifetimes.free(block.size, self.timeline.frames.saturating_sub(block.born));
        let sample = &mut self.samples[usize::from(block.tag)];
        sample.live = sample.live.saturating_sub(block.size);
    }

    fn count_call(&mut self, tag: u8, old_size: u64, new_size: u64) {
        let sample = &mut self.samples[usize::from(tag)];
        sample.live = sample.live.saturating_sub(old_size).saturating_add(new_size);
        sample.held.peak = sample.held.peak.max(sample.live);
        sample.calls += 1;
    }

    /// Ends a frame. If the blocks are also played on a `heap`, the page has a map of it.
    pub fn end_frame(&mut self, heap: Option<&RangeAllocator>) {
        self.timeline.add_frame(&self.samples, || {
            heap.map(|heap| Map::draw(heap.defrag_stats(), heap.largest_holes(&mut self.holes)))
        });
        for sample in &mut self.samples[..self.tags.len()] {
            (sample.held.peak, sample.calls) = (sample.live, 0);
        }
    }

    /// Writes the page for the frames that have ended. It is under 5 MiB, and needs no other file.
    ///
    /// # Errors
    ///
    /// If `out` fails. The report is unchanged, and can be written again.
    pub fn write_html(&self, out: impl Write) -> io::Result<()> {
        let Self { title, notes, timeline, lifetimes, .. } = self;
        Page { title, notes, timeline, lifetimes: Some(lifetimes) }.write(out)
    }
}

impl fmt::Debug for TraceReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TraceReport")
            .field("title", &self.title)
            .field("frames", &self.timeline.frames)
            .finish_non_exhaustive()
    }
}
