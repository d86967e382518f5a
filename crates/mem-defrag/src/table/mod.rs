//! A growing array that never moves, so that growing it is never a pause.
//!
//! Invariant:
//! 1. The first `len` elements of the region are committed and built.

mod sparse;

use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

use mem_alloc::internal::Region;
use mem_alloc::{AllocError, Virtual};
pub(crate) use sparse::SparseTable;

/// The usual huge page. A table is read at random, so it gains most from one.
const HUGE_PAGE: usize = 2 << 20;

/// Room for `capacity` elements, aligned for them.
fn region_for<T>(capacity: usize) -> Result<Region, AllocError> {
    const { assert!(align_of::<T>() <= 8 && !core::mem::needs_drop::<T>()) };
    Ok(Region::new(Virtual::try_new(capacity.saturating_mul(size_of::<T>()))?))
}

/// Elements are never dropped.
#[derive(Debug)]
pub(crate) struct Table<T> {
    region: Region,
    len: usize,
    owns: PhantomData<T>,
}

impl<T> Table<T> {
    pub(crate) fn try_new(capacity: usize) -> Result<Self, AllocError> {
        Ok(Self { region: region_for::<T>(capacity)?, len: 0, owns: PhantomData })
    }

    fn capacity(&self) -> usize {
        self.region.capacity() / size_of::<T>()
    }

    /// False, and nothing changes, if the table is full or the OS refuses.
    #[must_use]
    pub(crate) fn push(&mut self, value: T) -> bool {
        let has_room = self.region.commit((self.len + 1) * size_of::<T>());
        if has_room {
            // SAFETY: the element's place is committed, and a region is aligned for `T`.
            unsafe { self.as_ptr().add(self.len).write(value) };
            self.len += 1;
        }
        has_room
    }

    /// Builds elements, each from its index, until there are `len`. It fails as `push` does.
    #[must_use]
    pub(crate) fn grow_to(&mut self, len: usize, element: impl Fn(usize) -> T) -> bool {
        let has_room = self.region.commit(len.saturating_mul(size_of::<T>()));
        // Found once, since every heap builds thousands of elements here, and Miri inlines nothing.
        let first = self.as_ptr().as_ptr();
        while has_room && self.len < len {
            // SAFETY: the places below `len` are committed, and a region is aligned for `T`.
            unsafe { core::ptr::write(first.add(self.len), element(self.len)) };
            self.len += 1;
        }
        has_room
    }

    /// The first element. Only [`prefault_anew`](Self::prefault_anew) changes the address.
    #[inline(always)]
    pub(crate) fn as_ptr(&self) -> NonNull<T> {
        self.region.as_ptr().cast()
    }

    /// Starts to bring an element into the cache. Any index is harmless.
    #[inline(always)]
    pub(crate) fn prefetch(&self, index: usize) {
        let element = self.as_ptr().as_ptr().wrapping_add(index);
        cfg_select! {
            all(target_arch = "x86_64", target_feature = "sse") => {
                use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
                // SAFETY: the target has SSE, and a prefetch never faults.
                unsafe { _mm_prefetch::<_MM_HINT_T0>(element.cast()) }
            }
            _ => {
                let _ = element;
            }
        }
    }

    /// Touches the pages of the first `len` elements, built or not. False if the OS refuses.
    #[must_use]
    pub(crate) fn prefault(&mut self, len: usize) -> bool {
        let bytes = match len.saturating_mul(size_of::<T>()) {
            small if small < HUGE_PAGE / 2 => small,
            large => large.checked_next_multiple_of(HUGE_PAGE).unwrap_or(large),
        };
        // SAFETY: nothing beyond the built elements is in use (1).
        unsafe { self.region.prefault(self.len * size_of::<T>(), bytes) }
    }
}

impl<T: Copy> Table<T> {
    /// As [`prefault`](Self::prefault), for a table whose address nothing keeps. A page that is
    /// touched already never becomes a huge one, so a table that is still small starts anew.
    #[must_use]
    pub(crate) fn prefault_anew(&mut self, len: usize) -> bool {
        let bytes = len.min(self.capacity()) * size_of::<T>();
        if self.region.committed() < HUGE_PAGE / 2
            && bytes >= HUGE_PAGE / 2
            && let Ok(mut fresh) = Self::try_new(self.capacity())
            && fresh.prefault(len)
            && self.iter().all(|&element| fresh.push(element))
        {
            *self = fresh;
            return true;
        }
        self.prefault(len)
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

#[cfg(all(test, not(miri)))]
mod tests {
    use super::*;

    #[test]
    fn growing_builds_only_the_missing_elements_or_none() {
        let mut table = Table::try_new(4).unwrap();
        assert!(table.push(9) && table.grow_to(3, |at| at) && table.grow_to(2, |_| 7));
        assert!(!table.grow_to(table.capacity() + 1, |at| at));
        assert!(!table.grow_to(usize::MAX, |at| at));
        assert_eq!(*table, [9, 1, 2]);
    }

    #[test]
    fn prefault_keeps_the_elements_and_starts_anew_only_to_make_a_small_table_large() {
        const LARGE: usize = HUGE_PAGE / size_of::<[u8; 1024]>();
        let mut table = Table::try_new(2 * LARGE).unwrap();
        assert!((0..200).all(|_| table.push([1u8; 1024])));
        // Without pages, a table is committed whole, and so is never small.
        let steps = [(LARGE / 8, false), (LARGE, Virtual::IS_PAGED), (2 * LARGE, false)];
        for (len, starts_anew) in steps {
            let old = table.as_ptr();
            assert!(table.prefault_anew(len));
            assert_eq!((table.as_ptr() != old, table.capacity()), (starts_anew, 2 * LARGE));
            assert!(table.region.committed() >= len * 1024 && *table == [[1; 1024]; 200]);
            assert!(!Virtual::IS_PAGED || len >= LARGE || table.region.committed() < HUGE_PAGE);
        }
    }
}
