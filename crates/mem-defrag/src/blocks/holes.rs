//! The holes between blocks, by size. The top hole is not among them.
//!
//! Each size bin has a ring of holes, which passes through the bin's own head. So no step asks
//! whether a hole is the first or the last, and a hole that leaves a ring of two finds its bin
//! there. The links are apart from the records, so relinking a hole reads little memory.
//!
//! ```text
//! nodes: | a head for each bin | a node for each record |
//! ```
//!
//! Invariants:
//! 1. The node of a record that is in use is in the ring of its hole's bin, or in a ring of its own: if the hole is empty or
//!    the top one, or the record has no place.
//! 2. A bin is `occupied` exactly if it has a hole. That of size 0 never has one, and may be either.
#![forbid(unsafe_code)]

use core::hint::select_unpredictable;
use core::iter::successors;
use core::ops::Range;

use mem_alloc::AllocError;
use mem_alloc::internal::{Bin, Column, Owner, WideBinSet};

use super::record::{END, Index};
use crate::column::prefault_anew;

/// A hole is named by the record above it.
#[derive(Debug)]
pub(super) struct Holes {
    nodes: Column<Node>,
    occupied: WideBinSet,
    /// How many bins have a head.
    heads: usize,
}

/// The [`PREVIOUS`] and the [`NEXT`] node in a ring.
type Node = [u32; 2];
const PREVIOUS: usize = 0;
const NEXT: usize = 1;
pub(super) const NODE_BYTES: usize = size_of::<Node>();

const HEADS: u32 = Bin::WIDE_COUNT as u32;

#[inline(always)]
fn link(nodes: &mut [Node], previous: u32, at: u32) {
    let next = core::mem::replace(&mut nodes[previous as usize][NEXT], at);
    nodes[next as usize][PREVIOUS] = at;
    nodes[at as usize] = [previous, next];
}

/// The node's own links are left for the caller to set.
#[inline(always)]
fn unlink(nodes: &mut [Node], occupied: &mut WideBinSet, at: u32) {
    let [previous, next] = nodes[at as usize];
    nodes[next as usize][PREVIOUS] = previous;
    nodes[previous as usize][NEXT] = next;
    // What is on both sides is the head of a bin that is now empty, or else the node itself.
    occupied.remove_at(select_unpredictable(previous == next, previous, HEADS) as usize);
}

impl Holes {
    /// Only the bins up to that of the `largest` hole get a head, so a small heap touches few pages.
    pub(super) fn try_new(records: usize, largest: u64) -> Result<Self, AllocError> {
        let mut nodes = Column::try_new(Bin::WIDE_COUNT + records, Owner::MOVING_HEAPS)?;
        let heads = Bin::of_wide(largest).index() + 1;
        if !(nodes.grow_to(heads, |at| [at as u32; 2]) && nodes.grow_zeroed(Bin::WIDE_COUNT)) {
            return Err(super::refusal());
        }
        Ok(Self { nodes, occupied: WideBinSet::EMPTY, heads })
    }

    /// Gives a head to every bin up to that of the `largest` hole.
    pub(super) fn allow(&mut self, largest: u64) {
        while self.heads <= Bin::of_wide(largest).index() {
            self.nodes[self.heads] = [self.heads as u32; 2];
            self.heads += 1;
        }
    }

    /// Makes sure that this many records have a node. False if the OS refuses.
    #[inline]
    #[must_use]
    pub(super) fn cover(&mut self, records: usize) -> bool {
        self.nodes.grow_to(Bin::WIDE_COUNT + records, |_| [0; 2])
    }

    /// Makes the node of a record that comes into use a ring of its own.
    #[inline]
    pub(super) fn build(&mut self, owner: Index) {
        self.nodes[(HEADS + owner) as usize] = [HEADS + owner; 2];
    }

    /// These records are not in use.
    pub(super) fn discard(&mut self, records: Range<usize>) {
        self.nodes.give_back(
            Bin::WIDE_COUNT + records.start..records.end.saturating_add(Bin::WIDE_COUNT),
        );
    }

    pub(super) fn truncate(&mut self, records: usize) {
        self.nodes.truncate(Bin::WIDE_COUNT + records);
    }

    #[must_use]
    pub(super) fn prefault(&mut self, records: usize) -> bool {
        prefault_anew(&mut self.nodes, records.saturating_add(Bin::WIDE_COUNT))
    }

    /// Gives the hole of `from` to a record that has none, at the same place in its ring.
    #[inline]
    pub(super) fn hand_over(&mut self, from: Index, to: Index) {
        let (nodes, from, to) = (&mut *self.nodes, HEADS + from, HEADS + to);
        let [previous, next] = nodes[from as usize];
        if next != from {
            (nodes[previous as usize][NEXT], nodes[next as usize][PREVIOUS]) = (to, to);
            nodes[to as usize] = [previous, next];
        }
    }

    /// Files a hole under its new size, as the first of its bin to be found. An empty one goes
    /// through the same steps and stays alone: that is a coin toss, so a branch would be slower.
    #[inline(always)]
    pub(super) fn resize(&mut self, owner: Index, size: u64) {
        let (nodes, at, bin) = (&mut *self.nodes, HEADS + owner, Bin::of_wide(size));
        unlink(nodes, &mut self.occupied, at);
        nodes[at as usize][NEXT] = at;
        link(nodes, select_unpredictable(size == 0, at, bin.index() as u32), at);
        self.occupied.insert(bin);
    }

    /// As [`resize`](Self::resize), to a size that is not 0.
    #[inline(always)]
    pub(super) fn grow(&mut self, owner: Index, size: u64) {
        let (nodes, at, bin) = (&mut *self.nodes, HEADS + owner, Bin::of_wide(size));
        unlink(nodes, &mut self.occupied, at);
        link(nodes, bin.index() as u32, at);
        self.occupied.insert(bin);
    }

    /// Takes a hole out of its bin, if it is in one.
    #[inline(always)]
    pub(super) fn remove(&mut self, owner: Index) {
        let (nodes, at) = (&mut *self.nodes, HEADS + owner);
        unlink(nodes, &mut self.occupied, at);
        nodes[at as usize] = [at; 2];
    }

    /// Makes a hole, which is not empty, the last of its bin to be found.
    pub(super) fn demote(&mut self, owner: Index, size: u64) {
        let (nodes, at, bin) = (&mut *self.nodes, HEADS + owner, Bin::of_wide(size));
        unlink(nodes, &mut self.occupied, at);
        link(nodes, nodes[bin.index()][PREVIOUS], at);
        self.occupied.insert(bin);
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, owner: Index) {
        self.nodes.prefetch((HEADS + owner) as usize);
    }

    /// Starts to load the two nodes that are written when this hole leaves its ring.
    #[inline(always)]
    pub(super) fn prefetch_neighbours(&self, owner: Index) {
        for at in self.nodes[(HEADS + owner) as usize] {
            self.nodes.prefetch(at as usize);
        }
    }

    /// The next hole in this one's bin, or else `END`.
    #[inline(always)]
    pub(super) fn after(&self, owner: Index) -> Index {
        self.nodes[(HEADS + owner) as usize][NEXT].saturating_sub(HEADS)
    }

    /// The first hole of the first bin that holds only sizes of `size` and more.
    #[inline(always)]
    pub(super) fn first_beyond(&self, size: u64) -> Option<Index> {
        Some(self.nodes[self.occupied.first_after(Bin::of_wide(size - 1))?.index()][NEXT] - HEADS)
    }

    /// The bins that have a hole, from that of `size` up.
    #[inline]
    pub(super) fn bins_from(&self, size: u64) -> impl Iterator<Item = Bin> {
        // The next bin is found only if it is asked for, which `successors` would not wait for.
        let mut last = None;
        core::iter::from_fn(move || {
            last = match last {
                None => self.occupied.first_from(Bin::of_wide(size)),
                Some(bin) => self.occupied.first_after(bin),
            };
            last
        })
        .fuse()
    }

    /// Every hole, larger bins first.
    #[inline]
    pub(super) fn downward(&self) -> impl Iterator<Item = Index> {
        successors(self.occupied.last_before(None), |&bin| self.occupied.last_before(Some(bin)))
            .flat_map(|bin| self.ring(bin))
    }

    /// The first hole of this bin, or else of the next smaller one that has any.
    pub(super) fn first_up_to(&self, bin: Bin) -> Option<Index> {
        self.ring(bin).next().or_else(|| self.first_below(bin))
    }

    /// The hole that follows this one, which is in `bin`, in the order of [`downward`](Self::downward).
    pub(super) fn next_downward(&self, owner: Index, bin: Bin) -> Option<Index> {
        Some(self.after(owner)).filter(|&next| next != END).or_else(|| self.first_below(bin))
    }

    fn first_below(&self, bin: Bin) -> Option<Index> {
        self.ring(self.occupied.last_before(Some(bin))?).next()
    }

    /// The holes of a bin, in the order in which they are to be found.
    #[inline]
    pub(super) fn ring(&self, bin: Bin) -> impl Iterator<Item = Index> {
        let mut at = bin.index() as u32;
        core::iter::from_fn(move || {
            at = self.nodes[at as usize][NEXT];
            at.checked_sub(HEADS)
        })
    }

    /// Panics unless the invariants hold. `size_of` gives the size of a hole that needs a bin,
    /// and `in_use` the records whose nodes mean anything.
    #[cfg(test)]
    pub(super) fn check(
        &self,
        in_use: impl Iterator<Item = Index>,
        size_of: impl Fn(Index) -> Option<u64>,
    ) {
        let heads = || 0..self.heads as u32;
        for at in heads().chain(in_use.map(|owner| HEADS + owner)) {
            let next = self.nodes[at as usize][NEXT];
            assert_eq!(self.nodes[next as usize][PREVIOUS], at);
            if let Some(owner) = at.checked_sub(HEADS) {
                assert_eq!(next == at, size_of(owner).is_none());
            }
        }
        let mut bins = 0;
        for bin in successors(self.occupied.first_after(Bin::of_wide(0)), |&bin| {
            self.occupied.first_after(bin)
        }) {
            assert!(self.ring(bin).next().is_some());
            assert!(self.ring(bin).all(|owner| size_of(owner).map(Bin::of_wide) == Some(bin)));
            bins += 1;
        }
        assert_eq!(bins, heads().filter(|&at| self.nodes[at as usize][NEXT] != at).count());
    }
}
