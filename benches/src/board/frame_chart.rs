//! Frame times as a picture: a small plot for each trace, with Keel's line over a peer's.

use super::Unit;
use super::chart::{LOSS as PEER, WIN as KEEL, escape};
use super::report::quantity;

const COLUMNS: usize = 3;
const TOP: f64 = 30.0;
/// The width and height of the room for one plot, and of the plot in it.
const CELL: (f64, f64) = (333.0, 160.0);
const PLOT: (f64, f64) = (313.0, 110.0);

/// The nanoseconds of each frame of one trace.
#[derive(Debug)]
pub struct Frames {
    /// The trace's name.
    pub trace: String,
    /// On Keel.
    pub keel: Vec<f32>,
    /// On the peer.
    pub peer: Vec<f32>,
}

/// An SVG file. Each plot has a linear scale of its own, from 0 to its slowest frame.
pub fn svg(peer: &str, traces: &[Frames]) -> String {
    let width = CELL.0 * COLUMNS as f64;
    let height = TOP + CELL.1 * traces.len().div_ceil(COLUMNS) as f64;
    let mut out = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="#222">
<rect width="{width}" height="{height}" fill="#fff"/>
<text x="10" y="19">The time that each frame takes to allocate, write and free its memory, on <tspan fill="{KEEL}">Keel</tspan> and on <tspan fill="{PEER}">{}</tspan>. Lower is better. Each plot runs from 0 to its slowest frame.</text>
"##,
        escape(peer)
    );
    for (place, frames) in traces.iter().enumerate() {
        let (x, y) = (CELL.0 * (place % COLUMNS) as f64, TOP + CELL.1 * (place / COLUMNS) as f64);
        out += &format!("<g transform=\"translate({} {y})\">{}</g>\n", x + 10.0, plot(frames));
    }
    out + "</svg>\n"
}

fn plot(Frames { trace, keel, peer }: &Frames) -> String {
    let slowest = |times: &[f32]| f64::from(times.iter().copied().fold(0.0, f32::max));
    let [keels, peers] = [keel, peer].map(|times| quantity(slowest(times), Unit::Nanoseconds));
    let [keel, peer] = [keel, peer].map(|times| points(times, slowest(keel).max(slowest(peer))));
    format!(
        r##"<text y="12" font-weight="bold">{}</text><text y="28">slowest frame: <tspan fill="{KEEL}">{keels}</tspan>, <tspan fill="{PEER}">{peers}</tspan></text><g transform="translate(0 36)" fill="none" stroke-linejoin="round"><path d="M0 0V{}h{}" stroke="#bbb"/><polyline stroke="{PEER}" points="{peer}"/><polyline stroke="{KEEL}" points="{keel}"/></g>"##,
        escape(trace),
        PLOT.1,
        PLOT.0,
    )
}

fn points(times: &[f32], top: f64) -> String {
    let step = PLOT.0 / times.len().saturating_sub(1).max(1) as f64;
    let point = |(frame, &time): (usize, &f32)| {
        let y = PLOT.1 * (1.0 - f64::from(time) / top.max(1.0));
        format!("{:.1},{y:.0}", frame as f64 * step)
    };
    Vec::from_iter(times.iter().enumerate().map(point)).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_lines_share_one_scale_and_a_traces_name_stays_text() {
        let (keel, peer) = (vec![0.0, 1000.0], vec![2000.0, 1000.0]);
        let svg = svg("a peer", &[Frames { trace: "<b>&".to_owned(), keel, peer }]);
        for part in [
            &format!(r#"stroke="{KEEL}" points="0.0,110 313.0,55""#),
            &format!(r#"stroke="{PEER}" points="0.0,0 313.0,55""#),
            ">2.00 µs<",
            ">&lt;b>&amp;<",
        ] {
            assert!(svg.contains(part), "{part} is not in {svg}");
        }
    }
}
