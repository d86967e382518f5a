//! The calls of `GlobalAlloc`. The invariants are the parent module's.

use core::alloc::{GlobalAlloc, Layout};
use core::ptr::{self, NonNull};
use std::alloc::System;

use super::cache::Cache;
use super::class::Class;
use super::clear::clear;
use super::shared::Shared;
use super::{
    CACHE, GlobalHeap, Slot, close_at_exit, is_process_exiting, unless_exiting, with_shared,
};
use crate::static_heap::move_block;
use crate::{debug_checks, os};

/// Runs a slow path, with this thread's cache.
#[inline(always)]
fn slow_path<R: Default>(work: impl FnOnce(&Cache, &Shared) -> R) -> R {
    unless_exiting(|shared| {
        CACHE.with(|cache| {
            // SAFETY: invariant 1.
            unsafe { cache.tick(shared) };
            work(cache, shared)
        })
    })
}

#[inline(always)]
fn or_null(block: Slot) -> *mut u8 {
    block.map_or(ptr::null_mut(), NonNull::as_ptr)
}

#[cold]
#[inline(never)]
fn allocate_small(class: Class) -> Slot {
    if is_process_exiting() {
        CACHE.with(Cache::abandon);
        // SAFETY: no class has a size of 0.
        return NonNull::new(unsafe { System.alloc(class.layout()) });
    }
    slow_path(|cache, shared| {
        cache.open(shared, close_at_exit);
        // SAFETY: invariant 1, and the bin was just found empty.
        cache.pop(class).or_else(|| unsafe { cache.refill(shared, class) })
    })
}

/// # Safety
///
/// `block` is a live block of `class`, and is not used again.
#[cold]
#[inline(never)]
unsafe fn free_small(class: Class, block: NonNull<u8>) {
    slow_path(|cache, shared| {
        cache.open(shared, close_at_exit);
        // SAFETY: the caller's promise and invariant 1.
        unsafe { cache.spill(shared, class, block) }
    });
}

#[inline(never)]
fn allocate_large(layout: Layout) -> *mut u8 {
    if is_process_exiting() {
        // SAFETY: no call of `GlobalAlloc` has a size of 0.
        return unsafe { System.alloc(layout) };
    }
    or_null(with_shared(|shared| shared.allocate_large(layout)))
}

#[inline(never)]
fn allocate_large_zeroed(layout: Layout) -> *mut u8 {
    if is_process_exiting() {
        // SAFETY: no call of `GlobalAlloc` has a size of 0.
        return unsafe { System.alloc_zeroed(layout) };
    }
    or_null(with_shared(|shared| shared.allocate_large_zeroed(layout)))
}

/// # Safety
///
/// `block` is a live large block of `layout`, and is not used again.
#[inline(never)]
unsafe fn free_large(block: NonNull<u8>, layout: Layout) {
    // SAFETY: the caller's promise.
    slow_path(|_, shared| unsafe { shared.free_large(block, layout) });
}

/// # Safety
///
/// As for [`Shared::resize_large`].
#[inline(never)]
unsafe fn resize_large(block: NonNull<u8>, old: Layout, size: usize) -> Slot {
    // SAFETY: the caller's promise.
    unless_exiting(|shared| unsafe { shared.resize_large(block, old, size) })
}

// SAFETY: each block is handed out once until it is freed, and goes back where it came from (2, 4).
// Nothing here panics: every index is in its table, and a lack of memory is a null pointer.
unsafe impl GlobalAlloc for GlobalHeap {
    #[inline(always)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !os::PAGED {
            // SAFETY: the caller's promise.
            return unsafe { System.alloc(layout) };
        }
        let Some(class) = Class::of(layout.size(), layout.align()) else {
            return allocate_large(layout);
        };
        let block = CACHE.with(|cache| cache.pop(class)).or_else(|| allocate_small(class));
        or_null(block.map(|block| debug_checks::hand_out(block, layout.size())))
    }

    #[inline(always)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller gives up a live block of this layout, which says where it is from (2).
        unsafe {
            if !os::PAGED {
                return System.dealloc(block, layout);
            }
            let block = NonNull::new_unchecked(block);
            let Some(class) = Class::of(layout.size(), layout.align()) else {
                return free_large(block, layout);
            };
            debug_checks::retire(block, layout.size());
            if !CACHE.with(|cache| cache.push(class, block)) {
                free_small(class, block);
            }
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise; a block that is not null has this size.
        unsafe {
            if !os::PAGED {
                return System.alloc_zeroed(layout);
            }
            if Class::of(layout.size(), layout.align()).is_none() {
                return allocate_large_zeroed(layout);
            }
            let block = self.alloc(layout);
            if let Some(block) = NonNull::new(block) {
                clear(block, layout.size());
            }
            block
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises a live block of the old layout, and a valid new one. A block
        // that is not copied is where the new layout says that it is from (2).
        unsafe {
            if !os::PAGED {
                return System.realloc(block, old, size);
            }
            let live = NonNull::new_unchecked(block);
            let resized = match (Class::of(old.size(), old.align()), Class::of(size, old.align())) {
                (Some(class), Some(new)) if class == new => (CACHE.with(|cache| cache.widen(live)))
                    .map(|block| debug_checks::resize(block, old.size(), size)),
                (None, None) => resize_large(live, old, size),
                _ => None,
            };
            resized.map_or_else(|| move_block(self, block, old, size), NonNull::as_ptr)
        }
    }
}
