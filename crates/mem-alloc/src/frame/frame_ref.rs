//! References to frame data that outlive a borrow.
//!
//! Invariants:
//! 1. `value` points to a built value that nothing can change or free, other than through its own
//!    interior mutability, until the area that holds it loses the stamp `stamp`.
//! 2. A stamp names one use of one area. It is never given out again in this process.
//! 3. `T` is `Send + Sync + 'static`, needs no drop, and is invariant.

use core::fmt;
use core::marker::PhantomData;
use core::ptr::NonNull;

use crate::address::Address;
use crate::api::{Allocator, Box};
use crate::{refuse_drop, unique};

/// One use of one area, with the area's index in its low bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp(u64);

impl Stamp {
    /// How many areas a stamp can tell apart.
    pub(crate) const AREAS: usize = 1 << unique::SPARE_BITS;

    pub(crate) fn new(area: usize) -> Self {
        debug_assert!(area < Self::AREAS);
        Self(unique::next() << unique::SPARE_BITS | area as u64)
    }

    #[inline(always)]
    pub(crate) fn area(self) -> usize {
        self.0 as usize % Self::AREAS
    }
}

/// An allocator that says in which area it allocates.
///
/// # Safety
///
/// A block of this allocator that is not freed through it stays in place until the area loses the
/// stamp, which cannot happen while the allocator is borrowed.
pub unsafe trait Stamped {
    fn stamp(&self) -> Stamp;
}

/// An allocator whose blocks can be [frozen](FrameRef::freeze): a [`FrameRing`](crate::FrameRing),
/// a [`Lane`](crate::Lane) or an [`End`](crate::End). The trait is sealed.
pub trait FrameAllocator: Stamped {}

/// A reference to a value in a [`FrameRing`](crate::FrameRing) or a
/// [`DoubleStack`](crate::DoubleStack) that can be stored in a struct, or read in a later frame. It
/// comes from their `keep` methods, or from a container's `freeze`.
///
/// It is `Copy` and has no lifetime. To read it, pass it to its allocator's `get`. That gives
/// `None` once the value has been freed, or if the reference is from another allocator.
///
/// ```
/// let mut ring = mem_alloc::FrameRing::<2>::with_capacity(1024);
/// let events = ring.keep_slice(&[3, 1, 4]);
/// ring.flip();
/// assert_eq!(ring.get(events), Some(&[3, 1, 4][..]));
/// ring.flip();
/// assert_eq!(ring.get(events), None);
/// ```
pub struct FrameRef<T: ?Sized + 'static> {
    value: Address<T>,
    stamp: Stamp,
    gives: PhantomData<&'static T>,
    invariant: PhantomData<fn() -> *mut T>,
}

static_assertions::const_assert!(size_of::<Option<FrameRef<u8>>>() <= 16);

impl<T: ?Sized + Send + Sync> FrameRef<T> {
    /// Turns a box on a ring, a lane or an end into a `FrameRef`, with no copy. It does not compile
    /// if `T` needs dropping. Keel's `Array` and `String` have a `freeze` method that calls this.
    ///
    /// ```
    /// use mem_alloc::{FrameRef, FrameRing, api::Box};
    ///
    /// let mut ring = FrameRing::<2>::with_capacity(1024);
    /// let mut score = Box::new_in(10, &ring);
    /// *score += 5;
    /// let score = FrameRef::freeze(score);
    /// ring.flip();
    /// assert_eq!(ring.get(score), Some(&15));
    /// ```
    #[inline]
    #[must_use]
    pub fn freeze<'a, A: FrameAllocator>(value: Box<T, &'a A>) -> Self
    where
        &'a A: Allocator,
    {
        refuse_drop!(T, Keep);
        Self::freeze_checked(value)
    }

    /// [`freeze`](Self::freeze), for a caller that has itself refused a `T` that needs dropping.
    /// Shared with the other Keel crates. Not part of the API.
    #[doc(hidden)]
    #[inline]
    #[must_use]
    pub fn freeze_checked<'a, A: FrameAllocator>(value: Box<T, &'a A>) -> Self
    where
        &'a A: Allocator,
    {
        let (value, allocator) = Box::into_raw_with_allocator(value);
        // SAFETY: a box is not null. It borrowed the allocator, whose stamp is therefore as when
        // it was made, and nothing owns its block now.
        unsafe { Self::new(NonNull::new_unchecked(value), allocator.stamp()) }
    }

    /// # Safety
    ///
    /// Invariant 1.
    #[inline(always)]
    pub(crate) unsafe fn new(value: NonNull<T>, stamp: Stamp) -> Self {
        Self { value: Address(value), stamp, gives: PhantomData, invariant: PhantomData }
    }
}

impl<T: ?Sized> FrameRef<T> {
    #[inline(always)]
    pub(crate) fn area(self) -> usize {
        self.stamp.area()
    }

    /// The value, if `stamp` is its own.
    ///
    /// # Safety
    ///
    /// The area that has `stamp` keeps it, and stays alive, for as long as it is borrowed.
    #[inline(always)]
    pub(crate) unsafe fn read(self, stamp: &Stamp) -> Option<&T> {
        if self.stamp != *stamp {
            return None;
        }
        // SAFETY: equal stamps mean the same use of the same area (2), so the value is there (1).
        Some(unsafe { self.value.as_ref() })
    }
}

impl<T: ?Sized> Clone for FrameRef<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for FrameRef<T> {}

impl<T: ?Sized> fmt::Debug for FrameRef<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The address and the stamp differ from run to run.
        f.debug_struct("FrameRef").field("area", &self.area()).finish_non_exhaustive()
    }
}
