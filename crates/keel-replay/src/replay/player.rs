//! The loop that plays a plan. It is compiled afresh for each contender and probe.
//!
//! Invariants:
//! 1. A full slot holds a live block of its request's layout, which has been through the probe's
//!    `fill`. The block is the frame heap's if `in_frame` says so, and otherwise the heap's.
//! 2. `frame_blocks` counts the slots that hold frame memory. The frame heap is reset only at 0.
//! 3. A player is made `Travelling` only if both of its heaps are `ANY_THREAD`.

use std::alloc::Layout;
use std::hint::black_box;
use std::ops::Range;
use std::ptr::NonNull;
use std::time::{Duration, Instant};

use mem_alloc::internal::prefetch;
use mem_defrag::Budget;

use super::heap::{FrameHeap, Heap};
use super::plan::{Action, Plan, Request, Step};
use super::probe::{Fresh, Probe};
use super::{memory, relay};

/// How many steps ahead the player fetches its own tables, so that their misses are not timed.
const STEPS_AHEAD: usize = 128;
const SLOTS_AHEAD: usize = 16;

type Slot<H> = Option<(<H as Heap>::Block, Request)>;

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
pub(super) fn play<H: Heap, F: FrameHeap<Block = H::Block>>(
    plan: &Plan,
    probe: &mut impl Probe,
) -> Result<Option<u64>, String> {
    let mut baseline = None;
    let mut set_up = || {
        let mut slots: Vec<Slot<H>> = vec![None; plan.slots as usize];
        // Make the table resident before the baseline is read.
        black_box(&mut slots).fill(None);
        baseline = memory::peak_resident_bytes();
        let (heap, frame) =
            (start::<H>(plan.capacity, plan)?, start::<F>(plan.frame_budget, plan)?);
        Ok::<_, String>(Player {
            heap,
            frame,
            slots,
            frame_blocks: 0,
            budget: plan.step_budget(),
            gap: plan.gap,
        })
    };
    let player = if !plan.on_threads {
        let mut player = set_up()?;
        player.turn(plan, 0..plan.steps.len(), probe)?;
        player
    } else if H::ANY_THREAD && F::ANY_THREAD {
        let (Travelling(player), _) = relay::run(
            &plan.turns,
            || Ok((Travelling(set_up()?), &mut *probe)),
            |(Travelling(player), probe), steps| player.turn(plan, steps, *probe),
        )?;
        player
    } else {
        return Err("it serves one thread only".into());
    };
    let rise =
        memory::peak_resident_bytes().zip(baseline).map(|(peak, base)| peak.saturating_sub(base));

    for (slot, held) in (0..).zip(&player.slots) {
        if let &Some((block, request)) = held {
            let start = player.address(block, request);
            let block = NonNull::slice_from_raw_parts(start, layout_of(request).size());
            // SAFETY: invariant 1.
            unsafe { probe.inspect(slot, block) }.map_err(|what| format!("{what}, by the end"))?;
        }
    }
    Ok(rise)
}

fn start<H: Heap>(capacity: u64, plan: &Plan) -> Result<H, String> {
    usize::try_from(capacity).ok().and_then(|bytes| H::start_with(bytes, &plan.setup)).ok_or_else(
        || format!("out of memory at the start: cannot set up a heap of {capacity} bytes"),
    )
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

struct Player<H: Heap, F: FrameHeap<Block = H::Block>> {
    heap: H,
    frame: F,
    slots: Vec<Slot<H>>,
    frame_blocks: usize,
    budget: Budget,
    gap: Duration,
}

/// A player that passes from thread to thread.
struct Travelling<H: Heap, F: FrameHeap<Block = H::Block>>(Player<H, F>);

// SAFETY: invariant 3.
unsafe impl<H: Heap, F: FrameHeap<Block = H::Block>> Send for Travelling<H, F> {}

/// Evaluates `$call` with `$heap` bound to the allocator that serves `$request`.
macro_rules! on_owner {
    ($player:ident, $request:ident, |$heap:ident| $call:expr) => {
        if Self::in_frame($request) {
            let $heap = &mut $player.frame;
            $call
        } else {
            let $heap = Self::aimed(&mut $player.heap, $request);
            $call
        }
    };
}

impl<H: Heap, F: FrameHeap<Block = H::Block>> Player<H, F> {
    #[inline(never)]
    fn turn(
        &mut self,
        plan: &Plan,
        steps: Range<usize>,
        probe: &mut impl Probe,
    ) -> Result<(), String> {
        probe.resume();
        let mut left = plan.steps[steps.clone()].iter();
        while let Some(&step) = left.next() {
            prefetch(left.as_slice().as_ptr().wrapping_add(STEPS_AHEAD));
            if let Some(soon) = left.as_slice().get(SLOTS_AHEAD) {
                prefetch(self.slots.as_ptr().wrapping_add(soon.slot as usize));
            }
            if let Err(fault) = self.step(step, probe) {
                return Err(describe(fault, &plan.steps[..steps.end - left.len()]));
            }
        }
        probe.pause();
        Ok(())
    }

    #[inline(always)]
    fn in_frame(request: Request) -> bool {
        F::USED && request.in_frame()
    }

    #[inline(always)]
    fn aimed(heap: &mut H, request: Request) -> &mut H {
        // SAFETY: every call of the heap comes through here, and a slot's request keeps its home.
        unsafe { heap.aim(request.home()) };
        heap
    }

    #[inline(always)]
    fn address(&self, block: H::Block, request: Request) -> NonNull<u8> {
        if Self::in_frame(request) { self.frame.address(block) } else { self.heap.address(block) }
    }

    #[inline(always)]
    fn step(&mut self, step: Step, probe: &mut impl Probe) -> Result<(), Fault> {
        if step.action.is(Action::Free) {
            self.free(step.slot, probe)
        } else if step.action.is(Action::Allocate) {
            self.allocate(step, false, probe)
        } else if step.action.is(Action::AllocateZeroed) {
            self.allocate(step, true, probe)
        } else if step.action.is(Action::Resize) {
            self.resize(step, probe)
        } else {
            self.end_frame(probe);
            Ok(())
        }
    }

    #[inline(always)]
    fn free(&mut self, slot: u32, probe: &mut impl Probe) -> Result<(), Fault> {
        let (block, request, layout) = self.inspected(slot, probe)?;
        self.slots[slot as usize] = None;
        self.frame_blocks -= usize::from(Self::in_frame(request));
        // SAFETY: the block was this heap's, with this layout (1), and has left its slot.
        probe.call(|| unsafe { on_owner!(self, request, |heap| heap.free(block, layout)) });
        Ok(())
    }

    #[cold]
    fn end_frame(&mut self, probe: &mut impl Probe) {
        if F::USED {
            assert_eq!(self.frame_blocks, 0, "the plan keeps frame memory past its frame");
            probe.call(|| self.frame.reset());
        }
        if H::ENDS_FRAMES {
            probe.call(|| self.heap.end_frame(self.budget));
        }
        probe.lap();
        if !self.gap.is_zero() {
            let began = Instant::now();
            self.heap.idle(self.gap);
            // A heap that overruns the gap makes the next frame late, so that frame pays for it.
            let overrun = began.elapsed().saturating_sub(self.gap);
            std::thread::sleep(self.gap.saturating_sub(began.elapsed()));
            probe.resume_late(overrun);
        }
    }

    #[inline(always)]
    fn allocate(&mut self, step: Step, zeroed: bool, probe: &mut impl Probe) -> Result<(), Fault> {
        let Step { slot, request, .. } = step;
        let layout = request.layout().ok_or(Fault::OutOfMemory)?;
        let block = if zeroed {
            probe.call(|| on_owner!(self, request, |heap| heap.allocate_zeroed(layout)))
        } else {
            probe.call(|| on_owner!(self, request, |heap| heap.allocate(layout)))
        };
        let block = block.ok_or(Fault::OutOfMemory)?;
        let start = self.address(block, request);
        self.frame_blocks += usize::from(Self::in_frame(request));
        self.slots[slot as usize] = Some((block, request));
        // SAFETY: the block is live, and no request is empty.
        Ok(unsafe { probe.fill(Fresh { slot, start, layout, kept: 0, zeroed }) }?)
    }

    #[inline(always)]
    fn resize(&mut self, step: Step, probe: &mut impl Probe) -> Result<(), Fault> {
        let (block, request, old) = self.inspected(step.slot, probe)?;
        let request = request.resized(step.request.size());
        let layout = request.layout().ok_or(Fault::OutOfMemory)?;
        // SAFETY: invariant 1; `resized` keeps the alignment and the owner.
        let block = probe
            .call(|| unsafe { on_owner!(self, request, |heap| heap.resize(block, old, layout)) });
        let block = block.ok_or(Fault::OutOfMemory)?;
        let start = self.address(block, request);
        self.slots[step.slot as usize] = Some((block, request));
        let kept = old.size().min(layout.size());
        // SAFETY: the block is live, and no request is empty.
        Ok(unsafe { probe.fill(Fresh { slot: step.slot, start, layout, kept, zeroed: false }) }?)
    }

    #[inline(always)]
    fn inspected(
        &self,
        slot: u32,
        probe: &impl Probe,
    ) -> Result<(H::Block, Request, Layout), Fault> {
        let (block, request) = self.slots[slot as usize].expect("the plan uses only full slots");
        let (start, layout) = (self.address(block, request), layout_of(request));
        // SAFETY: invariant 1.
        unsafe { probe.inspect(slot, NonNull::slice_from_raw_parts(start, layout.size())) }?;
        Ok((block, request, layout))
    }
}

impl<H: Heap, F: FrameHeap<Block = H::Block>> Drop for Player<H, F> {
    fn drop(&mut self) {
        for (block, request) in std::mem::take(&mut self.slots).into_iter().flatten() {
            let layout = layout_of(request);
            // SAFETY: invariant 1, and the slots are gone.
            unsafe { on_owner!(self, request, |heap| heap.free(block, layout)) }
        }
    }
}
