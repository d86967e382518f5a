//! The stand-in where there is no virtual memory: wasm and bare metal. A reservation is
//! one block of the global allocator, usable from start to end.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::range::{DeadPages, PageRange};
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
/// `start` is a reservation of this length and alignment, and nothing uses it again.
pub(crate) unsafe fn release(start: NonNull<u8>, len: usize, align: usize) {
    // SAFETY: `reserve_aligned` checked this layout and allocated `start` with it.
    unsafe { Global.deallocate(start, Layout::from_size_align_unchecked(len, align)) }
}

pub(crate) fn commit(_pages: PageRange<'_>) -> bool {
    true
}

pub(crate) fn decommit(_pages: DeadPages<'_>) -> bool {
    false
}

pub(crate) fn discard(_pages: DeadPages<'_>) {}

pub(crate) fn purge(_pages: DeadPages<'_>) -> bool {
    false
}
