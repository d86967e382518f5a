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
//! 1. There is one `SHARED`, and every thread's `CACHE` is used only with it.
//! 2. A block whose layout has a class is from that class's slabs. Any other is large.
//! 3. Its locks are taken only within `with_shared`.
//! 4. Once the process is exiting nothing reaches `SHARED`, and invariant 2 lapses: new blocks are
//!    the system's, none is freed or resized in place, and no cache takes a small one of these.

mod cache;
mod calls;
mod chunk;
mod class;
mod clear;
mod decay;
#[cfg(unix)]
mod fork;
mod holes;
mod mapping;
#[cfg(loom)]
pub(crate) mod modelled;
mod pages;
mod reservation;
mod shared;
mod slab;
mod slabs;

use core::ptr::NonNull;

#[cfg(not(loom))]
use cache::Cache;
#[cfg(unix)]
use fork::with_shared;
#[cfg(loom)]
use modelled::{CACHE, SHARED, close_at_exit};
use shared::Shared;

use crate::Stats;
use crate::os;
use crate::os::process_exit::is_process_exiting;

/// What slabs and large blocks are made of. No system has smaller pages.
const UNIT: usize = 4 << 10;
const MOST_BYTES: usize = 1 << if usize::BITS >= 64 { 36 } else { 30 };
/// The number of no unit.
const NONE: u32 = u32::MAX;

/// A place for one free block.
type Slot = Option<NonNull<u8>>;

const fn units_of(bytes: usize) -> usize {
    bytes.div_ceil(UNIT)
}

#[cfg(not(loom))]
static SHARED: Shared = Shared::new(MOST_BYTES);

#[cfg(not(loom))]
std::thread_local! {
    /// It has no destructor, so it is there before `main` and while other locals are destroyed.
    static CACHE: Cache = const { Cache::new() };
    static CLOSER: Closer = const { Closer };
}

struct Closer;

impl Drop for Closer {
    fn drop(&mut self) {
        os::thread_ending::note_thread_ending();
        // Once its thread locals are gone, this library may be unloaded.
        #[cfg(unix)]
        os::cancel_at_thread_exit();
        // SAFETY: invariant 1.
        unless_exiting(|shared| CACHE.with(|cache| unsafe { cache.close(shared) }));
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
/// Up to 32 KiB, an allocation is a pop from a stack of the thread's own and a free is a push, on
/// whichever thread. A larger block is a run of pages, taken by best fit under a lock. It resizes
/// in place where it can, and from 16 MiB on, Linux remaps it instead of copying. No call's work
/// grows with the size of the heap.
///
/// On Linux it asks for huge pages, so memory becomes resident 2 MiB at a time.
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
    /// and says how many bytes that was. It first empties this thread's cache.
    pub fn trim(&self, max_bytes: usize) -> usize {
        unless_exiting(|shared| {
            // SAFETY: invariant 1.
            CACHE.with(|cache| unsafe { cache.flush(shared) });
            shared.trim(max_bytes)
        })
    }

    /// As [`trim`](Self::trim), but only for pages that have been idle for a second or two, and
    /// for 16 stretches of them at most, so it is cheap enough for the end of every frame. The heap
    /// also does this by itself now and then.
    pub fn trim_idle(&self, max_bytes: usize) -> usize {
        // SAFETY: invariant 1.
        unless_exiting(|shared| CACHE.with(|cache| unsafe { cache.trim_idle(shared, max_bytes) }))
    }

    /// The heap's use of its reservation. Small blocks count by the slabs that hold them, and a
    /// block with a mapping of its own does not count.
    #[must_use]
    pub fn stats(&self) -> Stats {
        unless_exiting(Shared::stats)
    }
}

/// Does nothing if the locks' holders may be gone (4).
#[inline(always)]
fn unless_exiting<R: Default>(work: impl FnOnce(&Shared) -> R) -> R {
    if is_process_exiting() { R::default() } else { with_shared(work) }
}

#[cfg(not(unix))]
#[inline(always)]
fn with_shared<R>(work: impl FnOnce(&Shared) -> R) -> R {
    work(&SHARED)
}

#[cfg(not(loom))]
fn close_at_exit() -> bool {
    /// glibc never drops a thread local that is first used in the destructor of a C key.
    #[cfg(unix)]
    extern "C" fn close_late(_: *mut core::ffi::c_void) {
        drop(Closer);
    }

    #[cfg(unix)]
    os::at_thread_exit(close_late);
    !os::thread_ending::is_thread_ending() && CLOSER.try_with(|_| ()).is_ok()
}
