//! How a pool divides its backing: one array, or column, for each thing known of a slot.
//!
//! ```text
//! | padding | values: T | live: 1 bit | parked: 1 bit | generations: u32 | free stack: u32 |
//! ```
//!
//! Kept apart, values stay aligned to cache lines and the bookkeeping stays dense.
//!
//! Invariant:
//! 1. The columns do not overlap, and each is aligned and has room for `capacity` slots.

use core::alloc::Layout;
use core::ptr::NonNull;

use crate::address::Address;
use crate::backing::{Extent, Span};
use crate::debug_checks::RedZone;

/// The slots in one word of the bitmap.
pub(super) const WORD_BITS: usize = u64::BITS as usize;
const COLUMNS: usize = 5;

/// The column of values, as an array of `T` that may have a red zone after each.
pub(super) struct ValueArray<T>(pub(super) Address<T>, pub(super) RedZone);

impl<T> Clone for ValueArray<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for ValueArray<T> {}

impl<T> ValueArray<T> {
    /// # Safety
    ///
    /// The column has this slot.
    #[inline(always)]
    pub(super) unsafe fn add(self, index: usize) -> NonNull<T> {
        // SAFETY: the caller's promise.
        unsafe { self.0.add(index).byte_add(index * self.1.bytes()) }
    }
}

pub(super) struct Columns {
    pub(super) values: Extent,
    pub(super) live: Extent,
    pub(super) parked: Extent,
    pub(super) generations: Extent,
    pub(super) free: Extent,
    /// Of one value with its red zone.
    pub(super) value: Layout,
    pub(super) capacity: usize,
    whole: Span,
}

impl Columns {
    /// The size of a backing that holds `slots` wherever it starts, unless that overflows.
    pub(super) fn backing_bytes(value: Layout, slots: usize) -> Option<usize> {
        total_bytes(value, slots)?.checked_add(value.align().saturating_sub(Span::ALIGN))
    }

    /// Divides `span` into as many slots as fit, up to `most`.
    pub(super) fn new(span: Span, value: Layout, most: usize) -> Self {
        let span = span.aligned_to(value.align());
        let fits = |slots| total_bytes(value, slots).is_some_and(|bytes| bytes <= span.len());
        let capacity = (0..u32::BITS).rev().fold(0, |slots, bit| {
            let more = slots | 1 << bit;
            if more <= most && fits(more) { more } else { slots }
        });
        let mut start = 0;
        let [values, live, parked, generations, free] =
            column_bytes(value, capacity).map(|bytes| {
                let column = span.part(start..start + bytes);
                start += bytes.next_multiple_of(Span::ALIGN);
                Extent::for_table(column)
            });
        Self {
            values,
            live,
            parked,
            generations,
            free,
            value,
            capacity,
            whole: span.part(0..start),
        }
    }

    /// Makes the first `slots` usable in every column. False if the OS refuses.
    #[must_use]
    pub(super) fn commit(&self, slots: usize) -> bool {
        let ends = column_bytes(self.value, slots);
        self.all().into_iter().zip(ends).all(|(column, end)| column.commit(end))
    }

    /// How many slots are usable in every column.
    pub(super) fn committed(&self) -> usize {
        let values = self.values.committed().checked_div(self.value.size());
        let words = self.live.committed().min(self.parked.committed()) / size_of::<u64>();
        let numbers = self.generations.committed().min(self.free.committed()) / size_of::<u32>();
        values.unwrap_or(numbers).min(numbers).min(words.saturating_mul(WORD_BITS))
    }

    /// Commits the first `slots`, and touches those beyond `in_use`. False if the OS refuses.
    ///
    /// # Safety
    ///
    /// Each column, in the order of the diagram, is dead beyond its count of slots in `in_use`.
    #[must_use]
    pub(super) unsafe fn prefault(&mut self, in_use: [usize; COLUMNS], slots: usize) -> bool {
        if in_use == [0; COLUMNS]
            && slots == self.capacity
            && self.whole.commit(0..self.whole.len())
        {
            // In one piece, so that a huge page may span columns.
            // SAFETY: it was just committed, and all of it is dead by the caller's promise.
            unsafe { self.whole.touch(0..self.whole.len()) };
        }
        self.all().into_iter().enumerate().all(|(at, column)| {
            let [live, end] = [in_use[at], slots].map(|slots| column_bytes(self.value, slots)[at]);
            // SAFETY: the caller's promise, and we are borrowed exclusively.
            unsafe { column.prefault(live, end) }
        })
    }

    fn all(&self) -> [&Extent; COLUMNS] {
        [&self.values, &self.live, &self.parked, &self.generations, &self.free]
    }
}

/// A size that overflows comes out as `usize::MAX`.
fn column_bytes(value: Layout, slots: usize) -> [usize; COLUMNS] {
    let numbers = slots.saturating_mul(size_of::<u32>());
    let bitmap = slots.div_ceil(WORD_BITS) * size_of::<u64>();
    [slots.saturating_mul(value.size()), bitmap, bitmap, numbers, numbers]
}

fn total_bytes(value: Layout, slots: usize) -> Option<usize> {
    let add = |sum: usize, bytes| sum.checked_add(crate::align_up(bytes, Span::ALIGN)?);
    // A key has 32 bits for its slot.
    u32::try_from(slots).ok()?;
    column_bytes(value, slots).into_iter().try_fold(0, add)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Virtual;
    use crate::backing::sealed::Sealed;

    #[test]
    #[cfg_attr(any(miri, not(any(unix, windows))), ignore = "needs virtual memory")]
    fn a_slot_counts_as_committed_only_if_it_is_in_every_column() {
        let backing = Virtual::new(32 << 20);
        let columns = Columns::new(backing.span(), Layout::new::<u8>(), usize::MAX);
        while columns.committed() < columns.capacity {
            assert!(columns.commit(columns.committed() + 1));
            let needed = column_bytes(columns.value, columns.committed());
            assert!(columns.all().iter().zip(needed).all(|(one, end)| one.committed() >= end));
        }
    }
}
