//! The comparison in SSE2.
//!
//! Invariants:
//! 1. This module is compiled only for targets that have SSE2.

#[cfg(target_arch = "x86")]
use core::arch::x86::*;
#[cfg(target_arch = "x86_64")]
use core::arch::x86_64::*;

pub(super) use super::portable::{ALL, Mask, STRIDE};
use super::{Group, Tag};

#[inline(always)]
pub(super) fn matching(group: &Group, tag: Tag) -> Mask {
    // SAFETY: SSE2 is there (1), and any bits are a vector.
    unsafe {
        let [low, high] = core::mem::transmute::<Group, [__m128i; 2]>(*group);
        let tag = _mm_set1_epi16(tag.cast_signed());
        let equal = _mm_packs_epi16(_mm_cmpeq_epi16(low, tag), _mm_cmpeq_epi16(high, tag));
        _mm_movemask_epi8(equal).cast_unsigned()
    }
}
