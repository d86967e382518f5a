//! std's scoped threads and rayon allocate into one frame, through lanes. The main thread reads
//! what they made in that frame and in the next, and is refused in the one after.
#![forbid(unsafe_code)]

use std::io::{self, Write};
use std::thread;

use engine_facade::collections::Array;
use engine_facade::mem_alloc::{FrameRef, FrameRing, Lanes};
use rayon::prelude::*;

fn main() -> io::Result<()> {
    run(&mut io::stdout())
}

pub(crate) fn run(out: &mut impl Write) -> io::Result<()> {
    // In an engine this is the `Frame`, and the engine flips it.
    let mut ring = FrameRing::<2>::with_capacity(1 << 20);

    let lanes = ring.lanes();
    let (labels, divisors) = thread::scope(|threads| {
        let workers = ["bat", "rat"].map(|name| threads.spawn(move || label(lanes, name)));
        // Meanwhile, on rayon's threads.
        let divisors = divisors_of(lanes, &[6, 15, 49]);
        (workers.map(|worker| worker.join().expect("a label fits the frame")), divisors)
    });

    // A plain reference outlives its lane and its thread, but not the flip.
    writeln!(out, "frame 1: labels {labels:?}")?;
    for frame in 1..=3 {
        // A `FrameRef` outlives the flip too.
        let lists: Option<Vec<_>> = divisors.iter().map(|&kept| ring.get(kept)).collect();
        match lists {
            Some(lists) => writeln!(out, "frame {frame}: divisors {lists:?}")?,
            None => writeln!(out, "frame {frame}: the divisors are gone")?,
        }
        ring.flip();
    }
    Ok(())
}

/// A thread takes a lane of its own.
fn label<'f>(lanes: Lanes<'f>, name: &str) -> &'f str {
    lanes.lane().alloc_fmt(format_args!("a wild {name}"))
}

/// `map_init` takes a lane for each of rayon's jobs, and not for each item.
fn divisors_of(lanes: Lanes<'_>, numbers: &[u32]) -> Vec<FrameRef<[u32]>> {
    let lists = numbers.par_iter().map_init(
        || lanes.lane(),
        |lane, &number| {
            let divisors = (1..=number).filter(|&divisor| number.is_multiple_of(divisor));
            Array::from_iter_in(divisors, &*lane).freeze()
        },
    );
    lists.collect()
}
