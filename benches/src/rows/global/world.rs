//! The trace of a generated world that gains 300 MiB as it is explored.
//!
//! The player walks at a changing pace, and each region that comes into view is made within one frame:
//! its blocks of terrain, a mesh, and the small objects that live there. Every frame also makes and
//! frees some small blocks.

use std::fmt::Write;

const GAIN: usize = 300 << 20;
/// What is loaded before the first frame ends.
const START: usize = 32 << 20;
const SEED: u64 = 1;

struct World {
    text: String,
    random: fastrand::Rng,
    blocks: usize,
    live: usize,
}

impl World {
    /// Allocates a block of a log-uniform size between two powers of two, and gives its ID and size.
    fn allocate(&mut self, least_log: u32, most_log: u32) -> (usize, usize) {
        let log = f64::from(least_log) + self.random.f64() * f64::from(most_log - least_log);
        let (id, size) = (self.blocks, log.exp2() as usize);
        writeln!(self.text, "a {id} {size}").expect("a string takes any text");
        (self.blocks, self.live) = (id + 1, self.live + size);
        (id, size)
    }

    fn free(&mut self, (id, size): (usize, usize)) {
        writeln!(self.text, "f {id}").expect("a string takes any text");
        self.live -= size;
    }

    fn make_region(&mut self) {
        let workspace = self.allocate(16, 19);
        for (count, least_log, most_log) in [(24, 13, 16), (1, 17, 21), (400, 4, 10)] {
            (0..count).for_each(|_| _ = self.allocate(least_log, most_log));
        }
        self.free(workspace);
    }

    fn end_frame(&mut self) {
        let brief = Vec::from_iter((0..200).map(|_| self.allocate(4, 10)));
        brief.into_iter().for_each(|block| self.free(block));
        self.text.push_str("n\n");
    }
}

pub(super) fn trace() -> String {
    let random = fastrand::Rng::with_seed(SEED);
    let mut world = World { text: String::new(), random, blocks: 0, live: 0 };
    while world.live < START {
        world.make_region();
    }
    world.end_frame();
    while world.live < START + GAIN {
        // Crossing a border shows a whole row of regions at once.
        let regions = if world.random.usize(..8) == 0 { world.random.usize(1..=8) } else { 0 };
        (0..regions).for_each(|_| world.make_region());
        world.end_frame();
    }
    world.text
}

#[cfg(test)]
mod tests {
    use keel_replay::replay::Workload;
    use keel_replay::trace::Reader;

    use super::*;

    #[test]
    fn the_world_is_a_valid_trace_that_gains_what_it_says() {
        let text = trace();
        let summary =
            Workload::read(Reader::new("world", text.as_bytes()).unwrap(), 0).unwrap().summary;
        assert_eq!((summary.peak_bytes as usize - START) / (20 << 20), GAIN / (20 << 20));
    }
}
