//! Decides how much a step may move while blocks are being allocated, and when allocation has
//! paused for long enough to compact the whole heap.

use super::carry::STEPS_PER_SECOND;
use crate::blocks::Blocks;

/// A gap in allocation is a pause once it is this many times as long as any recent gap. Measured:
/// with less, ordinary gaps set off full compactions, and more gains little.
const PAUSE_FACTOR: u32 = 4;
/// A gap of this many steps is always a pause. Measured: it must outlast the gaps between loads.
const LONGEST_WAIT: u32 = 16 * STEPS_PER_SECOND;
/// A gap is forgotten by one part in this many in each step that follows an allocation. Measured.
const MEMORY: u32 = 256;
/// A heap is spread out if the holes between its blocks exceed one part in this many of the live
/// bytes. That bounds the memory that holes cost. Measured: a lower bound makes roomy heaps copy.
const SPREAD_SHARE: u64 = 4;
/// An ample hole holds the largest request this many times, so that one such request leaves room
/// for the next,
const AMPLE_REQUESTS: u64 = 2;
/// and one part in this many of the free bytes, for a request that is larger than any before.
const AMPLE_SHARE: u64 = 4;
/// The debt is at most one part in this many of the capacity. Measured: the result is flat.
const DEBT_SHARE: i64 = 4;

/// What has been allocated since the last step.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Demand {
    bytes: u64,
    largest: u64,
}

impl Demand {
    /// Notes a request for `size` bytes, of which `added` are new.
    #[inline(always)]
    pub(crate) fn note(&mut self, size: u64, added: u64) {
        self.bytes = self.bytes.wrapping_add(added);
        self.largest = self.largest.max(size);
    }
}

#[derive(Debug, Default)]
pub(super) struct Pace {
    /// The largest request so far, which may well come again.
    largest_request: u64,
    /// The most bytes that were allocated between two steps. What was loaded before the first step
    /// does not count.
    busiest_frame: u64,
    /// Each byte allocated pays for one byte moved. A move may leave a debt.
    credit: i64,
    /// Steps since the last allocation.
    pause: u32,
    /// How long a pause has to be, in steps times `MEMORY`.
    patience: u32,
    /// Whether the present gap has been called a pause.
    is_paused: bool,
}

impl Pace {
    /// True if allocation has paused.
    pub(super) fn begin_step(&mut self, blocks: &Blocks, demand: Demand) -> bool {
        // Before the first step there is no sign that allocation will go on.
        let (is_first, earned) = (self.largest_request == 0, demand.bytes);
        self.largest_request = self.largest_request.max(demand.largest);
        if earned == 0 {
            self.pause = self.pause.saturating_add(1);
            let cannot_wait = self.is_spread_out(blocks) || self.is_at_risk(blocks);
            self.is_paused |= self.pause > self.patience / MEMORY
                || (self.pause > STEPS_PER_SECOND && cannot_wait);
            return self.is_paused;
        }
        self.is_paused = false;
        self.busiest_frame = self.busiest_frame.max(if is_first { 0 } else { earned });
        let wait = core::mem::take(&mut self.pause).saturating_mul(PAUSE_FACTOR).min(LONGEST_WAIT);
        self.patience = (self.patience - self.patience / MEMORY).max(wait * MEMORY);
        self.credit = self.credit.saturating_add_unsigned(earned).min(most_credit(blocks));
        is_first
    }

    /// Whether anything was allocated since the last step.
    pub(super) fn has_just_allocated(&self) -> bool {
        self.pause == 0
    }

    /// The size beyond which one hole is hardly better than two.
    pub(super) fn ample_hole(&self, blocks: &Blocks) -> u64 {
        self.largest_request.saturating_mul(AMPLE_REQUESTS).max(blocks.free_bytes() / AMPLE_SHARE)
    }

    /// Whether one hole is ample, and holds the busiest frame so far as often as it does a request.
    /// No frame like those before can then be refused, so a move would gain nothing.
    pub(super) fn has_room_to_spare(&self, blocks: &Blocks) -> bool {
        blocks.largest_hole()
            >= self.ample_hole(blocks).max(self.busiest_frame.saturating_mul(AMPLE_REQUESTS))
    }

    pub(super) fn has_credit(&self) -> bool {
        self.credit > 0
    }

    /// Whether the largest request so far would fail now, though the bytes for it are free.
    /// That allows moves on debt, up to a limit.
    pub(super) fn is_at_risk(&self, blocks: &Blocks) -> bool {
        let (request, free) = (self.largest_request, blocks.free_bytes());
        self.credit > -most_debt(blocks) && request <= free && blocks.largest_hole() < request
    }

    /// Whether the holes between blocks are too large a part of the live bytes. Widening is content
    /// with one large hole anywhere, but only the top one gives pages back.
    pub(super) fn is_spread_out(&self, blocks: &Blocks) -> bool {
        blocks.hole_bytes() > blocks.used() / SPREAD_SHARE && !self.is_at_risk(blocks)
    }

    /// The step that passes the limit of debt goes on owing that, or a few more bytes earned would buy another.
    pub(super) fn pay(&mut self, blocks: &Blocks, bytes: u64) {
        if self.credit > -most_debt(blocks) {
            self.credit = self.credit.saturating_sub_unsigned(bytes).max(-2 * most_debt(blocks));
        }
    }
}

/// Whether so few bytes are free that the heap is not spread out, wherever they lie. Only then may a
/// block slide into the top hole.
pub(super) fn is_tight(blocks: &Blocks) -> bool {
    blocks.free_bytes() <= blocks.used() / SPREAD_SHARE
}

fn most_credit(blocks: &Blocks) -> i64 {
    blocks.capacity().try_into().unwrap_or(i64::MAX)
}

fn most_debt(blocks: &Blocks) -> i64 {
    most_credit(blocks) / DEBT_SHARE
}
