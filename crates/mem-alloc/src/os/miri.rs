//! Pages under Miri, which can neither protect nor give back part of a mapping. A reservation is
//! one zeroed block of the system's allocator, so all the code that runs on real pages runs on
//! these. The invariant is the parent module's.

use core::alloc::{GlobalAlloc, Layout};
use core::ptr::NonNull;

extern crate std;
use std::alloc::System;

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
    unsafe { System.dealloc(start.as_ptr(), Layout::from_size_align_unchecked(len, align)) }
}

/// # Safety
///
/// None here; the signature is that of the other platforms.
pub(crate) unsafe fn commit(_start: NonNull<u8>, _len: usize) -> bool {
    true
}

/// # Safety
///
/// As for [`purge`].
pub(crate) unsafe fn decommit(start: NonNull<u8>, len: usize) -> bool {
    // SAFETY: the caller's promise.
    unsafe { purge(start, len) }
}

/// # Safety
///
/// As for [`purge`].
pub(crate) unsafe fn discard(start: NonNull<u8>, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { purge(start, len) };
}

/// The write lets Miri see any reference to the pages that is still in use.
///
/// # Safety
///
/// Invariant 1, and nothing in the range is live.
pub(crate) unsafe fn purge(start: NonNull<u8>, len: usize) -> bool {
    // SAFETY: the pages are ours (1) and their contents are dead.
    unsafe { start.write_bytes(0, len) };
    true
}
