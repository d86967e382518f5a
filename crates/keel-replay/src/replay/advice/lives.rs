//! How long each block lives.

use crate::replay::plan::{Action, Plan};

/// A ring's frames start on a page, and no page is smaller. What a larger alignment costs depends
/// on the ring's address, so such a block is left to the heap.
const MOST_RING_ALIGN: u64 = 4096;

/// Some of a trace's blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    pub blocks: u64,
    /// Each block counts at the largest size that it reaches.
    pub bytes: u64,
}

impl Share {
    fn add(&mut self, bytes: u64) {
        self.blocks += 1;
        self.bytes = self.bytes.saturating_add(bytes);
    }
}

/// What a block's life suits it for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Life {
    /// It is freed within this many frames, 1 or 2, counting that of its allocation.
    Brief(u8),
    /// It is not brief, and is never resized.
    Steady,
    /// It needs a general heap.
    Other,
}

pub(super) struct Lives {
    /// The life of the block that each step allocates, resizes or frees.
    pub(super) by_step: Vec<Life>,
    pub(super) all: Share,
    /// The blocks that die within one frame, and those that die within two.
    pub(super) brief: [Share; 2],
}

#[derive(Clone, Copy)]
struct Block {
    birth: usize,
    frame: usize,
    largest: u64,
}

impl Lives {
    pub(super) fn of(plan: &Plan) -> Self {
        let frames = plan.steps.iter().filter(|step| step.action == Action::EndFrame).count();
        let mut by_step = vec![Life::Other; plan.steps.len()];
        let (mut all, mut brief) = (Share::default(), [Share::default(); 2]);
        let mut live: Vec<Option<Block>> = vec![None; plan.slots as usize];
        let mut frame = 0;
        for (index, step) in plan.steps.iter().enumerate() {
            let (slot, size) = (&mut live[step.slot as usize], step.request.size());
            match (step.action, *slot) {
                (Action::EndFrame, _) => frame += 1,
                (_, None) => {
                    *slot = Some(Block { birth: index, frame, largest: size });
                    by_step[index] = Life::Steady;
                }
                (Action::Resize, Some(block)) => {
                    *slot = Some(Block { largest: block.largest.max(size), ..block });
                    by_step[block.birth] = Life::Other;
                }
                (_, Some(block)) => {
                    *slot = None;
                    all.add(block.largest);
                    let age = frame - block.frame;
                    // What follows the last frame's end belongs to no frame.
                    if age < brief.len() && block.frame < frames {
                        brief[age..].iter_mut().for_each(|share| share.add(block.largest));
                        let fits = step.request.align() <= MOST_RING_ALIGN;
                        by_step[block.birth] =
                            if fits { Life::Brief(age as u8 + 1) } else { Life::Other };
                    }
                }
            }
        }
        live.iter().flatten().for_each(|block| all.add(block.largest));
        let mut lives = Self { by_step, all, brief };
        lives.spread_from_births(plan);
        lives
    }

    /// Gives each resize and each free the life that its block's allocation has.
    pub(super) fn spread_from_births(&mut self, plan: &Plan) {
        let mut by_slot = vec![Life::Other; plan.slots as usize];
        for (step, life) in plan.steps.iter().zip(&mut self.by_step) {
            match step.action {
                Action::Allocate | Action::AllocateZeroed => by_slot[step.slot as usize] = *life,
                Action::Resize | Action::Free => *life = by_slot[step.slot as usize],
                Action::EndFrame => {}
            }
        }
    }
}
