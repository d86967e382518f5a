//! Runs of units, by best fit. Taking and giving are O(1).
//!
//! ```text
//! | run | hole | run | run | hole | run |  never used, or free again  |
//!                                       top
//! ```
//!
//! No two holes touch, and none touches the top. The edges of a hole's first and last units hold
//! its length, and every other edge holds 0.
#![forbid(unsafe_code)]

use core::ops::Range;

use super::NONE;
use crate::bins::{Bin, BinSet};

/// There is one for each unit. All zeroes are a valid value.
#[derive(Clone, Copy, Default)]
pub(super) struct Edge {
    len: u32,
    /// In a hole's first unit, its neighbours in its bin.
    previous: u32,
    next: u32,
}

pub(super) struct Holes {
    occupied: BinSet,
    heads: [u32; Bin::COUNT],
    bottom: usize,
    top: usize,
    /// The number of unit 0 in the address space, since alignment is of addresses.
    origin: usize,
}

/// Where a run can be, which may reach beyond the edges that exist so far.
pub(super) struct Place {
    pub(super) run: Range<usize>,
    /// The hole that it lies in. At the top, this ends where the run does.
    within: Range<usize>,
}

impl Holes {
    /// The units below `bottom` are never used.
    pub(super) fn new(origin: usize, bottom: usize) -> Self {
        Self { occupied: BinSet::EMPTY, heads: [NONE; Bin::COUNT], bottom, top: bottom, origin }
    }

    /// A place for `len` units at a multiple of `align`, a power of two.
    #[inline]
    pub(super) fn find(&self, edges: &[Edge], len: usize, align: usize) -> Option<Place> {
        let place_in = |start: usize| {
            let start = start + ((self.origin + start).wrapping_neg() & (align - 1));
            start..start + len
        };
        let first_of = |bin: Bin| {
            let start = self.heads[bin.index()] as usize;
            Place { run: place_in(start), within: start..start + edges[start].len as usize }
        };
        let ample = Bin::of(u32::try_from(len + align - 1).ok()?);
        let tightest = self.occupied.first_from(Bin::of(len as u32)).map(first_of);
        let hole = (tightest.filter(|place| place.run.end <= place.within.end))
            .or_else(|| self.occupied.first_after(ample).map(first_of));
        hole.or_else(|| {
            let run = place_in(self.top);
            Some(Place { within: self.top..run.end, run })
        })
    }

    /// The lowest unit that a run or a hole can have.
    pub(super) fn bottom(&self) -> usize {
        self.bottom
    }

    /// The first unit above every run.
    pub(super) fn top(&self) -> usize {
        self.top
    }

    /// The hole that best fit would use after `last`, among those of about `least` units or more.
    pub(super) fn next_hole(
        &self,
        edges: &[Edge],
        last: Option<Range<usize>>,
        least: usize,
    ) -> Option<Range<usize>> {
        let (least, head) = (Bin::of(least as u32), |bin: Bin| self.heads[bin.index()]);
        let start = match last.map(|hole| (Bin::of(hole.len() as u32), edges[hole.start].next)) {
            Some((bin, NONE)) if bin >= least => head(self.occupied.first_after(bin)?),
            Some((bin, next)) if bin >= least => next,
            _ => head(self.occupied.first_from(least)?),
        } as usize;
        Some(start..start + edges[start].len as usize)
    }

    /// A place for `len` units from `start`, which is the end of a run.
    pub(super) fn find_at(&self, edges: &[Edge], start: usize, len: usize) -> Option<Place> {
        let room = if start == self.top { len } else { edges[start].len as usize };
        (len <= room).then_some(Place { run: start..start + len, within: start..start + room })
    }

    /// Takes a place that was just found, and that `edges` covers.
    #[inline]
    pub(super) fn take(&mut self, edges: &mut [Edge], Place { run, within }: &Place) {
        if within.start == self.top {
            self.top = run.end;
        } else {
            self.remove(edges, within.clone());
        }
        for rest in [within.start..run.start, run.end..within.end] {
            if !rest.is_empty() {
                self.insert(edges, rest);
            }
        }
    }

    /// Frees units that were taken: a whole run, or its end.
    #[inline]
    pub(super) fn give(&mut self, edges: &mut [Edge], mut run: Range<usize>) {
        if let Some(below @ 1..) = run.start.checked_sub(1).map(|last| edges[last].len as usize) {
            self.remove(edges, run.start - below..run.start);
            run.start -= below;
        }
        if run.end == self.top {
            self.top = run.start;
            return;
        }
        if let above @ 1.. = edges[run.end].len as usize {
            self.remove(edges, run.end..run.end + above);
            run.end += above;
        }
        self.insert(edges, run);
    }

    #[inline(always)]
    fn insert(&mut self, edges: &mut [Edge], hole: Range<usize>) {
        let (len, bin) = (hole.len() as u32, Bin::of(hole.len() as u32));
        let next = core::mem::replace(&mut self.heads[bin.index()], hole.start as u32);
        edges[hole.end - 1].len = len;
        edges[hole.start] = Edge { len, previous: NONE, next };
        if let Some(next) = edges.get_mut(next as usize) {
            next.previous = hole.start as u32;
        }
        self.occupied.insert(bin);
    }

    #[inline(always)]
    fn remove(&mut self, edges: &mut [Edge], hole: Range<usize>) {
        let Edge { len, previous, next } = edges[hole.start];
        (edges[hole.start].len, edges[hole.end - 1].len) = (0, 0);
        if let Some(next) = edges.get_mut(next as usize) {
            next.previous = previous;
        }
        if let Some(previous) = edges.get_mut(previous as usize) {
            previous.next = next;
        } else {
            self.heads[Bin::of(len).index()] = next;
            self.occupied.remove_if(Bin::of(len), next == NONE);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::*;

    #[test]
    fn runs_never_overlap_and_all_holes_merge_into_the_top() {
        const UNITS: usize = 1 << 14;
        let (mut holes, mut edges) = (Holes::new(3, 0), std::vec![Edge::default(); UNITS]);
        let (mut taken, mut runs) = (std::vec![false; UNITS], Vec::<Range<usize>>::new());
        let mut random = test_support::Random::new(test_support::seed(1));
        let mut below = |bound| random.below(bound);
        for _ in 0..if cfg!(miri) { 20 } else { 20_000 } {
            let most = 1 << below(10);
            let (len, align) = (1 + below(most), 1 << (below(12).saturating_sub(7)));
            let mut start = None;
            let place = match below(40) {
                index if index < runs.len() => {
                    let run = runs.swap_remove(index);
                    if below(3) != 0 {
                        taken[run.clone()].fill(false);
                        holes.give(&mut edges, run);
                        continue;
                    }
                    let fits = !taken[run.end..].iter().take(len).any(|&taken| taken);
                    let place = holes.find_at(&edges, run.end, len);
                    assert_eq!(place.is_some(), fits);
                    let Some(place) = place else {
                        runs.push(run);
                        continue;
                    };
                    start = Some(run.start);
                    place
                }
                _ => holes.find(&edges, len, align).unwrap(),
            };
            assert!(start.is_some() || (3 + place.run.start).is_multiple_of(align));
            assert!(place.run.len() == len && !taken[place.run.clone()].contains(&true));
            taken[place.run.clone()].fill(true);
            holes.take(&mut edges, &place);
            runs.push(start.unwrap_or(place.run.start)..place.run.end);
        }
        runs.into_iter().for_each(|run| holes.give(&mut edges, run));
        assert_eq!((holes.top, holes.occupied.first_from(Bin::of(0))), (0, None));
        assert!(edges.iter().all(|edge| edge.len == 0));
    }

    #[test]
    fn the_tightest_hole_is_taken() {
        let (mut holes, mut edges) = (Holes::new(0, 0), [Edge::default(); 32]);
        let all = holes.find(&edges, 32, 1).unwrap();
        holes.take(&mut edges, &all);
        [1..9, 10..13, 14..19].into_iter().for_each(|run| holes.give(&mut edges, run));
        let found = [2, 4, 6, 9].map(|len| holes.find(&edges, len, 1).unwrap().run.start);
        assert_eq!(found, [10, 14, 1, 32]);
        let after = |last| holes.next_hole(&edges, last, 4);
        assert!(
            core::iter::successors(after(None), |it| after(Some(it.clone()))).eq([14..19, 1..9])
        );
    }
}
