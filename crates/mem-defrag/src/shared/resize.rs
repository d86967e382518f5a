//! Giving a slice a new length.
#![forbid(unsafe_code)]

use mem_alloc::AllocError;
use mem_alloc::internal::or_panic;

use super::pointer::{HeapArc, HeapBox};
use crate::Stored;

impl<T: Stored + Copy> HeapBox<[T]> {
    /// Changes the slice's length to `len`, in time that grows with `len`, and sets any new
    /// elements to `fill`. The block keeps its alignment.
    ///
    /// If the hole after the block is too small, the block moves, unless it is pinned. No other
    /// block does. That copy is made under the heap's lock, and the filling outside it. An empty slice
    /// has no place to keep: it gets one when it grows.
    ///
    /// ```
    /// let mut indices = mem_defrag::SharedHeap::with_capacity(1024).alloc_slice(&[1u16, 2]);
    /// indices.resize(4, 9);
    /// assert_eq!(*indices.read(), [1, 2, 9, 9]);
    /// ```
    ///
    /// # Panics
    ///
    /// If no hole holds the new length.
    #[track_caller]
    pub fn resize(&mut self, len: usize, fill: T) {
        or_panic(self.try_resize(len, fill));
    }

    /// As [`resize`](Self::resize), but a refusal is an error that leaves the slice as it was.
    pub fn try_resize(&mut self, len: usize, fill: T) -> Result<(), AllocError> {
        self.write().resize(len, fill)
    }
}

impl<T: Stored + Copy> HeapArc<[T]> {
    /// As [`HeapBox::resize`], in time that grows with `len`. Every owner and weak pointer sees the
    /// new length. It first waits as [`write`](Self::write) does.
    ///
    /// # Panics
    ///
    /// If no hole holds the new length.
    #[track_caller]
    pub fn resize(&self, len: usize, fill: T) {
        or_panic(self.try_resize(len, fill));
    }

    /// As [`resize`](Self::resize), but a refusal is an error that leaves the slice as it was.
    pub fn try_resize(&self, len: usize, fill: T) -> Result<(), AllocError> {
        self.write().resize(len, fill)
    }
}
