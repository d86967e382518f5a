//! [`VirtualVec`] and its iterators.

mod pages;
mod traits;

use core::mem::MaybeUninit;
use core::ops::RangeBounds;

use mem_alloc::{Backing, Virtual};

use self::pages::Pages;
pub use self::traits::IntoIter;
use crate::Rejected;
pub use crate::elements::{Drain, ExtractIf};
use crate::elements::{Elements, Storage, api, checked_range};
use crate::error::{OrPanic, ReserveError};

/// An array on reserved address space: growth copies nothing, and leaves every element where it is.
/// Choose it for a large, long-lived array whose size is not known. At any length, the worst push
/// commits one bounded step of pages and takes the page faults of its own element.
///
/// The reservation sets a [limit](Self::max_len), beyond which a call panics and its `try_` form
/// returns a [`ReserveError`]. Only touched pages cost memory, where the platform
/// [has virtual memory](Virtual::IS_PAGED). Many small arrays belong in [`Array`](crate::Array)s.
///
/// ```
/// use collections::VirtualVec;
///
/// let mut particles = VirtualVec::with_max_len(20_000);
/// particles.push(0u32);
/// let first = particles.as_ptr();
/// particles.extend(1..20_000);
/// assert_eq!(particles.as_ptr(), first);
/// assert_eq!(particles.try_push(7).unwrap_err().into_value(), 7);
/// ```
///
/// It cannot outlive its backing:
///
/// ```compile_fail,E0597
/// use mem_alloc::{Parent, Stack};
///
/// let mut particles = {
///     let stack = Stack::with_capacity(1024);
///     collections::VirtualVec::with_backing(Parent::new(&stack, 512))
/// };
/// particles.push(1);
/// ```
///
/// # Differences from std
///
/// - It takes a [`Backing`], not an allocator. [`Parent`](mem_alloc::Parent) makes one of any
///   allocator. `Clone` and `split_off` need a new backing, so they are for [`Virtual`] only.
/// - `new` and `default` make a system call, so they are not `const` and can fail.
/// - `splice` takes its replacement at once. What the elements borrow must outlive the vector.
/// - There is no `leak`, `into_boxed_slice`, `from_raw_parts` or `into_flattened`.
pub struct VirtualVec<T, B: Backing = Virtual> {
    elements: Elements<Pages<T, B>>,
}

impl<T> VirtualVec<T> {
    /// An empty vector that reserves [`Virtual::DEFAULT_BYTES`] now, so that no push has to.
    #[track_caller]
    #[must_use]
    pub fn new() -> Self {
        Self::try_new().or_panic()
    }

    /// [`new`](Self::new), or an error if the OS gives no address space.
    pub fn try_new() -> Result<Self, ReserveError> {
        Pages::try_new().map(Self::on)
    }

    /// An empty vector with at least `capacity` slots committed. Its limit is that of
    /// [`new`](Self::new), or `capacity` if that is more.
    #[track_caller]
    #[must_use]
    pub fn with_capacity(capacity: usize) -> Self {
        Self::try_with_capacity(capacity).or_panic()
    }

    /// [`with_capacity`](Self::with_capacity), or an error.
    pub fn try_with_capacity(capacity: usize) -> Result<Self, ReserveError> {
        let mut vector = Self::try_new()?;
        if capacity > vector.max_len() {
            drop(vector);
            vector = Self::try_with_max_len(capacity)?;
        }
        vector.try_reserve(capacity)?;
        Ok(vector)
    }

    /// An empty vector that reserves address space for exactly `max_len` elements.
    #[track_caller]
    #[must_use]
    pub fn with_max_len(max_len: usize) -> Self {
        Self::try_with_max_len(max_len).or_panic()
    }

    /// [`with_max_len`](Self::with_max_len), or an error.
    pub fn try_with_max_len(max_len: usize) -> Result<Self, ReserveError> {
        Pages::try_exactly(max_len).map(Self::on)
    }

    /// [`clone`](Clone::clone), or an error. The clone has the same limit. O(n).
    pub fn try_clone(&self) -> Result<Self, ReserveError>
    where
        T: Clone,
    {
        let mut clone = Self::try_with_max_len(self.max_len())?;
        clone.try_extend_from_slice(self)?;
        Ok(clone)
    }

    /// Moves the elements from `at` on to a new vector with the same limit. O(n).
    #[must_use = "use `truncate` to drop the tail"]
    #[track_caller]
    pub fn split_off(&mut self, at: usize) -> Self {
        self.try_split_off(at).or_panic()
    }

    /// [`split_off`](Self::split_off), or an error that changes nothing.
    #[track_caller]
    pub fn try_split_off(&mut self, at: usize) -> Result<Self, ReserveError> {
        let start = checked_range(at.., self.len()).start;
        let mut tail = Self::try_with_max_len(self.max_len())?;
        tail.elements.try_take_tail(&mut self.elements, start)?;
        Ok(tail)
    }
}

impl<T, B: Backing> VirtualVec<T, B> {
    /// An empty vector that holds as many elements as fit in `backing`.
    #[must_use]
    pub fn with_backing(backing: B) -> Self {
        Self::on(Pages::on(backing, usize::MAX))
    }

    #[inline]
    const fn on(pages: Pages<T, B>) -> Self {
        Self { elements: Elements::new(pages) }
    }

    /// The most elements that it can ever hold. After [`new`](VirtualVec::new), it is lower if
    /// the OS was short of address space.
    pub const fn max_len(&self) -> usize {
        self.elements.storage().max_len()
    }

    api::access_methods!();
    api::adding_methods!();
    api::removing_methods!();

    /// Moves every element of `other` to the end of this vector. Takes time in proportion to their
    /// number.
    #[track_caller]
    pub fn append(&mut self, other: &mut VirtualVec<T, impl Backing>) {
        self.try_append(other).or_panic();
    }

    /// [`append`](Self::append), or an error that changes neither vector.
    pub fn try_append(
        &mut self,
        other: &mut VirtualVec<T, impl Backing>,
    ) -> Result<(), ReserveError> {
        self.elements.try_take_tail(&mut other.elements, 0)
    }

    /// The same as [`reserve`](Self::reserve): slots to spare cost nothing until they are touched.
    #[track_caller]
    pub fn reserve_exact(&mut self, additional: usize) {
        self.reserve(additional);
    }

    /// The same as [`try_reserve`](Self::try_reserve).
    pub fn try_reserve_exact(&mut self, additional: usize) -> Result<(), ReserveError> {
        self.try_reserve(additional)
    }

    /// Makes room for `additional` more elements and touches its pages, so that adding them makes
    /// no system call and takes no page fault. Takes time in proportion, so call it while loading.
    pub fn prefault(&mut self, additional: usize) -> Result<(), ReserveError> {
        self.try_reserve(additional)?;
        let len = self.len();
        // SAFETY: the slots were just reserved, and only those below the length are in use.
        unsafe { self.elements.storage_mut().try_prefault(len, additional) }
    }

    /// Gives every unused page back to the OS. To spread that over frames, use [`trim`](Self::trim).
    pub fn shrink_to_fit(&mut self) {
        self.shrink_to(0);
    }

    /// Gives the unused pages above `capacity` elements back to the OS.
    pub fn shrink_to(&mut self, capacity: usize) {
        self.trim_above(capacity, usize::MAX);
    }

    /// Gives up to `max_bytes` of unused pages back to the OS, and says how many bytes that was.
    /// A backing that is not virtual memory gives nothing.
    pub fn trim(&mut self, max_bytes: usize) -> usize {
        self.trim_above(0, max_bytes)
    }

    fn trim_above(&mut self, capacity: usize, max_bytes: usize) -> usize {
        let kept = capacity.max(self.len());
        // SAFETY: the slots below the length are kept, and no other is in use.
        unsafe { self.elements.storage_mut().trim(kept, max_bytes) }
    }
}

impl<T: Clone, B: Backing> VirtualVec<T, B> {
    api::cloning_methods!();
}
