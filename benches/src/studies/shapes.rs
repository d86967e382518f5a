//! How many loads are refused and how much is copied, on generated workloads of several shapes.

use std::alloc::Layout;

use fastrand::Rng;
use mem_defrag::Budget;
use mem_defrag::internal::DryHeap;

use super::workloads::{BUDGET, Event, SHAPES};

/// The heaps' sizes, in percent of the most that is live.
const CAPACITIES: [usize; 4] = [102, 105, 125, 200];
const STEP: Budget = Budget::bytes(1 << 20);

pub(super) fn run() -> String {
    let mut out = format!(
        "Each workload loads 1 GiB, of which at most 128 MiB is live, with a step of 1 MiB a frame.\n\
         Bytes copied for each byte loaded (loads refused with steps/without), by the heap's size.\n\n\
         {:12}",
        ""
    );
    for percent in CAPACITIES {
        out += &format!("{percent:>17}%");
    }
    let mut rng = Rng::with_seed(1);
    for shape in SHAPES {
        let events = shape.generate(&mut rng, 8 * BUDGET);
        out += &format!("\n{:12}", shape.name);
        for percent in CAPACITIES {
            let [(refused, copies), (unaided, _)] =
                [STEP, Budget::moves(0)].map(|step| play(&events, percent, step));
            out += &format!("{:>18}", format!("{copies:.2} ({refused}/{unaided})"));
        }
    }
    out + "\n"
}

/// How many loads are refused, and the bytes copied for each byte loaded.
fn play(events: &[Event], percent: usize, step: Budget) -> (usize, f64) {
    let mut heap = DryHeap::new(BUDGET / 100 * percent, 20_000).expect("the tables are small");
    let (mut blocks, mut loaded) = (Vec::new(), 0);
    for &event in events {
        match event {
            Event::Load(size) => {
                let layout = Layout::from_size_align(size, 16).expect("the size is small");
                blocks.push(heap.allocate(layout, true));
                loaded += size;
            }
            Event::Free(at) => blocks[at].into_iter().for_each(|block| heap.free(block)),
            Event::EndFrame => _ = heap.defragment(step),
        }
    }
    let refused = blocks.iter().filter(|block| block.is_none()).count();
    (refused, heap.ranges().defrag_stats().bytes_moved as f64 / loaded as f64)
}

#[cfg(test)]
#[cfg(not(miri))]
mod tests {
    use super::*;

    #[test]
    fn heap_with_room_to_spare_refuses_nothing_and_copies_almost_nothing() {
        let mut rng = Rng::with_seed(2);
        for shape in SHAPES {
            let (refused, copies) = play(&shape.generate(&mut rng, 3 * BUDGET), 200, STEP);
            assert!(refused == 0 && copies < 0.2, "{}: {refused} and {copies}", shape.name);
        }
    }
}
