//! Particles live in a `Pool`. Their bursts are events, which throw sparks in the next tick.

use engine_facade::mem_alloc::Pool;
use engine_facade::{BoxedError, EventReader, Events, Frame, Subsystem};

use super::journal::{Entry, Journal};
use super::rules::{Burst, Fate, Particle, Settings};
use super::world::World;

pub(super) struct Particles {
    pub(super) pool: Pool<Particle>,
    /// It sees each burst once, whether the next tick is in the same frame or many frames later.
    unsparked: EventReader<Burst>,
    _entry: Entry,
}

impl Particles {
    pub(super) fn start(
        settings: Settings,
        bursts: &Events<Burst>,
        journal: &Journal,
    ) -> Result<Self, BoxedError> {
        // This reserves address space. Only the part that fills up takes memory.
        let pool = Pool::try_with_capacity(settings.max_particles())?.named("particles");
        Ok(Self { pool, unsparked: bursts.reader(), _entry: journal.enter("Particles") })
    }
}

impl Subsystem<Frame> for Particles {
    type Needs<'a> = (&'a World, &'a mut Events<Burst>);

    fn tick(&mut self, (world, bursts): Self::Needs<'_>, frame: &Frame) {
        for spark in bursts.read(&mut self.unsparked, frame).flat_map(Burst::sparks) {
            self.pool.insert(spark);
        }
        let tick = frame.tick_number();
        for particle in world.emitters().iter().flat_map(|emitter| emitter.births(tick)) {
            self.pool.insert(particle);
        }

        let tiles = world.tiles();
        self.pool.retain(|_key, particle| match particle.step(tiles) {
            Fate::Lives => true,
            Fate::Fades => false,
            Fate::Bursts(burst) => {
                bursts.send(burst, frame);
                false
            }
        });
    }
}
