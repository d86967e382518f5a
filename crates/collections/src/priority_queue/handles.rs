//! [`HandleQueue`].

use core::cmp::Ordering;
use core::{fmt, mem};

use mem_alloc::api::{Allocator, Global};
use mem_alloc::internal::or_panic;

use super::heap;
use super::slots::{Handle, Slots};
use crate::growth::{Double, Growth, Never};
use crate::{Array, ReserveError};

/// A [`PriorityQueue`](super::PriorityQueue) that gives a [`Handle`] for each value, by which that
/// can be changed or removed while it waits. Choose it for A* and for timers that can be cancelled.
///
/// Pushing, popping, changing and removing are O(log n), but a call that grows the queue may copy
/// every value. A [fixed](Self::fixed) one never does. It holds fewer than 2³² values, in two blocks,
/// each from a clone of the allocator.
///
/// ```
/// use collections::HandleQueue;
/// use std::cmp::Reverse;
///
/// // The open set of a search, as each tile's estimated cost and its name.
/// let mut open = HandleQueue::new();
/// let bridge = open.push(Reverse((12, "bridge")));
/// let ford = open.push(Reverse((9, "ford")));
///
/// // A shorter way to the bridge has been found.
/// open.update(bridge, |Reverse((cost, _))| *cost = 7);
/// assert_eq!(open.pop(), Some(Reverse((7, "bridge"))));
/// assert_eq!(open.get(bridge), None);
/// assert_eq!(open.remove(ford), Some(Reverse((9, "ford"))));
/// ```
///
/// # Handles and copies
///
/// A handle finds nothing once its value has left, or in another queue.
///
/// A clone accepts its original's handles, and gives the same ones for the same calls, so a game can
/// roll back to it. But a clone that is made before the first push counts as another queue, so the
/// queues in `vec![HandleQueue::new(); 4]` refuse each other's handles.
///
/// A queue that was saved and loaded accepts its old handles too. A save does not record which queue a
/// handle came from, so that one check is skipped if either the queue or the handle was loaded.
pub struct HandleQueue<T, A: Allocator = Global, G: Growth = Double> {
    entries: Array<Entry<T>, A, G>,
    slots: Slots<A, G>,
}

/// Ordered by its value alone.
#[derive(Clone)]
struct Entry<T> {
    value: T,
    slot: u32,
}

impl<T> HandleQueue<T> {
    /// An empty queue on the global allocator.
    #[must_use]
    pub const fn new() -> Self {
        Self { entries: Array::new(), slots: Slots::new(Array::new()) }
    }

    /// An empty queue with room for at least `capacity` values.
    #[track_caller]
    #[must_use]
    pub fn with_capacity(capacity: usize) -> Self {
        Self::with_capacity_in(capacity, Global)
    }

    /// [`with_capacity`](Self::with_capacity), or an error.
    pub fn try_with_capacity(capacity: usize) -> Result<Self, ReserveError> {
        Self::try_with_capacity_in(capacity, Global)
    }
}

impl<T, A: Allocator + Clone> HandleQueue<T, A> {
    /// An empty queue on `allocator`.
    #[must_use]
    pub fn new_in(allocator: A) -> Self {
        Self {
            slots: Slots::new(Array::new_in(allocator.clone())),
            entries: Array::new_in(allocator),
        }
    }

    /// An empty queue on `allocator`, with room for at least `capacity` values.
    #[track_caller]
    #[must_use]
    pub fn with_capacity_in(capacity: usize, allocator: A) -> Self {
        or_panic(Self::try_with_capacity_in(capacity, allocator))
    }

    /// [`with_capacity_in`](Self::with_capacity_in), or an error.
    pub fn try_with_capacity_in(capacity: usize, allocator: A) -> Result<Self, ReserveError> {
        let mut queue = Self::new_in(allocator);
        queue.try_reserve(capacity).map(|()| queue)
    }
}

impl<T> HandleQueue<T, Global, Never> {
    /// An empty queue that holds exactly `capacity` values and never grows.
    #[track_caller]
    #[must_use]
    pub fn fixed(capacity: usize) -> Self {
        Self::fixed_in(capacity, Global)
    }

    /// [`fixed`](Self::fixed), or an error.
    pub fn try_fixed(capacity: usize) -> Result<Self, ReserveError> {
        Self::try_fixed_in(capacity, Global)
    }
}

impl<T, A: Allocator + Clone> HandleQueue<T, A, Never> {
    /// [`fixed`](HandleQueue::fixed), on `allocator`.
    #[track_caller]
    #[must_use]
    pub fn fixed_in(capacity: usize, allocator: A) -> Self {
        or_panic(Self::try_fixed_in(capacity, allocator))
    }

    /// [`fixed_in`](Self::fixed_in), or an error.
    pub fn try_fixed_in(capacity: usize, allocator: A) -> Result<Self, ReserveError> {
        Self::try_exactly(capacity, allocator)
    }
}

impl<T, A: Allocator, G: Growth> HandleQueue<T, A, G> {
    pub(crate) fn try_exactly(capacity: usize, allocator: A) -> Result<Self, ReserveError>
    where
        A: Clone,
    {
        let entries = Array::try_fixed_in(capacity, allocator.clone())?.with_growth();
        Ok(Self {
            entries,
            slots: Slots::new(Array::try_fixed_in(capacity, allocator)?.with_growth()),
        })
    }

    /// The allocator.
    pub const fn allocator(&self) -> &A {
        self.entries.allocator()
    }

    /// The number of values.
    #[inline]
    pub const fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are no values.
    #[inline]
    pub const fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// How many values fit without growing.
    pub fn capacity(&self) -> usize {
        self.entries.capacity().min(self.slots.table.capacity())
    }

    /// Makes room for `additional` more values. Growing may copy every value.
    #[track_caller]
    pub fn reserve(&mut self, additional: usize) {
        or_panic(self.try_reserve(additional));
    }

    /// [`reserve`](Self::reserve), or an error.
    pub fn try_reserve(&mut self, additional: usize) -> Result<(), ReserveError> {
        self.entries.try_reserve(additional)?;
        let vacant = self.slots.table.len() - self.len();
        self.slots.table.try_reserve(additional.saturating_sub(vacant))
    }

    /// Gives the unused capacity back, which may copy every value. The table of handles keeps 16
    /// bytes for each value of the most that the queue has held since it was last empty.
    pub fn shrink_to_fit(&mut self) {
        if self.is_empty() {
            self.clear();
        }
        self.entries.shrink_to_fit();
        self.slots.table.shrink_to_fit();
    }

    /// The greatest value.
    #[inline]
    pub fn peek(&self) -> Option<&T> {
        self.entries.first().map(|entry| &entry.value)
    }

    /// The handle of the greatest value.
    #[inline]
    pub fn peek_handle(&self) -> Option<Handle> {
        self.entries.first().map(|entry| self.slots.handle(entry.slot))
    }

    /// The handle's value. O(1).
    #[inline]
    pub fn get(&self, handle: Handle) -> Option<&T> {
        self.slots.find(handle).map(|index| &self.entries[index].value)
    }

    /// Whether the handle's value is in this queue. O(1).
    #[inline]
    pub fn contains(&self, handle: Handle) -> bool {
        self.slots.find(handle).is_some()
    }

    /// The values with their handles, in no particular order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Handle, &T)> + Clone {
        self.entries.iter().map(|entry| (self.slots.handle(entry.slot), &entry.value))
    }

    /// Drops every value. O(n) if they need dropping, and O(1) otherwise.
    pub fn clear(&mut self) {
        self.slots.clear();
        self.entries.clear();
    }

    /// [`clone`](Clone::clone), or an error. Takes time in proportion to the most values that the
    /// queue has held.
    pub fn try_clone(&self) -> Result<Self, ReserveError>
    where
        T: Clone,
        A: Clone,
    {
        let mut slots = Slots::new(self.slots.table.try_clone()?);
        slots.copy_from(&self.slots);
        Ok(Self { entries: self.entries.try_clone()?, slots })
    }
}

impl<T: Ord, A: Allocator, G: Growth> HandleQueue<T, A, G> {
    /// Adds `value`, and returns its handle. O(log n), but growing may copy every value.
    #[inline]
    #[track_caller]
    pub fn push(&mut self, value: T) -> Handle {
        or_panic(self.try_push(value))
    }

    /// [`push`](Self::push), or an error that holds `value`.
    #[inline]
    pub fn try_push(&mut self, value: T) -> Result<Handle, ReserveError<T>> {
        let index = self.len();
        let handle = match self.entries.try_reserve(1).and_then(|()| self.slots.try_occupy(index)) {
            Ok(handle) => handle,
            Err(error) => return Err(error.with(value)),
        };
        self.entries.push(Entry { value, slot: handle.slot });
        heap::raise(&mut self.entries, index, track(&mut self.slots));
        Ok(handle)
    }

    /// Removes the greatest value. O(log n).
    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        let value = (!self.is_empty()).then(|| self.take(0))?;
        if !self.is_empty() {
            heap::lower_last(&mut self.entries, track(&mut self.slots));
        }
        Some(value)
    }

    /// Removes the handle's value. O(log n).
    #[inline]
    pub fn remove(&mut self, handle: Handle) -> Option<T> {
        let index = self.slots.find(handle)?;
        let value = self.take(index);
        if index < self.len() {
            heap::settle(&mut self.entries, index, track(&mut self.slots));
        }
        Some(value)
    }

    /// Calls `change` on the handle's value, and then moves that to its new place, which may be
    /// sooner or later. O(log n). Returns what `change` does, or `None` if there is no such value.
    #[inline]
    pub fn update<R>(&mut self, handle: Handle, change: impl FnOnce(&mut T) -> R) -> Option<R> {
        /// Puts the value at this index in order, also if `change` panics.
        struct Settle<'a, T: Ord, A: Allocator, G: Growth>(&'a mut HandleQueue<T, A, G>, usize);

        impl<T: Ord, A: Allocator, G: Growth> Drop for Settle<'_, T, A, G> {
            #[inline]
            fn drop(&mut self) {
                heap::settle(&mut self.0.entries, self.1, track(&mut self.0.slots));
            }
        }

        let index = self.slots.find(handle)?;
        Some(change(&mut Settle(self, index).0.entries[index].value))
    }

    /// Exchanges the handle's value for `value`, which keeps the handle. O(log n). Returns the old
    /// value, or gives `value` back as the error if there is none.
    #[inline]
    pub fn replace(&mut self, handle: Handle, mut value: T) -> Result<T, T> {
        match self.update(handle, |old| mem::swap(old, &mut value)) {
            Some(()) => Ok(value),
            None => Err(value),
        }
    }

    /// Takes the value at `index` out. The last one takes its place, and is yet to be put in order.
    #[inline]
    fn take(&mut self, index: usize) -> T {
        let Entry { value, slot } = self.entries.swap_remove(index);
        self.slots.vacate(slot);
        value
    }
}

/// The heap's `moved`, which keeps each slot pointing at its value.
#[inline]
fn track<T>(slots: &mut Slots<impl Allocator, impl Growth>) -> impl FnMut(&Entry<T>, usize) {
    |entry, index| slots.point(entry.slot, index)
}

#[cfg(feature = "serde")]
impl<T, A: Allocator, G: Growth> HandleQueue<T, A, G> {
    /// The serial number of the last push.
    pub(crate) fn last_serial(&self) -> u64 {
        self.slots.last_serial()
    }

    /// The vacant slots, in the order in which they will be taken.
    pub(crate) fn vacant_slots(&self) -> impl ExactSizeIterator<Item = u32> {
        self.slots.vacant()
    }

    /// Replaces all that the queue holds. It has room for the `slots`, which are those of the `values`.
    pub(crate) fn restore(&mut self, slots: &super::LoadedSlots, values: Array<(Handle, T)>)
    where
        T: Ord,
    {
        self.clear();
        self.slots.copy_from(&slots.0);
        let entries = values.into_iter().map(|(Handle { slot, .. }, value)| Entry { value, slot });
        self.entries.extend(entries);
        heap::order(&mut self.entries, 0, track(&mut self.slots));
    }
}

impl<T, A: Allocator + Default, G: Growth> Default for HandleQueue<T, A, G> {
    fn default() -> Self {
        Self { entries: Array::default(), slots: Slots::new(Array::default()) }
    }
}

impl<T: Clone, A: Allocator + Clone, G: Growth> Clone for HandleQueue<T, A, G> {
    #[track_caller]
    fn clone(&self) -> Self {
        or_panic(self.try_clone())
    }

    /// Does not allocate if this queue has room for as many values as `source` has ever held.
    #[track_caller]
    fn clone_from(&mut self, source: &Self) {
        /// Drops the values that have no slots yet, if a clone panics.
        struct Unfinished<'a, T, A: Allocator, G: Growth>(&'a mut Array<T, A, G>);

        impl<T, A: Allocator, G: Growth> Drop for Unfinished<'_, T, A, G> {
            fn drop(&mut self) {
                self.0.clear();
            }
        }

        self.clear();
        if self.try_reserve(source.slots.table.len()).is_err() {
            *self = source.clone();
            return;
        }
        let entries = Unfinished(&mut self.entries);
        entries.0.extend_from_slice(&source.entries);
        mem::forget(entries);
        self.slots.copy_from(&source.slots);
    }
}

impl<T: fmt::Debug, A: Allocator, G: Growth> fmt::Debug for HandleQueue<T, A, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl<T: Ord> Ord for Entry<T> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.value.cmp(&other.value)
    }
}

impl<T: Ord> PartialOrd for Entry<T> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }

    // The heap asks only these two, and a value's own are often quicker than its `cmp`.
    #[inline]
    fn lt(&self, other: &Self) -> bool {
        self.value < other.value
    }

    #[inline]
    fn le(&self, other: &Self) -> bool {
        self.value <= other.value
    }
}

impl<T: Ord> PartialEq for Entry<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<T: Ord> Eq for Entry<T> {}
