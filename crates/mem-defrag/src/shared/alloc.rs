//! Putting values, slices and bytes in a shared heap.
//!
//! Invariants:
//! 1. A block is filled outside the lock, by its first writer, so it stays in place meanwhile.
//! 2. A block is divisible only if it holds bytes, text or `Copy` elements, which nothing can
//!    change under a read guard.

use core::mem::ManuallyDrop;
use core::ptr::NonNull;

use mem_alloc::internal::or_panic;
use mem_alloc::{AllocError, Backing};

use super::pointer::Vacate;
use super::raw::{self, Block, Request};
use super::{HeapBox, SharedHeap};
use crate::Stored;

/// A new block of which `len` elements are built. Dropping it drops those and frees the block.
pub(super) struct Filling<T: Stored> {
    block: Block,
    pub(super) start: NonNull<T>,
    pub(super) len: usize,
}

impl<T: Stored> Filling<T> {
    /// # Safety
    ///
    /// `len` elements are built, and together they are a `U`.
    #[inline]
    pub(super) unsafe fn finish<U: Stored + ?Sized>(self, len: usize) -> HeapBox<U> {
        let block = &ManuallyDrop::new(self).block;
        let slot = block.slot();
        slot.bytes.write();
        slot.len.set(len);
        slot.access.end_write();
        // SAFETY: the caller's promise. The box takes the place of the only owner.
        unsafe { HeapBox::new(block.alias()) }
    }
}

impl<T: Stored> Drop for Filling<T> {
    fn drop(&mut self) {
        self.block.slot().len.set(self.len);
        // SAFETY: we are the only owner and the writer (1), and `len` elements are built.
        unsafe { Vacate::new(&self.block).drop_contents::<[T]>() };
    }
}

impl<B: Backing + Send + 'static> SharedHeap<B> {
    /// Room for `len` elements, at `align` which suits `T`.
    #[inline]
    pub(super) fn reserve<T: Stored>(
        &self,
        len: usize,
        align: usize,
        divisible: bool,
    ) -> Result<Filling<T>, AllocError> {
        let request = Request { size: len.checked_mul(size_of::<T>()), align, divisible };
        let block = raw::allocate(self, request)?;
        // SAFETY: we are the writer (1).
        let start = unsafe { block.slot().value() };
        Ok(Filling { block, start, len: 0 })
    }

    /// # Safety
    ///
    /// The values together are a `U`.
    #[inline]
    unsafe fn try_copy<T: Stored + Copy, U: Stored + ?Sized>(
        &self,
        values: &[T],
    ) -> Result<HeapBox<U>, AllocError> {
        let filling = self.reserve::<T>(values.len(), align_of::<T>(), true)?;
        // SAFETY: the block is new, fits the values and stays in place (1).
        unsafe {
            filling.start.as_ptr().copy_from_nonoverlapping(values.as_ptr(), values.len());
            Ok(filling.finish(values.len()))
        }
    }

    /// Moves `value` into the heap.
    ///
    /// # Panics
    ///
    /// If no hole holds it, as does every `alloc` call that has a `try_` form.
    #[inline]
    #[track_caller]
    pub fn alloc<T: Stored>(&self, value: T) -> HeapBox<T> {
        or_panic(self.try_alloc(value))
    }

    /// As [`alloc`](Self::alloc), but a refusal is an error that gives the value back and says
    /// whether the heap is full or fragmented.
    #[inline]
    pub fn try_alloc<T: Stored>(&self, value: T) -> Result<HeapBox<T>, AllocError<T>> {
        match self.reserve::<T>(1, align_of::<T>(), false) {
            // SAFETY: the block is new, fits a `T` and stays in place (1).
            Ok(filling) => unsafe {
                filling.start.write(value);
                Ok(filling.finish(1))
            },
            Err(error) => Err(error.with_value(value)),
        }
    }

    /// Allocates `len` zeroed bytes, aligned to `align` wherever they move.
    #[inline]
    #[track_caller]
    pub fn alloc_bytes(&self, len: usize, align: usize) -> HeapBox<[u8]> {
        or_panic(self.try_alloc_bytes(len, align))
    }

    /// As [`alloc_bytes`](Self::alloc_bytes), but a refusal is an error.
    #[inline]
    pub fn try_alloc_bytes(&self, len: usize, align: usize) -> Result<HeapBox<[u8]>, AllocError> {
        let filling = self.reserve::<u8>(len, align, true)?;
        // SAFETY: the block is new, has `len` bytes and stays in place (1).
        unsafe {
            filling.start.write_bytes(0, len);
            Ok(filling.finish(len))
        }
    }

    /// Copies a slice into the heap.
    #[inline]
    #[track_caller]
    pub fn alloc_slice<T: Stored + Copy>(&self, values: &[T]) -> HeapBox<[T]> {
        or_panic(self.try_alloc_slice(values))
    }

    /// As [`alloc_slice`](Self::alloc_slice), but a refusal is an error.
    #[inline]
    pub fn try_alloc_slice<T: Stored + Copy>(
        &self,
        values: &[T],
    ) -> Result<HeapBox<[T]>, AllocError> {
        // SAFETY: they are a `[T]`.
        unsafe { self.try_copy(values) }
    }

    /// Copies a string into the heap.
    #[inline]
    #[track_caller]
    pub fn alloc_str(&self, text: &str) -> HeapBox<str> {
        or_panic(self.try_alloc_str(text))
    }

    /// As [`alloc_str`](Self::alloc_str), but a refusal is an error.
    #[inline]
    pub fn try_alloc_str(&self, text: &str) -> Result<HeapBox<str>, AllocError> {
        // SAFETY: the bytes are a `str`.
        unsafe { self.try_copy(text.as_bytes()) }
    }

    /// Collects values into a slice. The iterator may use the heap.
    ///
    /// # Panics
    ///
    /// If no hole holds them, or the iterator is longer than its `len`.
    #[track_caller]
    pub fn alloc_iter<I>(&self, values: I) -> HeapBox<[I::Item]>
    where
        I: IntoIterator<IntoIter: ExactSizeIterator, Item: Stored>,
    {
        or_panic(self.try_alloc_iter(values))
    }

    /// As [`alloc_iter`](Self::alloc_iter), but a refusal is an error that gives the iterator
    /// back unused.
    #[track_caller]
    pub fn try_alloc_iter<I>(
        &self,
        values: I,
    ) -> Result<HeapBox<[I::Item]>, AllocError<I::IntoIter>>
    where
        I: IntoIterator<IntoIter: ExactSizeIterator, Item: Stored>,
    {
        let values = values.into_iter();
        let room = values.len();
        let mut filling = match self.reserve::<I::Item>(room, align_of::<I::Item>(), false) {
            Ok(filling) => filling,
            Err(error) => return Err(error.with_value(values)),
        };
        for value in values {
            assert!(filling.len < room, "the iterator is longer than its `len`");
            // SAFETY: the element is in the block, which stays in place (1).
            unsafe { filling.start.add(filling.len).write(value) };
            filling.len += 1;
        }
        let built = filling.len;
        // SAFETY: that many elements are built.
        Ok(unsafe { filling.finish(built) })
    }
}
