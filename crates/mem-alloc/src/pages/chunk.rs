//! What each unit of `GlobalHeap` holds, in bitmaps. A chunk is the units of one huge page.
//!
//! A free unit is *dirty* if it has been used since the OS last zeroed it. While a unit is in use
//! its bit says what it held when it was handed out, which is what `alloc_zeroed` must know.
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
    /// Freed since the last [`Chunk::age`].
    recent: u64,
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

/// Says how many of the units were clean.
#[inline]
pub(crate) fn mark_used(chunks: &mut [Chunk], run: Range<usize>) -> usize {
    let mut clean = 0;
    update(chunks, run, |word, mask| {
        word.used |= mask;
        if mask & !word.dirty != 0 {
            clean += (mask & !word.dirty).count_ones() as usize;
        }
    });
    clean
}

#[inline]
pub(crate) fn mark_free(chunks: &mut [Chunk], run: Range<usize>) {
    update(chunks, run, |word, mask| {
        word.used &= !mask;
        word.dirty |= mask;
        word.recent |= mask;
    });
}

/// Says how many of the units were dirty.
pub(crate) fn mark_clean(chunks: &mut [Chunk], run: Range<usize>) -> usize {
    let mut dirty = 0;
    update(chunks, run, |word, mask| {
        dirty += (word.dirty & mask).count_ones() as usize;
        word.dirty &= !mask;
    });
    dirty
}

/// The first stretch of dirty units in `run`, as far as it lies in one chunk.
pub(crate) fn first_dirty(chunks: &[Chunk], run: Range<usize>) -> Option<Range<usize>> {
    let dirty = |word: usize| chunks[word / WORDS].words[word % WORDS].dirty;
    let words = masks(run).map(|(word, mask)| (word, dirty(word) & mask));
    let mut words = words.skip_while(|&(_, bits)| bits == 0).peekable();
    let chunk = words.peek()?.0 / WORDS;
    first_stretch(words.take_while(|(word, _)| word / WORDS == chunk))
}

#[inline]
pub(crate) fn is_all_dirty(chunks: &[Chunk], run: Range<usize>) -> bool {
    masks(run).all(|(word, mask)| mask & !chunks[word / WORDS].words[word % WORDS].dirty == 0)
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
            let kept = word.used | if age == Age::Idle { word.recent } else { 0 };
            whole_pages(!kept, page) & !whole_pages(!word.dirty, page)
        })
    }

    /// The first stretch of pages that are wholly free and partly dirty. A page is `page` units.
    pub(crate) fn first_spare(&self, age: Age, page: usize) -> Option<Range<usize>> {
        first_stretch(self.spare_bits(age, page).enumerate())
    }

    /// How many units all such stretches have.
    pub(crate) fn spare_units(&self, age: Age, page: usize) -> usize {
        self.spare_bits(age, page).map(|bits| bits.count_ones() as usize).sum()
    }

    /// How many units are in use or dirty.
    pub(crate) fn held_units(&self) -> usize {
        self.words.iter().map(|word| (word.used | word.dirty).count_ones() as usize).sum()
    }

    /// Whether nothing outside `run` is in use or dirty.
    pub(crate) fn holds_only(&self, run: Range<usize>) -> bool {
        let mut words = self.words;
        masks(run).for_each(|(word, mask)| words[word].dirty &= !mask);
        words.iter().all(|word| word.used | word.dirty == 0)
    }

    /// From now on, the units that are free now are idle until they are next used.
    pub(crate) fn age(&mut self) {
        self.words.iter_mut().for_each(|word| word.recent = 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_free_pages_are_spare_at_any_page_size() {
        for (page, spare) in [(1, 61..203), (4, 64..200), (16, 64..192), (64, 64..192)] {
            let mut chunks = [Chunk::default()];
            assert_eq!(mark_used(&mut chunks, 0..300), 300);
            mark_free(&mut chunks, 61..203);
            assert_eq!(chunks[0].first_spare(Age::Any, page), Some(spare.clone()));
            assert_eq!(chunks[0].spare_units(Age::Any, page), spare.len());
            assert_eq!(mark_clean(&mut chunks, spare.clone()), spare.len());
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
        assert_eq!(mark_used(&mut chunks, 0..30), 0);
        mark_free(&mut chunks, 0..30);
        assert_eq!(chunks[0].first_spare(Age::Idle, 1), Some(30..100));
        assert!(chunks[0].holds_only(0..100) && !chunks[0].holds_only(1..100));
    }

    #[test]
    fn a_run_in_use_remembers_which_of_its_units_were_dirty() {
        let mut chunks = [Chunk::default(), Chunk::default()];
        for run in [10..20, 448..640] {
            mark_used(&mut chunks, run.clone());
            mark_free(&mut chunks, run);
        }
        assert_eq!(mark_used(&mut chunks, 15..1000), 985 - 5 - 192);
        let found = [15..1000, 20..1000, 20..500, 640..1000].map(|run| first_dirty(&chunks, run));
        assert_eq!(found, [Some(15..20), Some(448..512), Some(448..500), None]);
    }
}
