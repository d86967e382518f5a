//! The heap behind smart pointers, which threads share.

mod access;
mod alloc;
mod cache;
mod guard;
mod held;
mod hook;
mod lock;
mod payers;
mod pointer;
mod raw;
mod requests;
mod resize;
mod room;
mod split;
mod turns;
mod uninit;
mod weak;

use core::fmt;
use core::ops::Range;
use std::sync::Arc;

pub use access::BusyError;
pub use cache::{AssetCache, CacheStats, Eviction, Room};
pub use guard::{ReadGuard, WriteGuard};
use lock::Lock;
use mem_alloc::internal::{lasting, or_panic};
use mem_alloc::{AllocError, Backing, Stats, Virtual};
pub use pointer::{HeapArc, HeapBox};
use raw::{HomePointer, RawHeap};
use requests::{Manner, is_spread_out};
pub use split::HeapSplit;
pub use uninit::UninitBytes;
pub use weak::HeapWeak;

use crate::{Budget, DefragStats, Step, space};

/// What errors call the heap.
const KIND: &str = "shared heap";

/// A heap whose blocks move, for assets that loader threads write and the game reads. One thread
/// can defragment it while the others go on. A clone is the same heap, and an `Engine` has one as
/// `frame.heap()`.
///
/// If one thread owns all the blocks, a [`Heap`](crate::Heap) is faster and has less bookkeeping.
///
/// Blocks are owned by [`HeapBox`]es and [`HeapArc`]s. Their guards take no lock, and keep a
/// block in place. Allocating, freeing and the methods here share one lock, so they may wait for
/// as long as a step or one slice of a [`make_room`](Self::make_room) takes on another thread, though not
/// for a whole loop of them. Filling a block and dropping its value happen outside that lock. Once
/// built, the heap never calls the global allocator.
///
/// [`read_file`](Self::read_file) loads a file into a block, and an [`AssetCache`] keeps such blocks
/// under a budget.
///
/// For a separate region of blocks that never move, make a second heap and never defragment it:
/// its pointers have the same types.
///
/// Each block takes a multiple of 16 bytes. Its bookkeeping is apart from the capacity, and
/// [`DefragStats::tables`] counts it.
///
/// ```
/// use mem_defrag::{Budget, SharedHeap};
///
/// let heap = SharedHeap::with_capacity(3000);
/// let [intro, mut level, outro] = [(); 3].map(|()| heap.alloc_bytes(992, 16));
/// drop((intro, outro));
/// assert!(heap.try_alloc_bytes(2000, 16).is_err()); // The free bytes are in two holes.
///
/// let worker = std::thread::spawn(move || {
///     level.write()[..5].copy_from_slice(b"hello");
///     level
/// });
/// while !heap.defragment(Budget::bytes(1024)).settled {}
/// assert!(heap.try_alloc_bytes(2000, 16).is_ok());
/// assert_eq!(&worker.join().unwrap().read()[..5], b"hello");
/// ```
pub struct SharedHeap<B: Backing = Virtual> {
    raw: Arc<Lock<RawHeap<B>>>,
    /// The same heap, as its blocks point to it.
    home: HomePointer,
    /// Held by the one thread that is clearing a hole, also while it lets go of `raw`.
    clearer: Arc<Lock<()>>,
    manner: Manner,
}

static_assertions::assert_impl_all!(SharedHeap: Send, Sync, core::panic::UnwindSafe, core::panic::RefUnwindSafe);

impl SharedHeap {
    /// A heap that grows as it is used, up to [`Virtual::DEFAULT_BYTES`].
    ///
    /// # Panics
    ///
    /// If the OS refuses the address space or the process has reached its [limit](crate#limits),
    /// as does every constructor that has a `try_` form.
    #[must_use]
    #[track_caller]
    pub fn new() -> Self {
        or_panic(Self::try_new())
    }

    /// As [`new`](Self::new), but a refusal is an error.
    pub fn try_new() -> Result<Self, AllocError> {
        RawHeap::try_new(KIND, space::reserve_default()?, None).map(Self::over)
    }

    /// A heap with room for `bytes` of blocks, and for as many blocks as
    /// [`Heap::with_capacity`](crate::Heap::with_capacity) has.
    #[must_use]
    #[track_caller]
    pub fn with_capacity(bytes: usize) -> Self {
        or_panic(Self::try_with_capacity(bytes))
    }

    /// As [`with_capacity`](Self::with_capacity), but a refusal is an error.
    pub fn try_with_capacity(bytes: usize) -> Result<Self, AllocError> {
        RawHeap::try_new(KIND, space::reserve(bytes)?, None).map(Self::over)
    }
}

impl<B: Backing + Send + 'static> SharedHeap<B> {
    /// A heap over all of `backing`, for up to `max_blocks` at once.
    #[must_use]
    #[track_caller]
    pub fn with_backing(backing: B, max_blocks: usize) -> Self {
        or_panic(Self::try_with_backing(backing, max_blocks))
    }

    /// As [`with_backing`](Self::with_backing), but a refusal is an error.
    pub fn try_with_backing(backing: B, max_blocks: usize) -> Result<Self, AllocError> {
        RawHeap::try_new(KIND, backing, Some(max_blocks)).map(Self::over)
    }

    fn over(raw: RawHeap<B>) -> Self {
        let raw = Arc::new(Lock::new(raw));
        Self {
            home: HomePointer::to(&raw),
            raw,
            clearer: Arc::new(Lock::new(())),
            manner: Manner::Plain,
        }
    }

    /// Names the heap in its errors.
    #[must_use]
    pub fn named(self, name: &'static str) -> Self {
        let name = lasting(name);
        self.raw.with(|heap| heap.plot.ranges.name = name);
        self
    }

    /// Has `hook(from, to, size)` called under the lock for each block that is not empty. `from`
    /// is 0 if the block is new, and `to` if it is freed. The hook must not use the heap.
    #[cfg(feature = "hook")]
    #[doc(hidden)]
    pub fn set_hook(&self, hook: extern "C" fn(usize, usize, usize)) {
        self.raw.with(|heap| heap.tenants.hook.0 = Some(hook));
    }

    /// From now on each block counts under the tag that allocates it, and the pages under none. It is
    /// for a heap that many subsystems share. For `engine-facade`. Not part of the API.
    #[doc(hidden)]
    pub fn count_by_block(&self) -> Result<(), AllocError> {
        self.raw.with(raw::count_by_block)
    }

    /// One step, as [`Heap::defragment`](crate::Heap::defragment). Call it once a frame, from any
    /// thread. It never waits for a guard: a block that has one stays, and is tried again later.
    ///
    /// A block that is copied over several steps is read at its old place meanwhile. A write
    /// cancels that move, and so does a read guard that is held during its last step.
    ///
    /// [`AssetCache::load_file`] clears its own holes. While nothing else has been allocated for 64
    /// steps and such loads go on, a step with a limit moves blocks only to give memory back.
    pub fn defragment(&self, budget: Budget) -> Step {
        self.raw.with(|heap| step(heap, budget))
    }

    /// As [`defragment`](Self::defragment), but it does nothing and gives `None` if another thread
    /// has the heap's lock. A frame that must not wait calls this, and tries again in the next.
    pub fn try_defragment(&self, budget: Budget) -> Option<Step> {
        self.raw.try_with(|heap| step(heap, budget))
    }

    /// Clears a hole for `size` bytes at `align`, as [`Heap::make_room`](crate::Heap::make_room)
    /// does, in time that grows with the number of blocks and the bytes that move.
    ///
    /// It lets go of the heap's lock after copying 512 KiB at most, so other threads go on
    /// allocating and freeing. Meanwhile steps with a limit move nothing, and another thread that must
    /// clear a hole waits. A block that slides onto part of itself has no guard or pin until it has
    /// arrived, and no request gets the hole that it slides into.
    ///
    /// It keeps the lock for longer in three cases:
    ///
    /// - While it chooses where to clear, which reads every block's record.
    /// - For the whole copy of a block that goes to another hole, if it holds anything but bytes, text
    ///   or `Copy` elements.
    /// - To the end, once other threads have undone its work 16 times.
    ///
    /// Blocks that have a guard count as pinned. It gives up if, while it runs, other threads take
    /// guards on more than 16 blocks that are in its way. Another thread may take the hole before
    /// you do, which [`making_room`](Self::making_room) rules out.
    pub fn make_room(&self, size: usize, align: usize) -> Result<Step, AllocError> {
        self.with_room(size, align, |_, step| Ok(step))
    }

    /// A clone of the heap for a loading thread, whose `alloc` calls can take as long as
    /// [`make_room`](Self::make_room). Where one would fail as fragmented, it clears a hole and
    /// takes it before any other thread can. The original's `alloc` calls still never move a block.
    ///
    /// ```
    /// let heap = mem_defrag::SharedHeap::with_capacity(3000);
    /// let [_, _level, _] = [(); 3].map(|()| heap.alloc_bytes(992, 16));
    /// assert!(heap.try_alloc_bytes(2000, 16).is_err());
    /// assert!(heap.making_room().try_alloc_bytes(2000, 16).is_ok());
    /// ```
    #[must_use]
    pub fn making_room(&self) -> Self {
        Self { manner: Manner::MakingRoom, ..self.clone() }
    }

    /// The heap's use of its backing, as [`Heap::stats`](crate::Heap::stats) counts it.
    #[must_use]
    pub fn stats(&self) -> Stats {
        self.raw.with(|heap| heap.stats())
    }

    /// How fragmented the heap is. O(1).
    #[must_use]
    pub fn defrag_stats(&self) -> DefragStats {
        self.raw.with(|heap| heap.defrag_stats())
    }

    /// Says where the heap is empty, in bytes from its start, as
    /// [`RangeAllocator::largest_holes`](crate::RangeAllocator::largest_holes) does. It takes time
    /// that grows with `holes.len()`.
    pub fn largest_holes<'a>(&self, holes: &'a mut [Range<u64>]) -> &'a [Range<u64>] {
        self.raw.with(|heap| heap.plot.ranges.largest_holes(holes))
    }

    /// As [`Heap::prefault`](crate::Heap::prefault). It holds the lock for a time that grows with
    /// `bytes`.
    pub fn prefault(&self, bytes: usize) -> Result<(), AllocError> {
        self.raw.with(|heap| heap.prefault(bytes, 0))
    }

    /// As [`Heap::prefault_blocks`](crate::Heap::prefault_blocks). It holds the lock for a time that
    /// grows with `blocks`.
    pub fn prefault_blocks(&self, blocks: usize) -> Result<(), AllocError> {
        self.raw.with(|heap| heap.prefault(0, blocks))
    }

    /// As [`Heap::trim`](crate::Heap::trim). It holds the lock for a time that grows with
    /// `max_bytes`.
    pub fn trim(&self, max_bytes: usize) -> usize {
        self.raw.with(|heap| heap.trim(max_bytes))
    }
}

fn step<B: Backing>(heap: &mut RawHeap<B>, budget: Budget) -> Step {
    let is_needless = heap.tenants.requests.are_only_loads()
        && !heap.plot.ranges.has_copy()
        && !is_spread_out(heap.defrag_stats());
    // Moves would fill the hole that another thread is clearing.
    let may_rest = (is_needless || heap.plot.ranges.is_clearing()) && budget != Budget::UNLIMITED;
    heap.step(&mut heap.plot.meter(if may_rest { budget.and_moves(0) } else { budget }), drop)
}

impl<B: Backing> Clone for SharedHeap<B> {
    fn clone(&self) -> Self {
        let (raw, clearer) = (Arc::clone(&self.raw), Arc::clone(&self.clearer));
        Self { raw, clearer, ..*self }
    }
}

impl Default for SharedHeap {
    fn default() -> Self {
        Self::new()
    }
}

impl<B: Backing> fmt::Debug for SharedHeap<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The formatter is user code, so it runs outside the lock.
        let (name, stats) = self.raw.with(|heap| (heap.plot.ranges.name, heap.defrag_stats()));
        f.debug_struct("SharedHeap").field("name", &name).field("stats", &stats).finish()
    }
}
