//! Values in a block, from any slot onward and round its end.
//!
//! ```text
//!   0                         head          capacity
//!   | back run | spare        | front run   |
//! ```
//!
//! A *position* counts from the head, and a *slot* from the start of the block.
//!
//! Invariants:
//! 1. `len <= capacity`. `head` is below the capacity, or is 0. For zero-sized values it is 0.
//! 2. The first `len` positions hold values that the ring owns. The rest own nothing.
//!
//! Both hold whenever user code runs, so a panic or a `mem::forget` can at worst leak.

use core::hint::cold_path;
use core::mem::{self, ManuallyDrop};
use core::ops::Range;
use core::ptr::{self, NonNull};

use mem_alloc::api::Allocator;

use crate::block::Block;
use crate::elements::{Storage, Unread};
use crate::emptying::Emptying;
use crate::growth::Growth;
use crate::{Array, ReserveError};

pub(super) struct Ring<T, A: Allocator, G: Growth> {
    block: Block<T, A, G>,
    head: usize,
    len: usize,
}

impl<T, A: Allocator, G: Growth> Ring<T, A, G> {
    #[inline]
    pub(super) const fn new(block: Block<T, A, G>) -> Self {
        Self { block, head: 0, len: 0 }
    }

    #[inline]
    pub(super) fn from_array(array: Array<T, A, G>) -> Self {
        let (block, len) = array.into_block();
        Self { block, head: 0, len }
    }

    pub(super) fn into_array(mut self) -> Array<T, A, G> {
        self.move_to_start();
        let this = ManuallyDrop::new(self);
        // SAFETY: the values are at the block's start (2), and `this` is never used again.
        unsafe { Array::from_block(ptr::read(&this.block), this.len) }
    }

    #[inline]
    pub(super) const fn block(&self) -> &Block<T, A, G> {
        &self.block
    }

    #[inline]
    pub(super) const fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.block.capacity()
    }

    /// The slot of a position that is at most the capacity.
    #[inline(always)]
    fn slot(&self, position: usize) -> usize {
        if size_of::<T>() == 0 {
            return 0;
        }
        let slot = self.head + position;
        if slot >= self.capacity() { slot - self.capacity() } else { slot }
    }

    /// # Safety
    ///
    /// `slot` is at most the capacity.
    #[inline(always)]
    unsafe fn at(&self, slot: usize) -> NonNull<T> {
        // SAFETY: the caller's promise.
        unsafe { self.block.base().add(slot) }
    }

    /// The slots of a range of positions, as two runs. The second is empty unless they wrap.
    ///
    /// # Safety
    ///
    /// The range ends within the capacity.
    #[inline]
    unsafe fn runs(&self, range: Range<usize>) -> [NonNull<[T]>; 2] {
        let (start, count) = (self.slot(range.start), range.len());
        let first = count.min(self.capacity() - start);
        // SAFETY: `start` is a slot, by the caller's promise.
        [(unsafe { self.at(start) }, first), (self.block.base(), count - first)]
            .map(|(start, count)| NonNull::slice_from_raw_parts(start, count))
    }

    /// The values in a range, which panics if it ends beyond the length.
    #[inline]
    pub(super) fn slices(&self, range: Range<usize>) -> [&[T]; 2] {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: these positions hold values (2).
        unsafe { self.runs(range).map(|run| run.as_ref()) }
    }

    #[inline]
    pub(super) fn slices_mut(&mut self, range: Range<usize>) -> [&mut [T]; 2] {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: these positions hold our values (2), and the runs do not overlap (1).
        unsafe { self.runs(range).map(|mut run| run.as_mut()) }
    }

    #[inline]
    pub(super) fn get(&self, position: usize) -> Option<&T> {
        // SAFETY: a position below the length holds a value (2).
        (position < self.len).then(|| unsafe { self.at(self.slot(position)).as_ref() })
    }

    #[inline]
    pub(super) fn get_mut(&mut self, position: usize) -> Option<&mut T> {
        // SAFETY: a position below the length holds a value of ours (2).
        (position < self.len).then(|| unsafe { self.at(self.slot(position)).as_mut() })
    }

    #[inline]
    #[track_caller]
    pub(super) fn swap(&mut self, one: usize, other: usize) {
        let len = self.len;
        assert!(one < len && other < len, "cannot swap {one} and {other} in a deque of {len}");
        // SAFETY: both positions hold values (2). They may be the same.
        unsafe { self.at(self.slot(one)).swap(self.at(self.slot(other))) }
    }

    /// Makes room for `additional` more values: by the growth policy, unless `exact`.
    #[inline]
    pub(super) fn try_reserve(
        &mut self,
        additional: usize,
        exact: bool,
    ) -> Result<(), ReserveError> {
        let old = self.capacity();
        if additional <= old - self.len {
            return Ok(());
        }
        cold_path();
        self.block.try_fit(self.len, additional, exact)?;
        // SAFETY: growing kept every slot, and the values wrapped at the old capacity.
        self.head = unsafe { unwrap(self.block.base(), self.head, self.len, old..self.capacity()) };
        Ok(())
    }

    pub(super) fn try_shrink_to(&mut self, capacity: usize) -> Result<(), ReserveError> {
        let capacity = capacity.max(self.len);
        if capacity < self.capacity() {
            self.move_to_start();
        }
        self.block.try_shrink_to(capacity)
    }

    #[inline]
    pub(super) fn try_push_back(&mut self, value: T) -> Result<&mut T, ReserveError<T>> {
        if let Err(error) = self.try_reserve(1, false) {
            return Err(error.with(value));
        }
        let slot = self.slot(self.len);
        self.len += 1;
        // SAFETY: the position was spare, and is filled at once (2).
        Ok(unsafe { self.put(slot, value) })
    }

    #[inline]
    pub(super) fn try_push_front(&mut self, value: T) -> Result<&mut T, ReserveError<T>> {
        if let Err(error) = self.try_reserve(1, false) {
            return Err(error.with(value));
        }
        self.lower_head();
        self.len += 1;
        // SAFETY: the new first position was spare, and is filled at once (2).
        Ok(unsafe { self.put(self.head, value) })
    }

    /// Panics if `position` is beyond the length.
    #[track_caller]
    pub(super) fn try_insert(
        &mut self,
        position: usize,
        value: T,
    ) -> Result<&mut T, ReserveError<T>> {
        let len = self.len;
        assert!(position <= len, "index {position} is out of bounds for length {len}");
        if let Err(error) = self.try_reserve(1, false) {
            return Err(error.with(value));
        }
        self.len += 1;
        // SAFETY: a position is spare. The shorter side moves into it, and the hole is filled (2).
        unsafe {
            if position < len - position {
                self.lower_head();
                self.shift(1, 0, position);
            } else {
                self.shift(position, position + 1, len - position);
            }
            Ok(self.put(self.slot(position), value))
        }
    }

    /// Makes the last position the first. The capacity is not 0.
    #[inline(always)]
    fn lower_head(&mut self) {
        if size_of::<T>() != 0 {
            if self.head == 0 {
                cold_path();
                self.head = self.capacity();
            }
            self.head -= 1;
        }
    }

    /// Makes the first position the last. The capacity is not 0.
    ///
    /// The wrap is a branch, which is nearly always predicted. A conditional move would make each
    /// pop wait for the one before.
    #[inline(always)]
    fn raise_head(&mut self) {
        if size_of::<T>() != 0 {
            self.head += 1;
            if self.head == self.capacity() {
                cold_path();
                self.head = 0;
            }
        }
    }

    /// # Safety
    ///
    /// `slot` is below the capacity, and owns nothing.
    #[inline(always)]
    unsafe fn put(&mut self, slot: usize, value: T) -> &mut T {
        // SAFETY: the caller's promise.
        unsafe {
            let mut place = self.at(slot);
            place.write(value);
            place.as_mut()
        }
    }

    /// Appends from `items` until the spare run at the back is full. Says whether it is.
    #[inline]
    pub(super) fn fill_run(&mut self, items: &mut impl Iterator<Item = T>) -> bool {
        /// Counts in a local that no write can alias, and adds that to the length on drop.
        struct Written<'a>(usize, &'a mut usize);

        impl Drop for Written<'_> {
            #[inline]
            fn drop(&mut self) {
                *self.1 += self.0;
            }
        }

        // SAFETY: the range ends at the capacity.
        let [room, _] = unsafe { self.runs(self.len..self.capacity()) };
        let mut written = Written(0, &mut self.len);
        while written.0 < room.len() {
            let Some(item) = items.next() else { return false };
            // SAFETY: the slot is spare, and in the run (2).
            unsafe { room.cast::<T>().add(written.0).write(item) };
            written.0 += 1;
        }
        true
    }

    #[inline]
    pub(super) fn pop_front(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        let slot = self.head;
        self.raise_head();
        // SAFETY: the first position held a value (2), which the new head gives up.
        Some(unsafe { self.at(slot).read() })
    }

    #[inline]
    pub(super) fn pop_back(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        // SAFETY: the last position held a value (2), which the new length gives up.
        Some(unsafe { self.at(self.slot(self.len)).read() })
    }

    pub(super) fn truncate(&mut self, len: usize) {
        if len < self.len {
            let end = mem::replace(&mut self.len, len);
            // SAFETY: the values were ours (2), and were given up first in case a `Drop` panics.
            unsafe { self.drop_values(len..end) }
        }
    }

    /// Drops the values in a range, even if one drop panics.
    ///
    /// # Safety
    ///
    /// The caller owns them.
    unsafe fn drop_values(&self, range: Range<usize>) {
        // SAFETY: the caller's promise.
        drop(unsafe { self.runs(range).map(|run| Unread::new(run.cast::<T>(), run.len())) });
    }

    /// Puts the values in one run, in time proportional to their number.
    pub(super) fn make_contiguous(&mut self) -> &mut [T] {
        if self.len > self.capacity() - self.head {
            self.move_to_start();
        }
        let [values, _] = self.slices_mut(0..self.len);
        values
    }

    /// Makes the head 0, in time proportional to the length.
    fn move_to_start(&mut self) {
        if self.head != 0 {
            // SAFETY: the front run moves to just after the back run, so that the first `len`
            // slots hold the values (2), in the wrong order.
            let wrapped = unsafe {
                let [front, back] = self.runs(0..self.len);
                front.cast::<T>().copy_to(self.at(back.len()), front.len());
                back.len()
            };
            self.head = 0;
            self.slices_mut(0..self.len)[0].rotate_left(wrapped);
        }
    }

    /// Moves `count` values between positions, which may overlap. Changes no length.
    ///
    /// # Safety
    ///
    /// Both ranges end within the capacity, and the caller restores invariant 2.
    unsafe fn shift(&mut self, from: usize, to: usize, count: usize) {
        let mut left = count;
        // Each turn copies as far as neither range wraps, starting at the end that is written first.
        while left != 0 {
            let (source, target, run) = if to < from {
                let [source, target] = [from, to].map(|start| self.slot(start + (count - left)));
                (source, target, left.min(self.capacity() - source.max(target)))
            } else if size_of::<T>() != 0 {
                let [source, target] = [from, to].map(|start| self.slot(start + left - 1) + 1);
                let run = left.min(source).min(target);
                (source - run, target - run, run)
            } else {
                return;
            };
            // SAFETY: both runs are inside the block.
            unsafe { self.at(source).copy_to(self.at(target), run) };
            left -= run;
        }
    }

    /// Starts to remove a range, which panics if it ends beyond the length.
    #[inline]
    pub(super) fn cut(&mut self, range: Range<usize>) -> Cut<'_, T, A, G> {
        assert!(range.start <= range.end && range.end <= self.len);
        let tail = range.end..mem::replace(&mut self.len, range.start);
        // SAFETY: a cut only removes and moves values.
        Cut { ring: unsafe { Emptying::new(self) }, unread: range, tail }
    }
}

impl<T, A: Allocator, G: Growth> Drop for Ring<T, A, G> {
    #[inline]
    fn drop(&mut self) {
        if mem::needs_drop::<T>() {
            self.truncate(0);
        }
    }
}

/// Mends values that wrapped at `growth.start`, for a capacity of `growth.end`. Returns the new head.
///
/// # Safety
///
/// The block at `base` has that new capacity, and held a ring of the old one.
#[inline(never)]
unsafe fn unwrap<T>(base: NonNull<T>, head: usize, len: usize, growth: Range<usize>) -> usize {
    let front = growth.start - head;
    let back = len.saturating_sub(front);
    // SAFETY: the run that moves ends within the new capacity, and lands on no other value.
    unsafe {
        if back < front && back <= growth.len() || back == 0 {
            base.copy_to_nonoverlapping(base.add(growth.start), back);
            head
        } else {
            base.add(head).copy_to(base.add(growth.end - front), front);
            growth.end - front
        }
    }
}

/// A range that is being removed from a ring. Dropping it drops the rest and closes the hole.
///
/// Until then the ring's length is the start of the range, and the cut owns the values at the
/// positions `unread` and `tail`, which follow in that order.
pub(super) struct Cut<'a, T, A: Allocator, G: Growth> {
    ring: Emptying<'a, Ring<T, A, G>>,
    unread: Range<usize>,
    tail: Range<usize>,
}

impl<T, A: Allocator, G: Growth> Cut<'_, T, A, G> {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.unread.len()
    }

    pub(super) fn unread(&self) -> [&[T]; 2] {
        // SAFETY: these positions hold the cut's values.
        unsafe { self.ring.runs(self.unread.clone()).map(|run| run.as_ref()) }
    }

    #[inline]
    pub(super) fn pop_front(&mut self) -> Option<T> {
        // SAFETY: the position held a value of the cut's, which leaves `unread`.
        self.unread.next().map(|position| unsafe { self.ring.at(self.ring.slot(position)).read() })
    }

    #[inline]
    pub(super) fn pop_back(&mut self) -> Option<T> {
        let position = self.unread.next_back()?;
        // SAFETY: the position held a value of the cut's, which has left `unread`.
        Some(unsafe { self.ring.at(self.ring.slot(position)).read() })
    }
}

impl<T, A: Allocator, G: Growth> Drop for Cut<'_, T, A, G> {
    fn drop(&mut self) {
        /// Closes the hole before this tail, also if a value's `Drop` panics.
        struct Close<'a, T, A: Allocator, G: Growth>(&'a mut Ring<T, A, G>, Range<usize>);

        impl<T, A: Allocator, G: Growth> Drop for Close<'_, T, A, G> {
            fn drop(&mut self) {
                let Self(ring, tail) = self;
                let (kept, hole) = (ring.len, tail.start - ring.len);
                // SAFETY: the hole is empty, and the shorter side moves over it. The new length
                // takes the tail back (2).
                unsafe {
                    if hole != 0 && kept < tail.len() {
                        ring.shift(0, hole, kept);
                        ring.head = ring.slot(hole);
                    } else if hole != 0 {
                        ring.shift(tail.start, kept, tail.len());
                    }
                }
                ring.len += tail.len();
            }
        }

        let close = Close(&mut self.ring, self.tail.clone());
        // SAFETY: the unread values are the cut's, and are not used again.
        unsafe { close.0.drop_values(self.unread.clone()) }
    }
}
