//! Keeping ranges out of use while frames in flight may read them.

use mem_alloc::internal::or_panic;
use mem_alloc::{AllocError, AllocErrorKind};

use super::RangeAllocator;
use crate::blocks::record::State;

impl RangeAllocator {
    /// Says how many frames the GPU may lag behind, so that no range is reused while a frame can
    /// still read it. The default is 0. Lowering the number takes time that grows with the ranges
    /// that this releases.
    ///
    /// From now on, a range that is freed or moved away from is *held* until the `frames`th call of
    /// [`next_frame`](Self::next_frame). Nothing is allocated or moved there meanwhile.
    ///
    /// - A freed block's name is dead at once, but counts against `max_blocks` while it is held.
    /// - No move overlaps its old place, and compaction settles only once nothing is held.
    /// - [`make_room_with`](Self::make_room_with) moves nothing, since what it cleared would be held.
    ///   Wait until the GPU is idle, and set 0 for that call.
    ///
    /// ```
    /// let mut ranges = mem_defrag::RangeAllocator::with_capacity(100, 10);
    /// ranges.set_frames_in_flight(2);
    /// let mesh = ranges.alloc(100, 1);
    /// ranges.free(mesh)?;
    /// for _ in 0..2 {
    ///     assert!(ranges.try_alloc(1, 1).is_err());
    ///     ranges.next_frame();
    /// }
    /// assert!(ranges.try_alloc(100, 1).is_ok());
    /// # Ok::<(), mem_defrag::StaleError>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If the OS refuses the address space for 8 more bytes in each record.
    #[track_caller]
    pub fn set_frames_in_flight(&mut self, frames: u32) {
        or_panic(self.try_set_frames_in_flight(frames));
    }

    /// As [`set_frames_in_flight`](Self::set_frames_in_flight), and at its cost, but a refusal is
    /// an error.
    pub fn try_set_frames_in_flight(&mut self, frames: u32) -> Result<(), AllocError> {
        if !self.blocks.hold_for(frames) {
            return Err(self.error(AllocErrorKind::BackingRefused, 0, 1));
        }
        self.release_held();
        Ok(())
    }

    /// Frees the ranges that were held for the oldest frame in flight, in time that grows with
    /// their number.
    ///
    /// Call it as each frame begins. With `n` [frames in flight](Self::set_frames_in_flight), first
    /// wait until the GPU has finished the frame that began `n` calls ago.
    pub fn next_frame(&mut self) {
        self.blocks.count_frame();
        self.release_held();
    }

    fn release_held(&mut self) {
        while let Some(state) = self.blocks.release_oldest() {
            self.len -= usize::from(state == State::Freed);
            self.blocks.limit_spares(self.len);
            self.planner.note_release();
        }
    }
}
