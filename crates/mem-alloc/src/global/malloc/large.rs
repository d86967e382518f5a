//! Large blocks, whose lengths must be kept for them. Each function is called by a busy thread.
//!
//! Invariant:
//! 1. A large block's length is whole units, and at least [`LEAST`]. While the block is live, the length
//!    is in its labels if it lies in the heap, and else in `mapped`. It is taken out before the
//!    address can be another block's.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::{ALIGN, Thread};
use crate::global::UNIT;
use crate::global::label::{Label, LargeLabels};
use crate::global::shared::Shared;
use crate::os::within_malloc::stop;

const LEAST: usize = size_of::<LargeLabels>() / size_of::<Label>() * UNIT;

/// `None` if no block can be so large.
fn whole(size: usize, align: usize) -> Option<Layout> {
    Layout::from_size_align(size.max(LEAST).checked_next_multiple_of(UNIT)?, align).ok()
}

/// With glibc, the heap needs no alignment to free a block, and C asks none of one that is resized.
fn live(len: usize) -> Layout {
    whole(len, ALIGN).expect("the block was allocated with this length")
}

impl Thread {
    pub(super) fn allocate_large(
        &self,
        shared: &Shared,
        layout: Layout,
        is_zeroed: bool,
    ) -> Option<NonNull<u8>> {
        let layout = whole(layout.size(), layout.align())?;
        let cached = self.local.cache().and_then(|cache| cache.pop_large(layout, is_zeroed));
        let block = cached.or_else(|| shared.allocate_as_asked(layout, is_zeroed))?;
        // SAFETY: the block is new, and has this layout.
        unsafe {
            if self.record(shared, block, Some(layout.size())).is_none() {
                shared.free_large(block, layout);
                return None;
            }
        }
        Some(block)
    }

    /// # Safety
    ///
    /// `block` is a live large block of `len` bytes, and is not used again.
    pub(super) unsafe fn free_large(&self, shared: &Shared, block: NonNull<u8>, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            self.record(shared, block, None);
            match self.local.cache() {
                Some(cache) => cache.free_large(block, live(len)),
                None => shared.free_large(block, live(len)),
            }
        }
    }

    /// Resizes without a copy.
    ///
    /// # Safety
    ///
    /// `block` is a live large block of `len` bytes. On success the result replaces it.
    pub(super) unsafe fn resize_large(
        &self,
        shared: &Shared,
        block: NonNull<u8>,
        len: usize,
        size: usize,
    ) -> Option<NonNull<u8>> {
        let new = whole(size, ALIGN)?.size();
        // SAFETY: the caller's promise. What is recorded is whichever block is live afterwards (1).
        unsafe {
            self.record(shared, block, None);
            let resized = shared.resize_large(block, live(len), new);
            let (block, len) = resized.map_or((block, len), |resized| (resized, new));
            if self.record(shared, block, Some(len)).is_none() {
                // The pages have moved, so there is no old block to go back to.
                stop(format_args!("keel: realloc: no memory is left for the heap's own records"));
            }
            resized
        }
    }

    /// Records a block's length, or with `None` forgets it. `None` if there is no memory for that.
    ///
    /// # Safety
    ///
    /// The caller owns a large block there (1).
    unsafe fn record(&self, shared: &Shared, block: NonNull<u8>, len: Option<usize>) -> Option<()> {
        match (self.offset_in(shared, block), len) {
            // SAFETY: the caller's promise, and the view covers the offset.
            (Some(offset), _) => unsafe { self.view.get().set_large(offset, len) },
            (None, Some(len)) => shared.mapped.with(|all| all.insert(block.addr().get(), len))?,
            (None, None) => shared.mapped.with(|all| all.remove(block.addr().get())),
        }
        Some(())
    }
}
