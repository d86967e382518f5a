//! The comparison in plain Rust.

use super::{Group, Tag};

pub(super) type Mask = u32;
/// The mask's bits per lane.
pub(super) const STRIDE: usize = 1;
pub(super) const ALL: Mask = 0xffff;

#[inline(always)]
pub(super) fn matching(group: &Group, tag: Tag) -> Mask {
    group.0.iter().rev().fold(0, |mask, &lane| mask << 1 | Mask::from(lane == tag))
}
