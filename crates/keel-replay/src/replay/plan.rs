//! A trace in the form that is played: fixed-size steps, with every decision made beforehand.

use std::alloc::Layout;
use std::collections::HashMap;
use std::time::Duration;

use indicatif::HumanBytes;
use mem_defrag::Budget;

use super::memory::available_bytes;
use super::relay::Turn;
use super::setup::{Home, Setup};
use crate::trace::{self, Cause, Event, Reader, Summary, room};

/// What a fixed-size heap is allowed for each block's header and rounding.
const BLOCK_OVERHEAD: u64 = 64;
/// What it is allowed for its own tables, and so that a small trace never runs out.
const HEAP_SLACK: u64 = 64 << 20;

/// A block's size, its alignment, its home and whether it is frame memory, in one word: the steps
/// and the slot table share the caches with the allocator that is being measured.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Request(pub(super) u64);

impl Request {
    const SIZE_BITS: u32 = 48;
    const HOME_SHIFT: u32 = Self::SIZE_BITS + 5;
    const SIZE: u64 = (1 << Self::SIZE_BITS) - 1;
    const IN_FRAME: u64 = 1 << 63;

    fn new(size: u64, align: u32) -> Self {
        Self(u64::from(align.ilog2()) << Self::SIZE_BITS).resized(size)
    }

    /// No allocator has room for the largest size, so clamping to it changes no outcome.
    pub(super) fn resized(self, size: u64) -> Self {
        Self(self.0 & !Self::SIZE | size.min(Self::SIZE))
    }

    /// An empty block takes one byte, as from `malloc`: `GlobalAlloc` forbids a size of zero.
    pub(super) fn size(self) -> u64 {
        (self.0 & Self::SIZE).max(1)
    }

    pub(super) fn align(self) -> u64 {
        1 << (self.0 >> Self::SIZE_BITS & 31)
    }

    pub(super) fn home(self) -> Home {
        Home((self.0 >> Self::HOME_SHIFT) as u8)
    }

    pub(super) fn at_home(self, home: Home) -> Self {
        Self(self.0 & !(0xff << Self::HOME_SHIFT) | u64::from(home.0) << Self::HOME_SHIFT)
    }

    pub(super) fn in_frame(self) -> bool {
        self.0 & Self::IN_FRAME != 0
    }

    /// `None` if the block is too large for this machine's pointers.
    #[inline]
    pub(super) fn layout(self) -> Option<Layout> {
        Layout::from_size_align(self.size().try_into().ok()?, self.align() as usize).ok()
    }

    /// The most room that the block can take, if it is rounded up to a word and padded.
    pub(super) fn extent(self) -> u64 {
        self.size().next_multiple_of(8) + self.align()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Allocate = 1,
    AllocateZeroed = 2,
    Resize = 4,
    Free = 8,
    EndFrame = 16,
}

impl Action {
    /// As `==`, but a chain of these stays a chain of branches. A jump table is predicted worse.
    #[inline(always)]
    pub(super) fn is(self, other: Self) -> bool {
        self as u8 & other as u8 != 0
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub(super) action: Action,
    pub(super) slot: u32,
    pub(super) request: Request,
}

/// All that a worker needs to play a trace. Steps are always played in the recorded order.
#[derive(Debug)]
pub struct Plan {
    pub(super) steps: Vec<Step>,
    /// The most blocks that are live at once.
    pub slots: u32,
    /// Which thread made which steps.
    pub(super) turns: Vec<Turn>,
    /// Whether each recorded thread is played by a thread of its own. Otherwise one plays them all.
    pub on_threads: bool,
    /// The size of each fixed-size heap: twice the peak of what is live, and some slack.
    pub capacity: u64,
    /// The size of each frame allocator.
    pub frame_budget: u64,
    /// The most that a relocating heap may copy at the end of each frame.
    pub step_bytes: u64,
    /// The time between two frames. It is off the clock, and a heap may use it.
    pub gap: Duration,
    /// The allocators that the steps' homes refer to.
    pub(super) setup: Setup,
}

impl Plan {
    /// What [`step_bytes`](Self::step_bytes) is unless it is set.
    pub const DEFAULT_STEP_BYTES: u64 = 1 << 20;

    pub(super) fn step_budget(&self) -> Budget {
        Budget::bytes(self.step_bytes.try_into().unwrap_or(usize::MAX))
    }
}

/// A trace that has been read.
#[derive(Debug)]
pub struct Workload {
    /// What is played.
    pub plan: Plan,
    /// The trace's totals.
    pub summary: Summary,
    /// The share of allocations that go to a frame allocator, where a contender has one.
    pub frame_share: f64,
    /// What the reader [left out](Reader::note).
    pub note: Option<String>,
}

impl Workload {
    /// Reads a whole trace. Blocks that are freed within their frame become frame memory, in the
    /// order of their allocation, if `frame_budget` still has room for them.
    pub fn read(reader: Reader<'_>, frame_budget: u64) -> Result<Self, trace::Error> {
        Self::read_first(reader, frame_budget, usize::MAX)
    }

    /// As [`read`](Self::read), but it stops after this many frames.
    pub fn read_first(
        mut reader: Reader<'_>,
        frame_budget: u64,
        frames: usize,
    ) -> Result<Self, trace::Error> {
        let mut planner = Planner { frame_budget, ..Planner::default() };
        while planner.frames < frames
            && let Some(event) = reader.next()
        {
            if let Err(cause) = planner.add(event?) {
                let refusal = reader.error_here(cause);
                // More memory would not help a trace that is at fault further on, or is over a
                // limit. Reading alone takes far less memory, so it goes on to find out.
                drop(planner);
                let fault = reader.find_map(Result::err);
                let fault = fault.filter(|fault| !matches!(fault.cause, Cause::OutOfMemory));
                return Err(fault.unwrap_or(refusal));
            }
        }
        let summary = reader.summary();
        let capacity = planner.peak_room.saturating_mul(2).saturating_add(HEAP_SLACK);
        Ok(Self {
            frame_share: planner.frame_blocks as f64 / planner.blocks as f64,
            plan: Plan {
                steps: planner.steps,
                slots: summary.peak_blocks,
                turns: planner.turns,
                on_threads: false,
                capacity,
                frame_budget,
                step_bytes: Plan::DEFAULT_STEP_BYTES,
                gap: Duration::ZERO,
                setup: Setup::default(),
            },
            summary,
            note: reader.note(),
        })
    }

    /// Refuses a trace that needs more memory than this machine has to spare.
    pub fn fits_in_memory(&self) -> Result<(), String> {
        match available_bytes() {
            Some(available) if self.summary.peak_bytes > available => Err(format!(
                "the trace holds {} live at its peak, and this machine has {} available",
                HumanBytes(self.summary.peak_bytes),
                HumanBytes(available),
            )),
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Life {
    /// The step that allocated the block.
    birth: usize,
    request: Request,
    /// The frame memory that it needs if every resize moves it.
    demand: u64,
}

#[derive(Default)]
struct Planner {
    steps: Vec<Step>,
    turns: Vec<Turn>,
    /// The current thread, as the trace names it, and the thread of the last turn.
    thread: u64,
    last_thread: Option<u64>,
    /// Each thread's number in `turns`.
    numbers: HashMap<u64, u32>,
    lives: Vec<Life>,
    frame_budget: u64,
    frames: usize,
    frame_start: usize,
    /// The blocks that were both allocated and freed in this frame.
    brief: Vec<Life>,
    room: u64,
    peak_room: u64,
    blocks: u64,
    frame_blocks: u64,
}

impl Planner {
    fn add(&mut self, event: Event) -> Result<(), Cause> {
        let (action, slot, request) = match event {
            Event::Tag(_) => return Ok(()),
            Event::Thread(thread) => {
                self.thread = thread;
                return Ok(());
            }
            Event::Allocate { slot, size, align, zeroed } => {
                let request = Request::new(size, align);
                // Slots are dense, so a new one comes right after the last.
                if slot as usize == self.lives.len() {
                    room::push(&mut self.lives, Life::default())?;
                }
                self.lives[slot as usize] =
                    Life { birth: self.steps.len(), request, demand: request.extent() };
                self.blocks += 1;
                self.room += request.extent() + BLOCK_OVERHEAD;
                (if zeroed { Action::AllocateZeroed } else { Action::Allocate }, slot, request)
            }
            Event::Resize { slot, size } => {
                let life = &mut self.lives[slot as usize];
                let request = life.request.resized(size);
                self.room = self.room - life.request.extent() + request.extent();
                *life =
                    Life { request, demand: life.demand.saturating_add(request.extent()), ..*life };
                (Action::Resize, slot, request)
            }
            Event::Free { slot } => {
                let life = self.lives[slot as usize];
                self.room -= life.request.extent() + BLOCK_OVERHEAD;
                if life.birth >= self.frame_start {
                    room::push(&mut self.brief, life)?;
                }
                (Action::Free, slot, life.request)
            }
            Event::FrameEnd => {
                self.assign_frame_memory();
                self.frames += 1;
                (Action::EndFrame, 0, Request::default())
            }
        };
        self.peak_room = self.peak_room.max(self.room);
        room::push(&mut self.steps, Step { action, slot, request })?;
        self.extend_turn()
    }

    /// Gives the last step to the current thread.
    fn extend_turn(&mut self) -> Result<(), Cause> {
        let end = self.steps.len();
        match self.turns.last_mut() {
            Some(turn) if self.last_thread == Some(self.thread) => turn.end = end,
            _ => {
                let unused = self.numbers.len() as u32;
                let thread = *self.numbers.entry(self.thread).or_insert(unused);
                room::push(&mut self.turns, Turn { thread, end })?;
                self.last_thread = Some(self.thread);
            }
        }
        Ok(())
    }

    fn assign_frame_memory(&mut self) {
        self.brief.sort_unstable_by_key(|life| life.birth);
        let mut left = self.frame_budget;
        for life in self.brief.drain(..) {
            if let Some(rest) = left.checked_sub(life.demand) {
                left = rest;
                self.steps[life.birth].request.0 |= Request::IN_FRAME;
                self.frame_blocks += 1;
            }
        }
        self.frame_start = self.steps.len();
    }
}
