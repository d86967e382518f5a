//! A table that grows with no lock, whose values never move, and that finds its marked values
//! without looking at the others.
//!
//! ```text
//! bays --> rows --> | 64 places, and a word of marks of each kind | --> a value
//! ```
//!
//! Its memory is the system allocator's. That is the same for every copy of Keel, outlives each of
//! them, counts against no budget, and cannot lead back into a [`Tracked`](crate::Tracked).
//!
//! Invariant:
//! 1. A [`Place`] is null, or owns a box of [`System`] from then until it is dropped.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use mem_alloc::api::{Box, try_box_with};
use mem_alloc::internal::System;

use super::arrays::Atomics;

const ROW: usize = u64::BITS as usize;
/// The rows in a bay, and the bays in a shelf. Most shelves have one row, and so stay small.
const FAN: usize = 32;

/// The positions of the bits that are set, lowest first.
pub(crate) fn bits_of(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(lowest)
    })
}

/// As a `OnceLock<Box<T>>`, but nobody waits, so a `fork` cannot leave it half made.
struct Place<T>(AtomicPtr<T>, PhantomData<std::sync::OnceLock<T>>);

impl<T> Default for Place<T> {
    fn default() -> Self {
        Self(AtomicPtr::default(), PhantomData)
    }
}

impl<T> Place<T> {
    #[inline]
    fn get(&self) -> Option<&T> {
        // SAFETY: invariant 1.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    /// Gives the value back if the place has one already.
    fn put(&self, value: Box<T, System>) -> Result<(), Box<T, System>> {
        let (value, _) = Box::into_raw_with_allocator(value);
        let outcome = self.0.compare_exchange(ptr::null_mut(), value, SeqCst, SeqCst);
        // SAFETY: the place has not taken the box (1), so it is still ours.
        outcome.map(drop).map_err(|_| unsafe { Box::from_raw_in(value, System) })
    }

    /// Threads that race may each make a value, and all get the same. `None` if there is no memory.
    fn get_or_make(&self, make: impl FnOnce() -> T) -> Option<&T> {
        if self.get().is_none() {
            drop(self.put(try_box_with(make, System)?));
        }
        self.get()
    }
}

impl<T> Drop for Place<T> {
    // Inlined, it would be copied for each place of a bay.
    #[inline(never)]
    fn drop(&mut self) {
        let value = *self.0.get_mut();
        if !value.is_null() {
            // SAFETY: invariant 1.
            drop(unsafe { Box::from_raw_in(value, System) });
        }
    }
}

struct Row<T, const KINDS: usize> {
    places: Atomics<Place<T>, ROW>,
    marks: Atomics<AtomicU64, KINDS>,
}

type Bay<T, const KINDS: usize> = Atomics<Place<Row<T, KINDS>>, FAN>;

/// Values by index, each with `KINDS` marks. Make them in the order of their indices.
pub(crate) struct Shelf<T, const KINDS: usize> {
    bays: Atomics<Place<Bay<T, KINDS>>, FAN>,
}

impl<T, const KINDS: usize> Shelf<T, KINDS> {
    pub(crate) const CAPACITY: usize = FAN * FAN * ROW;

    pub(crate) fn new() -> Self {
        Self { bays: Atomics::default() }
    }

    #[inline]
    fn bay_of(&self, index: usize) -> Option<&Place<Bay<T, KINDS>>> {
        (index < Self::CAPACITY).then(|| &self.bays[index / (FAN * ROW)])
    }

    #[inline]
    fn row_of(&self, index: usize) -> Option<&Row<T, KINDS>> {
        self.bay_of(index)?.get()?[index / ROW % FAN].get()
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<&T> {
        self.row_of(index)?.places[index % ROW].get()
    }

    fn place(&self, index: usize) -> Option<&Place<T>> {
        let row = || Row { places: Atomics::default(), marks: Atomics::default() };
        let bay = self.bay_of(index)?.get_or_make(Bay::default)?;
        Some(&bay[index / ROW % FAN].get_or_make(row)?.places[index % ROW])
    }

    /// `None` beyond the capacity, or if there is no memory.
    pub(crate) fn get_or_make(&self, index: usize, make: impl FnOnce() -> T) -> Option<&T> {
        self.place(index)?.get_or_make(make)
    }

    /// Puts `value` in the first free place. If there is none, the value is leaked, not dropped.
    pub(crate) fn push(&self, mut value: Box<T, System>) {
        for place in (0..).map_while(|index| self.place(index)) {
            let Err(refused) = place.put(value) else { return };
            value = refused;
        }
        Box::leak(value);
    }

    /// The values from `first` on, with their indices.
    pub(crate) fn iter_from(&self, first: usize) -> impl Iterator<Item = (usize, &T)> {
        (first..).map_while(|index| Some((index, self.get(index)?)))
    }

    #[inline]
    pub(crate) fn set_mark(&self, kind: usize, index: usize, is_marked: bool) {
        let Some(row) = self.row_of(index) else { return };
        let (word, bit) = (&row.marks[kind], 1 << (index % ROW));
        // A needless write would take the cache line from other threads.
        if (word.load(SeqCst) & bit != 0) != is_marked {
            if is_marked {
                word.fetch_or(bit, SeqCst)
            } else {
                word.fetch_and(!bit, SeqCst)
            };
        }
    }

    /// The values that have a mark of this kind, in order. It reads one word for 64 of the others.
    pub(crate) fn marked(&self, kind: usize) -> impl Iterator<Item = (usize, &T)> {
        let rows = (0..).step_by(ROW).map_while(|first| Some((first, self.row_of(first)?)));
        rows.flat_map(move |(first, row)| {
            let marked = bits_of(row.marks[kind].load(SeqCst));
            marked.filter_map(move |at| Some((first + at, row.places[at].get()?)))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn no_two_rows_or_bays_share_a_place() {
        let (shelf, last) = (Shelf::<_, 0>::new(), Shelf::<(), 0>::CAPACITY - 1);
        let indices = [0, ROW, FAN * ROW - ROW, FAN * ROW, FAN * ROW + ROW, last];
        indices.into_iter().for_each(|index| _ = shelf.get_or_make(index, || index));
        assert_eq!(indices.map(|index| *shelf.get(index).unwrap()), indices);
    }

    #[test]
    fn a_shelf_lists_just_its_marked_values_and_drops_each_once() {
        let (shelf, value) = (Shelf::<_, 2>::new(), Arc::new(()));
        for index in (0..3 * ROW).flat_map(|index| [index; 2]) {
            shelf.get_or_make(index, || value.clone()).unwrap();
        }
        [130, 0, 63, 64].into_iter().for_each(|index| shelf.set_mark(1, index, true));
        shelf.set_mark(1, 63, false);
        let marked = |kind| Vec::from_iter(shelf.marked(kind).map(|(index, _)| index));
        assert_eq!([marked(0), marked(1)], [vec![], vec![0, 64, 130]]);
        assert!(shelf.get_or_make(Shelf::<(), 2>::CAPACITY, || value.clone()).is_none());
        assert_eq!([shelf.iter_from(0).count(), Arc::strong_count(&value) - 1], [3 * ROW; 2]);
        drop(shelf);
        assert_eq!(Arc::strong_count(&value), 1);
    }
}
