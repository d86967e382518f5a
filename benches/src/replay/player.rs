//! The loop that plays a plan. It is compiled afresh for each contender and probe.
//!
//! Invariants:
//! 1. A full slot holds a live block of its request's layout, which has been through the probe's
//!    `fill`. The block is the frame heap's if `in_frame` says so, and otherwise the heap's.
//! 2. `frame_blocks` counts the slots that hold frame memory. The frame heap is reset only at 0.

use std::alloc::Layout;
use std::hint::black_box;
use std::ptr::NonNull;

use super::heap::{FrameHeap, Heap};
use super::memory;
use super::plan::{Action, Plan, Request, Step};
use super::probe::{Fresh, Probe};

type Slot = Option<(NonNull<u8>, Request)>;

enum Fault {
    OutOfMemory,
    Wrong(&'static str),
}

impl From<&'static str> for Fault {
    fn from(what: &'static str) -> Self {
        Self::Wrong(what)
    }
}

/// Plays the plan from a fresh start. Returns the rise in peak resident bytes, where the system
/// tells it, or else why the run stopped.
#[inline(never)]
pub(super) fn play<H: Heap, F: FrameHeap>(
    plan: &Plan,
    probe: &mut impl Probe,
) -> Result<Option<u64>, String> {
    let mut slots: Vec<Slot> = vec![None; plan.slots as usize];
    // Make the table resident before the baseline is read.
    black_box(&mut slots).fill(None);
    let baseline = memory::peak_resident_bytes();
    let (heap, frame) = (start::<H>(plan.capacity)?, start::<F>(plan.frame_budget)?);
    let mut player = Player { heap, frame, slots, frame_blocks: 0 };

    probe.begin();
    for (index, &step) in plan.steps.iter().enumerate() {
        if let Err(fault) = player.step(step, probe) {
            return Err(describe(fault, &plan.steps[..=index]));
        }
    }
    probe.lap();
    let rise =
        memory::peak_resident_bytes().zip(baseline).map(|(peak, base)| peak.saturating_sub(base));

    for (slot, held) in (0..).zip(&player.slots) {
        if let &Some((start, request)) = held {
            let block = NonNull::slice_from_raw_parts(start, layout_of(request).size());
            // SAFETY: invariant 1.
            unsafe { probe.inspect(slot, block) }.map_err(|what| format!("{what}, by the end"))?;
        }
    }
    Ok(rise)
}

fn start<H: Heap>(capacity: u64) -> Result<H, String> {
    usize::try_from(capacity).ok().and_then(H::start).ok_or_else(|| {
        format!("out of memory at the start: cannot set up a heap of {capacity} bytes")
    })
}

/// Words the fault of the last of `steps`.
#[cold]
fn describe(fault: Fault, steps: &[Step]) -> String {
    let frames = steps.iter().filter(|step| step.action == Action::EndFrame).count();
    let place = format!("at operation {} (frame {})", steps.len() - frames, frames + 1);
    match fault {
        Fault::Wrong(what) => format!("{what}, {place}"),
        Fault::OutOfMemory => {
            let Step { action, request, .. } = steps[steps.len() - 1];
            let verb = if action == Action::Resize { "resize to" } else { "allocate" };
            let (size, align) = (request.size(), request.align());
            format!("out of memory {place}: {verb} {size} bytes aligned to {align}")
        }
    }
}

#[inline(always)]
fn layout_of(live: Request) -> Layout {
    live.layout().expect("a live block has a layout")
}

struct Player<H: Heap, F: FrameHeap> {
    heap: H,
    frame: F,
    slots: Vec<Slot>,
    frame_blocks: usize,
}

/// Evaluates `$call` with `$heap` bound to the allocator that serves `$request`.
macro_rules! on_owner {
    ($player:ident, $request:ident, |$heap:ident| $call:expr) => {
        if Self::in_frame($request) {
            let $heap = &mut $player.frame;
            $call
        } else {
            let $heap = &mut $player.heap;
            $call
        }
    };
}

impl<H: Heap, F: FrameHeap> Player<H, F> {
    #[inline(always)]
    fn in_frame(request: Request) -> bool {
        F::USED && request.in_frame()
    }

    #[inline(always)]
    fn step(&mut self, step: Step, probe: &mut impl Probe) -> Result<(), Fault> {
        match step.action {
            Action::Allocate => self.allocate(step, false, probe),
            Action::AllocateZeroed => self.allocate(step, true, probe),
            Action::Resize => self.resize(step, probe),
            Action::Free => {
                let (start, request, layout) = self.inspected(step.slot, probe)?;
                self.slots[step.slot as usize] = None;
                self.frame_blocks -= usize::from(Self::in_frame(request));
                // SAFETY: the block was this heap's, with this layout (1), and has left its slot.
                probe.call(|| unsafe { on_owner!(self, request, |heap| heap.free(start, layout)) });
                Ok(())
            }
            Action::EndFrame => {
                if F::USED {
                    assert_eq!(self.frame_blocks, 0, "the plan keeps frame memory past its frame");
                    probe.call(|| self.frame.reset());
                }
                probe.lap();
                Ok(())
            }
        }
    }

    #[inline(always)]
    fn allocate(&mut self, step: Step, zeroed: bool, probe: &mut impl Probe) -> Result<(), Fault> {
        let Step { slot, request, .. } = step;
        let layout = request.layout().ok_or(Fault::OutOfMemory)?;
        let start = if zeroed {
            probe.call(|| on_owner!(self, request, |heap| heap.allocate_zeroed(layout)))
        } else {
            probe.call(|| on_owner!(self, request, |heap| heap.allocate(layout)))
        };
        let start = start.ok_or(Fault::OutOfMemory)?;
        self.frame_blocks += usize::from(Self::in_frame(request));
        self.slots[slot as usize] = Some((start, request));
        // SAFETY: the block is live, and no request is empty.
        Ok(unsafe { probe.fill(Fresh { slot, start, layout, kept: 0, zeroed }) }?)
    }

    #[inline(always)]
    fn resize(&mut self, step: Step, probe: &mut impl Probe) -> Result<(), Fault> {
        let (start, request, old) = self.inspected(step.slot, probe)?;
        let request = request.resized(step.request.size());
        let layout = request.layout().ok_or(Fault::OutOfMemory)?;
        // SAFETY: invariant 1; `resized` keeps the alignment and the owner.
        let start = probe
            .call(|| unsafe { on_owner!(self, request, |heap| heap.resize(start, old, layout)) });
        let start = start.ok_or(Fault::OutOfMemory)?;
        self.slots[step.slot as usize] = Some((start, request));
        let kept = old.size().min(layout.size());
        // SAFETY: the block is live, and no request is empty.
        Ok(unsafe { probe.fill(Fresh { slot: step.slot, start, layout, kept, zeroed: false }) }?)
    }

    #[inline(always)]
    fn inspected(
        &self,
        slot: u32,
        probe: &impl Probe,
    ) -> Result<(NonNull<u8>, Request, Layout), Fault> {
        let (start, request) = self.slots[slot as usize].expect("the plan uses only full slots");
        let layout = layout_of(request);
        // SAFETY: invariant 1.
        unsafe { probe.inspect(slot, NonNull::slice_from_raw_parts(start, layout.size())) }?;
        Ok((start, request, layout))
    }
}

impl<H: Heap, F: FrameHeap> Drop for Player<H, F> {
    fn drop(&mut self) {
        for (start, request) in std::mem::take(&mut self.slots).into_iter().flatten() {
            let layout = layout_of(request);
            // SAFETY: invariant 1, and the slots are gone.
            unsafe { on_owner!(self, request, |heap| heap.free(start, layout)) }
        }
    }
}
