//! Allocating into one frame from several threads. Each thread has a cursor of its own, a *lane*,
//! which takes its room from the frame one chunk at a time.
//!
//! Invariants:
//! 1. For all of `'f` the ring is borrowed, so `area` is not cleared and no stamp changes.
//! 2. `stamp` is `area`'s, and `stamps` are those of all the ring's areas.
//! 3. A lane's cursor is from `area`, and no other thread reaches it.

mod methods;

use core::alloc::Layout;
use core::cell::Cell;
use core::fmt;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use super::area::Area;
use super::frame_ref::{FrameAllocator, FrameRef, Stamp, Stamped};
use super::keep::Keeper;
use crate::api::Box;
use crate::bump::{Arena, Cursor, Lend, impl_allocator};
use crate::{AllocError, AllocErrorKind, ArenaBox, Stats};

/// The present frame of a [`FrameRing`](crate::FrameRing), for sharing with other threads. Each
/// thread or task takes a [`Lane`] from it. With the `rayon` feature, `par_map` does that for each of
/// rayon's jobs, and collects the results in the frame.
///
/// ```
/// let mut ring = mem_alloc::FrameRing::<2>::with_capacity(1 << 20);
/// let lanes = ring.lanes();
/// let kept = std::thread::scope(|threads| {
///     let workers = [2u32, 3].map(|factor| {
///         threads.spawn(move || lanes.lane().keep_iter((0..3).map(|n| n * factor)))
///     });
///     workers.map(|worker| worker.join().unwrap())
/// });
/// ring.flip();
/// assert_eq!(ring.get(kept[1]), Some(&[0, 3, 6][..]));
/// ```
#[derive(Clone, Copy)]
pub struct Lanes<'f> {
    area: &'f Area,
    stamp: Stamp,
    stamps: &'f [Stamp],
    name: &'static str,
}

static_assertions::assert_impl_all!(Lanes<'static>: Send, Sync);

impl<'f> Lanes<'f> {
    /// # Safety
    ///
    /// Invariants 1 and 2.
    pub(super) unsafe fn new(
        area: &'f Area,
        stamp: Stamp,
        stamps: &'f [Stamp],
        name: &'static str,
    ) -> Self {
        Self { area, stamp, stamps, name }
    }

    /// A new lane. It takes no memory until it is used.
    #[inline]
    #[must_use]
    pub fn lane(self) -> Lane<'f> {
        Lane { cursor: self.area.cursor(), held: Cell::new(0), frame: self }
    }

    /// As [`FrameRing::get`](crate::FrameRing::get).
    #[inline]
    #[must_use]
    pub fn get<T: ?Sized>(self, kept: FrameRef<T>) -> Option<&'f T> {
        // SAFETY: the stamps are the ring's and do not change during `'f` (1, 2).
        unsafe { kept.read(self.stamps.get(kept.area())?) }
    }
}

/// One thread's allocator for the present frame, from [`Lanes::lane`]. It has the `alloc` and
/// `keep` methods of a [`FrameRing`](crate::FrameRing), and is as fast: it takes the frame's memory
/// in chunks, and only taking a chunk costs an atomic operation. Nothing takes a lock.
///
/// What it returns is borrowed from the frame, for `'f`, so a worker can return it after the lane
/// is dropped. `&Lane` is an [`Allocator`](crate::api::Allocator).
///
/// ```
/// let ring = mem_alloc::FrameRing::<2>::with_capacity(1 << 16);
/// let lanes = ring.lanes();
/// let visible = std::thread::scope(|threads| {
///     threads.spawn(|| lanes.lane().alloc_slice(&[3, 8])).join().unwrap()
/// });
/// assert_eq!(visible, [3, 8]);
/// ```
///
/// # Unused bytes
///
/// Take one lane for each task, and not for each value. When a lane is dropped, the unused end of
/// its last chunk goes back only if no other lane has taken a chunk since. Otherwise it counts as
/// used until the flip. That end is at most 64 KiB, and about as much as the lane has used or a kibibyte,
/// whichever is more.
///
/// A lane that outgrows its first kibibyte may also take, in one chunk, the least that such a lane
/// used `N` frames ago. If the work has shrunk since then, the frame loses at most what those lanes
/// used, and never more than half of its capacity. Chunks end at different places in each frame, so
/// `stats().used` can vary for the same work.
pub struct Lane<'f> {
    cursor: Cursor,
    /// The bytes of its blocks and its room. It only guides the size of chunks.
    held: Cell<usize>,
    frame: Lanes<'f>,
}

static_assertions::assert_impl_all!(Lane<'static>: Send);
static_assertions::assert_not_impl_any!(Lane<'static>: Sync);

impl<'f> Lane<'f> {
    #[inline(always)]
    fn arena(&self) -> &Self {
        self
    }

    /// Makes a box that borrows a lane outlive that lane, with no copy. This is how a worker returns
    /// a vector that it grew in its lane.
    ///
    /// ```
    /// use mem_alloc::{FrameRing, Lane, api::Box};
    ///
    /// let ring = FrameRing::<2>::with_capacity(1024);
    /// let name = Lane::release(Box::new_in(String::from("bat"), &ring.lanes().lane()));
    /// assert_eq!(*name, "bat");
    /// ```
    #[inline]
    #[must_use]
    pub fn release<T: ?Sized>(value: Box<T, &Self>) -> ArenaBox<'f, T> {
        let (value, _lane) = Box::into_raw_with_allocator(value);
        // SAFETY: a box is not null, and nothing owns its value now. A lane gives back only its
        // room, so the block lasts until the area is cleared (1).
        unsafe { ArenaBox::new(NonNull::new_unchecked(value)) }
    }

    /// As [`FrameRing::get`](crate::FrameRing::get).
    #[inline]
    #[must_use]
    pub fn get<T: ?Sized>(&self, kept: FrameRef<T>) -> Option<&'f T> {
        self.frame.get(kept)
    }

    /// The present frame's use of its part of the backing. The room that the ring and the other
    /// lanes hold counts as used.
    #[must_use]
    pub fn stats(&self) -> Stats {
        self.frame.area.stats(&self.cursor)
    }
}

/// Lends a lane's blocks for longer than the lane lives.
#[derive(Clone, Copy)]
struct ForTheFrame<'a, 'f>(&'a Lane<'f>);

// SAFETY: a lane gives back only its room, so its blocks last until the area is cleared (1).
unsafe impl<'f> Lend<'f> for ForTheFrame<'_, 'f> {
    type Arena = Lane<'f>;

    #[inline(always)]
    fn source(&self) -> &Lane<'f> {
        self.0
    }
}

// SAFETY: the cursor's blocks stay valid, and are not handed out again, for all of `'f` (1).
unsafe impl Arena for Lane<'_> {
    type Cursor = Cursor;

    #[inline(always)]
    fn cursor(&self) -> &Cursor {
        &self.cursor
    }

    /// A lane is usually a local, and one whose address reaches no call keeps its cursor in
    /// registers. An allocation then stores nothing but its value.
    #[inline(always)]
    unsafe fn detach<'a>(&'a self, place: &'a mut MaybeUninit<Self>) -> &'a Self {
        // SAFETY: the caller's promise, and the copy is never dropped.
        let cursor = unsafe { self.cursor.duplicate() };
        place.write(Self { cursor, held: self.held.clone(), frame: self.frame })
    }

    #[inline(always)]
    unsafe fn reattach(&self, detached: &Self) {
        // SAFETY: the caller's promise.
        unsafe { self.cursor.resume_from(&detached.cursor) };
        self.held.set(detached.held.get());
    }

    fn make_room(&self, layout: Layout) -> Result<(), AllocErrorKind> {
        let (held, old_room) = (self.held.get(), self.cursor.room());
        // SAFETY: invariants 1 and 3.
        unsafe { self.frame.area.make_room(&self.cursor, layout, Some(held)) }?;
        self.held.set(held.saturating_sub(old_room) + self.cursor.room());
        Ok(())
    }

    fn error(&self, cause: AllocErrorKind, size: usize, align: usize) -> AllocError {
        self.frame.area.error(&self.cursor, self.frame.name, cause, size, align)
    }
}

// SAFETY: invariants 1 to 3.
unsafe impl Stamped for Lane<'_> {
    #[inline(always)]
    fn stamp(&self) -> Stamp {
        self.frame.stamp
    }
}

// SAFETY: the cursor is from `area` (3), whose stamp is the lane's (2).
unsafe impl Keeper for Lane<'_> {
    #[inline(always)]
    fn stamped_arena(&self) -> &impl Arena {
        self
    }
}

impl FrameAllocator for Lane<'_> {}

impl_allocator!([] Lane<'_>);

impl Drop for Lane<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: invariants 1 and 3, and the lane's own cursor is not used again.
        unsafe { self.frame.area.close(self.cursor.duplicate(), self.held.get()) }
    }
}

impl fmt::Debug for Lanes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lanes").field("name", &self.name).finish_non_exhaustive()
    }
}

impl fmt::Debug for Lane<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lane").field("name", &self.frame.name).finish_non_exhaustive()
    }
}
