//! `--report`: a trace as an HTML page, with a map of it on a relocating heap.

use std::alloc::Layout;

use anyhow::{Context, Result};
use mem_defrag::internal::DryHeap;
use mem_defrag::{BlockId, Budget};
use mem_track::Tag;
use mem_track::internal::{TraceBlock, TraceReport};

use crate::trace::{Event, Reader, Summary};

/// A trace that marks no frames is cut into about this many.
const SLICES: u64 = 800;
const SIZE_GROUPS: [(u64, &str); 6] = [
    (64, "up to 64 B"),
    (1 << 10, "64 B to 1 KiB"),
    (16 << 10, "1 to 16 KiB"),
    (256 << 10, "16 to 256 KiB"),
    (4 << 20, "256 KiB to 4 MiB"),
    (u64::MAX, "over 4 MiB"),
];

/// The heap that the map shows.
pub(crate) struct HeapOptions {
    /// `None` for one with room to spare.
    pub(crate) capacity: Option<u64>,
    pub(crate) step_bytes: u64,
}

/// What stands in for tags.
#[derive(Clone, Copy, PartialEq)]
enum Split {
    Tag,
    Thread,
    Size,
}

/// Reads the trace twice: once to learn what it holds, and once to play it. Gives the page, and
/// how many requests the heap refused.
pub(crate) fn report(
    title: &str,
    open: impl Fn() -> Result<Reader<'static>>,
    heap: &HeapOptions,
) -> Result<(TraceReport, u64)> {
    let mut reader = open()?;
    reader.try_for_each(|event| event.map(drop))?;
    let summary = reader.summary();
    let mut player = Player::new(title, summary, reader.tags().len() > 1, heap)?;
    reader.note().inspect(|note| player.report.add_note(note));

    let mut reader = open()?;
    while let Some(event) = reader.next() {
        player.play(event?, reader.tags());
    }
    let refusals = player.refusals;
    Ok((player.finish(), refusals))
}

struct Block {
    counted: TraceBlock,
    /// `None` if the heap had no room.
    placed: Option<BlockId>,
}

struct Player {
    report: TraceReport,
    split: Split,
    heap: DryHeap,
    step: Budget,
    /// By slot.
    blocks: Vec<Option<Block>>,
    refusals: u64,
    operations_in_frame: u64,
    /// How many operations make a frame, if the trace marks none.
    slice: Option<u64>,
}

impl Player {
    fn new(title: &str, summary: Summary, has_tags: bool, options: &HeapOptions) -> Result<Self> {
        let Summary { operations, peak_bytes, peak_blocks, .. } = summary;
        let mut report = TraceReport::new(title);
        let (split, by) = match (has_tags, summary.threads) {
            (true, _) => (Split::Tag, ""),
            (false, 2..) => (Split::Thread, " It has no tags, so the allocating thread stands in."),
            (false, _) => (Split::Size, " It has no tags, so each block's first size stands in."),
        };
        report.add_note(&format!(
            "A trace of {operations} operations.{by} The map shows it played on a relocating heap \
             that moves up to {} KiB a frame.",
            options.step_bytes >> 10
        ));
        let slice = (summary.frames == 0).then(|| operations.div_ceil(SLICES));
        if let Some(slice) = slice {
            report.add_note(&format!("It marks no frames, so one ends every {slice} operations."));
        }
        if split == Split::Thread {
            report.set_tag("thread 0");
        }

        let rounded_peak = peak_bytes.saturating_add(16 * u64::from(peak_blocks));
        let roomy = rounded_peak.saturating_mul(2).saturating_add(64 << 20);
        let capacity = options.capacity.unwrap_or(roomy).min(isize::MAX as u64 / 2) as usize;
        let heap = DryHeap::new(capacity, peak_blocks as usize);
        Ok(Self {
            report,
            split,
            heap: heap.context("there is no memory for the heap's records")?,
            step: Budget::bytes(options.step_bytes.try_into().unwrap_or(usize::MAX)),
            blocks: Vec::new(),
            refusals: 0,
            operations_in_frame: 0,
            slice,
        })
    }

    fn play(&mut self, event: Event, tags: &[String]) {
        match event {
            Event::Allocate { slot, size, align, .. } => self.allocate(slot as usize, size, align),
            Event::Resize { slot, size } => self.resize(slot as usize, size),
            Event::Free { slot } => self.free(slot as usize),
            Event::Thread(thread) if self.split == Split::Thread => {
                return self.report.set_tag(&format!("thread {thread}"));
            }
            Event::Thread(_) => return,
            Event::Tag(0) if self.split != Split::Tag => return,
            Event::Tag(0) => return self.report.set_tag(Tag::UNTAGGED.name()),
            Event::Tag(tag) => return self.report.set_tag(&tags[tag as usize]),
            Event::FrameEnd => return self.end_frame(),
        }
        self.operations_in_frame += 1;
        if self.slice == Some(self.operations_in_frame) {
            self.end_frame();
        }
    }

    fn allocate(&mut self, slot: usize, size: u64, align: u32) {
        if self.split == Split::Size {
            let group = SIZE_GROUPS.partition_point(|&(most, _)| most < size);
            self.report.set_tag(SIZE_GROUPS[group].1);
        }
        let layout = |size| Layout::from_size_align(size, align as usize).ok();
        let layout = size.try_into().ok().and_then(layout);
        let placed = layout.and_then(|layout| self.heap.allocate(layout, true));
        self.refusals += u64::from(placed.is_none());
        if self.blocks.len() <= slot {
            self.blocks.resize_with(slot + 1, || None);
        }
        self.blocks[slot] = Some(Block { counted: self.report.allocate(size), placed });
    }

    fn resize(&mut self, slot: usize, size: u64) {
        let block = self.blocks[slot].as_mut().expect("the reader checks that it is live");
        self.report.resize(&mut block.counted, size);
        if let Some(placed) = block.placed {
            let fits = isize::try_from(size).is_ok() && self.heap.resize(placed, size as usize);
            self.refusals += u64::from(!fits);
        }
    }

    fn free(&mut self, slot: usize) {
        let block = self.blocks[slot].take().expect("the reader checks that it is live");
        self.report.free(block.counted);
        if let Some(placed) = block.placed {
            self.heap.free(placed);
        }
    }

    fn end_frame(&mut self) {
        self.heap.defragment(self.step);
        self.report.end_frame(Some(self.heap.ranges()));
        self.operations_in_frame = 0;
    }

    fn finish(mut self) -> TraceReport {
        if self.operations_in_frame > 0 {
            self.end_frame();
        }
        if let refusals @ 1.. = self.refusals {
            let note = format!("The heap refused {refusals} requests, which the map leaves out.");
            self.report.add_note(&note);
        }
        self.report
    }
}
