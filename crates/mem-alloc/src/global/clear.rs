//! Zeroes a block that has been used before.

use core::ptr::NonNull;

use super::class::STEP;
use crate::debug_checks;

/// # Safety
///
/// `len` bytes from `start` may be written.
#[inline(always)]
pub(super) unsafe fn clear(start: NonNull<u8>, len: usize) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    if wide::LENS.contains(&len) && std::is_x86_feature_detected!("avx") {
        // SAFETY: the caller's promise, and what was just checked.
        return unsafe { wide::clear_downward(start, len) };
    }
    // SAFETY: the caller's promise.
    unsafe { start.write_bytes(0, len) }
}

/// As [`clear`], for a block from a slab. The shortest take four stores and no call.
///
/// # Safety
///
/// `start` is such a block of `len` bytes, which is not 0, and the caller owns it.
#[inline(always)]
pub(super) unsafe fn clear_small(start: NonNull<u8>, len: usize) {
    // SAFETY: the caller's promise. A class's size is whole steps, and the stores end with the last of
    // those that the block uses. The debug checks know only the bytes that were asked for.
    unsafe {
        if len > 4 * STEP || debug_checks::ENABLED {
            return clear(start, len);
        }
        let last = (len - 1) / STEP;
        for step in [0, last / 2, last - last / 2, last] {
            start.cast::<[u8; STEP]>().add(step).write([0; STEP]);
        }
    }
}

#[cfg(all(target_arch = "x86_64", not(miri)))]
mod wide {
    use core::arch::x86_64::{__m256i, _mm256_setzero_si256};
    use core::ops::Range;
    use core::ptr::NonNull;

    /// Below these `memset` uses the same stores. Above them a block is unlikely to be in a cache,
    /// and the string instructions can skip reading it.
    pub(super) const LENS: Range<usize> = 1 << 10..256 << 10;
    const WIDTH: usize = size_of::<__m256i>();
    const TURN: usize = 4 * WIDTH;

    /// A block's last owner is likely to have left its end in the nearest cache, and its next is
    /// likely to begin at its start. Going down finds the one there, and leaves the other.
    ///
    /// # Safety
    ///
    /// `len` bytes from `start` may be written, and `len` is in [`LENS`].
    #[target_feature(enable = "avx")]
    pub(super) unsafe fn clear_downward(start: NonNull<u8>, len: usize) {
        let zero = _mm256_setzero_si256();
        // SAFETY: every store lies within the `len` bytes, which are more than a turn. Those of the
        // loop are aligned, and volatile so that they do not become a call of `memset`.
        unsafe {
            start.add(len - WIDTH).cast().write_unaligned(zero);
            let mut left = len - start.add(len).addr().get() % WIDTH;
            while left > TURN {
                for _ in 0..TURN / WIDTH {
                    left -= WIDTH;
                    start.add(left).cast().write_volatile(zero);
                }
            }
            start.cast().write_unaligned([zero; TURN / WIDTH]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_block_is_cleared_and_its_neighbours_are_not() {
        for len in 1..=6 * STEP {
            let mut bytes = [1u8; 8 * STEP];
            // SAFETY: the block's steps lie in the array.
            unsafe { clear_small(NonNull::from(&mut bytes[STEP..]).cast(), len) };
            let (before, rest) = bytes.split_at(STEP);
            let (block, after) = rest.split_at(len.next_multiple_of(STEP));
            assert!(!block[..len].contains(&1) && !before.contains(&0) && !after.contains(&0));
        }
    }

    #[test]
    fn exactly_the_bytes_asked_for_are_cleared() {
        let lens = [0, 1, 37_000, (256 << 10) - 1, 256 << 10].into_iter().chain(1020..1160);
        for len in lens.take(if cfg!(miri) { 2 } else { usize::MAX }) {
            for offset in [0, 1, 16, 31, 32, 48] {
                let mut bytes = std::vec![1u8; len + 64];
                // SAFETY: the range lies in the vector.
                unsafe { clear(NonNull::from(&mut bytes[offset..]).cast(), len) };
                let is_right = |(at, &byte)| (byte == 0) == (offset..offset + len).contains(&at);
                assert!(bytes.iter().enumerate().all(is_right), "{len} from {offset}");
            }
        }
    }
}
