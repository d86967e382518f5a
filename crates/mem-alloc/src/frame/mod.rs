//! Frame allocators. A ring divides its backing into N *areas*, and each frame allocates in the
//! next one. Each use of an area gets a *stamp*, a number that is never given out again, by which a
//! [`FrameRef`] knows whether its value is still there.
//!
//! Invariants:
//! 1. The areas are disjoint parts of `backing`'s span, which nothing else uses.
//! 2. `cursor` is from `areas[current]`, since that was last cleared.
//! 3. An area is cleared only in `flip`, which takes `&mut self` and gives it a new stamp.

// First, so that rustdoc lists the constructors first.
mod new;

mod area;
mod forecast;
mod frame_ref;
pub(crate) mod keep;
mod lane;
mod methods;
#[cfg(feature = "rayon")]
mod parallel;
mod strict;
mod sync_ring;

use core::alloc::Layout;
use core::{array, fmt};

use area::Area;
pub use frame_ref::{FrameAllocator, FrameRef};
pub(crate) use frame_ref::{Stamp, Stamped};
pub use lane::{Lane, Lanes};
pub use sync_ring::SyncFrameRing;

use crate::backing::Span;
use crate::bump::{Arena, Cursor, impl_allocator};
use crate::{AllocError, AllocErrorKind, Backing, Stats, Virtual, align_down};

/// An arena for data that lasts `N` frames, such as draw lists, contacts and labels. Call
/// [`flip`](Self::flip) once a frame, and what was allocated `N` frames ago is freed. Every call is
/// O(1) but for the bytes that it copies.
///
/// With the default of `N = 2`, a frame can read what the last one made. With `N = 1`, a flip frees
/// everything. `N` is from 1 to 16.
///
/// | For a value that is | Call | You get |
/// |---|---|---|
/// | Used in this frame only | [`alloc`](Self::alloc) and its kin | A plain reference, which must end before the next flip |
/// | Stored, or read in a later frame | [`keep`](Self::keep) and its kin | A [`FrameRef`], which [`get`](Self::get) reads until the value is freed |
/// | In a container | `new_in(&ring)` | A container on the frame, since `&FrameRing` is an [`Allocator`](crate::api::Allocator) |
///
/// Other threads allocate through [`lanes`](Self::lanes). Where the ring itself must be shared, as
/// in an ECS resource, choose a [`SyncFrameRing`]. For data that does not follow frames, choose a
/// [`Stack`](crate::Stack). An `Engine` has a ring of its own, and flips it for you.
///
/// ```
/// let mut ring = mem_alloc::FrameRing::<2>::with_capacity(1 << 16);
/// let mut last_frame = ring.keep(0u32);
/// for _ in 0..10 {
///     ring.flip();
///     let count = ring.alloc(*ring.get(last_frame).unwrap());
///     *count += 1;
///     last_frame = ring.keep(*count);
/// }
/// assert_eq!(ring.get(last_frame), Some(&10));
/// ```
pub struct FrameRing<const N: usize = 2, B: Backing = Virtual> {
    cursor: Cursor,
    stamps: [Stamp; N],
    current: usize,
    areas: [Area; N],
    /// The most that any ended frame used.
    peak: usize,
    name: &'static str,
    _backing: B,
}

static_assertions::assert_impl_all!(FrameRing: Send);
static_assertions::assert_not_impl_any!(FrameRing: Sync);

impl<const N: usize, B: Backing> FrameRing<N, B> {
    /// A ring that gives each frame an equal part of `backing`.
    #[must_use]
    pub fn with_backing(backing: B) -> Self {
        Self::divide(backing, usize::MAX)
    }

    fn divide(backing: B, most_per_frame: usize) -> Self {
        const { assert!(1 <= N && N <= Stamp::AREAS, "a ring has from 1 to 16 frames") };
        let span = backing.span();
        let stride = if N == 1 { span.len() } else { align_down(span.len() / N, Span::ALIGN) };
        let areas: [Area; N] = array::from_fn(|index| {
            let start = index * stride;
            // SAFETY: we own the backing, and the parts are disjoint (1).
            unsafe { Area::new(span.part(start..start + stride.min(most_per_frame))) }
        });
        let (cursor, stamps) = (areas[0].cursor(), array::from_fn(Stamp::new));
        Self { cursor, stamps, current: 0, areas, peak: 0, name: "", _backing: backing }
    }

    /// Names the ring in its errors.
    #[must_use]
    pub fn named(mut self, name: &'static str) -> Self {
        self.name = crate::process::lasting(name);
        self
    }

    /// Begins the next frame, and frees what was allocated `N` frames ago.
    ///
    /// The pages that an unusually large frame took go back to the OS a second or two later, unless
    /// they were [prefaulted](Self::prefault).
    pub fn flip(&mut self) {
        let next = (self.current + 1) % N;
        // This panics if the stamps run out, so it comes before any other change (2).
        self.stamps[next] = Stamp::new(next);
        self.peak = self.peak.max(self.frame_peak());
        self.unclaim_room();
        self.areas[self.current].end();
        self.current = next;
        self.areas[self.current].clear();
        self.cursor = self.area().cursor();
    }

    /// Makes the present frame's errors say that it is frame `number` of an engine with a strict
    /// budget, and calls `tell` at the ring's first refusal. For `engine-facade`. Not part of the API.
    #[doc(hidden)]
    pub fn begin_strict_frame(&mut self, number: u64, tell: fn(u64, usize)) {
        let has_told = self.areas.iter().any(|area| area.strict.has_told());
        self.areas[self.current].strict = strict::Strict::in_frame(number, tell, has_told);
    }

    /// Page operations stop at what is claimed, so that must not include the cursor's room.
    #[inline]
    fn unclaim_room(&mut self) {
        // SAFETY: invariant 2.
        unsafe { self.area().take_back(&self.cursor) }
    }

    /// Reads a kept value. `None` if it is `N` or more flips old, or from another ring.
    #[inline(always)]
    #[must_use]
    pub fn get<T: ?Sized>(&self, kept: FrameRef<T>) -> Option<&T> {
        // SAFETY: the stamps cannot change while the ring is borrowed (3).
        unsafe { kept.read(&self.stamps[kept.area() % N]) }
    }

    /// Lets other threads allocate into the present frame, and read what is kept in the ring.
    /// This thread may go on using the ring meanwhile.
    #[must_use]
    pub fn lanes(&self) -> Lanes<'_> {
        // SAFETY: the stamps are the areas' and cannot change while the ring is borrowed (3).
        unsafe { Lanes::new(self.area(), self.stamp(), &self.stamps, self.name) }
    }

    #[inline(always)]
    fn arena(&self) -> &Self {
        self
    }

    #[inline(always)]
    fn area(&self) -> &Area {
        &self.areas[self.current % N]
    }

    /// The present frame's use of its part of the backing. `peak` is that of all frames so far.
    #[must_use]
    pub fn stats(&self) -> Stats {
        let frame = self.area().stats(&self.cursor);
        Stats { peak: self.peak.max(frame.peak), ..frame }
    }

    /// The most bytes that the present frame has held at once.
    #[must_use]
    pub fn frame_peak(&self) -> usize {
        self.area().peak(&self.cursor)
    }

    /// Brings the first `bytes` of every frame into memory (`usize::MAX` for all), in time that
    /// grows with `bytes`. Frames that stay within that then take no page fault.
    pub fn prefault(&mut self, bytes: usize) -> Result<(), AllocError> {
        self.unclaim_room();
        // SAFETY: nothing is live above what is claimed, and `&mut` keeps other threads out.
        let touch = |area: &Area| unsafe { area.extent().prefault(area.claimed(), bytes) };
        if self.areas.iter().all(touch) {
            Ok(())
        } else {
            Err(self.error(AllocErrorKind::BackingRefused, bytes, 1))
        }
    }

    /// Gives up to `max_bytes` of the present frame's free pages back to the OS now, in time that
    /// grows with `max_bytes`, and returns how many bytes that was.
    ///
    /// Call it just after a flip, when the whole frame is free. `N` such calls reach all of the
    /// ring.
    pub fn trim(&mut self, max_bytes: usize) -> usize {
        self.unclaim_room();
        let area = self.area();
        // SAFETY: nothing is live above what is claimed, `&mut` keeps other threads out, and
        // every claim commits first.
        unsafe { area.extent().trim(area.claimed(), max_bytes) }
    }
}

// SAFETY: the cursor's bytes are freed only by a flip, when no borrow of the ring is alive (3).
unsafe impl<const N: usize, B: Backing> Arena for FrameRing<N, B> {
    type Cursor = Cursor;

    #[inline(always)]
    fn cursor(&self) -> &Cursor {
        &self.cursor
    }

    fn make_room(&self, layout: Layout) -> Result<(), AllocErrorKind> {
        // SAFETY: invariant 2.
        unsafe { self.area().make_room(&self.cursor, layout, None) }
    }

    fn error(&self, cause: AllocErrorKind, size: usize, align: usize) -> AllocError {
        self.area().error(&self.cursor, self.name, cause, size, align)
    }
}

// SAFETY: the cursor allocates in the current area (2), which keeps its stamp until a flip (3).
unsafe impl<const N: usize, B: Backing> Stamped for FrameRing<N, B> {
    #[inline(always)]
    fn stamp(&self) -> Stamp {
        self.stamps[self.current % N]
    }
}

// SAFETY: the cursor is from the current area (2), whose stamp is the ring's.
unsafe impl<const N: usize, B: Backing> keep::Keeper for FrameRing<N, B> {
    #[inline(always)]
    fn stamped_arena(&self) -> &impl Arena {
        self
    }
}

impl<const N: usize, B: Backing> FrameAllocator for FrameRing<N, B> {}

impl_allocator!([const N: usize, B: Backing] FrameRing<N, B>);

impl<const N: usize, B: Backing> fmt::Debug for FrameRing<N, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FrameRing").field("name", &self.name).field("stats", &self.stats()).finish()
    }
}
