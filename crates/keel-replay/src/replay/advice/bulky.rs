//! Which short-lived blocks would make a frame allocator far larger than the live data.
//!
//! Until it flips, a ring reuses only the room of its newest block. Every other free leaves a gap,
//! and every other resize leaves a copy. So three vectors that grow in turn can need a thousand
//! times their size. A block's *cost* is the most room that it can take in a ring: the sum of all
//! the sizes that it has had, with their padding. The costliest blocks of a frame are *bulky*, and
//! stay on the heap.

use super::lives::{Life, Lives};
use crate::replay::plan::{Action, Plan};

/// The blocks that die early and stay on the heap all the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bulky {
    /// How many there are.
    pub blocks: u64,
    /// The lowest cost among them, in bytes.
    pub least_cost: u64,
    /// The bytes that a ring would need for its worst frame if it held them too.
    pub ring_with_them: u64,
}

#[derive(Clone, Copy, Default)]
struct Block {
    /// The step that allocates it.
    birth: usize,
    frame: usize,
    cost: u64,
}

impl Bulky {
    /// Moves blocks to the heap, so that no frame after the first needs more than `limit` bytes.
    pub(super) fn remove(plan: &Plan, lives: &mut Lives, limit: u64, ring_with_them: u64) -> Self {
        // A frame holds its own blocks, and copies of the last frame's. Each kind may take half.
        let allowance = limit / 2;
        let mut bulky = Self { blocks: 0, least_cost: u64::MAX, ring_with_them };
        let mut live = vec![Block::default(); plan.slots as usize];
        // The freed blocks that were allocated in the last frame, and in this one.
        let (mut older, mut newer) = (Vec::new(), Vec::new());
        let mut frame = 0;
        for (index, step) in plan.steps.iter().enumerate() {
            let (block, cost) = (&mut live[step.slot as usize], step.request.extent());
            match step.action {
                Action::EndFrame => {
                    bulky.take_from(&mut older, allowance, lives);
                    std::mem::swap(&mut older, &mut newer);
                    frame += 1;
                }
                _ if !matches!(lives.by_step[index], Life::Brief(_)) => {}
                Action::Allocate | Action::AllocateZeroed => {
                    *block = Block { birth: index, frame, cost };
                }
                Action::Resize => block.cost += cost,
                // The first frame is loading, whose blocks stay on the heap anyway.
                Action::Free if block.frame == 0 => {}
                Action::Free if block.frame == frame => newer.push(*block),
                Action::Free => older.push(*block),
            }
        }
        bulky.take_from(&mut older, allowance, lives);
        lives.spread_from_births(plan);
        bulky
    }

    /// Empties `blocks`, which are all those of one frame. The cheapest stay in the ring while
    /// they fit in `allowance`. Blocks of equal cost stay or go together, so that the advice can
    /// tell them by their cost.
    fn take_from(&mut self, blocks: &mut Vec<Block>, allowance: u64, lives: &mut Lives) {
        blocks.sort_unstable_by_key(|block| block.cost);
        let mut total = 0;
        let first_over = blocks.iter().map(|block| block.cost).find(|cost| {
            total += cost;
            total > allowance
        });
        let least_cost = first_over.unwrap_or(u64::MAX);
        self.least_cost = self.least_cost.min(least_cost);
        for block in blocks.drain(..).filter(|block| block.cost >= least_cost) {
            lives.by_step[block.birth] = Life::Other;
            self.blocks += 1;
        }
    }
}
