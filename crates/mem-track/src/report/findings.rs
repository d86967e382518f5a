//! What a reader should know first, in sentences: what keeps growing, what allocates in each frame,
//! and which budget is near.
//!
//! The first tenth of the frames is taken to be loading, and is left out of the first two.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Display};

use super::json::{self, or_null, text};
use super::stacks::{Change, Line, Stacks, Track};
use super::timeline::{Series, Timeline};
use super::{LONGEST_NAME, clip};

const MOST_OF_A_KIND: usize = 3;
/// Fewer frames than this show no course of time.
const FEWEST_FRAMES: u64 = 8;
/// A budget is near once this many hundredths of it were used.
const NEAR: u128 = 80;
/// Writing this many bytes takes about as long as a heap call does.
const BYTES_PER_CALL: u64 = 1024;

#[derive(Debug)]
pub(super) struct Finding {
    /// The word that the page puts before it.
    pub(super) kind: &'static str,
    pub(super) sentence: String,
    /// The frame in which a budget was first broken, or nearest.
    frame: Option<u64>,
}

impl Finding {
    pub(super) fn json(&self) -> impl Display {
        fmt::from_fn(|f| {
            let (kind, sentence) = (text(self.kind), text(&self.sentence));
            json::object(
                f,
                &[("kind", &kind), ("text", &sentence), ("frame", &or_null(self.frame))],
            )
        })
    }
}

/// The worst of each kind comes first, and then the others.
pub(super) fn find(timeline: &Timeline, stacks: Option<&Stacks>) -> Vec<Finding> {
    let culprits = stacks.map(Culprit::all).unwrap_or_default();
    let window = stacks
        .filter(|_| timeline.frames >= FEWEST_FRAMES)
        .and_then(|stacks| Window::of(stacks, timeline));
    let mut kinds = match &window {
        Some(window) => [window.growing(&culprits), window.churning(&culprits)],
        None => without_frames(&culprits),
    };
    // Not every block that a tag counts is sampled, and a trace has no stacks.
    let is_explained = |series: &Series| {
        let grows =
            |it: &&Culprit<'_>| window.as_ref().is_some_and(|window| window.growth(it).is_some());
        culprits.iter().filter(grows).any(|it| it.tag.unwrap_or("(untagged)") == series.name)
    };
    kinds[0].extend(growing_tags(timeline, is_explained));
    if stacks.is_none() {
        kinds[1] = churning_tags(timeline);
    }
    let [growing, churning] = kinds;
    let mut kinds = [growing, churning, budgets(timeline)].map(Vec::into_iter);
    let mut findings = Vec::from_iter(kinds.iter_mut().flat_map(Iterator::next));
    findings.extend(kinds.into_iter().flat_map(|rest| rest.take(MOST_OF_A_KIND - 1)));
    findings
}

/// All the stacks that begin at one line, under one tag.
struct Culprit<'a> {
    line: &'a Line,
    tag: Option<&'a str>,
    is_direct: bool,
    /// One for each moment.
    changes: Vec<Change>,
}

impl<'a> Culprit<'a> {
    fn all(stacks: &'a Stacks) -> Vec<Self> {
        let mut by_line = BTreeMap::new();
        for Track { tag, stack, is_direct, changes } in &stacks.tracks {
            let Some(line) = stack.first() else { continue };
            let (tag, is_direct) = (tag.as_deref(), *is_direct);
            let culprit = by_line.entry((line, tag, is_direct)).or_insert_with(|| Self {
                line,
                tag,
                is_direct,
                changes: vec![Change::default(); stacks.moments.len()],
            });
            changes.iter().for_each(|&(at, it)| culprit.changes[at] = culprit.changes[at] + it);
        }
        by_line.into_values().collect()
    }

    fn sum(&self, moments: std::ops::Range<usize>) -> Change {
        self.changes[moments].iter().fold(Change::default(), |sum, &change| sum + change)
    }
}

impl Display for Culprit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.line.place.as_str(), self.line.function.as_str()) {
            (name, "") | ("", name) => f.write_str(name)?,
            (place, function) => write!(f, "{place} ({function})")?,
        }
        self.tag.map_or(Ok(()), |tag| write!(f, " under “{}”", clip(tag, LONGEST_NAME)))
    }
}

/// The moments from the end of loading to the last frame.
struct Window {
    /// Indices of moments.
    first: usize,
    last: usize,
    /// The frames' numbers, from `first` to `last`.
    numbers: Vec<u64>,
}

impl Window {
    fn of(stacks: &Stacks, timeline: &Timeline) -> Option<Self> {
        let frames = Vec::from_iter(stacks.moments.iter().map_while(|moment| moment.frames()));
        let (first, last) =
            (frames.partition_point(|&it| it <= timeline.frames / 10), frames.len() - 1);
        let number = |at: usize| timeline.first_frame + (frames[at] - 1);
        (first < last).then(|| Self { first, last, numbers: (first..=last).map(number).collect() })
    }

    /// If the culprit keeps growing: what it held at either end of that, and in which frames.
    fn growth(&self, culprit: &Culprit<'_>) -> Option<([i64; 2], [u64; 2])> {
        let live =
            Vec::from_iter(culprit.changes[..=self.last].iter().scan(0i64, |live, change| {
                *live = live.saturating_add(change.live);
                Some(*live)
            }));
        let live = before_teardown(&live[self.first..]);
        let ends = [0, live.len() - 1];
        keeps_growing(live).then(|| (ends.map(|at| live[at]), ends.map(|at| self.numbers[at])))
    }

    fn growing(&self, culprits: &[Culprit<'_>]) -> Vec<Finding> {
        let grown = culprits.iter().filter_map(|culprit| Some((culprit, self.growth(culprit)?)));
        let mut grown = Vec::from_iter(grown);
        grown.sort_by_key(|&(_, ([before, after], _))| before.saturating_sub(after));
        grown.iter().map(|&(culprit, (held, frames))| growth(culprit, held, frames)).collect()
    }

    /// The program's own lines come first, since those are the ones that it can change.
    fn churning(&self, culprits: &[Culprit<'_>]) -> Vec<Finding> {
        let steps = self.last - self.first;
        let frames = self.numbers[steps] - self.numbers[0];
        let churn = |culprit: &Culprit<'_>| {
            let parts = steps.min(4);
            let edge = |part: usize| self.first + 1 + steps * part / parts;
            let busy =
                (0..parts).filter(|&it| culprit.sum(edge(it)..edge(it + 1)).allocations != 0);
            let all = culprit.sum(edge(0)..edge(parts));
            let is_leak =
                self.growth(culprit).is_some() && all.live.unsigned_abs() >= all.bytes / 4;
            (4 * busy.count() >= 3 * parts && all.allocations >= frames.div_ceil(2) && !is_leak)
                .then_some(all)
        };
        let mut busy = Vec::from_iter(culprits.iter().filter_map(|it| Some((it, churn(it)?))));
        busy.sort_by_key(|(culprit, all)| Reverse((culprit.is_direct, cost(all))));
        let describe = |&(culprit, all): &(&Culprit<'_>, Change)| {
            let [calls, size] = [all.allocations, all.bytes].map(|sum| sum as f64 / frames as f64);
            let how = if culprit.is_direct { "" } else { ", in a library" };
            let (calls, size) = (times(calls), bytes(size));
            let sentence =
                format!("{culprit} allocates in each frame{how}: about {calls}, for {size}.");
            Finding { kind: "Churn", sentence, frame: None }
        };
        busy.iter().map(describe).collect()
    }
}

fn cost(change: &Change) -> u64 {
    change.allocations.saturating_add(change.bytes / BYTES_PER_CALL)
}

/// Ends the figures at the highest of their last twentieth. A program frees much as it
/// ends, and that is no proof that it had no leak.
fn before_teardown(live: &[i64]) -> &[i64] {
    let late = live.len().saturating_sub(live.len() / 20 + 2)..live.len();
    &live[..late.max_by_key(|&at| live[at]).map_or(0, |at| at + 1)]
}

/// Whether these figures reach new heights again and again, until late, and never fall by much. A load
/// is one step, a cache levels off, and an estimate of a steady heap falls as far as it rises.
fn keeps_growing(live: &[i64]) -> bool {
    let [start, .., end] = *live else { return false };
    let (mut highest, mut deepest_fall, mut heights) = (start, 0, Vec::new());
    for (at, &now) in live.iter().enumerate() {
        heights.extend((now > highest).then_some(at));
        highest = highest.max(now);
        deepest_fall = deepest_fall.max(highest.saturating_sub(now));
    }
    let [first, _, .., last] = heights[..] else { return false };
    let (gain, late_gain) =
        (end.saturating_sub(start), end.saturating_sub(live[live.len() * 2 / 5]));
    gain / 4 > deepest_fall && late_gain >= gain / 4 && 4 * (last - first) >= live.len()
}

fn growth(who: impl Display, held: [i64; 2], [from, to]: [u64; 2]) -> Finding {
    let each = bytes(held[1].saturating_sub(held[0]) as f64 / (to - from).max(1) as f64);
    let ([before, after], [from, end]) = (held.map(|it| bytes(it as f64)), [from, to].map(count));
    let sentence = format!(
        "{who} keeps growing: from {before} in frame {from} to {after} in frame {end}, or about \
         {each} a frame."
    );
    Finding { kind: "Growth", sentence, frame: None }
}

/// For a run that has hardly any frames: the lines that hold and allocate the most.
fn without_frames(culprits: &[Culprit<'_>]) -> [Vec<Finding>; 2] {
    let mut sums = Vec::from_iter(culprits.iter().map(|it| (it, it.sum(0..it.changes.len()))));
    sums.sort_by_key(|(_, all)| Reverse(all.live));
    let holding = sums.iter().filter(|(_, all)| all.live > 0).map(|(culprit, all)| {
        let sentence = format!("{culprit} still holds about {}.", bytes(all.live as f64));
        Finding { kind: "Held", sentence, frame: None }
    });
    let holding = holding.collect();
    sums.retain(|(_, all)| all.allocations > 1 && all.live.unsigned_abs() < all.bytes / 4);
    sums.sort_by_key(|(culprit, all)| Reverse((culprit.is_direct, cost(all))));
    let churning = sums.iter().map(|(culprit, all)| {
        let (calls, size) = (times(all.allocations as f64), bytes(all.bytes as f64));
        let sentence =
            format!("{culprit} allocated about {calls}, for {size}, and freed most of it.");
        Finding { kind: "Churn", sentence, frame: None }
    });
    [holding, churning.collect()]
}

fn growing_tags(timeline: &Timeline, is_explained: impl Fn(&Series) -> bool) -> Vec<Finding> {
    let columns = timeline.columns.len();
    let frame = |column: usize| timeline.first_frame + column as u64 * timeline.frames_per_column;
    let grown =
        timeline.series.iter().filter(|series| !is_explained(series)).filter_map(|series| {
            let peaks = series.columns.iter().skip(columns / 10);
            let peaks = Vec::from_iter(peaks.map(|held| held.peak.try_into().unwrap_or(i64::MAX)));
            let peaks = before_teardown(&peaks);
            keeps_growing(peaks)
                .then(|| (series, [peaks[0], peaks[peaks.len() - 1]], peaks.len() - 1))
        });
    let mut grown = Vec::from_iter(grown);
    grown.sort_by_key(|&(_, [before, after], _)| before - after);
    let describe = |&(series, held, length): &(&Series, _, usize)| {
        growth(
            format_args!("Tag “{}”", series.name),
            held,
            [columns / 10, columns / 10 + length].map(frame),
        )
    };
    grown.iter().map(describe).collect()
}

/// The tag that makes the most calls in most of the frames, if there is one.
fn churning_tags(timeline: &Timeline) -> Vec<Finding> {
    let played = &timeline.columns[timeline.columns.len().div_ceil(10)..];
    let mut by_tag = BTreeMap::<_, Vec<u64>>::new();
    for column in played.iter().filter(|column| column.all_calls >= timeline.frames_per_column) {
        by_tag.entry(column.busiest.culprit).or_default().push(column.busiest.culprit_count);
    }
    let usual = by_tag.into_iter().filter(|(_, calls)| 2 * calls.len() > played.len());
    let describe = |(series, mut calls): (usize, Vec<u64>)| {
        calls.sort_unstable();
        let (name, calls) = (&timeline.series[series].name, times(calls[calls.len() / 2] as f64));
        let sentence = format!("Tag “{name}” allocates in each frame: about {calls}.");
        Finding { kind: "Churn", sentence, frame: None }
    };
    usual.map(describe).collect()
}

/// Those that were broken, and then the nearest.
fn budgets(timeline: &Timeline) -> Vec<Finding> {
    let near = timeline.series.iter().filter_map(|series| {
        let columns = series.columns.iter().enumerate().filter_map(|(column, held)| {
            let hundredths = u128::from(held.peak) * 100 / u128::from(held.budget?.max(1));
            Some((held.broke_budget, hundredths, Reverse(column), held.peak, held.budget?))
        });
        columns.max().filter(|worst| worst.0 || worst.1 >= NEAR).map(|worst| (worst, series))
    });
    let mut near = Vec::from_iter(near);
    near.sort_by_key(|&(worst, _)| Reverse(worst));
    let findings = near.into_iter().map(|((_, hundredths, Reverse(column), peak, budget), series)| {
        let (name, peak, budget) = (&series.name, bytes(peak as f64), bytes(budget as f64));
        let sentence = match (series.first_broken_frame, series.broken_frames) {
            (Some(first), frames) => format!(
                "Tag “{name}” broke its budget of {budget} in {} frame{}, first in frame {}, and \
                 held up to {peak}.",
                count(frames),
                if frames == 1 { "" } else { "s" },
                count(first)
            ),
            _ => format!("Tag “{name}” is near its budget of {budget}: it held {peak}, or {hundredths}%."),
        };
        let fullest = timeline.first_frame + column as u64 * timeline.frames_per_column;
        Finding { kind: "Budget", sentence, frame: series.first_broken_frame.or(Some(fullest)) }
    });
    findings.collect()
}

/// With commas, as the page's scripts write numbers.
fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

fn times(calls: f64) -> String {
    match calls.round() as u64 {
        ..=1 => "once".to_owned(),
        calls => format!("{} times", count(calls)),
    }
}

/// To three digits, as the page's scripts write sizes.
fn bytes(size: f64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let power = ((size.max(1.0).log2() / 10.0) as usize).min(UNITS.len() - 1);
    let scaled = size.max(0.0) / 1024f64.powi(power as i32);
    let step = if scaled < 10.0 {
        100.0
    } else if scaled < 100.0 {
        10.0
    } else {
        1.0
    };
    format!("{} {}", (scaled * step).round() / step, UNITS[power])
}

#[cfg(test)]
mod tests {
    use test_support::{Random, seed};

    use super::*;

    #[test]
    fn leaks_keep_growing_and_loads_caches_and_noise_do_not() {
        let grows = |live: fn(i64) -> i64| {
            keeps_growing(before_teardown(&Vec::from_iter((12..128).map(live))))
        };
        assert!(grows(|at| 100 * at), "a steady leak");
        assert!(grows(|at| (at as u64).next_power_of_two() as i64), "a vector that doubles");
        assert!(grows(|at| (at - 80).max(0)), "a leak that begins late");
        assert!(grows(|at| 100 * at + at % 3 * 900), "a leak among blocks that come and go");
        assert!(grows(|at| at % 126), "a leak that is freed at exit");
        assert!(!grows(|at| (at - 70).clamp(0, 5)), "a load");
        assert!(!grows(|at| at.min(55)), "a cache");
        assert!(!grows(|at| at % 32), "levels");
        assert!(!grows(|_| 7) && !keeps_growing(&[]) && !keeps_growing(&[1, 2]));

        let mut random = Random::new(seed(1));
        for _ in 0..if cfg!(miri) { 1 } else { 100 } {
            assert!(
                !keeps_growing(before_teardown(&[(); 116].map(|()| 1024 * random.below(8) as i64))),
                "noise"
            );
        }
    }
}
