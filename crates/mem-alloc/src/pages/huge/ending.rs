//! Whether a heap's growth seems to be ending, so that its next huge page would stay mostly unused.
//!
//! Nothing tells for sure, and a wrong guess costs the faults of one chunk of small pages, which take
//! about four times as long. So only a heap guesses for which a chunk is a noticeable share.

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
/// Equal blocks in a row may all have short tails, so this many chunks open between two such guesses.
const BETWEEN_TAILS: u32 = 3;

#[derive(Default)]
pub(crate) struct Ending {
    /// The chunks that have opened since growth was last slow, and the time that they took.
    chunks: u32,
    time: Duration,
    /// How many more must open before a tail counts.
    before_next_tail: u32,
}

/// A run that has reached new chunks.
#[derive(Clone, Copy)]
pub(crate) struct Reach {
    pub(crate) chunks: usize,
    /// Since the last one that did.
    pub(crate) after: Duration,
    /// The run's bytes, and how many of them lie in its last chunk.
    pub(crate) len: usize,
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
        // Many small runs in a short time show that more are coming. One large block shows nothing.
        self.before_next_tail = self.before_next_tail.saturating_sub(chunks);
        let is_tail =
            reach.len >= HUGE_PAGE && reach.tail < SHORT_TAIL && self.before_next_tail == 0;
        if is_tail {
            self.before_next_tail = BETWEEN_TAILS + 1;
        }
        held < LARGE_HEAP && (is_tail || is_slow && reach.tail < SHORT_TAIL)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HELD: usize = 10 * HUGE_PAGE;

    fn slab(millis: u64) -> Reach {
        Reach { chunks: 1, after: Duration::from_millis(millis), len: 16 << 10, tail: 8 << 10 }
    }

    #[test]
    fn growth_is_ending_when_it_slows_down_and_not_when_it_is_steady_or_has_resumed() {
        let mut ending = Ending::default();
        let guesses =
            [10, 12, 9, 30, 70, 0, 0, 4, 150, 150].map(|ms| ending.is_near(slab(ms), HELD));
        assert_eq!(guesses.map(u8::from), [0, 0, 0, 0, 1, 0, 0, 0, 1, 1]);
        assert!(!ending.is_near(slab(150), LARGE_HEAP));
    }

    #[test]
    fn the_short_tail_of_a_large_block_gets_small_pages_but_not_that_of_every_block_in_a_row() {
        let block = |tail| Reach { len: HUGE_PAGE, tail, ..slab(1) };
        let mut ending = Ending::default();
        assert!(!ending.is_near(block(SHORT_TAIL), HELD));
        let guesses = [(); 9].map(|()| ending.is_near(block(4096), HELD));
        assert_eq!(guesses.map(u8::from), [1, 0, 0, 0, 1, 0, 0, 0, 1]);
    }
}
