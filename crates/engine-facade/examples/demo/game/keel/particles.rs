//! Particles live in a `Pool`. The bursts of one frame throw sparks in the next.

use engine_facade::mem_alloc::{FrameRef, Pool};
use engine_facade::{BoxedError, Frame, Subsystem};

use super::journal::{Entry, Journal};
use super::rules::{Burst, Fate, Particle, Settings};
use super::world::World;

pub(super) struct Particles {
    pub(super) pool: Pool<Particle>,
    /// A `FrameRef` has no lifetime, so it can be stored. Reading it too late gives `None`.
    bursts: Option<FrameRef<[Burst]>>,
    _entry: Entry,
}

impl Particles {
    pub(super) fn start(settings: Settings, journal: &Journal) -> Result<Self, BoxedError> {
        // This reserves address space. Only the part that fills up takes memory.
        let pool = Pool::try_with_capacity(settings.max_particles())?.named("particles");
        Ok(Self { pool, bursts: None, _entry: journal.enter("Particles") })
    }

    /// The bursts of the latest update.
    pub(super) fn bursts<'f>(&self, frame: &'f Frame) -> &'f [Burst] {
        self.bursts.and_then(|bursts| frame.get(bursts)).unwrap_or_default()
    }
}

impl Subsystem<Frame> for Particles {
    type Needs<'a> = &'a World;

    fn update(&mut self, world: &World, frame: &Frame) {
        // These bursts are still the last frame's.
        for spark in self.bursts(frame).iter().flat_map(Burst::sparks) {
            self.pool.insert(spark);
        }
        for particle in world.emitters().iter().flat_map(|emitter| emitter.births(frame.number())) {
            self.pool.insert(particle);
        }

        let tiles = world.tiles();
        let mut bursts = frame.vec();
        self.pool.retain(|_key, particle| match particle.step(tiles) {
            Fate::Lives => true,
            Fate::Fades => false,
            Fate::Bursts(burst) => {
                bursts.push(burst);
                false
            }
        });
        self.bursts = Some(bursts.freeze());
    }
}
