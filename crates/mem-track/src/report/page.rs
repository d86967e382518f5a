//! Writes the HTML file. Figures and names go in as JSON, and the scripts add names as text only.

use std::cmp::Reverse;
use std::fmt::{self, Display};
use std::io::{self, BufWriter, Write};

use super::findings::{self, Finding};
use super::json::{self, list, or_null, text};
use super::lifetimes::Lifetimes;
use super::map::Map;
use super::stacks::Stacks;
use super::timeline::{Column, Series, Timeline};
use super::times::Times;
use super::{LONGEST_NAME, clip};
use crate::breakdown::Breakdown;

/// The tags that get a chart of their own. The rest are listed, and charted as one.
const MOST_CHARTED: usize = 32;
/// The tags that a breakdown names.
const MOST_SUMMED: usize = 12;

pub(super) struct Page<'a> {
    pub(super) title: &'a str,
    pub(super) notes: &'a [String],
    pub(super) timeline: &'a Timeline,
    /// `None` if heap calls could not be seen.
    pub(super) lifetimes: Option<&'a Lifetimes>,
    /// `None` if there were no samples to take.
    pub(super) stacks: Option<&'a Stacks>,
    /// Each with its frame's number, or with `None` if it is from the time of writing.
    pub(super) sums: &'a [(Option<u64>, Breakdown)],
}

impl<'a> Page<'a> {
    /// A page with nothing but the frames.
    pub(super) fn new(title: &'a str, timeline: &'a Timeline) -> Self {
        Self { title, notes: &[], timeline, lifetimes: None, stacks: None, sums: &[] }
    }
}

impl Page<'_> {
    pub(super) fn write(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        write!(
            out,
            include_str!("page/page.html"),
            style = include_str!("page/style.css"),
            data = self.json(),
            script = concat!(
                include_str!("page/common.js"),
                include_str!("page/times.js"),
                include_str!("page/memory.js"),
                include_str!("page/calls.js"),
                include_str!("page/lifetimes.js"),
                include_str!("page/map.js"),
                include_str!("page/findings.js"),
                include_str!("page/stacks.js"),
                include_str!("page/main.js"),
            ),
        )?;
        out.flush()
    }

    fn json(&self) -> impl Display {
        let Timeline { series, columns, .. } = self.timeline;
        let mut ranked: Vec<usize> = (0..series.len()).collect();
        ranked.retain(|&id| !series[id].is_idle());
        ranked
            .sort_by_key(|&id| Reverse((series[id].broken_frames > 0, series[id].total.held.peak)));

        let findings = findings::find(self.timeline, self.stacks);

        fmt::from_fn(move |f| {
            let tags = ranked.iter().enumerate();
            let tags = tags.map(|(rank, &id)| tag(id, &series[id], rank < MOST_CHARTED));
            let rest = |column: usize| {
                let held = ranked.iter().skip(MOST_CHARTED).map(|&id| series[id].columns[column]);
                let peak = held.clone().map(|held| held.peak).fold(0, u64::saturating_add);
                (peak, u8::from(held.clone().any(|held| held.broke_budget)))
            };
            let maps = columns.iter().map(|column| column.map.as_ref());
            let is_used = maps.clone().flatten().any(|map| !map.is_unused());
            let maps = is_used.then(|| list(maps.map(|map| or_null(map.map(Map::json)))));
            let times = columns.iter().map(|column| column.times.map(Times::json));
            let times = times.clone().any(|it| it.is_some()).then(|| list(times.map(or_null)));
            json::object(
                f,
                &[
                    ("title", &text(self.title)),
                    ("notes", &list(self.notes.iter().map(|note| text(note)))),
                    ("findings", &list(findings.iter().map(Finding::json))),
                    ("stacks", &or_null(self.stacks.map(Stacks::json))),
                    ("sums", &list(self.sums.iter().map(sums))),
                    ("firstFrame", &self.timeline.first_frame),
                    ("frames", &self.timeline.frames),
                    ("framesPerColumn", &self.timeline.frames_per_column),
                    ("mostLive", &self.timeline.most_live),
                    ("times", &or_null(times)),
                    ("tags", &list(tags)),
                    ("restPeaks", &list((0..columns.len()).map(|column| rest(column).0))),
                    ("restBroken", &list((0..columns.len()).map(|column| rest(column).1))),
                    ("calls", &or_null(self.lifetimes.map(|_| list(columns.iter().map(calls))))),
                    ("lifetimes", &or_null(self.lifetimes.map(Lifetimes::json))),
                    ("maps", &or_null(maps)),
                ],
            )
        })
    }
}

fn tag(id: usize, series: &Series, is_charted: bool) -> impl Display {
    fmt::from_fn(move |f| {
        let (total, held) = (series.total, series.columns.iter());
        let peaks = is_charted.then(|| list(held.clone().map(|held| held.peak)));
        let has_budget = is_charted && held.clone().any(|held| held.budget.is_some());
        let budgets = has_budget.then(|| list(held.clone().map(|held| or_null(held.budget))));
        let broken = has_budget.then(|| list(held.map(|held| u8::from(held.broke_budget))));
        json::object(
            f,
            &[
                ("id", &id),
                ("name", &text(&series.name)),
                ("peak", &total.held.peak),
                ("live", &total.live),
                ("calls", &total.calls),
                ("budget", &or_null(total.held.budget)),
                ("brokenFrames", &series.broken_frames),
                ("firstBroken", &or_null(series.first_broken_frame)),
                ("peaks", &or_null(peaks)),
                ("budgets", &or_null(budgets)),
                ("broken", &or_null(broken)),
            ],
        )
    })
}

fn sums((frame, all): &(Option<u64>, Breakdown)) -> impl Display {
    fmt::from_fn(move |f| {
        let row = |name: &str, bytes: &dyn Display| format!("[{},{bytes}]", text(name));
        let parts = list(all.parts().map(|(name, bytes)| row(name, &bytes)));
        let tags = all.tags.iter().take(MOST_SUMMED);
        let tags = list(tags.map(|(tag, live)| row(&clip(&tag.to_string(), LONGEST_NAME), live)));
        let (frame, is_resident) = (or_null(*frame), all.resident.is_some());
        json::object(
            f,
            &[("frame", &frame), ("isResident", &is_resident), ("parts", &parts), ("tags", &tags)],
        )
    })
}

fn calls(column: &Column) -> impl Display {
    fmt::from_fn(|f| {
        json::object(
            f,
            &[
                ("all", &column.all_calls),
                ("most", &column.busiest.count),
                ("frame", &column.busiest.frame),
                ("tag", &column.busiest.culprit),
                ("byTag", &column.busiest.culprit_count),
            ],
        )
    })
}
