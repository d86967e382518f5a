//! A value that is lifted out of a slice while others move into its place.
//!
//! Invariant:
//! 1. `index` is in the slice. That slot holds no value, and every other does.

use core::mem::ManuallyDrop;
use core::ptr;

/// Dropping it puts the value back, so a comparison that panics loses nothing.
pub(super) struct Hole<'a, T, M: FnMut(&T, usize)> {
    values: &'a mut [T],
    lifted: ManuallyDrop<T>,
    index: usize,
    /// Is told of each value that is put in a slot.
    moved: M,
}

impl<'a, T, M: FnMut(&T, usize)> Hole<'a, T, M> {
    /// Panics if `index` is out of bounds.
    #[inline(always)]
    pub(super) fn new(values: &'a mut [T], index: usize, moved: M) -> Self {
        // SAFETY: the slot counts as empty from here on (1).
        let lifted = ManuallyDrop::new(unsafe { ptr::read(&values[index]) });
        Self { values, lifted, index, moved }
    }

    #[inline(always)]
    pub(super) fn index(&self) -> usize {
        self.index
    }

    #[inline(always)]
    pub(super) fn lifted(&self) -> &T {
        &self.lifted
    }

    /// The slice's length.
    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.values.len()
    }

    /// The slice's address, as a hint to the cache.
    #[inline(always)]
    pub(super) fn base(&self) -> *const T {
        self.values.as_ptr()
    }

    /// # Safety
    ///
    /// The `count` slots from `start` are in the slice, and none is the hole.
    #[inline(always)]
    pub(super) unsafe fn run(&self, start: usize, count: usize) -> &[T] {
        // SAFETY: the caller's promise, so they hold values (1).
        unsafe { self.values.get_unchecked(start..start + count) }
    }

    /// Moves the value at `index` into the hole, which is then there.
    ///
    /// # Safety
    ///
    /// `index` is in the slice, and is not the hole.
    #[inline(always)]
    pub(super) unsafe fn move_to(&mut self, index: usize) {
        let filled = core::mem::replace(&mut self.index, index);
        let base = self.values.as_mut_ptr();
        // SAFETY: the slots are distinct and in the slice, and the new index records the move (1).
        let value = unsafe {
            base.add(index).copy_to_nonoverlapping(base.add(filled), 1);
            &*base.add(filled)
        };
        (self.moved)(value, filled);
    }
}

impl<T, M: FnMut(&T, usize)> Drop for Hole<'_, T, M> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the slot is in the slice and empty (1), and `lifted` is not used again.
        let value = unsafe {
            let slot = self.values.as_mut_ptr().add(self.index);
            slot.write(ManuallyDrop::take(&mut self.lifted));
            &*slot
        };
        (self.moved)(value, self.index);
    }
}
