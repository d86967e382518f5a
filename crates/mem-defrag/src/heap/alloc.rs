//! Putting values, slices and bytes in a heap. The invariants are the parent module's, and:
//!
//! 3. A block is divisible only if nothing can change it through a shared reference. That holds
//!    for bytes, text and `Copy` elements, since an `UnsafeCell` is not `Copy`.

use core::alloc::Layout;

use mem_alloc::internal::or_panic;
use mem_alloc::{AllocError, AllocErrorKind, Backing};

use super::raw::RawHeap;
use super::{Handle, Heap, Stored};
use crate::blocks::record::Hints;
use crate::{BlockId, ResizeError, StaleError};

/// What errors call the separate region.
pub(super) const SEPARATE: &str = "the separate region of heap";

impl<B: Backing> RawHeap<B> {
    #[inline]
    fn put<T: Stored>(&mut self, value: T) -> Result<Handle<T>, AllocError<T>> {
        match self.allocate(Layout::new::<T>(), false) {
            // SAFETY: the block is new and fits a `T`.
            Ok((id, address)) => unsafe {
                address.cast().write(value);
                self.set_contents::<T>(id, 1);
                Ok(Handle::new(id))
            },
            Err(error) => Err(error.with_value(value)),
        }
    }

    #[inline]
    fn put_zeroes(&mut self, len: usize, align: usize) -> Result<Handle<[u8]>, AllocError> {
        let (id, address) = self.allocate(self.space.layout(Some(len), align)?, true)?;
        // SAFETY: the block is new and has `len` bytes.
        unsafe {
            address.write_bytes(0, len);
            self.set_contents::<[u8]>(id, len);
        }
        Ok(Handle::new(id))
    }

    #[inline]
    fn put_copy<T: Stored + Copy>(&mut self, values: &[T]) -> Result<BlockId, AllocError> {
        let (id, address) = self.allocate(Layout::for_value(values), true)?;
        // SAFETY: the block is new and fits the values, which cannot borrow from this heap.
        unsafe {
            address.cast::<T>().as_ptr().copy_from_nonoverlapping(values.as_ptr(), values.len());
            self.set_contents::<[T]>(id, values.len());
        }
        Ok(id)
    }
}

/// A block that is being filled. Dropping it drops what is built and frees the block.
struct Filling<'a, B: Backing, T: Stored> {
    heap: &'a mut Heap<B>,
    handle: Handle<[T]>,
    len: usize,
}

impl<B: Backing, T: Stored> Filling<'_, B, T> {
    fn record_len(&mut self) {
        // SAFETY: the block is live, and its first `len` elements are built.
        unsafe { self.heap.moving.set_contents::<[T]>(self.handle.block(), self.len) }
    }
}

impl<B: Backing, T: Stored> Drop for Filling<'_, B, T> {
    fn drop(&mut self) {
        self.record_len();
        self.heap.free(self.handle).expect("the block is new");
    }
}

impl<B: Backing> Heap<B> {
    /// Moves `value` into the heap. No other block moves.
    ///
    /// # Panics
    ///
    /// If no hole holds it, as does every `alloc` call that has a `try_` form.
    #[inline]
    #[track_caller]
    pub fn alloc<T: Stored>(&mut self, value: T) -> Handle<T> {
        or_panic(self.try_alloc(value))
    }

    /// As [`alloc`](Self::alloc), but a refusal is an error that gives the value back and says
    /// whether the heap is [full](AllocErrorKind::Full) or [fragmented](AllocErrorKind::Fragmented).
    #[inline]
    pub fn try_alloc<T: Stored>(&mut self, value: T) -> Result<Handle<T>, AllocError<T>> {
        self.moving.put(value)
    }

    /// Allocates `len` zeroed bytes, in time that grows with `len`. They stay aligned to `align`
    /// wherever they move.
    #[inline]
    #[track_caller]
    pub fn alloc_bytes(&mut self, len: usize, align: usize) -> Handle<[u8]> {
        or_panic(self.try_alloc_bytes(len, align))
    }

    /// As [`alloc_bytes`](Self::alloc_bytes), but a refusal is an error.
    #[inline]
    pub fn try_alloc_bytes(
        &mut self,
        len: usize,
        align: usize,
    ) -> Result<Handle<[u8]>, AllocError> {
        self.moving.put_zeroes(len, align)
    }

    /// Copies a slice into the heap.
    #[inline]
    #[track_caller]
    pub fn alloc_slice<T: Stored + Copy>(&mut self, values: &[T]) -> Handle<[T]> {
        or_panic(self.try_alloc_slice(values))
    }

    /// As [`alloc_slice`](Self::alloc_slice), but a refusal is an error.
    #[inline]
    pub fn try_alloc_slice<T: Stored + Copy>(
        &mut self,
        values: &[T],
    ) -> Result<Handle<[T]>, AllocError> {
        self.moving.put_copy(values).map(Handle::new)
    }

    /// A slice of `len` copies of `value`, which may be copied over several steps (3).
    pub(crate) fn try_alloc_filled<T: Stored + Copy>(
        &mut self,
        len: usize,
        value: T,
    ) -> Result<Handle<[T]>, AllocError> {
        let handle = self
            .try_alloc_iter(core::iter::repeat_n(value, len))
            .map_err(|error| error.without_value())?;
        self.moving.space.plot.hints(handle.block().index).insert(Hints::DIVISIBLE);
        Ok(handle)
    }

    /// Copies a string into the heap.
    #[inline]
    #[track_caller]
    pub fn alloc_str(&mut self, text: &str) -> Handle<str> {
        or_panic(self.try_alloc_str(text))
    }

    /// As [`alloc_str`](Self::alloc_str), but a refusal is an error.
    #[inline]
    pub fn try_alloc_str(&mut self, text: &str) -> Result<Handle<str>, AllocError> {
        self.moving.put_copy(text.as_bytes()).map(Handle::new)
    }

    /// Collects values into a slice.
    ///
    /// # Panics
    ///
    /// If no hole holds them, or the iterator is longer than its `len`.
    #[track_caller]
    pub fn alloc_iter<I>(&mut self, values: I) -> Handle<[I::Item]>
    where
        I: IntoIterator<IntoIter: ExactSizeIterator, Item: Stored>,
    {
        or_panic(self.try_alloc_iter(values))
    }

    /// As [`alloc_iter`](Self::alloc_iter), but a refusal is an error that gives the iterator
    /// back unused.
    #[track_caller]
    pub fn try_alloc_iter<I>(
        &mut self,
        values: I,
    ) -> Result<Handle<[I::Item]>, AllocError<I::IntoIter>>
    where
        I: IntoIterator<IntoIter: ExactSizeIterator, Item: Stored>,
    {
        let values = values.into_iter();
        let len = values.len();
        let size = len.checked_mul(size_of::<I::Item>());
        let layout = self.moving.space.layout(size, align_of::<I::Item>());
        let (id, address) = match layout.and_then(|layout| self.moving.allocate(layout, false)) {
            Ok(block) => block,
            Err(error) => return Err(error.with_value(values)),
        };
        let handle = Handle::new(id);
        let mut filling = Filling { heap: self, handle, len: 0 };
        for value in values {
            assert!(filling.len < len, "the iterator is longer than its `len`");
            // SAFETY: the element is in the block, which cannot move while the heap is borrowed.
            unsafe { address.cast::<I::Item>().add(filling.len).write(value) };
            filling.len += 1;
        }
        filling.record_len();
        core::mem::forget(filling);
        Ok(handle)
    }

    /// Moves `value` into the [separate region](Self::add_separate_region), where it never moves.
    /// A heap with no such region refuses, as full.
    #[track_caller]
    pub fn alloc_immovable<T: Stored>(&mut self, value: T) -> Handle<T> {
        or_panic(self.try_alloc_immovable(value))
    }

    /// As [`alloc_immovable`](Self::alloc_immovable), but a refusal is an error that gives the
    /// value back.
    pub fn try_alloc_immovable<T: Stored>(&mut self, value: T) -> Result<Handle<T>, AllocError<T>> {
        match self.separate_region(size_of::<T>(), align_of::<T>()) {
            Ok(region) => region.put(value),
            Err(error) => Err(error.with_value(value)),
        }
    }

    /// Allocates `len` zeroed bytes in the [separate region](Self::add_separate_region).
    #[track_caller]
    pub fn alloc_immovable_bytes(&mut self, len: usize, align: usize) -> Handle<[u8]> {
        or_panic(self.try_alloc_immovable_bytes(len, align))
    }

    /// As [`alloc_immovable_bytes`](Self::alloc_immovable_bytes), but a refusal is an error.
    pub fn try_alloc_immovable_bytes(
        &mut self,
        len: usize,
        align: usize,
    ) -> Result<Handle<[u8]>, AllocError> {
        self.separate_region(len, align)?.put_zeroes(len, align)
    }

    fn separate_region(
        &mut self,
        size: usize,
        align: usize,
    ) -> Result<&mut RawHeap<B>, AllocError> {
        let name = self.moving.space.plot.ranges.name;
        let none = || {
            AllocError::new(SEPARATE, AllocErrorKind::Full, size, align).in_allocator(name, 0, 0)
        };
        self.separate.as_mut().ok_or_else(none)
    }

    /// Changes a slice's length to `len`, in time that grows with `len`, and sets any new elements
    /// to `fill`. The handle stays the same. The block moves if it has to, unless it is pinned or
    /// immovable. No other block moves. An empty slice has no place to keep: it gets one when it grows.
    ///
    /// # Panics
    ///
    /// If the handle is stale or foreign, or no hole holds the new length.
    #[track_caller]
    pub fn resize<T: Stored + Copy>(&mut self, handle: Handle<[T]>, len: usize, fill: T) {
        if let Err(error) = self.try_resize(handle, len, fill) {
            panic!("{error}");
        }
    }

    /// As [`resize`](Self::resize), but a refusal is an error that leaves the slice as it was.
    pub fn try_resize<T: Stored + Copy>(
        &mut self,
        handle: Handle<[T]>,
        len: usize,
        fill: T,
    ) -> Result<(), ResizeError> {
        let (id, old) = (handle.block(), self.address(handle));
        let immovable = !self.moving.owns(id);
        let part = self.owner_of(id)?;
        let kept = old.ok_or(StaleError::Freed)?.len().min(len);
        let size = part.space.layout(len.checked_mul(size_of::<T>()), align_of::<T>())?.size();
        if immovable {
            part.space.plot.set_pinned(id.index, true);
        }
        // SAFETY: the block is live and not borrowed (2), and `kept` elements are in both sizes. The
        // rest are built before the length is set.
        unsafe {
            let start = part.space.resize(id.index, size, kept * size_of::<T>())?.cast::<T>();
            (kept..len).for_each(|index| start.add(index).write(fill));
            part.set_contents::<[T]>(id, len);
        }
        Ok(())
    }
}
