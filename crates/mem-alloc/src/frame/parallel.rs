//! Mapping a parallel iterator into a slice of the frame.
//!
//! The slice is claimed first. Rayon cuts it into one part for each job, a job writes its results
//! straight into its part, and full parts are joined with their neighbours until one is left.
//!
//! Invariants:
//! 1. A [`Part`] is the only way to its `capacity` slots. They lie in a block of the frame, which
//!    lasts for `'f`, and `start` has the provenance of that whole block.
//! 2. A part's first `len` slots hold values, which it owns.
//!
//! Rayon's traits are safe to implement, so nothing here relies on an iterator's length being true.

use core::marker::PhantomData;
use core::mem::{self, ManuallyDrop};
use core::ptr::NonNull;

use rayon::iter::plumbing::{Consumer, Folder, Reducer};
use rayon::iter::{IndexedParallelIterator, IntoParallelIterator, ParallelIterator};

use super::lane::{Lane, Lanes};
use crate::address::Address;
use crate::bump::values::claim_array;
use crate::error::or_panic;
use crate::{AllocError, ArenaBox, refuse_drop};

/// These need the `rayon` feature.
impl<'f> Lanes<'f> {
    /// Maps `items` on rayon's threads, in time that grows with their number. The results come back
    /// as a slice of the frame, in the order of the items.
    ///
    /// `map` gets a lane, and a result may borrow what was allocated there. Each of rayon's jobs has
    /// one lane for all of its items.
    ///
    /// ```
    /// # if cfg!(miri) { return; } // Rayon's global threads outlive the test.
    /// let ring = mem_alloc::FrameRing::<2>::with_capacity(1 << 20);
    /// let labels = ring.lanes().par_map(&[7, 12, 3], |lane, health| {
    ///     &*lane.alloc_fmt(format_args!("{health} hp"))
    /// });
    /// assert_eq!(labels, ["7 hp", "12 hp", "3 hp"]);
    /// ```
    ///
    /// It makes no heap call if it is called on one of the pool's threads, as inside
    /// `ThreadPool::install`. From outside, rayon's queue makes one in every few dozen calls.
    ///
    /// The number of items must be known. To filter them, map `par_chunks` to a slice for each
    /// chunk, and flatten the results. A result that needs dropping does not compile: use
    /// [`par_map_box`](Self::par_map_box).
    ///
    /// # Panics
    ///
    /// If there is no room for the slice, or if `map` panics.
    #[track_caller]
    pub fn par_map<I, T, F>(self, items: I, map: F) -> &'f mut [T]
    where
        I: IntoParallelIterator<Iter: IndexedParallelIterator>,
        T: Send,
        F: Fn(&Lane<'f>, I::Item) -> T + Sync,
    {
        refuse_drop!(T, Parallel);
        ArenaBox::leak(self.par_map_box(items, map))
    }

    /// As [`par_map`](Self::par_map), but no room for the slice is an error that gives the iterator
    /// back unused.
    #[track_caller]
    pub fn try_par_map<I, T, F>(self, items: I, map: F) -> Result<&'f mut [T], AllocError<I::Iter>>
    where
        I: IntoParallelIterator<Iter: IndexedParallelIterator>,
        T: Send,
        F: Fn(&Lane<'f>, I::Item) -> T + Sync,
    {
        refuse_drop!(T, Parallel);
        self.try_par_map_box(items, map).map(ArenaBox::leak)
    }

    /// As [`par_map`](Self::par_map), behind an owner that drops the results. If `map` panics, the
    /// results so far are dropped.
    #[track_caller]
    pub fn par_map_box<I, T, F>(self, items: I, map: F) -> ArenaBox<'f, [T]>
    where
        I: IntoParallelIterator<Iter: IndexedParallelIterator>,
        T: Send,
        F: Fn(&Lane<'f>, I::Item) -> T + Sync,
    {
        or_panic(self.try_par_map_box(items, map))
    }

    /// As [`par_map_box`](Self::par_map_box), but no room for the slice is an error that gives the
    /// iterator back unused.
    #[track_caller]
    pub fn try_par_map_box<I, T, F>(
        self,
        items: I,
        map: F,
    ) -> Result<ArenaBox<'f, [T]>, AllocError<I::Iter>>
    where
        I: IntoParallelIterator<Iter: IndexedParallelIterator>,
        T: Send,
        F: Fn(&Lane<'f>, I::Item) -> T + Sync,
    {
        let items = items.into_par_iter();
        let len = items.len();
        // This lane ends at once, so the rest of its chunk goes back before the jobs take theirs.
        let start = match claim_array::<T>(&self.lane(), len) {
            Ok(start) => start,
            Err(error) => return Err(error.with_value(items)),
        };
        let empty = Part { start: Address(start), len: 0, capacity: len, owns: PhantomData };
        let filled = items.map_init(|| self.lane(), |lane, item| map(lane, item)).drive(empty);
        assert!(filled.len == len, "the parallel iterator is shorter than its `len`");
        Ok(filled.into_box())
    }
}

/// Neighbouring slots of the results' slice. Dropping it drops the values in them.
struct Part<'f, T> {
    start: Address<T>,
    len: usize,
    capacity: usize,
    owns: PhantomData<(&'f (), T)>,
}

impl<'f, T> Part<'f, T> {
    fn values(&self) -> NonNull<[T]> {
        NonNull::slice_from_raw_parts(*self.start, self.len)
    }

    fn into_box(self) -> ArenaBox<'f, [T]> {
        // SAFETY: the values are ours (2) and last for `'f` (1), and the part will not drop them.
        unsafe { ArenaBox::new(ManuallyDrop::new(self).values()) }
    }
}

impl<T> Drop for Part<'_, T> {
    fn drop(&mut self) {
        // SAFETY: invariant 2.
        unsafe { self.values().drop_in_place() }
    }
}

impl<T: Send> Consumer<T> for Part<'_, T> {
    type Folder = Self;
    type Reducer = Join;
    type Result = Self;

    fn split_at(mut self, index: usize) -> (Self, Self, Join) {
        assert!((self.len..=self.capacity).contains(&index), "{TOO_LONG}");
        // SAFETY: the index is within the part's slots or at their end (1).
        let start = Address(unsafe { self.start.add(index) });
        let capacity = mem::replace(&mut self.capacity, index) - index;
        (self, Self { start, len: 0, capacity, owns: PhantomData }, Join)
    }

    fn into_folder(self) -> Self {
        self
    }

    fn full(&self) -> bool {
        false
    }
}

const TOO_LONG: &str = "the parallel iterator is longer than its `len`";

impl<T> Folder<T> for Part<'_, T> {
    type Result = Self;

    #[inline]
    fn consume(mut self, value: T) -> Self {
        assert!(self.len < self.capacity, "{TOO_LONG}");
        // SAFETY: the slot is ours (1) and is empty (2).
        unsafe { self.start.add(self.len).write(value) };
        self.len += 1;
        self
    }

    fn complete(self) -> Self {
        self
    }

    fn full(&self) -> bool {
        false
    }
}

struct Join;

impl<'f, T> Reducer<Part<'f, T>> for Join {
    /// If the right part does not follow the left one's last value, it is dropped, and the whole
    /// comes out too short.
    fn reduce(self, mut left: Part<'f, T>, mut right: Part<'f, T>) -> Part<'f, T> {
        let end = left.start.as_ptr().wrapping_add(left.len);
        if left.len == left.capacity && end == right.start.as_ptr() {
            // The values change owner (2). Both parts are of one block (1): an iterator is generic
            // over its consumer's type, so it can hand us no part but those that it cut from ours.
            left.len += mem::take(&mut right.len);
            left.capacity += right.capacity;
        }
        left
    }
}
