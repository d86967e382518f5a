//! A clock cheap enough to read around a single operation.
//!
//! Invariants:
//! 1. The time-stamp counter is read only on x86-64, where every processor has it and SSE2.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// The time, in ticks. The fences keep the work being timed from drifting across the reading.
#[cfg(all(target_arch = "x86_64", not(miri)))]
#[inline(always)]
pub(super) fn ticks() -> u64 {
    use std::arch::x86_64::{_mm_lfence, _rdtsc};
    // SAFETY: both instructions exist (1), and neither touches memory.
    unsafe {
        _mm_lfence();
        let ticks = _rdtsc();
        _mm_lfence();
        ticks
    }
}

/// The time, in ticks.
#[cfg(not(all(target_arch = "x86_64", not(miri))))]
#[inline(always)]
pub(super) fn ticks() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as u64
}

/// The length of a tick, measured once against the system's clock.
pub(super) fn nanoseconds_per_tick() -> f64 {
    static LENGTH: LazyLock<f64> = LazyLock::new(|| {
        // A pause between a pair of readings spoils one estimate, not the median.
        let mut estimates = [(); 5].map(|()| estimate_tick());
        estimates.sort_by(f64::total_cmp);
        estimates[estimates.len() / 2]
    });
    *LENGTH
}

fn estimate_tick() -> f64 {
    let (start, first_tick) = (Instant::now(), ticks());
    while start.elapsed() < Duration::from_millis(1) {
        std::hint::spin_loop();
    }
    start.elapsed().as_nanos() as f64 / ticks().wrapping_sub(first_tick) as f64
}
