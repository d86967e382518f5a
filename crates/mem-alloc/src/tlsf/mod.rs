//! Blocks of any size that never move, by two-level segregated fit.
//!
//! Invariants:
//! 9. `raw` manages the span of `_backing`.
//! 10. `raw` is borrowed only inside `with_raw`, whose closures run no user code and do not nest.

mod allocator;
mod granules;
mod holes;
mod merge;
#[cfg(test)]
mod model;
mod narrow;
mod occupied;
mod pages;
mod raw;
mod recent;
mod take;

use core::cell::UnsafeCell;
use core::fmt;
use core::ptr::NonNull;

use self::granules::GRANULE;
pub(crate) use self::raw::RawTlsf;
use crate::api::{self, Allocator, Box, Layout};
use crate::error::or_panic;
use crate::{AllocError, AllocErrorKind, Backing, Stats, Virtual};

const KIND: &str = "TLSF allocator";

/// An allocator for blocks of any size and alignment, which are freed in any order and never move.
/// It suits a subsystem with a fixed budget and a deadline, such as audio. The name is its
/// algorithm's: two-level segregated fit.
///
/// Blocks that never move can leave the free bytes in pieces. For large assets in a tight budget,
/// choose `mem-defrag`'s `Heap`. For blocks of one size, a [`BlockPool`](crate::BlockPool) is
/// faster.
///
/// One thread uses it at a time: it is `Send` if its backing is, and not `Sync`. `&Tlsf` is an
/// [`Allocator`].
///
/// Allocating and freeing are O(1). Only the first use of a page goes to the OS, and
/// [`prefault`](Self::prefault) pays for that ahead. A block shrinks in place, and grows in place
/// if there is room above it; if not, it is copied, in time that grows with its size.
///
/// Beyond the first MiB and what was prefaulted, the pages of large holes go back to the OS within
/// seconds. Unless an engine or `GlobalHeap` sees to that, a free now and then spends up to 0.3 ms on it.
///
/// A freed block merges with its free neighbours. The last four small ones (under 2 KiB) first wait
/// while those neighbours are fetched from memory. A free does at most one merge. An allocation merges
/// only the waiting blocks that split the room it needs, so none makes it fail.
///
/// A block takes its size plus one byte, rounded up to 16. The `Tlsf` itself holds 7 KiB of bins.
///
/// A request takes the tightest hole, to within 1/64 of its size. The search looks at one hole of
/// each size bin, so it may pass over a hole of 2 KiB or more that is less than 1/64 larger than
/// the request, or a hole without room for the worst padding when the alignment is above 16.
///
/// ```
/// use mem_alloc::Tlsf;
///
/// let tlsf = Tlsf::with_capacity(1 << 16).named("meshes");
/// let bounds = tlsf.alloc_box([0.0f32; 6]);
/// let mut indices = allocator_api2::vec::Vec::new_in(&tlsf);
/// indices.extend([0u16, 1, 2]);
///
/// drop((bounds, indices));
/// assert_eq!(tlsf.stats().used, 0);
/// ```
pub struct Tlsf<B: Backing = Virtual> {
    raw: UnsafeCell<RawTlsf>,
    name: &'static str,
    _backing: B,
}

impl Default for Tlsf {
    #[track_caller]
    fn default() -> Self {
        Self::new()
    }
}

impl Tlsf {
    /// An empty allocator serves one request for its capacity less this many bytes, at an
    /// alignment of up to 16.
    pub const OVERHEAD: usize = 2 * GRANULE;

    /// The largest capacity: 16 bytes under 64 GiB, or with 32-bit pointers no limit.
    pub const MAX_CAPACITY: usize = raw::MAX_BYTES;

    /// An allocator that grows as it is used, up to [`Virtual::DEFAULT_BYTES`].
    ///
    /// # Panics
    ///
    /// If the OS refuses the address space.
    #[must_use]
    #[track_caller]
    pub fn new() -> Self {
        or_panic(Self::try_new())
    }

    /// As [`new`](Self::new), but a refusal is an error.
    pub fn try_new() -> Result<Self, AllocError> {
        Virtual::try_default().map(Self::with_backing)
    }

    /// An allocator fixed at `bytes`, whose pages are committed as they are used.
    ///
    /// # Panics
    ///
    /// If the OS refuses, or `bytes` is above [`MAX_CAPACITY`](Self::MAX_CAPACITY).
    #[must_use]
    #[track_caller]
    pub fn with_capacity(bytes: usize) -> Self {
        or_panic(Self::try_with_capacity(bytes))
    }

    /// As [`with_capacity`](Self::with_capacity), but a refusal is an error.
    pub fn try_with_capacity(bytes: usize) -> Result<Self, AllocError> {
        if !(..=Self::MAX_CAPACITY).contains(&bytes) {
            return Err(AllocError::new(KIND, AllocErrorKind::SizeOverflow, bytes, GRANULE));
        }
        Virtual::try_new(bytes).map(Self::with_backing)
    }
}

impl<B: Backing> Tlsf<B> {
    /// An allocator over `backing`, from its first address that is a multiple of 16, and up to
    /// [`MAX_CAPACITY`](Tlsf::MAX_CAPACITY).
    #[must_use]
    pub fn with_backing(backing: B) -> Self {
        // SAFETY: the span is the backing's own, and we keep the backing (9).
        let raw = UnsafeCell::new(unsafe { RawTlsf::new(backing.span()) });
        Self { raw, name: "", _backing: backing }
    }

    /// Gives it the name that its errors show.
    #[must_use]
    pub fn named(mut self, name: &'static str) -> Self {
        self.name = crate::process::lasting(name);
        self
    }

    /// As [`Allocator::allocate`], but the error says why: [`AllocErrorKind::Full`], or
    /// [`AllocErrorKind::Fragmented`] if enough bytes are left but no hole holds them.
    ///
    /// Free the block with [`Allocator::deallocate`].
    #[inline]
    pub fn try_allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        self.allocate(layout).map_err(|_| self.refusal(layout))
    }

    /// Moves `value` into a box that drops it and frees its block.
    ///
    /// # Panics
    ///
    /// If there is no room.
    #[inline]
    #[track_caller]
    pub fn alloc_box<T>(&self, value: T) -> Box<T, &Self> {
        or_panic(self.try_alloc_box(value))
    }

    /// As [`alloc_box`](Self::alloc_box), but a refusal is an error that gives the value back.
    #[inline]
    pub fn try_alloc_box<T>(&self, value: T) -> Result<Box<T, &Self>, AllocError<T>> {
        api::try_box(value, self)
            .map_err(|value| self.refusal(Layout::new::<T>()).with_value(value))
    }

    /// Its use of the backing, in O(1). Pages that [`trim`](Self::trim) gave back from inside a
    /// hole count as committed until they would have gone back by themselves.
    pub fn stats(&self) -> Stats {
        self.with_raw(|raw| raw.stats())
    }

    /// Commits the first `bytes` of the capacity and touches those that are free, in time that grows
    /// with `bytes` and with the number of holes of 2 KiB or more.
    ///
    /// Using them then takes no system call or page fault. `usize::MAX` means all.
    pub fn prefault(&mut self, bytes: usize) -> Result<(), AllocError> {
        if self.raw.get_mut().prefault(bytes) {
            return Ok(());
        }
        let bytes = bytes.min(self.stats().capacity);
        Err(self.signed(AllocError::new(KIND, AllocErrorKind::BackingRefused, bytes, GRANULE)))
    }

    /// Gives up to `max_bytes` of idle pages back to the OS, in time that grows with `max_bytes`, and
    /// says how many bytes that was.
    ///
    /// Pages come from above the highest block, then from holes of over two pages. Each call goes
    /// on from the last, until one returns 0; so does a call for less than a page. A page may be
    /// given again, and counted again, if it had gone back by itself or its hole has since merged
    /// with another.
    pub fn trim(&mut self, max_bytes: usize) -> usize {
        self.raw.get_mut().trim(max_bytes)
    }

    #[inline(always)]
    fn with_raw<R>(&self, work: impl FnOnce(&mut RawTlsf) -> R) -> R {
        // SAFETY: we are not `Sync`, and no other borrow is live on this thread (10).
        work(unsafe { &mut *self.raw.get() })
    }

    #[cold]
    #[inline(never)]
    fn refusal(&self, layout: Layout) -> AllocError {
        let cause = self.with_raw(|raw| raw.cause_of_refusal(layout));
        self.signed(AllocError::for_layout(KIND, cause, layout))
    }

    fn signed(&self, error: AllocError) -> AllocError {
        error.in_allocator(self.name, self.with_raw(|raw| raw.left()), self.stats().capacity)
    }
}

impl<B: Backing> fmt::Debug for Tlsf<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tlsf").field("name", &self.name).field("stats", &self.stats()).finish()
    }
}
