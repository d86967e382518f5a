//! Which chunks to look at for pages to give back, and when.
//!
//! A *round* visits each chunk that has freed pages. It gives back what has stayed free since the
//! last round. A block that comes and goes in a loop never does, so it never costs a system call.
#![forbid(unsafe_code)]

use core::ops::RangeInclusive;

use super::chunk::{Chunk, MOST_BYTES, UNIT};
use super::step::Moment;

/// The milliseconds from the end of one round to the start of the next.
const REST: u32 = 1000;
const BITS: usize = u64::BITS as usize;
const WORDS: usize = (MOST_BYTES / UNIT / Chunk::UNITS).div_ceil(BITS);

pub(crate) struct Decay {
    /// A bit for each chunk that may have pages to give back.
    listed: [u64; WORDS],
    /// Where the round goes on.
    cursor: usize,
    rested_at: Option<Moment>,
    rounds: u32,
}

impl Decay {
    pub(crate) const fn new() -> Self {
        Self { listed: [0; WORDS], cursor: 0, rested_at: None, rounds: 0 }
    }

    #[inline]
    pub(crate) fn list(&mut self, chunks: RangeInclusive<usize>) {
        for chunk in *chunks.start()..chunks.end() + 1 {
            self.listed[chunk / BITS] |= 1 << (chunk % BITS);
        }
    }

    pub(crate) fn unlist(&mut self, chunk: usize) {
        self.listed[chunk / BITS] &= !(1 << (chunk % BITS));
    }

    /// The first listed chunk in `from..count`.
    pub(crate) fn first_listed(&self, from: usize, count: usize) -> Option<usize> {
        (from / BITS..count.div_ceil(BITS)).find_map(|word| {
            let skipped = if word == from / BITS { from % BITS } else { 0 };
            let bits = self.listed[word] & !0 << skipped;
            (bits != 0).then(|| word * BITS + bits.trailing_zeros() as usize)
        })
    }

    /// The chunk, of `count`, that the round has reached. `None` between rounds.
    pub(crate) fn due(&mut self, now: Moment, count: usize) -> Option<usize> {
        // Nothing is idle in a heap that has just started.
        if now.since(*self.rested_at.get_or_insert(now)) < REST {
            return None;
        }
        let due = self.first_listed(self.cursor, count);
        self.cursor = due.unwrap_or(0);
        if due.is_none() {
            (self.rested_at, self.rounds) = (Some(now), self.rounds.wrapping_add(1));
        }
        due
    }

    /// The round is done with the chunk that was due.
    pub(crate) fn pass(&mut self) {
        self.cursor += 1;
    }

    /// How many rounds have ended.
    pub(crate) fn rounds(&self) -> u32 {
        self.rounds
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::*;

    #[test]
    #[cfg_attr(miri, ignore = "the heap has too few chunks there")]
    fn a_round_visits_each_listed_chunk_and_then_rests() {
        let (mut decay, start) = (Decay::new(), 7);
        decay.list(63..=65);
        decay.list(200..=200);
        decay.unlist(64);
        let mut round = |now| {
            Vec::from_iter(core::iter::from_fn(|| {
                decay.due(Moment(now), 201).inspect(|_| decay.pass())
            }))
        };
        assert_eq!(round(start), [0usize; 0]);
        assert_eq!(round(start + REST), [63, 65, 200]);
        assert_eq!(round(start + REST * 3 / 2), [0usize; 0]);
        assert_eq!(round(start + REST * 2), [63, 65, 200]);
        assert_eq!(decay.rounds(), 2);
    }
}
