//! What each unit of `GlobalHeap` holds, in bitmaps. A chunk is the units of one huge page.
//!
//! A free unit is *dirty* if it has been used since the OS last zeroed it. While a unit is in use
//! its bit says what it held when it was handed out, which is what `alloc_zeroed` must know.
//!
//! A unit is *supplied* if spare time has brought it into memory since then. One that is supplied but
//! has not been used yet is *ahead*, and is still zero. A unit is *held* if it is in use, dirty or supplied.
#![forbid(unsafe_code)]

use core::ops::Range;

/// What slabs and large blocks are made of. No system has smaller pages.
pub(crate) const UNIT: usize = 4 << 10;
/// The most that the heap reserves.
pub(crate) const MOST_BYTES: usize = match usize::BITS {
    _ if cfg!(miri) => 64 << 20,
    64.. => (64u64 << 30) as usize,
    _ => 1 << 30,
};

const BITS: usize = u64::BITS as usize;
const WORDS: usize = Chunk::UNITS / BITS;

#[derive(Clone, Copy, Default)]
struct Word {
    used: u64,
    dirty: u64,
    supplied: u64,
    /// Freed since the last [`Chunk::age`].
    recent: u64,
    /// Claimed or supplied since then.
    wanted: u64,
}

impl Word {
    fn held(self) -> u64 {
        self.used | self.dirty | self.supplied
    }

    fn ahead(self) -> u64 {
        self.supplied & !self.dirty & !self.used
    }
}

/// Of some units, how many changed between held and not, and how many stopped being ahead.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Change {
    pub(crate) held: usize,
    pub(crate) ahead: usize,
}

/// What [`claim`] found.
pub(crate) struct Claim {
    pub(crate) found: usize,
    /// Just above the last of those units.
    pub(crate) end: usize,
    /// Whether any of them is not held.
    pub(crate) lacks_any: bool,
}

pub(crate) fn units_per_page() -> usize {
    crate::os::page_size() / UNIT
}

fn count(bits: u64) -> usize {
    bits.count_ones() as usize
}

/// All zeroes are a valid value.
#[derive(Clone, Default)]
pub(crate) struct Chunk {
    words: [Word; WORDS],
    /// A run has reached it since it was last given back whole.
    pub(crate) is_open: bool,
    /// The system has been told that it may be a huge page.
    pub(crate) is_huge: bool,
    /// What zeroing has learnt of its pages since any of them were last given back.
    pub(crate) zeroings: u8,
}

/// Which free units may be given back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Age {
    Any,
    Idle,
}

/// Each word that `run` touches, and the run's bits in it.
#[inline(always)]
fn masks(run: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    let (first, last) = (run.start / BITS, (run.end - 1) / BITS);
    (first..last + 1).map(move |word| {
        let from = if word == first { run.start % BITS } else { 0 };
        let spare = if word == last { run.end.wrapping_neg() % BITS } else { 0 };
        (word, !0 << from & !0 >> spare)
    })
}

#[inline(always)]
fn update(chunks: &mut [Chunk], run: Range<usize>, mut change: impl FnMut(&mut Word, u64)) {
    masks(run).for_each(|(word, mask)| change(&mut chunks[word / WORDS].words[word % WORDS], mask));
}

#[inline]
pub(crate) fn mark_used(chunks: &mut [Chunk], run: Range<usize>) -> Change {
    let mut change = Change::default();
    update(chunks, run, |word, mask| {
        if mask & !word.dirty != 0 {
            change.held += count(mask & !word.held());
            change.ahead += count(mask & word.ahead());
        }
        word.used |= mask;
    });
    change
}

#[inline]
pub(crate) fn mark_free(chunks: &mut [Chunk], run: Range<usize>) {
    update(chunks, run, |word, mask| {
        word.used &= !mask;
        word.dirty |= mask;
        word.recent |= mask;
    });
}

/// The units are free.
pub(crate) fn mark_clean(chunks: &mut [Chunk], run: Range<usize>) -> Change {
    let mut change = Change::default();
    update(chunks, run, |word, mask| {
        change.held += count(mask & word.held());
        change.ahead += count(mask & word.ahead());
        word.dirty &= !mask;
        word.supplied &= !mask;
    });
    change
}

/// Marks those of the units that are not held, and says how many they are.
pub(crate) fn mark_supplied(chunks: &mut [Chunk], run: Range<usize>) -> usize {
    let mut units = 0;
    update(chunks, run, |word, mask| {
        let new = mask & !word.held();
        units += count(new);
        word.supplied |= new;
        word.wanted |= new;
    });
    units
}

/// Finds the first `wanted` units of the free `run` that could serve growth, and keeps them from
/// going back in this round. Those that were freed lately cannot: the frames already need them.
pub(crate) fn claim(chunks: &mut [Chunk], run: Range<usize>, wanted: usize) -> Claim {
    let mut claim = Claim { found: 0, end: run.start, lacks_any: false };
    for (index, mask) in masks(run) {
        let word = &mut chunks[index / WORDS].words[index % WORDS];
        let mut bits = mask & !(word.dirty & word.recent);
        for _ in wanted..claim.found + count(bits) {
            bits ^= 1 << bits.ilog2();
        }
        word.wanted |= bits;
        claim.found += count(bits);
        claim.lacks_any |= bits & !word.held() != 0;
        claim.end = bits.checked_ilog2().map_or(claim.end, |bit| index * BITS + bit as usize + 1);
        if claim.found == wanted {
            break;
        }
    }
    claim
}

/// The first stretch of dirty units in `run`, as far as it lies in one chunk.
pub(crate) fn first_dirty(chunks: &[Chunk], run: Range<usize>) -> Option<Range<usize>> {
    first_in_one_chunk(chunks, run, |word| word.dirty)
}

/// The same for units that are not held. `run` may be empty.
pub(crate) fn first_lacking(chunks: &[Chunk], run: Range<usize>) -> Option<Range<usize>> {
    (!run.is_empty()).then(|| first_in_one_chunk(chunks, run, |word| !word.held()))?
}

fn first_in_one_chunk(
    chunks: &[Chunk],
    run: Range<usize>,
    bits: impl Fn(Word) -> u64,
) -> Option<Range<usize>> {
    let bits = |word: usize| bits(chunks[word / WORDS].words[word % WORDS]);
    let words = masks(run).map(|(word, mask)| (word, bits(word) & mask));
    let mut words = words.skip_while(|&(_, bits)| bits == 0).peekable();
    let chunk = words.peek()?.0 / WORDS;
    first_stretch(words.take_while(|(word, _)| word / WORDS == chunk))
}

#[inline]
pub(crate) fn is_all_held(chunks: &[Chunk], run: Range<usize>) -> bool {
    masks(run).all(|(word, mask)| mask & !chunks[word / WORDS].words[word % WORDS].held() == 0)
}

/// The first stretch of set bits in consecutive, numbered words.
fn first_stretch(mut words: impl Iterator<Item = (usize, u64)>) -> Option<Range<usize>> {
    let (word, bits) = words.find(|&(_, bits)| bits != 0)?;
    let start = word * BITS + bits.trailing_zeros() as usize;
    let mut end = start + (bits >> bits.trailing_zeros()).trailing_ones() as usize;
    for (word, bits) in words {
        if end != word * BITS {
            break;
        }
        end += bits.trailing_ones() as usize;
    }
    Some(start..end)
}

/// The bits of those pages, of `page` units each, whose bits are all set.
fn whole_pages(bits: u64, page: usize) -> u64 {
    match page {
        1 => bits,
        2..=BITS => {
            let pages = (0..BITS).step_by(page).map(|shift| !0 >> (BITS - page) << shift);
            pages.filter(|page| bits & page == *page).sum()
        }
        _ => 0,
    }
}

impl Chunk {
    pub(crate) const UNITS: usize = crate::os::HUGE_PAGE / UNIT;

    fn spare_bits(&self, age: Age, page: usize) -> impl Iterator<Item = u64> {
        self.words.iter().map(move |word| {
            let kept = word.used | if age == Age::Idle { word.recent | word.wanted } else { 0 };
            whole_pages(!kept, page) & !whole_pages(!word.held(), page)
        })
    }

    /// The first stretch of pages that are wholly free and partly held. A page is `page` units.
    pub(crate) fn first_spare(&self, age: Age, page: usize) -> Option<Range<usize>> {
        first_stretch(self.spare_bits(age, page).enumerate())
    }

    /// How many units all such stretches have.
    pub(crate) fn spare_units(&self, age: Age, page: usize) -> usize {
        self.spare_bits(age, page).map(|bits| bits.count_ones() as usize).sum()
    }

    fn count(&self, bits: impl Fn(Word) -> u64) -> usize {
        self.words.iter().map(|&word| count(bits(word))).sum()
    }

    pub(crate) fn held_units(&self) -> usize {
        self.count(Word::held)
    }

    /// How many units are in use or dirty.
    pub(crate) fn handed_out_units(&self) -> usize {
        self.count(|word| word.used | word.dirty)
    }

    pub(crate) fn supplied_units(&self) -> usize {
        self.count(|word| word.supplied)
    }

    pub(crate) fn is_wanted(&self) -> bool {
        self.words.iter().any(|word| word.wanted & !word.used != 0)
    }

    /// Whether no unit is in use, and none outside `run` is held.
    pub(crate) fn holds_only(&self, run: Range<usize>) -> bool {
        let mut held = self.words.map(Word::held);
        masks(run).for_each(|(word, mask)| held[word] &= !mask | self.words[word].used);
        held == [0; WORDS]
    }

    /// From now on, the units that are free now are idle until they are next used or wanted.
    pub(crate) fn age(&mut self) {
        self.words.iter_mut().for_each(|word| (word.recent, word.wanted) = (0, 0));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_free_pages_are_spare_at_any_page_size() {
        for (page, spare) in [(1, 61..203), (4, 64..200), (16, 64..192), (64, 64..192)] {
            let mut chunks = [Chunk::default()];
            assert_eq!(mark_used(&mut chunks, 0..300).held, 300);
            mark_free(&mut chunks, 61..203);
            assert_eq!(chunks[0].first_spare(Age::Any, page), Some(spare.clone()));
            assert_eq!(chunks[0].spare_units(Age::Any, page), spare.len());
            assert_eq!(mark_clean(&mut chunks, spare.clone()).held, spare.len());
            assert_eq!(chunks[0].first_spare(Age::Any, page), None);
        }
    }

    #[test]
    fn a_unit_is_idle_only_if_it_has_stayed_free_since_it_aged() {
        let mut chunks = [Chunk::default()];
        mark_used(&mut chunks, 0..100);
        mark_free(&mut chunks, 0..100);
        assert_eq!(chunks[0].first_spare(Age::Idle, 1), None);
        chunks[0].age();
        assert_eq!(mark_used(&mut chunks, 0..30).held, 0);
        mark_free(&mut chunks, 0..30);
        assert_eq!(chunks[0].first_spare(Age::Idle, 1), Some(30..100));
        assert!(chunks[0].holds_only(0..100) && !chunks[0].holds_only(1..100));
    }

    #[test]
    fn a_supplied_unit_is_zero_and_stays_only_while_it_is_claimed() {
        let mut chunks = [Chunk::default()];
        mark_used(&mut chunks, 0..20);
        mark_free(&mut chunks, 10..20);
        let first = claim(&mut chunks, 10..500, 100);
        assert_eq!((first.found, first.end, first.lacks_any), (100, 120, true));
        assert_eq!(first_lacking(&chunks, 0..120), Some(20..120));
        assert_eq!(mark_supplied(&mut chunks, 0..120), 100);
        assert_eq!(mark_used(&mut chunks, 10..30), Change { held: 0, ahead: 10 });
        assert_eq!(first_dirty(&chunks, 10..30), Some(10..20));

        chunks[0].age();
        assert!(!claim(&mut chunks, 30..500, 40).lacks_any);
        assert_eq!(chunks[0].first_spare(Age::Idle, 1), Some(70..120));
        assert_eq!(mark_clean(&mut chunks, 70..200), Change { held: 50, ahead: 50 });
    }

    #[test]
    fn a_run_in_use_remembers_which_of_its_units_were_dirty() {
        let mut chunks = [Chunk::default(), Chunk::default()];
        for run in [10..20, 448..640] {
            mark_used(&mut chunks, run.clone());
            mark_free(&mut chunks, run);
        }
        assert_eq!(mark_used(&mut chunks, 15..1000).held, 985 - 5 - 192);
        let found = [15..1000, 20..1000, 20..500, 640..1000].map(|run| first_dirty(&chunks, run));
        assert_eq!(found, [Some(15..20), Some(448..512), Some(448..500), None]);
    }
}
