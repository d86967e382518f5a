//! The records and their nodes in the rings of holes, and which of them are in use.
#![forbid(unsafe_code)]

use core::ops::Range;

use mem_alloc::AllocError;
use mem_alloc::internal::{Column, Owner};

use super::holes::{Holes, NODE_BYTES};
use super::record::{Index, Record};
use crate::budget::Meter;
use crate::idle::{Activity, Freed, Sweep, Sweeper};
use crate::names::{Entries, FIRST_INDEX, GROUP, GROUPS_PER_PAGE, Name, Names};

/// What one block takes in a [`Table`].
pub(crate) const RECORD_BYTES: usize = size_of::<Record>() + NODE_BYTES;

#[derive(Debug)]
pub(super) struct Table {
    pub(super) records: Column<Record>,
    pub(super) holes: Holes,
    /// One more word for each record, once some record has needed it. A *note* is an alignment that
    /// is no power of two, or a held range's place in its queue.
    notes: Option<Column<u64>>,
}

impl Table {
    pub(super) fn try_new(records: usize, largest_hole: u64) -> Result<Self, AllocError> {
        let holes = Holes::try_new(records, largest_hole)?;
        Ok(Self { records: Column::try_new(records, Owner::MOVING_HEAPS)?, holes, notes: None })
    }

    /// Gives every record a note, now and from now on. False if the OS refuses.
    #[must_use]
    pub(super) fn add_notes(&mut self) -> bool {
        if self.notes.is_none()
            && let Ok(mut notes) = Column::try_new(self.records.capacity(), Owner::MOVING_HEAPS)
            && notes.grow_zeroed(self.records.len())
        {
            self.notes = Some(notes);
        }
        self.has_notes()
    }

    pub(super) fn has_notes(&self) -> bool {
        self.notes.is_some()
    }

    pub(super) fn note(&self, index: Index) -> u64 {
        self.notes.as_ref().expect("the notes were added")[index as usize]
    }

    pub(super) fn set_note(&mut self, index: Index, note: u64) {
        self.notes.as_mut().expect("the notes were added")[index as usize] = note;
    }

    /// Builds a record that is covered, and whose node is in no ring.
    #[inline]
    pub(super) fn build(&mut self, index: Index, record: Record) {
        self.records[index as usize] = record;
        self.holes.build(index);
    }
}

impl Entries for Table {
    #[inline]
    fn cover(&mut self, len: usize) -> bool {
        // The records grow last, so each has a node and a note.
        len <= self.records.len()
            || (self.holes.cover(len)
                && self.notes.as_mut().is_none_or(|notes| notes.grow_zeroed(len))
                && self.records.grow_to(len, |_| Record::SPARE))
    }

    fn discard(&mut self, indices: Range<usize>) {
        self.records.give_back(indices.clone());
        if let Some(notes) = &mut self.notes {
            notes.give_back(indices.clone());
        }
        self.holes.discard(indices);
    }

    fn truncate(&mut self, len: usize) {
        self.records.truncate(len.max(FIRST_INDEX as usize));
        self.holes.truncate(len.max(FIRST_INDEX as usize));
        if let Some(notes) = &mut self.notes {
            notes.truncate(len.max(FIRST_INDEX as usize));
        }
    }
}

/// How records get their indices.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "there may be no global allocator to box it in")]
pub(crate) enum Numbering {
    /// A record's index is part of its block's name, so the record stays where it is.
    Named(Names),
    /// Blocks are named by something else, and the first `len` records are exactly those in use.
    Dense { len: Index, sweeper: Sweeper },
}

impl Numbering {
    pub(crate) fn named(records: usize) -> Result<Self, AllocError> {
        Names::try_new(records, RECORD_BYTES).map(Self::Named)
    }

    pub(crate) fn dense(records: usize) -> Result<Self, AllocError> {
        let groups = records.div_ceil(GROUP);
        let sweeper = Sweeper::try_new(groups, GROUP * RECORD_BYTES, GROUPS_PER_PAGE)?;
        Ok(Self::Dense { len: FIRST_INDEX, sweeper })
    }

    /// An index that `table` covers, and the tag for its record.
    #[inline]
    pub(super) fn take(&mut self, table: &mut Table) -> Option<Name> {
        match self {
            Self::Named(names) => names.take(table),
            Self::Dense { len, sweeper } => {
                let (index, group) = (*len, *len as usize / GROUP);
                let opens_group = index == FIRST_INDEX || (index as usize).is_multiple_of(GROUP);
                let has_room = table.cover(index as usize + 1)
                    && (!opens_group || sweeper.touch(group..group + 1));
                *len += Index::from(has_room);
                has_room.then_some(Name { index, generation: 0 })
            }
        }
    }

    pub(super) fn keep_at_least(&mut self, records: usize) {
        match self {
            Self::Named(names) => names.keep_at_least(records),
            Self::Dense { sweeper, .. } => sweeper.keep_at_least(records.div_ceil(GROUP)),
        }
    }

    pub(super) fn keep_nothing(&mut self, table: &mut Table) {
        match self {
            Self::Named(names) => names.keep_nothing(table),
            Self::Dense { sweeper, .. } => {
                if sweeper.keep_nothing() {
                    table.truncate(sweeper.end() * GROUP);
                }
            }
        }
    }

    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Named(names) => names.bytes(),
            Self::Dense { sweeper, .. } => sweeper.warm_bytes(),
        }
    }

    pub(super) fn sweeper(&self) -> &Sweeper {
        match self {
            Self::Named(names) => names.sweeper(),
            Self::Dense { sweeper, .. } => sweeper,
        }
    }

    pub(super) fn step(&mut self, meter: &mut Meter, activity: Activity, table: &mut Table) {
        match self {
            Self::Named(names) => names.step(meter, activity, table),
            Self::Dense { len, sweeper } => {
                if sweeper.step(meter, activity, |sweep| sweep_above(*len, sweep, table)) {
                    table.truncate(sweeper.end() * GROUP);
                }
            }
        }
    }

    pub(super) fn after_frees(&mut self, blocks: usize, live_blocks: usize, table: &mut Table) {
        match self {
            Self::Named(names) => names.after_frees(blocks, live_blocks, table),
            Self::Dense { len, sweeper } => {
                let freed = Freed { blocks, bytes: blocks * RECORD_BYTES, live_blocks };
                if sweeper.after_frees(freed, |sweep| sweep_above(*len, sweep, table)) {
                    table.truncate(sweeper.end() * GROUP);
                }
            }
        }
    }
}

fn sweep_above(len: Index, sweep: &mut Sweep<'_>, table: &mut Table) -> bool {
    let give_back =
        |run: Range<usize>| table.discard(run.start * GROUP..run.end.saturating_mul(GROUP));
    sweep.span((len as usize).div_ceil(GROUP)..usize::MAX, give_back)
}
