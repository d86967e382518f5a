//! Counts each tick's combos in a map on frame memory. The level's points are on a `Level`, and
//! the totals on the subsystem's own `Mem`.

use engine_facade::collections::Array;
use engine_facade::{BoxedError, EventReader, Events, Frame, Level, Mem, Subsystem};

use super::journal::{Entry, Journal};
use super::rules::{self, Burst, Settings};
use super::{Particles, World};

pub(super) struct Score {
    /// By emitter.
    pub(super) totals: Array<u64, Mem>,
    /// By emitter. These change during the level, so they are in a container, not a `FrameRef`.
    points: Option<Array<u64, Mem>>,
    level: u64,
    level_memory: Level,
    uncounted: EventReader<Burst>,
    _entry: Entry,
}

impl Score {
    pub(super) fn start(
        settings: Settings,
        bursts: &Events<Burst>,
        mem: Mem,
        journal: &Journal,
    ) -> Result<Self, BoxedError> {
        let totals = Array::from_elem_in(0, settings.emitters.into(), mem);
        let level_memory = Level::try_with_capacity(size_of_val(totals.as_slice()))?;
        let (uncounted, _entry) = (bursts.reader(), journal.enter("Score"));
        Ok(Self { totals, points: None, level: 0, level_memory, uncounted, _entry })
    }

    /// Before the first tick there are none.
    pub(super) fn points(&self) -> &[u64] {
        self.points.as_deref().unwrap_or_default()
    }
}

impl Subsystem<Frame> for Score {
    /// Needing `Particles` makes this run after it, so a burst counts in its own tick and level.
    type Needs<'a> = (&'a World, &'a Events<Burst>, &'a Particles);

    fn tick(&mut self, (world, bursts, _): Self::Needs<'_>, frame: &Frame) {
        if self.level != world.level() {
            self.level = world.level();
            // Without this line, `unload` would refuse and name "Score" as the holder.
            self.points = None;
            self.level_memory.unload().expect("only the points are on the level's memory");
        }
        let points = self.points.get_or_insert_with(|| {
            Array::from_elem_in(0, self.totals.len(), self.level_memory.mem("Score"))
        });

        let bursts = bursts.read(&mut self.uncounted, frame);
        let mut combos = frame.map();
        combos.reserve(bursts.len());
        for burst in bursts {
            *combos.entry((burst.emitter, burst.obstacle)).or_default() += 1;
        }
        for ((emitter, _), hits) in combos {
            let earned = rules::combo_points(hits);
            points[usize::from(emitter)] += earned;
            self.totals[usize::from(emitter)] += earned;
        }
    }
}
