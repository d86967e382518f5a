//! The idle pages of one reservation, as ranges of addresses that each know their age.
#![forbid(unsafe_code)]

use core::ops::Range;

use allocator_api2::vec::Vec;

use super::step::Moment;
use crate::os::system::System;

/// Pages go back when they have been idle for this many milliseconds. That outlasts the pause of
/// any loop that runs once a frame or once a second.
pub(super) const IDLE_FOR: u32 = 1500;
/// Neighbours whose ages differ by less become one, so an owner has only a few ranges.
const SAME_AGE: u32 = IDLE_FOR / 4;

/// No two ranges overlap, and none is empty.
pub(super) struct IdleRanges(Vec<(Range<usize>, Moment), System>);

fn overlap(one: &Range<usize>, other: &Range<usize>) -> Range<usize> {
    one.start.max(other.start)..one.end.min(other.end)
}

impl IdleRanges {
    pub(super) const fn new() -> Self {
        Self(Vec::new_in(System))
    }

    pub(super) fn bytes_in(&self, range: &Range<usize>) -> usize {
        self.0.iter().map(|(idle, _)| overlap(idle, range).len()).sum()
    }

    /// The first address from `start` on that is not idle.
    pub(super) fn end_of_stretch(&self, mut start: usize) -> usize {
        while let Some((idle, _)) = self.0.iter().find(|(idle, _)| idle.contains(&start)) {
            start = idle.end;
        }
        start
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes_in(&(0..usize::MAX))
    }

    /// False, and nothing changes, if there is no memory to note it.
    #[must_use]
    pub(super) fn insert(&mut self, range: Range<usize>, now: Moment) -> bool {
        if self.0.try_reserve(2).is_err() {
            return false;
        }
        self.remove(&range);
        let is_like = |(idle, since): &&mut (Range<usize>, Moment)| {
            (idle.start == range.end || idle.end == range.start) && now.since(*since) < SAME_AGE
        };
        // It takes the older age. Otherwise a loop at the front would keep the rest young for ever.
        match self.0.iter_mut().find(is_like) {
            Some((idle, _)) => *idle = idle.start.min(range.start)..idle.end.max(range.end),
            None => self.0.push((range, now)),
        }
        true
    }

    /// If this splits a range and there is no memory for that, the upper part is forgotten. Its
    /// pages then stay until their reservation is released.
    pub(super) fn remove(&mut self, range: &Range<usize>) {
        let mut upper = None;
        self.0.retain_mut(|(idle, since)| {
            if overlap(idle, range).is_empty() {
            } else if idle.start >= range.start {
                idle.start = range.end;
            } else {
                upper = (idle.end > range.end).then_some((range.end..idle.end, *since));
                idle.end = range.start;
            }
            idle.start < idle.end
        });
        if upper.is_some() && self.0.try_reserve(1).is_ok() {
            self.0.extend(upper);
        }
    }

    /// The highest idle pages in `within`, up to `most` bytes. If there is a `now`, only those that
    /// have been idle for long enough.
    pub(super) fn highest(
        &self,
        within: &Range<usize>,
        now: Option<Moment>,
        most: usize,
    ) -> Option<Range<usize>> {
        let due =
            self.0.iter().filter(|(_, since)| now.is_none_or(|n| n.since(*since) >= IDLE_FOR));
        let parts = due.map(|(idle, _)| overlap(idle, within)).filter(|part| !part.is_empty());
        let part = parts.max_by_key(|part| part.end).filter(|_| most != 0)?;
        Some(part.end - part.len().min(most)..part.end)
    }
}

#[cfg(test)]
mod tests {
    use test_support::{Random, seed};

    use super::*;

    const ALL: Range<usize> = 0..usize::MAX;

    #[test]
    fn the_ranges_are_the_pages_that_a_plain_array_marks() {
        let (mut idle, mut model, mut random) =
            (IdleRanges::new(), [false; 64], Random::new(seed(1)));
        for turn in 0..if cfg!(miri) { 50 } else { 5000 } {
            let start = random.below(64);
            let (range, is_idle) = (start..start + 1 + random.below(64 - start), random.one_in(2));
            match is_idle {
                true => assert!(idle.insert(range.clone(), Moment(turn * 100))),
                false => idle.remove(&range),
            }
            model[range].fill(is_idle);
            assert!(
                (0..64).all(|page| idle.bytes_in(&(page..page + 1)) == usize::from(model[page]))
            );
            assert_eq!(
                idle.end_of_stretch(start),
                start + model[start..].iter().take_while(|&&it| it).count()
            );
            let highest = idle.highest(&(0..start), None, 1).map(|page| page.start);
            assert_eq!(highest, model[..start].iter().rposition(|&is_idle| is_idle));
        }
    }

    #[test]
    fn a_spike_grows_old_behind_a_loop_whose_own_pages_never_do() {
        let mut idle = IdleRanges::new();
        assert!(idle.insert(0..1000, Moment(0)));
        for frame in 1..=IDLE_FOR / 10 {
            assert_eq!(idle.highest(&ALL, Some(Moment(frame * 10 - 1)), usize::MAX), None);
            let used = 0..10 + frame as usize % 7;
            idle.remove(&used);
            assert!(idle.insert(used, Moment(frame * 10)) && idle.0.len() <= 4);
        }
        assert_eq!(idle.highest(&ALL, Some(Moment(IDLE_FOR)), usize::MAX), Some(16..1000));
    }
}
