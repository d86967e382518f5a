//! Whether a large block that cannot grow in place should be remapped, or copied.
//!
//! Remapping is far quicker once. But the pages leave the heap, so a loop that grows such a block and
//! frees it in every frame would fault them all in again each time. Copies keep them warm.
#![forbid(unsafe_code)]

use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use crate::pages::step::Moment;

/// A smaller block is always copied, in about a millisecond at most.
pub(super) const REMAP_FROM: usize = 16 << 20;
/// Blocks that move less often than this, in milliseconds, are no loop's.
const LOOP: u32 = 250;

/// This is only a hint, so threads may race for it.
pub(super) struct Remaps {
    /// When a block last had to move.
    moved_at: AtomicU32,
    /// The largest remapped block of the present loop, which was freed soon after it moved.
    largest_in_loop: AtomicUsize,
}

impl Remaps {
    pub(super) const fn new() -> Self {
        Self { moved_at: AtomicU32::new(0), largest_in_loop: AtomicUsize::new(0) }
    }

    /// Call this once for each block of `REMAP_FROM` bytes or more that must move.
    pub(super) fn should_copy(&self, size: usize, now: Moment) -> bool {
        if now.since(Moment(self.moved_at.swap(now.0, Relaxed))) > LOOP {
            self.largest_in_loop.store(0, Relaxed);
        }
        size < self.largest_in_loop.load(Relaxed)
    }

    /// A block with a mapping of its own has been freed.
    pub(super) fn note_freed(&self, size: usize, now: Moment) {
        if now.since(Moment(self.moved_at.load(Relaxed))) <= LOOP {
            self.largest_in_loop.fetch_max(size, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_copied_only_while_a_loop_that_has_freed_a_larger_one_goes_on() {
        let (remaps, size) = (Remaps::new(), REMAP_FROM);
        let frame = |start, lasts| {
            let is_copied = remaps.should_copy(size, Moment(start));
            (!is_copied).then(|| remaps.note_freed(2 * size, Moment(start + lasts)));
            is_copied
        };
        assert_eq!([1000, 1200, 1400].map(|start| frame(start, 10)), [false, true, true]);
        assert!(!remaps.should_copy(2 * size, Moment(1500)));
        assert!(!frame(2000, LOOP + 1) && !frame(2001 + LOOP, 10));
    }
}
