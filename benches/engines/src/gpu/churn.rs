//! Streams meshes in and out while they move, with several frames in flight.

use std::collections::{BTreeSet, VecDeque};
use std::fmt;
use std::ops::Range;
use std::rc::Rc;
use std::sync::mpsc;

use fastrand::Rng;
use mem_defrag::{BlockId, MoveOutcome, PendingMove};
use wgpu::{Buffer, BufferUsages, Device, MapMode, PollType, Queue, SubmissionIndex};

use super::meshes::{FRAMES_IN_FLIGHT, Meshes, buffer};

/// The buffer starts at this size, and grows by a quarter whenever a mesh is refused,
const FIRST_CAPACITY: u64 = 256 << 10;
/// up to this.
const MOST_CAPACITY: u64 = 2 << 20;
/// Meshes stream in up to this, which leaves them room to step aside.
const MOST_LIVE: u64 = MOST_CAPACITY / 8 * 7;
/// Of vertices, of 16-bit indices and their triangles, and of plain bytes.
const STRIDES: [u64; 7] = [12, 20, 24, 2, 6, 1, 7];
/// Streaming comes in bursts, with pauses as long between them.
const BURST: usize = 30;
const BUSY_FRAMES: usize = 9 * BURST;
const MOST_FRAMES: usize = 3000;

/// A deliberate mistake, which the check must notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    None,
    /// The move with this number is confirmed but never copied.
    NoCopy(usize),
    /// Blocks are written where `get` says, so their moves go ahead.
    UnannouncedWrites,
}

/// Why a run failed.
pub(super) enum Stop {
    WrongBytes { frame: usize, range: Range<u64> },
    Other(String),
}

impl<E: std::error::Error> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Other(error.to_string())
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WrongBytes { frame, range } => {
                write!(f, "frame {frame}: wrong bytes in {range:?}")
            }
            Self::Other(why) => f.write_str(why),
        }
    }
}

#[derive(Default)]
pub(super) struct Tally {
    frames: usize,
    bytes_checked: usize,
    pub(super) odd_sizes: usize,
    /// How often the buffer grew while moves were pending.
    pub(super) grown_in_flight: usize,
    begun: usize,
    arrived: usize,
    /// The numbers of the moves that arrived and were their block's first. The bytes of a later
    /// one may be at its destination already.
    pub(super) first_moves: Vec<usize>,
    pub(super) cancelled: usize,
    pub(super) freed_in_flight: usize,
    pub(super) written_in_flight: usize,
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { frames, begun, arrived, cancelled, freed_in_flight, written_in_flight, .. } =
            self;
        write!(
            f,
            "compact after {frames} frames, {} MiB checked; of {begun} moves, {arrived} arrived, \
             {cancelled} were cancelled, {freed_in_flight} lost their block and \
             {written_in_flight} were overtaken by a write; {} sizes were no multiple of 4, and the \
             buffer grew {} times while moves were pending",
            self.bytes_checked >> 20,
            self.odd_sizes,
            self.grown_in_flight
        )
    }
}

struct Mesh {
    id: BlockId,
    stride: u64,
    bytes: Rc<[u8]>,
}

struct Moving {
    pending: PendingMove,
    number: usize,
    is_first: bool,
}

/// A frame that the GPU may still be working on.
struct Submitted {
    frame: usize,
    submission: Option<SubmissionIndex>,
    moves: Vec<Moving>,
    /// The whole buffer at the frame's end, and what each block should hold then.
    readback: Buffer,
    expected: Vec<(Range<u64>, Rc<[u8]>)>,
}

pub(super) struct Churn<'a> {
    device: &'a Device,
    queue: &'a Queue,
    fault: Fault,
    dice: Rng,
    meshes: Meshes,
    live: Vec<Mesh>,
    ever_moved: BTreeSet<BlockId>,
    in_flight: VecDeque<Submitted>,
    tally: Tally,
}

impl<'a> Churn<'a> {
    pub(super) fn new(device: &'a Device, queue: &'a Queue, fault: Fault) -> Self {
        Self {
            device,
            queue,
            fault,
            dice: Rng::with_seed(1),
            meshes: Meshes::new(device, FIRST_CAPACITY),
            live: Vec::new(),
            ever_moved: BTreeSet::new(),
            in_flight: VecDeque::new(),
            tally: Tally::default(),
        }
    }

    pub(super) fn run(mut self) -> Result<Tally, Stop> {
        for frame in 0..MOST_FRAMES {
            let busy = frame < BUSY_FRAMES;
            if busy && (frame / BURST).is_multiple_of(2) {
                self.stream()?;
            }
            if busy {
                self.edit();
            }
            // A readback comes next, so no write or free can hide a missing copy.
            if self.in_flight.len() == FRAMES_IN_FLIGHT as usize {
                self.retire(busy)?;
            }
            self.meshes.ranges.next_frame();
            let settled = self.submit(frame);
            if !busy && settled && self.in_flight.iter().all(|frame| frame.moves.is_empty()) {
                return self.finish(frame + 1);
            }
        }
        Err(Stop::Other(format!("still moving after {MOST_FRAMES} frames")))
    }

    fn random_bytes(&mut self, len: usize) -> Rc<[u8]> {
        let mut bytes = vec![0; len];
        self.dice.fill(&mut bytes);
        bytes.into()
    }

    fn stream(&mut self) -> Result<(), Stop> {
        for _ in 0..self.live.len() / 25 {
            let mesh = self.live.swap_remove(self.dice.usize(..self.live.len()));
            self.meshes.ranges.free(mesh.id)?;
        }
        // The world fills up bit by bit, so that the buffer also grows while meshes move.
        for _ in 0..20 {
            let (stride, most_bytes) =
                (STRIDES[self.dice.usize(..STRIDES.len())], 64 << self.dice.u32(..10));
            let len = self.dice.u64(1..=most_bytes).next_multiple_of(stride);
            if self.meshes.ranges.defrag_stats().used + len > MOST_LIVE {
                break;
            }
            let bytes = self.random_bytes(len as usize);
            if let Some(id) = self.meshes.add(self.queue, &bytes, stride) {
                self.tally.odd_sizes += usize::from(!len.is_multiple_of(4));
                self.live.push(Mesh { id, stride, bytes });
            } else if self.meshes.buffer.size() < MOST_CAPACITY {
                let size = (self.meshes.buffer.size() / 4 * 5).min(MOST_CAPACITY);
                self.meshes.resize(self.device, self.queue, size);
                let is_moving = self.in_flight.iter().any(|frame| !frame.moves.is_empty());
                self.tally.grown_in_flight += usize::from(is_moving);
            }
        }
        Ok(())
    }

    fn edit(&mut self) {
        for _ in 0..self.live.len() / 50 {
            let at = self.dice.usize(..self.live.len());
            let (mesh, bytes) = (self.live[at].id, self.random_bytes(self.live[at].bytes.len()));
            if self.fault == Fault::UnannouncedWrites {
                self.meshes.write_at(self.queue, self.range(mesh), &bytes);
            } else {
                self.meshes.write(self.queue, mesh, &bytes);
            }
            self.live[at].bytes = bytes;
        }
    }

    fn range(&self, mesh: BlockId) -> Range<u64> {
        self.meshes.ranges.get(mesh).expect("the mesh is live")
    }

    /// Submits a step's copies and a readback, and says whether compaction has settled.
    fn submit(&mut self, frame: usize) -> bool {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let (begun, step) = self.meshes.plan();
        let mut moves = Vec::new();
        for pending in begun {
            let number = self.tally.begun;
            self.tally.begun += 1;
            if self.fault != Fault::NoCopy(number) {
                self.meshes.copy(&mut encoder, &pending);
            }
            moves.push(Moving { is_first: self.ever_moved.insert(pending.block), pending, number });
        }
        let size = self.meshes.buffer.size();
        let readback = buffer(self.device, size, BufferUsages::MAP_READ);
        encoder.copy_buffer_to_buffer(&self.meshes.buffer, 0, &readback, 0, size);
        let submission = self.queue.submit([encoder.finish()]);
        let expected = self.live.iter().map(|mesh| {
            let range = self.range(mesh.id);
            assert!(range.start.is_multiple_of(mesh.stride), "{range:?} is off its stride");
            (range, mesh.bytes.clone())
        });
        let expected = expected.collect();
        self.in_flight.push_back(Submitted { frame, submission, moves, readback, expected });
        step.settled
    }

    /// Waits for the oldest frame, checks its bytes and ends its moves.
    fn retire(&mut self, cancel_some: bool) -> Result<(), Stop> {
        let done = self.in_flight.pop_front().expect("a frame is in flight");
        let (sender, mapped) = mpsc::channel();
        done.readback.map_async(MapMode::Read, .., move |result| _ = sender.send(result));
        self.device.poll(PollType::Wait { submission_index: done.submission, timeout: None })?;
        mapped.try_recv()??;
        let view = done.readback.get_mapped_range(..)?;
        for (range, bytes) in done.expected {
            if view[range.start as usize..][..bytes.len()] != *bytes {
                return Err(Stop::WrongBytes { frame: done.frame, range });
            }
            self.tally.bytes_checked += bytes.len();
        }
        done.moves.into_iter().for_each(|moving| self.end_move(moving, cancel_some));
        Ok(())
    }

    fn end_move(&mut self, Moving { pending, number, is_first }: Moving, may_cancel: bool) {
        let ranges = &mut self.meshes.ranges;
        if may_cancel && self.dice.u8(..10) == 0 {
            self.tally.cancelled += 1;
            return ranges.cancel(pending).expect("the move is this allocator's");
        }
        let outcome = ranges.confirm(pending).expect("the move is this allocator's");
        match outcome {
            MoveOutcome::Freed => self.tally.freed_in_flight += 1,
            MoveOutcome::Stayed => self.tally.written_in_flight += 1,
            MoveOutcome::Moved => {
                self.tally.arrived += 1;
                self.tally.first_moves.extend(is_first.then_some(number));
            }
        }
    }

    /// Shrinks the buffer to the meshes, and checks them once more.
    fn finish(mut self, frames: usize) -> Result<Tally, Stop> {
        self.meshes.resize(self.device, self.queue, 0);
        self.submit(frames);
        while !self.in_flight.is_empty() {
            self.retire(false)?;
        }
        // A mesh's alignment is at most 4 strides, and its size is rounded up by less than 4.
        let padded = self.live.iter().map(|mesh| mesh.bytes.len() as u64 + 4 * mesh.stride + 4);
        let (most, size) = (padded.sum::<u64>(), self.meshes.buffer.size());
        if size > most {
            return Err(Stop::Other(format!("the buffer has {size} bytes, and {most} would do")));
        }
        Ok(Tally { frames, ..self.tally })
    }
}
