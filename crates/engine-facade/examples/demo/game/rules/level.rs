//! What each level holds, and the text file that it is loaded from.

use std::fmt;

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

/// Displays as a level's file, which stands in for reading one from a disk.
pub(crate) struct File {
    pub(crate) level: u64,
    pub(crate) emitters: u16,
}

impl fmt::Display for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line =
            |kind, a: Vec2, b: Vec2| writeln!(f, "{kind} {} {} {} {}", a.x, a.y, b.x, b.y);
        let mut dice = Dice::new(self.level, 0);
        for _ in 0..self.emitters {
            let position = dice.roll_vec2(NOZZLE..WORLD - NOZZLE);
            line("emitter", position, dice.roll_vec2(-CELL / 4..CELL / 4))?;
        }
        let mut dice = Dice::new(self.level, 1);
        for _ in 0..OBSTACLES {
            let corner = dice.roll_vec2(0..SIDE as i32 - WIDEST_OBSTACLE);
            line("obstacle", corner, dice.roll_vec2(2..WIDEST_OBSTACLE))?;
        }
        Ok(())
    }
}

/// One line of a level's file.
pub(crate) enum Record {
    Emitter { position: Vec2, aim: Vec2 },
    Obstacle { corner: Vec2, size: Vec2 },
}

/// Reads what a [`File`] wrote.
pub(crate) fn parse(text: &str) -> impl Iterator<Item = Record> {
    text.lines().map(|line| parse_line(line).unwrap_or_else(|| panic!("bad level line {line:?}")))
}

fn parse_line(line: &str) -> Option<Record> {
    let mut words = line.split(' ');
    let kind = words.next()?;
    let mut number = || words.next()?.parse().ok();
    let mut vec2 = || Some(Vec2 { x: number()?, y: number()? });
    match kind {
        "emitter" => Some(Record::Emitter { position: vec2()?, aim: vec2()? }),
        "obstacle" => Some(Record::Obstacle { corner: vec2()?, size: vec2()? }),
        _ => None,
    }
}

pub(crate) fn emitters(records: &[Record]) -> impl Iterator<Item = Emitter> {
    let emitters = records.iter().filter_map(|record| match *record {
        Record::Emitter { position, aim } => Some((position, aim)),
        Record::Obstacle { .. } => None,
    });
    emitters.zip(0..).map(|((position, aim), id)| Emitter { id, position, aim })
}

/// Draws the obstacles on one empty tile for each cell.
pub(crate) fn place_obstacles(records: &[Record], tiles: &mut [Tile]) {
    let mut obstacle = EMPTY;
    for record in records {
        let Record::Obstacle { corner, size } = record else { continue };
        obstacle += 1;
        for row in tiles.chunks_mut(SIDE).skip(corner.y as usize).take(size.y as usize) {
            row[corner.x as usize..][..size.x as usize].fill(obstacle);
        }
    }
}
