//! Whether work fits in a heap of a given size. Nothing here is timed, and no block is written.

mod arena;
mod keel;
mod search;

use std::alloc::Layout;

use mem_defrag::Budget;

pub use self::arena::Arena;
pub use self::search::{Entrant, Smallest};
use super::heap::Heap;
use super::plan::{Action, Plan};

/// An allocator of fixed size, whose blocks need not have bytes. `None` is a refusal.
pub trait Fit {
    type Block: Copy;

    fn place(&mut self, layout: Layout) -> Option<Self::Block>;

    /// # Safety
    ///
    /// `block` is live in this allocator with `layout`.
    unsafe fn release(&mut self, block: Self::Block, layout: Layout);

    /// # Safety
    ///
    /// As [`Heap::resize`].
    unsafe fn refit(
        &mut self,
        block: Self::Block,
        old: Layout,
        new: Layout,
    ) -> Option<Self::Block> {
        // SAFETY: the caller's promise.
        self.place(new).inspect(|_| unsafe { self.release(block, old) })
    }

    /// As [`Heap::end_frame`].
    fn step(&mut self, _budget: Budget) -> usize {
        0
    }
}

impl<H: Heap> Fit for H {
    type Block = H::Block;

    fn place(&mut self, layout: Layout) -> Option<H::Block> {
        self.allocate(layout)
    }

    unsafe fn release(&mut self, block: H::Block, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.free(block, layout) }
    }

    unsafe fn refit(&mut self, block: H::Block, old: Layout, new: Layout) -> Option<H::Block> {
        // SAFETY: the caller's promise.
        unsafe { self.resize(block, old, new) }
    }

    fn step(&mut self, budget: Budget) -> usize {
        self.end_frame(budget)
    }
}

/// The bytes of a run in which nothing was refused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// In new blocks, and gained by resizing.
    pub allocated: u64,
    /// Copied by steps.
    pub moved: u64,
}

/// Plays the plan, with one step at each frame's end. `None` if a request is refused.
pub fn complete<F: Fit>(mut heap: F, plan: &Plan) -> Option<Traffic> {
    let mut slots = vec![None; plan.slots as usize];
    let mut traffic = Traffic::default();
    for step in &plan.steps {
        let slot = step.slot as usize;
        match step.action {
            Action::EndFrame => traffic.moved += heap.step(plan.step_budget()) as u64,
            Action::Allocate | Action::AllocateZeroed => {
                let layout = step.request.layout()?;
                slots[slot] = Some((heap.place(layout)?, layout));
                traffic.allocated += layout.size() as u64;
            }
            Action::Resize => {
                let (block, old) = slots[slot].take().expect("the plan uses only full slots");
                let new = step.request.layout()?;
                // SAFETY: a slot holds a live block and its layout; a resize keeps the alignment.
                slots[slot] = Some((unsafe { heap.refit(block, old, new) }?, new));
                traffic.allocated += new.size().saturating_sub(old.size()) as u64;
            }
            Action::Free => {
                let (block, layout) = slots[slot].take().expect("the plan uses only full slots");
                // SAFETY: a slot holds a live block and its layout.
                unsafe { heap.release(block, layout) };
            }
        }
    }
    Some(traffic)
}
