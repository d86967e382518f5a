//! Counts each frame's combos in a map on frame memory, and keeps the totals on its own `Mem`.

use engine_facade::collections::Array;
use engine_facade::{Frame, Mem, Subsystem};

use super::journal::{Entry, Journal};
use super::particles::Particles;
use super::rules::{self, Settings};

pub(super) struct Score {
    /// By emitter.
    pub(super) points: Array<u64, Mem>,
    _entry: Entry,
}

impl Score {
    pub(super) fn start(settings: Settings, mem: Mem, journal: &Journal) -> Self {
        let points = Array::from_elem_in(0, settings.emitters.into(), mem);
        Self { points, _entry: journal.enter("Score") }
    }
}

impl Subsystem<Frame> for Score {
    type Needs<'a> = &'a Particles;

    fn update(&mut self, particles: &Particles, frame: &Frame) {
        let bursts = particles.bursts(frame);
        let mut combos = frame.map();
        combos.reserve(bursts.len());
        for burst in bursts {
            *combos.entry((burst.emitter, burst.obstacle)).or_default() += 1;
        }
        for ((emitter, _), hits) in combos {
            self.points[usize::from(emitter)] += rules::combo_points(hits);
        }
    }
}
