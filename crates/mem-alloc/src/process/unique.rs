//! Numbers that are never given out twice in one process, by any copy of Keel.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use super::anchor::Anchor;

/// The high bits that are always zero, so that a caller may shift a small index in.
pub(crate) const SPARE_BITS: u32 = 4;

/// A number above zero that no other call gives.
///
/// # Panics
///
/// When the numbers run out: after 2^60 calls, or 2^32 on a target without 64-bit atomics.
#[allow(clippy::useless_conversion, reason = "the counter is narrower on some targets")]
#[inline(never)]
pub fn next() -> u64 {
    (Anchor::get().identities.try_update(Relaxed, Relaxed, |given| given.checked_add(1)))
        .ok()
        .map(|given| u64::from(given) + 1)
        .filter(|number| number.leading_zeros() >= SPARE_BITS)
        .expect("the process has used up its unique stamps")
}

/// The process's count of relocating heaps and range allocators, from which each takes its name.
#[must_use]
pub fn heap_count() -> &'static AtomicU32 {
    &Anchor::get().heaps
}
