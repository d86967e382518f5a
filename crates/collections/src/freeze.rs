//! Keeping a frame's array or string beyond the borrow of its ring.

use mem_alloc::api::Allocator;
use mem_alloc::{FrameAllocator, FrameRef};

use crate::growth::Growth;
use crate::{Array, String};

impl<'a, T: Send + Sync, A: FrameAllocator, G: Growth> Array<T, &'a A, G>
where
    &'a A: Allocator,
{
    /// Turns the elements into a reference with no lifetime, which the ring reads until it reuses
    /// their frame. O(1): nothing is copied. Does not compile if `T` needs dropping.
    #[inline]
    #[must_use]
    pub fn freeze(self) -> FrameRef<[T]> {
        FrameRef::freeze(self.into_boxed_slice())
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
