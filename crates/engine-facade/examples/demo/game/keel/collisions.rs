//! Finds touching particles on all threads, and pushes them apart.

use std::iter::repeat_n;

use engine_facade::collections::Array;
use engine_facade::mem_alloc::{Key, Pool, scratch};
use engine_facade::{Frame, Mem, Subsystem};

use super::journal::{Entry, Journal};
use super::particles::Particles;
use super::rules::grid::{self, Body};
use super::rules::{Particle, Settings};

type Id = Key<Particle>;

pub(super) struct Collisions {
    /// How many the latest tick found.
    pub(super) pairs: usize,
    /// Stored, because the sort writes it out of order: a new one would have to be filled first.
    sorted: Array<Body<Id>, Mem>,
    _entry: Entry,
}

impl Collisions {
    pub(super) fn start(settings: Settings, mem: Mem, journal: &Journal) -> Self {
        let sorted = Array::with_capacity_in(settings.max_particles(), mem);
        Self { pairs: 0, sorted, _entry: journal.enter("Collisions") }
    }

    /// Each band's pairs, on frame memory.
    fn search<'f>(&mut self, pool: &Pool<Particle>, frame: &'f Frame) -> &'f [&'f [[Id; 2]]] {
        let bodies = pool.iter().map(|(id, particle)| Body { id, position: particle.position });
        // The sort overwrites all of `sorted`, so any body will do to lengthen it.
        let Some(filler) = bodies.clone().next() else { return &[] };
        self.sorted.resize(pool.len(), filler);
        let sorted = self.sorted.as_mut_slice();
        let temporary = scratch();
        let starts = temporary.alloc_iter(repeat_n(0, grid::STARTS));
        grid::sort(bodies, starts, sorted);

        // A guess that is too low costs a copy, and still no heap call.
        let room = self.pairs / grid::BANDS * 3 / 2;
        frame.lanes().par_map(0..grid::BANDS, |lane, band| {
            let mut pairs = Array::with_capacity_in(room, lane);
            grid::find_pairs(starts, sorted, band, |pair| pairs.push(pair));
            &*pairs.into_frame_slice()
        })
    }
}

impl Subsystem<Frame> for Collisions {
    type Needs<'a> = &'a mut Particles;

    fn tick(&mut self, Particles { pool, .. }: &mut Particles, frame: &Frame) {
        let bands = self.search(pool, frame);
        self.pairs = bands.iter().map(|pairs| pairs.len()).sum();
        bands.iter().copied().flatten().for_each(|&keys| {
            let [a, b] = pool.get_disjoint_mut(keys).expect("a pair is two live particles");
            a.repel(b);
        });
    }
}
