//! The reservations that have idle pages or a growing front, and the system calls that give pages back.
//!
//! Invariants:
//! 1. An entry's idle ranges are whole pages of its reservation, which are committed and which
//!    nothing uses.
//! 2. An entry's record holds the entry's index. If the queue does not own the record, its owner
//!    hands it to [`Queue::abandon`] in place of dropping it.
//! 3. That index is cleared only after the last system call on the entry's pages has returned.
//! 4. The pages of a front's part that lie above its end are dead.
//! 5. A tile that waits is committed and dead, and its record has an entry and an owner.

mod supply;

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;

use allocator_api2::vec::Vec;

use super::front::Front;
use super::idle::{IDLE_FOR, IdleRanges};
use super::ledger::Owner;
use super::record::{Kind, Owned, Record, View};
use super::step::Moment;
use super::tiles::Tiles;
use crate::os::system::System;
use crate::os::{self, DeadPages};

/// Releasing a reservation with this few idle bytes takes some 20 µs.
const QUICK_TO_RELEASE: usize = 256 << 10;
/// How many such are kept for their next owner, and how many entries a new owner looks at.
const FEW: usize = 64;

struct Entry {
    record: View,
    /// The record, if the reservation has been dropped.
    abandoned: Option<Owned>,
    idle: IdleRanges,
    fronts: Vec<Front, System>,
}

/// What one turn of upkeep did.
#[derive(Default)]
pub(super) struct Turn {
    pub(super) given: usize,
    /// The length of a reservation that was released.
    pub(super) released: Option<usize>,
    /// Whose bytes they were, if they were tiles.
    pub(super) taken_from: Option<Owner>,
}

impl Turn {
    fn giving(given: usize) -> Self {
        Self { given, ..Self::default() }
    }

    fn releasing(record: &Record, given: usize) -> Self {
        Self { released: Some(record.len()), ..Self::giving(given) }
    }
}

pub(super) struct Queue {
    entries: Vec<Entry, System>,
    /// The bytes of all idle ranges.
    pub(super) idle_bytes: usize,
    /// The length of the reservations that belong to the queue, and their idle bytes.
    pub(super) abandoned_len: usize,
    pub(super) abandoned_bytes: usize,
    /// The entry that upkeep has reached, and when it last reached the end.
    cursor: usize,
    rested_at: Moment,
    /// How many fronts there are, and the entry that spare time has reached.
    fronts: usize,
    supply_cursor: usize,
}

impl Queue {
    pub(super) const fn new() -> Self {
        Self {
            entries: Vec::new_in(System),
            idle_bytes: 0,
            abandoned_len: 0,
            abandoned_bytes: 0,
            cursor: 0,
            rested_at: Moment(0),
            fronts: 0,
            supply_cursor: 0,
        }
    }

    /// Changes an entry's ranges, and keeps the sums.
    fn edit<R>(&mut self, index: usize, change: impl FnOnce(&mut IdleRanges) -> R) -> R {
        let Entry { idle, abandoned, .. } = &mut self.entries[index];
        let (before, result) = (idle.bytes(), change(idle));
        self.idle_bytes = self.idle_bytes - before + idle.bytes();
        if abandoned.is_some() {
            self.abandoned_bytes = self.abandoned_bytes - before + idle.bytes();
        }
        result
    }

    /// Takes an entry's record from the queue, if the queue owns it.
    fn take_abandoned(&mut self, index: usize) -> Option<Owned> {
        let record = self.entries[index].abandoned.take()?;
        self.abandoned_len -= record.len();
        self.abandoned_bytes -= self.entries[index].idle.bytes();
        Some(record)
    }

    /// Takes an entry off the queue. If it has no owner, it is released.
    fn remove(&mut self, index: usize) -> Turn {
        let given = self.edit(index, |idle| core::mem::replace(idle, IdleRanges::new()).bytes());
        self.retain_fronts(index, |_| false);
        let (abandoned, entry) = (self.take_abandoned(index), self.entries.swap_remove(index));
        self.entries.get(index).inspect(|moved| moved.record.ticket.set(Some(index)));
        entry.record.ticket.set(None);
        abandoned.map_or_else(Turn::default, |record| Turn::releasing(&record, given))
    }

    /// Makes committed `pages` of a reservation idle, and the queue's until they are reclaimed (1).
    /// False if there is no memory to note that.
    #[must_use]
    pub(super) fn retire(&mut self, record: View, pages: DeadPages<'_>, now: Moment) -> bool {
        self.enter(record)
            .is_some_and(|at| self.edit(at, |idle| idle.insert(pages.addresses(), now)))
    }

    /// The index of a record's entry, which is made if there is none and there is memory for it.
    fn enter(&mut self, record: View) -> Option<usize> {
        if record.index().is_none() && self.entries.try_reserve(1).is_ok() {
            record.ticket.set(Some(self.entries.len()));
            let (idle, fronts) = (IdleRanges::new(), Vec::new_in(System));
            self.entries.push(Entry { record, abandoned: None, idle, fronts });
        }
        record.index()
    }

    /// Takes `pages` back if all of them are idle, or else if `commit` makes them usable. Otherwise
    /// this is false, and those that were idle stay so.
    pub(super) fn reclaim(
        &mut self,
        record: &Record,
        pages: &Range<usize>,
        commit: impl FnOnce() -> bool,
    ) -> bool {
        let are_usable = self.idle_in(record, pages) == pages.len() || commit();
        if let Some(index) = record.index().filter(|_| are_usable) {
            self.edit(index, |idle| idle.remove(pages));
            self.entries[index].fronts.iter_mut().for_each(|front| front.pass(pages));
        }
        are_usable
    }

    pub(super) fn idle_in(&self, record: &Record, pages: &Range<usize>) -> usize {
        record.index().map_or(0, |index| self.entries[index].idle.bytes_in(pages))
    }

    /// Gives back the highest idle pages of an entry, as [`IdleRanges::highest`] finds them.
    pub(super) fn give_back(
        &mut self,
        index: usize,
        within: &Range<usize>,
        now: Option<Moment>,
        most: usize,
    ) -> Option<usize> {
        let most = crate::align_down(most, os::page_size());
        let pages = self.entries[index].idle.highest(within, now, most)?;
        self.edit(index, |idle| idle.remove(&pages));
        let record = &self.entries[index].record;
        // SAFETY: invariant 1.
        record.decommit(unsafe { record.pages(pages.clone()).dead() });
        Some(pages.len())
    }

    /// Has these tiles of a reservation wait (5). False if there is no memory to note that.
    pub(super) fn leave(&mut self, record: View, tiles: DeadPages<'_>) -> bool {
        if record.tiles.get().is_none()
            && let Some(table) = Tiles::new(record.mapping.pages().addresses())
        {
            _ = record.tiles.set(table);
        }
        let table = record.tiles.get().filter(|_| self.enter(record).is_some());
        table.inspect(|table| table.leave(&tiles.addresses())).is_some()
    }

    /// Discards the tiles of an entry that [`Tiles::take_due`] finds.
    pub(super) fn discard_tiles(
        &mut self,
        index: usize,
        now: Option<Moment>,
        most: usize,
    ) -> Option<Turn> {
        let record = &self.entries[index].record;
        let tiles = record.tiles.get()?.take_due(now, most)?;
        if !tiles.is_empty() {
            // SAFETY: invariant 5. The owner cannot retake them while we hold the lock.
            os::discard(unsafe { record.pages(tiles.clone()).dead() });
        }
        let owner = Owner(record.owner.load(Relaxed));
        Some(Turn { taken_from: Some(owner), ..Turn::giving(tiles.len()) })
    }

    /// Takes over a reservation. It is released now if it has no entry, if that is quick and enough
    /// others are waiting, or if `may_wait` is false.
    pub(super) fn abandon(&mut self, record: Owned, may_wait: bool) -> Turn {
        let Some(index) = record.index() else {
            return Turn::releasing(&record, 0);
        };
        self.retain_fronts(index, |_| false);
        let bytes = self.entries[index].idle.bytes();
        self.abandoned_len += record.len();
        self.abandoned_bytes += bytes;
        self.entries[index].abandoned = Some(record);
        let waits = may_wait && !(bytes <= QUICK_TO_RELEASE && self.entries.len() > FEW);
        if waits { Turn::default() } else { self.remove(index) }
    }

    /// An abandoned reservation of `len` bytes, with its warm pages.
    pub(super) fn adopt(&mut self, len: usize) -> Option<Owned> {
        let index =
            self.recently_abandoned(|record| record.len() == len && record.kind != Kind::Block)?;
        self.take_abandoned(index)
    }

    fn recently_abandoned(&self, fits: impl Fn(&Record) -> bool) -> Option<usize> {
        let mut recent = self.entries.iter().enumerate().rev().take(2 * FEW);
        Some(recent.find(|(_, entry)| entry.abandoned.as_deref().is_some_and(&fits))?.0)
    }

    /// Whether a turn at `now` may find anything. A walk through the entries is followed by a rest.
    pub(super) fn is_due(&self, now: Moment) -> bool {
        !self.entries.is_empty() && now.since(self.rested_at) >= IDLE_FOR / 8
    }

    /// Gives back up to `most` bytes of the entry that upkeep has reached, or else moves on. If
    /// there is a `now` the pages must be old enough. `None` when it has passed the last entry.
    pub(super) fn turn(&mut self, now: Option<Moment>, most: usize) -> Option<Turn> {
        let index = self.cursor;
        if index >= self.entries.len() {
            (self.cursor, self.rested_at) = (0, now.unwrap_or(self.rested_at));
            return None;
        }
        if let Some(given) = self.give_back(index, &(0..usize::MAX), now, most) {
            return Some(Turn::giving(given));
        } else if let Some(turn) = self.discard_tiles(index, now, most) {
            return Some(turn);
        }
        // A flush ends every front, so that its pages are not supplied again.
        self.retain_fronts(index, |front| now.is_some_and(|now| !front.has_stopped(now)));
        let Entry { record, idle, fronts, .. } = &self.entries[index];
        let has_tiles = record.tiles.get().is_some_and(Tiles::is_any_waiting);
        if idle.bytes() == 0 && fronts.is_empty() && !has_tiles {
            return Some(self.remove(index));
        }
        self.cursor += 1;
        Some(Turn::default())
    }

    /// Gives back up to `most` bytes of a recently abandoned reservation, whatever their age.
    pub(super) fn turn_on_abandoned(&mut self, most: usize) -> Option<Turn> {
        let index = self.recently_abandoned(|_| true)?;
        match self.give_back(index, &(0..usize::MAX), None, most) {
            Some(given) => Some(Turn::giving(given)),
            None => (self.entries[index].idle.bytes() == 0).then(|| self.remove(index)),
        }
    }

    pub(super) fn release_one_abandoned(&mut self) -> Option<Turn> {
        let index = self.entries.iter().rposition(|entry| entry.abandoned.is_some())?;
        Some(self.remove(index))
    }

    pub(super) fn rewind(&mut self) {
        self.cursor = 0;
    }
}
