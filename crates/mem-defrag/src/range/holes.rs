//! The holes between blocks, by size. The top hole is not among them.

use core::hint::select_unpredictable;
use core::iter::successors;

use mem_alloc::internal::{Bin, BinSet};

use super::record::{END, Hints, Index, Record};

/// A list of holes for each size bin. That of size 0 is always empty, even if it is `occupied`.
/// A hole is named by the record above it.
#[derive(Debug)]
pub(super) struct Holes {
    lists: [List; Bin::COUNT],
    occupied: BinSet,
}

#[derive(Clone, Copy, Debug)]
struct List {
    first: Index,
    last: Index,
}

/// Holes of 4 GiB and more share the last bin. There cannot be many.
#[inline(always)]
pub(super) fn bin_of(size: u64) -> Bin {
    Bin::of_any(size.try_into().unwrap_or(u32::MAX))
}

impl Holes {
    pub(super) const EMPTY: Self =
        Self { lists: [List { first: END, last: END }; Bin::COUNT], occupied: BinSet::EMPTY };

    /// An empty hole goes through the same steps and ends up in no list. Whether a hole is empty
    /// is a coin toss, so this is faster than a branch. For the same reason lists write to `END`'s
    /// links, which mean nothing.
    #[inline(always)]
    pub(super) fn insert(&mut self, records: &mut [Record], owner: Index, bin: Bin) {
        let listed = select_unpredictable(bin.index() == 0, END, owner);
        let list = &mut self.lists[bin.index()];
        let next = core::mem::replace(&mut list.first, listed);
        list.last = select_unpredictable(next == END, listed, list.last);
        records[next as usize].previous_in_bin = owner;
        let record = &mut records[owner as usize];
        (record.previous_in_bin, record.next_in_bin) = (END, next);
        record.hints.remove(Hints::DEMOTED);
        self.occupied.insert(bin);
    }

    /// Undoes [`insert`](Self::insert), for any record but `END`.
    #[inline(always)]
    pub(super) fn remove(&mut self, records: &mut [Record], owner: Index, bin: Bin) {
        let Record { previous_in_bin: previous, next_in_bin: next, .. } = records[owner as usize];
        records[next as usize].previous_in_bin = previous;
        records[previous as usize].next_in_bin = next;
        let list = &mut self.lists[bin.index()];
        list.first = select_unpredictable(previous == END, next, list.first);
        list.last = select_unpredictable(next == END, previous, list.last);
        self.occupied.remove_if(bin, previous | next == END);
    }

    #[inline(always)]
    pub(super) fn resize(&mut self, records: &mut [Record], owner: Index, size: u64) {
        let old = core::mem::replace(&mut records[owner as usize].hole, size);
        if owner != END {
            self.remove(records, owner, bin_of(old));
            self.insert(records, owner, bin_of(size));
        }
    }

    /// Makes a hole the last of its bin to be found.
    pub(super) fn demote(&mut self, records: &mut [Record], owner: Index, bin: Bin) {
        records[owner as usize].hints.insert(Hints::DEMOTED);
        let last = self.lists[bin.index()].last;
        if last != owner {
            self.remove(records, owner, bin);
            records[last as usize].next_in_bin = owner;
            let record = &mut records[owner as usize];
            (record.previous_in_bin, record.next_in_bin) = (last, END);
            self.lists[bin.index()].last = owner;
        }
    }

    /// The first hole of the first bin that holds only sizes of `size` and more, unless that is
    /// the last bin, whose sizes have no bound.
    #[inline(always)]
    pub(super) fn first_beyond(&self, size: u64) -> Option<Index> {
        Some(self.lists[self.occupied.first_after(bin_of(size - 1))?.index()].first)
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
        successors(Some(self.lists[bin.index()].first), |&at| {
            Some(records[at as usize].next_in_bin)
        })
        .take_while(|&at| at != END)
    }
}
