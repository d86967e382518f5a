//! A range allocator over real bytes: the core of both heaps.
//!
//! Invariants:
//! 1. The ranges' offsets are addresses in `region`, so blocks are disjoint and truly aligned.
//! 2. Every block is committed. Pages are given back only where there is no block, and only when
//!    the [`Plot`] says so.
//! 3. A block's bytes are read or moved only with its tenant's leave, and are copied untyped.

pub(crate) mod dry;
mod pages;
mod plot;

use core::alloc::Layout;
use core::ops::Range;
use core::ptr::NonNull;

use mem_alloc::internal::{Driver, Owner, Region, fair_share};
use mem_alloc::{AllocError, AllocErrorKind, Backing, Stats, Virtual};
use pages::Ground;
pub(crate) use plot::{GRAIN, grains};
use plot::{Plot, Porter};

use crate::blocks::RECORD_BYTES;
use crate::blocks::record::Index;
use crate::budget::Meter;
use crate::names::Entries;
use crate::{BlockId, DefragStats, Move, RangeAllocator, ResizeError, Step};

/// Tables of up to this size are left out of a heap's committed bytes, as its other fixed parts are.
const SMALL_TABLES: usize = 64 << 10;

/// Whoever keeps track of the blocks' addresses, in entries that the blocks' names index.
pub(crate) trait Tenants: Entries + Sized {
    /// The bytes that each name takes,
    const BYTES: usize;
    /// and the addresses that are reserved for it.
    const RESERVED: usize = Self::BYTES;
    /// As [`Porter::HAS_GUARDS`].
    const HAS_GUARDS: bool = false;
    /// Whether the blocks are often small values that are read at random, as in [`Region::for_table`].
    const HOLDS_A_TABLE: bool = false;

    /// For this many names, in a region of `capacity` bytes from the address `base`.
    fn try_new(names: usize, base: usize, capacity: usize) -> Result<Self, AllocError>;

    /// Touches the pages of this many entries. False if the OS refuses.
    #[must_use]
    fn prefault(&mut self, names: usize) -> bool;

    /// The bytes that some names take beyond [`BYTES`](Self::BYTES), in all.
    fn further_bytes(&self) -> usize {
        0
    }

    /// As [`Porter::is_guarded`].
    fn is_guarded(&self, _index: Index) -> bool {
        false
    }

    /// Starts to load an entry, which need not exist.
    fn prefetch(&self, index: Index);

    /// Asks leave to read a block for a copy, and if that is the `last` part, to move it. Leave
    /// must be refused if the block may have been written since its `first` part was copied.
    fn may_copy(&mut self, index: Index, first: bool, last: bool) -> bool;

    /// The copy is done. After the last part, the block is at `moved_to`. Must not panic.
    fn copied(&mut self, index: Index, moved_to: Option<NonNull<u8>>);

    /// Tells of a move once everything is in order again, and gives the block's generation.
    fn moved(&mut self, done: &Move) -> u32;
}

pub(crate) struct Space<B: Backing, T> {
    pub(crate) plot: Plot,
    pub(crate) tenants: T,
    region: Region<B>,
    /// Whether the region's pages can go back to the OS.
    is_paged: bool,
}

/// A backing with room for `bytes` of blocks.
pub(crate) fn reserve(bytes: usize) -> Result<Virtual, AllocError> {
    let bytes = bytes.checked_next_multiple_of(GRAIN).unwrap_or(usize::MAX);
    Ok(Virtual::try_new(bytes)?.owned_by(Owner::MOVING_HEAPS))
}

/// The backing of a heap's `new()`.
pub(crate) fn reserve_default() -> Result<Virtual, AllocError> {
    Ok(Virtual::try_share(1, Virtual::DEFAULT_BYTES)?.owned_by(Owner::MOVING_HEAPS))
}

/// By default a heap keeps track of one block for so many of its bytes,
pub(crate) const BYTES_PER_BLOCK: usize =
    if Virtual::IS_PAGED && usize::BITS >= 64 { GRAIN } else { 256 };
/// and of so many more, since empty blocks take records but no bytes.
pub(crate) const EXTRA_BLOCKS: usize = 64;

/// Calls `build` with the most blocks that a heap of `bytes` should keep track of, up to `most`,
/// and with fewer for as long as the OS refuses the tables.
fn with_default_max_blocks<T>(
    bytes: usize,
    most: usize,
    mut build: impl FnMut(usize) -> Result<T, AllocError>,
) -> Result<T, AllocError> {
    let mut max_blocks = (bytes / BYTES_PER_BLOCK).min(most).min(1 << 28) + EXTRA_BLOCKS;
    loop {
        match build(max_blocks) {
            Err(_) if max_blocks > EXTRA_BLOCKS => max_blocks = (max_blocks / 8).max(EXTRA_BLOCKS),
            result => return result,
        }
    }
}

impl<B: Backing, T: Tenants> Space<B, T> {
    /// A space over all of `backing`. With no `max_blocks`, there may be as many blocks as fit, or
    /// as many as a fair share of the addresses has tables for.
    pub(crate) fn try_new(
        kind: &'static str,
        backing: B,
        max_blocks: Option<usize>,
    ) -> Result<Self, AllocError> {
        let region =
            if T::HOLDS_A_TABLE { Region::for_table(backing) } else { Region::new(backing) };
        let base = region.as_ptr().addr().get();
        let start = base.next_multiple_of(GRAIN);
        let end = ((base + region.capacity()) / GRAIN * GRAIN).max(start);
        let build = |max_blocks| {
            let plot =
                Plot::try_new(kind, base as u64, start as u64..end as u64, max_blocks, T::BYTES)?;
            Ok((
                plot,
                T::try_new(RangeAllocator::records_for(max_blocks), base, region.capacity())?,
            ))
        };
        let most = fair_share() / (RECORD_BYTES + size_of::<Index>() + T::RESERVED);
        let (plot, tenants) = match max_blocks {
            Some(max_blocks) => build(max_blocks),
            None => with_default_max_blocks(region.capacity(), most, build),
        }?;
        Ok(Self { plot, tenants, is_paged: region.committed() == 0, region })
    }

    #[inline(always)]
    fn split<F>(&mut self, report: F) -> (&mut Plot, Bytes<'_, B, T, F>) {
        (&mut self.plot, Bytes { region: &mut self.region, tenants: &mut self.tenants, report })
    }

    /// A new block, uninitialised. A `divisible` one may be copied over several steps. The tenants
    /// have an entry for it, which holds nothing of value.
    #[inline]
    pub(crate) fn allocate(
        &mut self,
        layout: Layout,
        divisible: bool,
    ) -> Result<(BlockId, NonNull<u8>), AllocError> {
        let (plot, mut bytes) = self.split(());
        match plot.allocate(grains(layout.size()), layout.align() as u64, divisible, &mut bytes) {
            Ok(block) => Ok((block, self.address(block.index))),
            Err(cause) => Err(self.error(cause, layout.size(), layout.align())),
        }
    }

    /// As [`Plot::tidy`]. Blocks that were freed before can no longer be read.
    #[inline]
    pub(crate) fn tidy(&mut self) {
        let (plot, mut bytes) = self.split(());
        plot.tidy(&mut bytes);
    }

    /// Gives a live block a new size and keeps its first `kept` bytes. Returns its address.
    ///
    /// # Safety
    ///
    /// Nothing else uses the block, and `kept` is at most its old size and its new one.
    pub(crate) unsafe fn resize(
        &mut self,
        name: Index,
        size: usize,
        kept: usize,
    ) -> Result<NonNull<u8>, ResizeError> {
        let old = self.address(name);
        let (plot, mut bytes) = self.split(());
        plot.resize(name, grains(size), &mut bytes)?;
        let new = self.address(name);
        if new != old {
            // SAFETY: the new range is the block's and is committed (2). Nothing has been put in
            // the old one since the block left it, and none of it has been given back.
            unsafe { new.copy_from(old, kept) };
        }
        self.tidy();
        Ok(new)
    }

    /// As [`Region::stop_charging`].
    #[cfg(feature = "std")]
    pub(crate) fn stop_charging(&mut self) -> mem_alloc::internal::Payer {
        self.region.stop_charging()
    }

    #[inline]
    pub(crate) fn start(&self) -> NonNull<u8> {
        self.region.as_ptr()
    }

    /// The region's committed bytes, be they in a block or not.
    #[inline]
    pub(crate) fn usable_bytes(&self) -> NonNull<[u8]> {
        NonNull::slice_from_raw_parts(self.start(), self.region.committed())
    }

    /// The address that offsets in the region count from.
    #[inline]
    pub(crate) fn base(&self) -> usize {
        self.start().addr().get()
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
    pub(crate) fn address(&self, name: Index) -> NonNull<u8> {
        let record = self.plot.record(name);
        if record.size == 0 {
            let align = record.align() as usize;
            let address = self.base().checked_next_multiple_of(align).unwrap_or(align);
            return self.region.as_ptr().with_addr(address.try_into().expect("neither is 0"));
        }
        // SAFETY: the block lies in the region (1).
        unsafe { self.region.as_ptr().add(record.offset as usize - self.base()) }
    }

    /// As [`Plot::step`]. `report` is told of each move once everything is in order, and may panic.
    pub(crate) fn step(&mut self, meter: &mut Meter, report: impl FnMut(Move)) -> Step {
        let (plot, mut bytes) = self.split(report);
        plot.step(meter, &mut bytes)
    }

    /// As [`Plot::sweep`], for blocks that never move, with what another space's step has left.
    pub(crate) fn sweep(&mut self, meter: &mut Meter, at_rest: bool) -> bool {
        let (plot, mut bytes) = self.split(());
        plot.sweep(meter, at_rest, &mut bytes)
    }

    pub(crate) fn make_room(
        &mut self,
        size: usize,
        align: usize,
        report: impl FnMut(Move),
    ) -> Result<Step, AllocError> {
        let layout = self.layout(Some(size), align)?;
        let (plot, mut bytes) = self.split(report);
        let step = plot.make_room(grains(layout.size()), align as u64, &mut bytes);
        step.map_err(|error| self.error(error.kind(), size, align))
    }

    /// The offset in the region at which the last block ends.
    fn top(&self) -> usize {
        self.plot.pages.top(&self.plot.ranges.blocks).min(self.region.capacity())
    }

    pub(crate) fn defrag_stats(&self) -> DefragStats {
        let mut stats = self.plot.defrag_stats();
        stats.tables += self.tenants.further_bytes() as u64;
        stats
    }

    pub(crate) fn stats(&self) -> Stats {
        let stats = self.defrag_stats();
        let (used, capacity) = (stats.used as usize, (stats.used + stats.free) as usize);
        let in_memory = self.plot.pages.not_returned(self.region.committed());
        let blocks = self.region.held().min(if self.is_paged { in_memory } else { capacity });
        let committed = blocks.max(used) + (stats.tables as usize).saturating_sub(SMALL_TABLES);
        Stats::new(used, stats.peak as usize, committed.min(capacity), capacity)
    }

    /// Touches the first `bytes` where they are free, and the tables for this many
    /// `blocks`, and keeps both from then on.
    pub(crate) fn prefault(&mut self, bytes: usize, blocks: usize) -> Result<(), AllocError> {
        let (top, records) = (self.top(), blocks.saturating_add(2));
        let granted = self.plot.prefault_tables(records)
            && self.tenants.prefault(records)
            // SAFETY: no block ends above `top`.
            && unsafe { self.region.prefault(top, bytes) }
            && self.plot.pages.keep(bytes, &self.plot.ranges.blocks, |hole| {
                // SAFETY: a hole holds no block, and lies below one, so it is committed (2).
                unsafe { self.region.touch(hole) }
            });
        if granted { Ok(()) } else { Err(self.error(AllocErrorKind::BackingRefused, bytes, 1)) }
    }

    pub(crate) fn trim(&mut self, max_bytes: usize) -> usize {
        self.plot.keep_nothing(&mut self.tenants);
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
        self.plot.ranges.error(cause, size as u64, align as u64)
    }
}

/// What a [`Plot`] acts on, for the length of one call.
struct Bytes<'a, B: Backing, T, F> {
    region: &'a mut Region<B>,
    tenants: &'a mut T,
    report: F,
}

impl<B: Backing, T, F> Ground for Bytes<'_, B, T, F> {
    #[inline]
    fn commit(&mut self, bytes: usize) -> bool {
        self.region.commit(bytes)
    }

    #[inline]
    fn retake(&mut self, bytes: Range<usize>) {
        self.region.retake(bytes);
    }

    fn leave(&mut self, hole: Range<usize>) -> bool {
        // SAFETY: there is no block in a hole, and the plot retakes what it gives to one (2).
        unsafe { self.region.leave(hole) }
    }

    fn tick(&mut self) -> bool {
        self.region.tick()
    }

    fn give_back(&mut self, bytes: Range<usize>, hasty: bool) {
        let retired = bytes.end.saturating_sub(bytes.start.max(self.region.committed()));
        // SAFETY: there is no block in the range, nor above the capacity (2).
        unsafe {
            self.region.discard(bytes);
            if retired != 0 && !hasty {
                self.region.trim(self.region.capacity(), retired);
            }
        }
    }

    fn retire(&mut self, live: usize) {
        // With nothing to do upkeep, the pages would go at once, however many they are.
        if Driver::is_any() {
            // SAFETY: there is no block from there on (2).
            unsafe { self.region.retire(live) }
        }
    }

    fn decommit(&mut self, live: usize) -> bool {
        /// Even without their pages, these take the OS some tens of microseconds.
        const SLICE: usize = 16 << 20;
        let committed = self.region.committed();
        // SAFETY: there is no block from `live` on (2).
        unsafe { self.region.retire(live.max(committed.saturating_sub(SLICE))) };
        self.region.committed() == committed
    }

    #[inline]
    fn take_surplus(&mut self) -> bool {
        self.region.take_surplus()
    }
}

impl<B: Backing, T: Entries, F> Entries for Bytes<'_, B, T, F> {
    #[inline]
    fn cover(&mut self, len: usize) -> bool {
        self.tenants.cover(len)
    }

    fn discard(&mut self, indices: Range<usize>) {
        self.tenants.discard(indices);
    }

    fn truncate(&mut self, len: usize) {
        self.tenants.truncate(len);
    }
}

impl<B: Backing, T: Tenants, F: FnMut(Move)> Porter for Bytes<'_, B, T, F> {
    const HAS_GUARDS: bool = T::HAS_GUARDS;

    fn is_guarded(&self, name: Index) -> bool {
        self.tenants.is_guarded(name)
    }

    #[inline]
    fn prepare(&self, name: Index) {
        self.tenants.prefetch(name);
    }

    #[inline]
    fn carry(
        &mut self,
        name: Index,
        from: usize,
        to: usize,
        size: usize,
        part: Range<usize>,
    ) -> bool {
        let (first, last) = (part.start == 0, part.end == size);
        // To its tenant, a slide in parts is one move that lasts from the first to the last.
        let is_slide = from.abs_diff(to) < size;
        if (first || !is_slide) && !self.tenants.may_copy(name, first, last || is_slide) {
            return false;
        }
        let base = self.region.as_ptr();
        // SAFETY: both ranges are committed and in the region (1, 2). The planner's destination
        // holds no other block, and the tenant has given leave (3). A slide in parts goes down, so no
        // part is written over one that is still to be copied.
        let destination = unsafe {
            base.add(to + part.start).copy_from(base.add(from + part.start), part.len());
            base.add(to)
        };
        if last || !is_slide {
            self.tenants.copied(name, last.then_some(destination));
        }
        true
    }

    #[inline]
    fn moved(&mut self, mut done: Move) {
        done.block.generation = self.tenants.moved(&done);
        (self.report)(done);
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
            with_default_max_blocks(1 << 30, usize::MAX, build).ok()
        };
        let fit = (1 << 30) / if Virtual::IS_PAGED && usize::BITS == 64 { 16 } else { 256 };
        assert!(granted(usize::MAX).unwrap() >= fit);
        assert!(granted(100_000).unwrap() > 1000);
        assert_eq!(granted(0), None);
    }
}
