//! Finds touching particles and pushes them apart. Every buffer is on frame memory: there is none
//! to store, clear or free.

use std::iter::repeat_n;

use engine_facade::{Frame, Subsystem};

use super::journal::{Entry, Journal};
use super::particles::Particles;
use super::rules::grid::{self, Body};

pub(super) struct Collisions {
    /// How many the latest update found.
    pub(super) pairs: usize,
    _entry: Entry,
}

impl Collisions {
    pub(super) fn start(journal: &Journal) -> Self {
        Self { pairs: 0, _entry: journal.enter("Collisions") }
    }
}

impl Subsystem<Frame> for Collisions {
    type Needs<'a> = &'a mut Particles;

    fn update(&mut self, Particles { pool, .. }: &mut Particles, frame: &Frame) {
        let bodies = pool.iter().map(|(id, particle)| Body { id, position: particle.position });
        // The sort overwrites all of `sorted`, so any body will do to fill it.
        let Some(filler) = bodies.clone().next() else {
            self.pairs = 0;
            return;
        };
        let starts = frame.alloc_iter(repeat_n(0, grid::STARTS));
        let sorted = frame.alloc_iter(repeat_n(filler, pool.len()));
        grid::sort(bodies, starts, sorted);

        // The newest block in frame memory grows in place, so this needs no guess at a capacity.
        let mut pairs = frame.vec();
        grid::find_pairs(starts, sorted, |pair| pairs.push(pair));
        self.pairs = pairs.len();
        for &keys in &pairs {
            let [a, b] = pool.get_disjoint_mut(keys).expect("a pair is two live particles");
            a.repel(b);
        }
    }
}
