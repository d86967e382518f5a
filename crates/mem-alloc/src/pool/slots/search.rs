//! Finding the pages that no value touches, while the pool is in use. The invariants are the parent
//! module's.
//!
//! A search reads the bits of the slots, and leaves each tile that has only vacant ones to the page
//! layer. It moves no slot, so the keys that come next do not depend on when it runs. The slots that
//! are free by then are reused on the slow path, which retakes their tiles.
//!
//! It runs once there is a *surplus*: many slots have become vacant since the last one began.

use core::ops::Range;

use super::{Slots, WORD_BITS};
use crate::pages::TILE;
use crate::pool::generation::{self, NARROWEST_COUNT};

/// The `plain_bits` that send every removal by the slow path, while there may be work to do.
pub(super) const TICKING: u32 = 0;
/// How many tiles a search looks at between two readings of the clock.
const BATCH: usize = 32;

impl Slots {
    /// There may be a surplus, so the next removal will look.
    #[cold]
    #[inline(never)]
    pub(super) fn raise_alarm(&mut self) {
        self.alarm = usize::MAX;
        if self.columns.values.has_tiles() {
            self.plain_bits = TICKING;
        }
    }

    /// The slow path of a removal. It gives the slot's next word, where `next` is one more than its last.
    #[cold]
    #[inline(never)]
    pub(super) fn successor_after_tending(&mut self, index: usize, next: u32) -> u32 {
        self.tend();
        generation::vacated(next.wrapping_sub(1), index, self.salt)
    }

    /// Does a slice of the work of giving pages back, if one is due. No vacant slot may be in use.
    #[inline]
    pub(in crate::pool) fn tend(&mut self) {
        if self.plain_bits == TICKING && self.ticker.is_due() {
            self.work();
        }
    }

    #[inline(never)]
    fn work(&mut self) {
        let (values, size) = (&self.columns.values, self.columns.value.size());
        let allowance = values.allowance(self.reached() * size, size, self.len());
        // How many more slots may become vacant before they are a surplus.
        let room = allowance.saturating_add(self.searched).saturating_sub(self.vacant());
        let (span, ticker) = (values.span(), core::mem::take(&mut self.ticker));
        if !span.work(&ticker, room == 0, &mut || self.search()) {
            (self.plain_bits, self.alarm) = (NARROWEST_COUNT, self.free_len.saturating_add(room));
        }
        self.ticker = ticker;
    }

    /// How many slots have been used, and are still committed.
    pub(super) fn reached(&self) -> usize {
        self.seen.max(self.once_seen).min(self.ready)
    }

    fn vacant(&self) -> usize {
        self.reached() - self.len()
    }

    /// Looks at the next few tiles, and says whether there are more.
    fn search(&mut self) -> bool {
        let (values, size) = (&self.columns.values, self.columns.value.size());
        if self.search_from == 0 {
            self.search_from = values.tiles_around(0..values.kept()).end;
            self.searched = self.vacant();
        }
        (self.has_searched, self.checked) = (true, self.free_len);
        // After a reset, nothing says which pages a trim has counted as discarded already.
        let end = if self.fresh == 0 && self.discarded != 0 { 0 } else { self.reached() * size };
        for _ in 0..BATCH {
            let tile = self.search_from..self.search_from.saturating_add(TILE);
            if tile.end > end {
                self.search_from = 0;
                return false;
            }
            self.search_from = tile.end;
            if self.are_vacant(tile.start / size..tile.end.div_ceil(size)) {
                // SAFETY: only vacant slots touch the tile, and each is retaken before its next use (7).
                unsafe { values.leave(tile) };
            }
        }
        true
    }

    /// Whether none of the slots is live, the spare or parked. A trim has seen to those that are parked.
    fn are_vacant(&self, slots: Range<usize>) -> bool {
        let (mut start, end) = (slots.start, slots.end.min(self.fresh));
        while start < end {
            let word = start / WORD_BITS;
            // SAFETY: the slot is below `fresh`, so its words are initialised (3, 5).
            let bits =
                unsafe { self.live_bits().add(word).read() | self.parked_bits().add(word).read() };
            match bits >> (start % WORD_BITS) {
                0 => start = (word + 1) * WORD_BITS,
                bits => return start + bits.trailing_zeros() as usize >= end,
            }
        }
        true
    }

    /// A slot that a search may have seen vacant is about to be claimed.
    #[inline]
    pub(super) fn reuse(&mut self, index: usize) {
        if self.has_searched {
            core::hint::cold_path();
            (self.searched, self.alarm) = (self.searched.min(self.vacant() - 1), 0);
            self.retake(index);
        }
    }

    /// Call this before a vacant slot is written, unless it comes from `claim` (7).
    #[inline]
    pub(in crate::pool) fn retake(&self, index: usize) {
        if self.has_searched {
            let size = self.columns.value.size();
            self.columns.values.retake(index * size..(index + 1) * size);
        }
    }
}
