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
    /// Whether small blocks have become holes since the reset. Until then mere padding comes before
    /// an aligned one, which is tighter.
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

    /// As [`Stack::trim`], and then it gives back the pages of large holes.
    pub fn trim(&mut self, max_bytes: usize) -> usize {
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
            _ => self.scraps.note_taken(),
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
            block_at(start)
        };
        let from_hole = || retaken(self.holes().take(len, align, align - GRAIN)?);
        let may_join = || !is_small || (len >= LEAST && self.has_joined.get());
        let from_top = || match may_join().then(|| self.push_aligned(layout)).flatten() {
            Some(start) => block_at(start),
            None => (&self.stack).allocate(layout).ok(),
        };
        let join_batch = || self.has_freed().then(|| self.join_freed());
        let when_full = || {
            let quick = |round| round < BATCHES_WHEN_FULL && join_batch().is_some();
            let mut rounds = (0..).take_while(|&round| quick(round) || self.search(true));
            let block = rounds.find_map(|_| from_hole().or_else(from_top));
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
            if rest.len() >= LEAST {
                self.holes().add(rest);
            } else {
                // SAFETY: it is whole grains of what was a hole (3).
                unsafe { self.list_scrap(rest) };
            }
        }
        Some(block)
    }

    /// If the top is not aligned for this block, takes it with a hole in front. Mere padding would
    /// be lost until the reset, and would keep the holes on either side of it apart.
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
            self.retake(range);
            // SAFETY: to the stack, the range is its last block.
            unsafe { (&self.stack).deallocate(self.whole(start), layout) };
        }
    }

    /// Resizes the last block, or a large one that has a hole after it or can leave one.
    ///
    /// # Safety
    ///
    /// `block` is live with the layout `old`, and is aligned for `new`. Neither size is 0.
    unsafe fn try_in_place(&self, block: NonNull<u8>, old: Layout, new: Layout) -> BlockResult {
        let (is_small, old, new) = (class(old).is_some(), padded(old), padded(new));
        // SAFETY: the caller's promise, and (1). A change of alignment can reverse the order of two
        // sizes, so it is the padded ones that are compared. What a hole gives up is nobody's (3).
        unsafe {
            if self.is_last(block, old) {
                return match new.size() < old.size() {
                    true => (&self.stack).shrink(block, old, new),
                    false => (&self.stack).grow(block, old, new),
                };
            }
            let start = block.addr().get();
            let mark = || _ = debug_checks::resize(block, old.size(), new.size());
            let end = start.checked_add(len_of(new)).filter(|_| !is_small);
            let old_end = start + len_of(old);
            let end =
                end.filter(|&end| self.holes().move_end(old_end, end, mark)).ok_or(Refused)?;
            if end > old_end {
                self.retake(old_end..end);
            } else if let Some(hole) = self.holes().starting_at(end) {
                self.leave(hole, end..old_end);
            }
            Ok(NonNull::slice_from_raw_parts(block, new.size()))
        }
    }

    /// Moves the block if a freed one suits it. Otherwise one size's list could grow while its
    /// blocks were always made from another's.
    ///
    /// # Safety
    ///
    /// `block` is live with the layout `old`.
    unsafe fn resize(&self, block: NonNull<u8>, old: Layout, new: Layout) -> BlockResult {
        let (block, size) = (self.whole(block.addr()), padded(new).size());
        let can_stay = old.size() != 0 && block.addr().get().is_multiple_of(padded(new).align());
        let freed = self.take_freed(new);
        // SAFETY: the caller's promise. Two live blocks do not overlap, and the caller gives up
        // the old one.
        unsafe {
            let in_place = || match can_stay && size != 0 {
                true => self.try_in_place(block, old, new),
                false => Err(Refused),
            };
            if freed.is_none()
                && let Ok(kept) = in_place()
            {
                return Ok(kept);
            }
            match freed.map_or_else(|| self.allocate_new(new), Ok) {
                Ok(moved) => {
                    moved.cast::<u8>().copy_from_nonoverlapping(block, old.size().min(new.size()));
                    (&self).deallocate(block, old);
                    Ok(moved)
                }
                // A full stack can still shrink a block, whose tail is then lost until the reset.
                Err(_) if can_stay && size <= padded(old).size() => {
                    (&self.stack).shrink(block, padded(old), padded(new))
                }
                // The blocks that waited behind this one are holes now.
                Err(_) => in_place(),
            }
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
mod tests {
    use std::vec::Vec;

    use test_support::Random;

    use super::*;

    fn layout(size: usize, align: usize) -> Layout {
        Layout::from_size_align(size, align).unwrap()
    }

    fn filled(stack: &RecyclingStack, layout: Layout, fill: u8) -> NonNull<u8> {
        let block = stack.allocate(layout).unwrap().cast::<u8>();
        // SAFETY: the block is ours and has that many bytes.
        unsafe { block.write_bytes(fill, layout.size()) };
        block
    }

    #[test]
    fn a_freed_block_serves_the_small_requests_of_its_padded_layout() {
        let stack = &RecyclingStack::new(Stack::new());
        let sizes = |align| (align..=LARGEST).step_by(align).map(move |size| layout(size, align));
        let small = (GRAIN.ilog2()..=LARGEST.ilog2()).flat_map(|log| sizes(1 << log));
        let layouts = small.step_by(if cfg!(miri) { 101 } else { 1 });
        let blocks = Vec::from_iter(layouts.map(|layout| (filled(stack, layout, 1), layout)));
        let last = filled(stack, layout(1, 1), 1);
        let used = stack.stats().used;
        // SAFETY: each block is live, and has this layout.
        unsafe {
            blocks.iter().for_each(|&(block, layout)| stack.deallocate(block, layout));
            stack.deallocate(last, layout(1, 1));
        }
        assert_eq!(stack.stats().used, used - GRAIN);
        for (block, old) in blocks {
            let again = filled(stack, layout(old.size() - old.align() + 1, old.align()), 2);
            assert_eq!(again, block, "{old:?}");
        }
    }

    #[test]
    fn a_zeroed_grow_and_a_shrink_change_only_their_own_block() {
        for (short, long) in [(16, 64), (5000, 6000)] {
            let stack = &RecyclingStack::new(Stack::with_capacity(1 << 15));
            let (old, new) = (layout(short, 1), layout(long, 1));
            let [block, freed, neighbour] = [old, new, old].map(|layout| filled(stack, layout, 7));
            // SAFETY: each block is live with its layout, and is read only where it was written.
            unsafe {
                let all = |start: NonNull<u8>, len, fill| {
                    NonNull::slice_from_raw_parts(start, len).as_ref().iter().all(|&b| b == fill)
                };
                stack.deallocate(freed, new);
                let grown = stack.grow_zeroed(block, old, new).unwrap().cast::<u8>();
                assert!(all(grown, short, 7) && all(grown.add(short), long - short, 0));
                let shrunk = stack.shrink(grown, new, old).unwrap().cast::<u8>();
                assert!(all(shrunk, short, 7) && all(neighbour, short, 7));
                assert_eq!([grown == freed, shrunk == block], [long <= LARGEST, true]);
            }
        }
    }

    #[test]
    fn large_blocks_of_any_layout_churn_in_little_more_than_their_size_and_leave_nothing() {
        const LIVE: usize = 8;
        let (stack, mut random) = (&RecyclingStack::new(Stack::new()), Random::new(1));
        let mut blocks = [None::<(NonNull<u8>, Layout)>; LIVE];
        let ends = |block: NonNull<u8>, size: usize| {
            [0, size - 1].map(|at| block.as_ptr().wrapping_add(at))
        };
        for step in 0..if cfg!(miri) { 40 } else { 4000 } {
            // The sizes drift upwards, so only holes that have joined can serve them.
            let size = LARGEST + 1 + 4 * step + [random.below(64), random.below(4000)][step % 2];
            let (new, index) = (layout(size, random.align(8)), random.below(LIVE));
            // SAFETY: each block is live with its layout, and its first and last byte are written.
            unsafe {
                let block = match blocks[index] {
                    None => stack.allocate(new),
                    Some((block, old)) => {
                        assert_eq!(ends(block, old.size()).map(|end| *end), [index as u8; 2]);
                        if random.one_in(2) {
                            stack.deallocate(block, old);
                            stack.allocate(new)
                        } else {
                            stack.resize(block, old, new).inspect(|moved| {
                                assert_eq!(moved.cast::<u8>().read(), index as u8);
                            })
                        }
                    }
                };
                let block = block.unwrap().cast::<u8>();
                ends(block, size).into_iter().for_each(|end| *end = index as u8);
                blocks[index] = Some((block, new));
                assert!(block.addr().get().is_multiple_of(new.align()));
            }
            let mut ranges =
                Vec::from_iter(blocks.iter().flatten().map(|it| ends(it.0, it.1.size())));
            ranges.sort_unstable();
            assert!(ranges.as_flattened().is_sorted_by(|one, next| one < next));
            assert!(stack.stats().used < 2 * LIVE * (LARGEST + 4 * step + 4000), "at {step}");
        }
        // SAFETY: as above.
        blocks.iter().flatten().for_each(|&(block, old)| unsafe { stack.deallocate(block, old) });
        assert_eq!((stack.stats().used, stack.holes.get()), (0, 0));
    }

    #[test]
    fn a_hole_serves_small_and_much_aligned_blocks() {
        let stack = &RecyclingStack::new(Stack::with_capacity(1 << 16));
        let (large, aligned) = (layout(40_000, 8), layout(1, 2 * LARGEST));
        let [block, _] = [large, layout(8, 8)].map(|layout| filled(stack, layout, 1));
        // SAFETY: each block is live, and has this layout.
        unsafe {
            stack.deallocate(block, large);
            for _ in 0..10 {
                let pair = [aligned; 2].map(|layout| filled(stack, layout, 2));
                pair.into_iter().for_each(|block| stack.deallocate(block, aligned));
            }
        }
        assert!(
            (0..30).all(|at| filled(stack, layout(1000, 8), 3).addr().get()
                == block.addr().get() + at * 1000)
        );
        assert_eq!(stack.stats().used, 40_008);
    }

    #[test]
    fn a_reset_forgets_the_freed_blocks_and_lets_a_trim_take_every_page() {
        let mut stack = RecyclingStack::new(Stack::with_capacity(1 << 17));
        stack.prefault(usize::MAX).unwrap();
        let word = Layout::new::<u64>();
        let [first, _] = [word; 2].map(|word| filled(&stack, word, 1));
        // SAFETY: the block is live, and has this layout.
        unsafe { (&stack).deallocate(first, word) };
        stack.reset();
        assert_eq!(stack.trim(usize::MAX), if crate::Virtual::IS_PAGED { 1 << 17 } else { 0 });
        assert_eq!((filled(&stack, word, 2), stack.stats().used), (first, 8));
    }
}
