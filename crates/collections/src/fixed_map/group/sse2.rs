//! The comparison in SSE2.
//!
//! Invariants:
//! 1. This module is compiled only for targets that have SSE2.

#[cfg(target_arch = "x86")]
use core::arch::x86::*;
#[cfg(target_arch = "x86_64")]
use core::arch::x86_64::*;

pub(super) use super::portable::{ALL, Mask, STRIDE};
use super::{Group, LANES, Pattern, Window};

#[inline(always)]
pub(super) fn first_match(window: &Window, pattern: Pattern) -> Option<usize> {
    // SAFETY: SSE2 is there (1).
    unsafe {
        let pairs = _mm_shufflelo_epi16::<0xff>(_mm_set_epi64x(0, pattern.0.cast_signed()));
        first(window, _mm_unpacklo_epi8(pairs, _mm_set_epi64x(0, i64::from_le_bytes(LANES))))
    }
}

#[inline(always)]
pub(super) fn first_vacant(window: &Window) -> Option<usize> {
    // SAFETY: SSE2 is there (1).
    first(window, unsafe { _mm_setzero_si128() })
}

#[inline(always)]
fn first(window: &Window, tags: __m128i) -> Option<usize> {
    // SAFETY: SSE2 is there (1), and any bits are a vector. A lane sets both of its bits or neither.
    unsafe {
        let equal = _mm_cmpeq_epi16(core::mem::transmute::<Window, __m128i>(*window), tags);
        let bit = core::num::NonZero::new(_mm_movemask_epi8(equal))?.trailing_zeros();
        let lane = bit / 2;
        // Lets the compiler scale `bit` into an address directly.
        core::hint::assert_unchecked(lane * 2 == bit);
        Some(lane as usize)
    }
}

#[inline(always)]
pub(super) fn vacant(group: &Group) -> Mask {
    // SAFETY: SSE2 is there (1), and any bits are a vector.
    unsafe {
        let [low, high] = core::mem::transmute::<Group, [__m128i; 2]>(*group);
        let zero = _mm_setzero_si128();
        let equal = _mm_packs_epi16(_mm_cmpeq_epi16(low, zero), _mm_cmpeq_epi16(high, zero));
        _mm_movemask_epi8(equal).cast_unsigned()
    }
}
