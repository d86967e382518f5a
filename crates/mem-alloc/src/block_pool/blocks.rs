//! Equal blocks. Allocate and free are O(1).
//!
//! ```text
//! 0                fresh              capacity
//! | used and freed | never handed out | the table of the sorted set |
//! ```
//!
//! A free block is in one of four places, and the first that has any serves the next request:
//! - The *list*, which runs through the blocks that were freed last. Those are still in the cache.
//! - The *hand*: up to 64 neighbouring blocks, with a bit each. They came from the next two places, or are fresh.
//! - The [`Sorted`] set, where a long run of frees goes in place of the list, if there is a table for it.
//! - The [`Shelf`], to which a large pool moves a surplus that lasts. Its pages go back.
//!
//! Invariants:
//! 1. The first `fresh` blocks are committed. Each is live, or in one of those places.
//! 2. A block on the list has the link to the next in its first word. Every pointer to a free block has
//!    the backing's provenance.
//! 3. `before_alarm + alarm + 1` blocks are live.
//! 4. Every block is aligned for, and can hold, both the layout given and a link.
//! 5. The first `ready` blocks are committed. It is 0 unless the shelf is empty.
//! 6. If the sorted set is in use, it covers the first `fresh` blocks. If not, `least_for_list` and
//!    `listing_ends` are 0.

use core::alloc::Layout;
use core::cell::{Cell, RefCell};
use core::num::NonZero;
use core::ptr::NonNull;

use super::ExactDivisor;
use super::shelf::{BATCH, Shelf, batches_for};
use super::sorted::Sorted;
use crate::address::Address;
use crate::backing::{Extent, Span};
use crate::debug_checks::{self, Record, RedZone};
use crate::pages::Ticker;
use crate::rows::BITS;
use crate::{AllocErrorKind, Stats};

type Link = Option<Address<u8>>;

/// An alarm that sends every free by the slow path.
const EVERY_FREE: isize = isize::MAX;
/// The list takes about this many more blocks than it has given. So few stay in the cache in any order,
/// and a list is the cheapest place for them.
const RECENT: usize = 256;
const _: () = assert!(RECENT.is_multiple_of(BITS), "a hand of fresh blocks must start there");

pub(super) struct Blocks {
    list: Cell<Link>,
    /// A free that leaves no more than `alarm` blocks live takes the slow path. This many come before it.
    before_alarm: Cell<isize>,
    /// A free that leaves fewer blocks live than this is for the sorted set, and not for the list.
    least_for_list: Cell<usize>,
    /// What `before_alarm` is when that many are live, or 0 if that is more. So one comparison tells that
    /// a free is for the list and sets off no alarm.
    listing_ends: Cell<isize>,
    /// A bit for each block in the hand, from the one at `hand_start`.
    hand: Cell<usize>,
    hand_start: Cell<Address<u8>>,
    /// Whether those are the last blocks below `fresh`, and have never been handed out.
    is_hand_fresh: Cell<bool>,
    /// From one block to the next, the red zone included.
    stride: usize,
    by_stride: ExactDivisor,
    sorted: Sorted,
    alarm: Cell<isize>,
    fresh: Cell<usize>,
    ready: Cell<usize>,
    /// The most blocks that were live before the pool last started over.
    earlier_peak: Cell<usize>,
    red_zone: RedZone,
    shelf: RefCell<Shelf>,
    /// Whether the pool has outgrown what it keeps. If not, it has no alarm and no shelf.
    is_large: Cell<bool>,
    /// Whether it has pages to find or to give back, so that its frees must tick.
    is_ticking: Cell<bool>,
    ticker: Ticker,
    extent: Extent,
}

impl Blocks {
    /// The red zone for blocks in a backing that is sized to suit.
    pub(super) fn red_zone(block: Layout) -> RedZone {
        RedZone::after(stride(block), block.align())
    }

    /// The size of a backing that holds `count` blocks and their table wherever it starts, unless that
    /// overflows.
    pub(super) fn backing_bytes(block: Layout, count: usize) -> Option<usize> {
        let stride = stride(block) + Self::red_zone(block).bytes();
        let bytes = stride.checked_mul(count)?.checked_add(table_bytes(count))?;
        bytes.checked_add(block.align().saturating_sub(Span::ALIGN))
    }

    /// How many blocks without a red zone leave room for their table in `span`.
    pub(super) fn capacity_with_table(block: Layout, span: Span) -> usize {
        let (len, stride) = (span.aligned_to(block.align()).len(), stride(block));
        (len - table_bytes(len / stride)) / stride
    }

    /// As many blocks as fit in `span`, up to `most`. They have a table if that fits in the rest.
    ///
    /// # Safety
    ///
    /// `span` is for these blocks alone, and its backing outlives them.
    pub(super) unsafe fn new(span: Span, block: Layout, red_zone: RedZone, most: usize) -> Self {
        const { assert!(align_of::<Link>() <= Span::ALIGN) };
        let (span, stride) = (span.aligned_to(block.align()), stride(block) + red_zone.bytes());
        let capacity = (span.len() / stride).min(most);
        let (end, table_len) = (capacity * stride, table_bytes(capacity));
        let table = end.next_multiple_of(Span::ALIGN)..end + table_len;
        let has_table = table_len != 0 && table.end <= span.len();
        let (list, least_for_list, listing_ends, hand, is_hand_fresh) = Default::default();
        let (alarm, fresh, ready, earlier_peak) = Default::default();
        let (shelf, is_large, is_ticking, ticker) = Default::default();
        Self {
            list,
            before_alarm: Cell::new(-1),
            least_for_list,
            listing_ends,
            hand,
            hand_start: Cell::new(Address::DANGLING),
            is_hand_fresh,
            stride,
            by_stride: ExactDivisor::new(stride),
            // SAFETY: the caller's promise, and the blocks stop at `end`.
            sorted: unsafe { Sorted::new(span.part(if has_table { table } else { 0..0 })) },
            alarm,
            fresh,
            ready,
            earlier_peak,
            red_zone,
            shelf,
            is_large,
            is_ticking,
            ticker,
            extent: Extent::new(span.part(0..end)),
        }
    }

    #[inline]
    pub(super) fn live(&self) -> usize {
        (self.before_alarm.get() + self.alarm.get() + 1) as usize
    }

    pub(super) fn capacity(&self) -> usize {
        self.extent.len() / self.stride
    }

    /// How many blocks have been handed out since the pool started over. All were live when it last rose.
    fn reached(&self) -> usize {
        let unused = if self.is_hand_fresh.get() { self.hand.get().count_ones() } else { 0 };
        self.fresh.get() - unused as usize
    }

    #[inline]
    pub(super) fn take(&self) -> Result<NonNull<u8>, AllocErrorKind> {
        let block = match self.take_at_hand() {
            Some(block) => block,
            None => self.refill_and_take()?,
        };
        self.before_alarm.set(self.before_alarm.get() + 1);
        Ok(block)
    }

    #[inline]
    fn take_listed(&self) -> Option<NonNull<u8>> {
        let Address(block) = self.list.get()?;
        // SAFETY: the block is free and ours, so its first word is a link (2).
        self.list.set(unsafe { Record::<Link>::at(block.cast()).read() });
        Some(block)
    }

    #[inline]
    fn take_from_hand(&self) -> Option<NonNull<u8>> {
        let hand = NonZero::new(self.hand.get())?;
        self.hand.set(hand.get() & (hand.get() - 1));
        // SAFETY: the bit is that of a block, which lies in the extent (1).
        Some(unsafe { self.hand_start.get().add(hand.trailing_zeros() as usize * self.stride) })
    }

    #[inline]
    fn take_at_hand(&self) -> Option<NonNull<u8>> {
        self.take_listed().or_else(|| self.take_from_hand())
    }

    /// Gives the empty hand a block for each of `bits`, which count from block number `first`.
    fn hold(&self, (first, bits): (usize, usize), are_fresh: bool) {
        // SAFETY: the blocks lie in the extent, and the pointer has the backing's provenance (1, 2).
        self.hand_start.set(Address(unsafe { self.extent.base().add(first * self.stride) }));
        self.hand.set(bits);
        self.is_hand_fresh.set(are_fresh);
    }

    /// Takes a block when neither the list nor the hand has any. Its free neighbours stay in the hand.
    #[cold]
    #[inline(never)]
    fn refill_and_take(&self) -> Result<NonNull<u8>, AllocErrorKind> {
        if let Some(row) = self.sorted.take_row() {
            self.hold(row, false);
        } else if self.fresh.get() >= self.ready.get()
            && let Some(shelved) = self.unshelve_or_commit()?
        {
            self.hold((shelved, 1), false);
        } else {
            self.hold_fresh();
        }
        if self.sorted.is_in_use() {
            self.least_for_list.set(self.live().saturating_sub(RECENT));
            self.set_alarm(if self.is_ticking.get() { EVERY_FREE } else { self.alarm.get() });
        }
        Ok(self.take_from_hand().expect("the hand has just got a block"))
    }

    /// At least one fresh block is ready.
    fn hold_fresh(&self) {
        let start = self.fresh.get();
        let end = self.ready.get().min((start / BITS + 1) * BITS);
        // A pool that is refused its table does without until it starts over, since its list may grow long.
        if (start == RECENT || self.sorted.is_in_use()) && !self.sorted.cover(end) {
            self.stop_sorting();
        }
        self.fresh.set(end);
        self.hold((start, usize::MAX >> (BITS - (end - start))), true);
        if debug_checks::ENABLED {
            // The next block too, which an overrun reaches first where there is no red zone.
            let ahead =
                (end * self.stride).saturating_add(self.stride).min(self.extent.committed());
            debug_checks::hide_in(self.extent.span(), start * self.stride..ahead);
        }
    }

    /// Undoes [`hold_fresh`](Self::hold_fresh) for the blocks that are still in the hand.
    #[cold]
    fn put_back_fresh(&self) {
        self.fresh.set(self.reached());
        if self.is_hand_fresh.take() {
            self.hand.set(0);
        }
    }

    /// Takes a block from the shelf, and gives its number. If that is empty, it makes the next fresh block
    /// ready instead.
    #[inline(never)]
    fn unshelve_or_commit(&self) -> Result<Option<usize>, AllocErrorKind> {
        let shelved = self.shelf.borrow_mut().take(&self.extent, self.stride);
        if shelved.is_none() {
            let end = (self.fresh.get() * self.stride).saturating_add(self.stride);
            if end > self.extent.len() {
                return Err(AllocErrorKind::Full);
            } else if !self.extent.commit(end) {
                return Err(AllocErrorKind::BackingRefused);
            }
            // No further, so that the alarm keeps up with the growth.
            let ahead = end.saturating_add(Extent::LARGEST_STEP).max(self.extent.kept());
            self.ready.set(ahead.min(self.extent.committed()) / self.stride);
        }
        self.is_large.set(self.is_large.get() || self.extent.has_tiles());
        self.watch(self.is_ticking.get());
        Ok(shelved)
    }

    fn allowance(&self) -> usize {
        self.extent.allowance(self.reached() * self.stride, self.stride, self.live())
    }

    /// Sets the alarm for the next free that must tick, or else for the one that makes a surplus.
    fn watch(&self, is_ticking: bool) {
        let live = self.live();
        self.is_ticking.set(is_ticking);
        if !is_ticking {
            self.set_alarm(live.saturating_sub(self.allowance()) as isize);
        } else if live < self.least_for_list.get() {
            // In a long run of frees, those whose ticks would do nothing need no slow path. With all free
            // blocks in the sorted set, the allocation that ends the run refills the hand, and that has
            // every free tick again.
            self.put_back_fresh();
            while let Some(block) = self.take_at_hand() {
                // SAFETY: the set is in use, since `least_for_list` is not 0 (6).
                unsafe { self.put_in_set(block) };
            }
            // These frees are so quick that reading the clock as often as others do would add a twelfth.
            let quiet_frees = 2 * self.ticker.skip_ahead();
            self.set_alarm(live.saturating_sub(1 + quiet_frees) as isize);
        } else {
            self.set_alarm(EVERY_FREE);
        }
    }

    fn set_alarm(&self, alarm: isize) {
        let before_alarm = |live: usize| live as isize - alarm - 1;
        self.before_alarm.set(before_alarm(self.live()));
        self.listing_ends.set(before_alarm(self.least_for_list.get()).max(0));
        self.alarm.set(alarm);
    }

    /// # Safety
    ///
    /// `block` is the address of a live block, which its owner gives up.
    #[inline]
    pub(super) unsafe fn give_back(&self, block: NonNull<u8>) {
        let (block, before_alarm) = (self.whole(block), self.before_alarm.get() - 1);
        // SAFETY: the block is ours again. The second arm needs `listing_ends` above 0, and so a sorted
        // set that is in use (6).
        unsafe {
            debug_checks::retire(block, self.stride);
            if before_alarm >= self.listing_ends.get() {
                self.put_on_list(block);
            } else if before_alarm >= 0 {
                self.put_in_set(block);
            } else {
                return self.give_back_at_alarm(block);
            }
        }
        self.before_alarm.set(before_alarm);
    }

    /// # Safety
    ///
    /// `block` is a free block that is in no place yet, and has the backing's provenance.
    #[inline]
    unsafe fn put_on_list(&self, block: NonNull<u8>) {
        let next = self.list.replace(Some(Address(block)));
        // SAFETY: the block is ours, and can hold a link (4).
        unsafe { Record::<Link>::at(block.cast()).write(next) };
    }

    /// # Safety
    ///
    /// `block` is a free block that is in no place yet, and the sorted set is in use.
    #[inline]
    unsafe fn put_in_set(&self, block: NonNull<u8>) {
        // SAFETY: the set covers the block (6).
        let is_first_of_row = unsafe { self.sorted.insert(self.number_of(block)) };
        // The hand is served before the set, and no fresh block may be while another is free.
        if is_first_of_row && self.is_hand_fresh.get() {
            self.put_back_fresh();
        }
    }

    #[inline]
    fn number_of(&self, block: NonNull<u8>) -> usize {
        self.by_stride.divide(block.addr().get() - self.extent.base().addr().get())
    }

    /// # Safety
    ///
    /// As for [`put_on_list`](Self::put_on_list), and the block still counts as live.
    #[cold]
    #[inline(never)]
    unsafe fn give_back_at_alarm(&self, block: NonNull<u8>) {
        self.before_alarm.set(self.before_alarm.get() - 1);
        // SAFETY: the caller's promise, and the first arm needs a set that is in use (6).
        unsafe {
            match self.live() < self.least_for_list.get() {
                true => self.put_in_set(block),
                false => self.put_on_list(block),
            }
        }
        if !self.is_large.get() {
            // So few are as good in any order, and a pool that often becomes empty keeps its hand.
            if self.fresh.get() > RECENT {
                self.start_over();
            }
        } else if self.live() == 0 {
            self.start_over_large();
        } else if !self.is_ticking.get() || self.ticker.is_due() {
            self.tend();
        }
    }

    /// What a free does about the pages, for a pool that may get none.
    pub(super) fn tick(&self) {
        if self.is_ticking.get() {
            self.tend();
        }
    }

    #[inline(never)]
    fn tend(&self) {
        let unshelved = self.reached() - self.live() - self.shelf.borrow().len();
        let has_surplus = unshelved >= self.allowance();
        self.watch(self.extent.span().work(&self.ticker, has_surplus, &mut || self.shelve()));
    }

    /// Moves some free blocks to the shelf, and says whether there may be more.
    fn shelve(&self) -> bool {
        let shelf = &mut *self.shelf.borrow_mut();
        self.put_back_fresh();
        self.ready.set(0);
        let take_free = || {
            if self.hand.get() == 0 {
                self.sorted.take_row().inspect(|&row| self.hold(row, false));
            }
            self.take_at_hand().map(|block| self.number_of(block))
        };
        self.fresh.get() > self.live() + shelf.len()
            && shelf.prepare(&self.extent, self.stride)
            && (0..BATCH).all(|_| {
                // SAFETY: the block has left its place, and so is ours (1).
                take_free()
                    .map(|block| unsafe { shelf.put(&self.extent, self.stride, block) })
                    .is_some()
            })
    }

    /// Makes every block of an empty pool fresh again.
    #[inline]
    fn start_over(&self) {
        self.earlier_peak.set(self.earlier_peak.get().max(self.reached()));
        self.fresh.set(0);
        self.list.set(None);
        self.hand.set(0);
        self.stop_sorting();
    }

    /// Forgets the blocks in the sorted set, and sends it no more.
    #[inline]
    fn stop_sorting(&self) {
        self.sorted.clear();
        self.least_for_list.set(0);
        self.listing_ends.set(0);
    }

    #[inline(never)]
    fn start_over_large(&self) {
        self.start_over();
        self.shelf.borrow_mut().clear(&self.extent);
        self.ticker.end_surplus();
        // SAFETY: no block is live or in any place, and the next lines restore (5).
        let has_shed = unsafe { self.extent.shed() };
        let kept = self.extent.kept() / self.stride;
        self.ready.set(self.ready.get().min(kept));
        if has_shed {
            self.sorted.retire_beyond(kept);
        }
        if has_shed || self.is_ticking.get() {
            self.watch(self.extent.tend(&self.ticker, false, || false));
        }
        self.is_large.set(self.is_ticking.get() || self.extent.has_tiles());
    }

    /// A pointer that its owner hands back may cover only part of the block. This covers it all.
    #[inline]
    pub(super) fn whole(&self, block: NonNull<u8>) -> NonNull<u8> {
        self.extent.base().with_addr(block.addr())
    }

    /// Makes as many blocks fresh as can be, before the pages of those are touched or given back.
    fn lower_fresh(&self) {
        if self.live() == 0 { self.start_over() } else { self.put_back_fresh() }
    }

    /// False if the OS refuses.
    #[must_use]
    pub(super) fn prefault(&mut self, bytes: usize) -> bool {
        let bytes = self.red_zone.include(bytes, self.stride);
        let blocks = bytes.div_ceil(self.stride);
        self.lower_fresh();
        self.extent.populate_gaps(bytes.min(self.fresh.get() * self.stride));
        // SAFETY: no block from `fresh` on is in use (1).
        let has_blocks = unsafe { self.extent.prefault(self.fresh.get() * self.stride, bytes) };
        has_blocks && self.sorted.prefault(blocks)
    }

    pub(super) fn trim(&mut self, max_bytes: usize) -> usize {
        self.lower_fresh();
        if cfg!(page_layer) && self.is_large.get() && self.live() != 0 {
            let _ = (0..batches_for(max_bytes, self.stride)).all(|_| self.shelve());
            // What the budget leaves of the tiles needs ticks.
            self.watch(true);
        }
        // SAFETY: no block from `fresh` on is in use (1), and the next line restores (5).
        let trimmed =
            unsafe { self.extent.trim_with_tiles(self.fresh.get() * self.stride, max_bytes) };
        self.ready.set(0);
        self.red_zone.exclude_trimmed(trimmed, self.extent.held(), self.stride)
            + self.sorted.trim(max_bytes - trimmed)
    }

    pub(super) fn stats(&self) -> Stats {
        let peak = self.earlier_peak.get().max(self.reached()) * self.stride;
        let [used, peak, committed, capacity] =
            [self.live() * self.stride, peak, self.extent.held(), self.extent.len()]
                .map(|bytes| self.red_zone.exclude(bytes, self.stride));
        Stats::new(used, peak, committed, capacity)
    }
}

/// What a pool of so many blocks needs after them for its table, with the padding that aligns that.
fn table_bytes(blocks: usize) -> usize {
    if blocks > RECENT { Sorted::bytes_for(blocks) + Span::ALIGN } else { 0 }
}

/// Cannot wrap: a layout's size, rounded up to its alignment, is at most `isize::MAX`.
pub(crate) fn stride(block: Layout) -> usize {
    block.size().max(size_of::<Link>()).next_multiple_of(block.align().max(align_of::<Link>()))
}
