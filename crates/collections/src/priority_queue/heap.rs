//! A heap in a slice. No value is greater than its parent, and each has up to four children:
//! those of index `i` start at `4 i + 1`.
//!
//! That is half as deep as a binary heap. A level takes three comparisons, but two of them do not
//! wait for each other, and the children are neighbours in memory.
//!
//! Each function tells `moved` of every value that it puts in a slot.
//!
//! Invariant:
//! 1. A parent's index is below its child's, whatever the comparisons answer. So neither a parent
//!    nor a child of the hole is the hole.

use core::hint::select_unpredictable;

use mem_alloc::internal::prefetch;

use super::hole::Hole;

const CHILDREN: usize = 4;
const CACHE_LINE: usize = 64;

/// A heap of fewer bytes than this is likely to be in the cache already.
const CACHED_BYTES: usize = 128 << 10;

/// The `moved` of a heap that keeps no track of its values.
#[inline(always)]
pub(super) fn untracked<T>(_: &T, _: usize) {}

/// Puts the value at `index` in order, if it may be too great for its place.
#[inline]
pub(super) fn raise<T: Ord>(values: &mut [T], index: usize, moved: impl FnMut(&T, usize)) {
    rise(&mut Hole::new(values, index, moved));
}

/// Puts the value at `index` in order, if it may be too small for its place.
#[inline]
pub(super) fn lower<T: Ord>(values: &mut [T], index: usize, moved: impl FnMut(&T, usize)) {
    sink(&mut Hole::new(values, index, moved), |lifted, child| lifted < child);
}

/// Puts the value at `index` in order, whichever way it has changed.
#[inline]
pub(super) fn settle<T: Ord>(values: &mut [T], index: usize, moved: impl FnMut(&T, usize)) {
    let mut hole = Hole::new(values, index, moved);
    rise(&mut hole);
    if hole.index() == index {
        sink(&mut hole, |lifted, child| lifted < child);
    }
}

/// Puts the first value in order, when it has come from the last place. It is then likely to belong
/// at the bottom, so it goes all the way down without being compared, and rises from there.
#[inline]
pub(super) fn lower_last<T: Ord>(values: &mut [T], moved: impl FnMut(&T, usize)) {
    let mut hole = Hole::new(values, 0, moved);
    sink(&mut hole, |_, _| true);
    rise(&mut hole);
}

/// Makes a heap of values of which the first `ordered` are one already.
pub(super) fn order<T: Ord>(values: &mut [T], ordered: usize, mut moved: impl FnMut(&T, usize)) {
    let (len, added) = (values.len(), values.len() - ordered);
    // Raising a value takes up to one comparison a level. Starting again takes about two a value.
    let levels = len.checked_ilog(CHILDREN).unwrap_or(0) as usize;
    if added < ordered && added.saturating_mul(levels) / 2 < len {
        (ordered..len).for_each(|index| raise(values, index, &mut moved));
    } else {
        (0..parents(len)).rev().for_each(|index| lower(values, index, &mut moved));
    }
}

/// How many of `len` values have a child.
#[inline(always)]
fn parents(len: usize) -> usize {
    len.saturating_sub(1).div_ceil(CHILDREN)
}

#[inline(always)]
fn rise<T: Ord>(hole: &mut Hole<'_, T, impl FnMut(&T, usize)>) {
    while hole.index() != 0 {
        let parent = (hole.index() - 1) / CHILDREN;
        // SAFETY: the parent is before the hole (1).
        unsafe {
            if *hole.lifted() <= hole.run(parent, 1)[0] {
                break;
            }
            hole.move_to(parent);
        }
    }
}

/// Moves the hole to its greatest child, for as long as `goes_below(lifted, child)`.
#[inline(always)]
fn sink<T: Ord>(
    hole: &mut Hole<'_, T, impl FnMut(&T, usize)>,
    goes_below: impl Fn(&T, &T) -> bool,
) {
    let len = hole.len();
    let is_cold = len * size_of::<T>() > CACHED_BYTES;
    // The indices below this have all four children.
    let full = (len - 1) / CHILDREN;
    while hole.index() < full {
        let first = CHILDREN * hole.index() + 1;
        if is_cold {
            prefetch_children(hole.base(), first);
        }
        // SAFETY: the last child is at most `4 * full`, so in the slice, and none is the hole (1).
        unsafe {
            let (nth, child) = greatest(hole.run(first, CHILDREN));
            if !goes_below(hole.lifted(), child) {
                return;
            }
            hole.move_to(first + nth);
        }
    }
    let first = CHILDREN * full + 1;
    if hole.index() == full && first < len {
        // SAFETY: these are the rest of the slice, and are the hole's children (1).
        unsafe {
            let (nth, child) = greatest(hole.run(first, len - first));
            if goes_below(hole.lifted(), child) {
                hole.move_to(first + nth);
            }
        }
    }
}

/// The first of the greatest of one to four values, and its index. It is found with no branch: if
/// there are fewer than four, the last stands in for the rest.
#[inline(always)]
fn greatest<T: Ord>(values: &[T]) -> (usize, &T) {
    let at = |index: usize| (index.min(values.len() - 1), &values[index.min(values.len() - 1)]);
    greater(greater(at(0), at(1)), greater(at(2), at(3)))
}

#[inline(always)]
fn greater<'a, T: Ord>(one: (usize, &'a T), other: (usize, &'a T)) -> (usize, &'a T) {
    select_unpredictable(one.1 < other.1, other, one)
}

/// Starts to load the children of the four values from `first`, as far as five lines hold them.
#[inline(always)]
fn prefetch_children<T>(base: *const T, first: usize) {
    let start = base.wrapping_add(first.wrapping_mul(CHILDREN).wrapping_add(1));
    for line in 0..=(CHILDREN * CHILDREN * size_of::<T>()).div_ceil(CACHE_LINE).min(4) {
        prefetch(start.wrapping_byte_add(line * CACHE_LINE));
    }
}
