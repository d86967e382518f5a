//! Numbers that are never given out twice in one process.

// A plain counter orders nothing, so loom has nothing to check here and these stay core's.
#[cfg(not(target_has_atomic = "64"))]
use core::sync::atomic::AtomicU32 as Counter;
#[cfg(target_has_atomic = "64")]
use core::sync::atomic::AtomicU64 as Counter;
use core::sync::atomic::Ordering::Relaxed;

/// The high bits that are always zero, so that a caller may shift a small index in.
pub(crate) const SPARE_BITS: u32 = 4;

/// A number above zero that no other call gives.
///
/// # Panics
///
/// When the numbers run out: after 2^60 calls, or 2^32 on a target without 64-bit atomics.
#[allow(clippy::useless_conversion, reason = "the counter is narrower on some targets")]
pub fn next() -> u64 {
    static NEXT: Counter = Counter::new(1);
    NEXT.try_update(Relaxed, Relaxed, |number| number.checked_add(1))
        .ok()
        .map(u64::from)
        .filter(|number| number.leading_zeros() >= SPARE_BITS)
        .expect("the process has used up its unique stamps")
}
