//! The holes of a [`RecyclingStack`](super::RecyclingStack), by address. Each call takes time that
//! grows with the logarithm of their number, unless it says otherwise.
//!
//! They form a *treap*: a search tree by address that is also a heap by a hash of the address,
//! which keeps it shallow. Each hole holds its own node, so the tree needs no memory, and
//! forgetting its root empties it. A node knows the longest hole under it, so the lowest hole that
//! is long enough is found on one way down. That does not depend on the tree's shape.
#![forbid(unsafe_code)]

use core::cell::Cell;
use core::ops::Range;

/// The words of a node. 0 stands for no hole.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Len,
    Longest,
    Lower,
    Higher,
}

/// The shortest hole that has room for its node.
pub(super) const LEAST: usize = 4 * size_of::<usize>();

/// Where the nodes are. `hole` is always the start of a hole that is in the tree or is being added.
pub(super) trait Nodes {
    /// The field has been set since the hole was added.
    fn get(&self, hole: usize, field: Field) -> usize;
    /// `Len` is the first field to be set, and is set only then.
    fn set(&self, hole: usize, field: Field, value: usize);
}

/// A view of the tree that starts at `root`.
pub(super) struct Holes<'a, N> {
    pub(super) root: &'a Cell<usize>,
    pub(super) nodes: N,
}

/// Holes often lie at equal distances, which one multiplication would not hide.
fn priority(hole: usize) -> u64 {
    /// 2⁶⁴ divided by the golden ratio: odd, with no pattern in its bits.
    const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
    let once = (hole as u64).wrapping_mul(SPREAD);
    (once ^ once >> 32).wrapping_mul(SPREAD)
}

/// Where in `hole` a block can start, so that each side of it is either nothing or a hole.
pub(super) fn place_in(hole: &Range<usize>, len: usize, align: usize) -> Option<usize> {
    let start = match hole.start.is_multiple_of(align) {
        true => hole.start,
        false => hole.start.checked_add(LEAST)?.checked_next_multiple_of(align)?,
    };
    let rest = hole.end.checked_sub(start)?.checked_sub(len)?;
    (rest == 0 || rest >= LEAST).then_some(start)
}

impl<N: Nodes> Holes<'_, N> {
    /// Adds a range, and joins it with the holes that it touches. If there are none, it has at least
    /// [`LEAST`] bytes. Gives the hole that results.
    pub(super) fn add(&self, range: Range<usize>) -> Range<usize> {
        let start = self.take_ending_at(range.start).map_or(range.start, |hole| hole.start);
        let end = self.starting_at(range.end).map_or(range.end, |hole| self.remove(hole).end);
        self.insert(start..end);
        start..end
    }

    /// Removes the hole that ends at `end`, if there is one.
    pub(super) fn take_ending_at(&self, end: usize) -> Option<Range<usize>> {
        self.ending_at(end).map(|hole| self.remove(hole))
    }

    /// Takes `len` bytes from a low hole that suits them, and says where they start. `slack` is
    /// the most that aligning a hole's start can skip.
    pub(super) fn take(&self, len: usize, align: usize, slack: usize) -> Option<usize> {
        // The first hole that is long enough may leave a scrap. The second length never does.
        [len, len.saturating_add(slack).saturating_add(2 * LEAST)].into_iter().find_map(|least| {
            let hole = self.first_of_at_least(least)?;
            let start = place_in(&hole, len, align)?;
            let hole = self.remove(hole);
            self.insert(hole.start..start);
            self.insert(start + len..hole.end);
            Some(start)
        })
    }

    /// Removes the lowest hole that holds an aligned block of `len` bytes, whatever that leaves of
    /// it. It may look at each hole that is as long as the block.
    pub(super) fn take_holding(&self, len: usize, align: usize) -> Option<Range<usize>> {
        self.first_holding(self.root.get(), len, align).map(|hole| self.remove(hole))
    }

    /// Moves the end of a block, into the hole after it or away from that. False if there is no
    /// room or a scrap would be left, and then nothing has changed. `prepare` is called otherwise,
    /// while no node lies in the bytes that change hands.
    pub(super) fn move_end(&self, old: usize, new: usize, prepare: impl FnOnce()) -> bool {
        let next = self.starting_at(old);
        let end = next.as_ref().map_or(old, |hole| hole.end);
        let fits = end.checked_sub(new).is_some_and(|rest| rest == 0 || rest >= LEAST);
        if fits {
            if let Some(hole) = next {
                self.remove(hole);
            }
            prepare();
            self.insert(new..end);
        }
        fits
    }

    fn range(&self, hole: usize) -> Range<usize> {
        hole..hole + self.nodes.get(hole, Field::Len)
    }

    fn longest(&self, tree: usize) -> usize {
        if tree == 0 { 0 } else { self.nodes.get(tree, Field::Longest) }
    }

    pub(super) fn starting_at(&self, start: usize) -> Option<Range<usize>> {
        self.last_below(start + 1).filter(|hole| hole.start == start)
    }

    pub(super) fn ending_at(&self, end: usize) -> Option<Range<usize>> {
        self.last_below(end).filter(|hole| hole.end == end)
    }

    /// The last hole that starts below `address`.
    fn last_below(&self, address: usize) -> Option<Range<usize>> {
        let (mut tree, mut found) = (self.root.get(), None);
        while tree != 0 {
            let side = if tree < address { Field::Higher } else { Field::Lower };
            found = if tree < address { Some(tree) } else { found };
            tree = self.nodes.get(tree, side);
        }
        found.map(|hole| self.range(hole))
    }

    /// `len` is not 0.
    fn first_of_at_least(&self, len: usize) -> Option<Range<usize>> {
        let mut tree = Some(self.root.get()).filter(|&root| self.longest(root) >= len)?;
        loop {
            let lower = self.nodes.get(tree, Field::Lower);
            if self.longest(lower) >= len {
                tree = lower;
            } else if self.range(tree).len() >= len {
                return Some(self.range(tree));
            } else {
                tree = self.nodes.get(tree, Field::Higher);
            }
        }
    }

    /// `len` is not 0.
    fn first_holding(&self, tree: usize, len: usize, align: usize) -> Option<Range<usize>> {
        let (lower, higher) = (self.longest(tree) >= len).then(|| self.children(tree))?;
        let end = tree.checked_next_multiple_of(align).and_then(|start| start.checked_add(len));
        (self.first_holding(lower, len, align))
            .or_else(|| {
                Some(self.range(tree)).filter(|hole| end.is_some_and(|end| end <= hole.end))
            })
            .or_else(|| self.first_holding(higher, len, align))
    }

    /// The range touches no hole. An empty one is left out.
    fn insert(&self, hole: Range<usize>) {
        if !hole.is_empty() {
            let (lower, higher) = self.split(self.root.get(), hole.start);
            self.nodes.set(hole.start, Field::Len, hole.len());
            self.link(hole.start, 0, 0);
            self.root.set(self.join(self.join(lower, hole.start), higher));
        }
    }

    fn remove(&self, hole: Range<usize>) -> Range<usize> {
        let (lower, rest) = self.split(self.root.get(), hole.start);
        let (_, higher) = self.split(rest, hole.end);
        self.root.set(self.join(lower, higher));
        hole
    }

    fn children(&self, hole: usize) -> (usize, usize) {
        (self.nodes.get(hole, Field::Lower), self.nodes.get(hole, Field::Higher))
    }

    /// Gives `hole` these children, and returns it.
    fn link(&self, hole: usize, lower: usize, higher: usize) -> usize {
        let longest = self.range(hole).len().max(self.longest(lower)).max(self.longest(higher));
        self.nodes.set(hole, Field::Lower, lower);
        self.nodes.set(hole, Field::Higher, higher);
        self.nodes.set(hole, Field::Longest, longest);
        hole
    }

    /// The tree of the holes that start below `address`, and that of the others.
    fn split(&self, tree: usize, address: usize) -> (usize, usize) {
        if tree == 0 {
            return (0, 0);
        }
        let (lower, higher) = self.children(tree);
        if tree < address {
            let (between, above) = self.split(higher, address);
            (self.link(tree, lower, between), above)
        } else {
            let (below, between) = self.split(lower, address);
            (below, self.link(tree, between, higher))
        }
    }

    /// One tree of two, where all of `low` lies below all of `high`.
    fn join(&self, low: usize, high: usize) -> usize {
        if low == 0 || high == 0 {
            low.max(high)
        } else if priority(low) > priority(high) {
            let (lower, higher) = self.children(low);
            self.link(low, lower, self.join(higher, high))
        } else {
            let (lower, higher) = self.children(high);
            self.link(high, self.join(low, lower), higher)
        }
    }
}

#[cfg(test)]
mod tests {
    use core::cell::RefCell;
    use std::collections::BTreeMap;

    use super::*;

    #[derive(Default)]
    struct Plain {
        nodes: RefCell<BTreeMap<usize, [usize; 4]>>,
        reads: Cell<usize>,
    }

    impl Nodes for &Plain {
        fn get(&self, hole: usize, field: Field) -> usize {
            self.reads.set(self.reads.get() + 1);
            self.nodes.borrow()[&hole][field as usize]
        }

        fn set(&self, hole: usize, field: Field, value: usize) {
            self.nodes.borrow_mut().entry(hole).or_default()[field as usize] = value;
        }
    }

    #[test]
    #[cfg_attr(miri, ignore = "too slow, and has no unsafe code")]
    fn a_call_reads_few_nodes_however_evenly_the_holes_lie() {
        const COUNT: usize = 1000;
        for stride in [8208, 1 << 16, 1 << 20] {
            let (root, plain) = (Cell::new(0), Plain::default());
            let holes = Holes { root: &root, nodes: &plain };
            let assert_cheap = || assert!(plain.reads.take() < 500);
            for start in (1..=COUNT).map(|index| index * stride) {
                holes.add(start..start + 4104);
                assert_cheap();
            }
            for index in 1..=COUNT {
                assert_eq!(holes.take(4104, 8, 0), Some(index * stride));
                assert_cheap();
            }
            assert_eq!(root.get(), 0);
        }
    }
}
