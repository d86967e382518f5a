//! The global allocator.
//!
//! ```text
//! thread's cache  <-- batches -->  class's slabs  <-- slabs -->  runs  <-->  page layer
//!    no lock                        a lock each    large blocks -^  one lock
//! ```
//!
//! A batch that one thread frees and another will want waits in its class's depot, short of the slabs.
//!
//! Rust gives `dealloc` the layout, which names the class. So a block has no header, and freeing
//! it looks nothing up. All bookkeeping lies outside the blocks, so the heap never waits
//! for a block that has gone cold, and knows which pages are still zero. C's `free` is given no
//! size, so `malloc` finds it in a table with a `Label` for each unit.
//!
//! Invariants:
//! 1. The process has one `Heap`, whichever copy of Keel made it, and every cache is used only
//!    with it. Neither points into any copy's code or constants.
//! 2. A block whose layout has a class is from that class's slabs. Any other is large. But a copy
//!    that yields to the system has only the system's blocks, and never opens a cache.
//! 3. The locks of the `Heap` are taken only within `with_heap`.
//! 4. Once the process is exiting nothing reaches it, and invariant 2 lapses: new blocks are the
//!    system's, none is freed or resized in place, and this copy's cache takes none of these.

mod appetite;
mod batch;
mod bin;
mod cache;
mod caches;
mod calls;
mod class;
mod clear;
mod depot;
mod holes;
#[cfg(not(loom))]
mod home;
mod label;
#[cfg(has_malloc)]
pub mod malloc;
#[cfg(has_malloc)]
mod mapped;
mod mapping;
#[cfg(loom)]
pub(crate) mod modelled;
mod remaps;
mod reservation;
mod runs;
mod shared;
mod slab;
mod slabs;
mod stacks;
mod upkeep;
mod zeroing;

use core::ptr::NonNull;
use core::time::Duration;

#[cfg(loom)]
use modelled as home;

use crate::Stats;
use crate::pages::chunk::UNIT;
use crate::pages::step::Occasion;

/// The number of no unit.
const NONE: u32 = u32::MAX;

/// A place for one free block.
type Slot = Option<NonNull<u8>>;

const fn units_of(bytes: usize) -> usize {
    bytes.div_ceil(UNIT)
}

/// A global allocator for games, in pure Rust. These two lines put every `Box`, `Vec` and `String`
/// of the program on it, those of its dependencies too. For a fixed budget, or where there is no
/// OS, choose a [`StaticHeap`](crate::StaticHeap).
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
/// whichever thread. A larger block is a run of pages, taken by best fit under a lock, though up to
/// 128 KiB a thread keeps two of each length that it frees often. It resizes in place where it can,
/// and from 16 MiB on, Linux remaps it instead of copying, unless a loop moves one of up to 32 MiB again
/// and again. No call's work grows with the size of the heap.
///
/// Pages that stay free go back to the OS within seconds, and so do the blocks that a sleeping thread
/// has cached. That *upkeep* needs no thread. An `Engine` does it at the end of each frame, and so can
/// your own loop with [`idle`](Self::idle). Failing both, an ordinary call now and then spends 0.3 ms
/// at most on it. A loop that frees and allocates the same memory each frame makes no system call.
///
/// On Linux a heap of 8 MiB or more grows by huge pages while the program writes what it allocates,
/// unless they are [turned off](crate::set_huge_pages).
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

    /// Takes time that grows with the bytes that it gives back, and with the number of threads.
    ///
    /// It gives up to `max_bytes` of free pages back to the OS now, as after a level is unloaded,
    /// and says how many bytes that was. It first empties the threads' caches, and it also gives
    /// back the pages that Keel's other allocators have left.
    ///
    /// With `usize::MAX` it also gives back the free pages among live blocks of up to 32 KiB, in time that
    /// grows with the heap. Spare time cannot supply those again, and [`stats`](Self::stats) still counts them.
    pub fn trim(&self, max_bytes: usize) -> usize {
        upkeep::trim(max_bytes)
    }

    /// As [`trim`](Self::trim), but only for pages that have been idle for a second or two, and
    /// for 16 stretches of them at most, so it is cheap enough for the end of every frame. It waits
    /// for no other thread.
    pub fn trim_idle(&self, max_bytes: usize) -> usize {
        upkeep::for_loop(Occasion::Bytes(max_bytes))
    }

    /// Does upkeep for up to `time`, and returns as soon as there is none left. Call it with what
    /// each frame has to spare, and no call within your frames will do any.
    ///
    /// It serves all of Keel's allocators on all threads, whichever allocator the program has
    /// installed:
    ///
    /// - It gives back the pages that have been idle for a second or two.
    /// - While an allocator grows, it brings in the pages that the next frames will want, so that they
    ///   take no page fault. That is twice the most that a recent frame took, up to a quarter of what
    ///   the allocator holds. Pages that are not taken go back within seconds.
    ///
    /// It waits for no other thread, and works in slices of some tens of microseconds. It begins a huge
    /// page only if the time that is left would have done for the slowest recent one.
    ///
    /// ```
    /// use std::time::{Duration, Instant};
    ///
    /// let deadline = Instant::now() + Duration::from_millis(16);
    /// // The frame's work comes here.
    /// mem_alloc::GlobalHeap::new().idle(deadline.saturating_duration_since(Instant::now()));
    /// ```
    pub fn idle(&self, time: Duration) {
        upkeep::for_loop(Occasion::Spare(time));
    }

    /// Says that the program is about to allocate and write this many bytes, as when the player nears
    /// a door. [`idle`](Self::idle), or an `Engine` with a frame rate, then brings in their pages.
    ///
    /// This takes no time itself. Each call replaces the last, and 0 cancels it. What has not been
    /// allocated after five seconds goes back. A figure is cut down to 2 GiB, and on Linux to a
    /// quarter of the machine's memory.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// #[global_allocator]
    /// static HEAP: mem_alloc::GlobalHeap = mem_alloc::GlobalHeap::new();
    ///
    /// HEAP.expect_load(1 << 20);
    /// HEAP.idle(Duration::from_millis(4));
    /// let level = vec![7u8; 1 << 20];
    /// ```
    pub fn expect_load(&self, bytes: usize) {
        upkeep::if_in_use(|heap| heap.shared.expect_load(bytes, crate::pages::now()));
    }

    /// The heap's use of its reservation. Small blocks count by the slabs that hold them, and a
    /// block with a mapping of its own does not count.
    #[must_use]
    pub fn stats(&self) -> Stats {
        upkeep::if_in_use(|heap| heap.shared.stats())
    }
}

/// One step of upkeep for all of Keel's pages, at the end of an engine's frame.
#[cfg(not(loom))]
pub fn upkeep_after_frame() {
    upkeep::for_loop(Occasion::Frame);
}

/// Runs `work` in a fork handler, so that it may wait for a thread that waits for the heap. If an
/// earlier handler has taken the heap's locks, they are let go meanwhile.
#[cfg(not(loom))]
pub fn without_heaps_locks<R>(work: impl FnOnce() -> R) -> R {
    home::with_heap(|_| work())
}
