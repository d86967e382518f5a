//! The calls of `GlobalAlloc`. The invariants are the parent module's.

use core::alloc::{GlobalAlloc, Layout};
use core::ptr::{self, NonNull};
use std::alloc::System;

use super::cache::Cache;
use super::caches::{Heap, Local};
use super::class::Class;
use super::clear::{clear, clear_small};
use super::home::{close_at_exit, with_heap, with_local, with_thread_local, yields_to_system};
use super::{GlobalHeap, Slot, upkeep};
use crate::os::process_exit::is_process_exiting;
use crate::process::linkage::Caller;
use crate::static_heap::move_block;
use crate::{debug_checks, os};

/// Runs a slow path, and now and then a step of upkeep, so that no program has to.
#[inline(always)]
fn slow_path<R>(local: &Local, work: impl FnOnce(&'static Heap) -> R) -> R {
    with_heap(|heap| {
        if local.cache().is_none_or(Cache::burn) {
            upkeep::within_call(heap, local);
        }
        work(heap)
    })
}

#[inline(always)]
fn or_null(block: Slot) -> *mut u8 {
    block.map_or(ptr::null_mut(), NonNull::as_ptr)
}

/// Makes the function that this is inlined into look too large to be inlined in its turn. It compiles
/// to nothing.
///
/// The fast paths should become part of the function that `#[global_allocator]` makes, and of a wrapper
/// such as `Tracked`, which `inline(never)` would prevent. But with LTO, LLVM would go on to copy them
/// into every place that makes or drops a box: 4,000 places in a small game, and a seventh more code.
/// It inlines up to about 50 instructions, and counts each `black_box` as one.
#[inline(always)]
fn weigh_against_inlining() {
    macro_rules! four_times {
        ($statement:expr) => {
            _ = ($statement, $statement, $statement, $statement)
        };
    }
    core::hint::cold_path();
    four_times!(four_times!(four_times!(core::hint::black_box(()))));
}

/// What an allocation does if the thread local has no block for it.
///
/// # Safety
///
/// The size is not 0.
#[cold]
#[inline(never)]
unsafe fn allocate_slowly(layout: Layout, caller: Caller) -> *mut u8 {
    let class = Class::of(layout.size(), layout.align());
    // SAFETY: the caller's promise, and no class has a size of 0.
    unsafe {
        if yields_to_system(caller) {
            return System.alloc(layout);
        } else if is_process_exiting() {
            with_thread_local(Local::abandon);
            return System.alloc(class.map_or(layout, Class::layout));
        }
    }
    let Some(class) = class else { return allocate_large(layout, false) };
    let block = with_local(|local| pop(local, class).or_else(|| refill(local, class)));
    or_null(block.map(|block| debug_checks::hand_out(block, layout.size())))
}

#[inline(never)]
fn allocate_large(layout: Layout, is_zeroed: bool) -> *mut u8 {
    or_null(with_local(|local| {
        let cached = local.cache().and_then(|cache| cache.pop_large(layout, is_zeroed));
        cached.or_else(|| slow_path(local, |heap| heap.shared.allocate_as_asked(layout, is_zeroed)))
    }))
}

#[inline(never)]
fn refill(local: &Local, class: Class) -> Slot {
    slow_path(local, |heap| match local.open(heap, close_at_exit) {
        Some(cache) => cache.refill(class),
        None => heap.shared.take_one(class),
    })
}

#[inline(always)]
fn pop(local: &Local, class: Class) -> Slot {
    local.cache()?.pop(class)
}

/// # Safety
///
/// `block` is a live block of `class`. It is not used again if this is true.
#[inline(always)]
unsafe fn push(local: &Local, class: Class, block: NonNull<u8>) -> bool {
    // SAFETY: the caller's promise and invariant 1.
    local.cache().is_some_and(|cache| unsafe { cache.push(class, block) })
}

/// What a free does if the thread local has no room for the block.
///
/// # Safety
///
/// `block` is a live block of `layout`, and is not used again.
#[cold]
#[inline(never)]
unsafe fn free_slowly(block: NonNull<u8>, layout: Layout, caller: Caller) {
    // SAFETY: the caller's promise, and the layout says where the block is from (2).
    unsafe {
        if yields_to_system(caller) {
            return System.dealloc(block.as_ptr(), layout);
        } else if is_process_exiting() {
            return;
        }
        with_local(|local| match Class::of(layout.size(), layout.align()) {
            Some(class) if push(local, class, block) => {}
            Some(class) => spill(local, class, block),
            None => free_large(local, block, layout),
        });
    }
}

/// # Safety
///
/// `block` is a live block of `class`, and is not used again.
#[inline(never)]
unsafe fn spill(local: &Local, class: Class, block: NonNull<u8>) {
    // SAFETY: the caller's promise and invariant 1.
    slow_path(local, |heap| unsafe {
        match local.open(heap, close_at_exit) {
            Some(cache) => cache.spill(class, block),
            None => heap.shared.give(class, &[Some(block)]),
        }
    });
}

/// # Safety
///
/// `block` is a live large block of `layout`, and is not used again.
#[inline(never)]
unsafe fn free_large(local: &Local, block: NonNull<u8>, layout: Layout) {
    // SAFETY: the caller's promise.
    slow_path(local, |heap| unsafe {
        match local.cache() {
            Some(cache) => cache.free_large(block, layout),
            None => heap.shared.free_large(block, layout),
        }
    });
}

/// As [`allocate_slowly`], for zeroes. The block may be the system's, which has no byte beyond its size.
///
/// # Safety
///
/// The size is not 0.
#[inline(never)]
unsafe fn allocate_zeroed_slowly(layout: Layout, caller: Caller) -> *mut u8 {
    // SAFETY: the caller's promise; a block that is not null has this size.
    unsafe {
        if os::PAGED && Class::of(layout.size(), layout.align()).is_some() {
            let block = NonNull::new(allocate_slowly(layout, caller));
            or_null(block.inspect(|&block| clear(block, layout.size())))
        } else if yields_to_system(caller) || is_process_exiting() {
            System.alloc_zeroed(layout)
        } else {
            allocate_large(layout, true)
        }
    }
}

/// Resizes a large block to another large size, or a small one within its class, without a copy.
///
/// # Safety
///
/// As for `GlobalAlloc::realloc`, and the sizes are as above.
#[inline(never)]
unsafe fn resize_slowly(block: NonNull<u8>, old: Layout, size: usize, caller: Caller) -> Slot {
    // SAFETY: the caller's promise, and the layout says where the block is from (2).
    unsafe {
        if yields_to_system(caller) {
            NonNull::new(System.realloc(block.as_ptr(), old, size))
        } else if is_process_exiting() {
            None
        } else if Class::of(old.size(), old.align()).is_some() {
            with_local(|local| resize_in_class(local, block, old, size))
        } else {
            with_local(|local| slow_path(local, |heap| heap.shared.resize_large(block, old, size)))
        }
    }
}

/// # Safety
///
/// `block` is a live block of the layout `old`, whose class also holds `size`.
#[inline(always)]
unsafe fn resize_in_class(local: &Local, block: NonNull<u8>, old: Layout, size: usize) -> Slot {
    // SAFETY: the caller's promise.
    local.widen(block).map(|block| unsafe { debug_checks::resize(block, old.size(), size) })
}

// SAFETY: each block is handed out once until it is freed, and goes back where it came from (2, 4).
// Nothing here panics: every index is in its table, and a lack of memory is a null pointer.
unsafe impl GlobalAlloc for GlobalHeap {
    #[inline(always)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if os::PAGED
            && let Some(class) = Class::of(layout.size(), layout.align())
            && let Some(block) = with_thread_local(|local| pop(local, class))
        {
            return debug_checks::hand_out(block, layout.size()).as_ptr();
        }
        weigh_against_inlining();
        // SAFETY: the caller's promise.
        unsafe { allocate_slowly(layout, Caller::here()) }
    }

    #[inline(always)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller gives up a live block of this layout, which says where it is from (2).
        unsafe {
            let block = NonNull::new_unchecked(block);
            if os::PAGED
                && let Some(class) = Class::of(layout.size(), layout.align())
            {
                if debug_checks::ENABLED && !yields_to_system(Caller::here()) {
                    debug_checks::retire(block, layout.size());
                }
                if with_thread_local(|local| push(local, class, block)) {
                    return;
                }
            }
            weigh_against_inlining();
            free_slowly(block, layout, Caller::here());
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if os::PAGED
            && let Some(class) = Class::of(layout.size(), layout.align())
            && let Some(block) = with_thread_local(|local| pop(local, class))
        {
            let block = debug_checks::hand_out(block, layout.size());
            // SAFETY: the block is new and from a slab, and the caller promises that it is not empty.
            unsafe { clear_small(block, layout.size()) };
            return block.as_ptr();
        }
        weigh_against_inlining();
        // SAFETY: the caller's promise.
        unsafe { allocate_zeroed_slowly(layout, Caller::here()) }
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
                (Some(class), Some(new)) if class == new => {
                    with_thread_local(|local| resize_in_class(local, live, old, size))
                        .or_else(|| resize_slowly(live, old, size, Caller::here()))
                }
                (None, None) => resize_slowly(live, old, size, Caller::here()),
                _ => None,
            };
            resized.map_or_else(|| move_block(self, block, old, size), NonNull::as_ptr)
        }
    }
}
