//! How many bytes have been idle for long enough to give back.
#![forbid(unsafe_code)]

use std::mem::replace;
use std::time::{Duration, Instant};

use crate::Stats;

/// Bytes are idle once a whole window has not needed them. A block that comes and goes in a loop
/// is needed in every window, so it never costs a system call.
const WINDOW: Duration = Duration::from_secs(1);
/// Less than this is not worth a system call.
const LEAST_IDLE: usize = 128 << 10;
const FREES_PER_LOOK: u32 = 8;

pub(super) struct Decay {
    window_start: Instant,
    /// The most in use during this window, and the last.
    peaks: [usize; 2],
    /// What was newly committed during this window, and the last. It was needed, whatever holes
    /// there were.
    growths: [usize; 2],
    /// What has been committed, less what was given back since. Never less than what is in use.
    resident: usize,
    committed: usize,
    frees: u32,
}

impl Decay {
    pub(super) fn new() -> Self {
        Self {
            window_start: Instant::now(),
            peaks: [0; 2],
            growths: [0; 2],
            resident: 0,
            committed: 0,
            frees: 0,
        }
    }

    pub(super) fn note_use(&mut self, Stats { used, committed, .. }: Stats) {
        let growth = committed.saturating_sub(replace(&mut self.committed, committed));
        self.growths[0] = self.growths[0].saturating_add(growth);
        self.peaks[0] = self.peaks[0].max(used);
        self.resident = self.resident.saturating_add(growth).min(committed).max(used);
    }

    /// Counts a free. Reading the clock costs as much as one, so most do not.
    pub(super) fn is_time_to_look(&mut self) -> bool {
        self.frees = self.frees.wrapping_add(1);
        self.frees.is_multiple_of(FREES_PER_LOOK)
    }

    pub(super) fn idle(&mut self, used: usize) -> usize {
        self.idle_at(Instant::now(), used)
    }

    fn idle_at(&mut self, now: Instant, used: usize) -> usize {
        if now.saturating_duration_since(self.window_start) >= WINDOW {
            (self.window_start, self.peaks) = (now, [used, self.peaks[0]]);
            self.growths = [0, self.growths[0]];
        }
        let needed = [self.peaks[0].max(self.peaks[1]), self.growths[0], self.growths[1]];
        let idle = needed.into_iter().fold(self.resident, usize::saturating_sub);
        if idle < LEAST_IDLE { 0 } else { idle }
    }

    /// When a fair request gives nothing, the rest is in holes smaller than a page.
    pub(super) fn gave_back(&mut self, bytes: usize, asked: usize, after: Stats) {
        let exhausted = bytes == 0 && asked >= LEAST_IDLE;
        let left = if exhausted { 0 } else { self.resident.saturating_sub(bytes) };
        (self.resident, self.committed) = (left.max(after.used), after.committed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    fn mib(used: usize, committed: usize) -> Stats {
        Stats::new(used * MIB, used * MIB, committed * MIB, usize::MAX)
    }

    #[test]
    fn a_spike_is_idle_only_after_a_whole_window_without_it() {
        let mut decay = Decay::new();
        let start = decay.window_start;
        decay.note_use(mib(9, 9));
        assert_eq!(
            [0, 1, 2].map(|windows| decay.idle_at(start + windows * WINDOW, MIB)),
            [0, 0, 8 * MIB]
        );
        decay.gave_back(3 * MIB, 3 * MIB, mib(1, 6));
        assert_eq!(decay.idle_at(start + 2 * WINDOW, MIB), 5 * MIB);
        decay.note_use(mib(6, 6));
        assert_eq!(decay.idle_at(start + 2 * WINDOW, 6 * MIB), 0);
    }

    #[test]
    fn pages_that_were_just_committed_are_not_idle_though_little_is_in_use() {
        let mut decay = Decay::new();
        let start = decay.window_start;
        decay.note_use(mib(1, 5));
        assert_eq!(
            [0, 1, 2].map(|windows| decay.idle_at(start + windows * WINDOW, MIB)),
            [0, 0, 4 * MIB]
        );
    }
}
