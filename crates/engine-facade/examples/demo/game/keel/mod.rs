//! The game on Keel: five subsystems, one to a file. Four move the world in fixed steps, and the
//! HUD is drawn once a frame.

mod collisions;
mod hud;
mod journal;
mod particles;
mod score;
mod world;

use engine_facade::mem_alloc::Stats;
use engine_facade::{BoxedError, Engine, EngineBuilder, Frame, ManualClock, Subsystem, Usage};

use super::rules::{self, Burst, TICK_RATE};
use super::{Game, Settings};
use collisions::Collisions;
use hud::Hud;
pub(crate) use journal::Journal;
use particles::Particles;
use score::Score;
use world::World;

const FRAME_BUDGET: usize = 2 << 20;

pub(crate) struct KeelGame(Engine);

/// Where the memory is, by name.
pub(crate) struct Memory {
    pub(crate) allocators: [(&'static str, Stats); 3],
    pub(crate) mems: Vec<(&'static str, Usage)>,
}

impl KeelGame {
    /// A game with one tick in each frame, to be timed.
    pub(crate) fn start(settings: Settings, journal: &Journal) -> Result<Self, BoxedError> {
        Self::simulate(settings, TICK_RATE, journal)
    }

    /// A game on a simulated clock, whose frames follow each other with no sleep.
    pub(crate) fn simulate(
        settings: Settings,
        frame_rate: f64,
        journal: &Journal,
    ) -> Result<Self, BoxedError> {
        let game = Self::describe(settings, journal).frame_rate(frame_rate);
        Ok(Self(game.clock(ManualClock::new()).start()?))
    }

    /// The game, for any frame rate and any clock.
    pub(crate) fn describe(settings: Settings, journal: &Journal) -> EngineBuilder {
        let [collisions, hud, particles, score, world] = std::array::from_fn(|_| journal.clone());
        // These are in alphabetical order. The engine starts each after those in its `Needs`.
        Engine::builder()
            .tick_rate(TICK_RATE)
            .frame_budget(FRAME_BUDGET)
            .add_events::<Burst>()
            .add::<Collisions>(move |_needs, mem| Ok(Collisions::start(settings, mem, &collisions)))
            .add::<Hud>(move |_needs, _mem| Ok(Hud::start(&hud)))
            .add::<Particles>(move |(_, bursts), _mem| {
                Particles::start(settings, bursts, &particles)
            })
            .add::<Score>(move |(_, bursts, _), mem| Score::start(settings, bursts, mem, &score))
            .add::<World>(move |(), _mem| World::start(settings, &world))
    }

    pub(crate) fn stop(self) -> Result<(), BoxedError> {
        Ok(self.0.stop()?)
    }

    /// The last frame's HUD.
    pub(crate) fn hud(&self) -> &str {
        self.get::<Hud>().text(self.0.frame())
    }

    pub(crate) fn memory(&self) -> Memory {
        Memory {
            allocators: [
                ("frame ring", self.0.frame().stats()),
                ("particle pool", self.get::<Particles>().pool.stats()),
                ("level's double stack", self.get::<World>().stats()),
            ],
            mems: self.0.mems().map(|mem| (mem.name(), mem.usage())).collect(),
        }
    }

    fn get<S: Subsystem<Frame>>(&self) -> &S {
        self.0.get().expect("every subsystem runs until the engine stops")
    }
}

impl Game for KeelGame {
    fn run_frame(&mut self) {
        self.0.run_frame();
        self.0.wait_for_next_frame();
    }

    fn level(&self) -> u64 {
        self.get::<World>().level()
    }

    fn checksum(&self) -> u64 {
        rules::checksum(self.get::<Hud>().hash, self.get::<Particles>().pool.values())
    }
}
