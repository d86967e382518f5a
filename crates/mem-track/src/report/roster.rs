//! Which tags have a series of their own, when there are more than a page can list.
//!
//! A tag that broke its budget comes first, and then the one with the higher peak. A newcomer that
//! outranks the lowest series takes its place, and that one's figures move to `(other tags)`.

use std::collections::BTreeMap;

use super::map::Map;
use super::timeline::{Sample, Series, Timeline};
use super::{LONGEST_NAME, clip};

/// With the one for all other tags. A series takes 25 KiB, and up to 3 KiB of the page.
pub(super) const MOST_SERIES: usize = 256;
const OTHERS: usize = 0;
/// The trace reader has the same name for tags that it cannot tell apart.
const OTHERS_NAME: &str = "(other tags)";

type Rank = (bool, u64);

/// What one series stands for.
struct Row<K> {
    key: Option<K>,
    /// In full, since two names may begin alike.
    name: String,
}

/// A [`Timeline`] that is fed by tag. `K` tells the tags apart.
pub(super) struct Roster<K> {
    pub(super) timeline: Timeline,
    /// An empty hash map would point into a library that made the report.
    series_of: BTreeMap<K, usize>,
    /// These two are by series.
    rows: Vec<Row<K>>,
    samples: Vec<Sample>,
    /// No series ranks lower, so most newcomers are turned away without a search.
    floor: Rank,
}

impl<K: Copy + Ord> Roster<K> {
    pub(super) fn new() -> Self {
        let mut roster = Self {
            timeline: Timeline::new(),
            series_of: BTreeMap::new(),
            rows: Vec::new(),
            samples: Vec::new(),
            floor: Rank::default(),
        };
        roster.add_series(OTHERS_NAME);
        roster
    }

    fn add_series(&mut self, name: &str) -> usize {
        self.timeline.add_series(name);
        self.rows.push(Row { key: None, name: name.to_owned() });
        self.samples.push(Sample::default());
        self.rows.len() - 1
    }

    /// Adds what a tag did in the open frame. A tag that is left out held nothing.
    pub(super) fn add(&mut self, key: K, sample: Sample, name: impl FnOnce() -> String) {
        let series = match self.series_of.get(&key) {
            Some(&series) => series,
            None if sample.is_idle() => return,
            None => self.admit(key, (sample.held.broke_budget, sample.held.peak), name),
        };
        match series {
            OTHERS => self.samples[OTHERS].absorb(&sample),
            _ => self.samples[series] = sample,
        }
    }

    fn admit(&mut self, key: K, rank: Rank, name: impl FnOnce() -> String) -> usize {
        if self.rows.len() == MOST_SERIES && rank <= self.floor {
            return OTHERS;
        }
        let name = name();
        // A tag that was forgotten and made again has a new key, and goes on in its old series.
        let series = match self.rows.iter().position(|row| row.name == name) {
            Some(series) => series,
            None if self.rows.len() < MOST_SERIES => self.add_series(&name),
            None => self.displace(rank, name),
        };
        if series != OTHERS {
            self.rows[series].key.replace(key).and_then(|old| self.series_of.remove(&old));
            self.series_of.insert(key, series);
        }
        series
    }

    /// Empties the lowest series for a newcomer, if that outranks it.
    fn displace(&mut self, rank: Rank, name: String) -> usize {
        let rank_of = |series: usize| {
            let (total, now) = (self.timeline.series[series].total.held, self.samples[series].held);
            ((total.broke_budget || now.broke_budget, total.peak.max(now.peak)), series)
        };
        let lowest;
        (self.floor, lowest) = (OTHERS + 1..MOST_SERIES).map(rank_of).min().unwrap_or_default();
        if rank <= self.floor {
            return OTHERS;
        }
        let sample = std::mem::take(&mut self.samples[lowest]);
        self.samples[OTHERS].absorb(&sample);
        self.timeline.move_series(lowest, OTHERS);
        let Series { name: shown, .. } = &mut self.timeline.series[lowest];
        (*shown, self.rows[lowest].name) = (clip(&name, LONGEST_NAME), name);
        lowest
    }

    /// Ends the open frame, as [`Timeline::add_frame`] does.
    pub(super) fn end_frame(&mut self, draw_map: impl FnOnce() -> Option<Map>) {
        self.timeline.add_frame(&self.samples, draw_map);
        // An idle tag is not sampled, and still has its budget.
        for sample in &mut self.samples[OTHERS + 1..] {
            let budget = sample.held.budget;
            *sample = Sample::default();
            sample.held.budget = budget;
        }
        self.samples[OTHERS] = Sample::default();
    }
}
