//! One block of another allocator as a backing. The invariants are the parent module's, and:
//!
//! 3. `block` was allocated by `allocator` with `layout`.

use core::alloc::Layout;
use core::fmt;

use super::sealed::Sealed;
use super::{BASE_ALIGN, Backing, Span};
use crate::address::Address;
use crate::api::Allocator;
use crate::error::or_panic;
use crate::{AllocError, AllocErrorKind};

/// A backing that is one block of another allocator, and is freed there when it is dropped. Use it
/// to divide one budget between several allocators, or to put a pool in a level's memory.
///
/// ```
/// use mem_alloc::{FrameRing, Parent, Stack};
///
/// let whole_game = Stack::with_capacity(1 << 16);
/// let level = Stack::with_backing(Parent::new(&whole_game, 4096));
/// let frames = FrameRing::<2, _>::with_backing(Parent::new(&whole_game, 8192));
/// assert_eq!(level.stats().capacity, 4096);
/// assert_eq!(frames.stats().capacity, 4096);
/// ```
pub struct Parent<A: Allocator> {
    block: Address<u8>,
    layout: Layout,
    allocator: A,
}

// SAFETY: a shared reference never reaches the block's bytes, and the allocator only if it is `Sync`.
unsafe impl<A: Allocator> Sync for Parent<A> {}

impl<A: Allocator> Parent<A> {
    /// Takes `bytes` from `allocator`, aligned to 64.
    ///
    /// # Panics
    ///
    /// If the allocator refuses.
    #[must_use]
    #[track_caller]
    pub fn new(allocator: A, bytes: usize) -> Self {
        or_panic(Self::try_new(allocator, bytes))
    }

    /// As [`new`](Self::new), but a refusal is an error that gives the allocator back.
    pub fn try_new(allocator: A, bytes: usize) -> Result<Self, AllocError<A>> {
        let error = |cause| AllocError::new("child allocator", cause, bytes, BASE_ALIGN);
        let Ok(layout) = Layout::from_size_align(bytes, BASE_ALIGN) else {
            return Err(error(AllocErrorKind::SizeOverflow).with_value(allocator));
        };
        match allocator.allocate(layout) {
            Ok(block) => Ok(Self { block: Address(block.cast()), layout, allocator }),
            Err(_) => Err(error(AllocErrorKind::BackingRefused).with_value(allocator)),
        }
    }

    pub(crate) fn allocator(&self) -> &A
    where
        A: Sync,
    {
        &self.allocator
    }
}

impl<A: Allocator> Drop for Parent<A> {
    fn drop(&mut self) {
        // SAFETY: invariant 3; whatever used the span owned us (2) and is gone.
        unsafe { self.allocator.deallocate(self.block.0, self.layout) }
    }
}

impl<A: Allocator> Backing for Parent<A> {}

impl<A: Allocator> Sealed for Parent<A> {
    fn span(&self) -> Span {
        // SAFETY: an allocator's block stays valid and in place until it is freed (3).
        unsafe { Span::new(self.block.0, self.layout.size(), None) }
    }

    #[inline(always)]
    fn can_relocate(&self) -> bool {
        true
    }

    unsafe fn relocate(&mut self, bytes: usize, move_in: &mut dyn FnMut(Span)) -> bool {
        let Ok(layout) = Layout::from_size_align(bytes, BASE_ALIGN) else { return false };
        let Ok(block) = self.allocator.allocate(layout) else { return false };
        let old = (self.block, self.layout);
        (self.block, self.layout) = (Address(block.cast()), layout);
        move_in(self.span());
        // SAFETY: invariant 3 held for the old block, which by the caller's promise is unused.
        unsafe { self.allocator.deallocate(*old.0, old.1) };
        true
    }
}

impl<A: Allocator> fmt::Debug for Parent<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Parent").field("bytes", &self.layout.size()).finish_non_exhaustive()
    }
}
