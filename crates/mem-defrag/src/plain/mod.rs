//! A heap that can be copied exactly: a [`Heap`] for the blocks, and a [`Pool`] that names them.
//!
//! A [`Handle`] is the only record of its block's type, so no copy of a heap can honour it: the two
//! could go on to give one name to different types. Here every block has the same type, and the pool
//! brings its own clones and saves. Each copy puts the blocks in a heap of its own.
#![forbid(unsafe_code)]

mod clone;
mod empty;
mod handle;
#[cfg(feature = "serde")]
mod saving;

use core::fmt;
use core::ops::{Index, IndexMut};

use empty::empty_heap;
pub use handle::PlainHandle;
use mem_alloc::internal::or_panic;
use mem_alloc::{AllocError, AllocErrorKind, Pool, Stats};
#[cfg(feature = "serde")]
pub use saving::SavedHeap;

use crate::heap::{Handle, Heap, STALE, Stored};
use crate::{Budget, DefragStats, ResizeError, StaleError, Step};

/// A [`Heap`] of slices of one plain type, which can be cloned, and saved with the `serde` feature.
///
/// A copy plays on as the original does: old handles work, dead ones stay dead, the capacity is the
/// same, and the same calls give the same handles. None of that depends on where the blocks are, so
/// peers may defragment as they like and still write the same bytes.
///
/// `T` may be bytes, or a struct or an enum with handles and keys in it. A block is aligned for `T`,
/// and to 16 unless it is empty. Beside a `Heap`'s costs, a block takes 20 bytes, and a lookup goes
/// through one more table.
///
/// ```
/// use mem_defrag::{Budget, PlainHeap};
///
/// let mut paths = PlainHeap::with_capacity(1 << 16);
/// let [short, long] = [2, 50].map(|steps| paths.alloc_filled(steps, (0i16, 0i16)));
/// paths[long][49] = (3, 4);
/// paths.free(short)?;
///
/// let mut copy = paths.clone();
/// paths.defragment(Budget::bytes(4096));
/// assert_eq!((copy[long][49], copy.get(short)), ((3, 4), None));
/// assert_eq!(copy.alloc_slice(&[(1, 1)]), paths.alloc_slice(&[(1, 1)]));
/// # Ok::<(), mem_defrag::StaleError>(())
/// ```
pub struct PlainHeap<T = u8> {
    heap: Heap,
    blocks: Pool<Handle<[T]>>,
    /// What it was made with, if anything.
    capacity: Option<usize>,
}

impl<T: Stored + Copy> PlainHeap<T> {
    /// A heap that grows as it is used. It panics as [`Heap::new`] does.
    #[must_use]
    #[track_caller]
    pub fn new() -> Self {
        or_panic(Self::try_new())
    }

    /// As [`new`](Self::new), but a refusal is an error.
    pub fn try_new() -> Result<Self, AllocError> {
        Ok(Self { heap: empty_heap::<T>(None)?, blocks: Pool::try_new()?, capacity: None })
    }

    /// A heap with room for `bytes` of blocks. It rounds and panics as [`Heap::with_capacity`] does.
    ///
    /// It keeps track of as many blocks as fit. With 32-bit pointers or without virtual memory, that
    /// ends at 65,536 blocks, or at one for each 256 bytes if that is more.
    #[must_use]
    #[track_caller]
    pub fn with_capacity(bytes: usize) -> Self {
        or_panic(Self::try_with_capacity(bytes))
    }

    /// As [`with_capacity`](Self::with_capacity), but a refusal is an error.
    pub fn try_with_capacity(bytes: usize) -> Result<Self, AllocError> {
        let capacity = Some(bytes);
        Ok(Self { heap: empty_heap::<T>(capacity)?, blocks: Pool::try_new()?, capacity })
    }

    /// Copies a slice in, in time that grows with its length, or in as long as [`Heap::make_room`]
    /// takes if no hole holds it.
    ///
    /// It makes room itself so that peers agree on what fits, however each has defragmented. With a
    /// [step](Self::defragment) in each frame, that is seldom needed.
    ///
    /// # Panics
    ///
    /// If too few bytes are free.
    #[track_caller]
    pub fn alloc_slice(&mut self, values: &[T]) -> PlainHandle<T> {
        or_panic(self.try_alloc_slice(values))
    }

    /// As [`alloc_slice`](Self::alloc_slice), and at its cost, but a refusal is an error.
    pub fn try_alloc_slice(&mut self, values: &[T]) -> Result<PlainHandle<T>, AllocError> {
        let block = self.with_room(values.len(), |heap| heap.try_alloc_slice(values))?;
        self.name(block)
    }

    /// As [`alloc_slice`](Self::alloc_slice), and at its cost, with `len` copies of `value`.
    #[track_caller]
    pub fn alloc_filled(&mut self, len: usize, value: T) -> PlainHandle<T> {
        or_panic(self.try_alloc_filled(len, value))
    }

    /// As [`alloc_filled`](Self::alloc_filled), and at its cost, but a refusal is an error.
    pub fn try_alloc_filled(&mut self, len: usize, value: T) -> Result<PlainHandle<T>, AllocError> {
        let block = self.with_room(len, |heap| heap.try_alloc_filled(len, value))?;
        self.name(block)
    }

    /// Makes a `request` for `len` values, and again after making room if the heap was fragmented.
    fn with_room<R>(
        &mut self,
        len: usize,
        request: impl Fn(&mut Heap) -> Result<R, AllocError>,
    ) -> Result<R, AllocError> {
        request(&mut self.heap).or_else(|refusal| {
            if !matches!(refusal.kind(), AllocErrorKind::Fragmented | AllocErrorKind::Full) {
                return Err(refusal);
            }
            self.heap.make_room(len * size_of::<T>(), align_of::<T>())?;
            request(&mut self.heap)
        })
    }

    fn name(&mut self, block: Handle<[T]>) -> Result<PlainHandle<T>, AllocError> {
        self.blocks.try_insert(block).map(PlainHandle).map_err(|error| {
            self.heap.free(block).expect("the block is new");
            error.without_value()
        })
    }

    /// Changes a slice's length to `len`, at the cost of [`alloc_slice`](Self::alloc_slice), and
    /// sets any new elements to `fill`. The handle stays the same. Growing needs free bytes for the
    /// whole new slice.
    ///
    /// # Panics
    ///
    /// If the handle is stale or foreign, or too few bytes are free.
    #[track_caller]
    pub fn resize(&mut self, handle: PlainHandle<T>, len: usize, fill: T) {
        if let Err(error) = self.try_resize(handle, len, fill) {
            panic!("{error}");
        }
    }

    /// As [`resize`](Self::resize), and at its cost, but a refusal is an error that leaves the slice as
    /// it was.
    pub fn try_resize(
        &mut self,
        handle: PlainHandle<T>,
        len: usize,
        fill: T,
    ) -> Result<(), ResizeError> {
        let block = *self.blocks.get(handle.0).ok_or(StaleError::Freed)?;
        // Whether it could grow in place with fewer would depend on its neighbours.
        if len > self.heap[block].len() {
            self.heap.make_room(len.saturating_mul(size_of::<T>()), align_of::<T>())?;
        }
        self.heap.try_resize(block, len, fill)
    }

    /// Frees the block. A handle that is stale or foreign is refused as [freed](StaleError::Freed).
    pub fn free(&mut self, handle: PlainHandle<T>) -> Result<(), StaleError> {
        self.heap.free(self.blocks.remove(handle.0).ok_or(StaleError::Freed)?)
    }

    /// The slice. `None` if the handle is stale or foreign.
    #[inline]
    #[must_use]
    pub fn get(&self, handle: PlainHandle<T>) -> Option<&[T]> {
        self.heap.get(*self.blocks.get(handle.0)?)
    }

    /// As [`get`](Self::get), mutably.
    #[inline]
    #[must_use]
    pub fn get_mut(&mut self, handle: PlainHandle<T>) -> Option<&mut [T]> {
        self.heap.get_mut(*self.blocks.get(handle.0)?)
    }

    /// Whether the handle names a live block of this heap.
    #[inline]
    #[must_use]
    pub fn contains(&self, handle: PlainHandle<T>) -> bool {
        self.blocks.contains(handle.0)
    }

    /// How many blocks there are.
    #[must_use]
    pub fn len(&self) -> usize {
        self.blocks.len()
    }

    /// Whether there is no block.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    /// The blocks, at the cost of [`Pool::iter`], in an order that follows from the calls alone.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (PlainHandle<T>, &[T])> {
        self.blocks.iter().map(|(key, &block)| (PlainHandle(key), &self.heap[block]))
    }

    /// One step, as [`Heap::defragment`]. Call it once a frame, so that allocating seldom has to make
    /// room.
    pub fn defragment(&mut self, budget: Budget) -> Step {
        self.heap.defragment(budget)
    }

    /// As [`Heap::stats`].
    #[must_use]
    pub fn stats(&self) -> Stats {
        self.heap.stats()
    }

    /// As [`Heap::defrag_stats`].
    #[must_use]
    pub fn defrag_stats(&self) -> DefragStats {
        self.heap.defrag_stats()
    }
}

impl<T: Stored + Copy> Index<PlainHandle<T>> for PlainHeap<T> {
    type Output = [T];

    #[inline]
    #[track_caller]
    fn index(&self, handle: PlainHandle<T>) -> &[T] {
        self.get(handle).expect(STALE)
    }
}

impl<T: Stored + Copy> IndexMut<PlainHandle<T>> for PlainHeap<T> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, handle: PlainHandle<T>) -> &mut [T] {
        self.get_mut(handle).expect(STALE)
    }
}

impl<T: Stored + Copy> Default for PlainHeap<T> {
    #[track_caller]
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for PlainHeap<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PlainHeap")
            .field("stats", &self.heap.defrag_stats())
            .finish_non_exhaustive()
    }
}
