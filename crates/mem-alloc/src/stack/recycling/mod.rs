//! A stack that uses freed blocks again, so that churn does not use it up.
//!
//! A small block waits on a list for the next request of its layout. A larger one becomes a *hole*,
//! which joins its neighbours, serves any request that fits, and goes back to the stack once nothing
//! lies above it. Each request that no hole suits first turns some waiting blocks into holes, so a
//! size that is no longer asked for does not keep its blocks. The shortest blocks cannot be holes by
//! themselves, and are joined as [`scraps`].
//!
//! Invariants:
//! 1. The stack knows each block by its [`padded`] layout, so a small one has room for a link, and
//!    suits every request of its class.
//! 2. `freed[class]` is 0, or the address of a block of that class which the stack counts as live
//!    and nobody owns. That block's first word goes on in the same way.
//! 3. Each hole is whole grains below the top, which the stack counts as live and nobody owns. It
//!    is at least [`LEAST`] bytes long, and starts with its node.
//! 4. `turns` has each class whose list is not empty and whose blocks are long enough to be holes,
//!    and no class whose blocks are shorter.
//! 5. A tile that is left to the page layer lies in a hole, and has no part of its node.
//! 6. What `marks` has is as a hole is (3), but for its node.

mod holes;
mod marks;
mod pages;
mod resizing;
mod scraps;
mod turns;

use core::cell::{Cell, RefCell};
use core::num::NonZeroUsize;
use core::ops::Range;
use core::ptr::NonNull;

use holes::{Field, Holes, LEAST, Nodes};
use marks::Marks;
use scraps::Scraps;
use turns::Turns;

use super::Stack;
use crate::Stats;
use crate::api::{Allocator, Layout, Refused};
use crate::bump::{Arena, Bump};
use crate::debug_checks::{self, Record};
use crate::pages::{Return, Ticker};

const GRAIN: usize = 8;
/// Blocks of up to this size and alignment are small.
const LARGEST: usize = 4096;
const CLASSES: usize = 2 * LARGEST / GRAIN;
/// How many waiting blocks become holes before the top rises. Over time a program frees one block
/// for each request at most, so any number above 1 empties the lists. This one takes microseconds.
const BATCH: usize = 8;
/// A full stack tries this many batches before a search, which is quicker only if it must join them all.
const BATCHES_WHEN_FULL: usize = 64;

type BlockResult = Result<NonNull<[u8]>, Refused>;

/// What is under `engine-facade`'s `Level`.
#[derive(Debug)]
pub struct RecyclingStack {
    stack: Stack,
    freed: [Cell<usize>; CLASSES],
    turns: Turns,
    /// How many blocks are on the lists that `turns` has.
    waiting: Cell<usize>,
    marks: RefCell<Option<Marks>>,
    scraps: Scraps,
    /// Whether small blocks have become holes since the reset. Until then an aligned one gets the
    /// least padding, as a short one always does, and not enough for a hole.
    has_joined: Cell<bool>,
    /// The root of the tree of holes.
    holes: Cell<usize>,
    /// Whether there may be pages to give back.
    is_ticking: Cell<bool>,
    ticker: Ticker,
}

/// Each alignment has its own classes. On a shared list, one block that is aligned too loosely
/// would hide all behind it, and the list could grow for ever.
#[inline]
fn class(layout: Layout) -> Option<usize> {
    let is_small = (1..=LARGEST).contains(&layout.size()) && layout.align() <= LARGEST;
    is_small.then(|| (LARGEST + layout.size() - 1) >> layout.align().max(GRAIN).trailing_zeros())
}

/// The bytes that each block of a class takes from the stack.
fn len_of_class(class: usize) -> usize {
    (class + 1) * (LARGEST >> class.ilog2()) - LARGEST
}

/// A small block gets a multiple of its alignment. Any other gets room for a node, unless it is empty.
#[inline]
fn padded(layout: Layout) -> Layout {
    let padded = match (class(layout), layout.size()) {
        (Some(_), _) => layout.align_to(GRAIN).map(|aligned| aligned.pad_to_align()),
        (None, 1..LEAST) => Layout::from_size_align(LEAST, layout.align()),
        (None, _) => Ok(layout),
    };
    padded.unwrap_or(layout)
}

/// The bytes that a block of this padded layout takes from the stack.
#[inline]
fn len_of(padded: Layout) -> usize {
    padded.size().next_multiple_of(GRAIN)
}

#[inline]
fn hand_out(block: NonNull<u8>, padded: Layout) -> NonNull<[u8]> {
    NonNull::slice_from_raw_parts(debug_checks::hand_out(block, padded.size()), padded.size())
}

/// The nodes, as they lie in a stack's holes.
struct InHoles<'a>(&'a RecyclingStack);

impl InHoles<'_> {
    fn word(&self, hole: usize, field: Field) -> Record<usize> {
        let address = NonZeroUsize::new(hole + field as usize * size_of::<usize>());
        Record::at(self.0.whole(address.expect("a hole is not at 0")).cast())
    }
}

impl Nodes for InHoles<'_> {
    fn get(&self, hole: usize, field: Field) -> usize {
        // SAFETY: the word is part of a hole's node (3), and has been written.
        unsafe { self.word(hole, field).read() }
    }

    fn set(&self, hole: usize, field: Field, value: usize) {
        if matches!(field, Field::Len) {
            self.0.retake(hole..hole + LEAST);
        }
        // SAFETY: the word is part of a hole's node (3).
        unsafe { self.word(hole, field).write(value) }
    }
}

impl RecyclingStack {
    /// Takes over `stack`.
    #[must_use]
    pub fn new(stack: Stack) -> Self {
        Self {
            stack,
            freed: [const { Cell::new(0) }; _],
            turns: Turns::new(),
            waiting: Cell::new(0),
            marks: RefCell::new(None),
            scraps: Scraps::default(),
            has_joined: Cell::new(false),
            holes: Cell::new(0),
            is_ticking: Cell::new(false),
            ticker: Ticker::default(),
        }
    }

    /// Frees every block, and leaves the pages to the page layer unless they were prefaulted. The
    /// next reset may be far off.
    pub fn reset(&mut self) {
        self.freed.fill(Cell::new(0));
        self.turns = Turns::new();
        self.waiting.set(0);
        self.marks.take();
        self.scraps = Scraps::default();
        self.has_joined.set(false);
        self.holes.set(0);
        self.extent().retake(0..self.stack.arena().depth());
        self.stack.reset_until(Return::Unknown);
    }

    /// As [`Stack::stats`]. Blocks that wait to be used again count as used, as far as they are committed.
    #[must_use]
    pub fn stats(&self) -> Stats {
        let stats = self.stack.stats();
        Stats { used: stats.used.min(stats.committed), ..stats }
    }

    /// The bytes above the top.
    #[must_use]
    pub fn left(&self) -> usize {
        self.stack.raw.capacity().saturating_sub(self.stack.arena().depth())
    }

    /// As [`Stack::prefault`].
    pub fn prefault(&mut self, bytes: usize) -> Result<(), crate::AllocError> {
        self.extent().populate_gaps(bytes.min(self.stack.arena().depth()));
        self.stack.prefault(bytes).map(|()| self.extent().span().restore(bytes))
    }

    /// As [`Stack::trim`], and then it gives back the pages of large holes. First it joins freed blocks, in
    /// time that grows with `max_bytes`.
    pub fn trim(&mut self, max_bytes: usize) -> usize {
        /// A turn of a search takes about as long as giving back this many bytes.
        const TURN_BYTES: usize = 16 << 10;
        if self.extent().has_tiles() {
            let _ = (0..max_bytes.div_ceil(TURN_BYTES)).all(|_| self.search(false));
        }
        let above = self.stack.trim(max_bytes);
        above + self.extent().span().flush_tiles(max_bytes - above)
    }

    /// A pointer that may reach all of the block at `address`, which its owner's need not.
    #[inline]
    fn whole(&self, address: NonZeroUsize) -> NonNull<u8> {
        self.stack.arena().cursor().whole(NonNull::without_provenance(address))
    }

    #[inline]
    fn pop_freed(&self, class: usize) -> Option<NonNull<u8>> {
        let first = &self.freed[class];
        let block = self.whole(NonZeroUsize::new(first.get())?);
        // SAFETY: the block is nobody's, and starts with a link (2).
        first.set(unsafe { Record::at(block.cast::<usize>()).read() });
        Some(block)
    }

    #[inline]
    fn take_freed(&self, layout: Layout) -> Option<NonNull<[u8]>> {
        let block = self.pop_freed(class(layout)?)?;
        match padded(layout).size() {
            LEAST.. => self.waiting.set(self.waiting.get() - 1),
            _ => self.scraps.note_unlisted(),
        }
        Some(hand_out(block, padded(layout)))
    }

    /// Has a block of `len` bytes wait on the list of its class.
    ///
    /// # Safety
    ///
    /// The stack counts the block as live, nobody owns it, and it is of that class.
    #[inline]
    unsafe fn push_freed(&self, block: NonZeroUsize, len: usize, class: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.link_freed(block, class) };
        if len >= LEAST {
            self.turns.push(class);
            self.waiting.set(self.waiting.get() + 1);
        } else {
            self.scraps.note_listed();
        }
    }

    /// # Safety
    ///
    /// As for [`push_freed`](Self::push_freed). The caller counts the block.
    #[inline]
    unsafe fn link_freed(&self, block: NonZeroUsize, class: usize) {
        let link = Record::at(self.whole(block).cast::<usize>());
        // SAFETY: the caller's promise, and the block has room for an aligned link (1).
        unsafe { link.write(self.freed[class].replace(block.get())) };
    }

    /// Takes a block that is long enough to be a hole (4) off the list whose turn it is, if that has one.
    fn pop_in_turn(&self) -> Option<Range<usize>> {
        let class = self.turns.pop()?;
        let start = self.pop_freed(class)?.addr().get();
        self.turns.push(class);
        self.waiting.set(self.waiting.get() - 1);
        Some(start..start + len_of_class(class))
    }

    fn has_freed(&self) -> bool {
        !self.turns.is_empty() || self.marks.borrow().is_some()
    }

    /// Turns up to [`BATCH`] waiting blocks into holes, one of each class in turn, and some marked ones.
    #[inline(never)]
    fn join_freed(&self) {
        self.has_joined.set(true);
        (0..BATCH).filter_map(|_| self.pop_in_turn()).for_each(|block| self.add_hole(block));
        self.join_marked();
        self.lower_top();
    }

    fn holes(&self) -> Holes<'_, InHoles<'_>> {
        Holes { root: &self.holes, nodes: InHoles(self) }
    }

    /// The cursor's position is the last byte below the top.
    fn top(&self) -> usize {
        self.stack.arena().cursor().position().get().addr().wrapping_add(1)
    }

    #[inline]
    fn is_last(&self, block: NonNull<u8>, padded: Layout) -> bool {
        self.stack.arena().cursor().is_last(block, padded.size())
    }

    /// A block that no list has: from a hole if one suits it, and otherwise from the stack.
    #[inline(never)]
    fn allocate_new(&self, layout: Layout) -> BlockResult {
        let (is_small, layout) = (class(layout).is_some(), padded(layout));
        let (len, align) = (len_of(layout), layout.align().max(GRAIN));
        if len == 0 {
            return Ok(NonNull::slice_from_raw_parts(layout.dangling_ptr(), 0));
        }
        let block_at = |start| Some(hand_out(self.whole(NonZeroUsize::new(start)?), layout));
        let retaken = |start| {
            self.retake(start..start + len);
            self.scraps.note_taken(len);
            block_at(start)
        };
        let from_hole = || retaken(self.holes().take(len, align, align - GRAIN)?);
        let may_join = || !is_small || (len >= LEAST && self.has_joined.get());
        let from_top = || match may_join().then(|| self.push_aligned(layout)).flatten() {
            Some(start) => block_at(start),
            None => self.push_tightly(layout),
        };
        let join_batch = || self.has_freed().then(|| self.join_freed());
        let when_full = || {
            let quick = |round| round < BATCHES_WHEN_FULL && join_batch().is_some();
            let mut rounds = (0..).take_while(|&round| quick(round) || self.search(true));
            // A pass over the scraps has them off their lists until it has judged them.
            let block =
                rounds.find_map(|_| self.take_freed(layout).or_else(from_hole).or_else(from_top));
            block.or_else(|| retaken(self.take_leaving_scraps(len, align)?))
        };
        let after_batch = || join_batch().and_then(|()| from_hole());
        from_hole().or_else(after_batch).or_else(from_top).or_else(when_full).ok_or(Refused)
    }

    /// The last resort of a full stack: takes `len` bytes from any hole that holds them, and says
    /// where they start. A rest that is too short for a hole waits on a list.
    #[cold]
    fn take_leaving_scraps(&self, len: usize, align: usize) -> Option<usize> {
        let Range { start, end } = self.holes().take_holding(len, align)?;
        let block = start.next_multiple_of(align);
        for rest in [start..block, block + len..end] {
            // SAFETY: it is whole grains of what was a hole (3).
            unsafe { self.free_range(rest) };
        }
        Some(block)
    }

    /// Makes a hole of a range that lies below a live block, or a scrap if it is too short.
    ///
    /// # Safety
    ///
    /// It is whole grains, which the stack counts as live and nobody owns.
    unsafe fn free_range(&self, range: Range<usize>) {
        // SAFETY: the caller's promise.
        if range.len() >= LEAST { self.add_hole(range) } else { unsafe { self.list_scraps(range) } }
    }

    /// Takes a block from the stack, after the least padding. That becomes scraps, which need no node in
    /// the tree of holes and are joined with their neighbours once those are free.
    #[inline]
    fn push_tightly(&self, layout: Layout) -> Option<NonNull<[u8]>> {
        let (top, block) = (self.top(), (&self.stack).allocate(layout).ok()?);
        if block.addr().get() != top {
            // SAFETY: the padding is whole grains below the new block, and nobody owns it.
            unsafe { self.list_scraps(top..block.addr().get()) };
        }
        Some(block)
    }

    /// If the top is not aligned for this block, takes it with a hole in front. Scraps would
    /// keep the holes on either side of them apart until a pass.
    fn push_aligned(&self, layout: Layout) -> Option<usize> {
        let top = self.top();
        let start =
            holes::place_in(&(top..usize::MAX), 0, layout.align()).filter(|&at| at != top)?;
        let both =
            Layout::from_size_align((start - top).checked_add(layout.size())?, GRAIN).ok()?;
        // The top is a multiple of a grain, so this block starts there.
        debug_checks::hide((&self.stack).allocate(both).ok()?.cast(), start - top);
        self.add_hole(top..start);
        Some(start)
    }

    /// Gives the stack the hole that its top has come down to, if there is one.
    #[inline(never)]
    fn lower_top(&self) {
        if let Some(hole) = self.holes().take_ending_at(self.top()) {
            // SAFETY: nobody owns a hole (3).
            unsafe { self.free_top(hole) };
        }
    }

    /// # Safety
    ///
    /// The range is whole grains that end at the top, and nobody owns them.
    unsafe fn free_top(&self, range: Range<usize>) {
        if let Some(start) = NonZeroUsize::new(range.start)
            && let Ok(layout) = Layout::from_size_align(range.len(), GRAIN)
        {
            self.scraps.note_taken(range.len());
            self.retake(range);
            // SAFETY: to the stack, the range is its last block.
            unsafe { (&self.stack).deallocate(self.whole(start), layout) };
        }
    }
}

// SAFETY: each block is the stack's, and has one owner (2, 3). Only `reset` ends them, with `&mut`.
unsafe impl Allocator for &RecyclingStack {
    #[inline]
    fn allocate(&self, layout: Layout) -> BlockResult {
        self.take_freed(layout).map_or_else(|| self.allocate_new(layout), Ok)
    }

    #[inline]
    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        let (class, layout) = (class(layout), padded(layout));
        let start = block.addr().get();
        // SAFETY: the caller gives up the block, which has room for an aligned link or a node (1).
        unsafe {
            if layout.size() == 0 {
                return;
            } else if self.is_last(block, layout) {
                (&self.stack).deallocate(block, layout);
                if self.holes.get() != 0 {
                    self.lower_top();
                }
                return;
            }
            let block = self.whole(block.addr());
            debug_checks::retire(block, layout.size());
            match class {
                Some(class) => self.push_freed(block.addr(), layout.size(), class),
                None => self.add_hole(start..start + len_of(layout)),
            }
        }
    }

    unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> BlockResult {
        // SAFETY: the caller's promise.
        unsafe { self.resize(block, old, new) }
    }

    unsafe fn grow_zeroed(&self, block: NonNull<u8>, old: Layout, new: Layout) -> BlockResult {
        // SAFETY: the caller's promise, by which the grown block is no shorter than the old.
        unsafe {
            let grown = self.resize(block, old, new)?;
            grown.cast::<u8>().add(old.size()).write_bytes(0, grown.len() - old.size());
            Ok(grown)
        }
    }

    unsafe fn shrink(&self, block: NonNull<u8>, old: Layout, new: Layout) -> BlockResult {
        // SAFETY: the caller's promise.
        unsafe { self.resize(block, old, new) }
    }
}

#[cfg(test)]
mod joining_tests;

#[cfg(test)]
mod tests;
