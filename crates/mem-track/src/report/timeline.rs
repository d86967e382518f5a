//! Figures by frame, in a bounded number of columns.
//!
//! When the columns run out, neighbours merge in pairs. A column keeps the worst of its frames, so
//! a spike of one frame shows however many frames there are.

use super::map::Map;
use super::times::{TimeSpent, Times};
use super::{LONGEST_NAME, clip};

/// Even, and about a chart's width in pixels.
pub(super) const MOST_COLUMNS: usize = 800;

/// What one tag did in one frame.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sample {
    /// At the frame's end.
    pub(super) live: u64,
    pub(super) calls: u64,
    pub(super) held: Held,
}

impl Sample {
    pub(super) fn is_idle(&self) -> bool {
        let Held { peak, budget, broke_budget } = self.held;
        peak == 0 && self.calls == 0 && budget.is_none() && !broke_budget
    }

    /// Adds another tag's figures for the same time.
    pub(super) fn absorb(&mut self, other: &Self) {
        self.live = self.live.saturating_add(other.live);
        self.calls = self.calls.saturating_add(other.calls);
        self.held.absorb(&other.held);
    }
}

/// What one tag held in a frame or a column.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Held {
    pub(super) peak: u64,
    pub(super) budget: Option<u64>,
    pub(super) broke_budget: bool,
}

impl Held {
    /// Adds another tag's figures for the same time. Budgets do not add up.
    fn absorb(&mut self, other: &Self) {
        self.peak = self.peak.saturating_add(other.peak);
        self.broke_budget |= other.broke_budget;
    }

    /// A budget that was broken is kept over one that was not.
    fn merge(&mut self, later: &Self) {
        self.peak = self.peak.max(later.peak);
        if later.broke_budget || !self.broke_budget {
            (self.budget, self.broke_budget) = (later.budget, later.broke_budget);
        }
    }
}

/// One tag, over all frames.
#[derive(Debug, Default)]
pub(super) struct Series {
    pub(super) name: String,
    pub(super) columns: Vec<Held>,
    /// The greatest peak, the last live bytes, and all calls.
    pub(super) total: Sample,
    pub(super) broken_frames: u64,
    pub(super) first_broken_frame: Option<u64>,
}

/// The heap calls of one frame.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Calls {
    pub(super) frame: u64,
    pub(super) count: u64,
    /// The series that made the most of them, and how many.
    pub(super) culprit: usize,
    pub(super) culprit_count: u64,
}

#[derive(Debug)]
pub(super) struct Column {
    pub(super) all_calls: u64,
    pub(super) busiest: Calls,
    /// Of its first frame.
    pub(super) map: Option<Map>,
    /// `None` if none of its frames was timed.
    pub(super) times: Option<Times>,
}

impl Column {
    fn merge(&mut self, later: &Self) {
        self.all_calls = self.all_calls.saturating_add(later.all_calls);
        self.times = Times::merged(self.times, later.times);
        if later.busiest.count > self.busiest.count {
            self.busiest = later.busiest;
        }
    }
}

#[derive(Debug)]
pub(super) struct Timeline {
    pub(super) first_frame: u64,
    pub(super) frames: u64,
    pub(super) frames_per_column: u64,
    pub(super) columns: Vec<Column>,
    pub(super) series: Vec<Series>,
    /// The most bytes that were live at a frame's end.
    pub(super) most_live: u64,
    /// Those at the last frame's end.
    pub(super) live: u64,
    /// The last column's times without those of the last frame, which may still be replaced.
    earlier_times: Option<Times>,
}

impl Timeline {
    pub(super) fn new() -> Self {
        let (columns, series) = (Vec::with_capacity(MOST_COLUMNS), Vec::new());
        Self {
            first_frame: 1,
            frames: 0,
            frames_per_column: 1,
            columns,
            series,
            most_live: 0,
            live: 0,
            earlier_times: None,
        }
    }

    pub(super) fn add_series(&mut self, name: &str) {
        // Left to grow, every series would be copied in the same frame.
        let columns = Vec::with_capacity(MOST_COLUMNS);
        self.series.push(Series { name: clip(name, LONGEST_NAME), columns, ..Series::default() });
    }

    /// Adds all that series `from` has had to series `to`, and leaves `from` empty.
    pub(super) fn move_series(&mut self, from: usize, to: usize) {
        let [old, sum] = self.series.get_disjoint_mut([from, to]).expect("they are two series");
        sum.columns.iter_mut().zip(&old.columns).for_each(|(sum, held)| sum.absorb(held));
        sum.total.absorb(&old.total);
        // The two may have had their peaks, and broken their budgets, in different frames or not.
        sum.total.held.peak = sum.columns.iter().map(|held| held.peak).max().unwrap_or(0);
        sum.broken_frames = self.frames.min(sum.broken_frames + old.broken_frames);
        sum.first_broken_frame =
            sum.first_broken_frame.into_iter().chain(old.first_broken_frame).min();
        old.columns.clear();
        *old = Series { columns: std::mem::take(&mut old.columns), ..Series::default() };
        for column in self.columns.iter_mut().filter(|column| column.busiest.culprit == from) {
            column.busiest.culprit = to;
        }
    }

    /// Takes a sample for each series, in order. Only a column's first frame calls `draw_map`.
    pub(super) fn add_frame(&mut self, samples: &[Sample], draw_map: impl FnOnce() -> Option<Map>) {
        let begins_column = self.frames.is_multiple_of(self.frames_per_column);
        if begins_column && self.columns.len() == MOST_COLUMNS {
            merge_pairs(&mut self.columns, Column::merge);
            self.series.iter_mut().for_each(|series| merge_pairs(&mut series.columns, Held::merge));
            self.frames_per_column *= 2;
        }
        let index = (self.frames / self.frames_per_column) as usize;
        let mut calls = Calls { frame: self.first_frame + self.frames, ..Calls::default() };
        let mut live = 0u64;
        for (id, (series, &sample)) in self.series.iter_mut().zip(samples).enumerate() {
            series.add(index, calls.frame, sample);
            live = live.saturating_add(sample.live);
            calls.count = calls.count.saturating_add(sample.calls);
            if sample.calls > calls.culprit_count {
                (calls.culprit, calls.culprit_count) = (id, sample.calls);
            }
        }
        let column = Column { all_calls: calls.count, busiest: calls, map: None, times: None };
        match self.columns.get_mut(index) {
            Some(open) => open.merge(&column),
            None => self.columns.push(Column { map: draw_map(), ..column }),
        }
        (self.most_live, self.live) = (self.most_live.max(live), live);
        self.earlier_times = self.columns[index].times;
        self.frames += 1;
    }

    /// Times the frame that was added last, if there is one, in place of any time that it had.
    pub(super) fn add_time(&mut self, spent: TimeSpent) {
        let Some(column) = self.columns.last_mut() else { return };
        let times = Times::of_frame(self.first_frame + (self.frames - 1), spent);
        column.times = Times::merged(self.earlier_times, Some(times));
    }
}

impl Series {
    pub(super) fn is_idle(&self) -> bool {
        self.total.is_idle()
    }

    fn add(&mut self, column: usize, frame: u64, sample: Sample) {
        self.columns.resize(column + 1, Held::default());
        self.columns[column].merge(&sample.held);
        self.total.held.merge(&sample.held);
        self.total.live = sample.live;
        self.total.calls = self.total.calls.saturating_add(sample.calls);
        if sample.held.broke_budget {
            self.broken_frames += 1;
            self.first_broken_frame.get_or_insert(frame);
        }
    }
}

fn merge_pairs<T>(items: &mut Vec<T>, merge: impl Fn(&mut T, &T)) {
    let mut is_later = false;
    items.dedup_by(|later, earlier| {
        is_later = !is_later;
        if is_later {
            merge(earlier, later);
        }
        is_later
    });
}
