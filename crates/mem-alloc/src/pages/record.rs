//! What the layer knows of one reservation. It lies in the system allocator's memory, since both the
//! reservation's owner and the queue point at it.
//!
//! Invariant:
//! 1. An [`Owned`] is the one owner of its record, and outlasts every use of a [`View`] of that.

use core::ops::{Deref, Range};
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Acquire, Release};
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize};
use std::sync::OnceLock;

use super::huge;
use super::payer::Bill;
use super::tiles::Tiles;
use crate::api::{Box, try_box};
use crate::os::system::System;
use crate::os::{self, DeadPages, Mapping, PageRange};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Only its committed pages are accessible.
    Guarded,
    /// All of it is accessible, always.
    Open,
    /// It was one block of `GlobalHeap`, and serves nothing else.
    Block,
}

/// The index of a record's entry in the queue plus one, or 0. It is a type of its own because the
/// record may be freed the moment that it is cleared, so no reference to the rest may then be held.
#[derive(Debug, Default)]
pub(super) struct Ticket(AtomicUsize);

impl Ticket {
    pub(super) fn set(&self, index: Option<usize>) {
        self.0.store(index.map_or(0, |index| index + 1), Release);
    }
}

#[derive(Debug)]
pub(super) struct Record {
    pub(super) mapping: Mapping,
    pub(super) kind: Kind,
    pub(super) ticket: Ticket,
    pub(super) owner: AtomicU8,
    pub(super) bill: Bill,
    /// Whether its commits may wait for the queue's lock even if it has no idle pages.
    pub(super) may_wait: AtomicBool,
    pub(super) last_retired: AtomicU32,
    /// It is made when the first tile is left, under the queue's lock.
    pub(super) tiles: OnceLock<Tiles>,
}

impl Record {
    pub(super) fn len(&self) -> usize {
        self.mapping.pages().len()
    }

    /// # Safety
    ///
    /// The addresses are whole pages of the reservation, and at least one.
    pub(super) unsafe fn pages(&self, addresses: Range<usize>) -> PageRange<'_> {
        let all = self.mapping.pages();
        // SAFETY: the caller's promise.
        unsafe {
            PageRange::new(
                all.start().add(addresses.start - all.addresses().start),
                addresses.len(),
            )
        }
    }

    /// Its place in the queue. If this is `None`, the queue is done with its pages.
    pub(super) fn index(&self) -> Option<usize> {
        self.ticket.0.load(Acquire).checked_sub(1)
    }

    pub(super) fn decommit(&self, pages: DeadPages<'_>) {
        if self.kind == Kind::Guarded {
            os::decommit(pages);
            // A decommit makes a new mapping, which has no advice.
            huge::apply_switch(*pages, self.len());
        } else {
            os::discard(pages);
        }
    }
}

#[derive(Debug)]
pub(super) struct Owned(View);

#[derive(Clone, Copy, Debug)]
pub(super) struct View(NonNull<Record>);

// SAFETY: any thread may use or release a reservation, and the rest of a record is atomic.
unsafe impl Send for View {}

impl Owned {
    /// If there is no memory for the record, the mapping is released.
    pub(super) fn new(mapping: Mapping, kind: Kind) -> Option<Self> {
        let (ticket, owner, bill, may_wait, last_retired, tiles) = Default::default();
        let record = Record { mapping, kind, ticket, owner, bill, may_wait, last_retired, tiles };
        let record = try_box(record, System);
        Some(Self(View(NonNull::new(Box::into_raw_with_allocator(record.ok()?).0)?)))
    }

    /// # Safety
    ///
    /// Invariant 1.
    pub(super) unsafe fn view(&self) -> View {
        self.0
    }
}

impl Deref for Owned {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.0
    }
}

impl Deref for View {
    type Target = Record;

    fn deref(&self) -> &Record {
        // SAFETY: invariant 1.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the record is from a box of the system's, and is ours alone (1).
        drop(unsafe { Box::from_raw_in(self.0.0.as_ptr(), System) });
    }
}
