//! What each level holds.

use super::Vec2;
use super::dice::Dice;
use super::grid::{CELL, SIDE, WORLD};

const OBSTACLES: u8 = 80;
const WIDEST_OBSTACLE: i32 = 12;
/// An emitter's particles are born at most this far from it.
pub(super) const NOZZLE: i32 = 4 * CELL;

/// What fills a cell: an obstacle's number, or [`EMPTY`].
pub(crate) type Tile = u8;
pub(crate) const EMPTY: Tile = 0;

pub(crate) struct Emitter {
    pub(super) id: u16,
    pub(super) position: Vec2,
    pub(super) aim: Vec2,
}

pub(crate) fn emitters(level: u64, count: u16) -> impl ExactSizeIterator<Item = Emitter> {
    let mut dice = Dice::new(level, 0);
    (0..count).map(move |id| Emitter {
        id,
        position: dice.roll_vec2(NOZZLE..WORLD - NOZZLE),
        aim: dice.roll_vec2(-CELL / 4..CELL / 4),
    })
}

/// Draws the level's obstacles on one empty tile for each cell.
pub(crate) fn place_obstacles(level: u64, tiles: &mut [Tile]) {
    let mut dice = Dice::new(level, 1);
    for obstacle in 1..=OBSTACLES {
        let corner = dice.roll_vec2(0..SIDE as i32 - WIDEST_OBSTACLE);
        let size = dice.roll_vec2(2..WIDEST_OBSTACLE);
        for row in tiles.chunks_mut(SIDE).skip(corner.y as usize).take(size.y as usize) {
            row[corner.x as usize..][..size.x as usize].fill(obstacle);
        }
    }
}
