//! The standings for people.

use indicatif::{HumanBytes, HumanCount};

use super::Metric;
use crate::replay::WorstTimes;
use crate::replay::standings::fresh_starts;
use crate::replay::{Figures, Standing, Workload};

/// The trace's name and totals.
pub fn heading(name: &str, workload: &Workload) -> String {
    let Workload { plan, summary, .. } = workload;
    format!(
        "{name}\noperations: {}   frames: {}   threads: {} ({})   peak live: {}\n",
        HumanCount(summary.operations),
        HumanCount(summary.frames),
        summary.threads,
        if plan.on_threads { "played as recorded" } else { "played as one" },
        HumanBytes(summary.peak_bytes),
    )
}

/// How to read the table, and then the table: each contender's figures, and Keel's ratios.
pub fn text(workload: &Workload, standings: &[Standing]) -> String {
    let header = ["", "time/op", "worst op (raw)", "worst frame (raw)", "peak memory"];
    let rows = standings.iter().flat_map(|standing| {
        let figures = match &standing.outcome {
            Ok(figures) => [&[label(standing)][..], &cells(figures)].concat(),
            Err(why) => vec![label(standing), why.clone()],
        };
        [figures].into_iter().chain(ratio_row(standing, standings))
    });
    format!("\nSTANDINGS\n{}\n{}", notes(workload, standings), table(header, rows))
}

fn notes(workload: &Workload, standings: &[Standing]) -> String {
    let Workload { plan, frame_share, .. } = workload;
    let mut notes = String::new();
    if standings.iter().any(|standing| Metric::Time.ratio(standing, standings).is_some()) {
        notes += "A ratio is the best peer's figure divided by Keel's: above 1, Keel wins.\n";
    }
    if standings.iter().any(|standing| standing.contender.knows_lifetimes) {
        notes += &format!(
            "* Knows lifetimes ahead, as a game's author does and a general allocator cannot: blocks freed\n  \
             within their frame go to a frame allocator of {} while they fit ({:.0}% of all blocks).\n  \
             A row without * is compared only with peers without it.\n",
            HumanBytes(plan.frame_budget),
            frame_share * 100.0,
        );
    }
    if standings.iter().any(|standing| standing.contender.moves_blocks) {
        notes += &format!(
            "keel-heap zeroes every block, and ends each frame with a step of at most {}\n\
             (--step-budget). The step is timed with its frame, and counts as an op for the worst op.\n",
            HumanBytes(plan.step_bytes),
        );
    }
    if standings.iter().any(|standing| !standing.contender.keeps_contents) {
        notes +=
            "no-allocator does nothing: its time is the player's own, which every row includes.\n";
    }
    if plan.on_threads {
        notes += "One thread runs at a time, and the hand-over to the next is not timed.\n";
    }
    if let Some(figures) = standings.iter().find_map(|standing| standing.outcome.as_ref().ok()) {
        let rounds = figures.rounds.len();
        notes += &format!(
            "Time and memory: median of {rounds}. Worst: each one's minimum over {} from a fresh start; raw is\n\
             the longest seen. The first frame is left out of the worst frame. Times include writing to\n\
             each page of each block, except the worst op, which is the allocator's call alone.\n",
            fresh_starts(rounds),
        );
    }
    notes + &format!("Heaps of fixed size have {} (--capacity).\n", HumanBytes(plan.capacity))
}

fn label(standing: &Standing) -> String {
    let mark = if standing.contender.knows_lifetimes { " *" } else { "" };
    format!("{}{mark}", standing.contender.name)
}

fn cells(figures: &Figures) -> [String; 4] {
    let worst = |times: WorstTimes| format!("{} ({})", time(times.worst), time(times.raw_max));
    [
        time(figures.time_per_operation()),
        figures.worst_operation.map_or("not measured".into(), worst),
        figures.worst_frame.map_or("under 2 frames".into(), worst),
        figures
            .peak_bytes
            .map_or("not measured".into(), |bytes| HumanBytes(bytes as u64).to_string()),
    ]
}

fn ratio_row(standing: &Standing, all: &[Standing]) -> Option<Vec<String>> {
    Metric::Time.ratio(standing, all)?;
    let cells = Metric::ALL.map(|metric| {
        let Some(ratio) = metric.ratio(standing, all) else { return "-".into() };
        let spread = ratio.spread.map(|[low, high]| format!(" ({low:.2}-{high:.2})"));
        format!("{:.2}{} {}", ratio.value, spread.unwrap_or_default(), ratio.peer)
    });
    Some([&["  ratio".to_owned()][..], &cells].concat())
}

pub(super) fn time(nanoseconds: f64) -> String {
    match nanoseconds {
        ..1e3 => format!("{nanoseconds:.1} ns"),
        ..1e6 => format!("{:.1} µs", nanoseconds / 1e3),
        _ => format!("{:.1} ms", nanoseconds / 1e6),
    }
}

/// Rows in aligned columns. The last cell of a short row runs on, and widens no column.
pub fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = Vec<String>>) -> String {
    let rows = Vec::from_iter([header.map(String::from).to_vec()].into_iter().chain(rows));
    let width = |column: usize| {
        let sized = rows.iter().filter(|row| column == 0 || row.len() == header.len());
        sized.map(|row| row[column].chars().count()).max().unwrap_or(0)
    };
    let line = |row: &Vec<String>| {
        let cells =
            row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column)));
        format!("{}\n", Vec::from_iter(cells).join("   ").trim_end())
    };
    rows.iter().map(line).collect()
}
