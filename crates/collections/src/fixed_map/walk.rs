//! The order in which the occupied slots are visited.
//!
//! A program often takes or evicts a run of entries in the order of iteration. If that were the
//! order of the slots, it would empty one stretch of the table and let the rest grow crowded. So
//! iteration jumps between groups by a stride that puts neighbours far apart in the order, and any
//! run of it is spread evenly over the table.
//!
//! This is safe code, but `raw` and the iterators rely on it: a stride has no factor in common with
//! the number of groups, so a cursor comes to every group once before it comes to any twice.

use core::hash::{BuildHasher, Hasher};

use mem_alloc::internal::prefetch;

use super::group::{Group, Lanes, WIDTH};
use crate::DefaultHashBuilder;
use crate::map::scale;

pub(super) const CACHE_LINE: usize = 64;

/// 2^64 divided by the golden ratio, whose multiples are spread more evenly than any other number's.
pub(super) const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// The stride for this many groups. It puts each group about 0.618 of a whole walk after the one
/// before it, so it is the inverse of that distance, modulo `groups`.
pub(super) fn stride(groups: usize) -> usize {
    (scale(GOLDEN, groups)..groups).find_map(|distance| inverse(distance, groups)).unwrap_or(1)
}

/// The `x` below `modulus` for which `x * number % modulus` is 1, by Euclid's extended algorithm.
fn inverse(number: usize, modulus: usize) -> Option<usize> {
    // The factors alternate in sign, so only their sizes are kept. Neither exceeds the modulus.
    let (mut rests, mut factors, mut is_negative) = ((modulus, number), (0, 1), false);
    while rests.1 > 1 {
        factors = (factors.1, factors.0 + rests.0 / rests.1 * factors.1);
        (rests, is_negative) = ((rests.1, rests.0 % rests.1), !is_negative);
    }
    (rests.1 == 1).then_some(if is_negative { modulus - factors.1 } else { factors.1 })
}

/// The group at which iteration starts until there is a removal to start from. It follows from the
/// first tags in the table, or the first entries of many maps would all lie in the same few groups.
pub(super) fn first_start(tags: &[Group]) -> usize {
    let mut hasher = DefaultHashBuilder::default().build_hasher();
    let first = tags.iter().find(|group| group.occupied().next().is_some());
    first.into_iter().flat_map(|group| group.0).for_each(|tag| hasher.write_u16(tag));
    scale(hasher.finish(), tags.len())
}

/// How many groups ahead a cursor has entries loaded into the cache, since the processor does not
/// foresee its jumps.
const AHEAD: usize = 4;

/// A position in a walk over the occupied slots.
#[derive(Clone, Default)]
pub(super) struct Cursor {
    /// The first slot of the group that `lanes` is the rest of.
    base: usize,
    lanes: Lanes,
    next_group: usize,
    stride: usize,
    /// `AHEAD` strides, modulo the number of groups.
    lead: usize,
    pub(super) left: usize,
}

impl Cursor {
    /// A walk in the order of the slots, for when the program sees no order.
    #[inline]
    pub(super) fn straight(len: usize) -> Self {
        Self { stride: 1, left: len, ..Self::default() }
    }

    /// A walk from group `start` of `groups`, by their [`stride`].
    #[inline]
    pub(super) fn scattered(len: usize, start: usize, stride: usize, groups: usize) -> Self {
        let lead = (0..AHEAD).fold(0, |lead, _| wrap(lead + stride, groups));
        Self { next_group: start, stride, lead, left: len, ..Self::default() }
    }

    /// The next occupied slot, provided that none ahead was vacated since the last call. `entries`
    /// is the first slot's address, which is only used as a hint to the cache.
    #[inline]
    pub(super) fn next<T>(&mut self, tags: &[Group], entries: *const T) -> Option<usize> {
        self.left = self.left.checked_sub(1)?;
        if let Some(lane) = self.lanes.next() {
            return Some(self.base + lane);
        }
        loop {
            let group = self.next_group;
            self.next_group = wrap(group + self.stride, tags.len());
            self.lanes = tags[group].occupied();
            if let Some(lane) = self.lanes.next() {
                self.base = group * WIDTH;
                prefetch_group(wrap(group + self.lead, tags.len()), tags, entries);
                return Some(self.base + lane);
            }
        }
    }
}

/// `group` modulo `groups`, if it is below twice that.
#[inline(always)]
fn wrap(group: usize, groups: usize) -> usize {
    group.min(group.wrapping_sub(groups))
}

/// Starts to load a group's tags, and its entries as far as four lines of the cache hold them.
#[inline(always)]
fn prefetch_group<T>(group: usize, tags: &[Group], entries: *const T) {
    prefetch(tags.as_ptr().wrapping_add(group));
    let first = entries.wrapping_add(group * WIDTH);
    for line in 0..(WIDTH * size_of::<T>()).div_ceil(CACHE_LINE).min(4) {
        prefetch(first.wrapping_byte_add(line * CACHE_LINE));
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec;

    use super::*;

    #[test]
    fn a_walk_comes_to_every_group_once_and_to_neighbours_far_apart() {
        for groups in 1..if cfg!(miri) { 20 } else { 700 } {
            let (mut turns, stride) = (vec![None; groups], stride(groups));
            (0..groups).fold(0, |group, turn| {
                assert_eq!(turns[group].replace(turn), None, "{groups}");
                wrap(group + stride, groups)
            });
            let second = turns[1 % groups].unwrap();
            assert!(groups < 50 || (60..72).contains(&(100 * second / groups)), "{groups}");
        }
    }

    #[test]
    fn the_stride_of_the_largest_table_does_not_overflow() {
        let groups = usize::MAX / size_of::<Group>();
        assert!((1..groups).contains(&stride(groups)));
    }
}
