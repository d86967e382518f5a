//! The scoreboard as Markdown for a docs page, and the wording that the terminal shares.

use super::{CaseScore, Error, Role, RowScore, Standing, Unit};

/// The table in a docs page starts after this.
pub const BEGIN_MARKER: &str = "<!-- scoreboard:begin -->";
/// The table in a docs page ends before this.
pub const END_MARKER: &str = "<!-- scoreboard:end -->";
const NO_MARKERS: Error = Error::NoMarkers { wanted: [BEGIN_MARKER, END_MARKER] };

pub(super) const HEADINGS: [&str; 7] =
    ["Row", "Keel", "Best peer", "Ratio", "Spread", "Target", "Result"];
pub(super) const GUARD_HEADINGS: [&str; 7] =
    ["Guard", "Keel", "Against", "Ratio", "Spread", "Target", "Result"];
pub(super) const GUARDS: &str =
    "Guards have no rival. They keep a cost in bounds, and are not counted as wins.";
pub(super) const LEGEND: &str = "Ratio: the best peer's figure divided by Keel's, as the median over the \
    rounds of the row's worst case. Above 1, Keel wins. Spread: the middle half of the rounds. \
    Level: within 3% of the target.";

/// The machine, the table of rows, and that of guards.
pub fn markdown(scores: &[RowScore], machine: &str) -> String {
    let line = |cells: &[String]| {
        let escaped: Vec<_> = cells.iter().map(|cell| escape(cell)).collect();
        format!("| {} |\n", escaped.join(" | "))
    };
    let mut out = format!("Measured on {machine}.\n\n");
    for (is_guard, headings, note) in [(false, HEADINGS, LEGEND), (true, GUARD_HEADINGS, GUARDS)] {
        let of_kind = scores.iter().filter(|score| score.is_guard == is_guard);
        let lines = String::from_iter(of_kind.map(|score| line(&cells(score))));
        if !lines.is_empty() {
            out += &line(&headings.map(String::from));
            out += &format!("|---|--:|---|--:|--:|--:|---|\n{lines}\n{note}\n\n");
        }
    }
    out
}

/// `page`, with `table` in place of what stood between the markers.
pub fn splice(page: &str, table: &str) -> Result<String, Error> {
    let (before, rest) = page.split_once(BEGIN_MARKER).ok_or(NO_MARKERS)?;
    let (_, after) = rest.split_once(END_MARKER).ok_or(NO_MARKERS)?;
    Ok(format!("{before}{BEGIN_MARKER}\n{table}\n{END_MARKER}{after}"))
}

/// `value` to about three digits, in the multiple of `unit` that suits it: `1.25 µs`, `340 KiB`.
pub fn quantity(mut value: f64, unit: Unit) -> String {
    let (step, names) = match unit {
        Unit::Nanoseconds => (1000.0, ["ns", "µs", "ms", "s"]),
        Unit::Bytes => (1024.0, ["B", "KiB", "MiB", "GiB"]),
    };
    let mut multiple = 0;
    while value >= step && multiple + 1 < names.len() {
        value /= step;
        multiple += 1;
    }
    let decimals = [1.0, 10.0, 100.0].into_iter().filter(|&limit| value < limit).count();
    format!("{value:.decimals$} {}", names[multiple])
}

pub(super) fn cells(score: &RowScore) -> [String; 7] {
    let case = score.worst_case();
    [
        score.row.to_owned(),
        quantity(case.keel.median, case.unit),
        format!("{} {}", case.best_peer.name, quantity(case.best_peer.median, case.unit)),
        ratio(case.ratio.median),
        spread(case),
        format!("{:.2}", score.target),
        result(score),
    ]
}

fn result(score: &RowScore) -> String {
    let case = score.worst_case();
    let verdict = match (score.met(), case.ratio.median >= score.target) {
        (true, _) => "met",
        _ if score.is_level() => "level",
        (false, true) => "missed: a case is below its floor",
        (false, false) => "missed",
    };
    let source = if score.is_sampled { ", on samples" } else { "" };
    match case.not_run.join(", ") {
        absent if absent.is_empty() => format!("{verdict}{source}"),
        absent => format!("{verdict}{source} ({absent} not run)"),
    }
}

pub(super) fn title(case: &CaseScore) -> String {
    match case.floor {
        Some(floor) if case.ratio.median < floor => {
            format!("{}, below its floor of {floor}", case.case)
        }
        _ => case.case.clone(),
    }
}

/// Rounds down, so that a narrow miss never reads as the target.
pub(super) fn ratio(ratio: f64) -> String {
    if ratio >= 100.0 {
        return ratio.floor().to_string();
    }
    format!("{:.2}", (ratio * 100.0).next_up().floor() / 100.0)
}

pub(super) fn spread(case: &CaseScore) -> String {
    format!("{}-{}", ratio(case.ratio.low), ratio(case.ratio.high))
}

pub(super) fn label(standing: &Standing) -> String {
    match standing.role {
        Role::Keel => format!("{} (Keel)", standing.name),
        Role::Peer => standing.name.to_owned(),
        Role::Shown => format!("{} (shown only)", standing.name),
    }
}

pub(super) fn figure(standing: &Standing, unit: Unit) -> String {
    let median = quantity(standing.median, unit);
    match standing.raw_max {
        Some(raw_max) => format!("{median}, raw maximum {}", quantity(raw_max, unit)),
        None => median,
    }
}

/// Names such as `Pool<T>` would otherwise be read as HTML.
fn escape(cell: &str) -> String {
    cell.replace('|', "\\|").replace('<', "\\<")
}

#[cfg(test)]
mod tests {
    use super::super::score::tests::reporting;
    use super::super::{Case, Row};
    use super::*;

    #[test]
    fn a_narrow_miss_does_not_read_as_the_target() {
        let case = Case::new("work").keel("ours", reporting(&[1000.0]));
        let row = Row::new("row", 1.0).case(case.peer("Peer<T>", reporting(&[999.0])));
        let table = markdown(&[RowScore::measure(&row).unwrap()], "a machine");
        let line = "| row | 1.00 µs | Peer\\<T> 999 ns | 0.99 | 0.99-0.99 | 1.00 | level |";
        assert!(table.contains(line), "{table}");
    }

    #[test]
    fn a_guard_has_a_table_of_its_own_and_only_3_percent_count_as_level() {
        let score = |row: Row| {
            let case = Case::new("work").keel("ours", reporting(&[100.0]));
            RowScore::measure(&row.case(case.peer("peer", reporting(&[96.0])))).unwrap()
        };
        let page = markdown(&[Row::guard("kept", 0.9), Row::new("raced", 1.0)].map(score), "");
        let (rows, guards) = page.split_once("| Guard |").unwrap();
        assert!(rows.contains("| 1.00 | missed |") && !rows.contains("kept"), "{page}");
        assert!(guards.contains("| kept | 100 ns | peer 96.0 ns |"), "{page}");
    }

    #[test]
    fn quantities_take_the_multiple_that_suits_them() {
        assert_eq!(quantity(0.25, Unit::Nanoseconds), "0.250 ns");
        assert_eq!(quantity(12_340_000.0, Unit::Nanoseconds), "12.3 ms");
        assert_eq!(quantity(1536.0, Unit::Bytes), "1.50 KiB");
    }

    #[test]
    fn splicing_replaces_only_what_is_between_the_markers() {
        let page = |table| format!("above\n{BEGIN_MARKER}\n{table}\n{END_MARKER}\nbelow\n");
        assert_eq!(splice(&page("old"), "new"), Ok(page("new")));
        assert_eq!(splice(&format!("{END_MARKER}{BEGIN_MARKER}"), "new"), Err(NO_MARKERS));
    }
}
