//! A reservation that is released when it is dropped.
//!
//! Invariant:
//! 1. `base` is the platform's reservation of `len` bytes at `align`, and is this value's alone.

use core::ptr::NonNull;

use super::range::PageRange;

#[derive(Debug)]
pub(crate) struct Mapping {
    base: NonNull<u8>,
    len: usize,
    align: usize,
}

impl Mapping {
    /// Here and below, `len` is whole pages, and at least one.
    pub(crate) fn reserve(len: usize) -> Option<Self> {
        Some(Self { base: super::reserve(len)?, len, align: super::page_size() })
    }

    /// One that is accessible from end to end, where that costs nothing.
    pub(crate) fn open(len: usize) -> Option<Self> {
        Some(Self { base: super::reserve_open(len)?, len, align: super::page_size() })
    }

    /// One for a single block, all committed. `align` is a power of two, and at least a page.
    pub(crate) fn for_block(len: usize, align: usize) -> Option<Self> {
        let mapping = Self { base: super::reserve_aligned(len, align)?, len, align };
        super::commit(mapping.pages()).then_some(mapping)
    }

    /// # Safety
    ///
    /// Invariant 1, as after [`leak`](Self::leak).
    pub(crate) unsafe fn from_raw(base: NonNull<u8>, len: usize, align: usize) -> Self {
        Self { base, len, align }
    }

    pub(crate) fn leak(self) -> NonNull<u8> {
        core::mem::ManuallyDrop::new(self).base
    }

    pub(crate) fn pages(&self) -> PageRange<'_> {
        // SAFETY: invariant 1.
        unsafe { PageRange::new(self.base, self.len) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: invariant 1.
        unsafe { super::release(self.base, self.len, self.align) }
    }
}
