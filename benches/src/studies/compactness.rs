//! Whether blocks stay compact while a frame has fewer allocations and frees than moves.
//!
//! A budget of moves never splits a copy, so a `RangeAllocator` plans here as a heap's does.

use mem_defrag::{Budget, RangeAllocator};

use crate::board::{log_uniform, rng};

const MOVES: usize = 16;
/// Allocations and frees together in one frame, and the moves allowed.
const COLUMNS: [(usize, usize); 6] =
    [(4, MOVES), (8, MOVES), (16, MOVES), (32, MOVES), (128, MOVES), (16, 0)];
const OPERATIONS: usize = 128_000;
const MOST_LIVE: u64 = 32 << 20;

#[derive(Clone, Copy)]
struct Scene {
    sizes: (usize, usize),
    capacity: u64,
    /// Whether the live bytes swing between all and half of `MOST_LIVE`, or stay at the top.
    swings: bool,
}

/// How far `top` is above `live` after a frame's step, in percent of `live`.
#[derive(Debug, Default)]
struct Excess {
    mean: f64,
    worst: f64,
    refused: usize,
}

pub(super) fn run() -> String {
    let mut out = format!(
        "How far `top` is above `live` after each frame's step of {MOVES} moves, in percent of `live`:\n\
         mean/worst (refused allocations). Columns: allocations plus frees in a frame.\n\
         Up to 32 MiB is live: steadily, or swinging down to half and back. Frees are random.\n\
         Equal blocks are 8 KiB, mixed ones 64 B to 64 KiB. Roomy is twice the peak, tight 5% above it.\n\n\
         {:24}",
        ""
    );
    for (operations, moves) in COLUMNS {
        out += &format!(
            "{:>17}",
            format!("{operations}{}", if moves == 0 { ", no moves" } else { "" })
        );
    }
    for (pattern, swings) in [("steady", false), ("swinging", true)] {
        for (mix, sizes) in [("equal", (8 << 10, 8 << 10)), ("mixed", (64, 64 << 10))] {
            for (room, capacity) in [("roomy", 2 * MOST_LIVE), ("tight", MOST_LIVE / 20 * 21)] {
                out += &format!("\n{:24}", format!("{pattern}, {mix}, {room}"));
                for (per_frame, moves) in COLUMNS {
                    let Excess { mean, worst, refused } =
                        Scene { sizes, capacity, swings }.play(OPERATIONS, per_frame, moves);
                    let refused =
                        if refused == 0 { String::new() } else { format!(" ({refused})") };
                    out += &format!("{:>17}", format!("{mean:.1}/{worst:.1}{refused}"));
                }
            }
        }
    }
    out + "\n"
}

impl Scene {
    fn play(self, operations: usize, per_frame: usize, moves: usize) -> Excess {
        let (mut rng, mut choices) = (rng(), rng().fork());
        let mut size = || log_uniform(&mut rng, self.sizes.0, self.sizes.1) as u64;
        let most_blocks = self.capacity as usize / self.sizes.0;
        let mut ranges = RangeAllocator::with_capacity(self.capacity, most_blocks);
        let (mut blocks, mut next) = (Vec::new(), size());
        while ranges.defrag_stats().used + next <= MOST_LIVE {
            blocks.push(ranges.alloc(std::mem::replace(&mut next, size()), 1));
        }

        let (frames, mut excess, mut growing) = (operations / per_frame, Excess::default(), true);
        for _ in 0..frames {
            for _ in 0..per_frame {
                let live = ranges.defrag_stats().used;
                let fits = live + next <= MOST_LIVE;
                growing = fits && (growing || live < MOST_LIVE / 2);
                // Three operations in four go the way of the swing.
                if fits && (!self.swings || growing == (choices.u8(..4) > 0)) {
                    let block = ranges.try_alloc(std::mem::replace(&mut next, size()), 1);
                    excess.refused += usize::from(block.is_err());
                    blocks.extend(block);
                } else {
                    let block = blocks.swap_remove(choices.usize(..blocks.len()));
                    ranges.free(block).expect("the block is live");
                }
            }
            ranges.defragment_with(Budget::moves(moves), |_| ());
            let stats = ranges.defrag_stats();
            let percent = 100.0 * (stats.top - stats.used) as f64 / stats.used as f64;
            excess.mean += percent / frames as f64;
            excess.worst = excess.worst.max(percent);
        }
        excess
    }
}

#[cfg(test)]
#[cfg(not(miri))]
mod tests {
    use super::*;

    #[test]
    fn without_moves_a_swing_to_half_leaves_the_top_where_it_was() {
        let scene = Scene { sizes: (8 << 10, 8 << 10), capacity: 2 * MOST_LIVE, swings: true };
        let swinging = scene.play(8_000, 8, 0);
        assert!((95.0..105.0).contains(&swinging.worst), "{swinging:?}");
        let steady = Scene { swings: false, ..scene }.play(8_000, 8, 0);
        assert!(steady.worst < 0.1 && steady.refused == 0, "{steady:?}");
    }
}
