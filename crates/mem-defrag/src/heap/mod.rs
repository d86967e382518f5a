//! The heap behind handles.
//!
//! Invariants:
//! 1. A `Handle<T>` is made only for a block that holds a `T`, and is invariant in `T`.
//! 2. A reference to a block borrows the heap, and whatever moves or frees one takes `&mut self`.

mod alloc;
pub(crate) mod handle;
mod raw;
mod slot;
mod split;
#[cfg(all(test, target_pointer_width = "64", not(miri)))]
mod tests;

use core::fmt;
use core::ops::{Index, IndexMut};
use core::ptr::NonNull;

pub use handle::{Handle, Stored};
use mem_alloc::internal::{lasting, or_panic};
use mem_alloc::{AllocError, Backing, Stats, Virtual};
use raw::RawHeap;
pub use split::Split;

use crate::{BlockId, Budget, DefragStats, Move, StaleError, Step, space};

/// A heap for assets and other blocks of many sizes that come and go. Its blocks move, a few in
/// each frame, so the free bytes do not stay in pieces and a fixed budget lasts for hours of
/// streaming.
///
/// Since blocks move, you keep a [`Handle`] and not a pointer. [`get`](Self::get) borrows the heap
/// and [`defragment`](Self::defragment) takes `&mut self`, so no reference ever sees a move.
/// Allocating, freeing and looking up are O(1) but for the bytes that they write.
///
/// Each block takes a multiple of 16 bytes. Its bookkeeping is apart from the capacity: up to 76
/// bytes, and 32 more if it has been pinned or needs dropping. Freeing it leaves 20 of those, and the 32,
/// until its neighbours in the table are freed too.
///
/// Dropping the heap takes time in proportion to the number of its blocks if any of them needs
/// dropping.
///
/// ```
/// use mem_defrag::{Budget, Heap};
///
/// let mut heap = Heap::with_capacity(3000);
/// let [intro, level, outro] = [(); 3].map(|()| heap.alloc_bytes(992, 16));
/// heap[level][..5].copy_from_slice(b"hello");
/// heap.free(intro)?;
/// heap.free(outro)?;
/// assert!(heap.try_alloc_bytes(2000, 16).is_err()); // The free bytes are in two holes.
///
/// heap.defragment(Budget::bytes(1024));
/// assert!(heap.try_alloc_bytes(2000, 16).is_ok());
/// assert_eq!(&heap[level][..5], b"hello");
/// assert_eq!(heap.get(intro), None);
/// # Ok::<(), mem_defrag::StaleError>(())
/// ```
///
/// # When to choose another
///
/// | If | Choose |
/// |---|---|
/// | Other threads load or read the blocks, or blocks should free themselves | `SharedHeap` |
/// | The heap is cloned or saved with the game | [`PlainHeap`](crate::PlainHeap) |
/// | The bytes are in a GPU buffer or a file | [`RangeAllocator`](crate::RangeAllocator) |
/// | Blocks must never move, as a container's must not | [`Tlsf`](mem_alloc::Tlsf) |
/// | All values have one type and one size | [`Pool`](mem_alloc::Pool) |
pub struct Heap<B: Backing = Virtual> {
    moving: RawHeap<B>,
    /// Its blocks never move, but steps give its idle pages back.
    separate: Option<RawHeap<B>>,
}

static_assertions::assert_impl_all!(Heap: Send, Sync);

impl Heap {
    /// A heap that grows as it is used, up to [`Virtual::DEFAULT_BYTES`].
    ///
    /// # Panics
    ///
    /// If the OS refuses the address space, or the process has reached its [limit](crate#limits).
    #[must_use]
    #[track_caller]
    pub fn new() -> Self {
        or_panic(Self::try_new())
    }

    /// As [`new`](Self::new), but a refusal is an error.
    pub fn try_new() -> Result<Self, AllocError> {
        Self::try_over(space::reserve_default()?, None)
    }

    /// A heap with room for `bytes` of blocks, rounded up to 16. Only the pages that it touches
    /// cost memory.
    ///
    /// It keeps track of as many blocks as fit. With 32-bit pointers or without virtual memory,
    /// that is one for each 256 bytes; [`with_backing`](Self::with_backing) sets the number.
    ///
    /// # Panics
    ///
    /// If the OS refuses the address space, or the process has reached its [limit](crate#limits).
    #[must_use]
    #[track_caller]
    pub fn with_capacity(bytes: usize) -> Self {
        or_panic(Self::try_with_capacity(bytes))
    }

    /// As [`with_capacity`](Self::with_capacity), but a refusal is an error.
    pub fn try_with_capacity(bytes: usize) -> Result<Self, AllocError> {
        Self::try_over(space::reserve(bytes)?, None)
    }
}

impl<B: Backing> Heap<B> {
    /// A heap over all of `backing`, for up to `max_blocks` at once.
    ///
    /// # Panics
    ///
    /// If the OS refuses the address space for the bookkeeping, or the process has reached its
    /// [limit](crate#limits).
    #[must_use]
    #[track_caller]
    pub fn with_backing(backing: B, max_blocks: usize) -> Self {
        or_panic(Self::try_with_backing(backing, max_blocks))
    }

    /// As [`with_backing`](Self::with_backing), but a refusal is an error.
    pub fn try_with_backing(backing: B, max_blocks: usize) -> Result<Self, AllocError> {
        Self::try_over(backing, Some(max_blocks))
    }

    fn try_over(backing: B, max_blocks: Option<usize>) -> Result<Self, AllocError> {
        Ok(Self { moving: RawHeap::try_new("heap", backing, max_blocks)?, separate: None })
    }

    /// Gives the heap a second region, for blocks that must never move, such as a buffer that a
    /// driver keeps a pointer to. [`alloc_immovable`](Self::alloc_immovable) puts blocks there.
    /// Unlike [pinned](Self::pin) blocks, they are in no other block's way.
    ///
    /// ```
    /// use mem_defrag::{Heap, mem_alloc::Virtual};
    ///
    /// let mut heap = Heap::with_capacity(1 << 16);
    /// heap.add_separate_region(Virtual::new(4096));
    /// let mixer = heap.alloc_immovable([0i16; 512]);
    /// assert_eq!((heap[mixer].len(), heap.stats().used), (512, 0));
    /// ```
    ///
    /// # Panics
    ///
    /// If the heap has one already, or as [`with_backing`](Self::with_backing) does.
    #[track_caller]
    pub fn add_separate_region(&mut self, backing: B) {
        or_panic(self.try_add_separate_region(backing));
    }

    /// As [`add_separate_region`](Self::add_separate_region), but a refusal is an error. It still
    /// panics if the heap has one already.
    #[track_caller]
    pub fn try_add_separate_region(&mut self, backing: B) -> Result<(), AllocError> {
        assert!(self.separate.is_none(), "the heap already has a separate region");
        let region = self.separate.insert(RawHeap::try_new(alloc::SEPARATE, backing, None)?);
        region.space.plot.ranges.name = self.moving.space.plot.ranges.name;
        Ok(())
    }

    /// Names the heap in its errors.
    #[must_use]
    pub fn named(mut self, name: &'static str) -> Self {
        for part in [Some(&mut self.moving), self.separate.as_mut()].into_iter().flatten() {
            part.space.plot.ranges.name = lasting(name);
        }
        self
    }

    #[inline(always)]
    fn owner_of(&mut self, id: BlockId) -> Result<&mut RawHeap<B>, StaleError> {
        if self.moving.owns(id) {
            return Ok(&mut self.moving);
        }
        self.separate.as_mut().filter(|part| part.owns(id)).ok_or(StaleError::Foreign)
    }

    /// Where the value is now, for code that caches addresses. `None` if the handle is stale or
    /// foreign. The pointer is good until the block moves; [`pin`](Self::pin) it before writing
    /// through it.
    #[inline(always)]
    #[must_use]
    pub fn address<T: Stored + ?Sized>(&self, handle: Handle<T>) -> Option<NonNull<T>> {
        if let Some(value) = self.moving.locate(handle) {
            return Some(value);
        }
        core::hint::cold_path();
        self.separate.as_ref()?.locate(handle)
    }

    /// The value. `None` if the handle is stale or foreign.
    #[inline(always)]
    #[must_use]
    pub fn get<T: Stored + ?Sized>(&self, handle: Handle<T>) -> Option<&T> {
        // SAFETY: the block is live and holds a `T` (1), and stays put during the borrow (2).
        self.address(handle).map(|value| unsafe { value.as_ref() })
    }

    /// The value, mutably. `None` if the handle is stale or foreign. If the block is being copied
    /// over several steps, this cancels that move.
    #[inline(always)]
    #[must_use]
    pub fn get_mut<T: Stored + ?Sized>(&mut self, handle: Handle<T>) -> Option<&mut T> {
        let mut value = address_for_write(self, handle)?;
        // SAFETY: the block is live and holds a `T` (1), and the borrow is the only one (2).
        Some(unsafe { value.as_mut() })
    }

    #[cold]
    fn cancel_copy_of<T: ?Sized>(&mut self, handle: Handle<T>) {
        if self.moving.owns(handle.block()) {
            self.moving.space.plot.keep_in_place(handle.block().index);
        }
    }

    /// Whether the handle names a live value of this heap.
    #[inline]
    #[must_use]
    pub fn contains<T: Stored + ?Sized>(&self, handle: Handle<T>) -> bool {
        self.address(handle).is_some()
    }

    /// Drops the value and frees its block. A second free is an error. In a heap that gets no steps,
    /// this may also give back [a bounded slice](crate#when-memory-goes-back) of idle pages.
    #[inline]
    pub fn free<T: Stored + ?Sized>(&mut self, handle: Handle<T>) -> Result<(), StaleError> {
        // SAFETY: the block held a `T` (1), which is now ours and is still in place.
        self.owner_of(handle.block())?.release(handle, |value| unsafe { value.drop_in_place() })
    }

    /// Moves the value out and frees its block.
    #[inline]
    pub fn take<T: Stored>(&mut self, handle: Handle<T>) -> Result<T, StaleError> {
        // SAFETY: the block held a `T` (1), which is now ours and is still in place.
        self.owner_of(handle.block())?.release(handle, |value| unsafe { value.read() })
    }

    /// Keeps the block where it is, as while a C library holds its [`address`](Self::address).
    /// Compaction works around it. Pins are counted, so the block moves again once each has had its
    /// [`unpin`](Self::unpin).
    ///
    /// ```
    /// use mem_defrag::{Budget, Heap};
    ///
    /// let mut heap = Heap::with_capacity(4096);
    /// let [intro, song] = [(); 2].map(|()| heap.alloc_bytes(1024, 16));
    /// heap.pin(song)?;
    /// let address = heap.address(song);
    /// heap.free(intro)?;
    /// heap.defragment(Budget::UNLIMITED);
    /// assert_eq!(heap.address(song), address);
    /// heap.unpin(song)?;
    /// # Ok::<(), mem_defrag::StaleError>(())
    /// ```
    pub fn pin<T: ?Sized>(&mut self, handle: Handle<T>) -> Result<(), StaleError> {
        self.owner_of(handle.block())?.change_pins(handle.block(), 1).map(drop)
    }

    /// Takes away one pin, if there is one, and says whether the block is still pinned.
    pub fn unpin<T: ?Sized>(&mut self, handle: Handle<T>) -> Result<bool, StaleError> {
        self.owner_of(handle.block())?.change_pins(handle.block(), -1)
    }

    /// Makes one *step*: it moves blocks within `budget`, and gives some of the idle pages back to
    /// the OS. Call it once a frame.
    ///
    /// While blocks are being allocated, most holes are soon filled again. So a step then moves a
    /// block only if that is likely to let a later request succeed, or to free pages, and it may do
    /// nothing. Once allocation pauses, steps go on until the heap is [settled](Step::settled).
    ///
    /// A block that is larger than the budget is copied over several steps, and read at its old
    /// place meanwhile, if it holds bytes or text or came from [`alloc_slice`](Self::alloc_slice).
    /// Any other block that large stays in place.
    pub fn defragment(&mut self, budget: Budget) -> Step {
        self.defragment_with(budget, |_| ())
    }

    /// As [`defragment`](Self::defragment), and tells `report` of each move once it is done. The
    /// move's `from` and `to` are addresses.
    pub fn defragment_with(&mut self, budget: Budget, report: impl FnMut(Move)) -> Step {
        let meter = &mut self.moving.space.plot.meter(budget);
        let mut step = self.moving.space.step(meter, report);
        if let Some(part) = &mut self.separate {
            step.settled &= part.space.sweep(meter, step.settled);
        }
        step
    }

    /// Clears a hole for `size` bytes at `align` now, in time that grows with the number of blocks
    /// and the bytes that move. It has no budget, so it suits a loading thread or screen. It looks
    /// for the way that moves the fewest bytes.
    ///
    /// ```
    /// let mut heap = mem_defrag::Heap::with_capacity(3000);
    /// let [intro, _level, outro] = [(); 3].map(|()| heap.alloc_bytes(992, 16));
    /// heap.free(intro)?;
    /// heap.free(outro)?;
    /// assert!(heap.try_alloc_bytes(2000, 16).is_err()); // The free bytes are in two holes.
    /// heap.make_room(2000, 16)?;
    /// heap.try_alloc_bytes(2000, 16)?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If too few bytes are free, or if pinned blocks and alignment keep them apart.
    pub fn make_room(&mut self, size: usize, align: usize) -> Result<Step, AllocError> {
        self.make_room_with(size, align, |_| ())
    }

    /// As [`make_room`](Self::make_room), and at its cost. It tells `report` of each move once that
    /// is done.
    pub fn make_room_with(
        &mut self,
        size: usize,
        align: usize,
        report: impl FnMut(Move),
    ) -> Result<Step, AllocError> {
        self.moving.space.make_room(size, align, report)
    }

    /// The heap's use of its backing, without the separate region. The committed bytes leave out
    /// holes whose pages have gone back. They include the [tables](DefragStats::tables) beyond their
    /// first 64 KiB, as far as the capacity.
    #[must_use]
    pub fn stats(&self) -> Stats {
        self.moving.space.stats()
    }

    /// The separate region's use of its backing, if there is one.
    #[must_use]
    pub fn separate_stats(&self) -> Option<Stats> {
        Some(self.separate.as_ref()?.space.stats())
    }

    /// How fragmented the heap is, without the separate region. O(1).
    #[must_use]
    pub fn defrag_stats(&self) -> DefragStats {
        self.moving.space.defrag_stats()
    }

    /// Brings the first `bytes` of the heap into memory (`usize::MAX` for all), in time that grows
    /// with `bytes` and with the number of holes of 4 KiB or more. Using them then takes no page fault. They
    /// stay until a [`trim`](Self::trim).
    ///
    /// The heap's bookkeeping lies apart from those bytes, and has
    /// [`prefault_blocks`](Self::prefault_blocks).
    pub fn prefault(&mut self, bytes: usize) -> Result<(), AllocError> {
        self.moving.space.prefault(bytes, 0)
    }

    /// Brings the bookkeeping for this many `blocks` into memory, in time that grows with their
    /// number. It stays until a [`trim`](Self::trim).
    pub fn prefault_blocks(&mut self, blocks: usize) -> Result<(), AllocError> {
        self.moving.space.prefault(0, blocks)
    }

    /// Gives up to `max_bytes` of the pages above the last block back to the OS now, in time that
    /// grows with `max_bytes`, and returns how many bytes that was. Steps do this by themselves,
    /// after a delay.
    ///
    /// It also lets go of what was [prefaulted](Self::prefault). Bookkeeping that was prefaulted
    /// and never used then goes back as the pages of a dropped [`Virtual`] do.
    pub fn trim(&mut self, max_bytes: usize) -> usize {
        let given_back = self.moving.space.trim(max_bytes);
        given_back
            + self.separate.as_mut().map_or(0, |part| part.space.trim(max_bytes - given_back))
    }
}

pub(crate) const STALE: &str = "the handle is stale, or is from another heap";

impl<B: Backing, T: Stored + ?Sized> Index<Handle<T>> for Heap<B> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, handle: Handle<T>) -> &T {
        self.get(handle).expect(STALE)
    }
}

impl<B: Backing, T: Stored + ?Sized> IndexMut<Handle<T>> for Heap<B> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, handle: Handle<T>) -> &mut T {
        self.get_mut(handle).expect(STALE)
    }
}

/// As [`Heap::get_mut`], but makes no reference, so other pointers to the block stay valid.
#[inline(always)]
pub fn address_for_write<T: Stored + ?Sized, B: Backing>(
    heap: &mut Heap<B>,
    handle: Handle<T>,
) -> Option<NonNull<T>> {
    let value = heap.address(handle)?;
    if heap.moving.space.plot.ranges.has_copy() {
        heap.cancel_copy_of(handle);
    }
    Some(value)
}

/// The usable part of the region whose blocks move, from its start. It has the provenance that a
/// [`Move`]'s addresses lack.
#[inline]
#[must_use]
pub fn bytes_of_heap<B: Backing>(heap: &Heap<B>) -> NonNull<[u8]> {
    heap.moving.space.usable_bytes()
}

impl Default for Heap {
    fn default() -> Self {
        Self::new()
    }
}

impl<B: Backing> fmt::Debug for Heap<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Heap")
            .field("name", &self.moving.space.plot.ranges.name)
            .field("stats", &self.defrag_stats())
            .finish_non_exhaustive()
    }
}
