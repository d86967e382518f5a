//! The algorithms of a contiguous sequence, over any [`Storage`]. The public methods of `Array` and
//! `VirtualVec` only call these.
//!
//! ```text
//!   0               len           capacity
//!   | initialised    | spare       |
//! ```
//!
//! Invariants:
//! 1. `len <= storage.capacity()`.
//! 2. The first `len` slots hold values that this sequence owns. The rest own nothing.
//!
//! Both hold whenever user code runs, so a panic or a `mem::forget` can at worst leak.

mod add;
mod copy;
mod detach;
mod drain;
mod gap;
mod remove;
mod traits;
mod unread;

use core::mem::{ManuallyDrop, MaybeUninit};
use core::ops::{Bound, Range, RangeBounds};
use core::ptr::{self, NonNull};
use core::slice;

pub(crate) use detach::detached;
pub use drain::{Drain, ExtractIf};
pub(crate) use traits::{impl_slice_eq, impl_slice_traits};
pub(crate) use unread::{Unread, impl_owning_iterator};

use crate::ReserveError;

/// Room for values in a row. It never reads or drops them.
///
/// # Safety
///
/// `base` is aligned and valid for `capacity` slots, which nothing else uses and which stay where
/// they are when the storage is moved. Only `try_grow` and the two that settle change either. All keep the
/// first `len` slots and their contents, and after `try_grow` succeeds the capacity is at least
/// `len + additional`.
pub(crate) unsafe trait Storage {
    type Item;

    fn base(&self) -> NonNull<Self::Item>;

    fn capacity(&self) -> usize;

    /// The slow path, for when `additional` slots do not fit after the first `len`.
    fn try_grow(&mut self, len: usize, additional: usize) -> Result<(), ReserveError>;

    /// Notes that the program has asked for this many slots, which are within the capacity.
    #[inline(always)]
    fn promise(&mut self, _slots: usize) {}

    /// May give up slots that are far beyond `len` and were not promised.
    ///
    /// # Safety
    ///
    /// `len <= capacity`, and no slot from `len` on is in use.
    #[inline(always)]
    unsafe fn settle(&mut self, _len: usize) {}

    /// As [`settle`](Self::settle), but cheap enough to follow the removal of each single value.
    ///
    /// # Safety
    ///
    /// As for `settle`.
    #[inline(always)]
    unsafe fn settle_if_low(&mut self, _len: usize) {}
}

pub(crate) struct Elements<S: Storage> {
    storage: S,
    len: usize,
}

impl<T, S: Storage<Item = T>> Elements<S> {
    #[inline]
    pub(crate) const fn new(storage: S) -> Self {
        Self { storage, len: 0 }
    }

    #[inline]
    pub(crate) const fn len(&self) -> usize {
        self.len
    }

    /// # Safety
    ///
    /// The invariants must hold for `len`.
    #[inline]
    pub(crate) unsafe fn set_len(&mut self, len: usize) {
        debug_assert!(len <= self.storage.capacity());
        self.len = len;
    }

    #[inline]
    pub(crate) const fn storage(&self) -> &S {
        &self.storage
    }

    /// # Safety
    ///
    /// The caller must leave the first `len` slots and their contents in the storage.
    #[inline]
    pub(crate) unsafe fn storage_mut(&mut self) -> &mut S {
        &mut self.storage
    }

    /// The storage and the number of values in it, which are now the caller's to drop.
    #[inline]
    pub(crate) fn into_parts(self) -> (S, usize) {
        let this = ManuallyDrop::new(self);
        // SAFETY: `this` is never dropped or used again, so the storage keeps one owner.
        (unsafe { ptr::read(&this.storage) }, this.len)
    }

    #[inline]
    pub(crate) fn as_slice(&self) -> &[T] {
        // SAFETY: these slots are initialised (2).
        unsafe { slice::from_raw_parts(self.storage.base().as_ptr(), self.len) }
    }

    #[inline]
    pub(crate) fn as_mut_slice(&mut self) -> &mut [T] {
        // SAFETY: these slots are initialised and ours (2).
        unsafe { slice::from_raw_parts_mut(self.storage.base().as_ptr(), self.len) }
    }

    #[inline]
    pub(crate) fn spare_mut(&mut self) -> &mut [MaybeUninit<T>] {
        // SAFETY: the spare slots are in the storage (1), and nothing else refers to them (2).
        unsafe { slice::from_raw_parts_mut(self.end().cast().as_ptr(), self.spare_len()) }
    }

    #[inline]
    pub(crate) fn spare_len(&self) -> usize {
        self.storage.capacity() - self.len
    }

    /// Lets the storage follow the length down.
    #[inline]
    fn settle(&mut self) {
        // SAFETY: (1), and the spare slots own nothing (2).
        unsafe { self.storage.settle(self.len) }
    }

    /// Ends the removal of one `value`, which has left the slots already.
    #[inline]
    fn removed(&mut self, value: T) -> T {
        // SAFETY: as in `settle`.
        unsafe { self.storage.settle_if_low(self.len) };
        value
    }

    #[inline]
    fn end(&self) -> NonNull<T> {
        // SAFETY: `len` is at most one past the last slot (1).
        unsafe { self.storage.base().add(self.len) }
    }
}

impl<S: Storage> Drop for Elements<S> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the values are ours (2), and are not used again.
        unsafe { ptr::drop_in_place(self.as_mut_slice()) }
    }
}

/// Asks `bounds` once, since it may answer differently each time, and checks it against `len`.
#[inline]
#[track_caller]
pub(crate) fn checked_range(bounds: impl RangeBounds<usize>, len: usize) -> Range<usize> {
    let after = |index: &usize| index.checked_add(1).expect("range bound overflows");
    let start = match bounds.start_bound() {
        Bound::Included(start) => *start,
        Bound::Excluded(start) => after(start),
        Bound::Unbounded => 0,
    };
    let end = match bounds.end_bound() {
        Bound::Included(end) => after(end),
        Bound::Excluded(end) => *end,
        Bound::Unbounded => len,
    };
    assert!(start <= end && end <= len, "range {start}..{end} is not within length {len}");
    start..end
}

#[cold]
#[inline(never)]
#[track_caller]
pub(crate) fn out_of_bounds(index: usize, len: usize) -> ! {
    panic!("index {index} is out of bounds for length {len}")
}
