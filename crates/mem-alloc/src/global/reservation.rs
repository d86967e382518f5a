//! The heap's address space, and the tables that describe it. They grow together and never move.
//!
//! Invariants:
//! 1. Each table has entries for the same units, whole chunks, and those can be handed out.
//! 2. Only a `SlabMap` reaches `slabs` and `labels`, and only `tables` reaches the other two.

use core::ops::Range;
use core::ptr::NonNull;

use super::class::Class;
use super::holes::Edge;
use super::label::Label;
use super::slab::Slab;
use crate::Virtual;
use crate::address::Address;
use crate::backing::sealed::Sealed;
use crate::backing::{Column, Span, Zeroable};
use crate::os::{self, HUGE_PAGE, PageRange};
use crate::pages::chunk::{self, Chunk, UNIT};
use crate::pages::{Contents, Owner};

/// Growing takes several system calls, and costs no memory.
const GROWTH_UNITS: usize = 16 * Chunk::UNITS;

// SAFETY: each has only numbers and booleans.
unsafe impl Zeroable for Edge {}
// SAFETY: as above.
unsafe impl Zeroable for Chunk {}
// SAFETY: as above.
unsafe impl Zeroable for Slab {}
// SAFETY: as above.
unsafe impl Zeroable for Label {}

pub(super) struct Reservation {
    capacity: usize,
    /// If so, a chunk is committed only while it is open. If not, all that the tables cover is.
    is_charged: bool,
    edges: Column<Edge>,
    chunks: Column<Chunk>,
    slabs: Column<Slab>,
    labels: Column<Label>,
    bytes: Span,
    _backing: Virtual,
}

impl Reservation {
    /// Reserves `most` bytes. Under a limit it leaves at least as much as it takes, for stacks and
    /// for blocks that do not fit.
    pub(super) fn new(most: usize) -> Option<Self> {
        let leaves_as_much = |bytes: usize| {
            // In pieces, since what is left need not be in one.
            let pieces = [bytes / 4; 4].map(|piece| Virtual::reserve(piece, Contents::Zeroes));
            pieces.iter().all(Result::is_ok)
        };
        core::iter::successors(Some(most.min(os::address_limit() / 2)), |bytes| {
            Some(bytes - bytes / 8)
        })
        .take_while(|&bytes| bytes >= HUGE_PAGE)
        .find_map(|bytes| Self::exactly(bytes).filter(|_| leaves_as_much(bytes)))
    }

    fn exactly(bytes: usize) -> Option<Self> {
        const OWNER: Owner = Owner::GLOBAL_HEAP;
        let capacity = bytes / HUGE_PAGE * Chunk::UNITS;
        let backing = Virtual::reserve(capacity * UNIT, Contents::Zeroes).ok()?.owned_by(OWNER);
        let reservation = Self {
            capacity,
            is_charged: os::is_commit_charged(),
            edges: Column::try_new(capacity, OWNER).ok()?,
            chunks: Column::try_new(capacity / Chunk::UNITS, OWNER).ok()?,
            slabs: Column::try_new(capacity / Slab::LEAST_UNITS, OWNER).ok()?,
            labels: Column::try_new(capacity, OWNER).ok()?,
            bytes: Some(backing.span()).filter(|span| span.len() == capacity * UNIT)?,
            _backing: backing,
        };
        reservation.allow_huge_pages(0..capacity, false);
        Some(reservation)
    }

    /// In units.
    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    /// The first byte, with the provenance of them all.
    #[inline]
    pub(super) fn base(&self) -> NonNull<u8> {
        self.bytes.base()
    }

    #[inline]
    pub(super) fn tables(&mut self) -> (&mut [Edge], &mut [Chunk]) {
        (&mut self.edges, &mut self.chunks)
    }

    #[inline]
    pub(super) fn chunks(&mut self) -> &mut [Chunk] {
        &mut self.chunks
    }

    pub(super) fn slab_map(&self) -> SlabMap {
        SlabMap {
            base: Address(self.base()),
            slabs: Address(self.slabs.as_ptr()),
            labels: Address(self.labels.as_ptr()),
        }
    }

    /// The labels of all units that can be handed out so far.
    #[cfg(has_malloc)]
    pub(super) fn labels(&self) -> NonNull<[Label]> {
        NonNull::slice_from_raw_parts(self.labels.as_ptr(), self.labels.len())
    }

    /// Sees to it that the tables cover the units below `end`.
    #[inline]
    pub(super) fn reach(&mut self, end: usize) -> bool {
        end <= self.edges.len() || self.grow(end)
    }

    /// The edges grow last, so a failure leaves no unit that they alone cover (1).
    #[cold]
    fn grow(&mut self, end: usize) -> bool {
        let (old, new) = (self.edges.len(), end.next_multiple_of(GROWTH_UNITS).min(self.capacity));
        end <= new
            && (self.is_charged || self.commit_ahead(old..new))
            && self.chunks.grow_zeroed(new / Chunk::UNITS)
            && self.slabs.grow_zeroed(new / Slab::LEAST_UNITS)
            && self.labels.grow_zeroed(new)
            && self.edges.grow_zeroed(new)
    }

    /// Linux can join two mappings again only if they were one when either was first written. So the
    /// first page is written at once, and the committed part always ends in a page that is never
    /// huge, onto which the next part can grow.
    fn commit_ahead(&self, units: Range<usize>) -> bool {
        let is_granted = self.commit(units.start..self.capacity.min(units.end + 1));
        if is_granted && units.start == 0 {
            // SAFETY: the byte was just committed, and no unit has been handed out.
            unsafe { self.bytes.touch(0..1) };
        }
        is_granted
    }

    fn commit(&self, units: Range<usize>) -> bool {
        self.bytes.commit(units.start * UNIT..units.end * UNIT)
    }

    /// Makes whole chunks usable as they open, where that is the time for it.
    pub(super) fn commit_chunks(&self, units: Range<usize>) -> bool {
        !self.is_charged || os::PURGE_DECOMMITS || self.commit(units)
    }

    /// Makes a free run usable, where a part of an open chunk may not be.
    #[inline]
    pub(super) fn commit_run(&mut self, run: &Range<usize>) -> bool {
        !os::PURGE_DECOMMITS
            || chunk::is_all_held(&self.chunks, run.clone())
            || self.commit(run.clone())
    }

    /// Notes in the ledger that the units that are held have gone from `old` to `new`.
    pub(super) fn count(&self, old: usize, new: usize) {
        self.bytes.count(old * UNIT, new * UNIT);
    }

    /// Brings in the tables' pages for these units, where the OS can do so without writing to them.
    pub(super) fn populate_tables(&self, units: Range<usize>) {
        self.slabs.populate(units.start / Slab::LEAST_UNITS..units.end / Slab::LEAST_UNITS);
        self.edges.populate(units.clone());
        self.labels.populate(units);
    }

    /// `chunks` is the units of whole chunks.
    pub(super) fn allow_huge_pages(&self, chunks: Range<usize>, allow: bool) {
        os::allow_huge_pages(self.pages(chunks), allow);
    }

    pub(super) fn resident_bytes(&self, chunk: Range<usize>) -> Option<usize> {
        os::resident_bytes(self.pages(chunk))
    }

    /// Gives pages back. If this is true they are zero when they are next handed out.
    ///
    /// # Safety
    ///
    /// `run` is whole pages, and nothing in it is live.
    pub(super) unsafe fn purge(&self, run: Range<usize>) -> bool {
        // SAFETY: the caller's promise.
        os::purge(unsafe { self.pages(run).dead() })
    }

    /// As [`purge`](Self::purge) for a whole chunk, with its commit charge and its tables' pages.
    ///
    /// # Safety
    ///
    /// Nothing in the chunk is live, and `bottom` is that of the holes which use the edges.
    pub(super) unsafe fn close(&mut self, index: usize, bottom: usize) -> bool {
        let units = |chunk: usize| chunk * Chunk::UNITS;
        let whole = units(index)..units(index + 1);
        // SAFETY: the caller's promise.
        let pages = unsafe { self.pages(whole.clone()).dead() };
        let is_gone = if self.is_charged { os::decommit(pages) } else { os::purge(pages) };
        if !is_gone {
            return false;
        } else if self.is_charged {
            // A decommit makes a new mapping, which has no advice.
            self.allow_huge_pages(whole, false);
            self.chunks[index].is_huge = false;
        }
        self.chunks[index].is_open = false;
        // A page of a table may reach into the neighbours' entries.
        let is_closed = |index: &usize| self.chunks.get(*index).is_some_and(|chunk| !chunk.is_open);
        let first = index.checked_sub(1).filter(is_closed).unwrap_or(index);
        let free = units(first)..units(Some(index + 1).filter(is_closed).unwrap_or(index) + 1);
        // SAFETY: no slab lies in these units, so nothing reads their entries (2) until it has written
        // them. From `bottom` on they are all in one hole, so only the two edges at the ends of that
        // stretch can have a length other than 0.
        unsafe {
            self.slabs.discard(free.start / Slab::LEAST_UNITS..free.end / Slab::LEAST_UNITS);
            self.edges.discard(free.start.max(bottom) + 1..free.end - 1);
        }
        true
    }

    /// `run` is whole pages, and at least one.
    pub(super) fn pages(&self, run: Range<usize>) -> PageRange<'_> {
        self.bytes.pages_in(run.start * UNIT..run.end * UNIT).expect("the run is whole pages")
    }
}

/// Finds slabs without the runs' lock. A slab is named by its first unit.
///
/// Each method is unsafe for one reason: the caller must own the slab that it is given, or that the
/// block lies in, and the reservation must still exist.
#[derive(Clone, Copy)]
pub(super) struct SlabMap {
    base: Address<u8>,
    slabs: Address<Slab>,
    labels: Address<Label>,
}

impl SlabMap {
    /// # Safety
    ///
    /// See the type.
    #[inline(always)]
    pub(super) unsafe fn start_of(self, first: u32) -> NonNull<u8> {
        // SAFETY: the unit has been handed out, so it is in the reservation (1).
        unsafe { self.base.add(first as usize * UNIT) }
    }

    /// No two slabs share an entry, since none is shorter than the units of one.
    ///
    /// # Safety
    ///
    /// See the type.
    #[inline(always)]
    pub(super) unsafe fn slab(self, first: u32) -> NonNull<Slab> {
        // SAFETY: the unit has been handed out, so it has an entry (1).
        unsafe { self.slabs.add(first as usize / Slab::LEAST_UNITS) }
    }

    /// Records that the `units` units from `first` are one slab, of `class`, or with `None` no slab.
    ///
    /// # Safety
    ///
    /// See the type.
    pub(super) unsafe fn mark(self, first: u32, units: usize, class: Option<Class>) {
        for depth in 0..units {
            let label = class.map_or(Label::BLANK, |class| Label::in_slab(class, depth));
            // SAFETY: the unit has an entry (1), which is its owner's.
            unsafe { self.labels.add(first as usize + depth).write(label) };
        }
    }

    /// The block's slab, and its offset in it.
    ///
    /// # Safety
    ///
    /// See the type. The slab has been [marked](Self::mark).
    #[inline(always)]
    pub(super) unsafe fn locate(self, block: NonNull<u8>) -> (u32, usize) {
        let offset = block.addr().get() - self.base.addr().get();
        // SAFETY: the unit has an entry (1), which is its owner's.
        let first = offset / UNIT - unsafe { self.labels.add(offset / UNIT).read() }.depth();
        (first as u32, offset - first * UNIT)
    }
}
