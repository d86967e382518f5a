//! The scoreboard as text for a terminal.

use std::collections::BTreeSet;

use keel_replay::allocators::why_left_out;
use keel_replay::replay::report;

use super::report::{
    GUARD_HEADINGS, GUARDS, HEADINGS, LEGEND, cells, figure, label, quantity, ratio, spread, title,
};
use super::{Error, RowScore, Stop};

const SAMPLES: &str = "A row \"on samples\" played only the start of some recordings, so it will differ from the \
    published one.\nbenches/traces/README.md describes them. Set KEEL_TRACES to play other traces.\n";

/// What a reader of the table must know: its terms, and what is missing from it and why.
pub fn notes(scores: &[RowScore], not_run: &[Error]) -> String {
    let mut out = format!("{}\n", LEGEND.replace(". ", ".\n"));
    if scores.iter().any(|score| score.is_sampled) {
        out += SAMPLES;
    }
    let absent = scores.iter().flat_map(RowScore::cases).flat_map(|case| &case.not_run);
    for peer in BTreeSet::from_iter(absent) {
        out += &format!("{peer} is left out: {}\n", why_left_out(peer));
    }
    out.extend(not_run.iter().map(|error| format!("{error}\n")));
    out
}

/// One line for each row, those that gave no figures last, and then the guards.
pub fn table(scores: &[RowScore], not_run: &[Error]) -> String {
    let (guards, rivalled): (Vec<_>, Vec<_>) = scores.iter().partition(|score| score.is_guard);
    let line = |score: &&RowScore| {
        let (mut cells, case) = (cells(score), score.worst_case());
        cells[1]
            .extend(case.keel.raw_max.map(|raw| format!(" (raw {})", quantity(raw, case.unit))));
        cells.to_vec()
    };
    let stopped = not_run.iter().filter_map(|error| match *error {
        Error::NotRun { row, cause: Stop::Lacks(_) } => Some([row, "not run: see above"]),
        Error::NotRun { row, .. } | Error::BadRow { row, .. } => Some([row, "FAILED: see above"]),
        Error::NoSuchRow { .. } | Error::NoMarkers { .. } => None,
    });
    let stopped = stopped.map(|cells| cells.map(String::from).to_vec());
    let mut out = report::table(HEADINGS, rivalled.iter().map(line).chain(stopped));
    if !guards.is_empty() {
        out += &format!("\n{GUARDS}\n\n{}", report::table(GUARD_HEADINGS, guards.iter().map(line)));
    }
    out
}

/// Every contender's figure in every case.
pub fn details(scores: &[RowScore]) -> String {
    let mut out = String::new();
    for score in scores {
        for case in score.cases() {
            let (ratio, spread, rounds) = (ratio(case.ratio.median), spread(case), case.rounds);
            let basis =
                if rounds == 1 { "1 round".into() } else { format!("{spread}, {rounds} rounds") };
            out += &format!("{}, {}: {ratio} ({basis})\n", score.row, title(case));
            for standing in &case.contenders {
                out += &format!("  {:32} {}\n", label(standing), figure(standing, case.unit));
            }
            out += "\n";
        }
    }
    out
}
