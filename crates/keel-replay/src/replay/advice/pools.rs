//! Which sizes deserve a pool.
//!
//! A pool is worth its code if it takes a good part of the heap's calls, and worth its memory if
//! its blocks are used again. It is offered only what no frame allocator takes.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::lives::{Life, Lives};
use super::{PoolSize, Setup};
use crate::replay::plan::{Action, Plan};

/// A pool takes at least this many blocks,
const LEAST_BLOCKS: u64 = 100;
/// and this percentage of those that outlive two frames,
const LEAST_PERCENT: u64 = 1;
/// and this many times its capacity.
const LEAST_TURNOVER: u64 = 2;

/// One pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PoolAdvice {
    /// Its capacity is the most blocks that are live at once.
    pub size: PoolSize,
    /// How many blocks it serves in all.
    pub blocks: u64,
    /// Whether more than one thread allocates or frees them.
    pub is_shared: bool,
}

impl PoolAdvice {
    /// The memory of the full pool. A free block holds a link.
    pub fn bytes(&self) -> u64 {
        let PoolSize { size, align, capacity } = self.size;
        size.next_multiple_of(align.max(size_of::<usize>() as u64)).saturating_mul(capacity)
    }
}

struct Candidate {
    pool: PoolAdvice,
    live: u64,
    first_thread: u32,
}

/// A few pairs of a size and an alignment, among which is every pair that has `LEAST_PERCENT` of
/// the steady blocks. A trace can have millions of sizes, which are too many to count each.
///
/// This is the summary of Misra and Gries: when there are more than K counters, each loses one.
/// That can happen once in K + 1 blocks, so a pair that is more common than that keeps its counter.
fn common_layouts(plan: &Plan, lives: &Lives) -> HashMap<(u64, u64), u64> {
    const K: usize = 100 / LEAST_PERCENT as usize;
    let mut counters = HashMap::new();
    for (step, &life) in plan.steps.iter().zip(&lives.by_step) {
        if life == Life::Steady && matches!(step.action, Action::Allocate | Action::AllocateZeroed)
        {
            *counters.entry((step.request.size(), step.request.align())).or_insert(0) += 1;
            if counters.len() > K {
                counters.values_mut().for_each(|count| *count -= 1);
                counters.retain(|_, count| *count > 0);
            }
        }
    }
    counters
}

/// The busiest pools, which together take at most `limit` bytes.
pub(super) fn choose(plan: &Plan, lives: &Lives, limit: u64) -> Vec<PoolAdvice> {
    let common = common_layouts(plan, lives);
    let mut candidates = HashMap::new();
    let mut start = 0;
    for turn in &plan.turns {
        let steps = plan.steps[start..turn.end].iter().zip(&lives.by_step[start..]);
        for (step, _) in steps.filter(|(_, life)| **life == Life::Steady) {
            let (size, align) = (step.request.size(), step.request.align());
            if !common.contains_key(&(size, align)) {
                continue;
            }
            let Candidate { pool, live, first_thread } =
                candidates.entry((size, align)).or_insert(Candidate {
                    pool: PoolAdvice {
                        size: PoolSize { size, align, capacity: 0 },
                        ..PoolAdvice::default()
                    },
                    live: 0,
                    first_thread: turn.thread,
                });
            pool.is_shared |= turn.thread != *first_thread;
            if step.action == Action::Free {
                *live -= 1;
            } else {
                *live += 1;
                pool.blocks += 1;
                pool.size.capacity = pool.size.capacity.max(*live);
            }
        }
        start = turn.end;
    }
    let lasting = lives.all.blocks - lives.brief[1].blocks;
    let least = LEAST_BLOCKS.max((lasting * LEAST_PERCENT).div_ceil(100));
    let mut pools = Vec::from_iter(candidates.into_values().map(|candidate| candidate.pool));
    pools.retain(|pool| pool.blocks >= least.max(LEAST_TURNOVER * pool.size.capacity));
    pools.sort_unstable_by_key(|pool| (Reverse(pool.blocks), pool.size.size, pool.size.align));
    // A pool keeps its memory while it is empty. So sizes that peak at different times, or that are
    // aligned far beyond their size, could take many times what is ever live.
    let mut left = limit;
    pools.retain(|pool| left.checked_sub(pool.bytes()).map(|rest| left = rest).is_some());
    pools.truncate(Setup::POOLS);
    pools
}
