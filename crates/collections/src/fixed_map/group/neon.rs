//! The comparison in NEON.
//!
//! Invariants:
//! 1. This module is compiled only for little-endian targets that have NEON.

use core::arch::aarch64::*;

use super::{Group, LANES, Pattern, VACANT, Window};

pub(super) type Mask = u64;
/// The mask's bits per lane. NEON cannot gather single bits, but narrows to four cheaply.
pub(super) const STRIDE: usize = 4;
pub(super) const ALL: Mask = 0x1111_1111_1111_1111;

#[inline(always)]
pub(super) fn first_match(window: &Window, pattern: Pattern) -> Option<usize> {
    // SAFETY: NEON is there (1).
    unsafe {
        let pairs = vreinterpretq_u8_u16(vdupq_n_u16((pattern.0 >> 48) as u16));
        let lanes = vreinterpretq_u8_u64(vdupq_n_u64(u64::from_le_bytes(LANES)));
        first(window, vreinterpretq_u16_u8(vzip1q_u8(pairs, lanes)))
    }
}

#[inline(always)]
pub(super) fn first_vacant(window: &Window) -> Option<usize> {
    // SAFETY: NEON is there (1).
    first(window, unsafe { vdupq_n_u16(VACANT) })
}

#[inline(always)]
fn first(window: &Window, tags: uint16x8_t) -> Option<usize> {
    // SAFETY: NEON is there (1), and any bits are a vector.
    let bytes = unsafe {
        let equal = vceqq_u16(core::mem::transmute::<Window, uint16x8_t>(*window), tags);
        vget_lane_u64::<0>(vreinterpret_u64_u8(vmovn_u16(equal)))
    };
    Some(core::num::NonZero::new(bytes)?.trailing_zeros() as usize / 8)
}

#[inline(always)]
pub(super) fn vacant(group: &Group) -> Mask {
    // SAFETY: NEON is there (1), and any bits are a vector.
    unsafe {
        let [low, high] = core::mem::transmute::<Group, [uint16x8_t; 2]>(*group);
        let bytes = vmovn_high_u16(vmovn_u16(vceqzq_u16(low)), vceqzq_u16(high));
        let nibbles = vshrn_n_u16::<4>(vreinterpretq_u16_u8(bytes));
        vget_lane_u64::<0>(vreinterpret_u64_u8(nibbles)) & ALL
    }
}
