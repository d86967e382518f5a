//! Free blocks that come back in order of address, a *row* of neighbours at a time.
//!
//! A free list gives blocks back in the order of their frees, which gets more random with use. A list or a
//! tree that is built from those then misses the cache at every node. Here a free block is a bit, so the
//! order of the frees leaves no trace, and no block is read to find the next. Each call is O(1).
//!
//! Invariants:
//! 1. The table's first `rows` are committed and written, and only this set uses them.
//! 2. Those of them that have a bit set form a list from `first`, by their numbers from 1.

use core::cell::Cell;

use crate::backing::{Extent, Span};
use crate::pages::Return;
use crate::rows::BITS;

#[derive(Default)]
struct Row {
    bits: Cell<usize>,
    next: Cell<usize>,
}

pub(super) struct Sorted {
    first: Cell<usize>,
    rows: Cell<usize>,
    table: Extent,
}

impl Sorted {
    /// The size of a table for so many blocks.
    pub(super) const fn bytes_for(blocks: usize) -> usize {
        blocks.div_ceil(BITS) * size_of::<Row>()
    }

    /// # Safety
    ///
    /// `table` is for this set alone, and its backing outlives the set.
    pub(super) unsafe fn new(table: Span) -> Self {
        const { assert!(align_of::<Row>() <= Span::ALIGN) };
        Self { first: Cell::new(0), rows: Cell::new(0), table: Extent::new(table) }
    }

    /// Whether it [covers](Self::cover) any block.
    #[inline]
    pub(super) fn is_in_use(&self) -> bool {
        self.rows.get() != 0
    }

    /// Makes room for the first so many `blocks`. False if the table is too short, or cannot be committed.
    #[inline]
    #[must_use]
    pub(super) fn cover(&self, blocks: usize) -> bool {
        let bytes = Self::bytes_for(blocks);
        let has_room = bytes <= self.table.committed() || self.table.commit(bytes);
        while has_room && self.rows.get() * BITS < blocks {
            // SAFETY: the row was just committed, and is not in use yet (1).
            unsafe { self.table.base().cast().add(self.rows.get()).write(Row::default()) };
            self.rows.set(self.rows.get() + 1);
        }
        has_room
    }

    /// # Safety
    ///
    /// `row` is below `rows`.
    #[inline]
    unsafe fn row(&self, row: usize) -> &Row {
        // SAFETY: the caller's promise, and invariant 1.
        unsafe { self.table.base().cast().add(row).as_ref() }
    }

    /// Says whether the set had no other block of its row.
    ///
    /// # Safety
    ///
    /// The set [covers](Self::cover) this block.
    #[inline]
    pub(super) unsafe fn insert(&self, block: usize) -> bool {
        // SAFETY: the caller's promise.
        let Row { bits, next } = unsafe { self.row(block / BITS) };
        let is_first = bits.replace(bits.get() | 1 << (block % BITS)) == 0;
        if is_first {
            next.set(self.first.replace(block / BITS + 1));
        }
        is_first
    }

    /// Takes all the blocks of one row: the number of its first, and a bit for each that was in the set.
    #[inline]
    pub(super) fn take_row(&self) -> Option<(usize, usize)> {
        let row = self.first.get().checked_sub(1)?;
        // SAFETY: the row is on the list (2).
        let Row { bits, next } = unsafe { self.row(row) };
        self.first.set(next.get());
        Some((row * BITS, bits.take()))
    }

    /// Empties the set, which then covers no block.
    #[inline]
    pub(super) fn clear(&self) {
        self.first.set(0);
        self.rows.set(0);
    }

    /// Leaves to the page layer the pages that neither the set nor the first so many `blocks` need.
    pub(super) fn retire_beyond(&self, blocks: usize) {
        let kept = self.used_bytes().max(Self::bytes_for(blocks));
        // SAFETY: no row from there on is in use, and `cover` commits it before it is (1).
        unsafe { self.table.retire(kept, Return::Certain) };
    }

    /// Touches the pages for the first so many `blocks`. False if the OS refuses.
    #[must_use]
    pub(super) fn prefault(&mut self, blocks: usize) -> bool {
        // SAFETY: no row from there on is in use (1).
        unsafe { self.table.prefault(self.used_bytes(), Self::bytes_for(blocks)) }
    }

    pub(super) fn trim(&mut self, max_bytes: usize) -> usize {
        // SAFETY: as in `retire_beyond`.
        unsafe { self.table.trim(self.used_bytes(), max_bytes) }
    }

    fn used_bytes(&self) -> usize {
        self.rows.get() * size_of::<Row>()
    }
}
