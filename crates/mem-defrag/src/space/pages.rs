//! Which of a heap's pages are in memory, and the walk over its holes that gives idle ones back.
//! Ranges of bytes are offsets in the heap's region.
#![forbid(unsafe_code)]

use core::ops::Range;

use mem_alloc::AllocError;
use mem_alloc::internal::Bin;

use crate::blocks::record::{END, Index, Record};
use crate::blocks::{Blocks, Bookmark, Renumbered};
use crate::budget::Meter;
use crate::idle::{Activity, Freed, Sweep, Sweeper};

/// The smallest page of any system. Counting in these everywhere keeps a heap's moves the same.
const PAGE: usize = 4 << 10;
/// The largest page of any system.
const LARGEST_PAGE: usize = 64 << 10;
/// A free gives back only holes of this size or more, and so does a step while it is compacting. A
/// smaller one is likely to be filled soon.
const HUGE_HOLE: u64 = 4 << 20;
/// A huge hole is left to the page layer each time that one of its ends passes a multiple of this.
const LEFT_AT_ONCE: u64 = 1 << 20;
/// The top is offered to the page layer each time that it has fallen by this much.
const TOP_FALL: usize = 1 << 20;

/// The bytes under a heap.
pub(super) trait Ground {
    /// Makes the first `bytes` usable. False if the OS refuses.
    #[must_use]
    fn commit(&mut self, bytes: usize) -> bool;

    /// A block is about to use these bytes, which may have been [left](Self::leave).
    fn retake(&mut self, _bytes: Range<usize>) {}

    /// Has the page layer give back the pages of a hole, unless they are used within seconds. True if
    /// that needs [ticks](Self::tick).
    fn leave(&mut self, _hole: Range<usize>) -> bool {
        false
    }

    /// Lets the page layer do its upkeep, and says whether it still needs to.
    fn tick(&mut self) -> bool {
        false
    }

    /// Gives back the pages in `bytes`, where there is no block. If it is `hasty`, those that the page
    /// layer has are left to that.
    fn give_back(&mut self, bytes: Range<usize>, hasty: bool);

    /// There is no block from `live` on, but those pages may be wanted again in the next frame.
    fn retire(&mut self, live: usize);

    /// There is no block from `live` on, and those pages have gone back. Undoes a slice of their
    /// commit, and says whether that was the last.
    fn decommit(&mut self, live: usize) -> bool;

    /// Whether a commit since the last call has brought in pages above those that it was asked for.
    fn take_surplus(&mut self) -> bool {
        false
    }
}

#[derive(Debug)]
pub(super) struct Pages {
    sweeper: Sweeper,
    cursor: Cursor,
    /// The offset of the blocks at which the region begins.
    base: u64,
    /// What was touched up front stays.
    floor: usize,
    /// The highest that the top has been since it was last offered to the page layer.
    reached: usize,
    /// Whether pages at the top have gone back and may still be committed.
    has_empty_top: bool,
    /// The block above a huge hole that has gained much, until that hole is left to the page layer.
    widened: Option<Index>,
    is_ticking: bool,
}

/// Where a round goes on. It takes the top first, and then the holes by falling size.
#[derive(Clone, Copy, Debug)]
enum Cursor {
    Top,
    /// If that hole has left the bin, the round goes on from the bin's first.
    Hole(Bin, Bookmark),
}

#[inline]
fn pages_around(bytes: Range<usize>) -> Range<usize> {
    bytes.start / PAGE..bytes.end.div_ceil(PAGE)
}

impl Pages {
    pub(super) fn try_new(base: u64, bytes: usize) -> Result<Self, AllocError> {
        let sweeper = Sweeper::try_new(bytes.div_ceil(PAGE), PAGE, LARGEST_PAGE / PAGE)?;
        let (floor, reached, has_empty_top, widened, is_ticking) = Default::default();
        let cursor = Cursor::Top;
        Ok(Self { sweeper, cursor, base, floor, reached, has_empty_top, widened, is_ticking })
    }

    #[inline]
    pub(super) fn in_region(&self, offsets: Range<u64>) -> Range<usize> {
        (offsets.start - self.base) as usize..(offsets.end - self.base) as usize
    }

    /// Where the last block ends.
    #[inline]
    pub(super) fn top(&self, blocks: &Blocks) -> usize {
        (blocks[END].hole_start() - self.base) as usize
    }

    /// Makes these bytes usable, and notes that they are in use. False if the OS refuses.
    #[inline]
    #[must_use]
    pub(super) fn occupy(&mut self, bytes: Range<usize>, ground: &mut impl Ground) -> bool {
        self.reached = self.reached.max(bytes.end);
        ground.retake(bytes.clone());
        ground.commit(bytes.end) && self.sweeper.touch(pages_around(bytes))
    }

    /// Notes that a block has left some bytes.
    #[inline]
    pub(super) fn note_change(&mut self) {
        self.sweeper.note_change();
    }

    /// Notes that `block`, as it was, leaves `bytes` of its place. Says how many to count as freed: those, and
    /// any lesser holes that they join into a huge one. Frees in random order make such a hole only at the end.
    #[inline]
    pub(super) fn note_leaving(&mut self, block: &Record, bytes: u64) -> u64 {
        self.note_change();
        let holes = [block.hole, block.hole_above.into()];
        if bytes == 0 || holes[0].saturating_add(bytes).saturating_add(holes[1]) < HUGE_HOLE {
            return bytes;
        }
        let [below, above] = holes.map(|hole| if hole < HUGE_HOLE { hole } else { 0 });
        let gained = block.end() - bytes - below..block.end() + above;
        // Of a hole that grows a little at a time, the last MiB at each end may wait.
        if gained.start / LEFT_AT_ONCE != gained.end / LEFT_AT_ONCE
            || holes[0].min(holes[1]) >= HUGE_HOLE
        {
            self.widened = Some(block.above);
        }
        gained.end - gained.start
    }

    #[inline]
    pub(super) fn follow(&mut self, renumbered: Renumbered) {
        self.widened = self.widened.and_then(|owner| renumbered.apply(owner));
        if let Cursor::Hole(_, owner) = &mut self.cursor {
            owner.follow(renumbered);
        }
    }

    /// How many of these bytes' pages would take a fault, in bytes.
    #[inline]
    pub(super) fn cold_bytes(&self, bytes: Range<usize>) -> usize {
        self.sweeper.cold_bytes(pages_around(bytes))
    }

    /// The bytes that may be in memory, in a region that has `committed` this many.
    pub(super) fn not_returned(&self, committed: usize) -> usize {
        let untouched = committed.saturating_sub(self.sweeper.end().saturating_mul(PAGE));
        self.sweeper.warm_bytes().saturating_add(if self.has_empty_top { 0 } else { untouched })
    }

    /// Keeps the first `bytes`, of which those above the last block have just been touched. The holes
    /// among the others go to `touch`, unless they are too small to have a page of their own.
    #[must_use]
    pub(super) fn keep(
        &mut self,
        bytes: usize,
        blocks: &Blocks,
        mut touch: impl FnMut(Range<usize>),
    ) -> bool {
        let [top, bytes] = [self.top(blocks), bytes.min((blocks[END].offset - self.base) as usize)];
        self.floor = self.floor.max(bytes);
        self.sweeper.keep_at_least(bytes.div_ceil(PAGE));
        let holes = blocks.largest_holes().map(|owner| &blocks[owner]);
        for owner in holes.take_while(|owner| owner.hole >= PAGE as u64) {
            let hole = self.in_region(owner.hole_start()..owner.offset);
            let hole = hole.start..hole.end.min(bytes);
            if !hole.is_empty() {
                touch(hole.clone());
                if !self.sweeper.touch(pages_around(hole)) {
                    return false;
                }
            }
        }
        top >= bytes || self.sweeper.touch(pages_around(top..bytes))
    }

    pub(super) fn keep_nothing(&mut self) {
        self.floor = 0;
        self.sweeper.keep_nothing();
    }

    pub(super) fn sweeper(&self) -> &Sweeper {
        &self.sweeper
    }

    /// As [`Sweeper::step`]. The bytes below `spared` are about to be filled.
    pub(super) fn step(
        &mut self,
        meter: &mut Meter,
        activity: Activity,
        spared: u64,
        blocks: &Blocks,
        ground: &mut impl Ground,
    ) {
        let mut walk = Walk { cursor: &mut self.cursor, blocks, base: self.base, spared, ground };
        let end_fell = self.sweeper.step(meter, activity, |sweep| walk.go_on(sweep));
        self.retire_top(end_fell, blocks, ground);
    }

    /// As [`Sweeper::after_frees`].
    pub(super) fn after_frees(&mut self, freed: Freed, blocks: &Blocks, ground: &mut impl Ground) {
        // Before the round, so that it finds the top gone if the page layer takes it.
        self.retire_top(false, blocks, ground);
        self.is_ticking = self.is_ticking && ground.tick();
        let mut walk =
            Walk { cursor: &mut self.cursor, blocks, base: self.base, spared: 0, ground };
        let end_fell = self.sweeper.after_frees(freed, |sweep| walk.go_on(sweep));
        self.retire_top(end_fell, blocks, ground);
    }

    /// Follows a free or a resize. A round goes on only in later calls, and counts them, though they may be
    /// far apart or never come. The page layer has a clock, and an engine's frames.
    #[inline]
    pub(super) fn leave_widened(&mut self, blocks: &Blocks, ground: &mut impl Ground) {
        if let Some(index) = self.widened.take() {
            self.leave_hole(index, blocks, ground);
        }
    }

    #[cold]
    fn leave_hole(&mut self, index: Index, blocks: &Blocks, ground: &mut impl Ground) {
        if blocks.has_place(index) {
            let owner = &blocks[index];
            // Small blocks that come and go at its start then never meet the page layer.
            let start = owner.offset.min(owner.hole_start() + LARGEST_PAGE as u64);
            self.is_ticking |= ground.leave(self.in_region(start..owner.offset));
        }
    }

    fn retire_top(&mut self, end_fell: bool, blocks: &Blocks, ground: &mut impl Ground) {
        let kept = self.top(blocks).max(self.floor);
        if self.reached.saturating_sub(kept) >= TOP_FALL {
            self.reached = kept;
            ground.retire(kept);
        }
        // A surplus follows the clock, so it is kept from the sweeper, whose work comes out of a
        // step's budget. The same calls must make the same moves.
        if ground.take_surplus() || end_fell || self.has_empty_top {
            self.has_empty_top =
                !ground.decommit(kept.max(self.sweeper.end().saturating_mul(PAGE)));
        }
    }
}

struct Walk<'a, G> {
    cursor: &'a mut Cursor,
    blocks: &'a Blocks,
    base: u64,
    spared: u64,
    ground: &'a mut G,
}

impl<G: Ground> Walk<'_, G> {
    fn go_on(&mut self, sweep: &mut Sweep<'_>) -> bool {
        let (blocks, least) = (
            self.blocks,
            if sweep.is_hasty() || self.spared != 0 { HUGE_HOLE } else { PAGE as u64 },
        );
        if self.spared != 0 {
            sweep.skip();
        }
        let mut next = match *self.cursor {
            Cursor::Top => Some(END),
            Cursor::Hole(bin, owner) => {
                let is_in_bin = |&owner: &_| blocks.bin_of(owner) == bin;
                owner.get(blocks).filter(is_in_bin).or_else(|| blocks.first_hole_up_to(bin))
            }
        };
        while let Some(owner) = next {
            let (record, bin) = (&blocks[owner], blocks.bin_of(owner));
            if owner != END {
                if bin < Bin::of_wide(least) {
                    break;
                }
                *self.cursor = Cursor::Hole(bin, Bookmark::new(blocks, owner));
            }
            sweep.meter.search(1);
            if !sweep.meter.may_go_on() {
                return false;
            }
            if record.hole >= least && !self.sweep(record.hole_start()..record.offset, sweep) {
                return false;
            }
            next =
                if owner == END { blocks.largest_holes().next() } else { blocks.hole_after(owner) };
        }
        *self.cursor = Cursor::Top;
        true
    }

    fn sweep(&mut self, hole: Range<u64>, sweep: &mut Sweep<'_>) -> bool {
        let [start, end] =
            [hole.start.max(self.spared), hole.end].map(|at| (at - self.base) as usize);
        let hasty = sweep.is_hasty();
        let discard = |pages: Range<usize>| {
            self.ground.give_back(pages.start * PAGE..pages.end * PAGE, hasty);
        };
        sweep.span(start.div_ceil(PAGE)..end / PAGE, discard)
    }
}
