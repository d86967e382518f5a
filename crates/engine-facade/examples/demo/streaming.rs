//! Assets that stream through a heap which is too small to survive without defragmentation.

use std::fmt;

use engine_facade::collections::{DefaultHashBuilder, FixedMap, StringId, TreeMap};
use engine_facade::mem_alloc::AllocError;
use engine_facade::mem_defrag::{Budget, DefragStats, HeapBox, SharedHeap};
use engine_facade::{BoxedError, Engine, EngineBuilder, Frame, Mem, Subsystem};

use crate::game::rules::dice::Dice;

/// About three minutes of play.
pub(crate) const FRAMES: u64 = 10_000;
const HEAP_BYTES: usize = 32 << 20;
/// Assets are evicted to stay under this, so the heap is never full.
const RESIDENT_BYTES: usize = HEAP_BYTES / 100 * 85;
const SMALLEST_ASSET: usize = 4 << 10;
const BYTES_PER_STEP: usize = 256 << 10;
/// A piece of music is loaded now and then, among many small textures and sounds.
const MUSIC_BYTES: usize = 2 << 20;
const FRAMES_PER_MUSIC: u64 = 200;

struct Asset {
    /// Frees the bytes when it is dropped, and follows them when they move.
    bytes: HeapBox<[u8]>,
    /// What every byte should be.
    filling: u8,
}

pub(crate) struct Streamer {
    /// It loads nothing until this frame.
    resume_at: u64,
    /// By the ID of the file's name. It never grows, so no load pauses to rehash it.
    assets: FixedMap<StringId, Asset, DefaultHashBuilder, Mem>,
    /// The assets by the frame until which they are wanted. The first is evicted first.
    wanted_until: TreeMap<(u64, StringId), (), Mem>,
    resident: usize,
    dice: Dice,
    loads: usize,
    damaged: usize,
    refusal: Option<AllocError>,
}

impl Streamer {
    fn start((): (), mem: Mem) -> Result<Self, BoxedError> {
        Ok(Self {
            assets: FixedMap::try_with_capacity_in(RESIDENT_BYTES / SMALLEST_ASSET, mem.clone())?,
            wanted_until: TreeMap::new_in(mem),
            resume_at: 0,
            resident: 0,
            dice: Dice::new(0, 2),
            loads: 0,
            damaged: 0,
            refusal: None,
        })
    }

    /// Unloads two thirds of the assets, and then loads nothing for a while.
    pub(crate) fn leave_area(&mut self, resume_at: u64) {
        while self.resident > RESIDENT_BYTES / 3 {
            self.evict_one();
        }
        self.resume_at = resume_at;
    }

    fn load(&mut self, frame: &Frame, name: StringId, len: usize) -> Result<(), AllocError> {
        while self.resident + len > RESIDENT_BYTES {
            self.evict_one();
        }
        let (mut bytes, filling) =
            (frame.heap().try_alloc_bytes(len, 16)?, self.dice.roll(1..256) as u8);
        bytes.write().fill(filling);
        self.assets.insert(name, Asset { bytes, filling });
        self.wanted_until.insert((frame.number() + self.dice.roll(0..1000) as u64, name), ());
        (self.resident, self.loads) = (self.resident + len, self.loads + 1);
        Ok(())
    }

    fn evict_one(&mut self) {
        let ((_, name), ()) = self.wanted_until.pop_first().expect("something is resident");
        let asset = self.assets.remove(&name).expect("the two maps have the same assets");
        // The guard keeps the block in place while it is read.
        let bytes = asset.bytes.read();
        self.damaged +=
            usize::from(bytes[0] != asset.filling || bytes[1..] != bytes[..bytes.len() - 1]);
        self.resident -= bytes.len();
    }
}

impl Subsystem<Frame> for Streamer {
    type Needs<'a> = ();

    fn update(&mut self, (): (), frame: &Frame) {
        if frame.number() < self.resume_at {
            return;
        }
        let len = if frame.number().is_multiple_of(FRAMES_PER_MUSIC) {
            MUSIC_BYTES
        } else {
            let least = (SMALLEST_ASSET as i32) << self.dice.roll(0..6);
            self.dice.roll(least..2 * least) as usize
        };
        let name = StringId::new(frame.alloc_fmt(format_args!("assets/{}.bin", self.loads)));
        if let Err(refusal) = self.load(frame, name, len) {
            self.refusal = Some(refusal);
            frame.quit();
        }
    }
}

pub(crate) struct Outcome {
    loads: usize,
    stats: DefragStats,
    largest_step: usize,
}

/// Adds the streamer and its heap.
pub(crate) fn add_to(engine: EngineBuilder, defragment: bool) -> Result<EngineBuilder, AllocError> {
    Ok(engine
        .heap(SharedHeap::try_with_capacity(HEAP_BYTES)?.named("assets"))
        .defrag_budget(Budget::bytes(if defragment { BYTES_PER_STEP } else { 0 }))
        .add(Streamer::start))
}

/// Fails at the first load that the heap refuses.
pub(crate) fn run(frames: u64, defragment: bool) -> Result<Outcome, BoxedError> {
    let mut engine = add_to(Engine::builder(), defragment)?.start()?;
    let mut largest_step = 0;
    while engine.frame().number() < frames && !engine.quit_requested() {
        engine.run_frame();
        largest_step = largest_step.max(engine.last_defrag_step().bytes);
    }

    let (frame, streamer) = (engine.frame(), engine.get::<Streamer>().ok_or("no streamer")?);
    match (streamer.refusal, streamer.damaged) {
        (Some(refusal), _) => Err(format!("frame {}: {refusal}", frame.number()).into()),
        (None, 0) => {
            Ok(Outcome { loads: streamer.loads, stats: frame.heap().defrag_stats(), largest_step })
        }
        (None, damaged) => Err(format!("{damaged} assets were damaged").into()),
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { loads, stats, largest_step } = self;
        writeln!(f, "Streaming through a heap of {} MiB, kept 85% full", HEAP_BYTES >> 20)?;
        writeln!(f, "  {loads} loads, none refused (--no-defrag shows what would happen)")?;
        writeln!(f, "  {stats}")?;
        writeln!(
            f,
            "  at most {largest_step} bytes moved in a frame, of {BYTES_PER_STEP} allowed\n"
        )
    }
}
