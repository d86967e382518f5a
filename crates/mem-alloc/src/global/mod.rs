//! The global allocator.
//!
//! ```text
//! thread's cache  <-- batches -->  class's slabs  <-- slabs -->  pages  <-->  OS
//!    no lock                        a lock each    large blocks -^  one lock
//! ```
//!
//! Rust gives `dealloc` the layout, which names the class. So a block has no header, and freeing
//! it looks nothing up. All bookkeeping lies outside the blocks, so the heap never waits
//! for a block that has gone cold, and knows which pages are still zero.
//!
//! Invariants:
//! 1. The process has one `Shared`, whichever copy of Keel made it, and every cache is used only
//!    with it. Neither points into any copy's code or constants.
//! 2. A block whose layout has a class is from that class's slabs. Any other is large. But a copy
//!    that yields to the system has only the system's blocks, and never opens a cache.
//! 3. The locks of the `Shared` are taken only within `with_shared`.
//! 4. Once the process is exiting nothing reaches it, and invariant 2 lapses: new blocks are the
//!    system's, none is freed or resized in place, and this copy's cache takes none of these.

mod cache;
mod calls;
mod chunk;
mod class;
mod clear;
mod decay;
#[cfg(all(unix, not(miri), not(loom)))]
mod fork;
mod holes;
#[cfg(not(loom))]
mod home;
mod mapping;
#[cfg(loom)]
pub(crate) mod modelled;
mod pages;
mod reservation;
mod shared;
mod slab;
mod slabs;

use core::ptr::NonNull;

use cache::Cache;
#[cfg(loom)]
use modelled as home;
use shared::Shared;

use crate::Stats;
use crate::os::process_exit::is_process_exiting;
use crate::process::linkage::Caller;

/// What slabs and large blocks are made of. No system has smaller pages.
const UNIT: usize = 4 << 10;
const MOST_BYTES: usize = match usize::BITS {
    _ if cfg!(miri) => 64 << 20,
    64.. => (64u64 << 30) as usize,
    _ => 1 << 30,
};
/// The number of no unit.
const NONE: u32 = u32::MAX;

/// A place for one free block.
type Slot = Option<NonNull<u8>>;

const fn units_of(bytes: usize) -> usize {
    bytes.div_ceil(UNIT)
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
/// Up to 32 KiB, an allocation is a pop from a stack of the thread's own and a free is a push, on
/// whichever thread. A larger block is a run of pages, taken by best fit under a lock. It resizes
/// in place where it can, and from 16 MiB on, Linux remaps it instead of copying. No call's work
/// grows with the size of the heap.
///
/// On Linux it asks for huge pages, so memory becomes resident 2 MiB at a time.
///
/// Every value is a handle to the same heap, also in the libraries that the process loads: a block
/// may be freed by any of them, even after the one that made it was unloaded. Each must install
/// `GlobalHeap`, and be built from the same Keel by the same compiler.
///
/// The heap reserves 64 GiB of address space (1 GiB with 32-bit pointers), or under a limit at most
/// half of what is left. Small blocks must fit in that, so a large one that would take it past half
/// full gets a mapping of its own.
///
/// Every call goes to the system's allocator where there is no virtual memory, as on wasm, and
/// where std is linked dynamically, as by Bevy's `dynamic_linking`: such a std frees the program's
/// blocks with the system's allocator, whichever one the program has installed. So it does under
/// Miri if it is the global allocator, since Miri can follow a `Box` through no other.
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
    /// and says how many bytes that was. It first empties this thread's cache.
    pub fn trim(&self, max_bytes: usize) -> usize {
        if_in_use(|shared| {
            // SAFETY: invariant 1.
            let flush = |cache: &Cache| unsafe { cache.flush(shared) };
            home::with_thread_local(flush);
            home::visit_spare_caches(flush);
            shared.trim(max_bytes)
        })
    }

    /// As [`trim`](Self::trim), but only for pages that have been idle for a second or two, and
    /// for 16 stretches of them at most, so it is cheap enough for the end of every frame. It waits
    /// for no other thread. The heap also does this by itself now and then.
    pub fn trim_idle(&self, max_bytes: usize) -> usize {
        if_in_use(|shared| home::with_cache(|cache| trim_idle(shared, cache, max_bytes)))
    }

    /// The heap's use of its reservation. Small blocks count by the slabs that hold them, and a
    /// block with a mapping of its own does not count.
    #[must_use]
    pub fn stats(&self) -> Stats {
        if_in_use(Shared::stats)
    }
}

/// Runs `work` in a fork handler, so that it may wait for a thread that waits for the heap. If an
/// earlier handler has taken the heap's locks, they are let go meanwhile.
#[cfg(not(loom))]
pub fn without_heaps_locks<R>(work: impl FnOnce() -> R) -> R {
    home::with_shared(|_| work())
}

/// Does nothing if the system serves the calls (2), or the locks' holders may be gone (4).
#[inline(always)]
fn if_in_use<R: Default>(work: impl FnOnce(&Shared) -> R) -> R {
    if home::is_unused() || home::yields_to_system(Caller::here()) || is_process_exiting() {
        return R::default();
    }
    home::with_shared(work)
}

/// One slice of upkeep, by the thread whose cache this is.
#[cold]
fn trim_idle(shared: &Shared, cache: &Cache, max_bytes: usize) -> usize {
    // SAFETY: invariant 1.
    unsafe {
        home::visit_next_spare_cache(|spare| spare.try_flush(shared));
        cache.trim_idle(shared, max_bytes)
    }
}
