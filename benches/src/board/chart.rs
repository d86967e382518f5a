//! The scoreboard as a picture: a bar for every row that has a rival, best first, in two columns.

use super::RowScore;
use super::report::ratio;

const LINE: f64 = 19.0;
const TOP: f64 = 34.0;
const COLUMN: f64 = 500.0;
/// Where a ratio of 1 lies in its column.
const AXIS: f64 = 290.0;
const DOUBLING: f64 = 50.0;
/// Bars end at these ratios. Their labels do not.
const SHOWN: (f64, f64) = (0.5, 4.0);
pub(super) const WIN: &str = "#2166ac";
pub(super) const LOSS: &str = "#d6602b";

/// An SVG file.
pub fn svg(scores: &[RowScore]) -> String {
    let mut scores = Vec::from_iter(scores.iter().filter(|score| !score.is_guard));
    scores.sort_by(|a, b| b.worst_case().ratio.median.total_cmp(&a.worst_case().ratio.median));
    let lines = scores.len().div_ceil(2).max(1);
    let (width, height) = (2.0 * COLUMN, TOP + LINE * lines as f64 + 6.0);
    let mut out = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="#222">
<rect width="{width}" height="{height}" fill="#fff"/>
<text x="10" y="19">The best peer's time or memory divided by Keel's, on a log scale up to {}. <tspan fill="{WIN}">Above 1, Keel wins.</tspan> <tspan fill="{LOSS}">Below, it loses.</tspan> A tick marks the target.</text>
"##,
        SHOWN.1
    );
    for (place, score) in scores.into_iter().enumerate() {
        out += &bar(score, COLUMN * (place / lines) as f64, TOP + LINE * (place % lines) as f64);
    }
    out + "</svg>\n"
}

fn bar(score: &RowScore, x: f64, y: f64) -> String {
    let case = score.worst_case();
    let (end, target) = (position(case.ratio.median), position(score.target));
    let (left, length) = (end.min(AXIS), (end - AXIS).abs().max(1.0));
    let colour = if case.ratio.median >= 1.0 { WIN } else { LOSS };
    // What follows a comma is the peer's settings.
    let peer = escape(case.best_peer.name.split(',').next().unwrap_or_default());
    let mut label = ratio(case.ratio.median);
    if score.is_sampled {
        label += " on samples";
    }
    let (tick, reach) = if score.target <= SHOWN.1 {
        (format!(r##"<path d="M{target:.1} -1v15" stroke="#222"/>"##), end.max(target))
    } else {
        label += &format!(" (target {})", score.target);
        (String::new(), end)
    };
    format!(
        r##"<g transform="translate({x} {y})"><text x="10" y="11">{} <tspan fill="#666">vs {peer}</tspan></text><rect x="{left:.1}" width="{length:.1}" height="13" fill="{colour}"/>{tick}<text x="{:.1}" y="11">{label}</text></g>
"##,
        score.row,
        reach.max(AXIS) + 4.0,
    )
}

pub(super) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

fn position(ratio: f64) -> f64 {
    AXIS + DOUBLING * ratio.clamp(SHOWN.0, SHOWN.1).log2()
}

#[cfg(test)]
mod tests {
    use super::super::score::tests::reporting;
    use super::super::{Case, Row};
    use super::*;

    #[test]
    fn a_win_comes_first_and_points_right_and_a_loss_points_left() {
        let score = |row, target, peer| {
            let case = Case::new("work").keel("ours", reporting(&[2.0]));
            let case = case.peer("Box<T>, tuned", reporting(peer));
            RowScore::measure(&Row::new(row, target).case(case)).unwrap()
        };
        let svg = svg(&[score("slower", 1.0, &[1.0]), score("faster", 500.0, &[200.0])]);
        let [win, loss] = Vec::from_iter(svg.split("<g ").skip(1))[..] else { panic!("{svg}") };
        for part in
            ["faster", r#"x="290.0" width="100.0""#, WIN, ">100 (target 500)<", "Box&lt;T><"]
        {
            assert!(win.contains(part), "{part} is not in {win}");
        }
        for part in ["slower", r#"x="240.0" width="50.0""#, LOSS, ">0.50<", "M290.0 "] {
            assert!(loss.contains(part), "{part} is not in {loss}");
        }
    }
}
