//! What is done around each step: reading the clock, and writing to blocks.

use std::alloc::Layout;
use std::hint::black_box;
use std::ops::Range;
use std::ptr::NonNull;
use std::time::{Duration, Instant};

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
pub(super) trait Probe: Send {
    /// A thread's turn begins. Played as one thread, a trace is one turn.
    fn resume(&mut self) {}

    /// The gap between two frames has ended, this much too late.
    fn resume_late(&mut self, _overrun: Duration) {}

    /// The turn is over. What passes until the next one is not the allocator's doing.
    fn pause(&mut self) {}

    /// Makes one call of the allocator.
    #[inline(always)]
    fn call<R>(&mut self, call: impl FnOnce() -> R) -> R {
        call()
    }

    /// A frame has ended.
    fn lap(&mut self) {}

    /// Writes to the block's last byte, and to each page that it gained.
    ///
    /// # Safety
    ///
    /// The block is live, and not empty.
    #[inline(always)]
    unsafe fn fill(&mut self, block: Fresh) -> Result<(), &'static str> {
        let last = block.layout.size() - 1;
        // SAFETY: both offsets are within the caller's block.
        unsafe {
            block.start.add(block.kept.min(last)).write_volatile(1);
            block.start.add(last).write_volatile(1);
        }
        if block.kept + TOUCH_STRIDE < last {
            // SAFETY: as above.
            unsafe { touch_pages(block.start, block.kept + TOUCH_STRIDE..last) };
        }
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

/// Out of line, so that a small block does not pay for setting up the loop.
///
/// # Safety
///
/// The offsets are within the live block at `start`.
#[cold]
#[inline(never)]
unsafe fn touch_pages(start: NonNull<u8>, offsets: Range<usize>) {
    for offset in offsets.step_by(TOUCH_STRIDE) {
        // SAFETY: the caller's promise.
        unsafe { start.add(offset).write_volatile(1) };
    }
}

/// An empty vector whose pages are already resident, so that filling it takes no page fault and
/// adds nothing to a contender's memory.
fn resident(capacity: usize) -> Vec<f32> {
    let mut times = black_box(vec![1.0; capacity]);
    times.clear();
    times
}

/// Times each frame: the sum of the turns, or the parts of turns, that lie in it.
pub(super) struct FrameClock {
    times: Vec<f32>,
    /// This frame's time before `start`.
    so_far: Duration,
    start: Instant,
}

impl FrameClock {
    pub(super) fn new(frames: usize) -> Self {
        Self { times: resident(frames + 1), so_far: Duration::ZERO, start: Instant::now() }
    }

    /// In nanoseconds: each frame, and last whatever follows the last frame.
    pub(super) fn finish(mut self) -> Vec<f32> {
        self.times.push(self.so_far.as_nanos() as f32);
        self.times
    }
}

impl Probe for FrameClock {
    fn resume(&mut self) {
        self.start = Instant::now();
    }

    fn resume_late(&mut self, overrun: Duration) {
        self.so_far += overrun;
        self.resume();
    }

    fn pause(&mut self) {
        self.so_far += self.start.elapsed();
    }

    fn lap(&mut self) {
        let now = Instant::now();
        self.times.push((std::mem::take(&mut self.so_far) + (now - self.start)).as_nanos() as f32);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_is_the_sum_of_its_turns_without_the_time_between_them() {
        let (turn, wait) = (Duration::from_secs(1), Duration::from_secs(100));
        let mut clock = FrameClock::new(1);
        for ends_frame in [false, false, true, false] {
            clock.start -= wait;
            clock.resume();
            clock.start -= turn;
            if ends_frame {
                clock.lap();
            }
            clock.pause();
        }
        let times = clock.finish();
        assert!((3e9..50e9).contains(&times[0]) && (1e9..3e9).contains(&times[1]), "{times:?}");
    }
}
