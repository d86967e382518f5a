//! What is done around each step: reading the clock, and writing to blocks.

use std::alloc::Layout;
use std::hint::black_box;
use std::ptr::NonNull;
use std::time::Instant;

/// No page is smaller, so a write at this stride reaches every page of a block.
const TOUCH_STRIDE: usize = 4096;

/// A block that the allocator has just returned.
#[derive(Clone, Copy)]
pub(super) struct Fresh {
    pub(super) slot: u32,
    pub(super) start: NonNull<u8>,
    pub(super) layout: Layout,
    /// How many leading bytes a resize kept.
    pub(super) kept: usize,
    pub(super) zeroed: bool,
}

/// Watches one run. An error names what the allocator did wrong.
pub(super) trait Probe {
    /// The allocator has started, and the first step comes next.
    fn begin(&mut self) {}

    /// Makes one call of the allocator.
    #[inline(always)]
    fn call<R>(&mut self, call: impl FnOnce() -> R) -> R {
        call()
    }

    /// A frame has ended, or the trace has.
    fn lap(&mut self) {}

    /// Writes to the block's last byte, and to each page that it gained.
    ///
    /// # Safety
    ///
    /// The block is live, and not empty.
    #[inline(always)]
    unsafe fn fill(&mut self, block: Fresh) -> Result<(), &'static str> {
        let last = block.layout.size() - 1;
        let mut offset = block.kept;
        while offset < last {
            // SAFETY: the offset is within the caller's block.
            unsafe { block.start.add(offset).write_volatile(1) };
            offset += TOUCH_STRIDE;
        }
        // SAFETY: as above.
        unsafe { block.start.add(last).write_volatile(1) };
        Ok(())
    }

    /// Looks at a block that is about to be resized or freed.
    ///
    /// # Safety
    ///
    /// The block is live, and has been through [`fill`](Self::fill) with this slot and size.
    #[inline(always)]
    unsafe fn inspect(&self, _slot: u32, _block: NonNull<[u8]>) -> Result<(), &'static str> {
        Ok(())
    }
}

/// An empty vector whose pages are already resident, so that filling it takes no page fault and
/// adds nothing to a contender's memory.
fn resident(capacity: usize) -> Vec<f32> {
    let mut times = black_box(vec![1.0; capacity]);
    times.clear();
    times
}

/// Times each frame, in nanoseconds, and last whatever follows the last frame.
pub(super) struct FrameClock {
    pub(super) times: Vec<f32>,
    start: Instant,
}

impl FrameClock {
    pub(super) fn new(frames: usize) -> Self {
        Self { times: resident(frames + 1), start: Instant::now() }
    }
}

impl Probe for FrameClock {
    fn begin(&mut self) {
        self.start = Instant::now();
    }

    fn lap(&mut self) {
        let now = Instant::now();
        self.times.push((now - self.start).as_nanos() as f32);
        self.start = now;
    }
}

/// Times each call of the allocator, in nanoseconds, without the writes to its block.
pub(super) struct CallClock {
    pub(super) times: Vec<f32>,
}

impl CallClock {
    pub(super) fn new(calls: usize) -> Self {
        Self { times: resident(calls) }
    }
}

impl Probe for CallClock {
    #[inline(always)]
    fn call<R>(&mut self, call: impl FnOnce() -> R) -> R {
        let start = Instant::now();
        let result = black_box(call());
        // A call that is too quick for the clock still took some time.
        self.times.push((start.elapsed().as_nanos() as u64).max(1) as f32);
        result
    }
}
