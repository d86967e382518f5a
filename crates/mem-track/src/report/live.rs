//! The report of the running program.

use std::fmt;
use std::io::{self, Write};
use std::ops::Range;

use mem_defrag::SharedHeap;

use super::history::History;
use super::lifetimes::Sampled;
use super::map::{self, Map};
use super::page::Page;
use super::roster::Roster;
use super::timeline::{Held, Sample};
use super::times::TimeSpent;
use super::{LONGEST_NAME, clip};
use crate::Tag;
use crate::breakdown::Breakdown;
use crate::current::{NotTracked, as_tools};
use crate::sites::CodeLine;

/// The tag of an engine's frame memory. The report shows what each frame used of it.
pub const FRAME_MEMORY: &str = "(frame memory)";

/// Whose figures a series has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    FrameMemory,
    Tag(Tag),
}

/// What a game's loop knows of a frame that has ended, and no tag counts.
#[derive(Clone, Copy, Debug)]
pub struct FrameFigures<'a> {
    /// The frame's number, counted from 1.
    pub number: u64,
    /// The most bytes of frame memory that it held at once.
    pub frame_peak: usize,
    /// The bytes of frame memory that it was meant to stay within.
    pub frame_budget: usize,
    /// The relocating heap, of which the report draws a map.
    pub heap: &'a SharedHeap,
    /// Live bytes on the global allocator that the caller has counted, by tag. They are shown if
    /// there is no [`Tracked`](crate::Tracked) to count them.
    pub counted: &'a [(Tag, usize)],
}

/// Collects this program's memory use frame by frame, and writes it as one HTML file.
///
/// The page opens with its findings: what keeps growing, what allocates in each frame, and which
/// budget is near. It has a flame graph of call sites between any two of up to 128 frames, and a table
/// from the resident size down to each tag. It also shows
/// memory by [`Tag`] with budgets, heap calls per frame with their spikes, sizes
/// and lifetimes, a map of a relocating heap, and [each frame's time](Self::add_time). Without
/// [`Tracked`](crate::Tracked) it shows what it can, and says what is missing.
///
/// ```
/// use mem_track::{Report, Tracked, end_frame};
///
/// #[global_allocator]
/// static HEAP: Tracked<std::alloc::System> = Tracked::new(std::alloc::System);
///
/// let mut report = Report::begin("My game");
/// for _ in 0..100 {
///     end_frame(|warning| eprintln!("{warning}"));
///     report.add_frame(None);
/// }
/// let mut html = Vec::new(); // Or a `File`.
/// report.write_html(&mut html)?;
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// While there is a report, threads take four times as many samples. Nothing that it keeps grows with
/// the number of frames, calls or tags. Its own memory is left out of the page, and no
/// [`NoAlloc`](crate::NoAlloc) guard counts what `add_frame` takes.
///
/// # Findings
///
/// | Finding | When | First comes |
/// |---|---|---|
/// | Growth | A line or a tag reaches new heights until late in the run, and never falls by a quarter of its gain. A load, or a cache that levels off, is none. | The largest gain |
/// | Churn | A line allocates at least once in two frames all through the run, and frees most of it. | The program's own lines, before those that call a downloaded crate |
/// | Budget | A tag broke its budget, or used 80% of it. | A broken one |
///
/// The worst of each kind is listed first, and then up to two more. The first tenth of the frames is taken
/// to be loading. With fewer than eight frames, the findings are the lines that hold and allocate the
/// most. A trace has no call sites, so its findings name tags.
///
/// # Panels
///
/// | Panel | Shows | Needs |
/// |---|---|---|
/// | Call sites | A flame graph and a table of lines, between two frames that you choose: bytes held, bytes gained, allocations, or bytes allocated | `Tracked` |
/// | Where the memory is | [The table](crate::Breakdown) from resident size down to tags, near the fullest frame and at the end | A running program |
/// | Time per frame | Each frame's ticks, updates, upkeep and sleep, the page faults inside it, and the slowest frames | An `Engine`, which the report makes time its frames from the second on. Any other loop calls `add_time`. |
/// | Memory by tag | Each tag's peak by frame, its budget, and the frames that broke it | `Tracked`, or it has only `Mem`, `Tagged` and Keel's own allocators |
/// | Relocating heap | Blocks and holes in the picked frame, and over all frames | An `Engine`, or a trace |
/// | Heap calls per frame | Allocations and resizes (through `Tagged` and a `Level` too), the spikes, and the tag behind each | `Tracked` |
/// | Sizes and lifetimes | Blocks by size, and by how many frames they lived | `Tracked` |
///
/// One slider picks the frame for the panels below it, by pointer or by the arrow keys, and **Play** runs it. A
/// link that ends in `#frame=785` opens there.
///
/// # Limits
///
/// These limits keep it small and each `add_frame` short:
///
/// | Beyond | What happens |
/// |---|---|
/// | 128 frames | Call sites are kept for 128 frames at about equal distances, and those are the ones to compare. |
/// | 2,000 stacks, or 640 KiB of them | The least important are shown as one. |
/// | 800 frames | Frames merge into columns. A column has the worst of its frames, and the map of its first. Its time is that of the frame with the most work, with the longest upkeep and the most page faults of any. |
/// | 32 tags | The rest are listed, and charted as one. Broken budgets come first, and then the largest. |
/// | 255 tags | The rest, in the same order, are listed as one: `(other tags)`. A tag that rises into the list leaves its earlier frames there. |
/// | 4,096 holes | The map spreads the smaller ones evenly, and says so. |
/// | 200 characters of a name | It is cut. |
pub struct Report {
    title: String,
    roster: Roster<Source>,
    /// `None` without `Tracked`.
    lifetimes: Option<Sampled>,
    history: History,
    holes: Vec<Range<u64>>,
}

static_assertions::assert_impl_all!(Report: Send);

impl Report {
    /// Begins to collect. Sizes and lifetimes are estimates, of blocks allocated or freed from now on.
    #[must_use]
    pub fn begin(title: &str) -> Self {
        as_tools(|| Self {
            title: clip(title, LONGEST_NAME),
            roster: Roster::new(),
            lifetimes: NotTracked::check().ok().map(|()| Sampled::begin()),
            history: History::begin(),
            holes: map::hole_buffer(),
        })
    }

    /// Adds the frame that has just ended, in time that grows with the number of tags in use and
    /// not with the number of blocks. Ever fewer frames also read every call site's figures.
    ///
    /// Call it once after each [`end_frame`](crate::end_frame).
    pub fn add_frame(&mut self, engine: Option<FrameFigures<'_>>) {
        as_tools(|| {
            if let Some(engine) = engine.filter(|_| self.roster.timeline.frames == 0) {
                self.roster.timeline.first_frame = engine.number;
            }
            self.take_samples(engine);
            self.roster.end_frame(|| {
                let heap = engine?.heap;
                Some(Map::draw(heap.defrag_stats(), heap.largest_holes(&mut self.holes)))
            });
            self.history.add_frame(self.roster.timeline.frames, self.roster.timeline.live);
        });
    }

    /// Says where the time went in the frame that was added last. A second call for the same
    /// frame replaces the first. Before the first frame it does nothing.
    ///
    /// ```
    /// # use std::time::Instant;
    /// # use mem_track::{Report, TimeSpent, end_frame};
    /// let mut report = Report::begin("My game");
    /// let began = Instant::now();
    /// // The game's frame goes here.
    /// let updates = began.elapsed();
    /// end_frame(|warning| eprintln!("{warning}"));
    /// report.add_frame(None);
    /// report.add_time(TimeSpent { updates, ..TimeSpent::default() });
    /// ```
    pub fn add_time(&mut self, spent: TimeSpent) {
        self.roster.timeline.add_time(spent);
    }

    fn take_samples(&mut self, engine: Option<FrameFigures<'_>>) {
        if let Some(engine) = engine {
            self.roster.add(Source::FrameMemory, frame_sample(engine), || FRAME_MEMORY.to_owned());
        }
        let is_shown = |tag: &Tag| engine.is_none() || tag.with_name(|name| name != FRAME_MEMORY);
        // `Tracked` would have counted these under their tags.
        let uncounted =
            engine.filter(|_| self.lifetimes.is_none()).map_or(&[][..], |engine| engine.counted);
        for tag in Tag::in_use().filter(|&tag| tag != Tag::TOOLS).filter(is_shown) {
            let mut sample = tag_sample(tag);
            for &(_, live) in uncounted.iter().filter(|counted| counted.0 == tag) {
                sample.live += live as u64;
                sample.held.peak = sample.held.peak.max(sample.live);
            }
            self.roster.add(Source::Tag(tag), sample, || tag.to_string());
        }
    }

    /// Writes the page for the frames so far, in time that grows with the program's debug info, which
    /// names the call sites. The page is under 5 MiB, and needs no other file.
    ///
    /// # Errors
    ///
    /// If `out` fails. The report is unchanged, and can be written again.
    pub fn write_html(&self, out: impl Write) -> io::Result<()> {
        let (lifetimes, timeline) =
            (self.lifetimes.as_ref().map(Sampled::so_far), &self.roster.timeline);
        let (sums, stacks, notes) = as_tools(|| {
            let fullest = self.history.fullest.clone();
            let fullest =
                fullest.map(|(frames, all)| (Some(timeline.first_frame + (frames - 1)), all));
            // Before the debug info is read, which would be most of the table.
            let sums = Vec::from_iter(fullest.into_iter().chain([(None, Breakdown::now())]));
            let stacks = lifetimes.is_some().then(|| self.history.named());
            let note = stacks.iter().filter(|stacks| stacks.lacks_lines());
            let notes =
                Vec::from_iter(note.map(|_| format!("Source {}.", CodeLine::NO_DEBUG_INFO)));
            (sums, stacks, notes)
        });
        let (lifetimes, stacks) = (lifetimes.as_ref(), stacks.as_ref());
        Page { notes: &notes, lifetimes, stacks, sums: &sums, ..Page::new(&self.title, timeline) }
            .write(out)
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Report")
            .field("title", &self.title)
            .field("frames", &self.roster.timeline.frames)
            .finish_non_exhaustive()
    }
}

fn tag_sample(tag: Tag) -> Sample {
    let (usage, budget) = (tag.last_frame(), tag.budget().map(|limit| limit.bytes() as u64));
    let held = Held { peak: usage.peak as u64, budget, broke_budget: tag.broke_budget() };
    Sample { live: usage.live as u64, calls: usage.calls as u64, held }
}

fn frame_sample(engine: FrameFigures<'_>) -> Sample {
    let (live, budget) = (engine.frame_peak as u64, engine.frame_budget as u64);
    let held = Held { peak: live, budget: Some(budget), broke_budget: live > budget };
    Sample { live, calls: 0, held }
}
