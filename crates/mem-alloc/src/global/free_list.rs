//! Free blocks, linked through their first words.
//!
//! Invariant:
//! 1. Every block on a list is free, is on no other list, and is reached with the provenance of
//!    the whole heap.

use core::ptr::NonNull;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct FreeList(Option<NonNull<FreeList>>);

// SAFETY: free blocks belong to whoever has the list (1).
unsafe impl Send for FreeList {}

impl FreeList {
    pub(super) const EMPTY: Self = Self(None);

    #[inline(always)]
    pub(super) fn is_empty(self) -> bool {
        self.0.is_none()
    }

    /// # Safety
    ///
    /// `block` meets invariant 1, and holds an aligned word.
    #[inline(always)]
    pub(super) unsafe fn push(&mut self, block: NonNull<u8>) {
        // SAFETY: the caller's promise.
        unsafe { block.cast().write(*self) };
        self.0 = Some(block.cast());
    }

    /// # Safety
    ///
    /// No other copy of this list is used afterwards.
    #[inline(always)]
    pub(super) unsafe fn pop(&mut self) -> Option<NonNull<u8>> {
        let block = self.0?;
        // SAFETY: the block is free, so its first word is a link (1).
        *self = unsafe { block.read() };
        Some(block.cast())
    }

    /// Keeps the first `most` blocks. Gives how many that is, and the rest.
    ///
    /// # Safety
    ///
    /// As for [`pop`](Self::pop).
    #[inline]
    pub(super) unsafe fn split_after(&mut self, most: usize) -> (usize, Self) {
        let (mut link, mut count) = (NonNull::from(self), 0);
        // SAFETY: each link is the list's head or a free block's first word (1).
        unsafe {
            while count < most
                && let Some(block) = link.read().0
            {
                (link, count) = (block, count + 1);
            }
            (count, link.replace(Self::EMPTY))
        }
    }
}
