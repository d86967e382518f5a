//! mimalloc without its sized free, whose branch on the size is hard to predict in some work.

use std::alloc::{GlobalAlloc, Layout};

use super::{MiMalloc, Mimalloc, Named};

#[derive(Default)]
pub(crate) struct MimallocPlainFree;

impl Named for MimallocPlainFree {
    const NAME: &str = "mimalloc-plain-free";
    const ALLOCATOR: &Self = &Self;
    const BUILT: bool = Mimalloc::BUILT;

    type Allocator = Self;
}

// SAFETY: every block is mimalloc's.
unsafe impl GlobalAlloc for MimallocPlainFree {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { MiMalloc.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { MiMalloc.realloc(block, layout, size) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _layout: Layout) {
        cfg_select! {
            feature = "mimalloc" => {
                // SAFETY: the block is live, and `mi_free` takes any of mimalloc's.
                unsafe { mimalloc::sys::mi_free(block.cast()) }
            }
            _ => {
                // SAFETY: the caller's promise.
                unsafe { MiMalloc.dealloc(block, _layout) }
            }
        }
    }
}
