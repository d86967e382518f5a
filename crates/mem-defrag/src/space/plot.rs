//! All of a heap that is only numbers: where its blocks are, their names, and its idle pages.
//!
//! A block's name leads to its record through a column of indices, and the record's tag leads
//! back. So records can be kept dense, and only 4 bytes and the heap's own slot stay behind for a
//! dead name whose neighbours live.
//!
//! Invariants, on which the heaps' unsafe code relies:
//! 1. A live block's name has an entry in `records` and in the heap's own [`Entries`], and is not
//!    shelved. No name is given out twice with the same generation.
//! 2. [`Ground`] is told to give up only bytes where there is no block, and has committed and retaken
//!    any that a block is given.
//! 3. Bytes and entries are given up only in [`Plot::tidy`], [`Plot::sweep`] and
//!    [`Plot::keep_nothing`], so a block that was just freed can still be read.
#![forbid(unsafe_code)]

use core::ops::Range;

use mem_alloc::internal::{Column, Owner};
use mem_alloc::{AllocError, AllocErrorKind};

use super::pages::{Ground, Pages};
use crate::blocks::Numbering;
use crate::blocks::record::{Hints, Index, Record};
use crate::budget::Meter;
use crate::column::prefault;
use crate::idle::{Activity, FREED_PER_ROUND, Freed, STEPS_BETWEEN_ROUNDS, Sweeper};
use crate::names::{Entries, MOST_SPARE, Name, Names};
use crate::plan::Mover;
use crate::{BlockId, Budget, DefragStats, Move, RangeAllocator, ResizeError, Step};

/// Blocks take multiples of this, so the usual alignments leave no padding.
pub(crate) const GRAIN: usize = 16;
/// The sweepers hear of this many frees at a time, unless the blocks are large.
const FREES_PER_REPORT: usize = 64;

#[inline]
pub(crate) fn grains(size: usize) -> u64 {
    (size as u64).next_multiple_of(GRAIN as u64)
}

/// Whoever copies the blocks. Each is known by the index of its name.
pub(super) trait Porter: Ground + Entries {
    /// As [`Mover::HAS_GUARDS`].
    const HAS_GUARDS: bool = false;

    /// As [`Mover::is_guarded`].
    fn is_guarded(&self, _name: Index) -> bool {
        false
    }

    /// As [`Mover::prepare`]. The name need not be a live one.
    fn prepare(&self, _name: Index) {}

    /// As [`Mover::carry`], from one offset in the region to another.
    fn carry(
        &mut self,
        name: Index,
        from: usize,
        to: usize,
        size: usize,
        part: Range<usize>,
    ) -> bool;

    /// As [`Mover::moved`]. The move's block has the generation 0.
    fn moved(&mut self, _done: Move) {}
}

#[derive(Debug)]
pub(crate) struct Plot {
    pub(crate) ranges: RangeAllocator,
    names: Names,
    /// The names that were freed last, which are used again first.
    spare: Column<Name>,
    /// The index of each live name's record.
    records: Column<Index>,
    pub(super) pages: Pages,
    /// The frees that the sweepers have not heard of, and their bytes.
    unreported: (usize, usize),
    /// After how many they are told.
    frees_per_report: usize,
    /// The steps since a block was last allocated or resized.
    quiet_steps: u32,
}

impl Plot {
    /// For blocks among `offsets`, in a region that begins at `base`. The heap's own entries take
    /// `entry_bytes` each.
    pub(super) fn try_new(
        kind: &'static str,
        base: u64,
        offsets: Range<u64>,
        max_blocks: usize,
        entry_bytes: usize,
    ) -> Result<Self, AllocError> {
        let records = RangeAllocator::records_for(max_blocks);
        Ok(Self {
            names: Names::try_new(records, entry_bytes + size_of::<Index>())?,
            spare: Column::try_new(MOST_SPARE, Owner::MOVING_HEAPS)?,
            records: Column::try_new(records, Owner::MOVING_HEAPS)?,
            pages: Pages::try_new(base, (offsets.end - base) as usize)?,
            ranges: RangeAllocator::try_over(kind, offsets, max_blocks, Numbering::dense)?,
            unreported: (0, 0),
            frees_per_report: FREES_PER_REPORT,
            quiet_steps: 0,
        })
    }

    /// The record of a live block.
    #[inline]
    pub(crate) fn record(&self, name: Index) -> &Record {
        &self.ranges.blocks[self.records[name as usize]]
    }

    /// What is noted about a live block.
    #[inline]
    pub(crate) fn hints(&mut self, name: Index) -> &mut Hints {
        &mut self.ranges.blocks[self.records[name as usize]].hints
    }

    /// A new block of `size` bytes. A `divisible` one may be copied over several steps.
    #[inline]
    pub(super) fn allocate(
        &mut self,
        size: u64,
        align: u64,
        divisible: bool,
        heap: &mut (impl Ground + Entries),
    ) -> Result<BlockId, AllocErrorKind> {
        let block = self.ranges.try_alloc(size, align).map_err(|error| error.kind())?;
        let offset = self.ranges.blocks[block.index].offset;
        let has_bytes =
            size == 0 || self.pages.occupy(self.pages.in_region(offset..offset + size), heap);
        let mut entries = WithRecords(&mut self.records, heap);
        let name = has_bytes.then(|| self.spare.pop().or_else(|| self.names.take(&mut entries)));
        let Some(Name { index, generation }) = name.flatten() else {
            self.free_record(block.index);
            return Err(AllocErrorKind::BackingRefused);
        };
        (self.records[index as usize], self.quiet_steps) = (block.index, 0);
        let record = &mut self.ranges.blocks[block.index];
        record.tag = index;
        record.hints.set(Hints::DIVISIBLE, divisible);
        Ok(BlockId { owner: block.owner, index, generation })
    }

    /// Frees a live block. The caller then calls [`tidy`](Self::tidy).
    #[inline]
    pub(crate) fn free(&mut self, Name { index, generation }: Name) {
        let record = self.records[index as usize];
        let block = &self.ranges.blocks[record];
        let freed = self.pages.note_leaving(block, block.size);
        self.note_free(freed);
        self.free_record(record);
        // A name that has had its last generation is retired (1).
        let Some(generation) = generation.checked_add(1) else { return };
        if !self.spare.push(Name { index, generation }) {
            self.shelve_spare(Name { index, generation });
        }
    }

    #[inline]
    fn note_free(&mut self, bytes: u64) {
        let (frees, freed) = self.unreported;
        self.unreported = (frees + 1, freed.saturating_add(bytes as usize));
    }

    #[inline]
    fn free_record(&mut self, record: Index) {
        let renumbered = self.ranges.free_dense(record);
        self.pages.follow(renumbered);
        if renumbered.last != record {
            self.records[self.ranges.blocks[record].tag as usize] = record;
        }
    }

    /// If the OS refuses the memory to shelve a name, it is retired.
    #[cold]
    fn shelve_spare(&mut self, last: Name) {
        core::iter::from_fn(|| self.spare.pop())
            .chain([last])
            .for_each(|name| _ = self.names.shelve(name));
    }

    /// Gives a live block a new size, as [`RangeAllocator::resize`] does.
    pub(super) fn resize(
        &mut self,
        name: Index,
        size: u64,
        ground: &mut impl Ground,
    ) -> Result<(), ResizeError> {
        let old = *self.record(name);
        let block = self.ranges.id_of(self.records[name as usize]);
        self.ranges
            .resize(block, size, |new| self.pages.occupy(self.pages.in_region(new), ground))?;
        self.quiet_steps = 0;
        let stayed = size != 0 && self.record(name).offset == old.offset;
        let left = old.size.saturating_sub(if stayed { size } else { 0 });
        let freed = self.pages.note_leaving(&old, left);
        self.note_free(freed);
        Ok(())
    }

    /// Sets whether a live block must stay where it is.
    pub(crate) fn set_pinned(&mut self, name: Index, pinned: bool) {
        let block = self.ranges.id_of(self.records[name as usize]);
        self.ranges.set_pinned(block, pinned).expect("the block is live");
    }

    /// Whether a live block is in a [long slide](Mover::carry), and so whole in no place.
    #[cfg(feature = "std")]
    pub(crate) fn is_sliding(&self, name: Index) -> bool {
        self.ranges.is_sliding(self.records[name as usize])
    }

    /// Cancels any copy of a live block that is spread over several steps.
    pub(crate) fn keep_in_place(&mut self, name: Index) {
        self.ranges.keep_in_place(self.records[name as usize]);
    }

    /// Follows a free or a resize. If the heap gets no steps, this gives back a slice of its pages.
    #[inline]
    pub(super) fn tidy(&mut self, heap: &mut (impl Ground + Entries)) {
        self.pages.leave_widened(&self.ranges.blocks, heap);
        if self.unreported.0 >= self.frees_per_report || self.unreported.1 >= FREED_PER_ROUND {
            self.report_frees(heap);
        }
    }

    #[cold]
    fn report_frees(&mut self, heap: &mut (impl Ground + Entries)) {
        let ((blocks, bytes), live_blocks) =
            (core::mem::take(&mut self.unreported), self.ranges.len());
        self.pages.after_frees(Freed { blocks, bytes, live_blocks }, &self.ranges.blocks, heap);
        self.names.after_frees(blocks, live_blocks, &mut WithRecords(&mut self.records, heap));
        self.ranges.blocks.after_frees(blocks, live_blocks);
        let is_in_round = self.sweepers().any(|sweeper| sweeper.is_in_round());
        self.frees_per_report = if is_in_round { 1 } else { FREES_PER_REPORT };
    }

    fn sweepers(&self) -> impl Iterator<Item = &Sweeper> {
        [self.pages.sweeper(), self.names.sweeper(), self.ranges.blocks.sweeper()].into_iter()
    }

    /// One step: moves blocks, then gives back pages that have been idle for a while.
    pub(super) fn step(&mut self, meter: &mut Meter, heap: &mut impl Porter) -> Step {
        let had_copy = self.ranges.has_copy();
        let mut step = self.ranges.plan(meter, &mut Moving { pages: &mut self.pages, heap });
        if had_copy {
            // It may have been cancelled, which leaves its destination idle.
            self.pages.note_change();
        }
        meter.begin_pages();
        step.settled &= self.sweep(meter, step.settled, heap);
        step
    }

    /// For one step over these blocks.
    pub(crate) fn meter(&self, budget: Budget) -> Meter {
        Meter::new(budget, self.ranges.len())
    }

    /// The part of a step that gives pages back, and whether further ones would give back next to
    /// nothing. The heap is `at_rest` if it has nothing left to move.
    pub(super) fn sweep(
        &mut self,
        meter: &mut Meter,
        at_rest: bool,
        heap: &mut (impl Ground + Entries),
    ) -> bool {
        self.quiet_steps = self.quiet_steps.saturating_add(1);
        let activity = match at_rest {
            _ if self.quiet_steps > STEPS_BETWEEN_ROUNDS => Activity::Quiet,
            true => Activity::AtRest,
            false => Activity::Busy,
        };
        let spared = self.ranges.being_filled();
        self.pages.step(meter, activity, spared, &self.ranges.blocks, heap);
        self.names.step(meter, activity, &mut WithRecords(&mut self.records, heap));
        self.ranges.blocks.shrink_table(meter, activity);
        self.sweepers().all(Sweeper::is_settled)
    }

    pub(super) fn make_room(
        &mut self,
        size: u64,
        align: u64,
        heap: &mut impl Porter,
    ) -> Result<Step, AllocError> {
        self.ranges.clear_room(size, align, &mut Moving { pages: &mut self.pages, heap })
    }

    /// Touches the tables' pages for this many records, and keeps them. False if the OS refuses.
    #[must_use]
    pub(super) fn prefault_tables(&mut self, records: usize) -> bool {
        self.names.keep_at_least(records);
        self.ranges.blocks.prefault(records)
            && prefault(&mut self.records, records)
            && self.spare.prefault(records)
    }

    /// Lets go of what was touched up front.
    pub(super) fn keep_nothing(&mut self, entries: &mut impl Entries) {
        self.pages.keep_nothing();
        self.names.keep_nothing(&mut WithRecords(&mut self.records, entries));
        self.ranges.blocks.keep_nothing();
    }

    pub(crate) fn defrag_stats(&self) -> DefragStats {
        let mut stats = self.ranges.defrag_stats();
        stats.tables += self.names.bytes() as u64;
        stats
    }
}

/// A heap's entries, and the indices of the records with them.
struct WithRecords<'a, E>(&'a mut Column<Index>, &'a mut E);

impl<E: Entries> Entries for WithRecords<'_, E> {
    #[inline]
    fn cover(&mut self, len: usize) -> bool {
        self.0.grow_to(len, |_| 0) && self.1.cover(len)
    }

    fn discard(&mut self, indices: Range<usize>) {
        self.0.give_back(indices.clone());
        self.1.discard(indices);
    }

    fn truncate(&mut self, len: usize) {
        self.0.truncate(len);
        self.1.truncate(len);
    }
}

/// Tells a [`Porter`] of the planner's moves. Those name a record, and have its tag as generation.
struct Moving<'a, P> {
    pages: &'a mut Pages,
    heap: &'a mut P,
}

impl<P: Porter> Mover for Moving<'_, P> {
    const HAS_GUARDS: bool = P::HAS_GUARDS;

    fn is_guarded(&self, block: &Record) -> bool {
        self.heap.is_guarded(block.tag)
    }

    #[inline]
    fn prepare(&self, block: &Record) {
        self.heap.prepare(block.tag);
    }

    #[inline]
    fn cold_bytes(&self, offsets: Range<u64>) -> u64 {
        self.pages.cold_bytes(self.pages.in_region(offsets)) as u64
    }

    #[inline]
    fn carry(&mut self, planned: Move, part: Range<u64>) -> bool {
        let Move { block, from, to, size } = planned;
        let [from, to] = [from, to].map(|at| self.pages.in_region(at..at + size));
        let part = part.start as usize..part.end as usize;
        self.pages.note_change();
        // A slide cannot be refused halfway, so its first part gets the pages for all.
        let needed = if planned.overlaps() { 0..to.len() } else { part.clone() };
        let has_pages = (planned.overlaps() && part.start != 0)
            || (self.heap.commit(to.end)
                && self.pages.occupy(to.start + needed.start..to.start + needed.end, self.heap));
        has_pages && self.heap.carry(block.generation, from.start, to.start, to.len(), part)
    }

    #[inline]
    fn moved(&mut self, done: Move) {
        let block = BlockId { index: done.block.generation, generation: 0, ..done.block };
        self.heap.moved(Move { block, ..done });
    }
}
