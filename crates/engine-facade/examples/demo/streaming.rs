//! Assets that stream through a heap which is too small to survive without defragmentation.

#[path = "../stream_folder/loaders.rs"]
pub(crate) mod loaders;

use std::fmt;
use std::io;
use std::time::Duration;

use engine_facade::collections::{Deque, StringId};
use engine_facade::mem_alloc::AllocError;
use engine_facade::mem_defrag::{AssetCache, Budget, DefragStats, HeapArc, SharedHeap};
use engine_facade::{BoxedError, Engine, EngineBuilder, Frame, Mem, Subsystem};
use loaders::{Arrival, Loaders};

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
/// The game may use any of this many latest assets again. That is about twice as many as fit.
const RECENT: usize = 1000;
const USES_PER_FRAME: usize = 2;
/// How many assets a frame may evict once the player has left an area.
const EVICTIONS_PER_FRAME: usize = 16;

/// An asset's key. It stands for a file, all of whose bytes are its [`filling`](Self::filling).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct File {
    name: StringId,
    len: usize,
}

impl File {
    fn filling(self) -> u8 {
        self.name.to_bits() as u8 | 1
    }

    fn is_intact(self, bytes: &[u8]) -> bool {
        (bytes.len(), bytes[0]) == (self.len, self.filling()) && bytes[1..] == bytes[..self.len - 1]
    }

    /// `AssetCache::load_file` would clear a hole where there is none. This leaves that to the
    /// engine's steps, to show that they are enough.
    fn load(
        self,
        heap: &SharedHeap,
        cache: &AssetCache<File>,
        evicted: &mut Vec<File>,
    ) -> io::Result<HeapArc<[u8]>> {
        let mut is_intact = true;
        let room = cache.try_reserve(self.len, |file, bytes| {
            is_intact &= file.is_intact(bytes);
            evicted.push(file);
        });
        let room = room.map_err(io::Error::other)?;
        if !is_intact {
            return Err(io::Error::other("an asset was damaged"));
        }
        let mut bytes = heap.try_alloc_bytes(self.len, 16).map_err(io::Error::other)?;
        bytes.write().fill(self.filling());
        Ok(room.insert(self, bytes))
    }
}

pub(crate) struct Streamer {
    /// It loads nothing until this frame.
    resume_at: u64,
    cache: AssetCache<File>,
    loaders: Loaders<File>,
    recent: Deque<File, Mem>,
    dice: Dice,
    loads: usize,
    evictions: usize,
    failure: Option<io::Error>,
}

impl Streamer {
    fn start(heap: SharedHeap, threads: usize, mem: Mem) -> Result<Self, BoxedError> {
        let cache = AssetCache::try_new(RESIDENT_BYTES)?;
        let shared = cache.clone();
        let load = move |file: &File, evicted: &mut _| file.load(&heap, &shared, evicted);
        Ok(Self {
            resume_at: 0,
            cache,
            loaders: Loaders::start(threads, load)?,
            recent: Deque::try_with_capacity_in(RECENT, mem)?,
            dice: Dice::new(0, 2),
            loads: 0,
            evictions: 0,
            failure: None,
        })
    }

    /// Loads nothing for a while, and meanwhile unloads two thirds of the assets.
    pub(crate) fn leave_area(&mut self, resume_at: u64) {
        self.resume_at = resume_at;
    }

    fn request_one(&mut self, frame: &Frame) {
        let len = if frame.number().is_multiple_of(FRAMES_PER_MUSIC) {
            MUSIC_BYTES
        } else {
            let least = (SMALLEST_ASSET as i32) << self.dice.roll(0..6);
            self.dice.roll(least..2 * least) as usize
        };
        let name = StringId::new(frame.alloc_fmt(format_args!("assets/{}.bin", frame.number())));
        self.loaders.request(File { name, len });
    }

    fn take_arrivals(&mut self) -> io::Result<()> {
        while let Some(Arrival { key, asset, evicted }) = self.loaders.next_arrival(Duration::ZERO)
        {
            asset?;
            if self.recent.len() == RECENT {
                self.recent.pop_front();
            }
            self.recent.push_back(key);
            (self.loads, self.evictions) = (self.loads + 1, self.evictions + evicted.len());
        }
        Ok(())
    }

    /// An asset that is used stays for longer, so evictions leave holes all over the heap.
    fn use_some(&mut self) -> io::Result<()> {
        for _ in 0..USES_PER_FRAME {
            let file = self.recent.get(self.dice.roll(0..RECENT as i32) as usize);
            // The pointer keeps the asset from being evicted, and the guard keeps it in place.
            if let Some(file) = file
                && let Some(asset) = self.cache.get(file)
                && asset.read()[0] != file.filling()
            {
                return Err(io::Error::other("an asset was damaged"));
            }
        }
        Ok(())
    }
}

impl Subsystem<Frame> for Streamer {
    type Needs<'a> = ();

    fn update(&mut self, (): (), frame: &Frame) {
        if frame.number() < self.resume_at {
            let step = self.cache.evict(RESIDENT_BYTES / 3 * 2, EVICTIONS_PER_FRAME, |_, _| ());
            self.evictions += step.assets;
        } else if self.loaders.pending() == 0 {
            self.request_one(frame);
        }
        if let Err(failure) = self.take_arrivals().and_then(|()| self.use_some()) {
            self.failure = Some(failure);
            frame.quit();
        }
    }
}

pub(crate) struct Outcome {
    loads: usize,
    evictions: usize,
    stats: DefragStats,
    largest_step: usize,
}

/// Adds the streamer, its heap and a loader thread.
pub(crate) fn add_to(engine: EngineBuilder, defragment: bool) -> Result<EngineBuilder, AllocError> {
    add_with_threads(engine, defragment, 1)
}

fn add_with_threads(
    engine: EngineBuilder,
    defragment: bool,
    threads: usize,
) -> Result<EngineBuilder, AllocError> {
    let heap = SharedHeap::try_with_capacity(HEAP_BYTES)?.named("assets");
    Ok(engine
        .heap(heap.clone())
        .defrag_budget(Budget::bytes(if defragment { BYTES_PER_STEP } else { 0 }))
        .add(move |(), mem| Streamer::start(heap.clone(), threads, mem)))
}

/// Fails at the first load that the heap refuses. These frames are not paced, so they do the
/// loading themselves, and every run is the same.
pub(crate) fn run(frames: u64, defragment: bool) -> Result<Outcome, BoxedError> {
    let mut engine = add_with_threads(Engine::builder(), defragment, 0)?.start()?;
    let mut largest_step = 0;
    while engine.frame().number() < frames && !engine.quit_requested() {
        engine.run_frame();
        largest_step = largest_step.max(engine.last_defrag_step().bytes);
    }

    let (frame, streamer) = (engine.frame(), engine.get::<Streamer>().ok_or("no streamer")?);
    if let Some(failure) = &streamer.failure {
        return Err(format!("frame {}: {failure}", frame.number()).into());
    }
    let Streamer { loads, evictions, .. } = *streamer;
    Ok(Outcome { loads, evictions, stats: frame.heap().defrag_stats(), largest_step })
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { loads, evictions, stats, largest_step } = self;
        writeln!(f, "Streaming through a heap of {} MiB, kept 85% full", HEAP_BYTES >> 20)?;
        writeln!(f, "  {loads} loads, none refused (--no-defrag shows what would happen)")?;
        writeln!(f, "  {evictions} assets evicted, the least recently used first")?;
        writeln!(f, "  {stats}")?;
        writeln!(
            f,
            "  at most {largest_step} bytes moved in a frame, of {BYTES_PER_STEP} allowed\n"
        )
    }
}
