//! The comparison in NEON.
//!
//! Invariants:
//! 1. This module is compiled only for little-endian targets that have NEON.

use core::arch::aarch64::*;

use super::{Group, Tag};

pub(super) type Mask = u64;
/// The mask's bits per lane. NEON cannot gather single bits, but narrows to four cheaply.
pub(super) const STRIDE: usize = 4;
pub(super) const ALL: Mask = 0x1111_1111_1111_1111;

#[inline(always)]
pub(super) fn matching(group: &Group, tag: Tag) -> Mask {
    // SAFETY: NEON is there (1), and any bits are a vector.
    unsafe {
        let [low, high] = core::mem::transmute::<Group, [uint16x8_t; 2]>(*group);
        let tag = vdupq_n_u16(tag);
        let bytes = vmovn_high_u16(vmovn_u16(vceqq_u16(low, tag)), vceqq_u16(high, tag));
        let nibbles = vshrn_n_u16::<4>(vreinterpretq_u16_u8(bytes));
        vget_lane_u64::<0>(vreinterpret_u64_u8(nibbles)) & ALL
    }
}
