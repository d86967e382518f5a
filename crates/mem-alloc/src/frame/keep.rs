//! Putting values, slices and text behind a [`FrameRef`], for the `keep` methods of any arena.
//!
//! Invariants:
//! 1. Each value is in a new block of a [`Keeper`]'s arena, and the only borrow of it is given up.
//! 2. The public method has refused a type that needs dropping.

use super::frame_ref::{FrameRef, Stamped};
use crate::AllocError;
use crate::bump::{Arena, values};

/// An allocator that has the `keep` methods.
///
/// # Safety
///
/// The blocks of `stamped_arena` are those of which [`Stamped`] speaks.
pub(crate) unsafe trait Keeper: Stamped {
    fn stamped_arena(&self) -> &impl Arena;
}

/// # Safety
///
/// Invariant 1.
#[inline(always)]
unsafe fn stamped<T: ?Sized + Send + Sync>(keeper: &impl Keeper, value: &mut T) -> FrameRef<T> {
    // SAFETY: nothing else reaches the value (1), and it stays until its area loses the stamp.
    unsafe { FrameRef::new(value.into(), keeper.stamp()) }
}

#[inline(always)]
#[track_caller]
pub(crate) fn value<T: Send + Sync>(keeper: &impl Keeper, value: T) -> FrameRef<T> {
    let value = values::value(keeper.stamped_arena(), value);
    // SAFETY: invariant 1.
    unsafe { stamped(keeper, value) }
}

#[inline(always)]
pub(crate) fn try_value<T: Send + Sync>(
    keeper: &impl Keeper,
    value: T,
) -> Result<FrameRef<T>, AllocError<T>> {
    let value = values::try_value(keeper.stamped_arena(), value)?;
    // SAFETY: invariant 1.
    Ok(unsafe { stamped(keeper, value) })
}

#[inline(always)]
pub(crate) fn try_slice<T: Copy + Send + Sync>(
    keeper: &impl Keeper,
    source: &[T],
) -> Result<FrameRef<[T]>, AllocError> {
    let slice = values::try_slice(keeper.stamped_arena(), source)?;
    // SAFETY: invariant 1.
    Ok(unsafe { stamped(keeper, slice) })
}

#[inline(always)]
#[track_caller]
pub(crate) fn try_iter<I: ExactSizeIterator<Item: Send + Sync>>(
    keeper: &impl Keeper,
    source: I,
) -> Result<FrameRef<[I::Item]>, AllocError<I>> {
    let slice = values::try_iter(keeper.stamped_arena(), source)?;
    // SAFETY: invariant 1.
    Ok(unsafe { stamped(keeper, slice) })
}

#[inline(always)]
pub(crate) fn try_str(keeper: &impl Keeper, text: &str) -> Result<FrameRef<str>, AllocError> {
    let text = values::try_str(keeper.stamped_arena(), text)?;
    // SAFETY: invariant 1.
    Ok(unsafe { stamped(keeper, text) })
}
