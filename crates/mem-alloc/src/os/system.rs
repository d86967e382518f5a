//! The allocator of Keel's own bookkeeping, which Keel calls while it holds its locks.
//!
//! That is std's `System`, but with glibc it goes to the C library's own heap by the names that are
//! not replaced with `malloc`. Where Keel is the process's `malloc`, the other way would lead back
//! to those locks, also from another copy of Keel.
//!
//! Invariant:
//! 1. A block that is aligned to more than [`NATURAL`] lies inside a larger one of the C library's, and
//!    the word before it points at that. Any other block is the C library's itself.

cfg_select! {
    all(has_malloc, not(any(asan, tsan, target_feature = "crt-static"))) => {
        use core::alloc::{GlobalAlloc, Layout};
        use core::ptr::{self, NonNull};

        use crate::api::{Allocator, Refused};

        /// What glibc aligns every block to, at least.
        const NATURAL: usize = 2 * size_of::<usize>();

        // Not `__libc_memalign`, which a sanitizer in the host replaces without the other two.
        unsafe extern "C" {
            safe fn __libc_malloc(size: usize) -> *mut u8;
            safe fn __libc_calloc(count: usize, size: usize) -> *mut u8;
            fn __libc_free(block: *mut u8);
        }

        /// The C library's own heap, even where `malloc` is replaced.
        #[derive(Clone, Copy, Debug, Default)]
        pub struct System;

        fn take(layout: Layout, from: impl FnOnce(usize) -> *mut u8) -> Option<NonNull<u8>> {
            if layout.align() <= NATURAL {
                return NonNull::new(from(layout.size().max(NATURAL)));
            }
            let outer = NonNull::new(from(layout.size().checked_add(layout.align())?))?;
            // SAFETY: the block starts from `NATURAL` to `align` bytes into the outer one, so that has
            // room for it and for the word before it (1).
            unsafe {
                let block = outer.add(layout.align() - outer.addr().get() % layout.align());
                block.cast().sub(1).write(outer);
                Some(block)
            }
        }

        // SAFETY: each block is the C library's, or lies in one (1), and all values share that heap.
        unsafe impl Allocator for System {
            fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, Refused> {
                let block = take(layout, |size| __libc_malloc(size)).ok_or(Refused)?;
                Ok(NonNull::slice_from_raw_parts(block, layout.size()))
            }

            fn allocate_zeroed(&self, layout: Layout) -> Result<NonNull<[u8]>, Refused> {
                let block = take(layout, |size| __libc_calloc(1, size)).ok_or(Refused)?;
                Ok(NonNull::slice_from_raw_parts(block, layout.size()))
            }

            unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
                // SAFETY: the caller gives up a live block of this layout, and invariant 1.
                unsafe {
                    let is_inner = layout.align() > NATURAL;
                    __libc_free(if is_inner { block.cast().sub(1).read() } else { block.as_ptr() });
                }
            }
        }

        // SAFETY: as above.
        unsafe impl GlobalAlloc for System {
            unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
                self.allocate(layout).map_or(ptr::null_mut(), |block| block.as_ptr().cast())
            }

            unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
                self.allocate_zeroed(layout).map_or(ptr::null_mut(), |block| block.as_ptr().cast())
            }

            unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
                // SAFETY: the caller's promise.
                unsafe { self.deallocate(NonNull::new_unchecked(block), layout) }
            }
        }

        #[test]
        fn blocks_are_aligned_and_zeroed_at_any_size() {
            for (size, align) in [0, 1, 100, 5000].into_iter().flat_map(|it| [1, 16, 32, 4096].map(|align| (it, align))) {
                let layout = Layout::from_size_align(size, align).unwrap();
                let block = System.allocate_zeroed(layout).unwrap();
                // SAFETY: the block is live, zeroed, and has this layout.
                unsafe {
                    assert!(block.addr().get().is_multiple_of(align));
                    assert!(block.as_ref().iter().all(|&it| it == 0));
                    block.cast::<u8>().write_bytes(1, size);
                    System.deallocate(block.cast(), layout);
                }
            }
        }
    }
    _ => {
        pub use std::alloc::System;
    }
}
