//! Which slots are live. This is the part of a pool that does not depend on its type.
//!
//! ```text
//! 0                        fresh              seen              capacity
//! | live, free or retired  | vacant by reset  | never used      |
//! ```
//!
//! A slot's [generation] moves on with each insert and each remove. After the last one the slot is
//! retired: it is never used again, so no key comes back.
//!
//! The slot freed last is the *spare*. Its bit stays set and it stays off the free stack until
//! another is freed, so replacing a value touches neither.
//!
//! Invariants:
//! 1. `fresh <= ready <= capacity`, and slots below `ready` are committed in every column.
//! 2. `fresh <= seen`. Generations below `seen` are initialised, and never given back.
//! 3. Below `fresh`, a slot's generation is odd exactly if it is live, and its live bit is set
//!    exactly if it is live or the spare. The other bits of those words are clear.
//! 4. The first `free_len` entries of the free stack are the slots below `fresh` that are not
//!    live, retired or the spare, once each. `retired` counts the retired slots below `fresh`.
//! 5. `parked <= free_len`. In the words of slots below `fresh`, the parked bits that are set are
//!    those of the stack's first `parked` entries.
//! 6. `owed` is empty, or is the upper part of the pages that became idle when the last slot was
//!    parked.
//! 7. `parked <= checked <= free_len`. A tile of the values is left to the page layer only if `has_searched`.
//!    No slot that touches it is live, the spare, or on the free stack beyond the first `checked`.

mod copy;
mod pages;
mod rewind;
#[cfg(feature = "serde")]
mod saving;
mod search;
mod spare;

use core::alloc::Layout;
use core::ops::Range;
use core::ptr::NonNull;

pub(super) use rewind::Bounds;
use spare::Spare;

use super::columns::{Columns, ValueArray, WORD_BITS};
use super::cursor::Cursor;
use super::generation::{self, NARROWEST_COUNT, RETIRED};
use super::key::{Key, RawKey, Seal};
use crate::address::Address;
use crate::backing::Span;
use crate::debug_checks::{self, RedZone};
use crate::pages::Ticker;
use crate::{AllocError, AllocErrorKind, Stats};

pub(super) const KIND: &str = "pool";

pub(super) struct Slots {
    columns: Columns,
    red_zone: RedZone,
    spare: Spare,
    fresh: usize,
    free_len: usize,
    /// This many entries of the free stack, from its bottom, are reused on the slow path.
    checked: usize,
    parked: usize,
    /// The length of the free stack at which there may be a surplus of free slots.
    alarm: usize,
    /// A removal is plain if the slot's next word has any of these bits. See [`search::TICKING`].
    plain_bits: u32,
    has_searched: bool,
    /// How many slots have been vacant ever since the last search began.
    searched: usize,
    /// The offset in the values at which the search goes on, or 0.
    search_from: usize,
    ticker: Ticker,
    /// Bytes given back from below `fresh`, and not used since. A reset forgets which pages those
    /// are, so their number is only kept until a slot is next used.
    discarded: usize,
    /// Idle pages that the budget of the last trim did not cover, as offsets in the values.
    owed: Range<usize>,
    retired: usize,
    seen: usize,
    /// The highest `seen` before a copy or a history lowered it. The slots up to there may have pages.
    once_seen: usize,
    ready: usize,
    peak: usize,
    pub(super) salt: u32,
    pub(super) seal: Seal,
    pub(super) name: &'static str,
}

impl Slots {
    /// Up to `most` slots for values of one layout, which includes `red_zone`.
    ///
    /// # Safety
    ///
    /// `span` is for these slots alone, and its backing outlives them.
    pub(super) unsafe fn new(
        span: Span,
        value: Layout,
        red_zone: RedZone,
        most: usize,
        salt: u32,
    ) -> Self {
        let columns = Columns::new(span, value, most);
        Self {
            ready: columns.committed(),
            columns,
            red_zone,
            spare: Spare::NONE,
            fresh: 0,
            free_len: 0,
            checked: 0,
            parked: 0,
            alarm: usize::MAX,
            plain_bits: NARROWEST_COUNT,
            has_searched: false,
            searched: 0,
            search_from: 0,
            ticker: Ticker::default(),
            discarded: 0,
            owed: 0..0,
            retired: 0,
            seen: 0,
            once_seen: 0,
            peak: 0,
            salt,
            seal: Seal::new(salt),
            name: "",
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.fresh - self.free_len - self.retired - usize::from(self.spare.key().is_some())
    }

    /// How many slots are live or known to be retired.
    pub(super) fn unavailable(&self) -> usize {
        self.len() + self.retired
    }

    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.columns.capacity
    }

    /// The start of the values. It is aligned if there is any slot.
    #[inline]
    pub(super) fn values<T>(&self) -> ValueArray<T> {
        ValueArray(Address(self.columns.values.base().cast()), self.red_zone)
    }

    /// The slot that `key` names, if it is live.
    #[inline]
    pub(super) fn find<T>(&self, key: Key<T>) -> Option<RawKey> {
        let own = self.seal.open(key);
        if self.is_live(own) {
            return Some(own);
        }
        core::hint::cold_path();
        // In a pool this small, no key of a live slot leads to one of the slots if it has another salt.
        if own.index() < self.fresh && self.fresh <= generation::PLAIN_SLOTS {
            return None;
        }
        own.across_a_save(self.salt).filter(|&key| self.is_live(key))
    }

    #[inline]
    fn is_live(&self, key: RawKey) -> bool {
        // SAFETY: a generation below `fresh` is initialised (2). A key's is odd, so live (3).
        key.index() < self.fresh
            && unsafe { self.generations().add(key.index()).read() } == key.generation()
    }

    /// A cursor at the first live slot.
    #[inline]
    pub(super) fn cursor(&self) -> Cursor {
        let spare = self.spare.key().map(RawKey::index);
        Cursor::new(self.live_bits(), self.generations(), self.fresh, spare, self.len())
    }

    /// Makes a vacant slot live. The caller then fills it.
    #[inline]
    pub(super) fn claim(&mut self) -> Result<RawKey, AllocErrorKind> {
        let key = match self.spare.key() {
            Some(key) => {
                self.spare = Spare::NONE;
                key
            }
            None => self.pop()?,
        };
        // SAFETY: the slot is below `fresh` and has its bit; an odd generation restores (3).
        unsafe { self.generations().add(key.index()).write(key.generation()) };
        Ok(key)
    }

    /// Makes a live slot vacant.
    ///
    /// # Safety
    ///
    /// `key` is live.
    #[inline]
    pub(super) unsafe fn release(&mut self, key: RawKey) {
        let (index, next) = (key.index(), key.generation().wrapping_add(1));
        let is_plain = next & self.plain_bits != 0;
        let vacant = if is_plain { next } else { self.successor_after_tending(index, next) };
        // SAFETY: a live slot is below `fresh`, and ends as the spare or without its bit (3).
        unsafe {
            self.generations().add(index).write(vacant);
            if !is_plain && vacant == RETIRED {
                core::hint::cold_path();
                self.push_spare();
                set_bit(self.live_bits(), index, false);
                self.retired += 1;
            } else {
                self.replace_spare(Spare::of(index, vacant));
            }
        }
    }

    /// Makes every slot vacant. Their generations move on when they are next used.
    pub(super) fn reset(&mut self) {
        (self.spare, self.owed) = (Spare::NONE, 0..0);
        (self.fresh, self.free_len, self.retired, self.parked, self.checked) = (0, 0, 0, 0, 0);
        self.raise_alarm();
    }

    /// Moves the spare, if there is one, to the free stack.
    #[inline]
    pub(super) fn push_spare(&mut self) {
        self.replace_spare(Spare::NONE);
    }

    /// Moves the spare, if there is one, to the free stack, and puts another in its place.
    #[inline]
    fn replace_spare(&mut self, next: Spare) {
        let Some(spare) = core::mem::replace(&mut self.spare, next).key() else { return };
        // SAFETY: the spare is below `fresh` (3) and not on the stack, so that has room (1, 4).
        unsafe {
            set_bit(self.live_bits(), spare.index(), false);
            self.free_stack().add(self.free_len).write(spare.index() as u32);
        }
        self.free_len += 1;
        if self.free_len >= self.alarm {
            self.raise_alarm();
        }
    }

    /// Takes a slot off the free stack, sets its bit and gives its next key.
    #[inline]
    fn pop(&mut self) -> Result<RawKey, AllocErrorKind> {
        if self.free_len == self.checked {
            self.add_free_slot()?;
        }
        self.free_len -= 1;
        // SAFETY: the entry is a slot below `fresh` (4), so it has a generation (2) and a bit (3).
        unsafe {
            let index = self.free_stack().add(self.free_len).read() as usize;
            set_bit(self.live_bits(), index, true);
            Ok(RawKey::new(index, self.generations().add(index).read()))
        }
    }

    /// Makes the last slot of the free stack fit for use, or if that is empty, puts the next fresh one on it.
    #[cold]
    fn add_free_slot(&mut self) -> Result<(), AllocErrorKind> {
        if let Some(&index) = self.stacked().last() {
            if self.parked == self.free_len {
                self.unpark();
            }
            self.checked -= 1;
            self.reuse(index as usize);
            return Ok(());
        }
        self.forget_discarded_after_reset();
        loop {
            let index = self.fresh;
            if index == self.ready {
                self.commit_more()?;
            }
            let is_new = index == self.seen;
            self.seen += usize::from(is_new);
            self.fresh += 1;
            // The next slot too, which an overrun reaches first where there is no red zone.
            let Columns { values, value, .. } = &self.columns;
            let ahead = self.ready.min(index.saturating_add(2));
            debug_checks::hide_in(values.span(), index * value.size()..ahead * value.size());
            // SAFETY: the slot is committed (1) and, unless new, has a generation (2). That is
            // made even, and words are cleared as their first slot comes below `fresh` (3, 5).
            unsafe {
                if index.is_multiple_of(WORD_BITS) {
                    self.live_bits().add(index / WORD_BITS).write(0);
                    self.parked_bits().add(index / WORD_BITS).write(0);
                }
                let place = self.generations().add(index);
                let vacant = match (!is_new).then(|| place.read()) {
                    None => generation::word(0, index, self.salt),
                    Some(word) => generation::vacated(word, index, self.salt),
                };
                place.write(vacant);
                if is_new || vacant != RETIRED {
                    self.peak = self.peak.max(self.fresh - self.retired);
                    self.free_stack().write(index as u32);
                    self.free_len = 1;
                    self.reuse(index);
                    return Ok(());
                }
            }
            self.retired += 1;
        }
    }

    #[cold]
    #[inline(never)]
    fn commit_more(&mut self) -> Result<(), AllocErrorKind> {
        if self.ready == self.capacity() {
            return Err(AllocErrorKind::Full);
        }
        if !self.columns.commit(self.ready + 1) {
            return Err(AllocErrorKind::BackingRefused);
        }
        (self.ready, self.alarm) = (self.columns.committed(), 0);
        Ok(())
    }

    pub(super) fn stats(&self) -> Stats {
        let Columns { values, value, .. } = &self.columns;
        let (used, peak) = (self.len() * value.size(), self.peak * value.size());
        let [used, peak, committed, capacity] =
            [used, peak, values.held() - self.discarded, values.len()]
                .map(|bytes| self.red_zone.exclude(bytes, value.size()));
        Stats::new(used, peak, committed, capacity)
    }

    /// The error for a request of so many `slots`.
    #[cold]
    #[inline(never)]
    pub(super) fn error(&self, cause: AllocErrorKind, slots: usize) -> AllocError {
        let Columns { value, capacity, .. } = self.columns;
        let left = capacity - self.unavailable();
        let size = value.size() - self.red_zone.bytes();
        let [asked, left, capacity] =
            [slots, left, capacity].map(|slots| slots.saturating_mul(size));
        AllocError::new(KIND, cause, asked, value.align()).in_allocator(self.name, left, capacity)
    }

    /// Panics with the error for one slot. One call keeps `insert` small enough to inline.
    #[cold]
    #[inline(never)]
    #[track_caller]
    pub(super) fn refuse(&self, cause: AllocErrorKind) -> ! {
        crate::error::fail(self.error(cause, 1))
    }

    #[inline]
    fn live_bits(&self) -> NonNull<u64> {
        self.columns.live.base().cast()
    }

    #[inline]
    fn parked_bits(&self) -> NonNull<u64> {
        self.columns.parked.base().cast()
    }

    #[inline]
    fn generations(&self) -> NonNull<u32> {
        self.columns.generations.base().cast()
    }

    #[inline]
    fn free_stack(&self) -> NonNull<u32> {
        self.columns.free.base().cast()
    }
}

/// # Safety
///
/// The word of `index` is initialised.
#[inline]
unsafe fn set_bit(bitmap: NonNull<u64>, index: usize, set: bool) {
    let bit = 1 << (index % WORD_BITS);
    // SAFETY: the caller's promise.
    unsafe {
        let word = bitmap.add(index / WORD_BITS);
        word.write(if set { word.read() | bit } else { word.read() & !bit });
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use crate::{AllocErrorKind, Pool};

    /// A pool whose first slot is as if it had only `uses` left.
    fn worn_pool(capacity: usize, uses: u32) -> Pool<u8> {
        let mut pool = Pool::with_capacity(capacity);
        pool.insert(0);
        pool.clear();
        let word = super::generation::word((1 << 31) - 2 * uses, 0, pool.slots.salt);
        // SAFETY: the slot has been seen (2), and is not below `fresh`.
        unsafe { pool.slots.generations().write(word) };
        pool
    }

    #[test]
    fn pools_in_lockstep_refuse_each_others_keys_at_every_age() {
        for used in [0, 511, (1 << 17) - 1, (1 << 24) - 1, (1 << 30) - 3] {
            let count = if cfg!(miri) { 3 } else { 40 };
            let mut pools = Vec::from_iter((0..count).map(|_| worn_pool(1, (1 << 30) - used)));
            // Other tests make pools too, so two of these may share the low bits of their salts.
            let first_salt = pools[0].slots.salt;
            pools.retain(|pool| pool.slots.salt.wrapping_sub(first_salt) < 2048);
            for generation in used..used + 3 {
                let keys = Vec::from_iter(pools.iter_mut().map(|pool| pool.insert(0)));
                for (pool, &own) in pools.iter_mut().zip(&keys) {
                    assert_eq!((own.index(), own.generation()), (0, generation));
                    assert!(keys.iter().filter(|&&key| pool.contains(key)).eq([&own]));
                    assert!(pool.keys().eq([own]));
                    assert_eq!(pool.remove(own), Some(0));
                }
            }
        }
    }

    #[test]
    fn a_slot_retires_when_its_generations_end_by_remove_or_by_clear() {
        for by_clear in [false, true] {
            let mut pool = worn_pool(2, 3);
            let mut stale = Vec::new();
            for slot in [0, 0, 0, 1, 1] {
                let key = pool.insert(7);
                assert_eq!((key.index(), pool.len(), pool.stats().peak), (slot, 1, 1));
                assert!(pool.keys().eq([key]));
                assert!(!stale.iter().any(|&key| pool.contains(key)));
                stale.push(key);
                if by_clear { pool.clear() } else { assert_eq!(pool.remove(key), Some(7)) }
            }
        }
    }

    #[test]
    #[cfg_attr(any(miri, not(any(unix, windows))), ignore = "needs virtual memory")]
    fn a_loaded_key_finds_its_slot_in_a_pool_so_large_that_it_first_leads_to_another() {
        use super::super::salt::{LOADED_KEY, LOADED_POOL};
        use super::generation::PLAIN_SLOTS;
        use super::{RawKey, Seal};

        let mut pool =
            Pool::try_with_exactly(PLAIN_SLOTS + 1, LOADED_POOL, crate::Virtual::try_new).unwrap();
        (0..=PLAIN_SLOTS).for_each(|slot| _ = pool.insert(slot as u32));
        for slot in [0, 1, PLAIN_SLOTS] {
            let key = Seal::new(LOADED_KEY).close(RawKey::counted(slot, 1, LOADED_KEY).unwrap());
            assert_eq!((pool.remove(key), pool.get(key)), (Some(slot as u32), None));
        }
    }

    #[test]
    fn a_retired_slot_stays_retired_after_clear_and_trim() {
        let mut pool = worn_pool(1, 1);
        let last = pool.insert(1);
        pool.remove(last);
        for _ in 0..2 {
            let error = pool.try_insert(2).unwrap_err();
            assert_eq!((error.kind(), error.left(), pool.len()), (AllocErrorKind::Full, 0, 0));
            pool.clear();
            pool.trim(usize::MAX);
        }
    }
}
