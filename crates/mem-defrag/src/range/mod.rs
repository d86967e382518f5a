//! An allocator of offsets, which touches no memory.
#![forbid(unsafe_code)]

mod capacity;
mod compact;
mod frames;
mod resize;
mod stats;
#[cfg(test)]
mod tests;

use core::fmt;
use core::ops::Range;

use mem_alloc::internal::{lasting, or_panic};
use mem_alloc::{AllocError, AllocErrorKind};
pub use stats::DefragStats;

use crate::StaleError;
use crate::blocks::id::{self, BlockId, Owner};
use crate::blocks::record::{END, Index, MOST_RECORDS, State};
use crate::blocks::shape::{RangeKind, Shape};
use crate::blocks::{Blocks, Numbering, Place, Renumbered};
use crate::plan::{Demand, Planner};

/// The most moves that are pending at once, and so how many get records set aside. It lets a MiB
/// of blocks of 256 bytes move together.
const MOST_PENDING: usize = 4096;

/// Divides a space that the CPU cannot touch, such as a GPU buffer or a file, into ranges of
/// offsets. It also plans the moves that keep them compact, and you do the copying. Allocating and
/// freeing are O(1).
///
/// Keep each block's [`BlockId`], and ask [`get`](Self::get) for its range when you use it. If a
/// copy is done at once, step with [`defragment_with`](Self::defragment_with). If it takes time, as
/// on a GPU, use [`begin_moves`](Self::begin_moves). For ordinary memory, a [`Heap`](crate::Heap)
/// does the copying itself.
///
/// ```
/// use mem_defrag::{Budget, RangeAllocator};
///
/// let mut buffer = *b"............";
/// let mut ranges = RangeAllocator::with_capacity(12, 10);
/// let [ant, bee, cat] = [b"ant ", b"bee ", b"cat "].map(|name| {
///     let block = ranges.alloc(4, 1);
///     buffer[ranges.get(block).unwrap().start as usize..][..4].copy_from_slice(name);
///     block
/// });
/// ranges.free(ant)?;
/// ranges.free(cat)?;
/// assert!(ranges.try_alloc(8, 1).unwrap_err().to_string().contains("fragmented"));
///
/// ranges.defragment_with(Budget::bytes(4), |step| {
///     buffer.copy_within(step.from as usize..(step.from + step.size) as usize, step.to as usize);
/// });
/// assert_eq!((ranges.get(bee), &buffer[..4]), (Some(0..4), &b"bee "[..]));
/// assert!(ranges.try_alloc(8, 1).is_ok());
/// # Ok::<(), mem_defrag::StaleError>(())
/// ```
pub struct RangeAllocator {
    pub(crate) id: Owner,
    /// The blocks, with those that were freed and are still held.
    len: usize,
    max_blocks: usize,
    /// With fewer blocks than this, a request may take the fast path. That knows nothing of kinds,
    /// so this is 0 if there is a granularity, and otherwise `max_blocks`.
    fast_below: usize,
    demand: Demand,
    peak: u64,
    pub(crate) blocks: Blocks,
    planner: Planner,
    kind: &'static str,
    pub(crate) name: &'static str,
}

static_assertions::assert_impl_all!(RangeAllocator: Send, Sync);

impl RangeAllocator {
    /// An allocator of the offsets `0..size`, for up to `max_blocks` at once. Their records take
    /// 56 bytes each, in pages that are committed as they are needed. A page of records goes back
    /// to the OS some time after the last of its blocks is freed.
    ///
    /// # Panics
    ///
    /// If the OS refuses the address space for the records, `size` is above `i64::MAX`, or the
    /// process has reached its [limit](crate#limits) of allocators.
    #[must_use]
    #[track_caller]
    pub fn with_capacity(size: u64, max_blocks: usize) -> Self {
        or_panic(Self::try_with_capacity(size, max_blocks))
    }

    /// As [`with_capacity`](Self::with_capacity), but a refusal is an error.
    pub fn try_with_capacity(size: u64, max_blocks: usize) -> Result<Self, AllocError> {
        const KIND: &str = "range allocator";
        if i64::try_from(size).is_err() {
            return Err(AllocError::new(KIND, AllocErrorKind::SizeOverflow, usize::MAX, 1));
        }
        Self::try_over(KIND, 0..size, max_blocks, Numbering::named)
    }

    pub(crate) fn try_over(
        kind: &'static str,
        offsets: Range<u64>,
        max_blocks: usize,
        numbering: fn(usize) -> Result<Numbering, AllocError>,
    ) -> Result<Self, AllocError> {
        let (size, records) = (offsets.end - offsets.start, Self::records_for(max_blocks));
        let blocks = Blocks::try_new(offsets, records, numbering(records)?)?;
        let id = id::new_owner(size)?;
        let planner = Planner::new(id, max_blocks.min(MOST_PENDING));
        Ok(Self {
            id,
            len: 0,
            max_blocks,
            fast_below: max_blocks,
            demand: Demand::default(),
            peak: 0,
            blocks,
            planner,
            kind: lasting(kind),
            name: "",
        })
    }

    /// How many records that many blocks need, with the two that every table has and those of
    /// their moves. A move holds two, once its block is freed.
    pub(crate) fn records_for(max_blocks: usize) -> usize {
        max_blocks.saturating_add(2 * max_blocks.min(MOST_PENDING) + 2).min(MOST_RECORDS)
    }

    /// Names the allocator in its errors.
    #[must_use]
    pub fn named(mut self, name: &'static str) -> Self {
        self.name = lasting(name);
        self
    }

    /// Keeps ranges of different [kinds](RangeKind) off each other's pages of this size, also when
    /// they move. Pass Vulkan's `bufferImageGranularity`. Ranges of one kind still lie side by side.
    ///
    /// ```
    /// use mem_defrag::{RangeAllocator, RangeKind};
    ///
    /// let mut ranges = RangeAllocator::with_capacity(1 << 20, 10).with_granularity(1024);
    /// let buffer = ranges.alloc(100, 4);
    /// let images = [(); 2].map(|()| ranges.alloc_as(RangeKind::Optimal, 256, 256));
    /// assert_eq!(ranges.get(buffer), Some(0..100));
    /// assert_eq!(images.map(|image| ranges.get(image).unwrap().start), [1024, 1280]);
    /// ```
    ///
    /// # Panics
    ///
    /// If `page` is 0, or any offset is in use.
    #[must_use]
    #[track_caller]
    pub fn with_granularity(mut self, page: u64) -> Self {
        assert!(page != 0, "a range allocator's granularity must be above 0");
        assert!(
            self.blocks.used() == 0,
            "a range allocator's granularity is set while it is empty"
        );
        self.blocks.granularity = page;
        self.fast_below = if page == 1 { self.max_blocks } else { 0 };
        self
    }

    /// Brings the bookkeeping for this many `blocks` into memory, in time that grows with their
    /// number, and keeps it there. Allocating that many then takes no page fault. If it is called
    /// early, a large table also gets huge pages where the OS has them.
    pub fn prefault_blocks(&mut self, blocks: usize) -> Result<(), AllocError> {
        let granted = self.blocks.prefault(blocks.saturating_add(2));
        if granted { Ok(()) } else { Err(self.error(AllocErrorKind::BackingRefused, 0, 1)) }
    }

    /// Allocates a range of `size` offsets that starts on a multiple of `align`. No other block
    /// moves.
    ///
    /// `align` is any number above 0, such as a vertex's stride, and it holds wherever the block
    /// moves. After the first alignment that is not a power of two, the bookkeeping takes 8 more
    /// bytes for each block.
    ///
    /// # Panics
    ///
    /// If no hole holds them, or `align` is 0.
    #[inline]
    #[track_caller]
    pub fn alloc(&mut self, size: u64, align: u64) -> BlockId {
        or_panic(self.try_alloc(size, align))
    }

    /// As [`alloc`](Self::alloc), but a refusal is an error, which tells
    /// [`Full`](AllocErrorKind::Full) from [`Fragmented`](AllocErrorKind::Fragmented).
    #[inline]
    pub fn try_alloc(&mut self, size: u64, align: u64) -> Result<BlockId, AllocError> {
        match self.take(size, align) {
            Some(block) => Ok(block),
            None => self.take_slowly(Shape::linear(size, align)),
        }
    }

    /// As [`alloc`](Self::alloc), for a range of either [kind](Self::with_granularity).
    #[track_caller]
    pub fn alloc_as(&mut self, kind: RangeKind, size: u64, align: u64) -> BlockId {
        or_panic(self.try_alloc_as(kind, size, align))
    }

    /// As [`try_alloc`](Self::try_alloc), for a range of either [kind](Self::with_granularity).
    pub fn try_alloc_as(
        &mut self,
        kind: RangeKind,
        size: u64,
        align: u64,
    ) -> Result<BlockId, AllocError> {
        self.take_slowly(Shape { size, align, kind })
    }

    #[inline(always)]
    fn take(&mut self, size: u64, align: u64) -> Option<BlockId> {
        if size == 0 || !align.is_power_of_two() || self.len >= self.fast_below {
            return None;
        }
        let place = self.blocks.find_plain(size, align)?;
        self.take_at(place, size, align)
    }

    #[inline(always)]
    fn take_at(&mut self, place: Place, size: u64, align: u64) -> Option<BlockId> {
        let index = self.blocks.new_record(size, align, State::Placed)?;
        let block = self.id_of(index);
        self.blocks.insert(index, place);
        self.len += 1;
        self.demand.note(size, size);
        self.peak = self.peak.max(self.blocks.used());
        Some(block)
    }

    #[cold]
    fn take_slowly(&mut self, shape: Shape) -> Result<BlockId, AllocError> {
        let Shape { size, align, .. } = shape;
        if align == 0 {
            return Err(self.error(AllocErrorKind::BadAlignment, size, align));
        }
        let block = if self.len == self.max_blocks {
            None
        } else if size == 0 {
            let index = self.blocks.new_record(0, align, State::Empty);
            self.len += usize::from(index.is_some());
            index.map(|index| self.id_of(index))
        } else {
            let place = self.find_at_any_cost(shape)?;
            if !self.blocks.allow_alignment(align) {
                return Err(self.error(AllocErrorKind::BackingRefused, size, align));
            }
            self.take_at(place, size, align)
                .inspect(|block| self.blocks.set_shape(block.index, shape))
        };
        block.ok_or_else(|| self.error(AllocErrorKind::TooManyBlocks, size, align))
    }

    fn find_at_any_cost(&mut self, shape: Shape) -> Result<Place, AllocError> {
        let place = self.find_or_cancel_copy(|this| this.find(shape));
        place.ok_or_else(|| self.no_room(shape.size, shape.size, shape.align))
    }

    /// A request outranks a copy that is under way, whose destination may be the hole it needs.
    /// But a long slide cannot be undone.
    fn find_or_cancel_copy(&mut self, find: impl Fn(&Self) -> Option<Place>) -> Option<Place> {
        find(self).or_else(|| {
            if !self.planner.has_long_slide() {
                self.planner.cancel_copy(&mut self.blocks);
            }
            find(self)
        })
    }

    /// A tight hole, or else the one that `make_room` cleared.
    fn find(&self, shape: Shape) -> Option<Place> {
        self.blocks.find(shape).or_else(|| {
            let cleared = self.planner.cleared().filter(|&owner| self.blocks.has_place(owner))?;
            self.blocks.place_in(cleared, shape)
        })
    }

    /// Frees a block. One that is the subject of a [`PendingMove`](crate::PendingMove) keeps both ranges until that
    /// move ends. With [frames in flight](Self::set_frames_in_flight), the range is held for them.
    #[inline(always)]
    pub fn free(&mut self, block: BlockId) -> Result<(), StaleError> {
        let index = self.index_of(block)?;
        let record = &mut self.blocks[index];
        record.tag += 1;
        if record.state == State::Placed && self.blocks.held().frames == 0 {
            self.blocks.remove(index);
            self.blocks.recycle(index);
            self.len -= 1;
        } else {
            self.free_slowly(index);
        }
        self.blocks.limit_spares(self.len);
        Ok(())
    }

    /// Frees the block of a record in a dense table, which has no [`PendingMove`](crate::PendingMove).
    #[inline]
    pub(crate) fn free_dense(&mut self, index: Index) -> Renumbered {
        self.keep_in_place(index);
        if self.blocks[index].state == State::Placed {
            self.blocks.remove(index);
        }
        self.len -= 1;
        let renumbered = self.blocks.close_gap(index);
        self.planner.follow(renumbered);
        renumbered
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[cold]
    fn free_slowly(&mut self, index: Index) {
        match self.blocks[index].state {
            State::Placed => return self.blocks.hold(index, State::Freed),
            State::Empty => self.blocks.recycle(index),
            _ => {
                self.blocks[index].state = State::Abandoned;
                self.keep_in_place(index);
            }
        }
        self.len -= 1;
    }

    /// Where the block is now. `None` if it was freed or is another allocator's.
    #[inline]
    #[must_use]
    pub fn get(&self, block: BlockId) -> Option<Range<u64>> {
        let record = &self.blocks[self.index_of(block).ok()?];
        Some(if record.size == 0 { 0..0 } else { record.offset..record.end() })
    }

    /// Sets whether the block must stay where it is. A [`PendingMove`](crate::PendingMove) that it already has is
    /// still the caller's to confirm or cancel.
    pub fn set_pinned(&mut self, block: BlockId, pinned: bool) -> Result<(), StaleError> {
        let index = self.index_of(block)?;
        self.keep_in_place(index);
        let was_pinned = core::mem::replace(&mut self.blocks[index].pinned, pinned);
        if was_pinned && !pinned && self.blocks.has_place(index) {
            self.blocks.note_hole(index);
        }
        Ok(())
    }

    /// How full and how fragmented the offsets are. O(1).
    #[must_use]
    pub fn defrag_stats(&self) -> DefragStats {
        let copying = self.planner.reserved_for_copy();
        DefragStats {
            blocks: self.len - self.blocks.held().freed,
            held: self.blocks.held().bytes,
            used: self.blocks.used() - copying,
            peak: self.peak,
            free: self.blocks.free_bytes() + copying,
            largest_hole: self.blocks.largest_hole(),
            top: self.blocks.capacity() - self.blocks[END].hole,
            bytes_moved: self.planner.bytes_moved(),
            tables: self.blocks.table_bytes() as u64,
        }
    }

    /// Fills `holes` with the largest holes below the last block, in time that grows with
    /// `holes.len()`, and returns the part that it filled. They come largest first, to within 2%.
    ///
    /// ```
    /// let mut ranges = mem_defrag::RangeAllocator::with_capacity(100, 10);
    /// let [small, _, large, _] = [5, 10, 20, 10].map(|size| ranges.alloc(size, 1));
    /// ranges.free(small)?;
    /// ranges.free(large)?;
    /// assert_eq!(ranges.largest_holes(&mut vec![0..0; 8]), [15..35, 0..5]);
    /// assert_eq!(ranges.largest_holes(&mut vec![0..0; 1]).len(), 1);
    /// # Ok::<(), mem_defrag::StaleError>(())
    /// ```
    pub fn largest_holes<'a>(&self, holes: &'a mut [Range<u64>]) -> &'a [Range<u64>] {
        let mut count = 0;
        for (place, hole) in holes.iter_mut().zip(self.blocks.hole_ranges()) {
            *place = hole;
            count += 1;
        }
        &holes[..count]
    }

    #[inline(always)]
    pub(crate) fn index_of(&self, block: BlockId) -> Result<Index, StaleError> {
        if block.owner != self.id {
            Err(StaleError::Foreign)
        } else if self.blocks.get(block.index).is_none_or(|record| record.tag != block.generation) {
            Err(StaleError::Freed)
        } else {
            Ok(block.index)
        }
    }

    #[inline(always)]
    pub(crate) fn id_of(&self, index: Index) -> BlockId {
        BlockId { owner: self.id, index, generation: self.blocks[index].tag }
    }

    #[cold]
    fn no_room(&self, missing: u64, size: u64, align: u64) -> AllocError {
        let full = missing > self.defrag_stats().free;
        self.error(
            if full { AllocErrorKind::Full } else { AllocErrorKind::Fragmented },
            size,
            align,
        )
    }

    #[cold]
    pub(crate) fn error(&self, cause: AllocErrorKind, size: u64, align: u64) -> AllocError {
        let [size, align, left, capacity] =
            [size, align, self.defrag_stats().free, self.blocks.capacity()]
                .map(|number| number.try_into().unwrap_or(usize::MAX));
        AllocError::new(self.kind, cause, size, align).in_allocator(self.name, left, capacity)
    }
}

impl fmt::Debug for RangeAllocator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RangeAllocator")
            .field("name", &self.name)
            .field("stats", &self.defrag_stats())
            .finish()
    }
}
