//! The free pages between the live blocks of one reservation, in bitmaps.
//!
//! A *tile* is [`TILE`] bytes that start at a multiple of that. Its owner *leaves* a tile that holds
//! nothing, and *retakes* it before its next use. A tile that is left *waits* for a whole round of
//! upkeep, and is then *gone*: its pages were discarded. It stays usable throughout, so retaking it
//! needs no system call and cannot fail.
//!
//! Invariant:
//! 1. Everything here changes only under the queue's lock. Whether a tile is left may be read without
//!    it, by the owner, who alone changes that.
#![forbid(unsafe_code)]

use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicUsize};

use super::TILE;
use super::idle::IDLE_FOR;
use super::step::Moment;
use crate::rows::{BITS, Rows, masks};

/// The most rows that one turn reads, which takes a few microseconds.
const ROWS_PER_TURN: usize = 1024;

#[derive(Debug)]
pub(super) struct Tiles {
    /// The number of the reservation's first tile, counted from address 0.
    first: usize,
    /// A bit for each tile that is left, for each of those that waits, and for each that has begun to
    /// wait since the round last passed it.
    rows: Rows<3>,
    /// No row from here on has a tile that was ever left.
    end: AtomicUsize,
    waiting: AtomicUsize,
    gone: AtomicUsize,
    /// The row that the round has reached, and when the last round ended.
    cursor: AtomicUsize,
    rested_at: AtomicU32,
}

/// Adds to a word that only one thread writes at a time (1).
fn add(word: &AtomicUsize, gained: usize, lost: usize) {
    word.store(word.load(Relaxed) + gained - lost, Relaxed);
}

fn count(bits: usize) -> usize {
    bits.count_ones() as usize
}

impl Tiles {
    /// For a reservation of these addresses. `None` if there is no memory.
    pub(super) fn new(addresses: Range<usize>) -> Option<Self> {
        let first = addresses.start / TILE;
        let rows = Rows::new((addresses.end.div_ceil(TILE) - first).div_ceil(BITS))?;
        let (end, waiting, gone, cursor, rested_at) = Default::default();
        Some(Self { first, rows, end, waiting, gone, cursor, rested_at })
    }

    /// The rows and bits of the tiles that these addresses touch.
    #[inline]
    fn touched(&self, addresses: &Range<usize>) -> impl Iterator<Item = (usize, usize)> {
        masks(addresses.start / TILE - self.first..addresses.end.div_ceil(TILE) - self.first)
    }

    pub(super) fn is_any_left(&self, addresses: &Range<usize>) -> bool {
        // Acquire: a tile that another thread of the owner's has retaken is no longer being discarded.
        self.touched(addresses).any(|(row, mask)| self.rows[row][0].load(Acquire) & mask != 0)
    }

    pub(super) fn are_all_left(&self, addresses: &Range<usize>) -> bool {
        self.touched(addresses).all(|(row, mask)| !self.rows[row][0].load(Relaxed) & mask == 0)
    }

    pub(super) fn is_any_waiting(&self) -> bool {
        self.waiting.load(Relaxed) != 0
    }

    pub(super) fn gone_bytes(&self) -> usize {
        self.gone.load(Relaxed) * TILE
    }

    pub(super) fn leave(&self, addresses: &Range<usize>) {
        for (row, mask) in self.touched(addresses) {
            let new = mask & !self.rows[row][0].load(Relaxed);
            self.rows[row].iter().for_each(|word| word.store(word.load(Relaxed) | new, Release));
            add(&self.waiting, count(new), 0);
            self.end.store(self.end.load(Relaxed).max(row + 1), Relaxed);
        }
    }

    /// Says how many bytes of these tiles were gone.
    pub(super) fn retake(&self, addresses: &Range<usize>) -> usize {
        let mut gone = 0;
        for (row, mask) in self.touched(addresses) {
            let [left, waiting, _] = self.rows[row].each_ref().map(|it| it.load(Relaxed) & mask);
            if left != 0 {
                self.rows[row].iter().for_each(|it| it.store(it.load(Relaxed) & !mask, Release));
                add(&self.waiting, 0, count(waiting));
                gone += count(left & !waiting);
            }
        }
        add(&self.gone, 0, gone);
        gone * TILE
    }

    /// Takes the next tiles to discard, up to `most` bytes, and counts them as gone. If there is a
    /// `now` they must have waited for a round. The range is empty if this turn has only searched, and
    /// is `None` if there is nothing to do for now.
    pub(super) fn take_due(&self, now: Option<Moment>, most: usize) -> Option<Range<usize>> {
        let is_resting = |now: Moment| now.since(Moment(self.rested_at.load(Relaxed))) < IDLE_FOR;
        if !self.is_any_waiting() || most < TILE || now.is_some_and(is_resting) {
            return None;
        }
        for _ in 0..ROWS_PER_TURN {
            let row = self.cursor.load(Relaxed);
            let [_, waiting, young] = &self.rows[row];
            let due = waiting.load(Relaxed) & !now.map_or(0, |_| young.load(Relaxed));
            if due != 0 {
                let skipped = due.trailing_zeros() as usize;
                let len = ((due >> skipped).trailing_ones() as usize).min(most / TILE);
                add(waiting, 0, !0 >> (BITS - len) << skipped);
                add(&self.waiting, 0, len);
                add(&self.gone, len, 0);
                let start = (self.first + row * BITS + skipped) * TILE;
                return Some(start..start + len * TILE);
            }
            young.store(0, Relaxed);
            let next = (row + 1) % self.end.load(Relaxed);
            self.cursor.store(next, Relaxed);
            if let (0, Some(now)) = (next, now) {
                self.rested_at.store(now.0, Relaxed);
                return None;
            }
        }
        Some(0..0)
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use test_support::{Random, seed};

    use super::*;

    const START: usize = 7 * TILE;
    const COUNT: usize = 3 * BITS + 5;

    fn addresses(tiles: Range<usize>) -> Range<usize> {
        START + tiles.start * TILE..START + tiles.end * TILE
    }

    fn round(tiles: &Tiles, now: Option<u32>, most: usize) -> Vec<usize> {
        let runs = core::iter::from_fn(|| tiles.take_due(now.map(Moment), most));
        let runs = runs.inspect(|run| assert!(run.len() <= most));
        runs.flat_map(|run| run.step_by(TILE)).map(|address| (address - START) / TILE).collect()
    }

    #[test]
    fn a_tile_goes_only_if_it_has_stayed_left_for_a_round() {
        let tiles = Tiles::new(addresses(0..COUNT)).unwrap();
        tiles.leave(&addresses(10..100));
        assert_eq!(round(&tiles, Some(IDLE_FOR), usize::MAX), [0usize; 0]);
        // One byte of a tile is enough to retake it.
        assert_eq!(tiles.retake(&(START..addresses(0..20).end + 1)), 0);
        tiles.leave(&addresses(0..100));
        assert_eq!(round(&tiles, Some(2 * IDLE_FOR - 1), usize::MAX), [0usize; 0]);
        assert_eq!(round(&tiles, Some(2 * IDLE_FOR), 3 * TILE), Vec::from_iter(21..100));
        assert_eq!(round(&tiles, Some(3 * IDLE_FOR), 3 * TILE), Vec::from_iter(0..21));
        assert_eq!((tiles.gone_bytes(), tiles.is_any_waiting()), (100 * TILE, false));
    }

    #[test]
    fn the_tiles_are_those_that_a_plain_array_marks() {
        #[derive(Clone, Copy, PartialEq)]
        enum State {
            Held,
            Waiting,
            Gone,
        }
        let tiles = Tiles::new(addresses(0..COUNT)).unwrap();
        let (mut model, mut random) = ([State::Held; COUNT], Random::new(seed(1)));
        let bytes = |of: &[State], state| of.iter().filter(|&&it| it == state).count() * TILE;
        for turn in 0..if cfg!(miri) { 20 } else { 3000 } {
            let start = random.below(COUNT);
            let range = start..start + 1 + random.below(COUNT - start);
            let (at, part) = (addresses(range.clone()), &mut model[range]);
            assert_eq!(tiles.is_any_left(&at), bytes(part, State::Held) != at.len());
            assert_eq!(tiles.are_all_left(&at), bytes(part, State::Held) == 0);
            match random.below(3) {
                0 => {
                    assert_eq!(tiles.retake(&at), bytes(part, State::Gone));
                    part.fill(State::Held);
                }
                1 => {
                    tiles.leave(&at);
                    let held = part.iter_mut().filter(|state| **state == State::Held);
                    held.for_each(|state| *state = State::Waiting);
                }
                _ => {
                    let now = (!random.one_in(4)).then_some(turn * IDLE_FOR / 2);
                    for tile in round(&tiles, now, TILE << random.below(8)) {
                        assert!(
                            core::mem::replace(&mut model[tile], State::Gone) == State::Waiting
                        );
                    }
                    assert!(now.is_some() || !tiles.is_any_waiting());
                }
            }
            assert_eq!(tiles.gone_bytes(), bytes(&model, State::Gone));
            assert_eq!(tiles.is_any_waiting(), bytes(&model, State::Waiting) != 0);
        }
    }
}
