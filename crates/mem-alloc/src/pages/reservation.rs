//! Addresses that the layer has given to one owner.
//!
//! Invariants:
//! 1. A `Reservation` owns its `Record`, whose mapping is live. It outlasts every use of its [`Pages`].
//! 2. Pages that are idle in the queue are reclaimed from it before they are used again.

use core::ops::Range;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};
use std::alloc::System;

use super::idle::IDLE_FOR;
use super::layer::{Layer, begin_step};
use super::ledger::Owner;
use super::queue::{Kind, Mapping, Ticket};
use super::step::{Moment, Occasion, Step};
use super::{Contents, Return, huge};
use crate::api::{Box, try_box};
use crate::os;

struct Record {
    base: NonNull<u8>,
    len: usize,
    kind: Kind,
    contents: Contents,
    ticket: Ticket,
    owner: AtomicU8,
    last_retired: AtomicU32,
}

#[derive(Debug)]
pub(crate) struct Reservation(Pages);

/// A view of a reservation, through which its parts are committed and left. An unsafe method asks
/// that its range be whole pages of the reservation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pages(NonNull<Record>);

impl Reservation {
    /// `len` is whole pages, and at least one. With [`Contents::Zeroes`] this waits for no lock.
    pub(crate) fn new(len: usize, contents: Contents) -> Option<Self> {
        let layer = Layer::get();
        let record = Record {
            base: NonNull::dangling(),
            len,
            kind: Kind::Guarded,
            contents,
            ticket: Ticket::default(),
            owner: AtomicU8::new(Owner::ALLOCATORS.0),
            last_retired: AtomicU32::new(0),
        };
        let record = Box::into_raw_with_allocator(try_box(record, System).ok()?).0;
        let reserve = || {
            let (base, is_open) = layer.addresses.reserve(len)?;
            Some(Mapping { base, len, kind: if is_open { Kind::Open } else { Kind::Guarded } })
        };
        // SAFETY: the record is new, and lasts until its ticket is abandoned (1). The queue reaches
        // only the ticket, which is atomic. The advice is for the whole of a live reservation.
        unsafe {
            let adopt = || layer.with_queue(|queue| queue.adopt(&(*record).ticket, len))?;
            let warm = (contents == Contents::Any && layer.has_abandoned()).then(adopt).flatten();
            let after_flush = || (len <= os::address_limit() && layer.release_abandoned()).then(reserve)?;
            let Some(mapping) = warm.or_else(reserve).or_else(after_flush) else {
                drop(Box::from_raw_in(record, System));
                return None;
            };
            huge::apply_switch(mapping.base, len, len);
            ((*record).base, (*record).kind) = (mapping.base, mapping.kind);
            Some(Self(Pages(NonNull::new_unchecked(record))))
        }
    }

    pub(crate) fn base(&self) -> NonNull<u8> {
        self.0.record().base
    }

    /// # Safety
    ///
    /// Invariant 1.
    pub(crate) unsafe fn pages(&self) -> Pages {
        self.0
    }

    /// Call this before anything is committed.
    pub(crate) fn set_owner(&mut self, owner: Owner) {
        self.0.record().owner.store(owner.0, Relaxed);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: the mapping and the record are ours, and every view of them has ended (1).
        unsafe {
            Layer::get().abandon(self.0.record().mapping(), &self.0.record().ticket);
            drop(Box::from_raw_in(self.0.0.as_ptr(), System));
        }
    }
}

impl Record {
    fn mapping(&self) -> Mapping {
        Mapping { base: self.base, len: self.len, kind: self.kind }
    }
}

fn addresses(start: NonNull<u8>, len: usize) -> Range<usize> {
    start.addr().get()..start.addr().get() + len
}

impl Pages {
    fn record(&self) -> &Record {
        // SAFETY: invariant 1.
        unsafe { self.0.as_ref() }
    }

    /// Makes pages usable, and keeps what is in them. False if the OS refuses. A reservation of
    /// [`Contents::Zeroes`] waits for a lock only if it has had idle pages.
    pub(crate) unsafe fn commit(self, start: NonNull<u8>, len: usize) -> bool {
        let (layer, record, pages) = (Layer::get(), self.record(), addresses(start, len));
        // Invariant 2. `commit` runs under the queue's lock, so no page goes back just after it.
        let reclaim = |commit: &dyn Fn() -> bool| {
            let locked = |_| layer.with_queue(|it| it.reclaim(&record.ticket, &pages, commit));
            record.ticket.index().and_then(locked).unwrap_or_else(commit)
        };
        if reclaim(&|| false) {
            return true;
        }
        // The heap commits far ahead, under a lock that every thread needs. It is never dropped, so
        // it adds nothing to what piles up.
        if record.owner.load(Relaxed) != Owner::GLOBAL_HEAP.0 {
            layer.make_way_for(len, record.contents == Contents::Any);
        }
        // SAFETY: the caller's promise.
        let commit = || reclaim(&|| unsafe { os::commit(start, len) });
        // Near a limit, what is refused may be what idle pages hold.
        let may_help = || len <= layer.ledger.bytes(Owner::IDLE);
        commit() || may_help() && layer.flush(usize::MAX, false) != 0 && commit()
    }

    /// Gives back, now, pages in which nothing is live and none of which is idle.
    pub(crate) unsafe fn decommit(self, start: NonNull<u8>, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.record().mapping().decommit(addresses(start, len)) }
    }

    /// Makes idle the committed pages in which nothing is live. They need a commit before their next
    /// use. If nothing would come to give them back, they go now, unless this happens in a loop.
    pub(crate) unsafe fn retire(self, start: NonNull<u8>, len: usize, comes_back: Return) {
        // SAFETY: the caller's promise, and the ticket lasts until it is abandoned (1).
        unsafe {
            let (layer, record) = (Layer::get(), self.record());
            let now = layer.pace.now();
            let is_loop = now.since(Moment(record.last_retired.swap(now.0, Relaxed))) < IDLE_FOR;
            let waits = layer.pace.is_driven()
                || comes_back == Return::Certain
                || comes_back == Return::Unknown && is_loop;
            let (pages, entry) = (addresses(start, len), (record.mapping(), &record.ticket));
            let is_idle =
                waits && layer.with_queue(|queue| queue.retire(entry, pages, now)) == Some(true);
            // A reservation that is being dropped is about to be released whole.
            if !is_idle && comes_back != Return::Never {
                self.decommit(start, len);
            }
        }
    }

    /// Does a step of upkeep if one is due, and says whether this reservation may have idle pages.
    pub(crate) fn tick(self) -> bool {
        if let Some(mut step) = begin_step(Occasion::Reset) {
            Layer::get().give_back(&mut step);
        }
        self.record().ticket.index().is_some()
    }

    /// How many bytes of these pages are idle.
    pub(crate) fn idle_in(self, start: NonNull<u8>, len: usize) -> usize {
        let ticket = &self.record().ticket;
        let count = |_| Layer::get().with_queue(|it| it.idle_in(ticket, &addresses(start, len)));
        ticket.index().and_then(count).unwrap_or(0)
    }

    /// Gives back up to `max_bytes` of what is idle among these pages, and says how many.
    pub(crate) fn flush(self, start: NonNull<u8>, len: usize, max_bytes: usize) -> usize {
        let (ticket, pages) = (&self.record().ticket, addresses(start, len));
        let mut given = 0;
        while let Some(bytes) = Layer::get().take_turn(true, |queue| {
            queue.give_back(ticket.index()?, &pages, None, Step::TURN_BYTES.min(max_bytes - given))
        }) {
            given += bytes;
        }
        given
    }

    /// Notes in the ledger that a part of this reservation has gone from `old` bytes to `new`.
    pub(crate) fn count(self, old: usize, new: usize) {
        let owner = Owner(self.record().owner.load(Relaxed));
        Layer::get().ledger.change(owner, old, new);
    }
}
