//! How many bytes have been idle for long enough to give back.
#![forbid(unsafe_code)]

use std::time::{Duration, Instant};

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
    /// The most in use so far, less what was given back since.
    resident: usize,
    frees: u32,
}

impl Decay {
    pub(super) fn new() -> Self {
        Self { window_start: Instant::now(), peaks: [0; 2], resident: 0, frees: 0 }
    }

    pub(super) fn note_use(&mut self, used: usize) {
        self.peaks[0] = self.peaks[0].max(used);
        self.resident = self.resident.max(used);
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
        }
        let idle = self.resident.saturating_sub(self.peaks[0].max(self.peaks[1]));
        if idle < LEAST_IDLE { 0 } else { idle }
    }

    /// When a fair request gives nothing, the rest is in holes smaller than a page.
    pub(super) fn gave_back(&mut self, bytes: usize, asked: usize) {
        let exhausted = bytes == 0 && asked >= LEAST_IDLE;
        self.resident = if exhausted { 0 } else { self.resident.saturating_sub(bytes) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spike_is_idle_only_after_a_whole_window_without_it() {
        const MIB: usize = 1 << 20;
        let mut decay = Decay::new();
        let start = decay.window_start;
        decay.note_use(9 * MIB);
        assert_eq!(
            [0, 1, 2].map(|windows| decay.idle_at(start + windows * WINDOW, MIB)),
            [0, 0, 8 * MIB]
        );
        decay.gave_back(3 * MIB, 3 * MIB);
        assert_eq!(decay.idle_at(start + 2 * WINDOW, MIB), 5 * MIB);
        decay.note_use(6 * MIB);
        assert_eq!(decay.idle_at(start + 2 * WINDOW, 6 * MIB), 0);
    }
}
