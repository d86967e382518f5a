//! The stand-in where there is no virtual memory: wasm and bare metal. A reservation is
//! one block of the global allocator, usable from start to end.

use core::alloc::Layout;
use core::ptr::NonNull;

use crate::api::{Allocator, Global};

pub(crate) const PAGED: bool = false;
pub(crate) const PURGE_DECOMMITS: bool = false;

/// There are no pages, so this is only the alignment of a reservation: a cache line on most CPUs.
pub(crate) fn page_size() -> usize {
    64
}

pub(crate) fn reserve(len: usize) -> Option<NonNull<u8>> {
    reserve_aligned(len, page_size())
}

pub(crate) fn reserve_aligned(len: usize, align: usize) -> Option<NonNull<u8>> {
    Some(Global.allocate(Layout::from_size_align(len, align).ok()?).ok()?.cast())
}

/// # Safety
///
/// `base` and `len` are one whole reservation, which nothing uses again.
pub(crate) unsafe fn release(base: NonNull<u8>, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { release_aligned(base, len, page_size()) }
}

/// # Safety
///
/// `start` is from `reserve_aligned(len, align)`, and nothing uses it again.
pub(crate) unsafe fn release_aligned(start: NonNull<u8>, len: usize, align: usize) {
    // SAFETY: `reserve_aligned` checked this layout and allocated `start` with it.
    unsafe { Global.deallocate(start, Layout::from_size_align_unchecked(len, align)) }
}

/// # Safety
///
/// None here; the signature is that of the other platforms.
pub(crate) unsafe fn commit(_start: NonNull<u8>, _len: usize) -> bool {
    true
}

/// # Safety
///
/// As for [`commit`].
pub(crate) unsafe fn decommit(_start: NonNull<u8>, _len: usize) -> bool {
    false
}

/// # Safety
///
/// As for [`commit`].
pub(crate) unsafe fn discard(_start: NonNull<u8>, _len: usize) {}

/// # Safety
///
/// As for [`commit`].
pub(crate) unsafe fn purge(_start: NonNull<u8>, _len: usize) -> bool {
    false
}
