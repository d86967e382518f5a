//! [`PriorityQueue`], and [`HandleQueue`], whose values can be changed or removed while they wait.

mod handles;
mod heap;
mod hole;
mod peek;
mod slots;
mod traits;

use core::{mem, slice};

use mem_alloc::api::{Allocator, Global};
use mem_alloc::internal::or_panic;

pub use self::handles::HandleQueue;
use self::heap::untracked;
pub use self::peek::PeekMut;
pub use self::slots::Handle;
#[cfg(feature = "serde")]
pub(crate) use self::slots::LoadedSlots;
pub use crate::array::{Drain, IntoIter};
use crate::growth::{Double, Growth, Never};
use crate::{Array, Rejected, ReserveError};

/// A queue's values, in no particular order.
pub type Iter<'a, T> = slice::Iter<'a, T>;

/// A queue that gives its greatest value first, in one block of allocator `A`, with
/// [growth policy](crate::growth) `G`. Choose it wherever you would a `BinaryHeap`. To change or
/// remove a value while it waits, choose a [`HandleQueue`].
///
/// Pushing and popping are O(log n), but a call that grows the queue may copy every value. A
/// [fixed](Self::fixed) one never does. A call that needs more room than it can get panics, and its
/// `try_` form returns a [`ReserveError`] instead.
///
/// ```
/// use collections::PriorityQueue;
/// use std::cmp::Reverse;
///
/// let mut events = PriorityQueue::new();
/// events.extend([Reverse((30, "respawn")), Reverse((10, "reload")), Reverse((90, "dusk"))]);
/// assert_eq!(events.pop(), Some(Reverse((10, "reload"))));
/// ```
///
/// Equal values leave in an order that follows from the calls alone, and is the same on every
/// platform. An `Ord` that is inconsistent or panics may spoil the order, but no value is dropped
/// twice.
///
/// # Differences from std
///
/// It is a heap with four children to a value, not two. So `iter`, `as_slice` and `into_vec` have
/// another order, and a pop makes about 1.5 times as many comparisons in half as many steps.
pub struct PriorityQueue<T, A: Allocator = Global, G: Growth = Double> {
    values: Array<T, A, G>,
}

impl<T> PriorityQueue<T> {
    /// An empty queue on the global allocator.
    #[inline]
    #[must_use]
    pub const fn new() -> Self {
        Self::new_in(Global)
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

impl<T, A: Allocator> PriorityQueue<T, A> {
    /// An empty queue on `allocator`.
    #[inline]
    #[must_use]
    pub const fn new_in(allocator: A) -> Self {
        Self { values: Array::new_in(allocator) }
    }

    /// An empty queue on `allocator`, with room for at least `capacity` values.
    #[track_caller]
    #[must_use]
    pub fn with_capacity_in(capacity: usize, allocator: A) -> Self {
        or_panic(Self::try_with_capacity_in(capacity, allocator))
    }

    /// [`with_capacity_in`](Self::with_capacity_in), or an error.
    pub fn try_with_capacity_in(capacity: usize, allocator: A) -> Result<Self, ReserveError> {
        Ok(Self { values: Array::try_with_capacity_in(capacity, allocator)? })
    }

    /// Collects `values` on `allocator`. Takes time in proportion to their number.
    #[track_caller]
    #[must_use]
    pub fn from_iter_in(values: impl IntoIterator<Item = T>, allocator: A) -> Self
    where
        T: Ord,
    {
        Array::from_iter_in(values, allocator).into()
    }
}

impl<T> PriorityQueue<T, Global, Never> {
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

impl<T, A: Allocator> PriorityQueue<T, A, Never> {
    /// [`fixed`](PriorityQueue::fixed), on `allocator`.
    #[track_caller]
    #[must_use]
    pub fn fixed_in(capacity: usize, allocator: A) -> Self {
        or_panic(Self::try_fixed_in(capacity, allocator))
    }

    /// [`fixed_in`](Self::fixed_in), or an error.
    pub fn try_fixed_in(capacity: usize, allocator: A) -> Result<Self, ReserveError> {
        Ok(Self { values: Array::try_fixed_in(capacity, allocator)? })
    }
}

impl<T, A: Allocator, G: Growth> PriorityQueue<T, A, G> {
    /// The same queue under another growth policy. Nothing is copied.
    #[must_use]
    pub fn with_growth<H: Growth>(self) -> PriorityQueue<T, A, H> {
        PriorityQueue { values: self.values.with_growth() }
    }

    /// The allocator.
    #[inline]
    pub const fn allocator(&self) -> &A {
        self.values.allocator()
    }

    /// The number of values.
    #[inline]
    pub const fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there are no values.
    #[inline]
    pub const fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// How many values fit without growing.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.values.capacity()
    }

    /// The greatest value.
    #[inline]
    pub fn peek(&self) -> Option<&T> {
        self.values.first()
    }

    /// The values, in no particular order.
    #[inline]
    pub fn iter(&self) -> Iter<'_, T> {
        self.values.iter()
    }

    /// The values, in no particular order.
    #[inline]
    pub fn as_slice(&self) -> &[T] {
        &self.values
    }

    /// The values, in no particular order, and in the same block.
    #[inline]
    pub fn into_vec(self) -> Array<T, A, G> {
        self.values
    }

    /// Removes and yields every value, in no particular order. O(n).
    #[inline]
    pub fn drain(&mut self) -> Drain<'_, T> {
        self.values.drain(..)
    }

    /// Drops every value. O(n) if they need dropping, and O(1) otherwise.
    pub fn clear(&mut self) {
        self.values.clear();
    }

    /// Makes room for `additional` more values, and perhaps some to spare. Growing may copy every
    /// value.
    #[track_caller]
    pub fn reserve(&mut self, additional: usize) {
        self.values.reserve(additional);
    }

    /// [`reserve`](Self::reserve), or an error that changes nothing.
    pub fn try_reserve(&mut self, additional: usize) -> Result<(), ReserveError> {
        self.values.try_reserve(additional)
    }

    /// Makes room for `additional` more values, and asks the allocator for no more than that.
    /// Growing may copy every value.
    #[track_caller]
    pub fn reserve_exact(&mut self, additional: usize) {
        self.values.reserve_exact(additional);
    }

    /// [`reserve_exact`](Self::reserve_exact), or an error that changes nothing.
    pub fn try_reserve_exact(&mut self, additional: usize) -> Result<(), ReserveError> {
        self.values.try_reserve_exact(additional)
    }

    /// Gives the unused capacity back. Shrinking may copy every value.
    pub fn shrink_to_fit(&mut self) {
        self.values.shrink_to_fit();
    }

    /// Gives back the unused capacity above `capacity`. Shrinking may copy every value.
    pub fn shrink_to(&mut self, capacity: usize) {
        self.values.shrink_to(capacity);
    }

    /// [`clone`](Clone::clone), or an error. O(n).
    pub fn try_clone(&self) -> Result<Self, ReserveError>
    where
        T: Clone,
        A: Clone,
    {
        Ok(Self { values: self.values.try_clone()? })
    }
}

impl<T: Ord, A: Allocator, G: Growth> PriorityQueue<T, A, G> {
    /// Adds `value`. O(log n), but growing may copy every value.
    #[inline]
    #[track_caller]
    pub fn push(&mut self, value: T) {
        or_panic(self.try_push(value));
    }

    /// [`push`](Self::push), or an error that holds `value`.
    #[inline]
    pub fn try_push(&mut self, value: T) -> Result<(), ReserveError<T>> {
        let index = self.len();
        self.values.try_push(value).map(|()| heap::raise(&mut self.values, index, untracked))
    }

    /// Removes the greatest value. O(log n).
    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        let mut value = self.values.pop()?;
        if let Some(first) = self.values.first_mut() {
            mem::swap(first, &mut value);
            heap::lower_last(&mut self.values, untracked);
        }
        Some(value)
    }

    /// The greatest value, to change or remove. If it is changed, it goes to its place in O(log n)
    /// when the guard is dropped.
    ///
    /// ```
    /// let mut threats = collections::PriorityQueue::from([(9, "ogre"), (5, "wolf")]);
    /// threats.peek_mut().unwrap().0 = 1; // The ogre is stunned.
    /// assert_eq!(threats.pop(), Some((5, "wolf")));
    /// ```
    #[inline]
    pub fn peek_mut(&mut self) -> Option<PeekMut<'_, T, A, G>> {
        PeekMut::new(self)
    }

    /// [`extend`](Extend::extend), or an error that holds the values that did not fit. Those that
    /// did stay. O(log n) for each at most.
    pub fn try_extend<I>(&mut self, values: I) -> Result<(), ReserveError<Rejected<I>>>
    where
        I: IntoIterator<Item = T>,
    {
        Reorder { ordered: self.len(), values: &mut self.values }.values.try_extend(values)
    }

    /// Moves every value of `other` here. O(log n) for each at most.
    #[track_caller]
    pub fn append(&mut self, other: &mut PriorityQueue<T, impl Allocator, impl Growth>) {
        or_panic(self.try_append(other));
    }

    /// [`append`](Self::append), or an error that changes neither queue.
    pub fn try_append(
        &mut self,
        other: &mut PriorityQueue<T, impl Allocator, impl Growth>,
    ) -> Result<(), ReserveError> {
        let reorder = Reorder { ordered: self.len(), values: &mut self.values };
        reorder.values.try_append(&mut other.values)
    }

    /// Keeps the values for which `keep` returns true. O(n).
    pub fn retain<F: FnMut(&T) -> bool>(&mut self, keep: F) {
        Reorder { ordered: 0, values: &mut self.values }.values.retain(keep);
    }

    /// The values from the least to the greatest, in the same block. O(n log n).
    #[must_use]
    pub fn into_sorted_vec(mut self) -> Array<T, A, G> {
        // Not the slice's sort, whose order of equal values may change with the compiler.
        for last in (1..self.len()).rev() {
            self.values.swap(0, last);
            heap::lower_last(&mut self.values[..last], untracked);
        }
        self.values
    }
}

/// Makes a heap of the array again when it is dropped, also after a closure or an iterator panics.
struct Reorder<'a, T: Ord, A: Allocator, G: Growth> {
    values: &'a mut Array<T, A, G>,
    /// This many values at the start stay a heap.
    ordered: usize,
}

impl<T: Ord, A: Allocator, G: Growth> Drop for Reorder<'_, T, A, G> {
    fn drop(&mut self) {
        heap::order(self.values, self.ordered, untracked);
    }
}
