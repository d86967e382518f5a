//! Lets an array or a string that grew in frame memory outlive the borrow of its ring or its lane.

use mem_alloc::api::Allocator;
use mem_alloc::{ArenaBox, FrameAllocator, FrameRef, Lane, refuse_drop};

use crate::growth::Growth;
use crate::{Array, String};

impl<'a, T: Send + Sync, A: FrameAllocator, G: Growth> Array<T, &'a A, G>
where
    &'a A: Allocator,
{
    /// Ends the array, and keeps its elements for later frames. The [`FrameRef`] has no lifetime,
    /// and the ring's `get` reads it until that frame's memory is reused. It is O(1), since nothing
    /// is copied, and does not compile if `T` needs dropping.
    ///
    /// ```
    /// let mut ring = mem_alloc::FrameRing::<2>::with_capacity(1024);
    /// let hits = collections::Array::from_iter_in((1..10).filter(|id| id % 4 == 0), &ring).freeze();
    /// ring.flip();
    /// assert_eq!(ring.get(hits), Some(&[4, 8][..]));
    /// ```
    #[inline]
    #[must_use]
    pub fn freeze(self) -> FrameRef<[T]> {
        refuse_drop!(T, Keep);
        FrameRef::freeze_checked(self.into_boxed_slice())
    }
}

impl<'a, A: FrameAllocator> String<&'a A>
where
    &'a A: Allocator,
{
    /// Turns the text into a reference with no lifetime, which the ring reads until it reuses its
    /// frame. O(1): nothing is copied.
    #[inline]
    #[must_use]
    pub fn freeze(self) -> FrameRef<str> {
        FrameRef::freeze(self.into_boxed_str())
    }
}

impl<'f, T, G: Growth> Array<T, &Lane<'f>, G> {
    /// Turns the elements into a slice that outlives the lane, so that a worker can return it. O(1):
    /// nothing is copied. Does not compile if `T` needs dropping.
    ///
    /// ```
    /// let ring = mem_alloc::FrameRing::<2>::with_capacity(1 << 16);
    /// let lanes = ring.lanes();
    /// let task = move || {
    ///     let lane = lanes.lane();
    ///     collections::Array::from_iter_in((1..=6).filter(|n| 6 % n == 0), &lane).into_frame_slice()
    /// };
    /// assert_eq!(task(), [1, 2, 3, 6]);
    /// ```
    #[inline]
    #[must_use]
    pub fn into_frame_slice(self) -> &'f mut [T] {
        refuse_drop!(T, Leak);
        ArenaBox::leak(Lane::release(self.into_boxed_slice()))
    }
}

impl<'f> String<&Lane<'f>> {
    /// Turns the text into a `str` that outlives the lane, so that a worker can return it. O(1):
    /// nothing is copied.
    #[inline]
    #[must_use]
    pub fn into_frame_str(self) -> &'f mut str {
        ArenaBox::leak(Lane::release(self.into_boxed_str()))
    }
}
