//! Loads levels on a `DoubleStack`: the level at the bottom, the loader's temporaries at the top.

use engine_facade::collections::Array;
use engine_facade::mem_alloc::{DoubleStack, FrameRef, Stats};
use engine_facade::{BoxedError, Frame, Subsystem};

use super::journal::{Entry, Journal};
use super::rules::level::{self, Emitter, Tile};
use super::rules::{Settings, grid};

/// For a level and its loader together.
const LEVEL_BYTES: usize = 256 << 10;

/// The contents of one level. They have no lifetime, so they can be stored beside their memory.
struct Stage {
    number: u64,
    tiles: FrameRef<[Tile]>,
    emitters: FrameRef<[Emitter]>,
}

impl Stage {
    /// Replaces whatever is in `memory`.
    fn load(number: u64, settings: Settings, memory: &mut DoubleStack) -> Self {
        let (mut bottom, mut top) = memory.split();
        bottom.reset();
        // The file and its records are freed when this scope ends.
        top.scope(|temporary| {
            let file = level::File { level: number, emitters: settings.emitters };
            let text = temporary.alloc_fmt(format_args!("{file}"));
            let mut records = Array::with_capacity_in(text.lines().count(), &*temporary);
            records.extend(level::parse(text));

            let mut tiles = Array::from_elem_in(level::EMPTY, grid::CELLS, &bottom);
            level::place_obstacles(&records, &mut tiles);
            let emitters = Array::from_iter_in(level::emitters(&records), &bottom);
            Self { number, tiles: tiles.freeze(), emitters: emitters.freeze() }
        })
    }
}

pub(super) struct World {
    settings: Settings,
    stage: Stage,
    memory: DoubleStack,
    _entry: Entry,
}

impl World {
    pub(super) fn start(settings: Settings, journal: &Journal) -> Result<Self, BoxedError> {
        let mut memory = DoubleStack::try_with_capacity(LEVEL_BYTES)?.named("world");
        let stage = Stage::load(1, settings, &mut memory);
        Ok(Self { settings, stage, memory, _entry: journal.enter("World") })
    }

    pub(super) fn level(&self) -> u64 {
        self.stage.number
    }

    pub(super) fn tiles(&self) -> &[Tile] {
        self.memory.get(self.stage.tiles).expect("the stage is the one that was loaded last")
    }

    pub(super) fn emitters(&self) -> &[Emitter] {
        self.memory.get(self.stage.emitters).expect("the stage is the one that was loaded last")
    }

    pub(super) fn stats(&self) -> Stats {
        self.memory.stats()
    }
}

impl Subsystem<Frame> for World {
    type Needs<'a> = ();

    fn tick(&mut self, (): (), frame: &Frame) {
        let number = self.settings.level_at(frame.tick_number());
        if number != self.level() {
            self.stage = Stage::load(number, self.settings, &mut self.memory);
        }
    }
}
