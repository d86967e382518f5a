//! Rayon and std's scoped threads allocate into one frame, through lanes. The main thread reads
//! what they made in that frame and in the next, and is refused in the one after.
//!
//! `par_map` needs the `rayon` feature.
#![forbid(unsafe_code)]

use std::io::{self, Write};
use std::thread;

use engine_facade::collections::Array;
use engine_facade::mem_alloc::{FrameRing, Lanes};

fn main() -> io::Result<()> {
    run(&mut io::stdout())
}

pub(crate) fn run(out: &mut impl Write) -> io::Result<()> {
    // In an engine this is the `Frame`, and the engine flips it.
    let mut ring = FrameRing::<2>::with_capacity(1 << 20);

    let divisors = divisors_of(ring.lanes(), &[6, 15, 49]);
    // A plain reference outlives its lane and its thread, but not the flip.
    writeln!(out, "frame 1: divisors {divisors:?}")?;

    let lanes = ring.lanes();
    let labels = thread::scope(|threads| {
        // A thread takes a lane of its own.
        let label = |name| lanes.lane().keep_str(name);
        let workers = ["bat", "rat"].map(|name| threads.spawn(move || label(name)));
        workers.map(|worker| worker.join().expect("a label fits the frame"))
    });
    for frame in 1..=3 {
        // A `FrameRef` outlives the flip too.
        match labels.map(|kept| ring.get(kept)) {
            [Some(first), Some(second)] => writeln!(out, "frame {frame}: a {first}, a {second}")?,
            _ => writeln!(out, "frame {frame}: the labels are gone")?,
        }
        ring.flip();
    }
    Ok(())
}

/// The lists are in the order of the numbers, whichever of rayon's threads made each.
fn divisors_of<'f>(lanes: Lanes<'f>, numbers: &[u32]) -> &'f [&'f [u32]] {
    lanes.par_map(numbers, |lane, &number| {
        let divisors = (1..=number).filter(|&divisor| number.is_multiple_of(divisor));
        &*Array::from_iter_in(divisors, lane).into_frame_slice()
    })
}
