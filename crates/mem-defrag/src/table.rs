//! A growing array that never moves, so that growing it is never a pause.
//!
//! Invariant:
//! 1. The first `len` elements of the region are committed and built.

use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

use mem_alloc::{AllocError, Region, Virtual};

/// Elements are never dropped.
#[derive(Debug)]
pub(crate) struct Table<T> {
    region: Region,
    len: usize,
    owns: PhantomData<T>,
}

impl<T> Table<T> {
    pub(crate) fn try_new(capacity: usize) -> Result<Self, AllocError> {
        const { assert!(align_of::<T>() <= 8 && !core::mem::needs_drop::<T>()) };
        let region = Region::new(Virtual::try_new(capacity.saturating_mul(size_of::<T>()))?);
        Ok(Self { region, len: 0, owns: PhantomData })
    }

    /// Commits the place of one more element. False if the table is full or the OS refuses.
    #[must_use]
    pub(crate) fn reserve_one(&self) -> bool {
        self.region.commit((self.len + 1) * size_of::<T>())
    }

    /// False, and nothing changes, if [`reserve_one`](Self::reserve_one) is.
    #[must_use]
    pub(crate) fn push(&mut self, value: T) -> bool {
        let has_room = self.reserve_one();
        if has_room {
            // SAFETY: the element's place is committed, and a region is aligned for `T`.
            unsafe { self.as_ptr().add(self.len).write(value) };
            self.len += 1;
        }
        has_room
    }

    /// The first element. The address never changes.
    #[inline(always)]
    pub(crate) fn as_ptr(&self) -> NonNull<T> {
        self.region.as_ptr().cast()
    }

    /// Touches the pages of the first `len` elements, built or not. False if the OS refuses.
    #[must_use]
    pub(crate) fn prefault(&mut self, len: usize) -> bool {
        /// The usual huge page. A table is read at random, so it gains most from one.
        const HUGE_PAGE: usize = 2 << 20;
        let bytes = match len.saturating_mul(size_of::<T>()) {
            small if small < HUGE_PAGE / 2 => small,
            large => large.checked_next_multiple_of(HUGE_PAGE).unwrap_or(large),
        };
        // SAFETY: nothing beyond the built elements is in use (1).
        unsafe { self.region.prefault(self.len * size_of::<T>(), bytes) }
    }
}

impl<T> Deref for Table<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: invariant 1.
        unsafe { NonNull::slice_from_raw_parts(self.as_ptr(), self.len).as_ref() }
    }
}

impl<T> DerefMut for Table<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: invariant 1.
        unsafe { NonNull::slice_from_raw_parts(self.as_ptr(), self.len).as_mut() }
    }
}
