//! Ranges that were given up, and that frames in flight may still read.
//!
//! Such a range keeps a record, so to everything else it is a block that cannot move. The records
//! form a queue, oldest first. Each one's note holds the next record and the frame it joined in.
#![forbid(unsafe_code)]

use super::Blocks;
use super::record::{END, Hints, Index, State};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Held {
    /// For how many frames a range is held. With 0, none is.
    pub(crate) frames: u32,
    /// The number of this frame. It wraps.
    frame: u32,
    oldest: Index,
    newest: Index,
    /// How many records are [`State::Freed`],
    pub(crate) freed: usize,
    /// and how many [`State::Vacated`].
    pub(crate) vacated: usize,
    pub(crate) bytes: u64,
}

impl Blocks {
    #[inline(always)]
    pub(crate) fn held(&self) -> &Held {
        &self.held
    }

    /// False if the OS refuses the memory for the queue.
    #[must_use]
    pub(crate) fn hold_for(&mut self, frames: u32) -> bool {
        let granted = frames == 0 || self.table.add_notes();
        if granted {
            self.held.frames = frames;
        }
        granted
    }

    pub(crate) fn count_frame(&mut self) {
        self.held.frame = self.held.frame.wrapping_add(1);
    }

    /// Puts a record that has a place into the queue, as `Freed` or `Vacated`.
    pub(crate) fn hold(&mut self, index: Index, state: State) {
        self[index].state = state;
        self[index].hints.remove(Hints::STRIDE);
        self.table.set_note(index, u64::from(self.held.frame) << Index::BITS);
        match core::mem::replace(&mut self.held.newest, index) {
            END => self.held.oldest = index,
            last => self.table.set_note(last, self.table.note(last) | u64::from(index)),
        }
        *self.count_of(state) += 1;
        self.held.bytes += self[index].size;
        // Compaction waits here, since what it slid above this range would have to slide again.
        self.note_hole(index);
    }

    /// Frees the oldest range if no frame can read it any more, and gives the state that it had.
    pub(crate) fn release_oldest(&mut self) -> Option<State> {
        let index = Some(self.held.oldest).filter(|&index| index != END)?;
        let note = self.table.note(index);
        if self.held.frame.wrapping_sub((note >> Index::BITS) as u32) < self.held.frames {
            return None;
        }
        self.held.oldest = note as Index;
        if self.held.oldest == END {
            self.held.newest = END;
        }
        let state = self[index].state;
        *self.count_of(state) -= 1;
        self.held.bytes -= self[index].size;
        self.remove(index);
        self.recycle_any(index);
        Some(state)
    }

    fn count_of(&mut self, state: State) -> &mut usize {
        if state == State::Freed { &mut self.held.freed } else { &mut self.held.vacated }
    }
}
