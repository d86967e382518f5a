//! How particles are born, move, collide and die.

use super::Vec2;
use super::dice::{Dice, mix};
use super::grid::{CELL, WORLD, cell_of};
use super::level::{EMPTY, Emitter, NOZZLE, Tile};

/// In ticks.
pub(crate) const LONGEST_LIFE: i32 = 150;
const SPARK_LIFE: i32 = 20;
const BIRTHS_PER_TICK: usize = 6;
const SPARKS_PER_BURST: usize = 3;
/// A birth leads to one particle or one burst's sparks at a time, and sparks do not burst.
pub(super) const MOST_PER_EMITTER: usize =
    BIRTHS_PER_TICK * SPARKS_PER_BURST * (LONGEST_LIFE + SPARK_LIFE + 1) as usize;
const GRAVITY: i32 = 3;
/// At a cell a tick, nothing skips over an obstacle.
const TOP_SPEED: i32 = CELL;

pub(crate) struct Particle {
    pub(crate) position: Vec2,
    velocity: Vec2,
    ticks_left: i32,
    /// A spark has none.
    emitter: Option<u16>,
}

/// The event of a particle hitting an obstacle.
#[derive(Clone, Copy)]
pub(crate) struct Burst {
    pub(crate) emitter: u16,
    pub(crate) obstacle: Tile,
    position: Vec2,
}

pub(crate) enum Fate {
    Lives,
    Fades,
    Bursts(Burst),
}

impl Emitter {
    pub(crate) fn births(&self, tick: u64) -> impl Iterator<Item = Particle> {
        let mut dice = Dice::new(tick, self.position.bits());
        (0..BIRTHS_PER_TICK).map(move |_| {
            let offset = dice.roll_vec2(-NOZZLE..NOZZLE);
            let spray = dice.roll_vec2(-CELL / 4..CELL / 4);
            Particle {
                position: Vec2 { x: self.position.x + offset.x, y: self.position.y + offset.y },
                velocity: Vec2 { x: self.aim.x + spray.x, y: self.aim.y + spray.y },
                ticks_left: dice.roll(LONGEST_LIFE / 2..LONGEST_LIFE),
                emitter: Some(self.id),
            }
        })
    }
}

impl Burst {
    pub(crate) fn sparks(self) -> impl Iterator<Item = Particle> {
        let mut dice = Dice::new(self.emitter.into(), self.position.bits());
        (0..SPARKS_PER_BURST).map(move |_| Particle {
            position: self.position,
            velocity: dice.roll_vec2(-TOP_SPEED..TOP_SPEED),
            ticks_left: SPARK_LIFE,
            emitter: None,
        })
    }
}

impl Particle {
    /// Moves on by one tick.
    #[inline]
    pub(crate) fn step(&mut self, tiles: &[Tile]) -> Fate {
        let from = self.position;
        self.velocity.y -= GRAVITY;
        advance(&mut self.position.x, &mut self.velocity.x);
        advance(&mut self.position.y, &mut self.velocity.y);
        self.ticks_left -= 1;
        match (tiles[cell_of(self.position)], self.emitter) {
            (EMPTY, _) if self.ticks_left > 0 => Fate::Lives,
            (EMPTY, _) | (_, None) => Fate::Fades,
            (obstacle, Some(emitter)) => Fate::Bursts(Burst { emitter, obstacle, position: from }),
        }
    }

    /// Pushes two touching particles apart. Pushes add up to the same in any order.
    pub(crate) fn repel(&mut self, other: &mut Self) {
        let x = (self.position.x - other.position.x) / 8;
        let y = (self.position.y - other.position.y) / 8;
        self.velocity = Vec2 { x: self.velocity.x + x, y: self.velocity.y + y };
        other.velocity = Vec2 { x: other.velocity.x - x, y: other.velocity.y - y };
    }

    pub(super) fn fingerprint(&self) -> u64 {
        let motion = mix(mix(0, self.position.bits()), self.velocity.bits());
        mix(mix(motion, self.ticks_left as u64), self.emitter.map_or(u64::MAX, u64::from))
    }
}

/// Moves along one axis, bouncing off the world's edges.
fn advance(position: &mut i32, speed: &mut i32) {
    *speed = (*speed).clamp(-TOP_SPEED, TOP_SPEED);
    if (0..WORLD).contains(&(*position + *speed)) {
        *position += *speed;
    } else {
        *speed = -*speed;
    }
}
