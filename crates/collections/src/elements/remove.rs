//! Removing values. Numbers in `SAFETY` comments are the parent module's invariants.

use core::ptr::NonNull;

use super::gap::Gap;
use super::{Elements, Storage, out_of_bounds};

impl<T, S: Storage<Item = T>> Elements<S> {
    #[inline]
    pub(crate) fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        // SAFETY: the slot was initialised (2), and the new length gives its value up.
        Some(self.removed(unsafe { self.end().read() }))
    }

    #[inline]
    pub(crate) fn pop_if(&mut self, accept: impl FnOnce(&mut T) -> bool) -> Option<T> {
        if accept(self.as_mut_slice().last_mut()?) { self.pop() } else { None }
    }

    #[inline]
    #[track_caller]
    pub(crate) fn remove(&mut self, index: usize) -> T {
        let slot = self.slot(index);
        self.len -= 1;
        // SAFETY: the slot and those after it are initialised (2), and the copy closes the hole.
        unsafe {
            let value = slot.read();
            slot.copy_from(slot.add(1), self.len - index);
            self.removed(value)
        }
    }

    #[inline]
    #[track_caller]
    pub(crate) fn swap_remove(&mut self, index: usize) -> T {
        let slot = self.slot(index);
        self.len -= 1;
        // SAFETY: the slot and the last one, which may be the same, are initialised (2).
        unsafe {
            let value = slot.read();
            slot.copy_from(self.end(), 1);
            self.removed(value)
        }
    }

    #[inline]
    pub(crate) fn truncate(&mut self, len: usize) {
        let Some(excess) = self.len.checked_sub(len) else { return };
        self.len = len;
        // SAFETY: the values were ours (2), and were given up first in case one's `Drop` panics.
        unsafe { NonNull::slice_from_raw_parts(self.end(), excess).drop_in_place() };
        self.settle();
    }

    /// Keeps the values that `keep` accepts. It is also shown the last one kept.
    #[inline]
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&mut T, Option<&mut T>) -> bool) {
        let len = self.len;
        let mut gap = Gap::open(self, 0);
        while let Some(value) = gap.next_removed(len, &mut keep) {
            drop(value);
        }
        drop(gap);
        self.settle();
    }

    #[inline]
    pub(crate) fn dedup_by(&mut self, mut same: impl FnMut(&mut T, &mut T) -> bool) {
        self.retain(|value, previous| !previous.is_some_and(|kept| same(value, kept)));
    }

    #[inline]
    #[track_caller]
    fn slot(&self, index: usize) -> NonNull<T> {
        if index >= self.len {
            out_of_bounds(index, self.len);
        }
        // SAFETY: the index is below the length, so in the storage (1).
        unsafe { self.storage.base().add(index) }
    }
}
