//! Moving a surplus of free blocks to the shelf, whose pages go back, and taking them from there. The
//! invariants are the parent module's.
//!
//! The rings' *room* is the alarm. A large pool keeps it down to its allowance of free blocks, so a
//! surplus overflows to the slow path. While there is work to do the room is 0, and every free ticks.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Blocks;
use crate::block_pool::shelf::{BATCH, Shelf, batches_for};
use crate::pages::{TILE, exclusively};

/// The most blocks that one turn at the lock brings back.
const REFILL: usize = 16;

impl Blocks {
    /// How many blocks are live or on a list.
    pub(super) fn unshelved(&self) -> usize {
        self.fresh.load(Relaxed).saturating_sub(self.shelved.load(Relaxed))
    }

    /// The pool has grown to `fresh` blocks, all of them live.
    #[inline]
    pub(super) fn watch_growth(&self, fresh: usize) {
        let room = self.lists.room();
        if room != 0 {
            self.lists
                .set_room(room, self.extent.allowance(fresh * self.stride, self.stride, fresh));
        }
    }

    /// Does a slice of the work of giving pages back, if one is due.
    #[inline]
    pub(super) fn tend(&self) {
        let (room, slots) = (self.lists.room(), self.lists.ledger().ring_len());
        if (room != slots || self.extent.has_tiles()) && self.lists.ticker().is_due() {
            self.work(room);
        }
    }

    #[inline(never)]
    fn work(&self, room: usize) {
        let (listed, reached) = (self.lists.len(), self.fresh.load(Relaxed) * self.stride);
        let live = self.unshelved().saturating_sub(listed);
        let allowance = self.extent.allowance(reached, self.stride, live);
        let is_busy =
            self.extent.span().work(self.lists.ticker(), listed > allowance, &mut || self.shelve());
        self.lists.set_room(room, if is_busy { 0 } else { allowance });
    }

    /// Searches as much as a trim of `max_bytes` pays for.
    pub(super) fn search_for_trim(&mut self, max_bytes: usize) {
        if cfg!(page_layer) && self.extent.has_tiles() && self.live() != 0 {
            let _ = (0..batches_for(max_bytes, self.stride)).all(|_| self.shelve());
            // What the budget leaves of the tiles needs ticks.
            self.lists.set_room(self.lists.room(), 0);
        }
    }

    /// A `fork` waits for the outer lock, so the child never finds the inner one held.
    fn with_shelf<R>(&self, work: impl FnOnce(&mut Shelf) -> Option<R>) -> Option<R> {
        exclusively(|| self.shelf.with(work))?
    }

    /// Moves some blocks from the lists to the shelf, and says whether there may be more.
    fn shelve(&self) -> bool {
        let moved = self.with_shelf(|shelf| {
            shelf.prepare(&self.extent, self.stride).then_some(())?;
            let before = shelf.len();
            // Each pop releases this, so a thread that finds the block gone from its list sees it (4).
            self.shelved.store(before + BATCH, Release);
            for block in self.lists.drain().take(BATCH) {
                // SAFETY: the block has left its list, and so is ours (1).
                unsafe { shelf.put(&self.extent, self.stride, block as usize - 1) };
            }
            self.shelved.store(shelf.len(), Release);
            Some(shelf.len() - before)
        });
        moved == Some(BATCH)
    }

    /// Takes a block from the shelf, and puts a few more on a list. Call this after finding the lists
    /// empty. With `None`, no block that had left them by then is still free, unless it is on one again.
    #[inline]
    pub(super) fn unshelve(&self) -> Option<u32> {
        (self.shelved.load(Acquire) != 0).then_some(())?;
        self.with_shelf(|shelf| {
            let mut take = || Some(shelf.take(&self.extent, self.stride)? as u32 + 1);
            let first = take()?;
            for block in core::iter::from_fn(take).take((TILE / self.stride).min(REFILL - 1)) {
                // SAFETY: the block has left the shelf, and so is ours (1).
                unsafe {
                    if let Err(refusal) = self.lists.push_nearby(block) {
                        self.lists.push_anywhere(block, refusal);
                    }
                }
            }
            self.shelved.store(shelf.len(), Release);
            Some(first)
        })
    }
}
