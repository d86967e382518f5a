//! Whether two containers may hand nodes to each other.

use core::{fmt, ptr};

use mem_alloc::api::{Allocator, Global};

/// An allocator that can tell whether another value of its type is the same allocator. Lists and
/// trees on the same allocator can hand nodes to each other, without moving a value.
///
/// Splitting one needs this trait as well as `Clone`. Safe code can write a `Clone` that makes
/// another allocator, which would then be given nodes to free that it never allocated.
/// A shared reference to any allocator has both traits.
///
/// # Safety
///
/// If `is_same` is true, each of the two may free the other's blocks, and those blocks stay valid
/// for as long as either of the two is alive.
pub unsafe trait SameAllocator: Allocator {
    /// Whether the two are interchangeable.
    fn is_same(&self, other: &Self) -> bool;
}

// SAFETY: there is only one global allocator.
unsafe impl SameAllocator for Global {
    fn is_same(&self, _: &Self) -> bool {
        true
    }
}

// SAFETY: equal references are copies of each other, and copies of an allocator are the same one.
// Distinct zero-sized values can share an address, but then nothing can tell them apart.
unsafe impl<'a, A: ?Sized> SameAllocator for &'a A
where
    &'a A: Allocator,
{
    fn is_same(&self, other: &Self) -> bool {
        ptr::eq(*self, *other)
    }
}

/// A clone of `allocator` that may free its blocks. Panics if the clone is another allocator.
#[track_caller]
pub(crate) fn clone_same<A: SameAllocator + Clone>(allocator: &A) -> A {
    let clone = allocator.clone();
    assert!(allocator.is_same(&clone), "cannot split: the allocator's clone is another allocator");
    clone
}

/// Two lists could not be joined, because their nodes are from different allocators. Neither
/// has changed. `extend` moves the values instead.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct SpliceError;

impl SpliceError {
    pub(crate) fn check<A: SameAllocator>(one: &A, other: &A) -> Result<(), Self> {
        if one.is_same(other) { Ok(()) } else { Err(Self) }
    }
}

impl fmt::Display for SpliceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the lists are on different allocators, so they cannot share nodes")
    }
}

mem_alloc::internal::debug_as_display!(SpliceError);

impl core::error::Error for SpliceError {}
