//! Whether a heap's growth seems to be ending, so that its next huge page would stay mostly unused.
//!
//! Nothing tells for sure, and a wrong guess costs the faults of one chunk of small pages, which take
//! about four times as long. So only a heap guesses for which a chunk is a noticeable share.
//!
//! The end of a large block is no such sign. A load often goes on after one, and the frames that follow
//! would each take faults that the huge page spares them.

use core::time::Duration;

use crate::os::HUGE_PAGE;

/// From this size on, an unused huge page is 3% of the heap at most.
const LARGE_HEAP: usize = 32 * HUGE_PAGE;
/// Growth has slowed if a chunk lasts this many times as long as the mean of those before it.
const SLOWDOWN: u32 = 4;
/// But it is fast below the first of these times, and slow above the second. The faults of small
/// pages would take about a fifth of the one, and a hundredth of the other.
const SLOW: (Duration, Duration) = (Duration::from_millis(5), Duration::from_millis(100));
/// Small pages bring in less than this sooner than a huge page would.
const SHORT_TAIL: usize = HUGE_PAGE / 4;

#[derive(Default)]
pub(crate) struct Ending {
    /// The chunks that have opened since growth was last slow, and the time that they took.
    chunks: u32,
    time: Duration,
}

/// A run that has reached new chunks.
#[derive(Clone, Copy)]
pub(crate) struct Reach {
    pub(crate) chunks: usize,
    /// Since the last one that did.
    pub(crate) after: Duration,
    /// How many of the run's bytes lie in its last chunk.
    pub(crate) tail: usize,
}

impl Ending {
    /// Whether the run's last chunk should have small pages, in a heap that is about to hold `held` bytes.
    pub(crate) fn is_near(&mut self, reach: Reach, held: usize) -> bool {
        let chunks = reach.chunks.min(LARGE_HEAP / HUGE_PAGE) as u32;
        let usual = self.time.checked_div(self.chunks).unwrap_or(SLOW.1);
        let is_slow = reach.after >= (usual * SLOWDOWN).clamp(SLOW.0, SLOW.1);
        (self.chunks, self.time) = match is_slow {
            true => (0, Duration::ZERO),
            false => (self.chunks.saturating_add(chunks), self.time + reach.after),
        };
        is_slow && held < LARGE_HEAP && reach.tail < SHORT_TAIL
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HELD: usize = 10 * HUGE_PAGE;

    fn slab(millis: u64) -> Reach {
        Reach { chunks: 1, after: Duration::from_millis(millis), tail: 8 << 10 }
    }

    #[test]
    fn growth_is_ending_when_it_slows_down_and_not_when_it_is_steady_or_has_resumed() {
        let mut ending = Ending::default();
        let guesses =
            [10, 12, 9, 30, 70, 0, 0, 4, 150, 150].map(|ms| ending.is_near(slab(ms), HELD));
        assert_eq!(guesses.map(u8::from), [0, 0, 0, 0, 1, 0, 0, 0, 1, 1]);
        assert!(!ending.is_near(slab(150), LARGE_HEAP));
        assert!(!ending.is_near(Reach { tail: SHORT_TAIL, ..slab(150) }, HELD));
    }
}
