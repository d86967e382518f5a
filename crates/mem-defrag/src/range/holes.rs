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
//! 1. A node is in the ring of its hole's bin, or in a ring of its own: if the hole is empty or
//!    the top one, or the record has no place.
//! 2. A bin is `occupied` exactly if it has a hole. That of size 0 never has one, and may be either.

use core::hint::select_unpredictable;
use core::iter::successors;

use mem_alloc::AllocError;
use mem_alloc::internal::{Bin, WideBinSet};

use super::record::Index;
use crate::table::Table;

/// A hole is named by the record above it.
#[derive(Debug)]
pub(super) struct Holes {
    nodes: Table<Node>,
    occupied: WideBinSet,
}

#[derive(Clone, Copy, Debug)]
struct Node {
    previous: u32,
    next: u32,
}

const HEADS: u32 = Bin::WIDE_COUNT as u32;

#[inline(always)]
fn link(nodes: &mut [Node], previous: u32, at: u32) {
    let next = core::mem::replace(&mut nodes[previous as usize].next, at);
    nodes[next as usize].previous = at;
    nodes[at as usize] = Node { previous, next };
}

/// The node's own links are left for the caller to set.
#[inline(always)]
fn unlink(nodes: &mut [Node], occupied: &mut WideBinSet, at: u32) {
    let Node { previous, next } = nodes[at as usize];
    nodes[next as usize].previous = previous;
    nodes[previous as usize].next = next;
    // What is on both sides is the head of a bin that is now empty, or else the node itself.
    occupied.remove_at(select_unpredictable(previous == next, previous, HEADS) as usize);
}

impl Holes {
    pub(super) fn try_new(records: usize) -> Result<Self, AllocError> {
        Ok(Self { nodes: Table::try_new(Bin::WIDE_COUNT + records)?, occupied: WideBinSet::EMPTY })
    }

    /// Makes sure that this record has a node. False if the table is full or the OS refuses.
    #[must_use]
    pub(super) fn cover(&mut self, owner: Index) -> bool {
        let alone = |at| Node { previous: at as u32, next: at as u32 };
        self.nodes.grow_to((HEADS + owner) as usize + 1, alone)
    }

    #[must_use]
    pub(super) fn prefault(&mut self, records: usize) -> bool {
        self.nodes.prefault_anew(records.saturating_add(Bin::WIDE_COUNT))
    }

    /// Files a hole under its new size, as the first of its bin to be found. An empty one goes
    /// through the same steps and stays alone: that is a coin toss, so a branch would be slower.
    #[inline(always)]
    pub(super) fn resize(&mut self, owner: Index, size: u64) {
        let (nodes, at, bin) = (&mut *self.nodes, HEADS + owner, Bin::of_wide(size));
        unlink(nodes, &mut self.occupied, at);
        nodes[at as usize].next = at;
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
        nodes[at as usize] = Node { previous: at, next: at };
    }

    /// Makes a hole, which is not empty, the last of its bin to be found.
    pub(super) fn demote(&mut self, owner: Index, size: u64) {
        let (nodes, at, bin) = (&mut *self.nodes, HEADS + owner, Bin::of_wide(size));
        unlink(nodes, &mut self.occupied, at);
        link(nodes, nodes[bin.index()].previous, at);
        self.occupied.insert(bin);
    }

    /// The next hole in this one's bin, or else `END`.
    #[inline(always)]
    pub(super) fn after(&self, owner: Index) -> Index {
        self.nodes[(HEADS + owner) as usize].next.saturating_sub(HEADS)
    }

    /// The first hole of the first bin that holds only sizes of `size` and more.
    #[inline(always)]
    pub(super) fn first_beyond(&self, size: u64) -> Option<Index> {
        Some(self.nodes[self.occupied.first_after(Bin::of_wide(size - 1))?.index()].next - HEADS)
    }

    /// The holes from `size`'s bin on, smaller bins first.
    #[inline]
    pub(super) fn upward(&self, size: u64, most_per_bin: usize) -> impl Iterator<Item = Index> {
        successors(self.occupied.first_from(Bin::of_wide(size)), |&bin| {
            self.occupied.first_after(bin)
        })
        .flat_map(move |bin| self.ring(bin).take(most_per_bin))
    }

    /// Every hole, larger bins first.
    #[inline]
    pub(super) fn downward(&self) -> impl Iterator<Item = Index> {
        successors(self.occupied.last_before(None), |&bin| self.occupied.last_before(Some(bin)))
            .flat_map(|bin| self.ring(bin))
    }

    #[inline]
    fn ring(&self, bin: Bin) -> impl Iterator<Item = Index> {
        let mut at = bin.index() as u32;
        core::iter::from_fn(move || {
            at = self.nodes[at as usize].next;
            at.checked_sub(HEADS)
        })
    }

    /// Panics unless the invariants hold. `size_of` gives the size of a hole that needs a bin.
    #[cfg(test)]
    pub(super) fn check(&self, size_of: impl Fn(Index) -> Option<u64>) {
        for (at, node) in (0..).zip(self.nodes.iter()) {
            assert_eq!(self.nodes[node.next as usize].previous, at);
            if let Some(owner) = at.checked_sub(HEADS) {
                assert_eq!(node.next == at, size_of(owner).is_none());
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
        assert_eq!(bins, (0..HEADS).filter(|&at| self.nodes[at as usize].next != at).count());
    }
}
