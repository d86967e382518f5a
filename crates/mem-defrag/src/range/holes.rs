//! The holes between blocks, by size. The top hole is not among them.

use core::iter::successors;

use mem_alloc::internal::{Bin, BinSet};

use super::record::{END, Index, Record};

/// A list of holes for each size bin. A hole is named by the record above it.
#[derive(Debug)]
pub(super) struct Holes {
    first: [Index; Bin::COUNT],
    occupied: BinSet,
}

/// Holes of 4 GiB and more share the last bin. There cannot be many.
#[inline(always)]
pub(super) fn bin_of(size: u64) -> Bin {
    Bin::of(size.try_into().unwrap_or(u32::MAX))
}

impl Holes {
    pub(super) const EMPTY: Self = Self { first: [END; Bin::COUNT], occupied: BinSet::EMPTY };

    /// Lists write to `END`'s links, which mean nothing, rather than branch on it.
    #[inline(always)]
    pub(super) fn insert(&mut self, records: &mut [Record], owner: Index, bin: Bin) {
        let next = core::mem::replace(&mut self.first[bin.index()], owner);
        records[next as usize].previous_in_bin = owner;
        let record = &mut records[owner as usize];
        (record.previous_in_bin, record.next_in_bin) = (END, next);
        self.occupied.insert(bin);
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, records: &mut [Record], owner: Index, bin: Bin) {
        let Record { previous_in_bin: previous, next_in_bin: next, .. } = records[owner as usize];
        records[next as usize].previous_in_bin = previous;
        records[previous as usize].next_in_bin = next;
        let first = &mut self.first[bin.index()];
        *first = core::hint::select_unpredictable(previous == END, next, *first);
        self.occupied.remove_if(bin, previous | next == END);
    }

    /// The first hole of the first bin that holds only sizes of `size` and more, unless that is
    /// the last bin, whose sizes have no bound.
    #[inline(always)]
    pub(super) fn first_beyond(&self, size: u64) -> Option<Index> {
        Some(self.first[self.occupied.first_after(bin_of(size - 1))?.index()])
    }

    /// The holes from `size`'s bin on, smaller bins first.
    #[inline]
    pub(super) fn upward<'a>(
        &'a self,
        records: &'a [Record],
        size: u64,
        most_per_bin: usize,
    ) -> impl Iterator<Item = Index> + 'a {
        successors(self.occupied.first_from(bin_of(size)), |&bin| self.occupied.first_after(bin))
            .flat_map(move |bin| self.list(records, bin).take(most_per_bin))
    }

    /// Every hole, larger bins first.
    #[inline]
    pub(super) fn downward<'a>(
        &'a self,
        records: &'a [Record],
    ) -> impl Iterator<Item = Index> + 'a {
        successors(self.occupied.last_before(None), |&bin| self.occupied.last_before(Some(bin)))
            .flat_map(|bin| self.list(records, bin))
    }

    fn list<'a>(&self, records: &'a [Record], bin: Bin) -> impl Iterator<Item = Index> + 'a {
        successors(Some(self.first[bin.index()]), |&at| Some(records[at as usize].next_in_bin))
            .take_while(|&at| at != END)
    }
}
