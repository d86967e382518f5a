//! A probe that verifies every block's alignment, zeroing and contents.
//!
//! Each block is filled with a pattern of its slot's own, so a block that overlaps another, or
//! that is copied short or askew, reads wrong.

use std::ptr::NonNull;
use std::slice;

use super::probe::{Fresh, Probe};

/// A prime, so that no shift by a power of two lines the pattern up with itself.
const PERIOD: usize = 251;
/// The pattern starts at one of this many places in the noise.
const PATTERNS: usize = if cfg!(miri) { 1 << 8 } else { 1 << 16 };

pub(super) struct Checker {
    /// Never zero, so that a reused block does not pass for a zeroed one.
    noise: Vec<u8>,
}

impl Checker {
    pub(super) fn new() -> Self {
        let mut rng = fastrand::Rng::with_seed(0);
        Self { noise: (0..PATTERNS + PERIOD).map(|_| rng.u8(1..)).collect() }
    }

    fn pattern(&self, slot: u32) -> &[u8] {
        &self.noise[slot as usize % PATTERNS..][..PERIOD]
    }
}

/// # Safety
///
/// `length` bytes at `start` are live and initialised.
unsafe fn repeats(pattern: &[u8], start: NonNull<u8>, length: usize) -> bool {
    // SAFETY: the caller's promise.
    let bytes = unsafe { slice::from_raw_parts(start.as_ptr(), length) };
    bytes.chunks(PERIOD).all(|chunk| pattern.starts_with(chunk))
}

impl Probe for Checker {
    unsafe fn fill(&mut self, block: Fresh) -> Result<(), &'static str> {
        let (pattern, size) = (self.pattern(block.slot), block.layout.size());
        if !block.start.addr().get().is_multiple_of(block.layout.align()) {
            return Err("a block is misaligned");
        }
        // SAFETY: the block is live, and the allocator claims to have zeroed it.
        if block.zeroed && !unsafe { repeats(&[0; PERIOD], block.start, size) } {
            return Err("a zeroed block is not zero");
        }
        // SAFETY: the block is live, and the allocator claims to have kept these bytes.
        if !unsafe { repeats(pattern, block.start, block.kept) } {
            return Err("a resize lost the contents");
        }
        for offset in (0..size).step_by(PERIOD) {
            let length = PERIOD.min(size - offset);
            // SAFETY: the range is within the block, which the pattern is no part of.
            unsafe { block.start.add(offset).as_ptr().copy_from(pattern.as_ptr(), length) };
        }
        Ok(())
    }

    unsafe fn inspect(&self, slot: u32, block: NonNull<[u8]>) -> Result<(), &'static str> {
        // SAFETY: the block is live, and `fill` wrote all of it.
        let intact = unsafe { repeats(self.pattern(slot), block.cast(), block.len()) };
        intact.then_some(()).ok_or("a live block was overwritten")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::alloc::Layout;

    #[test]
    fn each_kind_of_wrong_block_is_caught() {
        let mut memory = [u64::MAX; 64];
        let start = NonNull::from(&mut memory).cast::<u8>();
        let block =
            Fresh { slot: 0, start, layout: Layout::new::<[u64; 40]>(), kept: 0, zeroed: false };
        let whole = NonNull::slice_from_raw_parts(start, block.layout.size());
        let mut checker = Checker::new();
        // SAFETY: every block lies within `memory`, which is initialised.
        unsafe {
            let askew = Fresh { start: start.add(1), ..block };
            assert_eq!(checker.fill(askew), Err("a block is misaligned"));
            assert_eq!(
                checker.fill(Fresh { zeroed: true, ..block }),
                Err("a zeroed block is not zero")
            );
            assert_eq!(checker.fill(Fresh { kept: 8, ..block }), Err("a resize lost the contents"));
            assert_eq!(checker.fill(block), Ok(()));
            assert_eq!(checker.inspect(0, whole), Ok(()));
            let overlapping =
                Fresh { slot: 1, start: start.add(312), layout: Layout::new::<u64>(), ..block };
            assert_eq!(checker.fill(overlapping), Ok(()));
            assert_eq!(checker.inspect(0, whole), Err("a live block was overwritten"));
        }
    }
}
