//! [`Array`] and its iterators.

// First, so that rustdoc lists the constructors first.
mod new;

mod access;
mod add;
mod convert;
mod iter;
mod remove;
mod traits;

use mem_alloc::api::{Allocator, Global};
use mem_alloc::internal::or_panic;

pub use self::iter::IntoIter;
use crate::block::Block;
pub use crate::elements::{Drain, ExtractIf};
use crate::elements::{Elements, checked_range};
use crate::error::ReserveError;
use crate::growth::{Double, Growth};

/// A `Vec` that can live on any allocator `A`, such as a frame, a level or a stack, and whose
/// [growth policy](crate::growth) `G` you can choose. It has `Vec`'s methods, and a `try_` form of
/// each that can run out of room.
///
/// A call that grows it copies every element, unless the allocator can grow the block in place.
/// Where that pause matters, choose a [fixed](Self::fixed) array if the size has a limit, and a
/// [`VirtualVec`](crate::VirtualVec) if it has none.
///
/// If the allocator refuses what the policy asks for, the array asks for less, down to the bare need.
///
/// An empty array has not allocated. A call that needs more room than it can get panics, and its
/// `try_` form returns a [`ReserveError`] instead. Indices out of bounds panic in both forms.
///
/// ```
/// use collections::Array;
///
/// let mut scores = Array::new();
/// scores.extend([30, 10, 20]);
/// scores.sort();
/// assert_eq!(scores.pop(), Some(30));
/// assert_eq!(scores, [10, 20]);
/// ```
///
/// An array can go to another thread only if its allocator can, and a borrowed arena cannot:
///
/// ```compile_fail,E0277
/// let stack = mem_alloc::Stack::with_capacity(1024);
/// let mut scores = collections::Array::new_in(&stack);
/// std::thread::scope(|scope| {
///     scope.spawn(move || scores.push(1));
/// });
/// ```
pub struct Array<T, A: Allocator = Global, G: Growth = Double> {
    elements: Elements<Block<T, A, G>>,
}

static_assertions::assert_eq_size!(Option<Array<u8>>, [usize; 3]);

impl<T, A: Allocator, G: Growth> Array<T, A, G> {
    #[inline]
    const fn on(block: Block<T, A, G>) -> Self {
        Self { elements: Elements::new(block) }
    }

    /// # Safety
    ///
    /// The block's first `len` slots hold values, which are handed over.
    #[inline]
    pub(crate) unsafe fn from_block(block: Block<T, A, G>, len: usize) -> Self {
        let mut array = Self::on(block);
        // SAFETY: the caller's promise.
        unsafe { array.set_len(len) };
        array
    }

    /// The block and the number of values at its start, which are now the caller's to drop.
    #[inline]
    pub(crate) fn into_block(self) -> (Block<T, A, G>, usize) {
        self.elements.into_parts()
    }

    fn try_sibling(&self, len: usize) -> Result<Self, ReserveError>
    where
        A: Clone,
    {
        self.elements.storage().try_sibling(len).map(Self::on)
    }

    /// The same array under another growth policy. Nothing is copied.
    ///
    /// ```
    /// use collections::{Array, growth::Add};
    ///
    /// let mut ids = Array::new().with_growth::<Add<100>>();
    /// ids.push(1u32);
    /// assert_eq!(ids.capacity(), 100);
    /// ```
    #[inline]
    #[must_use]
    pub fn with_growth<H: Growth>(self) -> Array<T, A, H> {
        let (block, len) = self.into_block();
        // SAFETY: it is the same block, whose values were just handed over.
        unsafe { Array::from_block(block.with_growth(), len) }
    }

    /// The allocator.
    #[inline]
    pub const fn allocator(&self) -> &A {
        self.elements.storage().allocator()
    }

    /// Moves every element of `other` to the end of this array. Takes time in proportion to their
    /// number.
    #[track_caller]
    pub fn append(&mut self, other: &mut Array<T, impl Allocator, impl Growth>) {
        or_panic(self.try_append(other));
    }

    /// [`append`](Self::append), or an error that changes neither array.
    pub fn try_append(
        &mut self,
        other: &mut Array<T, impl Allocator, impl Growth>,
    ) -> Result<(), ReserveError> {
        self.elements.try_take_tail(&mut other.elements, 0)
    }

    /// Moves the elements from `at` on to a new array on a clone of the allocator. O(n).
    #[must_use = "use `truncate` to drop the tail"]
    #[track_caller]
    pub fn split_off(&mut self, at: usize) -> Self
    where
        A: Clone,
    {
        or_panic(self.try_split_off(at))
    }

    /// [`split_off`](Self::split_off), or an error that changes nothing.
    #[track_caller]
    pub fn try_split_off(&mut self, at: usize) -> Result<Self, ReserveError>
    where
        A: Clone,
    {
        let mut tail = self.try_sibling(checked_range(at.., self.len()).len())?;
        tail.elements.try_take_tail(&mut self.elements, at)?;
        Ok(tail)
    }

    /// Makes room for `additional` more elements, and asks the allocator for no more than that.
    /// Growing may copy every element.
    #[track_caller]
    pub fn reserve_exact(&mut self, additional: usize) {
        or_panic(self.try_reserve_exact(additional));
    }

    /// [`reserve_exact`](Self::reserve_exact), or an error that changes nothing.
    pub fn try_reserve_exact(&mut self, additional: usize) -> Result<(), ReserveError> {
        let len = self.len();
        // SAFETY: growing keeps every slot.
        unsafe { self.elements.storage_mut() }.try_fit(len, additional, true)
    }

    /// Gives the unused capacity back. If the allocator refuses, the array keeps it. Shrinking may
    /// copy every element.
    pub fn shrink_to_fit(&mut self) {
        self.shrink_to(0);
    }

    /// Gives back the unused capacity above `capacity`. If the allocator refuses, the array keeps
    /// it. Shrinking may copy every element.
    pub fn shrink_to(&mut self, capacity: usize) {
        let _ = self.try_shrink_to(capacity);
    }

    fn try_shrink_to(&mut self, capacity: usize) -> Result<(), ReserveError> {
        let capacity = capacity.max(self.len());
        // SAFETY: the slots below the length are kept.
        unsafe { self.elements.storage_mut() }.try_shrink_to(capacity)
    }
}

impl<A: Allocator, G: Growth> Array<u8, A, G> {
    #[inline]
    pub(crate) fn try_push_bytes(&mut self, bytes: &[u8]) -> Result<(), ReserveError> {
        self.elements.try_push_bytes(bytes)
    }

    #[inline]
    pub(crate) fn try_insert_bytes(&mut self, at: usize, bytes: &[u8]) -> Result<(), ReserveError> {
        self.elements.try_insert_bytes(at, bytes)
    }
}

/// Makes an [`Array`](crate::Array), as `vec!` makes a `Vec`. A leading `in allocator;` says where.
///
/// ```
/// use collections::array;
/// use mem_alloc::api::Global;
///
/// assert_eq!(array![1, 2, 3], [1, 2, 3]);
/// assert_eq!(array![in Global; 'x'; 2], ['x', 'x']);
/// ```
#[macro_export]
macro_rules! array {
    (in $allocator:expr $(;)?) => { $crate::Array::new_in($allocator) };
    (in $allocator:expr; $value:expr; $len:expr) => {
        $crate::Array::from_elem_in($value, $len, $allocator)
    };
    (in $allocator:expr; $($value:expr),+ $(,)?) => {
        $crate::Array::from_iter_in([$($value),+], $allocator)
    };
    () => { $crate::Array::new() };
    ($value:expr; $len:expr) => { $crate::Array::from_elem($value, $len) };
    ($($value:expr),+ $(,)?) => { $crate::Array::from([$($value),+]) };
}
