//! Whether a large block that cannot grow in place should be remapped, or copied.
//!
//! Remapping is far quicker once. But the pages leave the heap, so a loop that grows such a block and
//! frees it in every frame would fault them all in again each time. Copies keep them warm.
#![forbid(unsafe_code)]

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::pages::step::Moment;

/// A smaller block is always copied, in about a millisecond at most.
pub(super) const REMAP_FROM: usize = 16 << 20;
/// A larger one never is. A load can look like a loop, and a copy that it did not need must be short.
const MOST_COPIED: usize = 2 * REMAP_FROM;
/// Blocks that move less often than this, in milliseconds, are no loop's.
const LOOP: u32 = 250;
/// How many remapped blocks a loop has freed before its next are copied.
const PROOF: u32 = 3;

/// This is only a hint, so threads may race for it.
pub(super) struct Remaps {
    /// When a block that might be copied last had to move.
    moved_at: AtomicU32,
    freed_in_loop: AtomicU32,
}

impl Remaps {
    pub(super) const fn new() -> Self {
        Self { moved_at: AtomicU32::new(0), freed_in_loop: AtomicU32::new(0) }
    }

    /// Call this once for each block of `REMAP_FROM` bytes or more that must move.
    pub(super) fn should_copy(&self, size: usize, now: Moment) -> bool {
        if size > MOST_COPIED {
            return false;
        } else if now.since(Moment(self.moved_at.swap(now.0, Relaxed))) > LOOP {
            self.freed_in_loop.store(0, Relaxed);
        }
        self.freed_in_loop.load(Relaxed) >= PROOF
    }

    /// Call this when a block with a mapping of its own and of this `size` is resized to below `REMAP_FROM`.
    /// True if a loop does that, whose block is better off in the heap.
    pub(super) fn should_move_back(&self, size: usize, now: Moment) -> bool {
        if size < REMAP_FROM {
            return false;
        }
        self.note_freed();
        self.should_copy(REMAP_FROM, now)
    }

    /// A block with a mapping of its own has been freed.
    pub(super) fn note_freed(&self) {
        self.freed_in_loop.fetch_add(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_blocks_of_a_loop_that_has_proved_itself_are_copied_and_never_the_largest() {
        let remaps = Remaps::new();
        let frame = |now| {
            let is_copied = remaps.should_copy(MOST_COPIED, Moment(now));
            (!is_copied).then(|| remaps.note_freed());
            u8::from(is_copied)
        };
        assert_eq!([1000, 1200, 1400, 1600, 1800].map(frame), [0, 0, 0, 1, 1]);
        assert!(!remaps.should_copy(MOST_COPIED + 1, Moment(1800)));
        assert_eq!([1, 2, 3, 4, 5].map(|nth| frame(1800 + nth * (LOOP + 1))), [0; 5]);
    }
}
