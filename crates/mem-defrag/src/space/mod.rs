//! A range allocator over real bytes: the core of both heaps.
//!
//! Invariants:
//! 1. The ranges' offsets are addresses in `region`, so blocks are disjoint and truly aligned.
//! 2. Every block is committed. Pages are given back only where there is no block.
//! 3. A block's bytes are read or moved only with its tenant's leave, and are copied untyped.

pub(crate) mod dry;
mod pages;

use core::alloc::Layout;
use core::ops::Range;
use core::ptr::NonNull;

use mem_alloc::internal::Region;
use mem_alloc::{AllocError, AllocErrorKind, Backing, Stats, Virtual};
use pages::Pages;

use crate::budget::Meter;
use crate::plan::Mover;
use crate::range::record::{END, Index};
use crate::{BlockId, Budget, Move, RangeAllocator, ResizeError, Step};

/// Blocks take multiples of this, so the usual alignments leave no padding.
pub(crate) const GRAIN: usize = 16;

/// Whoever keeps track of the blocks' addresses.
pub(crate) trait Tenants {
    /// As [`Mover::HAS_GUARDS`].
    const HAS_GUARDS: bool = false;

    /// As [`Mover::is_guarded`].
    fn is_guarded(&self, _index: Index) -> bool {
        false
    }

    /// Asks leave to read a block for a copy, and if that is the `last` part, to move it. Leave
    /// must be refused if the block may have been written since its `first` part was copied.
    fn may_copy(&mut self, index: Index, first: bool, last: bool) -> bool;

    /// The copy is done. After the last part, the block is at `moved_to`. Must not panic.
    fn copied(&mut self, index: Index, moved_to: Option<NonNull<u8>>);

    /// Tells of a move once everything is in order again. May panic.
    fn report(&mut self, _moved: Move) {}
}

#[derive(Debug)]
pub(crate) struct Space<B: Backing> {
    pub(crate) ranges: RangeAllocator,
    region: Region<B>,
    pages: Pages,
}

/// A backing with room for `bytes` of blocks.
pub(crate) fn reserve(bytes: usize) -> Result<Virtual, AllocError> {
    Virtual::try_new(bytes.checked_next_multiple_of(GRAIN).unwrap_or(usize::MAX))
}

/// Calls `build` with the most blocks that a heap of `bytes` should keep track of, and with fewer
/// for as long as the OS refuses the tables.
fn with_default_max_blocks<T>(
    bytes: usize,
    mut build: impl FnMut(usize) -> Result<T, AllocError>,
) -> Result<T, AllocError> {
    /// Empty blocks take records but no bytes.
    const LEAST: usize = 64;
    let bytes_per_block = if Virtual::IS_PAGED && usize::BITS >= 64 { GRAIN } else { 256 };
    let mut max_blocks = (bytes / bytes_per_block).min(1 << 28) + LEAST;
    loop {
        match build(max_blocks) {
            Err(_) if max_blocks > LEAST => max_blocks = (max_blocks / 8).max(LEAST),
            result => return result,
        }
    }
}

impl<B: Backing> Space<B> {
    /// A space over all of `backing`, and the tenants' own tables, which `tables` makes for a
    /// number of records. With no `max_blocks`, that is as many as the OS grants tables for.
    pub(crate) fn try_new<T>(
        kind: &'static str,
        backing: B,
        max_blocks: Option<usize>,
        tables: impl Fn(usize) -> Result<T, AllocError>,
    ) -> Result<(Self, T), AllocError> {
        let region = Region::new(backing);
        let base = region.as_ptr().addr().get();
        let start = base.next_multiple_of(GRAIN);
        let end = ((base + region.capacity()) / GRAIN * GRAIN).max(start);
        let build = |max_blocks| {
            let ranges = RangeAllocator::try_over(kind, start as u64..end as u64, max_blocks)?;
            Ok((ranges, tables(RangeAllocator::records_for(max_blocks))?))
        };
        let (ranges, tables) = match max_blocks {
            Some(max_blocks) => build(max_blocks),
            None => with_default_max_blocks(region.capacity(), build),
        }?;
        Ok((Self { ranges, region, pages: Pages::default() }, tables))
    }

    /// A new block, uninitialised. A `divisible` one may be copied over several steps.
    #[inline]
    pub(crate) fn allocate(
        &mut self,
        layout: Layout,
        divisible: bool,
    ) -> Result<(BlockId, NonNull<u8>), AllocError> {
        let size = grains(layout.size());
        let block = match self.ranges.try_alloc(size, layout.align() as u64) {
            Ok(block) => block,
            Err(error) => return Err(self.error(error.kind(), layout.size(), layout.align())),
        };
        if size != 0 {
            let end = offset_in(&self.region, self.ranges.blocks[block.index].end());
            if !self.region.commit(end) {
                self.ranges.free(block).expect("the block is new");
                return Err(self.error(
                    AllocErrorKind::BackingRefused,
                    layout.size(),
                    layout.align(),
                ));
            }
            self.pages.note_use(end);
        }
        if divisible {
            self.ranges.mark_divisible(block.index);
        }
        Ok((block, self.address(block.index)))
    }

    /// Gives a block a new size and keeps its first `kept` bytes. Returns its address.
    ///
    /// # Safety
    ///
    /// Nothing else uses the block, and `kept` is at most its old size and its new one.
    pub(crate) unsafe fn resize(
        &mut self,
        block: BlockId,
        size: usize,
        kept: usize,
    ) -> Result<NonNull<u8>, ResizeError> {
        let old = self.address(self.ranges.index_of(block)?);
        self.ranges.resize(block, grains(size), |new| {
            let end = offset_in(&self.region, new.end);
            self.pages.note_use(end);
            self.region.commit(end)
        })?;
        let new = self.address(block.index);
        if new != old {
            // SAFETY: the new range is the block's and is committed (2). Nothing has been put in
            // the old one since the block left it.
            unsafe { new.copy_from(old, kept) };
        }
        Ok(new)
    }

    /// The address that offsets in the region count from.
    #[inline]
    pub(crate) fn base(&self) -> usize {
        self.region.as_ptr().addr().get()
    }

    pub(crate) fn capacity(&self) -> usize {
        self.region.capacity()
    }

    /// # Safety
    ///
    /// `offset` is a block's [address](Self::address) less the [base](Self::base), wrapping.
    #[inline(always)]
    pub(crate) unsafe fn at(&self, offset: usize) -> NonNull<u8> {
        // SAFETY: no block's address is 0. An empty one may lie outside the region.
        unsafe { NonNull::new_unchecked(self.region.as_ptr().as_ptr().wrapping_add(offset)) }
    }

    /// Where a live block is. An empty one is nowhere, but is aligned and has a small offset.
    #[inline]
    pub(crate) fn address(&self, index: Index) -> NonNull<u8> {
        let record = &self.ranges.blocks[index];
        if record.size == 0 {
            let align = record.align() as usize;
            let address = self.base().checked_next_multiple_of(align).unwrap_or(align);
            return self.region.as_ptr().with_addr(address.try_into().expect("neither is 0"));
        }
        // SAFETY: the block lies in the region (1).
        unsafe { self.region.as_ptr().add(offset_in(&self.region, record.offset)) }
    }

    /// One step: moves blocks, then gives back pages that have been idle for a while.
    pub(crate) fn step(&mut self, budget: Budget, tenants: &mut impl Tenants) -> Step {
        let mut meter = Meter::new(budget);
        self.pages.begin_step(&meter);
        let mut copier = Copier { region: &self.region, pages: &mut self.pages, tenants };
        let mut step = self.ranges.step(&mut meter, &mut copier);
        let top = self.top();
        let kept = self.pages.kept(top);
        if kept < self.region.committed() && !meter.is_late() {
            // SAFETY: no block ends above `top`, and `kept` is no lower (2).
            let given_back = unsafe { self.region.trim(kept, self.pages.allowance()) };
            step.settled &= given_back == 0;
        }
        step.settled &= self.pages.is_settled(top, self.region.committed());
        step
    }

    pub(crate) fn make_room(
        &mut self,
        size: usize,
        align: usize,
        tenants: &mut impl Tenants,
    ) -> Result<Step, AllocError> {
        let layout = self.layout(Some(size), align)?;
        let mut copier = Copier { region: &self.region, pages: &mut self.pages, tenants };
        let step = self.ranges.clear_room(grains(layout.size()), align as u64, &mut copier);
        step.map_err(|error| self.error(error.kind(), size, align))
    }

    /// The offset in the region at which the last block ends.
    fn top(&self) -> usize {
        offset_in(&self.region, self.ranges.blocks[END].hole_start()).min(self.region.capacity())
    }

    pub(crate) fn stats(&self) -> Stats {
        let stats = self.ranges.defrag_stats();
        let capacity = (stats.live + stats.free) as usize;
        Stats::new(
            stats.live as usize,
            stats.peak as usize,
            self.region.committed().min(capacity),
            capacity,
        )
    }

    /// Touches the first `bytes` where they are above the last block, and keeps them from then on.
    pub(crate) fn prefault(&mut self, bytes: usize) -> Result<(), AllocError> {
        self.pages.keep_at_least(bytes);
        let top = self.top();
        // SAFETY: no block ends above `top`.
        let granted = unsafe { self.region.prefault(top, bytes) };
        if granted { Ok(()) } else { Err(self.error(AllocErrorKind::BackingRefused, bytes, 1)) }
    }

    pub(crate) fn trim(&mut self, max_bytes: usize) -> usize {
        self.pages.keep_at_least(0);
        let top = self.top();
        // SAFETY: no block ends above `top`.
        unsafe { self.region.trim(top, max_bytes) }
    }

    /// A layout, or the error that says why there is none. `None` is a size that overflowed.
    #[inline]
    pub(crate) fn layout(&self, size: Option<usize>, align: usize) -> Result<Layout, AllocError> {
        let size = size.unwrap_or(usize::MAX);
        let cause = if align.is_power_of_two() {
            AllocErrorKind::SizeOverflow
        } else {
            AllocErrorKind::BadAlignment
        };
        Layout::from_size_align(size, align).map_err(|_| self.error(cause, size, align))
    }

    #[cold]
    pub(crate) fn error(&self, cause: AllocErrorKind, size: usize, align: usize) -> AllocError {
        self.ranges.error(cause, size as u64, align as u64)
    }
}

#[inline]
fn grains(size: usize) -> u64 {
    (size as u64).next_multiple_of(GRAIN as u64)
}

#[inline]
fn offset_in(region: &Region<impl Backing>, address: u64) -> usize {
    address as usize - region.as_ptr().addr().get()
}

struct Copier<'a, B: Backing, T> {
    region: &'a Region<B>,
    pages: &'a mut Pages,
    tenants: &'a mut T,
}

impl<B: Backing, T: Tenants> Mover for Copier<'_, B, T> {
    const HAS_GUARDS: bool = T::HAS_GUARDS;

    fn is_guarded(&self, index: Index) -> bool {
        self.tenants.is_guarded(index)
    }

    #[inline]
    fn carry(&mut self, planned: Move, part: Range<u64>) -> bool {
        let index = planned.block.index;
        let (from, to) = (offset_in(self.region, planned.from), offset_in(self.region, planned.to));
        let (first, last) = (part.start == 0, part.end == planned.size);
        if !self.region.commit(to + planned.size as usize)
            || !self.tenants.may_copy(index, first, last)
        {
            return false;
        }
        let (base, skipped) = (self.region.as_ptr(), part.start as usize);
        // SAFETY: both ranges are committed and in the region (1, 2). The planner's destination
        // holds no other block, and the tenant has given leave (3).
        let destination = unsafe {
            base.add(to + skipped).copy_from(base.add(from + skipped), part.end as usize - skipped);
            base.add(to)
        };
        self.tenants.copied(index, last.then_some(destination));
        true
    }

    #[inline]
    fn moved(&mut self, done: Move) {
        self.tenants.report(done);
    }

    fn hole_stays(&mut self, hole: Range<u64>) -> bool {
        let hole = offset_in(self.region, hole.start)..offset_in(self.region, hole.end);
        let (part, done) = self.pages.next_discard(hole);
        // SAFETY: the part lies in a hole (2).
        unsafe { self.region.discard(part) };
        done
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_shrink_until_the_os_grants_them_and_a_refusal_of_the_least_is_an_error() {
        let granted = |most| {
            let refusal = AllocError::new("table", AllocErrorKind::BackingRefused, 0, 1);
            let build = |blocks| if blocks <= most { Ok(blocks) } else { Err(refusal) };
            with_default_max_blocks(1 << 30, build).ok()
        };
        let fit = (1 << 30) / if Virtual::IS_PAGED && usize::BITS == 64 { 16 } else { 256 };
        assert!(granted(usize::MAX).unwrap() >= fit);
        assert!(granted(100_000).unwrap() > 1000);
        assert_eq!(granted(0), None);
    }
}
