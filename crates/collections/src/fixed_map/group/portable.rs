//! The comparison in plain Rust.

use super::{Group, Pattern, REACH, VACANT, Window};

pub(super) type Mask = u32;
/// The mask's bits per lane.
pub(super) const STRIDE: usize = 1;
pub(super) const ALL: Mask = 0xffff;

#[inline(always)]
pub(super) fn first_match(window: &Window, pattern: Pattern) -> Option<usize> {
    first(|lane| window.0[lane] == pattern.tag(lane))
}

#[inline(always)]
pub(super) fn first_vacant(window: &Window) -> Option<usize> {
    first(|lane| window.0[lane] == VACANT)
}

/// Tests every lane, since where a loop would stop cannot be predicted.
#[inline(always)]
fn first(is_set: impl Fn(usize) -> bool) -> Option<usize> {
    let mask = (0..REACH).rev().fold(0, |mask, lane| mask << 1 | Mask::from(is_set(lane)));
    (mask != 0).then(|| mask.trailing_zeros() as usize)
}

#[inline(always)]
pub(super) fn vacant(group: &Group) -> Mask {
    group.0.iter().rev().fold(0, |mask, &tag| mask << 1 | Mask::from(tag == VACANT))
}
