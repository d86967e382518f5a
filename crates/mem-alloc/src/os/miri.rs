//! Pages under Miri, which can neither protect nor give back part of a mapping. A reservation is
//! one zeroed block of the system's allocator, so all the code that runs on real pages runs on
//! these. The invariants are those of `range`.

use core::alloc::{GlobalAlloc, Layout};
use core::ptr::NonNull;

extern crate std;
use std::alloc::System;

use super::range::{DeadPages, PageRange};

pub(crate) const PAGED: bool = true;
pub(crate) const PURGE_DECOMMITS: bool = false;

/// Miri ends the program when it has no memory, so anything larger is refused here.
const MOST_BYTES: usize = 512 << 20;

pub(crate) fn page_size() -> usize {
    4 << 10
}

pub(crate) fn reserve(len: usize) -> Option<NonNull<u8>> {
    reserve_aligned(len, page_size())
}

pub(crate) fn reserve_aligned(len: usize, align: usize) -> Option<NonNull<u8>> {
    let layout = Layout::from_size_align(len, align).ok()?;
    // SAFETY: a reservation is at least one page.
    (len.max(align) <= MOST_BYTES).then(|| NonNull::new(unsafe { System.alloc_zeroed(layout) }))?
}

/// # Safety
///
/// `start` is a reservation of this length and alignment, and nothing uses it again.
pub(crate) unsafe fn release(start: NonNull<u8>, len: usize, align: usize) {
    // SAFETY: `reserve_aligned` checked this layout and allocated `start` with it.
    unsafe { System.dealloc(start.as_ptr(), Layout::from_size_align_unchecked(len, align)) }
}

pub(crate) fn commit(_pages: PageRange<'_>) -> bool {
    true
}

pub(crate) fn decommit(pages: DeadPages<'_>) -> bool {
    purge(pages)
}

pub(crate) fn discard(pages: DeadPages<'_>) {
    purge(pages);
}

/// The write lets Miri see any reference to the pages that is still in use.
pub(crate) fn purge(pages: DeadPages<'_>) -> bool {
    // SAFETY: the pages are ours (1) and their contents are dead (2).
    unsafe { pages.start().write_bytes(0, pages.len()) };
    true
}
