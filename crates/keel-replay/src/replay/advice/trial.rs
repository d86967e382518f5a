//! Checks the advice by playing the trace with it, beside the plain heaps.

use indicatif::ProgressBar;

use super::Advice;
use crate::allocators::{Keel, Named, System};
use crate::replay::contenders::{Advised, Global};
use crate::replay::heap::NoFrame;
use crate::replay::plan::{Action, Plan};
use crate::replay::{Contender, Figures, Runs, Workload, measure, median};

/// For each of `HEAPS`: the heap alone, then with the pools and a ring of one frame, and of two.
pub static TRIED: [[Contender; 3]; 2] = [
    [Contender::SYSTEM, advised::<System, 1>("system+ring1"), advised::<System, 2>("system+ring2")],
    [
        Contender::GLOBAL,
        advised::<Keel, 1>("keel-global+ring1"),
        advised::<Keel, 2>("keel-global+ring2"),
    ],
];
const HEAPS: [&str; 2] = [System::NAME, Keel::NAME];

const fn advised<A: Named, const N: usize>(name: &'static str) -> Contender {
    Contender::keel::<Advised<Global<A>, N>, NoFrame>(name)
}

/// How one heap did, with the advice or without.
#[derive(Debug)]
pub struct Trial {
    pub heap: &'static str,
    /// The `N` of the ring that it had beside the pools. `None` for the heap alone.
    pub ring: Option<usize>,
    /// The operations that reach the heap.
    pub heap_calls: u64,
    /// Nothing falls back on the heap, so a ring or a pool that overflows is an error.
    pub outcome: Result<Figures, String>,
    /// Its time divided by that of the heap alone: the lowest, the median and the highest round.
    pub time_ratio: Option<[f64; 3]>,
    /// Its peak memory less that of the heap alone.
    pub extra_bytes: Option<f64>,
}

/// `advice` is for the workload's plan, which is played as one thread. If it changes nothing,
/// there is no trial.
pub fn try_out(
    advice: &Advice,
    workload: &mut Workload,
    runs: Runs<'_>,
    progress: &ProgressBar,
) -> Vec<Trial> {
    if !advice.changes_anything() {
        return Vec::new();
    }
    let on_threads = std::mem::take(&mut workload.plan.on_threads);
    let contenders = Vec::from_iter(TRIED.as_flattened());
    let standings = measure(workload, &contenders, Runs { time_calls: false, ..runs }, progress);
    workload.plan.on_threads = on_threads;

    let mut trials = Vec::new();
    for (heap, standings) in HEAPS.into_iter().zip(standings.chunks(TRIED[0].len())) {
        for (frames, standing) in standings.iter().enumerate() {
            let ring = (frames > 0).then_some(frames);
            let pair =
                ring.and(standing.outcome.as_ref().ok().zip(standings[0].outcome.as_ref().ok()));
            trials.push(Trial {
                heap,
                ring,
                heap_calls: ring
                    .map_or(workload.summary.operations, |_| heap_calls(&workload.plan, frames)),
                outcome: standing.outcome.clone(),
                time_ratio: pair.map(|(advised, plain)| time_ratio(advised, plain)),
                extra_bytes: pair
                    .and_then(|(advised, plain)| Some(advised.peak_bytes? - plain.peak_bytes?)),
            });
        }
    }
    trials
}

fn time_ratio(advised: &Figures, plain: &Figures) -> [f64; 3] {
    let mut ratios = Vec::from_iter(advised.rounds.iter().zip(&plain.rounds).map(|(a, b)| a / b));
    ratios.sort_by(f64::total_cmp);
    [ratios[0], median(ratios.clone()), ratios[ratios.len() - 1]]
}

pub(super) fn heap_calls(plan: &Plan, ring_frames: usize) -> u64 {
    let mut on_heap = vec![false; plan.slots as usize];
    let mut calls = 0;
    for step in plan.steps.iter().filter(|step| step.action != Action::EndFrame) {
        let (on_heap, home) = (&mut on_heap[step.slot as usize], step.request.home());
        if matches!(step.action, Action::Allocate | Action::AllocateZeroed) {
            *on_heap = !home.is_in_ring(ring_frames) && home.pool().is_none();
        }
        calls += u64::from(*on_heap);
    }
    calls
}
