//! A copy for runs that are usually short, such as the words of a string.

use core::ptr;

/// `ptr::copy_nonoverlapping` that copies up to 32 bytes inline. A call to `memcpy` would cost more
/// than the copy, and would spill the caller's registers.
///
/// # Safety
///
/// As for `ptr::copy_nonoverlapping`.
#[inline]
pub(super) unsafe fn copy_short(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller vouches for `len` bytes at each end, and each arm's range is what its
    // chunks need.
    unsafe {
        match len {
            4..=32 => cover::<4, 8>(from, to, len),
            1..=3 => cover::<1, 3>(from, to, len),
            _ => ptr::copy_nonoverlapping(from, to, len),
        }
    }
}

/// Copies `CHUNKS` chunks of `SIZE` bytes, overlapping as needed, with no branch on `len`.
///
/// # Safety
///
/// As for `ptr::copy_nonoverlapping`, and `SIZE <= len <= SIZE * CHUNKS`.
#[inline(always)]
unsafe fn cover<const SIZE: usize, const CHUNKS: usize>(from: *const u8, to: *mut u8, len: usize) {
    for chunk in 0..CHUNKS {
        let offset = (chunk * SIZE).min(len - SIZE);
        // SAFETY: the chunk ends at or before `len`.
        unsafe { ptr::copy_nonoverlapping(from.add(offset), to.add(offset), SIZE) };
    }
}
