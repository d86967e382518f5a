//! Giving a slice a new length.
#![forbid(unsafe_code)]

use mem_alloc::AllocError;
use mem_alloc::internal::or_panic;

use super::pointer::{HeapArc, HeapBox};
use crate::Stored;

impl<T: Stored + Copy> HeapBox<[T]> {
    /// Takes time in proportion to the new length: gives the slice that length, and fills what is
    /// new with `fill`. The block keeps its alignment.
    ///
    /// If the hole after the block is too small, the block moves, unless it is pinned. No other
    /// block does. That copy is made under the heap's lock, and the filling outside it.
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
    /// Takes time in proportion to the new length: as [`HeapBox::resize`], for every owner and weak
    /// pointer. It first waits as [`write`](Self::write) does.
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
