//! The time that a step takes to plan, with few blocks and with many. Nothing is copied.

use std::hint::black_box;
use std::time::Instant;

use mem_defrag::{Budget, RangeAllocator, Step};

use crate::board::report::quantity;
use crate::board::{Unit, Worst, log_uniform, rng};

/// Few enough that a thousand blocks are not yet compact.
const STEPS: usize = 8;
const SIZES: (usize, usize) = (4 << 10, 64 << 10);

pub(super) fn run() -> String {
    let mut out = format!(
        "The first {STEPS} steps after half of the blocks (4 to 64 KiB) are freed at random, with no copying.\n\
         Each step's time is its minimum over {} fresh starts. Moves and visits are means.\n\n",
        Worst::RUNS
    );
    for (limit, budget) in [("1 MiB", Budget::bytes(1 << 20)), ("16 moves", Budget::moves(16))] {
        for (state, churn) in [("paused", 0), ("allocating", 8)] {
            for blocks in [1_000, 1_000_000] {
                let runs = Vec::from_iter((0..Worst::RUNS).map(|_| play(blocks, budget, churn)));
                let least =
                    |step: usize| runs.iter().map(|run| run[step].0).fold(f64::MAX, f64::min);
                let times = || (0..STEPS).map(least);
                let [mean, worst] =
                    [times().sum::<f64>() / STEPS as f64, times().fold(0.0, f64::max)]
                        .map(|time| quantity(time, Unit::Nanoseconds));
                let count = |of: fn(&Step) -> usize| {
                    runs[0].iter().map(|(_, step)| of(step)).sum::<usize>() / STEPS
                };
                out += &format!(
                    "{limit:9} {state:11} {blocks:7} blocks: mean {mean:>8}, worst {worst:>8}, {} moves, {} visits\n",
                    count(|step| step.moves),
                    count(|step| step.visits),
                );
            }
        }
    }
    out
}

/// Each step's nanoseconds and work. Before each, `churn` blocks are replaced.
fn play(live: usize, budget: Budget, churn: usize) -> [(f64, Step); STEPS] {
    let mut rng = rng();
    let sizes =
        Vec::from_iter((0..2 * live).map(|_| log_uniform(&mut rng, SIZES.0, SIZES.1) as u64));
    // With no room to spare, the planner has reason to work while blocks are being allocated too.
    let mut ranges = RangeAllocator::with_capacity(sizes.iter().sum(), 2 * live);
    let mut blocks = Vec::from_iter(sizes.iter().map(|&size| ranges.alloc(size, 1)));
    ranges.defragment_with(budget, |_| ());
    rng.shuffle(&mut blocks);
    for block in blocks.drain(live..) {
        ranges.free(block).expect("the block is live");
    }
    [(); STEPS].map(|()| {
        for _ in 0..churn {
            let block = blocks.swap_remove(rng.usize(..blocks.len()));
            ranges.free(block).expect("the block is live");
            blocks.extend(ranges.try_alloc(sizes[rng.usize(..sizes.len())], 1));
        }
        let start = Instant::now();
        let step = ranges.defragment_with(budget, |planned| _ = black_box(planned));
        (start.elapsed().as_nanos() as f64, step)
    })
}
