//! An array of buckets that grows by one in bounded time.
//!
//! ```text
//! directory   | segment 0 | segment 1 | .. | the directory before |
//!                   v
//! .. | row 1 | row 0 | tags 0 | tags 1 | ..
//! ```
//!
//! Tags lie together, so that they stay in the cache when rows do not. Rows count down from the
//! segment's pointer, so a bucket's place does not depend on the segment's size: the first segment
//! doubles until it is as large as the rest, and a small map stays small.
//!
//! No block is cleared, and no large one is copied or freed at once. The next directory fills by
//! two pointers for each new segment, and outgrown ones are kept: together they are the smaller.
//!
//! Invariants:
//! 1. Buckets `0..len` are initialised, and `len <= capacity`.
//! 2. There is one segment of `capacity` buckets, or else all have `SEGMENT`.
//! 3. A directory of `room` segments has one more pointer, to the directory of half its room.
//! 4. Segments from `room / 2` on, and as many from 0 on, are also in `next_directory`.

use core::ptr::NonNull;

use mem_alloc::api::{Allocator, Layout};
use mem_alloc::internal::Address;

use super::bucket::{Bucket, Row};
use super::tags::Tags;
use crate::error::{ReserveError, ReserveErrorKind};

/// Buckets in a full segment.
const SEGMENT: usize = 256;
/// Segments in the first directory. Its first half holds the segment that may still be replaced.
const FIRST_ROOM: usize = 4;
/// Bytes of buckets from which a request is tried as a whole first.
const VAST: usize = 1 << if usize::BITS >= 64 { 30 } else { 28 };

type Segment = NonNull<Tags>;
type Directory = Address<Segment>;

pub(super) struct Segments {
    directory: Directory,
    len: usize,
    capacity: usize,
    room: usize,
    next_directory: Option<Directory>,
}

/// A block of `layout`, or the error that names it.
#[inline]
pub(super) fn allocate<T>(
    allocator: &impl Allocator,
    layout: Layout,
) -> Result<NonNull<T>, ReserveError> {
    Ok(allocator.allocate(layout).map_err(|_| ReserveErrorKind::Refused(layout))?.cast())
}

/// Aligned so that no row straddles cache lines.
fn segment_layout(buckets: usize) -> Layout {
    Layout::from_size_align(buckets * (size_of::<Row>() + size_of::<Tags>()), size_of::<Row>())
        .expect("a segment is small")
}

fn directory_layout(room: usize) -> Layout {
    Layout::array::<Segment>(room + 1).expect("a directory is smaller than its segments")
}

/// # Safety
/// `segment` has `buckets` buckets, came from `allocator` and is not used again.
unsafe fn free_segment(segment: Segment, buckets: usize, allocator: &impl Allocator) {
    // SAFETY: the block starts at its last row.
    unsafe {
        allocator.deallocate(segment.cast::<Row>().sub(buckets).cast(), segment_layout(buckets));
    }
}

impl Segments {
    /// It points at no constant, which would be unloaded with the library that made the map.
    pub(super) const EMPTY: Self =
        Self { directory: Address::DANGLING, len: 0, capacity: 0, room: 0, next_directory: None };

    /// Refuses a hopeless number of further buckets at once. An OS that overcommits would grant
    /// their segments one by one until it killed the process, so a vast total is tried as one block.
    pub(super) fn check_room(
        buckets: usize,
        allocator: &impl Allocator,
    ) -> Result<(), ReserveError> {
        let layout =
            Layout::array::<(Row, Tags)>(buckets).map_err(|_| ReserveErrorKind::Overflow)?;
        if layout.size() >= VAST {
            // The compiler may assume that a block which is never used was granted.
            let block = core::hint::black_box(allocate(allocator, layout)?);
            // SAFETY: the block was just allocated with this layout.
            unsafe { allocator.deallocate(block, layout) };
        }
        Ok(())
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// # Safety
    /// `index` is below `len`. The bucket is not used after a `push` or `free`, and is written only
    /// through an exclusive borrow.
    #[inline]
    pub(super) unsafe fn get(&self, index: usize) -> Bucket {
        let offset = index % SEGMENT;
        // SAFETY: the bucket is initialised (1).
        unsafe {
            let segment = self.directory.add(index / SEGMENT).read();
            let row = segment.cast::<Row>().sub(offset + 1);
            Bucket::new(segment.add(offset), row)
        }
    }

    /// Adds an empty bucket.
    ///
    /// # Safety
    /// `allocator` is the same in every call.
    #[inline]
    pub(super) unsafe fn push(&mut self, allocator: &impl Allocator) -> Result<(), ReserveError> {
        // SAFETY: the allocator is the same. Once there is capacity for the new bucket, `reset`
        // initialises it (1).
        unsafe {
            if self.len == self.capacity {
                self.grow(allocator)?;
            } else if self.len % SEGMENT == SEGMENT / 2 {
                // Early, so that one push does not wait for both a large directory and a segment.
                self.prepare_directory(self.capacity / SEGMENT, allocator)?;
            }
            self.len += 1;
            self.get(self.len - 1).reset();
        }
        Ok(())
    }

    /// # Safety
    /// As for `push`, and `len` is `capacity`.
    #[cold]
    unsafe fn grow(&mut self, allocator: &impl Allocator) -> Result<(), ReserveError> {
        let index = self.capacity / SEGMENT;
        let buckets = (2 * self.capacity).clamp(1, SEGMENT);
        // SAFETY: `prepare_directory` makes `index` a slot of both directories (3, 4). A first
        // segment that is replaced has `capacity` buckets (2), which fit the new one.
        unsafe {
            self.prepare_directory(index, allocator)?;
            let rows = allocate::<Row>(allocator, segment_layout(buckets))?;
            let segment = rows.add(buckets).cast::<Tags>();
            let kept = core::mem::replace(&mut self.capacity, index * SEGMENT + buckets);
            let outgrown = (index == 0 && kept > 0).then(|| self.directory.read());
            self.directory.add(index).write(segment);
            if let Some(next) = self.next_directory {
                let early = index - self.room / 2;
                next.add(early).write(self.directory.add(early).read());
                next.add(index).write(segment);
            }
            // Freed last, so that an allocator which panics leaves no pointer to it.
            if let Some(old) = outgrown {
                let start = |segment: Segment| segment.cast::<Row>().sub(kept).cast::<u8>();
                start(old).copy_to_nonoverlapping(start(segment), segment_layout(kept).size());
                free_segment(old, kept, allocator);
            }
        }
        Ok(())
    }

    /// Readies the directories for segment `index`. May be repeated after any failure.
    ///
    /// # Safety
    /// As for `push`, and `index` is `capacity / SEGMENT`.
    #[cold]
    unsafe fn prepare_directory(
        &mut self,
        index: usize,
        allocator: &impl Allocator,
    ) -> Result<(), ReserveError> {
        if self.room == 0 {
            let first = allocate(allocator, directory_layout(FIRST_ROOM))?;
            (self.directory, self.room) = (Address(first), FIRST_ROOM);
        }
        if let Some(next) = self.next_directory.take_if(|_| index == self.room) {
            (self.directory, self.room) = (next, 2 * self.room);
        }
        if index >= self.room / 2 && self.next_directory.is_none() {
            let next = allocate::<Segment>(allocator, directory_layout(2 * self.room))?;
            // SAFETY: this is the block's last pointer (3).
            unsafe { next.add(2 * self.room).write(self.directory.cast()) };
            self.next_directory = Some(Address(next));
        }
        Ok(())
    }

    /// Frees every block, and leaves no buckets.
    ///
    /// # Safety
    /// As for `push`.
    pub(super) unsafe fn free(&mut self, allocator: &impl Allocator) {
        let this = core::mem::replace(self, Self::EMPTY);
        let (mut directory, mut room) =
            this.next_directory.map_or((this.directory, this.room), |next| (next, 2 * this.room));
        // SAFETY: these are the sizes of the segments (2) and of the directories (3).
        unsafe {
            for index in 0..this.capacity.div_ceil(SEGMENT) {
                let segment = this.directory.add(index).read();
                free_segment(segment, this.capacity.min(SEGMENT), allocator);
            }
            while room >= FIRST_ROOM {
                let before =
                    (room > FIRST_ROOM).then(|| Address(directory.add(room).read().cast()));
                allocator.deallocate(directory.cast(), directory_layout(room));
                (directory, room) = (before.unwrap_or(directory), room / 2);
            }
        }
    }
}
