//! [`VirtualVec`] and its iterators.

// First, so that rustdoc lists the constructors first.
mod new;

mod access;
mod add;
mod pages;
mod remove;
mod traits;

use mem_alloc::internal::or_panic;
use mem_alloc::{Backing, Virtual};

use self::pages::Pages;
pub use self::traits::IntoIter;
pub use crate::elements::{Drain, ExtractIf};
use crate::elements::{Elements, checked_range};
use crate::error::ReserveError;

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
/// # Memory
///
/// Pages follow the elements. If `clear`, `truncate`, `resize`, `retain`, `dedup`, `split_off` or
/// `append` leaves a vector with over twice the bytes that it uses, plus 256 KiB, it gives up the
/// surplus and its capacity falls. `drain` does so for what earlier calls left, and so do `pop`, `remove`
/// and `swap_remove` when under a quarter of more than a MiB is in use. Room that `with_capacity`, `reserve`
/// or `prefault_elements` made stays until it is shrunk or trimmed.
///
/// Giving up pages, by those calls, by shrinking or by dropping the vector, is O(1) if the program
/// does upkeep: if it has an `Engine`, or uses `GlobalHeap` or calls its `idle`. They go to the OS
/// within seconds, and a vector that grows before then has them back with no system call. In any
/// other program they go at once, in time proportional to their number, except in a loop that keeps
/// clearing and refilling the vector.
///
/// # Differences from std
///
/// - Removing most of a large vector's elements can lower its capacity.
/// - It takes a [`Backing`], not an allocator. [`Parent`](mem_alloc::Parent) makes one of any
///   allocator. `Clone` and `split_off` need a new backing, so they are for [`Virtual`] only.
/// - `new` and `default` make a system call, so they are not `const` and can fail.
/// - `splice` takes its replacement at once. What the elements borrow must outlive the vector.
/// - There is no `leak`, `into_boxed_slice`, `from_raw_parts` or `into_flattened`.
pub struct VirtualVec<T, B: Backing = Virtual> {
    elements: Elements<Pages<T, B>>,
}

impl<T> VirtualVec<T> {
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
        or_panic(self.try_split_off(at))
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

    /// Moves every element of `other` to the end of this vector. Takes time in proportion to their
    /// number.
    #[track_caller]
    pub fn append(&mut self, other: &mut VirtualVec<T, impl Backing>) {
        or_panic(self.try_append(other));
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

    /// Makes room for `additional` more elements and brings its pages into memory, in time that
    /// grows with their number. Adding them then makes no system call and takes no page fault, so
    /// call it while loading.
    pub fn prefault_elements(&mut self, additional: usize) -> Result<(), ReserveError> {
        self.elements.try_prefault(additional)
    }

    /// Gives every unused page back to the OS, [in O(1) if the program does upkeep](Self#memory).
    pub fn shrink_to_fit(&mut self) {
        self.shrink_to(0);
    }

    /// Like [`shrink_to_fit`](Self::shrink_to_fit), but keeps the pages of `capacity` elements.
    pub fn shrink_to(&mut self, capacity: usize) {
        self.elements.shrink_to(capacity);
    }

    /// Gives up to `max_bytes` of unused pages back to the OS now, in time proportional to that, and
    /// says how many bytes it was. A backing that is not virtual memory gives nothing.
    pub fn trim(&mut self, max_bytes: usize) -> usize {
        self.elements.trim(max_bytes)
    }
}
