//! The blocks in order of offset, and the holes between them. Every operation is O(1).
//!
//! ```text
//! 0                                                      capacity
//! | hole | block | block | hole | block | top hole       |
//! '------ A -----'-- B --'------ C -----'------ END -----'
//! ```
//!
//! Invariants, on which the heaps' unsafe code relies:
//! 1. Following `above` from `END` visits every block that has bytes, in order of offset. Each
//!    one's hole starts where the one below ends, so blocks never overlap.
//! 2. A block's offset is a multiple of its alignment, and it ends within the capacity. It
//!    shares no page of the `granularity` with a block of the other kind.
//! 3. Every hole but the top one is in the bin of its size.
//! 4. A block's `hole_above` is a copy of the next one's `hole`, as far as it fits.
//! 5. In a table of named records, none is used twice with the same generation.

mod bookmark;
mod held;
mod holes;
pub(crate) mod id;
pub(crate) mod moves;
pub(crate) mod record;
pub(crate) mod shape;
mod table;

use core::ops::{Index as IndexOp, IndexMut, Range};

pub(crate) use bookmark::{Bookmark, Renumbered};
use held::Held;
use mem_alloc::internal::{Bin, prefetch};
use mem_alloc::{AllocError, AllocErrorKind};
use record::{COPY, END, Hints, Index, Record, State};
use shape::Shape;
use table::Table;
pub(crate) use table::{Numbering, RECORD_BYTES};

use crate::budget::Meter;
use crate::column::prefault_anew;
use crate::idle::{Activity, Sweeper};
use crate::names::{Entries, FIRST_INDEX, MOST_SPARE, Name};

/// How many holes a search looks at before it gives up on those that may be too small. It bounds
/// the time of a search. With 64, no fewer loads are refused (`docs/defragmenting.md`).
pub(crate) const MOST_PROBES: usize = 16;

/// Where a block can go: in the hole of `owner`, at `offset`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub(crate) owner: Index,
    pub(crate) offset: u64,
}

#[derive(Debug)]
pub(crate) struct Blocks {
    table: Table,
    /// The first of the records that were freed last, which are used again first.
    spare: Index,
    /// With fewer blocks than this, less [`MOST_SPARE`], there are too many such records.
    taken: usize,
    /// The first offset. Heaps use addresses as offsets, so that alignments are real.
    start: u64,
    /// The bytes in blocks, those reserved for moves included.
    used: u64,
    /// The bytes that are reserved as the destinations of pending moves.
    reserved: u64,
    /// Compaction has nothing to do below this record's hole.
    lowest_hole: Index,
    /// Whether there is anything for compaction to look at.
    unsettled: bool,
    /// The size of the pages that blocks of different kinds do not share. It is not 0.
    pub(crate) granularity: u64,
    held: Held,
    numbering: Numbering,
}

fn refusal() -> AllocError {
    AllocError::new("table", AllocErrorKind::BackingRefused, size_of::<Record>(), 8)
}

impl Blocks {
    /// `numbering` must be for as many `records`.
    pub(crate) fn try_new(
        offsets: Range<u64>,
        records: usize,
        numbering: Numbering,
    ) -> Result<Self, AllocError> {
        let (start, len) = (offsets.start, offsets.end - offsets.start);
        let mut table = Table::try_new(records, len)?;
        if !table.cover(FIRST_INDEX as usize) {
            return Err(refusal());
        }
        table.build(END, Record { offset: offsets.end, hole: len, pinned: true, ..Record::SPARE });
        table.build(COPY, Record::SPARE);
        Ok(Self {
            table,
            taken: 0,
            spare: END,
            start,
            used: 0,
            reserved: 0,
            lowest_hole: END,
            unsettled: false,
            granularity: 1,
            held: Held::default(),
            numbering,
        })
    }

    #[inline]
    pub(crate) fn capacity(&self) -> u64 {
        self[END].offset - self.start
    }

    /// Moves the end of the top hole, to no lower than its start.
    pub(crate) fn set_capacity(&mut self, capacity: u64) {
        let (end, top) = (self.start + capacity, self[END]);
        let hole = end.checked_sub(top.hole_start()).expect("no block is cut off");
        self.table.holes.allow(capacity);
        (self[END].offset, self[END].hole) = (end, hole);
        self[top.below].set_above(END, hole);
        if hole > top.hole {
            // A block that had no room to step aside may have it now.
            self.note_hole(END);
        }
    }

    #[inline]
    pub(crate) fn used(&self) -> u64 {
        self.used
    }

    /// The bytes that will be free once the pending moves have ended and no range is held.
    #[inline]
    pub(crate) fn free_bytes_at_rest(&self) -> u64 {
        self.free_bytes() + self.reserved + self.held.bytes
    }

    #[inline]
    pub(crate) fn free_bytes(&self) -> u64 {
        self.capacity() - self.used
    }

    /// The free bytes below the last block.
    #[inline]
    pub(crate) fn hole_bytes(&self) -> u64 {
        self.free_bytes() - self[END].hole
    }

    /// The record at any index that there has been. One that is not in use has no place, and may
    /// be all zeroes or missing.
    #[inline(always)]
    pub(crate) fn get(&self, index: Index) -> Option<&Record> {
        self.table.records.get(index as usize)
    }

    /// Touches the pages of this many records, and keeps them. False if the OS refuses.
    #[must_use]
    pub(crate) fn prefault(&mut self, records: usize) -> bool {
        self.numbering.keep_at_least(records.min(self.table.records.capacity()));
        prefault_anew(&mut self.table.records, records) && self.table.holes.prefault(records)
    }

    /// Lets go of what was touched up front.
    pub(crate) fn keep_nothing(&mut self) {
        self.numbering.keep_nothing(&mut self.table);
    }

    #[cfg(all(test, not(miri)))]
    pub(crate) fn committed_bytes(&self) -> usize {
        self.table.records.committed_bytes()
    }

    /// About how much memory the records take.
    pub(crate) fn table_bytes(&self) -> usize {
        let bytes = self.numbering.bytes();
        bytes + if self.table.has_notes() { bytes / RECORD_BYTES * size_of::<u64>() } else { 0 }
    }

    pub(crate) fn sweeper(&self) -> &Sweeper {
        self.numbering.sweeper()
    }

    /// Gives back a slice of the records' idle pages, as [`Sweeper::step`] does.
    pub(crate) fn shrink_table(&mut self, meter: &mut Meter, activity: Activity) {
        self.numbering.step(meter, activity, &mut self.table);
    }

    /// As [`Sweeper::after_frees`].
    pub(crate) fn after_frees(&mut self, blocks: usize, live_blocks: usize) {
        self.numbering.after_frees(blocks, live_blocks, &mut self.table);
    }

    /// The bin of this record's hole.
    pub(crate) fn bin_of(&self, owner: Index) -> Bin {
        Bin::of_wide(self[owner].hole)
    }

    /// The first of the [`largest_holes`](Self::largest_holes) that is in this bin or a smaller one.
    pub(crate) fn first_hole_up_to(&self, bin: Bin) -> Option<Index> {
        self.table.holes.first_up_to(bin)
    }

    /// The one of the [`largest_holes`](Self::largest_holes) that follows this.
    pub(crate) fn hole_after(&self, owner: Index) -> Option<Index> {
        self.table.holes.next_downward(owner, self.bin_of(owner))
    }

    /// The holes between blocks, largest first to within a bin.
    pub(crate) fn largest_holes(&self) -> impl Iterator<Item = Index> {
        self.table.holes.downward()
    }

    /// To within a bin, and never too much.
    pub(crate) fn largest_hole(&self) -> u64 {
        self.largest_holes().next().map_or(0, |owner| self[owner].hole).max(self[END].hole)
    }

    /// Whether some `size` bytes in a row hold no block that `is_fixed`. O(n).
    #[cfg(feature = "std")]
    pub(crate) fn has_span(&self, size: u64, is_fixed: impl Fn(&Record) -> bool) -> bool {
        let mut index = self[END].above;
        let mut start = self[index].hole_start();
        while index != END && self[index].offset - start < size {
            start = if is_fixed(&self[index]) { self[index].end() } else { start };
            index = self[index].above;
        }
        self[index].offset - start >= size
    }

    /// A tight hole for a block that is not empty.
    #[inline]
    pub(crate) fn find(&self, shape: Shape) -> Option<Place> {
        if self.is_plain(shape) {
            self.find_plain(shape.size, shape.align)
        } else {
            self.find_or_top(shape)
        }
    }

    /// As [`find`](Self::find), for a [plain](Self::is_plain) block.
    #[inline(always)]
    pub(crate) fn find_plain(&self, size: u64, align: u64) -> Option<Place> {
        // The top is used when it is the tighter fit, so that the largest hole is the last to go.
        let top = self[END].hole;
        if let Some(owner) = self.table.holes.first_beyond(size)
            && (self[owner].hole <= top || top < size)
            && let Some(offset) = self[owner].fit(size, align)
        {
            // The bin's next hole has lain unused for longer, and will be wanted soon.
            self.table.records.prefetch(self.table.holes.after(owner) as usize);
            return Some(Place { owner, offset });
        }
        self.find_or_top(Shape::linear(size, align))
    }

    #[inline(never)]
    fn find_or_top(&self, shape: Shape) -> Option<Place> {
        // Only the offset is kept. A whole place would be copied through memory in pieces of other sizes
        // than it was written in, and that waits for every store before it, such as a new block's zeroes.
        let top = self.place_in(END, shape).map(|place| place.offset);
        let tighter = |hole: &Record| top.is_none() || hole.hole <= self[END].hole;
        self.find_where(shape, tighter).or(top.map(|offset| Place { owner: END, offset }))
    }

    /// A tight hole between blocks that `accept` agrees to. It looks at a bounded number.
    #[inline]
    pub(crate) fn find_where(
        &self,
        shape: Shape,
        accept: impl Fn(&Record) -> bool,
    ) -> Option<Place> {
        self.probe(shape.size, shape, &accept).or_else(|| match self.most_padding(shape) {
            0 => None,
            // Padding can spoil many tight holes, but none that has room for the worst of it.
            padding => self.probe(shape.size.checked_add(padding)?, shape, &accept),
        })
    }

    /// Tries a bounded number of the smallest holes that may hold `least` bytes. The first nearly always
    /// suits, and a chain of iterators would take longer to set up than to get there.
    #[inline(always)]
    fn probe(&self, least: u64, shape: Shape, accept: impl Fn(&Record) -> bool) -> Option<Place> {
        let mut left = MOST_PROBES;
        for bin in self.table.holes.bins_from(least) {
            for at in self.table.holes.ring(bin).take(MOST_PROBES / 4) {
                if accept(&self[at])
                    && let Some(place) = self.place_in(at, shape)
                {
                    return Some(place);
                }
                left -= 1;
                if left == 0 {
                    return None;
                }
            }
        }
        None
    }

    /// A record for a block that is not yet in its place. `None` if the table is full.
    #[inline(always)]
    pub(crate) fn new_record(&mut self, size: u64, align: u64, state: State) -> Option<Index> {
        let index = if self.spare == END { self.take_record()? } else { self.spare };
        self.spare = self.describe(index, size, align, state).above;
        Some(index)
    }

    /// Makes a spare record that of a block which is not yet in its place.
    #[inline(always)]
    pub(super) fn describe(
        &mut self,
        index: Index,
        size: u64,
        align: u64,
        state: State,
    ) -> &Record {
        let record = &mut self.table.records[index as usize];
        (record.size, record.align_log) = (size, align.trailing_zeros() as u8);
        (record.state, record.pinned, record.hints) = (state, false, Hints::empty());
        record
    }

    #[cold]
    fn take_record(&mut self) -> Option<Index> {
        let Name { index, generation } = self.numbering.take(&mut self.table)?;
        self.table.build(index, Record { tag: generation, ..Record::SPARE });
        self.taken = self.taken.wrapping_add(1);
        Some(index)
    }

    /// Follows each free in a table of named records, after which there are this many `blocks`.
    #[inline(always)]
    pub(crate) fn limit_spares(&mut self, blocks: usize) {
        if blocks + MOST_SPARE < self.taken {
            self.shelve_spares(blocks);
        }
    }

    #[cold]
    #[inline(never)]
    fn shelve_spares(&mut self, blocks: usize) {
        while self.spare != END
            && let Numbering::Named(names) = &mut self.numbering
            && let Record { tag, above, .. } = self.table.records[self.spare as usize]
            && names.shelve(Name { index: self.spare, generation: tag })
        {
            self.spare = above;
        }
        self.taken = blocks;
        self.after_frees(MOST_SPARE, blocks);
    }

    /// Takes back the record of a block that is in no place, in a dense table.
    #[inline]
    pub(crate) fn close_gap(&mut self, freed: Index) -> Renumbered {
        let Numbering::Dense { len, sweeper } = &mut self.numbering else {
            unreachable!("named records stay where they are");
        };
        *len -= 1;
        sweeper.note_change();
        let (last, records) = (*len, &mut *self.table.records);
        if last != freed {
            let record = records[last as usize];
            records[freed as usize] = record;
            if record.has_place() {
                records[record.below as usize].above = freed;
                records[record.above as usize].below = freed;
                self.table.holes.hand_over(last, freed);
            }
            if self.lowest_hole == last {
                self.lowest_hole = freed;
            }
        }
        records[last as usize].state = State::Spare;
        Renumbered { freed, last }
    }

    /// Takes back the record of a block that is in no place, in a table of named records.
    #[inline(always)]
    pub(crate) fn recycle(&mut self, index: Index) {
        let record = &mut self.table.records[index as usize];
        record.state = State::Spare;
        // A record that has had its last generation is retired (5).
        if record.tag != u32::MAX {
            record.above = core::mem::replace(&mut self.spare, index);
        }
    }

    /// As [`recycle`](Self::recycle), for a record that may be [`COPY`].
    fn recycle_any(&mut self, index: Index) {
        match index {
            COPY => self[COPY].state = State::Spare,
            _ => self.recycle(index),
        }
    }

    /// Puts a block in a place that holds it.
    #[inline(always)]
    pub(crate) fn insert(&mut self, index: Index, Place { owner, offset }: Place) {
        // Through a local, the compiler knows that writing a record does not change the table.
        let records = &mut *self.table.records;
        let (size, align) = (records[index as usize].size, records[index as usize].align());
        let above = &mut records[owner as usize];
        let (padding, rest) =
            (offset.checked_sub(above.hole_start()), above.offset.checked_sub(offset + size));
        let (Some(padding), Some(rest)) = (padding, rest) else {
            unreachable!("a block was put outside its hole");
        };
        let below = above.below;
        above.set_below(index, rest);
        let record = &mut records[index as usize];
        record.offset = offset;
        record.set_below(below, padding);
        record.set_above(owner, rest);
        if owner != END {
            self.table.holes.resize(owner, rest);
        }
        records[below as usize].set_above(index, padding);
        self.used += size;
        if padding != 0 {
            self.table.holes.grow(index, padding);
            if padding >= align {
                self.note_hole(index);
            }
        }
    }

    /// Takes a block out of its place. Gives the owner of the hole that this leaves.
    #[inline(always)]
    pub(crate) fn remove(&mut self, index: Index) -> Index {
        let Record { offset, size, hole, hole_above, below, above, .. } = self[index];
        let records = &mut *self.table.records;
        if offset - hole <= records[self.lowest_hole as usize].hole_start() {
            (self.lowest_hole, self.unsettled) = (above, true);
        }
        let mut hole_above = u64::from(hole_above);
        if hole_above == u64::from(u32::MAX) {
            core::hint::cold_path();
            hole_above = records[above as usize].hole;
        }
        let merged = hole + size + hole_above;
        records[above as usize].set_below(below, merged);
        self.table.holes.remove(index);
        if above != END {
            self.table.holes.grow(above, merged);
        }
        records[below as usize].set_above(above, merged);
        self.used -= size;
        above
    }

    /// Starts to load what [`relocate`](Self::relocate) and the next move will read, so that it
    /// arrives while the block is being copied.
    #[inline]
    pub(crate) fn prepare_move(&self, index: Index, place: Place) {
        let Record { below, above, .. } = self[index];
        [below, above, self[place.owner].below].into_iter().for_each(|at| self.prefetch(at));
    }

    /// Starts to load what a walk will need two and three blocks on, and gives the first of those two.
    ///
    /// Each record names the `next`, so a walk must wait for one load from memory for each block. Called
    /// at every block, this lets all the other loads share that wait.
    #[inline]
    pub(crate) fn prepare_walk(&self, index: Index, next: impl Fn(&Record) -> Index) -> &Record {
        let ahead = next(&self[next(&self[index])]);
        self.prefetch(next(&self[ahead]));
        self.table.holes.prefetch_neighbours(ahead);
        &self[ahead]
    }

    #[inline(always)]
    fn prefetch(&self, index: Index) {
        let record = self.table.records.as_ptr().as_ptr().wrapping_add(index as usize);
        // A record may lie in two lines of the cache.
        prefetch(record);
        prefetch(record.wrapping_add(1).cast::<u8>().wrapping_sub(1));
        self.table.holes.prefetch(index);
    }

    /// Moves a block to a place that holds it once the block has left its old one.
    #[inline]
    pub(crate) fn relocate(&mut self, index: Index, Place { owner, offset }: Place) {
        let left = self.remove(index);
        self.insert(index, Place { owner: if owner == index { left } else { owner }, offset });
    }

    /// Of the holes that a search for `size` meets before one below `line`, sends the first to
    /// the back of its bin, unless it has been sent there before. False if there is none.
    pub(crate) fn demote_high_hole(&mut self, size: u64, line: u64) -> bool {
        let is_high = |at: Index| self[at].hole_start() >= line;
        let decides = |&at: &Index| match is_high(at) {
            true => !self[at].demoted,
            false => self[at].hole >= size,
        };
        let met = self.first_holes_from(size).find(decides);
        let Some(owner) = met.filter(|&at| is_high(at)) else { return false };
        self[owner].demoted = true;
        self.table.holes.demote(owner, self[owner].hole);
        true
    }

    /// The first hole of each bin, from that of `size` up, and [`MOST_PROBES`] at most.
    pub(crate) fn first_holes_from(&self, size: u64) -> impl Iterator<Item = Index> {
        let holes = &self.table.holes;
        holes.bins_from(size).filter_map(|bin| holes.ring(bin).next()).take(MOST_PROBES)
    }

    /// Whether this index, which may be stale, names the end or a record in the list of blocks.
    pub(crate) fn has_place(&self, index: Index) -> bool {
        index == END || self.get(index).is_some_and(Record::has_place)
    }

    /// Where compaction should go on, or `None` if nothing has changed since it ended.
    #[inline]
    pub(crate) fn lowest_hole(&self) -> Option<Index> {
        self.unsettled.then_some(self.lowest_hole)
    }

    #[inline]
    pub(crate) fn set_lowest_hole(&mut self, owner: Index) {
        (self.lowest_hole, self.unsettled) = (owner, true);
    }

    /// Makes sure that compaction looks at this record's hole.
    #[inline]
    pub(crate) fn note_hole(&mut self, owner: Index) {
        if self[owner].hole_start() <= self[self.lowest_hole].hole_start() {
            self.set_lowest_hole(owner);
        }
    }

    pub(crate) fn clear_lowest_hole(&mut self) {
        (self.lowest_hole, self.unsettled) = (END, false);
    }

    /// The holes below the last block, as offsets from the first, by falling size bin.
    pub(crate) fn hole_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        let owners = self.largest_holes().map(|owner| &self[owner]);
        owners.map(|owner| owner.hole_start() - self.start..owner.offset - self.start)
    }

    /// Panics unless invariants 1 to 4 hold. O(n).
    #[cfg(test)]
    pub(crate) fn check(&self) {
        let (mut at, mut end, mut used, mut holes) = (END, self.start, 0, 0);
        loop {
            let above = self[at].above;
            let record = &self[above];
            assert_eq!((record.below, record.hole_start()), (at, end));
            assert!(
                at == END || u64::from(self[at].hole_above) == record.hole.min(u32::MAX.into())
            );
            if above == END {
                break;
            }
            assert!(record.size > 0 && record.offset.is_multiple_of(self.shape(above).align));
            assert!(self.floor(above) <= record.offset);
            assert!(record.state == State::Placed || record.is_in_transit());
            (at, end, used) = (above, record.end(), used + record.size);
            holes += usize::from(record.hole != 0);
        }
        assert_eq!((used, holes), (self.used, self.largest_holes().count()));
        let in_use =
            (0..self.table.records.len() as Index).filter(|&at| self[at].state != State::Spare);
        self.table.holes.check(in_use, |at| {
            Some(self[at].hole).filter(|&hole| hole != 0 && self[at].has_place())
        });
        assert!(self.lowest_hole == END || self[self.lowest_hole].state != State::Spare);
    }
}

impl IndexOp<Index> for Blocks {
    type Output = Record;

    #[inline(always)]
    fn index(&self, index: Index) -> &Record {
        &self.table.records[index as usize]
    }
}

impl IndexMut<Index> for Blocks {
    #[inline(always)]
    fn index_mut(&mut self, index: Index) -> &mut Record {
        &mut self.table.records[index as usize]
    }
}
