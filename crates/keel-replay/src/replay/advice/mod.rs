//! Which of a trace's blocks belong in a frame allocator or a pool, and how large those must be.
//!
//! [`Advice::for_plan`] works the sizes out with numbers alone, and marks each block's [`Home`] in
//! the plan. [`try_out`] then plays that on the real allocators.

mod bulky;
mod frames;
mod lives;
mod pools;
#[cfg(test)]
#[cfg(not(miri))]
mod tests;
mod trial;

use indicatif::ProgressBar;

pub use self::bulky::Bulky;
pub use self::frames::{RingAdvice, Spikes};
pub use self::lives::Share;
use self::lives::{Life, Lives};
pub use self::pools::PoolAdvice;
pub use self::trial::{TRIED, Trial, try_out};
use super::plan::{Action, Plan, Request};
pub use super::setup::{Home, PoolSize, Setup};

/// A frame of a ring may take this many times the trace's peak of live bytes, and so may all the
/// pools together. It is a choice, not a measurement: it is also the room that the replay gives a
/// heap of fixed size.
const MOST_TIMES_LIVE: u64 = 2;
/// They may always take this much, which is too little to be worth saving.
const ALWAYS_ALLOWED: u64 = 16 << 20;

/// What a trace's program would do well to change.
#[derive(Debug)]
pub struct Advice {
    /// Every block of the trace.
    pub all: Share,
    /// For `FrameRing<1>`, then for `FrameRing<2>`.
    pub rings: [RingAdvice; 2],
    /// What the rings leave out so as to stay near the size of the live data, if anything.
    pub bulky: Option<Bulky>,
    /// The busiest first.
    pub pools: Vec<PoolAdvice>,
}

impl Advice {
    /// Also makes the plan ready for [`try_out`]. Other contenders play it as before.
    /// `peak_bytes` is the most that the trace has live, which bounds the memory that is advised.
    pub fn for_plan(plan: &mut Plan, peak_bytes: u64, progress: &ProgressBar) -> Self {
        crate::progress::restart(progress, 3);
        progress.set_message("working out the advice");
        let limit = (MOST_TIMES_LIVE * peak_bytes).max(ALWAYS_ALLOWED);
        let mut lives = Lives::of(plan);
        progress.inc(1);
        let size_rings = |lives: &Lives| [1, 2].map(|frames| RingAdvice::new(plan, lives, frames));
        let mut rings = size_rings(&lives);
        let need = rings[0].capacity.max(rings[1].capacity);
        let bulky = (need > limit).then(|| Bulky::remove(plan, &mut lives, limit, need));
        if bulky.is_some() {
            rings = size_rings(&lives);
        }
        progress.inc(1);
        let pools = pools::choose(plan, &lives, limit);
        progress.inc(1);

        settle(plan, &lives, &rings, &pools);
        Self { all: lives.all, rings, bulky, pools }
    }

    /// Whether any block is to leave the heap.
    pub fn changes_anything(&self) -> bool {
        !self.pools.is_empty() || self.rings.iter().any(|ring| ring.capacity > 0)
    }
}

/// Writes into the plan which allocators to make, and which of them serves each step.
fn settle(plan: &mut Plan, lives: &Lives, rings: &[RingAdvice; 2], pools: &[PoolAdvice]) {
    plan.setup = Setup {
        ring_bytes: rings.each_ref().map(|ring| ring.capacity),
        pools: std::array::from_fn(|at| pools.get(at).map(|pool| pool.size).unwrap_or_default()),
    };
    let mut loading = true;
    for (step, &life) in plan.steps.iter_mut().zip(&lives.by_step) {
        loading &= step.action != Action::EndFrame;
        step.request = step.request.at_home(home(&plan.setup, step.request, life, loading));
    }
}

/// What dies early while the game loads stays on the heap, so that it sizes no ring.
fn home(setup: &Setup, request: Request, life: Life, loading: bool) -> Home {
    match life {
        Life::Brief(frames) if !loading => Home(frames),
        Life::Steady => {
            let layout = (request.size(), request.align());
            let pool = setup.pools.iter().position(|pool| (pool.size, pool.align) == layout);
            pool.map_or(Home::HEAP, |pool| Home(Home::FIRST_POOL + pool as u8))
        }
        _ => Home::HEAP,
    }
}
