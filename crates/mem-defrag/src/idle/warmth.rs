//! Notes which of a sweeper's units are in memory, and for how long each has been unused, in four
//! bits a unit.

use core::ops::Range;

use mem_alloc::AllocError;
use mem_alloc::internal::{Column, Owner};

pub(super) const UNITS_PER_WORD: usize = u64::BITS as usize;

/// What a round does with the idle units that it meets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    /// It only counts them.
    Count,
    /// It gives back those that an earlier round marked, and marks the rest.
    Aged,
    /// It gives back those that have never gone back before.
    First,
    /// Both of those.
    AgedOrFirst,
    /// It gives them all back.
    All,
}

impl Rule {
    pub(super) fn marks(self) -> bool {
        matches!(self, Self::Aged | Self::AgedOrFirst)
    }

    pub(super) fn is_hasty(self) -> bool {
        matches!(self, Self::First | Self::AgedOrFirst)
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Word {
    /// Used since it last went back.
    warm: u64,
    /// Has gone back at some time.
    returned: u64,
    /// Not used since a round met it. Rounds take turns with the two, so that one which meets a
    /// unit twice does not take its own mark for an old one.
    marks: [u64; 2],
}

#[derive(Debug)]
pub(super) struct Warmth {
    words: Column<Word>,
    warm: usize,
    /// No unit from here on is warm.
    end: usize,
    /// Which of the marks is the present round's.
    turn: usize,
}

/// What [`Warmth::take_due`] came to.
pub(super) struct Found {
    /// The units that are to go back, and now count as cold.
    pub(super) due: Range<usize>,
    pub(super) went_back_before: bool,
    /// How many warm units it passed over.
    pub(super) idle: usize,
    /// Where it stopped.
    pub(super) end: usize,
}

/// The bits of the units in `start`'s word, up to `end`, which is above `start`.
#[inline]
fn bits(start: usize, end: usize) -> u64 {
    u64::MAX >> UNITS_PER_WORD.saturating_sub(end - start) << (start % UNITS_PER_WORD)
}

/// The index of each word that has some of `units`, and their bits in it.
#[inline]
fn words_of(mut units: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    core::iter::from_fn(move || {
        let word = (!units.is_empty()).then_some(units.start / UNITS_PER_WORD)?;
        let start = core::mem::replace(&mut units.start, (word + 1) * UNITS_PER_WORD);
        Some((word, bits(start, units.end)))
    })
}

impl Warmth {
    pub(super) fn try_new(units: usize) -> Result<Self, AllocError> {
        let words = Column::try_new(units.div_ceil(UNITS_PER_WORD), Owner::MOVING_HEAPS)?;
        Ok(Self { words, warm: 0, end: 0, turn: 0 })
    }

    pub(super) fn end(&self) -> usize {
        self.end
    }

    pub(super) fn count_warm(&self) -> usize {
        self.warm
    }

    #[inline]
    pub(super) fn count_cold(&self, units: Range<usize>) -> usize {
        if units.is_empty()
            || self.within_word(&units).is_some_and(|(word, bits)| bits & !word.warm == 0)
        {
            return 0;
        }
        let cold =
            |(at, bits): (usize, u64)| bits & !self.words.get(at).map_or(0, |word| word.warm);
        words_of(units)
            .map(cold)
            .filter(|&bits| bits != 0)
            .map(|bits| bits.count_ones() as usize)
            .sum()
    }

    /// Makes some units, at least one, warm and unmarked, and says whether any had gone back. `None`, and nothing
    /// changes, if the OS refuses.
    #[inline]
    pub(super) fn touch(&mut self, units: Range<usize>) -> Option<bool> {
        if let Some((word, bits)) = self.within_word(&units)
            && bits & (!word.warm | word.marks[0] | word.marks[1]) == 0
        {
            return Some(false);
        }
        self.touch_slowly(units)
    }

    /// The word and the bits of `units`, which are not empty, if one word has them all.
    #[inline(always)]
    fn within_word(&self, units: &Range<usize>) -> Option<(&Word, u64)> {
        let (at, last) = (units.start / UNITS_PER_WORD, (units.end - 1) / UNITS_PER_WORD);
        let word = self.words.get(at).filter(|_| at == last)?;
        let up_to_last = u64::MAX >> (!(units.end - 1) % UNITS_PER_WORD);
        Some((word, up_to_last & u64::MAX << (units.start % UNITS_PER_WORD)))
    }

    #[inline(never)]
    fn touch_slowly(&mut self, units: Range<usize>) -> Option<bool> {
        if units.end > self.end {
            let words = units.end.div_ceil(UNITS_PER_WORD);
            self.end = self.words.grow_to(words, |_| Word::default()).then_some(units.end)?;
        }
        let mut came_back = false;
        for (at, bits) in words_of(units) {
            let word = &mut self.words[at];
            word.marks = word.marks.map(|marks| marks & !bits);
            let cold = bits & !word.warm;
            if cold != 0 {
                word.warm |= cold;
                self.warm += cold.count_ones() as usize;
                came_back |= cold & word.returned != 0;
            }
        }
        Some(came_back)
    }

    /// Makes the marks so far those of an earlier round.
    pub(super) fn age_marks(&mut self) {
        self.turn ^= 1;
    }

    /// Goes through the first word's part of `units`, which are not in use and lie below the end,
    /// and stops after the first run that is due. That has `most` units at most.
    pub(super) fn take_due(&mut self, units: Range<usize>, rule: Rule, most: usize) -> Found {
        let first = units.start / UNITS_PER_WORD * UNITS_PER_WORD;
        let word = &mut self.words[first / UNITS_PER_WORD];
        let aged = word.marks[self.turn ^ 1];
        let allowed = match rule {
            Rule::Count => 0,
            Rule::Aged => aged,
            Rule::First => !word.returned,
            Rule::AgedOrFirst => aged | !word.returned,
            Rule::All => u64::MAX,
        };
        let due = word.warm & allowed & bits(units.start, units.end);
        let (start, end, taken) = if due == 0 {
            let end = units.end.min(first + UNITS_PER_WORD);
            (end, end, 0)
        } else {
            let start = first + due.trailing_zeros() as usize;
            let end = start + most.min((due >> due.trailing_zeros()).trailing_ones() as usize);
            (start, end, bits(start, end))
        };
        let went_back_before = word.returned & taken != 0;
        (word.warm, word.returned) = (word.warm & !taken, word.returned | taken);
        self.warm -= end - start;
        let idle = word.warm & bits(units.start, end);
        if rule.marks() {
            word.marks[self.turn] |= idle;
        }
        Found { due: start..end, went_back_before, idle: idle.count_ones() as usize, end }
    }

    /// Brings the end down to the last warm unit. It reads a word for each that has gone back.
    pub(super) fn lower_end(&mut self) {
        let words = &self.words[..self.end.div_ceil(UNITS_PER_WORD)];
        let last = words.iter().rposition(|word| word.warm != 0);
        self.end = last.map_or(0, |at| at * UNITS_PER_WORD + words[at].warm.ilog2() as usize + 1);
    }
}
