//! What each call site did over time, in a bounded number of moments.
//!
//! A *moment* keeps only the sites that changed since the one before. When there are too many, the
//! two neighbours that cover the fewest frames merge, so moments stay about evenly spaced.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use super::stacks::{Change, Line, Moment, Stacks, Track};
use crate::breakdown::Breakdown;
use crate::profile::{SiteId, Sites, Symbols};
use crate::tag::Tag;

pub(super) const MOST_MOMENTS: usize = 128;
/// Only this many sites are named, which bounds the time that writing takes.
const MOST_NAMED: usize = 2000;

#[derive(Clone)]
struct Step {
    moment: Moment,
    /// In the order of the sites' IDs.
    changes: Vec<(SiteId, Change)>,
}

pub(super) struct History {
    steps: Vec<Step>,
    last: Sites,
    /// The table from about the time that most was live, and how many frames had been added then.
    pub(super) fullest: Option<(u64, Breakdown)>,
    /// What a frame must end with to replace that.
    next_fullest: u64,
}

impl History {
    pub(super) fn begin() -> Self {
        let steps = Vec::with_capacity(MOST_MOMENTS + 1);
        let mut history = Self { steps, last: Sites::default(), fullest: None, next_fullest: 0 };
        history.push(Moment::After(0));
        history
    }

    fn step_to(&self, now: &Sites, moment: Moment) -> Step {
        let changed = now.since(&self.last);
        let changes = changed.iter().map(|site| {
            let (live, allocations, bytes) = (site.live_bytes, site.allocations, site.bytes);
            (site.id, Change { live, allocations, bytes })
        });
        Step { moment, changes: changes.collect() }
    }

    fn push(&mut self, moment: Moment) {
        let now = Sites::now();
        self.steps.push(self.step_to(&now, moment));
        self.last = now;
    }

    /// `frames` have been added, and the last ended with `live` bytes. Ever fewer frames are moments.
    pub(super) fn add_frame(&mut self, frames: u64, live: u64) {
        if live >= self.next_fullest {
            // The table takes system calls, so a heap that creeps up does not get one in each frame.
            self.next_fullest = live.saturating_add((live / 16).max(1 << 16));
            self.fullest = Some((frames, Breakdown::now()));
        }
        if !frames.is_multiple_of(frames.div_ceil(MOST_MOMENTS as u64).next_power_of_two()) {
            return;
        }
        self.push(Moment::After(frames));
        if self.steps.len() > MOST_MOMENTS {
            let frames_at = |at: usize| self.steps[at].moment.frames().unwrap_or(frames);
            let span = |&at: &usize| frames_at(at + 1) - frames_at(at - 1);
            let at = (1..self.steps.len() - 1).min_by_key(span).expect("there are many");
            let earlier = self.steps.remove(at);
            self.steps[at].changes = merged(&earlier.changes, &self.steps[at].changes);
        }
    }

    /// The history until now, with names. It reads the debug info.
    pub(super) fn named(&self) -> Stacks {
        let now = Sites::now();
        let last = self.step_to(&now, Moment::Written);
        let steps = || self.steps.iter().chain([&last]);
        let mut by_site = BTreeMap::<SiteId, Track>::new();
        for (at, step) in steps().enumerate() {
            for &(site, change) in &step.changes {
                by_site.entry(site).or_default().changes.push((at, change));
            }
        }
        let moments = Vec::from_iter(steps().map(|step| step.moment));
        let mut ranked = Vec::from_iter(by_site);
        Track::rank(&mut ranked, moments.len());

        let mut symbols = Symbols::of(ranked.iter().take(MOST_NAMED).map(|&(site, _)| site));
        let tracks = ranked.into_iter().enumerate().map(|(rank, (site, track))| {
            if rank >= MOST_NAMED {
                return track;
            }
            let tag = now.get(site).map(|site| site.tag).filter(|&tag| tag != Tag::UNTAGGED);
            Track {
                tag: tag.map(|tag| tag.to_string()),
                stack: Line::stack(&symbols.stack(site)),
                is_direct: symbols.is_direct(site),
                ..track
            }
        });
        Stacks { tracks: tracks.collect(), moments }
    }
}

fn merged(mut one: &[(SiteId, Change)], mut other: &[(SiteId, Change)]) -> Vec<(SiteId, Change)> {
    let mut all = Vec::with_capacity(one.len().max(other.len()));
    while let (Some(&(site, change)), Some(&(its_site, its_change))) = (one.first(), other.first())
    {
        let order = site.cmp(&its_site);
        all.push(match order {
            Ordering::Less => (site, change),
            Ordering::Equal => (site, change + its_change),
            Ordering::Greater => (its_site, its_change),
        });
        one = &one[usize::from(order.is_le())..];
        other = &other[usize::from(order.is_ge())..];
    }
    all.extend(one.iter().chain(other));
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg_attr(miri, ignore = "too slow")]
    fn after_a_days_frames_the_moments_are_few_and_evenly_spaced() {
        const DAY: u64 = 24 * 3600 * 60;
        let mut history = History::begin();
        // The frames that are left out would be no moments.
        for frames in (1..1 << 16).chain((1 << 16..=DAY).step_by(1 << 9)) {
            history.add_frame(frames, 0);
        }
        let frames = Vec::from_iter(history.steps.iter().flat_map(|step| step.moment.frames()));
        assert_eq!((frames.len(), frames[0]), (MOST_MOMENTS, 0));
        let ends = frames.iter().skip(1).chain([&DAY]);
        assert!(frames.iter().zip(ends).all(|(start, end)| end - start < DAY / 60), "{frames:?}");
    }
}
