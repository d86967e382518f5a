//! Two players send units along a line, which hunt each other and die.

use std::hash::BuildHasher;

use engine_facade::collections::DefaultHashBuilder;
use mem_alloc::{Key, Pool, Rollback};
use serde::Serialize;

pub(crate) const PLAYERS: usize = 2;
const MOST_UNITS: usize = 16;
const FIELD: i16 = 24;

#[derive(Clone, Serialize)]
struct Unit {
    player: usize,
    place: i16,
    health: u8,
    /// It may have died since, and its slot may hold another unit.
    target: Option<Key<Unit>>,
}

/// The state beside the pool. It is small, so ggrs keeps a copy for each frame.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Score {
    pub(crate) spawns: u32,
    pub(crate) deaths: u32,
}

pub(crate) struct Game {
    units: Rollback<Unit>,
    pub(crate) score: Score,
}

impl Game {
    /// A game that can go back so many `frames`.
    pub(crate) fn new(frames: usize) -> Self {
        Self {
            units: Rollback::new(Pool::with_capacity(MOST_UNITS), frames + 1),
            score: Score::default(),
        }
    }

    pub(crate) fn save(&mut self, frame: u64) -> Score {
        self.units.save(frame);
        self.score
    }

    pub(crate) fn load(&mut self, frame: u64, score: Score) {
        self.units.restore(frame).expect("the history is as long as the session's window");
        self.score = score;
    }

    /// Covers the values, the dead slots' generations and the order in which slots are used again.
    pub(crate) fn checksum(&self) -> u64 {
        let bytes = postcard::to_allocvec(&(&self.units, self.score)).expect("a vector has room");
        DefaultHashBuilder::default().hash_one(bytes)
    }

    /// An input is the health of a new unit, or 0 for none.
    pub(crate) fn advance(&mut self, inputs: impl Iterator<Item = u8>) {
        for (player, health) in inputs.enumerate().filter(|&(_, health)| health != 0) {
            let unit = Unit { player, place: player as i16 * FIELD, health, target: None };
            self.score.spawns += u32::from(self.units.try_insert(unit).is_ok());
        }
        for key in Vec::from_iter(self.units.keys()) {
            self.hunt(key);
        }
    }

    fn hunt(&mut self, hunter: Key<Unit>) {
        let Some(&Unit { player, place, target, .. }) = self.units.get(hunter) else { return };
        let Some(target) = target.filter(|&target| self.units.contains(target)) else {
            let enemy =
                self.units.iter().find(|(_, unit)| unit.player != player).map(|(key, _)| key);
            match enemy {
                Some(_) => self.units[hunter].target = enemy,
                None => self.wound(hunter),
            }
            return;
        };
        match self.units[target].place - place {
            -2..=2 => self.wound(target),
            distance => self.units[hunter].place += 2 * distance.signum(),
        }
    }

    fn wound(&mut self, unit: Key<Unit>) {
        self.units[unit].health -= 1;
        if self.units[unit].health == 0 {
            self.units.remove(unit);
            self.score.deaths += 1;
        }
    }
}
