//! A hole that travels through a sequence as values are removed, and closes on drop.
//!
//! ```text
//!   0          kept        next          end
//!   | kept      | hole      | not seen    |
//! ```
//!
//! Invariants:
//! 1. `kept <= next <= end`, and the slots `..kept` and `next..end` are initialised.
//! 2. Until the drop, the sequence's length is at most `kept`: forgetting a gap only leaks.
//! 3. A gap is covariant in `T`. A holder that lets a predicate write to values is not.

use core::marker::PhantomData;
use core::panic::AssertUnwindSafe;

use mem_alloc::internal::Address;

use super::{Elements, Storage, Unread};

pub(super) struct Gap<'a, T> {
    base: Address<T>,
    kept: usize,
    next: usize,
    end: usize,
    len: AssertUnwindSafe<&'a mut usize>,
    values: PhantomData<T>,
}

impl<'a, T> Gap<'a, T> {
    /// An empty hole at `start`.
    #[inline]
    pub(super) fn open(elements: &'a mut Elements<impl Storage<Item = T>>, start: usize) -> Self {
        let end = elements.len;
        assert!(start <= end);
        elements.len = start;
        let base = Address(elements.storage.base());
        let len = AssertUnwindSafe(&mut elements.len);
        Self { base, kept: start, next: start, end, len, values: PhantomData }
    }

    /// The original index of the next value.
    #[inline]
    pub(super) fn position(&self) -> usize {
        self.next
    }

    /// Widens the hole over the next `count` values, and hands them over.
    ///
    /// # Safety
    ///
    /// That many values are left, and the result is dropped before the gap is used or dropped.
    #[inline]
    pub(super) unsafe fn take(&mut self, count: usize) -> Unread<T> {
        // SAFETY: the values are initialised (1), and the gap gives them up below.
        let taken = unsafe { Unread::new(self.base.add(self.next), count) };
        self.next += count;
        taken
    }

    /// Passes over the values that `keep` accepts, and takes out the first that it does not.
    /// Stops at the original index `stop`.
    #[inline]
    pub(super) fn next_removed(
        &mut self,
        stop: usize,
        mut keep: impl FnMut(&mut T, Option<&mut T>) -> bool,
    ) -> Option<T> {
        while self.next < stop.min(self.end) {
            // SAFETY: slots `next` and `kept - 1` are distinct and initialised (1). The counters
            // change only after `keep` returns, and record the move that follows.
            unsafe {
                let mut slot = self.base.add(self.next);
                let last_kept = self.kept.checked_sub(1).map(|last| self.base.add(last).as_mut());
                let stays = keep(slot.as_mut(), last_kept);
                self.next += 1;
                if !stays {
                    return Some(slot.read());
                }
                slot.copy_to(self.base.add(self.kept), 1);
                self.kept += 1;
            }
        }
        None
    }
}

impl<T> Drop for Gap<'_, T> {
    #[inline]
    fn drop(&mut self) {
        let tail = self.end - self.next;
        if self.kept != self.next {
            // SAFETY: both ranges end within `end`, and the source is initialised (1).
            unsafe { self.base.add(self.next).copy_to(self.base.add(self.kept), tail) };
        }
        *self.len.0 = self.kept + tail;
    }
}
