//! The reservations that have idle pages, and the system calls that give those back.
//!
//! Invariants:
//! 1. An entry's `mapping` is a live reservation. Its idle ranges are whole pages of that, which
//!    are committed and which nothing uses.
//! 2. An entry with a `ticket` has an owner, whose ticket holds the entry's index, and lasts until
//!    the owner has called [`Queue::abandon`]. One without belongs to the queue.
//! 3. A ticket is cleared only after the last system call on its entry's pages has returned.

use core::num::NonZeroUsize;
use core::ops::Range;
use core::ptr::NonNull;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Release};
use std::alloc::System;

use allocator_api2::vec::Vec;

use super::huge;
use super::idle::{IDLE_FOR, IdleRanges};
use super::step::Moment;
use crate::os;

/// Releasing a reservation with this few idle bytes takes some 20 µs.
const QUICK_TO_RELEASE: usize = 256 << 10;
/// How many such are kept for their next owner, and how many entries a new owner looks at.
const FEW: usize = 64;

/// One whole reservation.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mapping {
    pub(super) base: NonNull<u8>,
    pub(super) len: usize,
    pub(super) kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Only its committed pages are accessible.
    Guarded,
    /// All of it is accessible, always.
    Open,
    /// It was one block, reserved at this alignment.
    Block(usize),
}

impl Mapping {
    /// # Safety
    ///
    /// `pages` are whole pages of this live reservation, which nothing uses.
    pub(super) unsafe fn decommit(self, pages: Range<usize>) {
        let start = self.base.with_addr(NonZeroUsize::new(pages.start).unwrap_or(self.base.addr()));
        // SAFETY: the caller's promise.
        unsafe {
            match self.kind {
                Kind::Guarded => {
                    os::decommit(start, pages.len());
                    // A decommit makes a new mapping, which has no advice.
                    huge::apply_switch(start, pages.len(), self.len);
                }
                Kind::Open | Kind::Block(_) => os::discard(start, pages.len()),
            }
        }
    }

    /// # Safety
    ///
    /// The reservation is live, and nothing uses it again.
    pub(super) unsafe fn release(self) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.kind {
                Kind::Guarded | Kind::Open => os::release(self.base, self.len),
                Kind::Block(align) => os::release_aligned(self.base, self.len, align),
            }
        }
    }
}

/// Where a reservation's owner finds its entry, if it has one. It holds the index plus one.
#[derive(Debug, Default)]
pub(super) struct Ticket(AtomicUsize);

impl Ticket {
    /// If this is `None`, the queue is done with the reservation's pages (3).
    pub(super) fn index(&self) -> Option<usize> {
        self.0.load(Acquire).checked_sub(1)
    }

    fn set(&self, index: Option<usize>) {
        self.0.store(index.map_or(0, |index| index + 1), Release);
    }
}

struct Entry {
    mapping: Mapping,
    ticket: Option<NonNull<Ticket>>,
    idle: IdleRanges,
}

/// What one turn of upkeep did.
#[derive(Default)]
pub(super) struct Turn {
    pub(super) given: usize,
    /// The length of a reservation that was released.
    pub(super) released: Option<usize>,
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
}

// SAFETY: any thread may make system calls on the pages (1), and a ticket is atomic (2).
unsafe impl Send for Queue {}

impl Queue {
    pub(super) const fn new() -> Self {
        Self {
            entries: Vec::new_in(System),
            idle_bytes: 0,
            abandoned_len: 0,
            abandoned_bytes: 0,
            cursor: 0,
            rested_at: Moment(0),
        }
    }

    /// Changes an entry's ranges, and keeps the sums.
    fn edit<R>(&mut self, index: usize, change: impl FnOnce(&mut IdleRanges) -> R) -> R {
        let Entry { idle, ticket, .. } = &mut self.entries[index];
        let (before, result) = (idle.bytes(), change(idle));
        self.idle_bytes = self.idle_bytes - before + idle.bytes();
        if ticket.is_none() {
            self.abandoned_bytes = self.abandoned_bytes - before + idle.bytes();
        }
        result
    }

    fn set_owner(&mut self, index: usize, ticket: Option<&Ticket>) {
        let entry = &mut self.entries[index];
        let (len, bytes) = (entry.mapping.len, entry.idle.bytes());
        if core::mem::replace(&mut entry.ticket, ticket.map(NonNull::from)).is_none() {
            self.abandoned_len -= len;
            self.abandoned_bytes -= bytes;
        }
        match ticket {
            Some(ticket) => ticket.set(Some(index)),
            None => {
                self.abandoned_len += len;
                self.abandoned_bytes += bytes;
            }
        }
    }

    /// Takes an entry off the queue. If it has no owner, it is released.
    fn remove(&mut self, index: usize) -> Turn {
        let given = self.edit(index, |idle| core::mem::replace(idle, IdleRanges::new()).bytes());
        let entry = self.entries.swap_remove(index);
        // SAFETY: tickets last (2), and a reservation without one is ours and live (1).
        unsafe {
            if let Some(moved) = self.entries.get(index).and_then(|moved| moved.ticket) {
                moved.as_ref().set(Some(index));
            }
            if let Some(ticket) = entry.ticket {
                ticket.as_ref().set(None);
                return Turn::default();
            }
            entry.mapping.release();
        }
        self.abandoned_len -= entry.mapping.len;
        Turn { given, released: Some(entry.mapping.len) }
    }

    /// Makes `pages` idle. False if there is no memory to note that.
    ///
    /// # Safety
    ///
    /// Invariants 1 and 2 hold for the arguments, and the ticket is this mapping's alone.
    #[must_use]
    pub(super) unsafe fn retire(
        &mut self,
        (mapping, ticket): (Mapping, &Ticket),
        pages: Range<usize>,
        now: Moment,
    ) -> bool {
        if ticket.index().is_none() && self.entries.try_reserve(1).is_ok() {
            ticket.set(Some(self.entries.len()));
            let (ticket, idle) = (Some(ticket.into()), IdleRanges::new());
            self.entries.push(Entry { mapping, ticket, idle });
        }
        ticket.index().is_some_and(|index| self.edit(index, |idle| idle.insert(pages, now)))
    }

    /// Takes `pages` back if all of them are idle, or else if `commit` makes them usable. Otherwise
    /// this is false, and those that were idle stay so.
    pub(super) fn reclaim(
        &mut self,
        ticket: &Ticket,
        pages: &Range<usize>,
        commit: impl FnOnce() -> bool,
    ) -> bool {
        let are_usable = self.idle_in(ticket, pages) == pages.len() || commit();
        if let Some(index) = ticket.index().filter(|_| are_usable) {
            self.edit(index, |idle| idle.remove(pages));
        }
        are_usable
    }

    pub(super) fn idle_in(&self, ticket: &Ticket, pages: &Range<usize>) -> usize {
        ticket.index().map_or(0, |index| self.entries[index].idle.bytes_in(pages))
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
        // SAFETY: invariant 1.
        unsafe { self.entries[index].mapping.decommit(pages.clone()) };
        Some(pages.len())
    }

    /// Takes over a reservation that has an entry, or else says `None`. It is released now if that
    /// is quick and enough others are waiting, or if `may_wait` is false.
    ///
    /// # Safety
    ///
    /// The ticket's owner uses neither it nor its reservation again, unless this is `None`.
    pub(super) unsafe fn abandon(&mut self, ticket: &Ticket, may_wait: bool) -> Option<Turn> {
        let index = ticket.index()?;
        self.set_owner(index, None);
        let is_quick = self.entries[index].idle.bytes() <= QUICK_TO_RELEASE;
        let waits = may_wait && !(is_quick && self.entries.len() > FEW);
        Some(if waits { Turn::default() } else { self.remove(index) })
    }

    /// Gives the ticket's owner an abandoned reservation of `len` bytes, with its warm pages.
    ///
    /// # Safety
    ///
    /// The ticket has no entry, and keeps invariant 2.
    pub(super) unsafe fn adopt(&mut self, ticket: &Ticket, len: usize) -> Option<Mapping> {
        let fits = |Entry { mapping, ticket, .. }: &Entry| {
            ticket.is_none() && mapping.len == len && !matches!(mapping.kind, Kind::Block(_))
        };
        let from_end = self.entries.iter().rev().take(2 * FEW).position(fits)?;
        let index = self.entries.len() - 1 - from_end;
        self.set_owner(index, Some(ticket));
        Some(self.entries[index].mapping)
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
            return Some(Turn { given, released: None });
        } else if self.entries[index].idle.bytes() == 0 {
            return Some(self.remove(index));
        }
        self.cursor += 1;
        Some(Turn::default())
    }

    /// Gives back up to `most` bytes of a recently abandoned reservation, whatever their age.
    pub(super) fn turn_on_abandoned(&mut self, most: usize) -> Option<Turn> {
        let from_end = self.entries.iter().rev().take(2 * FEW).position(|it| it.ticket.is_none())?;
        let index = self.entries.len() - 1 - from_end;
        match self.give_back(index, &(0..usize::MAX), None, most) {
            Some(given) => Some(Turn { given, released: None }),
            None => (self.entries[index].idle.bytes() == 0).then(|| self.remove(index)),
        }
    }

    pub(super) fn release_one_abandoned(&mut self) -> Option<Turn> {
        let index = self.entries.iter().rposition(|entry| entry.ticket.is_none())?;
        Some(self.remove(index))
    }

    pub(super) fn rewind(&mut self) {
        self.cursor = 0;
    }
}
