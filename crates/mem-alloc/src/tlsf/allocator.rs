//! `&Tlsf` as an [`Allocator`]. Blocks of no bytes end here: they take no memory.
//!
//! Invariant:
//! 8. A block whose layout has a size above 0 is a block of that size in the [`RawTlsf`].
//!
//! [`RawTlsf`]: super::raw::RawTlsf

use core::ptr::NonNull;

use super::Tlsf;
use crate::Backing;
use crate::api::{Allocator, Layout, Refused};

type Outcome = Result<NonNull<[u8]>, Refused>;

impl<B: Backing> Tlsf<B> {
    /// # Safety
    ///
    /// `block` is a live block of this allocator, and `old` is its layout.
    #[inline]
    unsafe fn resize(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Outcome {
        if old.size() != 0 && new.size() != 0 && block.addr().get() & (new.align() - 1) == 0 {
            // SAFETY: the caller's promise and (8).
            let resized =
                self.with_raw(|raw| unsafe { raw.resize_in_place(block, old.size(), new.size()) });
            if let Some(block) = resized {
                return Ok(NonNull::slice_from_raw_parts(block, new.size()));
            }
        }
        let moved = self.allocate(new)?;
        // SAFETY: both blocks are live, so they do not overlap, and both hold the lesser size.
        unsafe {
            block.copy_to_nonoverlapping(moved.cast(), old.size().min(new.size()));
            self.deallocate(block, old);
        }
        Ok(moved)
    }
}

// SAFETY: blocks do not overlap, and stay in place until they are freed or the borrow ends. Each
// is exactly as long as was asked, so the only layout that fits it has the size that made it (8).
unsafe impl<B: Backing> Allocator for &Tlsf<B> {
    #[inline]
    fn allocate(&self, layout: Layout) -> Outcome {
        let block = match layout.size() {
            0 => layout.dangling_ptr(),
            _ => self.with_raw(|raw| raw.allocate(layout)).ok_or(Refused)?,
        };
        Ok(NonNull::slice_from_raw_parts(block, layout.size()))
    }

    #[inline]
    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        if layout.size() != 0 {
            // SAFETY: the caller's promise and (8).
            self.with_raw(|raw| unsafe { raw.deallocate(block, layout.size()) });
        }
    }

    #[inline]
    unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Outcome {
        // SAFETY: the caller's promise.
        unsafe { self.resize(block, old, new) }
    }

    #[inline]
    unsafe fn grow_zeroed(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Outcome {
        // SAFETY: the caller's promise, which includes that `new` is no smaller than `old`.
        unsafe {
            let grown = self.resize(block, old, new)?;
            grown.cast::<u8>().add(old.size()).write_bytes(0, new.size() - old.size());
            Ok(grown)
        }
    }

    #[inline]
    unsafe fn shrink(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Outcome {
        // SAFETY: the caller's promise.
        unsafe { self.resize(block, old, new) }
    }
}
