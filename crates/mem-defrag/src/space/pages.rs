//! When a heap's idle pages go back to the OS. All numbers are offsets in its region.
#![forbid(unsafe_code)]

use core::ops::Range;

use mem_alloc::Virtual;

use crate::budget::Meter;

/// Pages that an allocation reached count as needed for one to two windows of this many steps.
const WINDOW: u32 = 32;
/// Giving a page back is several times cheaper than copying it.
const RETURNED_PER_BYTE_MOVED: usize = 4;
/// What a step may give back if its budget does not limit bytes.
const DEFAULT_ALLOWANCE: usize = 4 << 20;
/// The largest page of any system. Less than this is not worth a system call.
const LEAST_RETURN: usize = 64 << 10;

#[derive(Debug, Default)]
pub(super) struct Pages {
    /// The highest end of a block allocated in this window, and in the last.
    reached: [usize; 2],
    steps: u32,
    /// What was touched up front stays.
    floor: usize,
    /// What this step may still give back.
    allowance: usize,
    /// How far a hole has been given back, if that takes several steps.
    discarded_to: usize,
}

impl Pages {
    #[inline]
    pub(super) fn note_use(&mut self, end: usize) {
        self.reached[0] = self.reached[0].max(end);
    }

    pub(super) fn keep_at_least(&mut self, bytes: usize) {
        self.floor = bytes;
    }

    pub(super) fn begin_step(&mut self, meter: &Meter) {
        self.steps = self.steps.wrapping_add(1);
        if self.steps.is_multiple_of(WINDOW) {
            self.reached = [0, self.reached[0]];
        }
        self.allowance = match meter.largest_move() {
            _ if meter.is_unlimited() => {
                self.reached = [0; 2];
                usize::MAX
            }
            u64::MAX => DEFAULT_ALLOWANCE,
            0 => 0,
            bytes => (bytes as usize).saturating_mul(RETURNED_PER_BYTE_MOVED).max(LEAST_RETURN),
        };
    }

    pub(super) fn allowance(&self) -> usize {
        self.allowance
    }

    /// Where the pages that should stay end. While blocks come and go there is some slack, so
    /// that the same pages are not given back and committed again in every frame.
    pub(super) fn kept(&self, top: usize) -> usize {
        let reached = self.reached[0].max(self.reached[1]);
        let slack = if reached == 0 { 0 } else { (reached / 8).max(LEAST_RETURN) };
        top.max(reached.saturating_add(slack)).max(self.floor)
    }

    /// Whether no pages are waiting for their window to pass.
    pub(super) fn is_settled(&self, top: usize, committed: usize) -> bool {
        let waiting = self.kept(top).min(committed).saturating_sub(top.max(self.floor));
        !Virtual::IS_PAGED || waiting < LEAST_RETURN
    }

    /// The part of a lasting hole to give back now, and whether that finishes it.
    pub(super) fn next_discard(&mut self, hole: Range<usize>) -> (Range<usize>, bool) {
        let resumed = if hole.contains(&self.discarded_to) { self.discarded_to } else { 0 };
        let start = hole.start.max(self.floor).max(resumed);
        if hole.end.saturating_sub(start) < LEAST_RETURN && resumed == 0 {
            return (0..0, true);
        }
        let limit = start.saturating_add(self.allowance);
        let done = limit >= hole.end;
        // Stopping on a page boundary leaves no page between two parts.
        let end = if done {
            hole.end.max(start)
        } else {
            (limit / LEAST_RETURN * LEAST_RETURN).max(start)
        };
        self.allowance -= end - start;
        self.discarded_to = if done { 0 } else { end };
        (start..end, done)
    }
}
