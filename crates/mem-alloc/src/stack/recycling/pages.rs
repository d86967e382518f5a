//! Giving back the free pages of a [`RecyclingStack`]. The invariants are the parent module's.

use core::ops::Range;

use super::RecyclingStack;
use super::marks::Marks;
use crate::backing::Extent;
use crate::pages::Return;

/// More blocks than this on the lists are a surplus, in a stack that is deep enough to have one.
pub(super) const FEW: usize = 64;
/// A search joins up to this many in the tree, in a second or two. More are worth a table of marks.
const MANY: usize = 8 << 10;
/// How many blocks a search marks between two readings of the clock.
pub(super) const MARKED_AT_ONCE: usize = 64;

impl RecyclingStack {
    /// Call this after each call of the allocator. It leaves the pages far above the top to the page
    /// layer, and does a slice of upkeep if one is due. True if it has a surplus, which later calls search.
    #[inline]
    pub fn tend(&mut self) -> bool {
        let used = self.stack.arena().depth();
        // SAFETY: no block lies above the top.
        unsafe { self.stack.raw.settle(used, Return::Unknown) };
        self.extent().has_tiles() && self.tend_large(used)
    }

    /// If [`tend`](Self::tend) has begun a search, goes on with it for some microseconds, and says whether
    /// there is more to do. Call `tend` after the last of these.
    pub fn search_on(&mut self) -> bool {
        self.ticker.search_on(|| self.search(false))
    }

    #[inline(never)]
    fn tend_large(&mut self, used: usize) -> bool {
        let is_deep = used.saturating_sub(self.extent().kept()) > Extent::LARGEST_STEP;
        let is_searching = self.marks.get_mut().is_some() || self.scraps.are_in_pass();
        let has_surplus =
            is_searching || is_deep && (self.waiting.get() > FEW || self.scraps.are_due());
        if !has_surplus {
            self.ticker.end_surplus();
        }
        if has_surplus || self.is_ticking.get() {
            self.is_ticking
                .set(self.extent().tend(&self.ticker, has_surplus, || self.search(false)));
        }
        // A search may have brought the top far down. Left here, those pages go back in slices.
        self.stack.raw.leave_top();
        has_surplus
    }

    /// Joins some of the blocks that wait, and of the scraps. False if there was nothing to do.
    pub(super) fn search(&self, is_full: bool) -> bool {
        if self.mark_some() {
            return true;
        } else if self.marks.borrow().is_some() {
            self.join_marked();
            self.lower_top();
            return true;
        }
        if !self.has_freed() {
            return self.join_scraps(is_full);
        }
        self.join_freed();
        // A game may refill the lists as fast as they are emptied, so scraps cannot wait for that. In a
        // full stack they must, since each join would make another pass due.
        if !is_full {
            self.join_scraps(false);
        }
        true
    }

    /// Moves some blocks from the lists to the marks. False if that is over, or they are too few.
    fn mark_some(&self) -> bool {
        let mut marks = self.marks.borrow_mut();
        if marks.is_none() && self.waiting.get() > MANY {
            *marks = Marks::new(self.stack.raw.capacity());
        }
        let Some(marks) = marks.as_mut().filter(|marks| !marks.is_closed) else { return false };
        let blocks = (0..MARKED_AT_ONCE).filter_map(|_| self.pop_in_turn());
        blocks.for_each(|block| marks.mark(self.offsets(block)));
        marks.is_closed = self.turns.is_empty();
        true
    }

    /// Makes a hole of the lowest marked blocks (6), if there are any.
    pub(super) fn join_marked(&self) {
        let mut marks = self.marks.borrow_mut();
        if let Some(run) = marks.as_mut().and_then(Marks::take) {
            self.has_joined.set(true);
            self.add_hole(self.addresses(run));
        }
        marks.take_if(|marks| marks.is_empty());
    }

    #[inline]
    pub(super) fn extent(&self) -> &Extent {
        self.stack.raw.extent()
    }

    pub(super) fn addresses(&self, offsets: Range<usize>) -> Range<usize> {
        self.stack.raw.base() + offsets.start..self.stack.raw.base() + offsets.end
    }

    pub(super) fn offsets(&self, addresses: Range<usize>) -> Range<usize> {
        addresses.start - self.stack.raw.base()..addresses.end - self.stack.raw.base()
    }

    /// Makes a hole of addresses that nobody owns, and leaves the tiles that this frees.
    pub(super) fn add_hole(&self, freed: Range<usize>) {
        self.scraps.note_freed(freed.len());
        self.leave(self.holes().add(freed.clone()), freed);
    }

    /// `hole` is in the tree, and has just gained `freed`.
    pub(super) fn leave(&self, hole: Range<usize>, freed: Range<usize>) {
        // SAFETY: a hole holds only its node (3), and whatever takes from it retakes that part (5).
        if unsafe { self.extent().leave_in_hole(self.offsets(hole), self.offsets(freed)) } {
            self.is_ticking.set(true);
        }
    }

    /// Call this before addresses that were in a hole are written or handed out (5).
    pub(super) fn retake(&self, addresses: Range<usize>) {
        self.extent().retake(self.offsets(addresses));
    }
}
