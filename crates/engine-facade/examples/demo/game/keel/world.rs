//! Loads and unloads levels. What a level holds is on a `Level`, which frees it all in one go.

use engine_facade::collections::Array;
use engine_facade::mem_alloc::Stats;
use engine_facade::{BoxedError, Frame, Level, Mem, Subsystem, UnloadError};

use super::journal::{Entry, Journal};
use super::rules::level::{self, Emitter, Tile};
use super::rules::{Settings, grid};

const LEVEL_BYTES: usize = 256 << 10;

/// The contents of one level.
pub(super) struct Stage {
    pub(super) number: u64,
    pub(super) tiles: Array<Tile, Mem>,
    pub(super) emitters: Array<Emitter, Mem>,
}

pub(super) struct World {
    settings: Settings,
    stage: Option<Stage>,
    memory: Level,
    _entry: Entry,
}

impl World {
    pub(super) fn start(settings: Settings, journal: &Journal) -> Result<Self, BoxedError> {
        let memory = Level::try_with_capacity(LEVEL_BYTES)?;
        let mut world = Self { settings, stage: None, memory, _entry: journal.enter("World") };
        world.load(1);
        Ok(world)
    }

    pub(super) fn stage(&self) -> &Stage {
        self.stage.as_ref().expect("a level is loaded between updates")
    }

    pub(super) fn stats(&self) -> Stats {
        self.memory.stats()
    }

    fn load(&mut self, number: u64) {
        let mem = self.memory.mem("World");
        let mut tiles = Array::from_elem_in(level::EMPTY, grid::CELLS, mem.clone());
        level::place_obstacles(number, &mut tiles);
        let emitters = Array::from_iter_in(level::emitters(number, self.settings.emitters), mem);
        self.stage = Some(Stage { number, tiles, emitters });
    }

    fn unload(&mut self) -> Result<(), UnloadError> {
        // Without this line, `unload` would refuse and name "World" as the holder.
        self.stage = None;
        self.memory.unload()
    }
}

impl Subsystem<Frame> for World {
    type Needs<'a> = ();

    fn update(&mut self, (): (), frame: &Frame) {
        let number = self.settings.level_at(frame.number());
        if number != self.stage().number {
            self.unload().expect("only the stage is on the level's memory");
            self.load(number);
        }
    }

    fn stop(mut self, (): ()) -> Result<(), BoxedError> {
        Ok(self.unload()?)
    }
}
