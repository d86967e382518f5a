//! [`Deque`] and its iterators.

mod access;
mod add;
#[cfg(feature = "std")]
mod io;
mod iter;
mod remove;
mod ring;
mod traits;

use mem_alloc::api::{Allocator, Global};
use mem_alloc::internal::or_panic;

pub use self::iter::{Drain, IntoIter, Iter, IterMut, Runs};
use self::ring::Ring;
use crate::block::Block;
use crate::growth::{Double, Growth, Never};
use crate::{Array, ReserveError};

/// A double-ended queue in one block of allocator `A`, with [growth policy](crate::growth) `G`.
/// Choose it wherever you would a `VecDeque`. Pushing and popping at either end and indexing are
/// O(1), but a call that grows the deque may copy every element. A [fixed](Self::fixed) one never
/// does.
///
/// An empty deque has not allocated. A call that needs more room than it can get panics, and its
/// `try_` form returns a [`ReserveError`] instead. Indices out of bounds panic in both forms.
///
/// ```
/// use collections::Deque;
///
/// // The inputs of the last three frames.
/// let mut inputs = Deque::fixed(3);
/// for input in ["left", "left", "jump", "fire"] {
///     if inputs.is_full() {
///         inputs.pop_front();
///     }
///     inputs.push_back(input);
/// }
/// assert_eq!(inputs, ["left", "jump", "fire"]);
/// assert_eq!(inputs.try_push_front("duck").unwrap_err().into_value(), "duck");
/// ```
pub struct Deque<T, A: Allocator = Global, G: Growth = Double> {
    ring: Ring<T, A, G>,
}

impl<T> Deque<T> {
    /// An empty deque on the global allocator.
    #[inline]
    #[must_use]
    pub const fn new() -> Self {
        Self::new_in(Global)
    }

    /// An empty deque with room for at least `capacity` elements.
    #[inline]
    #[track_caller]
    #[must_use]
    pub fn with_capacity(capacity: usize) -> Self {
        Array::with_capacity(capacity).into()
    }

    /// [`with_capacity`](Self::with_capacity), or an error.
    #[inline]
    pub fn try_with_capacity(capacity: usize) -> Result<Self, ReserveError> {
        Array::try_with_capacity(capacity).map(Self::from)
    }
}

impl<T, A: Allocator> Deque<T, A> {
    /// An empty deque on `allocator`.
    #[inline]
    #[must_use]
    pub const fn new_in(allocator: A) -> Self {
        Self { ring: Ring::new(Block::new(allocator)) }
    }

    /// An empty deque on `allocator`, with room for at least `capacity` elements.
    #[inline]
    #[track_caller]
    #[must_use]
    pub fn with_capacity_in(capacity: usize, allocator: A) -> Self {
        Array::with_capacity_in(capacity, allocator).into()
    }

    /// [`with_capacity_in`](Self::with_capacity_in), or an error.
    #[inline]
    pub fn try_with_capacity_in(capacity: usize, allocator: A) -> Result<Self, ReserveError> {
        Array::try_with_capacity_in(capacity, allocator).map(Self::from)
    }

    /// Collects `items` on `allocator`. Takes time in proportion to their number.
    #[track_caller]
    #[must_use]
    pub fn from_iter_in(items: impl IntoIterator<Item = T>, allocator: A) -> Self {
        Array::from_iter_in(items, allocator).into()
    }
}

impl<T> Deque<T, Global, Never> {
    /// An empty deque that holds exactly `capacity` elements and never grows.
    #[track_caller]
    #[must_use]
    pub fn fixed(capacity: usize) -> Self {
        Array::fixed(capacity).into()
    }

    /// [`fixed`](Self::fixed), or an error.
    pub fn try_fixed(capacity: usize) -> Result<Self, ReserveError> {
        Array::try_fixed(capacity).map(Self::from)
    }
}

impl<T, A: Allocator> Deque<T, A, Never> {
    /// [`fixed`](Deque::fixed), on `allocator`.
    #[track_caller]
    #[must_use]
    pub fn fixed_in(capacity: usize, allocator: A) -> Self {
        Array::fixed_in(capacity, allocator).into()
    }

    /// [`fixed_in`](Self::fixed_in), or an error.
    pub fn try_fixed_in(capacity: usize, allocator: A) -> Result<Self, ReserveError> {
        Array::try_fixed_in(capacity, allocator).map(Self::from)
    }

    /// Whether another element would be refused.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.len() == self.capacity()
    }
}

impl<T, A: Allocator, G: Growth> Deque<T, A, G> {
    /// The same deque under another growth policy. O(n): the elements move to the block's start.
    #[must_use]
    pub fn with_growth<H: Growth>(self) -> Deque<T, A, H> {
        Array::from(self).with_growth().into()
    }

    /// The allocator.
    #[inline]
    pub const fn allocator(&self) -> &A {
        self.ring.block().allocator()
    }

    /// The number of elements.
    #[inline]
    pub const fn len(&self) -> usize {
        self.ring.len()
    }

    /// Whether there are no elements.
    #[inline]
    pub const fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many elements fit without growing.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.ring.capacity()
    }

    /// Makes room for `additional` more elements, and perhaps some to spare. Growing may copy every
    /// element.
    #[inline]
    #[track_caller]
    pub fn reserve(&mut self, additional: usize) {
        or_panic(self.try_reserve(additional));
    }

    /// [`reserve`](Self::reserve), or an error that changes nothing.
    #[inline]
    pub fn try_reserve(&mut self, additional: usize) -> Result<(), ReserveError> {
        self.ring.try_reserve(additional, false)
    }

    /// Makes room for `additional` more elements, and asks the allocator for no more than that.
    /// Growing may copy every element.
    #[track_caller]
    pub fn reserve_exact(&mut self, additional: usize) {
        or_panic(self.try_reserve_exact(additional));
    }

    /// [`reserve_exact`](Self::reserve_exact), or an error that changes nothing.
    pub fn try_reserve_exact(&mut self, additional: usize) -> Result<(), ReserveError> {
        self.ring.try_reserve(additional, true)
    }

    /// Gives the unused capacity back. If the allocator refuses, the deque keeps it. Shrinking may
    /// copy every element.
    pub fn shrink_to_fit(&mut self) {
        self.shrink_to(0);
    }

    /// Gives back the unused capacity above `capacity`. If the allocator refuses, the deque keeps
    /// it. Shrinking may copy every element.
    pub fn shrink_to(&mut self, capacity: usize) {
        let _ = self.ring.try_shrink_to(capacity);
    }

    /// [`clone`](Clone::clone), or an error. O(n).
    pub fn try_clone(&self) -> Result<Self, ReserveError>
    where
        T: Clone,
        A: Clone,
    {
        let mut clone = self.try_sibling(self.len())?;
        clone.extend_cloned(self);
        Ok(clone)
    }

    fn try_sibling(&self, len: usize) -> Result<Self, ReserveError>
    where
        A: Clone,
    {
        Ok(Self { ring: Ring::new(self.ring.block().try_sibling(len)?) })
    }

    /// Appends clones of `source`'s elements, for which there is room.
    fn extend_cloned(&mut self, source: &Self)
    where
        T: Clone,
    {
        let (front, back) = source.as_slices();
        self.extend(front.iter().cloned());
        self.extend(back.iter().cloned());
    }
}
