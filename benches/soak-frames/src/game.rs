//! A game that uses each kind of Keel's memory, and keeps nothing from one level to the next.

use std::hint::black_box;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use engine_facade::collections::Array;
use engine_facade::mem_alloc::{Key, Pool, scratch};
use engine_facade::mem_defrag::HeapBox;
use engine_facade::{Frame, Level, Mem, Subsystem, UnloadError};
use fastrand::Rng;

/// The first level has the scale 1, and each later one a random scale up to this. The constants below
/// are multiplied by it.
const LARGEST_SCALE: usize = 8;
const TERRAIN_BYTES: usize = 2 << 20;
const SPIKE_BYTES: usize = 1 << 20;
const ENTITIES: usize = 4_000;
const ASSETS: usize = 100;
const NAMES: usize = 2_000;

/// Once in so many frames, on average, each of these happens.
const FRAMES_PER_ASSET: u32 = 16;
const FRAMES_PER_JOB: u32 = 100;
const FRAMES_PER_NEW_WORKER: u32 = 500;
const FRAMES_PER_SPIKE: u32 = 2_500;

pub(crate) struct Game {
    rng: Rng,
    /// One `Level` serves the even levels. Each odd one makes and drops its own.
    lasting: Level,
    /// `None` in the menu.
    world: Option<World>,
}

/// What lives as long as a level.
struct World {
    scale: usize,
    terrain: Array<u8, Mem>,
    own_level: Option<Level>,
    entities: Pool<[u64; 8]>,
    keys: Vec<Key<[u64; 8]>>,
    assets: Vec<Option<HeapBox<[u8]>>>,
    names: Vec<Vec<u8>>,
    workers: Vec<Worker>,
}

impl Game {
    pub(crate) fn new() -> Self {
        Self { rng: Rng::with_seed(1), lasting: Level::new(), world: None }
    }

    pub(crate) fn load(&mut self, number: u32) {
        let scale = if number == 0 { 1 } else { self.rng.usize(1..=LARGEST_SCALE) };
        let own_level = (number % 2 == 1).then(Level::new);
        let mem = own_level.as_ref().unwrap_or(&self.lasting).mem(format!("terrain {number}"));
        let mut entities = Pool::new();
        self.world = Some(World {
            scale,
            terrain: Array::from_elem_in(1, scale * TERRAIN_BYTES, mem),
            own_level,
            keys: (0..scale * ENTITIES).map(|_| entities.insert([1; 8])).collect(),
            entities,
            assets: (0..scale * ASSETS).map(|_| None).collect(),
            names: (0..scale * NAMES).map(|_| bytes(&mut self.rng)).collect(),
            workers: (0..scale.min(4)).map(|_| Worker::start()).collect(),
        });
    }

    pub(crate) fn unload(&mut self) -> Result<(), UnloadError> {
        let World { terrain, own_level, workers, .. } = self.world.take().expect("a level is on");
        workers.into_iter().for_each(Worker::stop);
        drop(terrain);
        own_level.map_or_else(|| self.lasting.unload(), |mut level| level.unload())
    }
}

impl Subsystem<Frame> for Game {
    type Needs<'a> = ();

    fn update(&mut self, (): (), frame: &Frame) {
        let mut sprites = frame.vec();
        sprites.extend(0..self.rng.u32(..200));
        black_box(&sprites);
        if let Some(world) = &mut self.world {
            world.update(frame, &mut self.rng);
        }
    }
}

impl World {
    fn update(&mut self, frame: &Frame, rng: &mut Rng) {
        for _ in 0..4 {
            let key = any(rng, &mut self.keys);
            self.entities.remove(*key);
            *key = self.entities.insert([frame.number(); 8]);
            *any(rng, &mut self.names) = bytes(rng);
        }
        if rng.u32(..FRAMES_PER_ASSET) == 0 {
            let mut asset = frame.heap().alloc_bytes(rng.usize(1..64 << 10), 16);
            asset.write().fill(1);
            *any(rng, &mut self.assets) = Some(asset);
        }
        if rng.u32(..FRAMES_PER_JOB) == 0 {
            let job = Vec::from_iter((0..50).map(|_| bytes(rng)));
            any(rng, &mut self.workers).jobs.send(job).expect("the worker runs");
        }
        if rng.u32(..FRAMES_PER_NEW_WORKER) == 0 {
            std::mem::replace(any(rng, &mut self.workers), Worker::start()).stop();
        }
        let is_spike = rng.u32(..FRAMES_PER_SPIKE) == 0;
        let len = if is_spike { self.scale * SPIKE_BYTES } else { 256 };
        black_box(scratch().alloc_slice(&self.terrain[..len]));
    }
}

/// A thread that frees what the game has allocated, and has a scratch and blocks of its own.
struct Worker {
    jobs: SyncSender<Vec<Vec<u8>>>,
    thread: JoinHandle<()>,
}

impl Worker {
    fn start() -> Self {
        let (jobs, inbox) = sync_channel::<Vec<Vec<u8>>>(4);
        let thread = thread::spawn(move || {
            let mut kept = Vec::new();
            for job in inbox {
                kept.push(scratch().alloc_slice(&job.concat()).to_vec());
            }
            black_box(kept);
        });
        Self { jobs, thread }
    }

    fn stop(self) {
        drop(self.jobs);
        self.thread.join().expect("a worker does not panic");
    }
}

/// A written block of up to 4 KiB, most often a small one.
fn bytes(rng: &mut Rng) -> Vec<u8> {
    let most = 16 << rng.u32(..=8);
    vec![1; rng.usize(1..=most)]
}

fn any<'a, T>(rng: &mut Rng, items: &'a mut [T]) -> &'a mut T {
    &mut items[rng.usize(..items.len())]
}
