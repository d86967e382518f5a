//! The global allocator.
//!
//! ```text
//! thread's cache  <-- batches -->  class's slabs  <-- slabs -->  pages (TLSF)  <-->  OS
//!    no lock                        a lock each     large blocks -^  one lock
//! ```
//!
//! Rust gives `dealloc` the layout, which names the class. So a block has no header, and freeing
//! it looks nothing up.
//!
//! Invariants:
//! 1. There is one `SHARED`, and every thread's `CACHE` is used only with it.
//! 2. A block whose layout has a class is from that class's slabs. Any other is large.
//! 3. Its locks are taken only within `with_shared`.

mod cache;
mod class;
mod decay;
#[cfg(unix)]
mod fork;
mod free_list;
mod mapping;
mod pages;
mod shared;
mod slabs;

use core::alloc::{GlobalAlloc, Layout};
use core::ptr::{self, NonNull};
use std::alloc::System;

use cache::Cache;
use class::Class;
#[cfg(unix)]
use fork::with_shared;
use shared::Shared;

use crate::static_heap::move_block;
use crate::{Stats, os};

static SHARED: Shared = Shared::new();

std::thread_local! {
    /// It has no destructor, so it is there before `main` and while other locals are destroyed.
    static CACHE: Cache = const { Cache::new() };
    static CLOSER: Closer = const { Closer };
}

struct Closer;

impl Drop for Closer {
    fn drop(&mut self) {
        // SAFETY: invariant 1.
        with_shared(|shared| CACHE.with(|cache| unsafe { cache.close(shared) }));
    }
}

/// A global allocator for games, in pure Rust.
///
/// ```
/// #[global_allocator]
/// static HEAP: mem_alloc::GlobalHeap = mem_alloc::GlobalHeap::new();
///
/// let names = vec!["ant".to_owned(), "bee".to_owned()];
/// assert_eq!(names.concat(), "antbee");
/// ```
///
/// Up to 16 KiB, an allocation is a pop from a list of the thread's own and a free is a push, on
/// whichever thread. Larger blocks come from a [`Tlsf`](crate::Tlsf) under a lock, and resize in
/// place where they can. No call's work grows with the size of the heap.
///
/// Every value is a handle to the same heap. It reserves 64 GiB of address space (1 GiB with
/// 32-bit pointers), or under a limit at most half of what is left. Small blocks must fit in that,
/// so a large one that would take it past half full gets a mapping of its own. Where there is no
/// virtual memory, on wasm and under Miri, every call goes to the system's allocator.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct GlobalHeap;

impl GlobalHeap {
    /// A handle to the heap.
    #[must_use]
    pub const fn new() -> Self {
        Self
    }

    /// Gives up to `max_bytes` of free pages back to the OS now, as after a level is unloaded,
    /// and says how many bytes that was. It first empties this thread's cache. Other threads'
    /// large allocations wait meanwhile.
    pub fn trim(&self, max_bytes: usize) -> usize {
        /// Enough turns for every batch that the classes can store.
        const ALL: usize = Class::COUNT * slabs::MOST_BATCHES;
        with_shared(|shared| {
            // SAFETY: invariant 1.
            CACHE.with(|cache| unsafe { cache.flush(shared) });
            shared.drain_batches((max_bytes >> 12).clamp(1, ALL));
            shared.trim(max_bytes)
        })
    }

    /// As [`trim`](Self::trim), but only for pages that have been idle for a second or two, so it
    /// is cheap enough for the end of every frame. Frees do the same now and then.
    pub fn trim_idle(&self, max_bytes: usize) -> usize {
        with_shared(|shared| {
            shared.drain_batches(1);
            shared.trim_idle(max_bytes)
        })
    }

    /// The heap's use of its reservation. Small blocks count by the 64 KiB slabs that hold them.
    #[must_use]
    pub fn stats(&self) -> Stats {
        with_shared(Shared::stats)
    }
}

#[cfg(not(unix))]
#[inline(always)]
fn with_shared<R>(work: impl FnOnce(&Shared) -> R) -> R {
    work(&SHARED)
}

/// As `with_shared`, with this thread's cache, which is opened if it is new.
#[inline(always)]
fn with_cache<R>(work: impl FnOnce(&Cache, &Shared) -> R) -> R {
    with_shared(|shared| {
        CACHE.with(|cache| {
            cache.open(shared, || CLOSER.try_with(|_| ()).is_ok());
            work(cache, shared)
        })
    })
}

#[cold]
#[inline(never)]
fn allocate_small(class: Class) -> *mut u8 {
    with_cache(|cache, shared| {
        // SAFETY: invariant 1, and the list was just found empty.
        let block = cache.pop(class).or_else(|| unsafe { cache.refill(shared, class) });
        block.map_or(ptr::null_mut(), NonNull::as_ptr)
    })
}

/// # Safety
///
/// `block` is a live block of `class`, and is not used again.
#[cold]
#[inline(never)]
unsafe fn free_small(class: Class, block: NonNull<u8>) {
    // SAFETY: the caller's promise and invariant 1.
    with_cache(|cache, shared| unsafe { cache.spill(shared, class, block) });
}

/// # Safety
///
/// `block` is a live large block of `layout`, and is not used again.
#[inline(never)]
unsafe fn free_large(block: NonNull<u8>, layout: Layout) {
    // SAFETY: the caller's promise.
    with_shared(|shared| unsafe { shared.free_large(block, layout) });
}

#[inline(never)]
fn allocate_large(layout: Layout, zeroed: bool) -> *mut u8 {
    let Some(block) = with_shared(|shared| shared.allocate_large(layout)) else {
        return ptr::null_mut();
    };
    if zeroed {
        // SAFETY: the block is new, and at least that long.
        unsafe { block.start.write_bytes(0, block.dirty) };
    }
    block.start.as_ptr()
}

// SAFETY: each block is handed out once until it is freed, and goes back where it came from (2).
// Nothing here panics: every index is a class, and a lack of memory is a null pointer.
unsafe impl GlobalAlloc for GlobalHeap {
    #[inline(always)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !os::PAGED {
            // SAFETY: the caller's promise.
            return unsafe { System.alloc(layout) };
        }
        let Some(class) = Class::of(layout.size(), layout.align()) else {
            return allocate_large(layout, false);
        };
        match CACHE.with(|cache| cache.pop(class)) {
            Some(block) => block.as_ptr(),
            None => allocate_small(class),
        }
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
            if !CACHE.with(|cache| cache.push(class, block)) {
                free_small(class, block);
            }
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if os::PAGED && Class::of(layout.size(), layout.align()).is_none() {
            return allocate_large(layout, true);
        }
        // SAFETY: the caller's promise; a block that is not null has this size.
        unsafe {
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises a live block of the old layout, and a valid new one. A block
        // that stays in place is where the new layout says that it is from (2).
        unsafe {
            if !os::PAGED {
                return System.realloc(block, old, size);
            }
            let in_place = match (Class::of(old.size(), old.align()), Class::of(size, old.align()))
            {
                (Some(class), Some(new)) if class == new => CACHE.with(|cache| cache.widen(block)),
                (None, None) => with_shared(|shared| {
                    shared.resize_large(NonNull::new_unchecked(block), old.size(), size)
                }),
                _ => None,
            };
            in_place.map_or_else(|| move_block(self, block, old, size), NonNull::as_ptr)
        }
    }
}
