//! A picture of a relocating heap, drawn from its holes in bounded time.

use std::fmt;
use std::ops::Range;

use mem_defrag::DefragStats;

use super::json;

const MOST_CELLS: u64 = 2048;
/// Only the largest holes are placed, so that a heap of any number of blocks is quick to draw.
const MOST_HOLES: usize = 4096;
const FULL: u8 = 9;

/// Room for the holes of one [`Map`].
pub(super) fn hole_buffer() -> Vec<Range<u64>> {
    vec![0..0; MOST_HOLES]
}

#[derive(Debug)]
pub(super) struct Map {
    stats: DefragStats,
    /// A power of two, so that the page can bring all maps to one scale.
    cell_bytes: u64,
    /// A digit for each cell up to the last block: 0 if it is empty, and 9 only if it is full.
    pub(super) cells: String,
    /// The bytes of the holes that were not placed, which are spread evenly over the blocks.
    unplaced: u64,
}

impl Map {
    /// Another thread may have changed the heap between `stats` and `holes`.
    pub(super) fn draw(stats: DefragStats, holes: &[Range<u64>]) -> Self {
        let cell_bytes = stats.top.div_ceil(MOST_CELLS).next_power_of_two().max(16);
        let shift = cell_bytes.ilog2();
        let starts = (0..stats.top.div_ceil(cell_bytes)).map(|cell| cell << shift);
        let mut used: Vec<u64> = starts.map(|start| cell_bytes.min(stats.top - start)).collect();
        for hole in holes {
            let (mut at, end) = (hole.start, hole.end.min(stats.top));
            while at < end {
                let next = end.min(((at >> shift) + 1) << shift);
                used[(at >> shift) as usize] -= next - at;
                at = next;
            }
        }

        let drawn: u64 = used.iter().sum();
        let unplaced = if holes.len() < MOST_HOLES { 0 } else { drawn.saturating_sub(stats.used) };
        let scale = (1.0 - unplaced as f64 / drawn.max(1) as f64) / cell_bytes as f64;
        let digit = |bytes: u64| match bytes {
            0 => '0',
            _ => char::from(b'1' + (bytes as f64 * scale * f64::from(FULL - 1)) as u8),
        };
        Self { stats, cell_bytes, cells: used.into_iter().map(digit).collect(), unplaced }
    }

    pub(super) fn is_unused(&self) -> bool {
        self.stats.peak == 0
    }

    pub(super) fn json(&self) -> impl fmt::Display {
        fmt::from_fn(|f| {
            json::object(
                f,
                &[
                    ("blocks", &self.stats.blocks),
                    ("live", &self.stats.used),
                    ("top", &self.stats.top),
                    ("moved", &self.stats.bytes_moved),
                    ("unplaced", &self.unplaced),
                    ("cellBytes", &self.cell_bytes),
                    ("cells", &format_args!("\"{}\"", self.cells)),
                ],
            )
        })
    }
}
