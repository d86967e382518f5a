//! How large a frame allocator must be: `FrameRing`'s placement, without the bytes.

use super::lives::{Life, Lives, Share};
use crate::replay::plan::{Action, Plan, Request};

/// A ring rounds the end of each block up to this.
const GRAIN: u64 = 8;
/// A spike needs more than `SPIKE` times what `USUAL_PERCENT` of the frames stay within.
const SPIKE: u64 = 2;
const USUAL_PERCENT: usize = 95;

/// What a `FrameRing` needs for each frame, in bytes. Only `load` counts the first frame.
#[derive(Debug)]
pub struct RingAdvice {
    /// The ring's `N`.
    pub frames: u8,
    /// The blocks that die within that many frames.
    pub brief: Share,
    /// The median frame's need.
    pub median: u64,
    /// The most that a frame needs, spikes aside.
    pub typical: u64,
    pub spikes: Option<Spikes>,
    /// The most that a frame needs.
    pub capacity: u64,
    /// The same, if no block is given back before the flip.
    pub capacity_without_frees: u64,
    /// What the first frame would need.
    pub load: u64,
}

/// The rare frames that need far more than the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spikes {
    pub count: usize,
    /// Counted from 1.
    pub worst_frame: usize,
}

impl RingAdvice {
    pub(super) fn new(plan: &Plan, lives: &Lives, frames: u8) -> Self {
        let (load, needs) = needs_of(plan, lives, frames, true);
        let (_, without_frees) = needs_of(plan, lives, frames, false);
        let mut sorted = needs.clone();
        sorted.sort_unstable();
        let lowest = |count: usize| sorted[..count].last().copied().unwrap_or(0);
        let usual = lowest((sorted.len() * USUAL_PERCENT).div_ceil(100));
        let ordinary = sorted.partition_point(|&need| need <= usual.saturating_mul(SPIKE));
        let capacity = lowest(sorted.len());
        let worst = needs.iter().position(|&need| need == capacity);
        let count = sorted.len() - ordinary;
        Self {
            frames,
            brief: lives.brief[usize::from(frames) - 1],
            median: lowest(sorted.len().div_ceil(2)),
            typical: lowest(ordinary),
            spikes: worst
                .filter(|_| count > 0)
                .map(|index| Spikes { count, worst_frame: index + 2 }),
            capacity,
            capacity_without_frees: without_frees.into_iter().fold(capacity, u64::max),
            load,
        }
    }
}

/// The first frame's need, and each later one's.
fn needs_of(plan: &Plan, lives: &Lives, frames: u8, frees: bool) -> (u64, Vec<u64>) {
    let mut blocks = vec![Placed::default(); plan.slots as usize];
    let (mut area, mut needs) = (Area::default(), Vec::new());
    for (step, life) in plan.steps.iter().zip(&lives.by_step) {
        let block = &mut blocks[step.slot as usize];
        match step.action {
            Action::EndFrame => {
                needs.push(area.need);
                area = Area { frame: needs.len(), ..Area::default() };
            }
            _ if !matches!(*life, Life::Brief(lived) if lived <= frames) => {}
            Action::Allocate | Action::AllocateZeroed => *block = area.place(step.request),
            // The first frame's blocks stay on the heap, also when the second resizes them.
            Action::Resize if block.frame == 0 && area.frame > 0 => {}
            Action::Resize => *block = area.resize(*block, step.request),
            Action::Free if frees && area.is_last(*block) => area.top = block.start,
            Action::Free => {}
        }
    }
    // A block of the last frame may be resized after that frame's end.
    needs.extend(Some(area.need).filter(|&need| need > 0));
    (if needs.is_empty() { 0 } else { needs.remove(0) }, needs)
}

#[derive(Clone, Copy, Default)]
struct Placed {
    frame: usize,
    start: u64,
    size: u64,
}

/// One frame's stack.
#[derive(Default)]
struct Area {
    frame: usize,
    top: u64,
    need: u64,
}

impl Area {
    fn place(&mut self, request: Request) -> Placed {
        self.place_at(self.top.next_multiple_of(request.align()), request.size())
    }

    fn place_at(&mut self, start: u64, size: u64) -> Placed {
        self.need = self.need.max(start + size);
        self.top = start + size.next_multiple_of(GRAIN);
        Placed { frame: self.frame, start, size }
    }

    fn is_last(&self, block: Placed) -> bool {
        block.frame == self.frame && block.start + block.size.next_multiple_of(GRAIN) == self.top
    }

    /// The last block changes in place, and any of this frame shrinks there. The rest are copied.
    fn resize(&mut self, block: Placed, request: Request) -> Placed {
        let size = request.size();
        if self.is_last(block) {
            self.place_at(block.start, size)
        } else if block.frame == self.frame && size < block.size {
            Placed { size, ..block }
        } else {
            self.place(request)
        }
    }
}
