//! Keeping a frame's array or string beyond the borrow of its ring.

use mem_alloc::{Backing, FrameRef, FrameRing};

use crate::growth::Growth;
use crate::{Array, String};

impl<T: Send + Sync, G: Growth, const N: usize, B: Backing> Array<T, &FrameRing<N, B>, G> {
    /// Turns the elements into a reference with no lifetime, which the ring reads until it reuses
    /// their frame. O(1): nothing is copied. Does not compile if `T` needs dropping.
    #[inline]
    pub fn freeze(self) -> FrameRef<[T]> {
        FrameRef::freeze(self.into_boxed_slice())
    }
}

impl<const N: usize, B: Backing> String<&FrameRing<N, B>> {
    /// Turns the text into a reference with no lifetime, which the ring reads until it reuses its
    /// frame. O(1): nothing is copied.
    #[inline]
    pub fn freeze(self) -> FrameRef<str> {
        FrameRef::freeze(self.into_boxed_str())
    }
}
